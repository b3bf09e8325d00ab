// Assembly from stored cell values. A warp owns some rows and adds their members in order of cell
// id, so there is no atomic and no zeroing pass.
#include "assembly/refill/in_sequence.cuh"

// The rows that `sum_side_by_side` has left, in any order.
struct OddRows {
    LocalOrdinal *count, *rows;
};
static_assert(sizeof(OddRows) == 16);

#ifndef SEQUENCE_BLOCKS
#define SEQUENCE_BLOCKS 5
#endif

// The threads of a row in `sum_side_by_side`. Zero if the cells are too wide for that.
#ifndef PLAN_LANES
#define PLAN_LANES 4
#endif

#if PLAN_LANES > 0
#include "assembly/refill/side_by_side.cuh"

// A warp that meets an odd row lists its rows instead. The list is null if there can be none.
extern "C" __global__ void sum_side_by_side(Plan plan, Source source, Scalar* values, Tiling tiling, unsigned adds, OddRows odd, unsigned most_members) {
    if (tiling.first_row() >= plan.rows || sum_rows_side_by_side(plan, source, values, tiling, most_members, adds, odd.rows)) return;
    const Offset row = thread_index() / lanes_per_row;
    if (row < plan.rows && threadIdx.x % lanes_per_row == 0) odd.rows[atomicAdd(odd.count, LocalOrdinal(1))] = LocalOrdinal(row);
}
#endif

// Sums all rows if the list is null. Else the warps take the listed rows one at a time.
extern "C" __global__ void __launch_bounds__(128, SEQUENCE_BLOCKS)
    sum_in_sequence(Plan plan, Source source, Scalar* values, Tiling tiling, unsigned adds, OddRows odd) {
    const Offset count = odd.rows ? *odd.count : plan.rows, stride = Offset(gridDim.x) * blockDim.x / warp_size * tiling.rows_per_warp;
    for (Offset k = tiling.first_row(); k < count; k += stride) sum_rows_in_sequence(plan, source, values, odd.rows ? odd.rows[k] : k, tiling, adds);
}

// A thread owns a scalar row.
extern "C" __global__ void sum_vector(Plan plan, Source source, Scalar* loads, unsigned adds) {
    if (thread_index() >= plan.rows * block) return;
    const unsigned part = thread_index() % block;
    const Row row = plan.row(thread_index() / block, true, part, 1);
    if (adds && !source.may_hold(plan, row, false)) return;
    Scalar sum = adds ? loads[row.unknown] : Scalar(0);
    for (LocalOrdinal member = row.start; member < row.end; ++member) {
        const LocalOrdinal cell_row = plan.members[member];
        const Offset found = source.find_vector_row(plan.shape.locate(cell_row), cell_row);
        if (!is_window || found != outside_window) sum = add(sum, source.values[found + part]);
    }
    loads[row.unknown] = sum;
}
