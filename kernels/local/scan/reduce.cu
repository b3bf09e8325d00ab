// Segmented reductions.
#include "local/scan/terms.cuh"

// Terms are folded as they come and take no registers, so a thread can take many between barriers.
#ifdef HAS_USER_TERMS
constexpr int reduced_per_thread = 16;
#else
constexpr int reduced_per_thread = 8;
#endif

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
static_assert(sizeof(Segments) == 24, "`Segments` must match `SegmentsView` in Rust");

extern "C" __global__ void fill(Item* results, Offset count, Item identity) {
    if (const Offset k = thread_index(); k < count) results[k] = identity;
}

extern "C" __global__ void __launch_bounds__(block_size) reduce_chunks(Chunks chunks, Arguments arguments, Item identity,
                                                                       Segments segments, Item* results, Carries<Item> carries,
                                                                       unsigned* overflow) {
    const auto advance = [&](Span& span, Offset index) {
        if (index >= span.end) span = segments.around(index, span.segment);
    };
    fold_chunk<reduced_per_thread>(chunks, identity, results, carries, advance,
                                   [&](Place at) { return user::term(arguments, at); }, CheckedCombine{overflow});
}

extern "C" __global__ void __launch_bounds__(block_size) join_reduced(Chunks chunks, Item identity, Item* results, Carries<Item> carries,
                                                                      unsigned* overflow) {
    join_chunks(chunks, identity, results, carries, CheckedCombine{overflow});
}
