// Passes over an array of global ordinals. Each thread owns `ids_per_thread` of them.
#include "common.cuh"

constexpr int ids_per_thread = 4;

static_assert(sizeof(MapView) == 64, "`MapView` must match `IdsView` in Rust");

extern "C" __global__ void localize(MapView map, const GlobalOrdinal* ids, Offset length, LocalOrdinal* locals) {
    for_own_items<ids_per_thread>(ids, length, [&](Offset k, GlobalOrdinal id) { locals[k] = map.global_to_local(id); });
}

// Raises the bounds to the complement of the least id, and the greatest id plus one. `skip` gives
// zero for both.
extern "C" __global__ void find_bounds(const GlobalOrdinal* ids, Offset length, GlobalOrdinal* bounds) {
    __shared__ GlobalOrdinal of_warps[2][warp_size];
    GlobalOrdinal start = 0, end = 0;
    for_own_items<ids_per_thread>(ids, length, [&](Offset, GlobalOrdinal id) {
        start = greater(start, ~id);
        end = greater(end, id + 1);
    });
    start = max_lanes(start), end = max_lanes(end);
    if (threadIdx.x % warp_size == 0) of_warps[0][threadIdx.x / warp_size] = start, of_warps[1][threadIdx.x / warp_size] = end;
    __syncthreads();
    if (threadIdx.x >= 2) return;
    GlobalOrdinal bound = 0;
    for (int warp = 0; warp < block_size / warp_size; ++warp) bound = greater(bound, of_warps[threadIdx.x][warp]);
    raise_to(bounds + threadIdx.x, bound);
}

extern "C" __global__ void mark(const GlobalOrdinal* ids, Offset length, GlobalOrdinal start, unsigned char* marks) {
    for_own_items<ids_per_thread>(ids, length, [&](Offset, GlobalOrdinal id) {
        if (id != skip) marks[id - start] = 1;
    });
}

extern "C" __global__ void find_gaps(const unsigned char* marks, Offset length, unsigned* has_gaps) {
    for_own_items<ids_per_thread>(marks, length, [&](Offset, unsigned char mark) {
        if (!mark) *has_gaps = 1;
    });
}
