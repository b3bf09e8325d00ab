// Folding in order, for operators that need not commute. A block owns a chunk of the terms and
// walks it in tiles, of which each thread owns a few adjacent terms.
#pragma once

#include "local/numbers.cuh"

// Which term is asked for: its index among all terms, its segment, and its position in that.
struct Place {
    Offset index, segment, position;
};

struct Chunks {
    Offset terms, length, count;

    __device__ Offset start() const { return blockIdx.x * length; }
    __device__ Offset end() const { return lesser(start() + length, terms); }
};
static_assert(sizeof(Chunks) == 24, "`Chunks` must match `Chunks` in Rust");

// The value, of any type, of the lane `distance` before this one.
template <class T>
__device__ __forceinline__ T from_lane_before(T value, int distance) {
    unsigned words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof(T));
#pragma unroll
    for (unsigned& word : words) word = __shfl_up_sync(whole_warp, word, distance);
    memcpy(&value, words, sizeof(T));
    return value;
}

// An exclusive scan over the block, which starts from `carry` and leaves the block's total in it.
// The whole block must call it.
template <class T, class Combine>
__device__ __forceinline__ T scan_threads(T own, T& carry, Combine combine) {
    constexpr int warps = block_size / warp_size;
    __shared__ T of_warps[warps];
    const int lane = threadIdx.x % warp_size;
#pragma unroll
    for (int distance = 1; distance < warp_size; distance *= 2) {
        const T before = from_lane_before(own, distance);
        if (lane >= distance) own = combine(before, own);
    }
    const T in_warp = from_lane_before(own, 1);
    __syncthreads();
    if (lane == warp_size - 1) of_warps[threadIdx.x / warp_size] = own;
    __syncthreads();
    T before = carry;
#pragma unroll
    for (int warp = 0; warp < warps; ++warp) {
        if (warp == threadIdx.x / warp_size) before = carry;
        carry = combine(carry, of_warps[warp]);
    }
    return lane == 0 ? before : combine(before, in_warp);
}

// A segment and its terms.
struct Span {
    Offset segment, start, end;
};

// What some adjacent terms pass on: the fold of those after the last end of a segment.
template <class T>
struct Tail {
    T value;
    bool follows_end;
};

template <class T, class Combine>
__device__ __forceinline__ Tail<T> scan_tails(Tail<T> own, Tail<T>& carry, Combine& combine) {
    return scan_threads(own, carry, [&](Tail<T> a, Tail<T> b) {
        return b.follows_end ? b : Tail<T>{combine(a.value, b.value), a.follows_end};
    });
}

// For each chunk: its tail, and one more than the first segment that ends in it, or zero.
template <class T>
struct Carries {
    T* tails;
    Offset* first_ended;
};
static_assert(sizeof(Carries<char>) == 16, "`Carries<char>` must match `CarriesView` in Rust");

// Stores the fold of each segment that ends in this block's chunk, as far as it lies in the chunk.
// `advance(span, index)` moves a span on to the segment that holds a term.
template <int terms_per_thread, class T, class Advance, class Term, class Combine>
__device__ __forceinline__ void fold_chunk(Chunks chunks, T identity, T* results, Carries<T> carries, Advance advance,
                                           Term term, Combine&& combine) {
    Tail<T> carry{identity, false};
    Span span{};
    for (Offset tile = chunks.start(); tile < chunks.end(); tile += block_size * terms_per_thread) {
        const Offset first = tile + threadIdx.x * terms_per_thread, end = lesser(first + terms_per_thread, chunks.end());
        Tail<T> own{identity, false};
        T head = identity;
        Offset head_segment = 0;
        for (Offset index = first; index < end; ++index) {
            advance(span, index);
            own.value = combine(own.value, term(Place{index, span.segment, index - span.start}));
            if (index + 1 < span.end) continue;
            if (own.follows_end) results[span.segment] = own.value;
            else head = own.value, head_segment = span.segment;
            own = {identity, true};
        }
        const Tail<T> before = scan_tails(own, carry, combine);
        if (!own.follows_end) continue;
        results[head_segment] = combine(before.value, head);
        if (!before.follows_end) carries.first_ended[blockIdx.x] = head_segment + 1;
    }
    if (threadIdx.x > 0) return;
    carries.tails[blockIdx.x] = carry.value;
    if (!carry.follows_end) carries.first_ended[blockIdx.x] = 0;
}

// Completes the segments that span chunks. One block does it all.
template <class T, class Combine>
__device__ __forceinline__ void join_chunks(Chunks chunks, T identity, T* results, Carries<T> carries, Combine&& combine) {
    Tail<T> carry{identity, false};
    for (Offset chunk = threadIdx.x; chunk - threadIdx.x < chunks.count; chunk += block_size) {
        const Offset ended = chunk < chunks.count ? carries.first_ended[chunk] : 0;
        const Tail<T> own{chunk < chunks.count ? carries.tails[chunk] : identity, ended > 0};
        const Tail<T> before = scan_tails(own, carry, combine);
        if (ended > 0) results[ended - 1] = combine(before.value, results[ended - 1]);
    }
}
