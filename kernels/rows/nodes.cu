// Finds out whether a pattern consists of dense blocks. A warp owns the `size` rows of a node.
#include "common.cuh"

extern "C" __global__ void list_blocks(Pattern pattern, unsigned size, LocalOrdinal* first_columns, unsigned* has_failed) {
    const Offset first_row = thread_index() / warp_size * size;
    if (first_row >= pattern.rows || *const_cast<volatile unsigned*>(has_failed)) return;
    const Offset start = pattern.offsets[first_row], length = pattern.length(first_row);
    bool fits = length % size == 0;
    for (unsigned row = 1; row < size; ++row) fits &= pattern.length(first_row + row) == length;

    for (Offset block = threadIdx.x % warp_size; fits && block * size < length; block += warp_size) {
        const LocalOrdinal* columns = pattern.columns + start + block * size;
        // Columns ascend strictly, so the ends of a run tell all.
        for (unsigned row = 0; row < size; ++row) {
            fits &= columns[row * length] == columns[0] && columns[row * length + size - 1] == columns[0] + size - 1;
        }
        first_columns[start / (size * size) + block] = columns[0];
    }
    if (!fits) *has_failed = 1;
}
