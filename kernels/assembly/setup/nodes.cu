// Finding the runs of consecutive rows that have the same cells; see Rust's `Nodes`.
#include "assembly/cells.cuh"

constexpr int lanes_per_row = 8;

// A few lanes own a row, and set its item of `ends` if the next row has other cells in this set.
extern "C" __global__ void compare_members(CellSet set, Offset rows, LocalOrdinal* ends) {
    const Offset row = thread_index() / lanes_per_row;
    if (row + 1 >= rows) return;
    const LocalOrdinal start = set.starts[row], next = set.starts[row + 1], count = next - start;
    bool differs = set.starts[row + 2] - next != count;
    for (Offset k = threadIdx.x % lanes_per_row; k < count && !differs; k += lanes_per_row) {
        const LocalOrdinal cell_row = set.members[next + k];
        differs = cell_row != set.members[start + k] + 1 || set.shape.locate<false>(cell_row).row == 0;
    }
    if (differs) ends[row] = 1;
}

// The same for the columns of a pattern.
extern "C" __global__ void compare_columns(Pattern pattern, LocalOrdinal* ends) {
    const Offset row = thread_index() / lanes_per_row;
    if (row + 1 >= pattern.rows) return;
    const LocalOrdinal* columns = pattern.columns + pattern.offsets[row];
    const Offset length = pattern.length(row);
    bool differs = pattern.length(row + 1) != length;
    for (Offset k = threadIdx.x % lanes_per_row; k < length && !differs; k += lanes_per_row) differs = columns[k] != columns[length + k];
    if (differs) ends[row] = 1;
}

// A thread owns a row.
extern "C" __global__ void list_first_rows(const LocalOrdinal* nodes, Offset rows, LocalOrdinal* first_rows) {
    const Offset row = thread_index();
    if (row < rows && (row == 0 || nodes[row] != nodes[row - 1])) first_rows[nodes[row]] = LocalOrdinal(row);
}
