// An exclusive prefix sum in place. A block owns `block_size * steps` counts, and each of its
// warps a contiguous part of those.
#include "common.cuh"

#if COUNT_BITS == 64
using Count = unsigned long long;
#else
using Count = unsigned int;
#endif

constexpr int steps = 8;
constexpr int warps = block_size / warp_size;

__device__ __forceinline__ Offset position(int step) {
    return (thread_index() / warp_size * steps + step) * warp_size + threadIdx.x % warp_size;
}

// Loads this thread's counts, and leaves each warp's total in `warp_totals`.
__device__ __forceinline__ void load(const Count* counts, Offset length, Count (&own)[steps], Count* warp_totals) {
    Count total = 0;
#pragma unroll
    for (int step = 0; step < steps; ++step) total += own[step] = position(step) < length ? counts[position(step)] : 0;
    total = sum_lanes(total);
    if (threadIdx.x % warp_size == 0) warp_totals[threadIdx.x / warp_size] = total;
    __syncthreads();
}

extern "C" __global__ void sum_blocks(const Count* counts, Offset length, Count* block_totals) {
    __shared__ Count warp_totals[warps];
    Count own[steps], total = 0;
    load(counts, length, own, warp_totals);
    if (threadIdx.x > 0) return;
    for (int warp = 0; warp < warps; ++warp) total += warp_totals[warp];
    block_totals[blockIdx.x] = total;
}

extern "C" __global__ void scan_blocks(Count* counts, Offset length, const Count* block_starts) {
    __shared__ Count warp_totals[warps];
    Count own[steps], start = block_starts[blockIdx.x];
    load(counts, length, own, warp_totals);
    for (int warp = 0; warp < threadIdx.x / warp_size; ++warp) start += warp_totals[warp];
#pragma unroll
    for (int step = 0; step < steps; ++step) {
        const Count end = start + running_sum_lanes(own[step]);
        if (position(step) < length) counts[position(step)] = end - own[step];
        start = __shfl_sync(whole_warp, end, warp_size - 1);
    }
}
