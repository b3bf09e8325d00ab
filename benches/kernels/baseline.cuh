// What the baselines' kernels share. They use nothing of sparsemble's, and run on one rank, where local and
// global ordinals are the same. CELL_SIZE, the number of unknowns of a cell, is set at compilation.
#pragma once

using Index = unsigned long long;

// An entry is the place of a value in the CSR arrays; a contribution is its place among all cell matrices.
struct Graph {
    const Index* __restrict__ offsets;
    const unsigned* __restrict__ columns;
};

__device__ inline Index thread_index() { return Index(blockIdx.x) * blockDim.x + threadIdx.x; }

// The place of `wanted` in a sorted row that is known to hold it.
__device__ inline int bisect(const unsigned* __restrict__ row, int length, unsigned wanted) {
    int low = 0;
    while (length > 1) {
        const int half = length / 2;
        low += row[low + half] <= wanted ? half : 0;
        length -= half;
    }
    return low;
}

__device__ inline int scan(const unsigned* __restrict__ row, int, unsigned wanted) {
    int place = 0;
    while (row[place] != wanted) ++place;
    return place;
}
