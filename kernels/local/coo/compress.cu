// From a sorted band of a coordinate list to compressed rows. A block owns a tile of the band, and
// each of its warps a contiguous part of that.
#include "local/coo/coo.cuh"

enum Rule { keep, last, sum };

#ifndef RULE
#define RULE sum
#define OFFSET u64
#define VALUE Scalar
#define IS_PERMUTATION false
#define MAY_OVERFLOW false
#endif

// A payload that is only moved.
template <class Word, int count>
struct Words {
    Word words[count];
};

#ifdef VALUE_WORDS
using Value = Words<VALUE, VALUE_WORDS>;
#else
using Value = VALUE;
#endif

constexpr int steps = 4;

struct Band {
    Entries entries;
    // Null if the list is sorted as it is.
    const Key* __restrict__ keys;
    Offset length, place_shift;

    __device__ Offset position(Offset k) const { return keys ? keys[k].position(place_shift) : k; }

    // A head is the first of a run of repeats, which merge into one entry. The band's end counts as one.
    __device__ bool is_head(Offset k) const {
        if (RULE == keep || k == 0 || k == length) return true;
        if (keys) return (keys[k].low & opens_bucket) || keys[k].place(place_shift) != keys[k - 1].place(place_shift);
        return entries.columns[k] != entries.columns[k - 1] || entries.rows[k] != entries.rows[k - 1];
    }
};
static_assert(sizeof(Band) == 48, "`Band` must match `Sorted` in Rust");

struct Compressed {
    OFFSET* __restrict__ offsets;
    Index* __restrict__ columns;
    Value* __restrict__ values;
};
static_assert(sizeof(Compressed) == 24, "`Compressed` must match `CsrView` in Rust");

__device__ __forceinline__ Offset own_entry(int step) {
    return (thread_index() / warp_size * steps + step) * warp_size + threadIdx.x % warp_size;
}

// Finds this warp's heads in each step. Returns the number in the warps before it, and adds the
// block's to `total`.
__device__ __forceinline__ int find_heads(const Band& band, unsigned (&heads)[steps], int& total) {
    int count = 0;
#pragma unroll
    for (int step = 0; step < steps; ++step) {
        heads[step] = __ballot_sync(whole_warp, own_entry(step) < band.length && band.is_head(own_entry(step)));
        count += __popc(heads[step]);
    }
    const bool reports = threadIdx.x % warp_size == warp_size - 1;
    return scan_threads(reports ? count : 0, total, [](int a, int b) { return a + b; });
}

extern "C" __global__ void count_heads(Band band, Offset* tile_counts) {
    unsigned heads[steps];
    int total = 0;
    find_heads(band, heads, total);
    if (threadIdx.x == 0) tile_counts[blockIdx.x] = total;
}

// The value of the entries from head `k` to the next, `end`. Sums go one by one, as on the host.
template <class V>
__device__ __forceinline__ V merged(const Band& band, const V* __restrict__ values, Offset k, Offset end, unsigned* overflow) {
    if constexpr (IS_PERMUTATION) {
        return V(band.position(k));
    } else if constexpr (RULE == sum) {
        V total = values[band.position(k)];
        while (++k < end) {
            const V value = values[band.position(k)];
            if constexpr (MAY_OVERFLOW) {
                if (overflows(total, value)) *overflow = 1;
            }
            total = plus(total, value);
        }
        return total;
    } else {
        return values[band.position(end - 1)];
    }
}

// The thread of a head writes the merged entry. If that is its row's last in this band, it also writes the row's end.
// `tile_starts` is null if every entry is a head.
extern "C" __global__ void write_entries(Band band, const Value* values, const Offset* tile_starts, Offset written, Compressed csr,
                                         unsigned* overflow) {
    unsigned heads[steps];
    int total = 0;
    written += find_heads(band, heads, total) + (tile_starts ? tile_starts[blockIdx.x] : Offset(blockIdx.x) * block_size * steps);
    const unsigned own_bit = 1u << threadIdx.x % warp_size;
#pragma unroll
    for (int step = 0; step < steps; ++step) {
        const Offset k = own_entry(step), entry = written + __popc(heads[step] & (own_bit - 1));
        written += __popc(heads[step]);
        if (!(heads[step] & own_bit)) continue;
        Offset end = k + 1;
        while (!band.is_head(end)) ++end;
        const Index row = band.entries.rows[band.position(k)];
        csr.columns[entry] = band.entries.columns[band.position(k)];
        csr.values[entry] = merged(band, values, k, end, overflow);
        if (end == band.length || band.entries.rows[band.position(end)] != row) csr.offsets[Offset(row) + 1] = OFFSET(entry + 1);
    }
}
