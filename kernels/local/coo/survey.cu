// The bounds and the order of each stretch of a coordinate list. A block owns a stretch.
#include "local/coo/coo.cuh"

enum Order : Offset { by_row_and_column, by_row, unsorted };

struct Findings {
    Offset least_row, greatest_row, greatest_column, order;
};
static_assert(sizeof(Findings) == 32, "`Findings` must match `Findings` in Rust");

__device__ __forceinline__ Findings join(Findings a, Findings b) {
    return {lesser(a.least_row, b.least_row), greater(a.greatest_row, b.greatest_row),
            greater(a.greatest_column, b.greatest_column), greater(a.order, b.order)};
}

extern "C" __global__ void survey(Entries entries, Findings* findings) {
    const Offset start = Offset(blockIdx.x) * stretch_length, end = lesser(start + stretch_length, entries.count);
    Findings own{~Offset(0), 0, 0, by_row_and_column}, all = own;
#pragma unroll 4
    for (Offset k = start + threadIdx.x; k < end; k += block_size) {
        const Offset next = lesser(k + 1, entries.count - 1);
        const Index row = entries.rows[k], column = entries.columns[k];
        const Index next_row = entries.rows[next], next_column = entries.columns[next];
        const Order order = next_row < row ? unsorted : next_row == row && next_column < column ? by_row : by_row_and_column;
        own = join(own, {Offset(row), Offset(row), Offset(column), order});
    }
    scan_threads(own, all, [](Findings a, Findings b) { return join(a, b); });
    if (threadIdx.x == 0) findings[blockIdx.x] = all;
}
