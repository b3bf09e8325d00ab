// A coordinate list, and the keys that sort it. `Bucketing` in Rust describes the keys.
#pragma once

#include "local/scan/fold.cuh"

#ifndef INDEX
#define INDEX u32
#endif
#ifndef KEYS_ARE_WIDE
#define KEYS_ARE_WIDE false
#endif

using Index = INDEX;

constexpr int stretch_length = 8192;

struct Entries {
    const Index* __restrict__ rows;
    const Index* __restrict__ columns;
    Offset count;
};
static_assert(sizeof(Entries) == 24, "`Entries` must match `EntriesView` in Rust");

// A key holds an entry's place in its bucket, then its position in the list, then one bit that
// marks the first key of a sorted bucket.
#if KEYS_ARE_WIDE
struct alignas(16) Key {
    u64 high, low;

    __device__ static Key of(u64 place, Offset position, int) { return {place, position << 1}; }
    __device__ u64 place(int) const { return high; }
    __device__ Offset position(int) const { return low >> 1; }
    __device__ bool operator<(Key other) const { return high < other.high || (high == other.high && low < other.low); }
};
#else
struct Key {
    u64 low;

    __device__ static Key of(u64 place, Offset position, int place_shift) { return {place << place_shift | position << 1}; }
    __device__ u64 place(int place_shift) const { return low >> place_shift; }
    __device__ Offset position(int place_shift) const { return (low & ((1ull << place_shift) - 1)) >> 1; }
    __device__ bool operator<(Key other) const { return low < other.low; }
};
#endif

constexpr u64 opens_bucket = 1;
