// Groups the positions of an array by their keys. Atomics give each position a place in its
// group; sorting each group then makes the order the same on every run.
#include "common.cuh"

constexpr int keys_per_thread = 4;

// A group with more members for each of its lanes is sorted by a whole block.
constexpr int most_members_per_lane = 16;

extern "C" __global__ void draw_tickets(const LocalOrdinal* keys, Offset length, Offset groups, LocalOrdinal* counts,
                                        LocalOrdinal* tickets) {
    for_own_items<keys_per_thread>(keys, length, [&](Offset k, LocalOrdinal key) {
        if (key < groups) tickets[k] = atomicAdd(counts + key, LocalOrdinal(1));
    });
}

extern "C" __global__ void place(const LocalOrdinal* keys, Offset length, Offset groups,
                                 const LocalOrdinal* __restrict__ starts, const LocalOrdinal* __restrict__ tickets,
                                 LocalOrdinal* __restrict__ members) {
    for_own_items<keys_per_thread>(keys, length, [&](Offset k, LocalOrdinal key) {
        if (key < groups) members[starts[key] + tickets[k]] = LocalOrdinal(k);
    });
}

// A few lanes own a group, and move each member to the place given by the number of smaller ones.
// Groups too long for that are listed.
template <int lanes_per_group>
__device__ __forceinline__ void sort_short(const LocalOrdinal* starts, Offset groups, LocalOrdinal* members, LocalOrdinal* long_groups,
                                           LocalOrdinal* long_count) {
    constexpr int longest_short_group = most_members_per_lane * lanes_per_group;
    // The odd length spreads the groups over the banks.
    __shared__ LocalOrdinal copies[block_size / lanes_per_group][longest_short_group + 1];
    LocalOrdinal* copy = copies[threadIdx.x / lanes_per_group];
    const Offset group = thread_index() / lanes_per_group;
    const int lane = threadIdx.x % lanes_per_group;
    const LocalOrdinal start = starts[lesser(group, groups)], length = starts[lesser(group + 1, groups)] - start;
    const int count = length <= longest_short_group ? int(length) : 0;
    if (length > longest_short_group && lane == 0) long_groups[atomicAdd(long_count, LocalOrdinal(1))] = LocalOrdinal(group);

    for (int k = lane; k < count; k += lanes_per_group) copy[k] = members[start + k];
    __syncwarp();
    for (int k = lane; k < count; k += lanes_per_group) {
        const LocalOrdinal member = copy[k];
        int smaller = 0;
        for (int other = 0; other < count; ++other) smaller += copy[other] < member;
        members[start + smaller] = member;
    }
}

extern "C" __global__ void sort_by_4_lanes(const LocalOrdinal* starts, Offset groups, LocalOrdinal* members, LocalOrdinal* long_groups,
                                           LocalOrdinal* long_count) {
    sort_short<4>(starts, groups, members, long_groups, long_count);
}

extern "C" __global__ void sort_by_8_lanes(const LocalOrdinal* starts, Offset groups, LocalOrdinal* members, LocalOrdinal* long_groups,
                                           LocalOrdinal* long_count) {
    sort_short<8>(starts, groups, members, long_groups, long_count);
}

// The blocks share the listed groups round-robin.
extern "C" __global__ void sort_long(const LocalOrdinal* starts, LocalOrdinal* members, const LocalOrdinal* long_groups,
                                     const LocalOrdinal* long_count) {
    for (LocalOrdinal k = blockIdx.x; k < *long_count; k += gridDim.x) {
        const LocalOrdinal start = starts[long_groups[k]], end = starts[long_groups[k] + 1];
        sort_in_block(members + start, end - start, [](LocalOrdinal a, LocalOrdinal b) { return a < b; });
    }
}
