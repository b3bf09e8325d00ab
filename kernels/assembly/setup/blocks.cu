// Between unknowns and nodes. Node `n` has the local ordinals from `n * block` on.
#include "common.cuh"

#ifndef PLAN_BLOCK
#define PLAN_BLOCK 3
#endif

constexpr unsigned block = PLAN_BLOCK;

// A thread owns one run of `block` ordinals.
extern "C" __global__ void contract(const LocalOrdinal* ordinals, Offset count, LocalOrdinal* nodes, unsigned* is_broken) {
    const Offset run = thread_index();
    if (run >= count) return;
    const LocalOrdinal first = ordinals[run * block];
    const bool is_marker = first >= absent;
    bool is_whole = is_marker || first % block == 0;
    for (unsigned k = 1; k < block; ++k) is_whole &= ordinals[run * block + k] == (is_marker ? first : first + k);
    nodes[run] = is_marker ? first : first / block;
    if (!is_whole) *is_broken = 1;
}

// A warp owns a node, and writes its rows. The first offset is zero already.
extern "C" __global__ void expand(Pattern nodes, Offset* offsets, LocalOrdinal* columns) {
    const Offset node = thread_index() / warp_size;
    const unsigned lane = threadIdx.x % warp_size;
    if (node >= nodes.rows) return;
    const Offset first_neighbour = nodes.offsets[node], start = first_neighbour * block * block;
    const LocalOrdinal length = nodes.length(node) * block;
    if (lane < block) offsets[node * block + lane + 1] = start + Offset(lane + 1) * length;
    for (LocalOrdinal k = lane; k < length; k += warp_size) {
        const LocalOrdinal column = nodes.columns[first_neighbour + k / block] * block + k % block;
        for (unsigned row = 0; row < block; ++row) columns[start + Offset(row) * length + k] = column;
    }
}

// A warp owns a row, and compares it with the first of its node.
extern "C" __global__ void check_expanded(Pattern pattern, unsigned* is_broken) {
    const Offset row = thread_index() / warp_size, first_row = row - row % block;
    if (row >= pattern.rows) return;
    const LocalOrdinal length = pattern.length(row);
    bool is_whole = length % block == 0 && length == pattern.length(first_row);
    for (LocalOrdinal k = threadIdx.x % warp_size; is_whole && k < length; k += warp_size) {
        const LocalOrdinal leader = pattern.columns[pattern.offsets[first_row] + k - k % block];
        is_whole = leader % block == 0 && pattern.columns[pattern.offsets[row] + k] == leader + k % block;
    }
    if (!is_whole) *is_broken = 1;
}
