// The columns of each row: its cells' columns, sorted, without repeats.
//
// A *short* row is sorted in registers with all its repeats. A *medium* one loses its repeats in a
// hash table first. Both are put in a heap, and copied from there once all lengths are known. *Long*
// rows overflow the table, and are sorted in global memory.
#pragma once

#include "assembly/cells.cuh"

// What the host reads between launches.
struct Tally {
    Offset heap_size, medium_rows, long_rows, most_contributions;
};
static_assert(sizeof(Tally) == 32);

struct Heap {
    LocalOrdinal* columns;
    Offset capacity;
    // For each row, its length and where it lies in the heap.
    Offset *lengths, *places;
    // Each has room for all rows.
    LocalOrdinal *medium_rows, *long_rows;
    Tally* tally;
};
static_assert(sizeof(Heap) == 56);

constexpr Offset not_in_heap = ~Offset(0);

// Room in the heap for this row's `length`, taken with one atomic for the whole block.
template <int lanes>
__device__ __forceinline__ Offset reserve(const Heap& heap, int length) {
    __shared__ int starts[warp_size];
    __shared__ Offset first;
    if (threadIdx.x % lanes == 0) starts[threadIdx.x / lanes] = length;
    __syncthreads();
    if (threadIdx.x < warp_size) {
        const int own = threadIdx.x < blockDim.x / lanes ? starts[threadIdx.x] : 0, end = running_sum_lanes(own);
        starts[threadIdx.x] = end - own;
        if (threadIdx.x == warp_size - 1) first = atomicAdd(&heap.tally->heap_size, Offset(end));
    }
    __syncthreads();
    return first + starts[threadIdx.x / lanes];
}
