// Copies chosen lists out of many that lie one after the other. Their starts are local ordinals or
// offsets, as `is_offset` says.
#include "common.cuh"

struct Starts {
    void* items;
    Offset is_offset;

    __device__ __forceinline__ Offset operator[](Offset list) const {
        return is_offset ? static_cast<const Offset*>(items)[list] : static_cast<const LocalOrdinal*>(items)[list];
    }
};
static_assert(sizeof(Starts) == 16);

// A thread owns a chosen list.
extern "C" __global__ void count_items(const LocalOrdinal* chosen, Offset count, Starts old_starts, Starts lengths) {
    const Offset list = thread_index();
    if (list >= count) return;
    const Offset old = chosen[list], length = old_starts[old + 1] - old_starts[old];
    if (lengths.is_offset) static_cast<Offset*>(lengths.items)[list] = length;
    else static_cast<LocalOrdinal*>(lengths.items)[list] = LocalOrdinal(length);
}

// `2^lane_bits` threads own a chosen list.
extern "C" __global__ void copy_items(const LocalOrdinal* chosen, Offset count, Starts old_starts, const LocalOrdinal* __restrict__ old_items,
                                      Starts starts, LocalOrdinal* __restrict__ items, unsigned lane_bits) {
    const Offset list = thread_index() >> lane_bits, lanes = 1u << lane_bits;
    if (list >= count) return;
    const Offset from = old_starts[chosen[list]], to = starts[list], length = starts[list + 1] - to;
    constexpr int ahead = 4;
    for (Offset first = threadIdx.x & (lanes - 1); first < length; first += ahead * lanes) {
        LocalOrdinal held[ahead];
#pragma unroll
        for (int k = 0; k < ahead; ++k) held[k] = first + k * lanes < length ? old_items[from + first + k * lanes] : 0;
#pragma unroll
        for (int k = 0; k < ahead; ++k) {
            if (first + k * lanes < length) items[to + first + k * lanes] = held[k];
        }
    }
}
