// Scans, in chunks whose totals are scanned first.
#include "local/scan/terms.cuh"

// A thread loads about one sector of memory.
constexpr int scanned_per_thread = sizeof(Item) <= 4 ? 8 : sizeof(Item) <= 16 ? 4 : 1;
constexpr int scanned_per_tile = block_size * scanned_per_thread;

// Returns the fold of `carry` and the terms from `start` to `end`. If `results` is not null it gets
// all of the prefixes, and may hold the terms. Only `extend`, which takes a prefix to the next, need
// check for overflow: other sums may wrap around, and the first prefix that does not fit still shows.
template <class Extend, class Term>
__device__ __forceinline__ Item scan_range(Offset start, Offset end, Item identity, Item carry, Item* results,
                                           bool is_inclusive, Extend extend, Term term) {
    const Combine combine{};
    // Stores pass through here to become coalesced. The gaps spread the threads over the banks.
    __shared__ Item staged[scanned_per_tile + scanned_per_tile / warp_size];
    const auto slot = [](int k) { return k + k / warp_size; };
    for (Offset tile = start; tile < end; tile += scanned_per_tile) {
        const int first = threadIdx.x * scanned_per_thread;
        Item own[scanned_per_thread];
#pragma unroll
        for (int k = 0; k < scanned_per_thread; ++k) own[k] = tile + first + k < end ? term(tile + first + k) : identity;
        Item total = own[0];
#pragma unroll
        for (int k = 1; k < scanned_per_thread; ++k) total = combine(total, own[k]);
        Item before = scan_threads(total, carry, combine);
        if (!results) continue;
#pragma unroll
        for (int k = 0; k < scanned_per_thread; ++k) {
            const Item after = extend(before, own[k]);
            staged[slot(first + k)] = is_inclusive ? after : before;
            before = after;
        }
        __syncthreads();
#pragma unroll
        for (int step = 0; step < scanned_per_thread; ++step) {
            if (const int k = step * block_size + threadIdx.x; tile + k < end) results[tile + k] = staged[slot(k)];
        }
    }
    return carry;
}

extern "C" __global__ void __launch_bounds__(block_size) total_chunks(Chunks chunks, Arguments arguments, Item identity, Item* totals) {
    const Item total = scan_range(chunks.start(), chunks.end(), identity, identity, nullptr, false, Combine{},
                                  [&](Offset k) { return user::term(arguments, Place{k, 0, k}); });
    if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

// One block does it all.
extern "C" __global__ void __launch_bounds__(block_size) scan_totals(Chunks chunks, Item identity, Item* totals) {
    scan_range(0, chunks.count, identity, identity, totals, false, Combine{}, [&](Offset k) { return totals[k]; });
}

extern "C" __global__ void __launch_bounds__(block_size) scan_chunks(Chunks chunks, Arguments arguments, Item identity,
                                                                     const Item* carries, Item* results, unsigned is_inclusive,
                                                                     unsigned* overflow) {
    scan_range(chunks.start(), chunks.end(), identity, blockIdx.x == 0 ? identity : carries[blockIdx.x], results, is_inclusive,
               CheckedCombine{overflow}, [&](Offset k) { return user::term(arguments, Place{k, 0, k}); });
}
