// Scans and segmented reductions, with a stock operator or the user's, of stored or generated terms.
#include "fold.cuh"

#if !defined(ITEM) && !defined(HAS_USER_MONOID)
#define ITEM Scalar
#define COMBINE plus
#endif

// The user's names cannot clash with ours.
namespace user {
#ifdef HAS_USER_MONOID
#include "user_monoid.cuh"
static_assert(sizeof(Item) == ITEM_BYTES && alignof(Item) <= ITEM_ALIGNMENT, "`Item` does not match the type in Rust");
#else
using Item = ITEM;
__device__ __forceinline__ Item combine(Item a, Item b) { return COMBINE(a, b); }
#endif

#ifdef HAS_USER_TERMS
#include "user_terms.cuh"
static_assert(sizeof(Arguments) == ARGUMENT_BYTES, "the values given in Rust do not match the fields of `Arguments`");
#else
struct Arguments {
    const Item* items;
};
__device__ __forceinline__ Item term(const Arguments& stored, Place at) { return stored.items[at.index]; }
#endif
}  // namespace user

using user::Arguments;
using user::Item;

// A thread of a scan loads about one sector of memory. One of a reduction holds no terms, and
// takes more of them for each search and barrier.
constexpr int scanned_per_thread = sizeof(Item) <= 4 ? 8 : sizeof(Item) <= 16 ? 4 : 1;
constexpr int scanned_per_tile = block_size * scanned_per_thread;
#ifdef HAS_USER_TERMS
constexpr int reduced_per_thread = 16;
#else
constexpr int reduced_per_thread = 8;
#endif

struct Combine {
    __device__ __forceinline__ Item operator()(Item a, Item b) const { return user::combine(a, b); }
};

// Returns the fold of `carry` and the terms from `start` to `end`. If `results` is not null it gets
// all of the prefixes, and may hold the terms.
template <class Term>
__device__ __forceinline__ Item scan_range(Offset start, Offset end, Item identity, Item carry, Item* results,
                                           bool is_inclusive, Term term) {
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
        for (int k = 1; k < scanned_per_thread; ++k) total = user::combine(total, own[k]);
        Item before = scan_threads(total, carry, Combine{});
        if (!results) continue;
#pragma unroll
        for (int k = 0; k < scanned_per_thread; ++k) {
            const Item after = user::combine(before, own[k]);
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
    const Item total = scan_range(chunks.start(), chunks.end(), identity, identity, nullptr, false,
                                  [&](Offset k) { return user::term(arguments, Place{k, 0, k}); });
    if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

// One block does it all.
extern "C" __global__ void __launch_bounds__(block_size) scan_totals(Chunks chunks, Item identity, Item* totals) {
    scan_range(0, chunks.count, identity, identity, totals, false, [&](Offset k) { return totals[k]; });
}

extern "C" __global__ void __launch_bounds__(block_size) scan_chunks(Chunks chunks, Arguments arguments, Item identity,
                                                                     const Item* carries, Item* results, unsigned is_inclusive) {
    scan_range(chunks.start(), chunks.end(), identity, blockIdx.x == 0 ? identity : carries[blockIdx.x], results, is_inclusive,
               [&](Offset k) { return user::term(arguments, Place{k, 0, k}); });
}

struct Segments {
    // Null if all have the same length.
    const Offset* __restrict__ offsets;
    Offset count, length;

    // The segment is usually near, so the search gallops before it bisects.
    __device__ Span around(Offset index, Offset low) const {
        if (!offsets) return {index / length, index / length * length, (index / length + 1) * length};
        Offset step = 1;
        while (low + step < count && offsets[low + step] <= index) low += step, step *= 2;
        for (step /= 2; step > 0; step /= 2) {
            if (low + step < count && offsets[low + step] <= index) low += step;
        }
        return {low, offsets[low], offsets[low + 1]};
    }
};

extern "C" __global__ void fill(Item* results, Offset count, Item identity) {
    if (const Offset k = thread_index(); k < count) results[k] = identity;
}

extern "C" __global__ void __launch_bounds__(block_size) reduce_chunks(Chunks chunks, Arguments arguments, Item identity,
                                                                       Segments segments, Item* results, Seams<Item> seams) {
    const auto advance = [&](Span& span, Offset index) {
        if (index >= span.end) span = segments.around(index, span.segment);
    };
    fold_chunk<reduced_per_thread>(chunks, identity, results, seams, advance,
                                   [&](Place at) { return user::term(arguments, at); }, Combine{});
}

extern "C" __global__ void __launch_bounds__(block_size) join_reduced(Chunks chunks, Item identity, Item* results, Seams<Item> seams) {
    join_chunks(chunks, identity, results, seams, Combine{});
}
