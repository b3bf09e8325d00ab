// Finds the dense blocks of a pattern, and goes between entries and blocks. A few lanes own a row.
#include "common.cuh"

constexpr unsigned lanes_per_row = 16;

enum Claim : unsigned { rows_in_twos = 1, rows_in_threes = 2, columns_in_twos = 4, columns_in_threes = 8 };

// Whether `column` is right for place `k` of a row that consists of runs.
template <unsigned size>
__device__ __forceinline__ bool continues_run(LocalOrdinal column, LocalOrdinal before, LocalOrdinal k) {
    return column % size == k % size && (k % size == 0 || column == before + 1);
}

// Adds to `refuted` the claims that a row belies, and ends once none of the `wanted` ones is left.
extern "C" __global__ void refute_blocks(Pattern pattern, unsigned wanted, unsigned* refuted) {
    const Offset stride = Offset(gridDim.x) * blockDim.x / lanes_per_row;
    for (Offset row = thread_index() / lanes_per_row; row < pattern.rows; row += stride) {
        const unsigned left = wanted & ~*const_cast<volatile unsigned*>(refuted);
        if (!left) return;
        const LocalOrdinal* columns = pattern.columns + pattern.offsets[row];
        const LocalOrdinal length = pattern.length(row);
        const unsigned repeats = left & ((row % 2 ? rows_in_twos : 0) | (row % 3 ? rows_in_threes : 0));
        const bool compares = repeats && pattern.length(row - 1) == length;
        unsigned belied = (compares ? 0 : repeats) | (length % 2 ? columns_in_twos : 0) | (length % 3 ? columns_in_threes : 0);
#pragma unroll 4
        for (Offset k = threadIdx.x % lanes_per_row; k < length; k += lanes_per_row) {
            const LocalOrdinal column = columns[k], before = columns[k - (k > 0)];
            if (compares && (columns - length)[k] != column) belied |= repeats;
            if (!continues_run<2>(column, before, LocalOrdinal(k))) belied |= columns_in_twos;
            if (!continues_run<3>(column, before, LocalOrdinal(k))) belied |= columns_in_threes;
        }
        if (belied & left & ~*const_cast<volatile unsigned*>(refuted)) atomicOr(refuted, belied);
    }
}

extern "C" __global__ void contract(Pattern pattern, unsigned height, unsigned width, Offset* offsets, LocalOrdinal* __restrict__ columns) {
    const Offset node = thread_index() / lanes_per_row, lane = threadIdx.x % lanes_per_row;
    if (node * height >= pattern.rows) return;
    const Offset from = pattern.offsets[node * height], to = from / (height * width), length = pattern.length(node * height) / width;
    if (lane == 0) offsets[node + 1] = to + length;
    for (Offset k = lane; k < length; k += lanes_per_row) columns[to + k] = pattern.columns[from + k * width] / width;
}

extern "C" __global__ void expand(Pattern nodes, unsigned height, unsigned width, Offset* offsets, LocalOrdinal* __restrict__ columns) {
    const Offset row = thread_index() / lanes_per_row, lane = threadIdx.x % lanes_per_row;
    if (row >= nodes.rows * height) return;
    const LocalOrdinal node = LocalOrdinal(row) / height, within = LocalOrdinal(row) % height;
    const Offset from = nodes.offsets[node], length = nodes.length(node) * width, to = from * height * width + within * length;
    if (lane == 0) offsets[row + 1] = to + length;
    for (Offset k = lane; k < length; k += lanes_per_row) {
        columns[to + k] = nodes.columns[from + LocalOrdinal(k) / width] * width + LocalOrdinal(k) % width;
    }
}
