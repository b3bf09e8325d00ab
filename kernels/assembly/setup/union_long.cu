// The columns of long rows; see `heap.cuh`. They are sorted in global memory, once to count and
// once to write.
#include "assembly/cells.cuh"

// Copies a row's columns, with repeats, and returns their number. The whole block must call it.
__device__ Offset collect(const Sets& sets, LocalOrdinal row, LocalOrdinal* collected) {
    __shared__ Offset count;
    __syncthreads();
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    for (const CellSet* set = sets.all; set < sets.all + sets.count; ++set) {
        const LocalOrdinal start = set->starts[row], members = set->starts[row + 1] - start;
        for (Offset member = threadIdx.x; member < members; member += block_size) {
            const CellRow at = set->shape.locate<false>(set->members[start + member]);
            LocalOrdinal* place = collected + atomicAdd(&count, Offset(at.width));
            for (LocalOrdinal j = 0; j < at.width; ++j) place[j] = set->columns[at.first_column + j];
        }
    }
    __syncthreads();
    return count;
}

// Counts the distinct columns among sorted ones, and copies them unless `distinct` is null. The
// whole block must call it.
__device__ Offset drop_repeats(const LocalOrdinal* sorted, Offset count, LocalOrdinal* distinct) {
    __shared__ int of_warps[block_size / warp_size];
    Offset total = 0;
    for (Offset k = threadIdx.x; k - threadIdx.x < count; k += block_size) {
        const bool is_new = k < count && sorted[k] < absent && (k == 0 || sorted[k] != sorted[k - 1]);
        const int in_warp = running_sum_lanes(int(is_new));
        if (threadIdx.x % warp_size == warp_size - 1) of_warps[threadIdx.x / warp_size] = in_warp;
        __syncthreads();
        for (int warp = 0; warp < block_size / warp_size; ++warp) {
            if (distinct && is_new && warp == threadIdx.x / warp_size) distinct[total + in_warp - 1] = sorted[k];
            total += of_warps[warp];
        }
        __syncthreads();
    }
    return total;
}

// The blocks take the long rows one at a time. Without `columns`, this sets the rows' lengths.
extern "C" __global__ void unite_long(Sets sets, const LocalOrdinal* long_rows, Offset long_count, LocalOrdinal* scratch,
                                      Offset longest, Offset* offsets, LocalOrdinal* columns) {
    LocalOrdinal* collected = scratch + blockIdx.x * longest;
    for (Offset k = blockIdx.x; k < long_count; k += gridDim.x) {
        const LocalOrdinal row = long_rows[k];
        const Offset count = collect(sets, row, collected);
        sort_in_block(collected, count, [](LocalOrdinal a, LocalOrdinal b) { return a < b; });
        const Offset length = drop_repeats(collected, count, columns ? columns + offsets[row] : nullptr);
        if (!columns && threadIdx.x == 0) offsets[row] = length;
    }
}
