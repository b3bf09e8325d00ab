// The columns of short rows; see `heap.cuh`.
#include "assembly/setup/heap.cuh"

#ifndef PLAN_SHORT_ROW
#define PLAN_SHORT_ROW 64
#endif

// A bitonic network over `keys` registers in each of `lanes` threads. Lane 0 gets the least.
template <int lanes, int keys>
__device__ __forceinline__ void sort_in_registers(LocalOrdinal (&key)[keys]) {
#pragma unroll
    for (int run = 1; run < lanes * keys; run *= 2) {
#pragma unroll
        for (int distance = run; distance > 0; distance /= 2) {
            const int mask = distance == run ? 2 * run - 1 : distance;
            LocalOrdinal other[keys];
#pragma unroll
            for (int k = 0; k < keys; ++k) {
                other[k] = distance < keys ? key[(k ^ mask) % keys] : from_partner(key[(k ^ mask) % keys], mask / keys);
            }
#pragma unroll
            for (int k = 0; k < keys; ++k) {
                const bool is_upper = distance < keys ? k & distance : threadIdx.x & distance / keys;
                key[k] = is_upper ? max(key[k], other[k]) : min(key[k], other[k]);
            }
        }
    }
}

// Leaves the distinct ones of `lanes * keys` columns at the front, in order, and returns their
// number. The whole warp must call it.
template <int lanes, int keys>
__device__ __forceinline__ int sort_distinct(LocalOrdinal* columns) {
    const int lane = threadIdx.x % lanes;
    LocalOrdinal key[keys];
    __syncwarp();
#pragma unroll
    for (int k = 0; k < keys; ++k) key[k] = reinterpret_cast<const Four*>(columns)[k / 4 * lanes + lane].items[k % 4];
    sort_in_registers<lanes>(key);

    const LocalOrdinal before = __shfl_up_sync(whole_warp, key[keys - 1], 1, lanes);
    const auto is_new = [&](int k) { return key[k] < absent && (k > 0 ? key[k] != key[k - 1] : lane == 0 || key[0] != before); };
    int count = 0;
#pragma unroll
    for (int k = 0; k < keys; ++k) count += is_new(k);
    const int end = running_sum_lanes<lanes>(count);
    __syncwarp();
    columns += end - count;
#pragma unroll
    for (int k = 0; k < keys; ++k) {
        if (is_new(k)) *columns++ = key[k];
    }
    return from_lane<lanes>(end, lanes - 1);
}

// A few lanes own a row of up to `capacity` contributions, and list any other as medium. Only
// every `stride`th block of rows is done, so that a sample can size the heap.
extern "C" __global__ void __launch_bounds__(block_size, PLAN_SHORT_ROW * sizeof(LocalOrdinal) <= 256 ? 6 : 4)
    unite_short(CellSet first, Sets sets, Heap heap, Offset stride) {
    constexpr int lanes = 8, capacity = PLAN_SHORT_ROW, keys = capacity / lanes;
    // The padding spreads the rows over the banks.
    __shared__ Four all_columns[block_size / lanes][(capacity + lanes) / 4];
    Four* fours = all_columns[threadIdx.x / lanes];
    LocalOrdinal* columns = fours->items;
    const Offset row = (blockIdx.x * stride * block_size + threadIdx.x) / lanes;
    const int lane = threadIdx.x % lanes;
    for (int k = lane; k < capacity / 4; k += lanes) fours[k] = {local_skip, local_skip, local_skip, local_skip};
    __syncwarp();

    Offset count = 0;
    const auto store = [&](Offset position, auto run) {
        if constexpr (run.is_aligned) {
            Packed<LocalOrdinal, run.capacity> packed;
#pragma unroll
            for (int j = 0; j < run.capacity; ++j) packed.items[j] = run.columns[j];
            *reinterpret_cast<decltype(packed)*>(columns + unsigned(position)) = packed;
        } else {
#pragma unroll
            for (int j = 0; j < run.capacity; ++j) {
                if (j < run.count && count + position + j < capacity) columns[count + position + j] = run.columns[j];
            }
        }
    };
    // Exact for uniform cells. For others it keeps the lanes from walking a very long row.
    const auto may_fit = [&](const CellSet& set) { return count + (set.starts[row + 1] - set.starts[row]) * greater<Offset>(set.shape.width, 1) <= capacity; };
    if (row < sets.rows) count = may_fit(first) ? first.for_contributions<lanes, true>(row, 0, store) : capacity + 1;
    for (Offset set = 1; set < sets.count && row < sets.rows; ++set) {
        count += may_fit(sets.all[set]) ? sets.all[set].for_contributions<lanes, false>(row, 0, store) : capacity + 1;
    }

    const bool fits = count <= capacity;
    const int found = sort_distinct<lanes, keys>(columns), length = fits ? found : 0;
    const Offset place = reserve<lanes>(heap, length);
    for (int k = lane; k < length && place + length <= heap.capacity; k += lanes) heap.columns[place + k] = columns[k];
    if (row >= sets.rows || lane > 0) return;
    if (fits) heap.lengths[row] = length, heap.places[row] = place;
    else heap.medium_rows[atomicAdd(&heap.tally->medium_rows, Offset(1))] = LocalOrdinal(row);
}
