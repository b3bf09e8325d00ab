// The columns of each row: its cells' columns, sorted, without repeats.
//
// Short and medium rows are sorted in registers and parked in a heap, from which they are copied
// once all lengths are known. Long rows are listed for `union_long.cu`.
#include "assembly/cells.cuh"

// A short row has up to `LANES * KEYS` contributions.
#ifndef LANES
#define LANES 8
#define KEYS 8
#endif

constexpr int medium_keys = 16;

// What the host reads between launches.
struct Tally {
    Offset parked, medium_rows, long_rows, longest;
};

struct Heap {
    LocalOrdinal* columns;
    Offset capacity;
    // For each row, its length and where it is parked.
    Offset *lengths, *places;
    // Medium rows from the front and long rows from the back, with room for all rows.
    LocalOrdinal* listed;
    Tally* tally;
};

constexpr Offset not_parked = ~Offset(0);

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
    for (int k = 0; k < keys; ++k) key[k] = reinterpret_cast<const Run<4>*>(columns)[k / 4 * lanes + lane].columns[k % 4];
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

// Room in the heap for this row's `length`, taken with one atomic for the whole block.
template <int lanes>
__device__ __forceinline__ Offset reserve(const Heap& heap, int length) {
    __shared__ int starts[warp_size];
    __shared__ Offset first;
    if (threadIdx.x % lanes == 0) starts[threadIdx.x / lanes] = length;
    __syncthreads();
    if (threadIdx.x < warp_size) {
        const int own = threadIdx.x < block_size / lanes ? starts[threadIdx.x] : 0, end = running_sum_lanes(own);
        starts[threadIdx.x] = end - own;
        if (threadIdx.x == warp_size - 1) first = atomicAdd(&heap.tally->parked, Offset(end));
    }
    __syncthreads();
    return first + starts[threadIdx.x / lanes];
}

// `lanes` threads own a row, if there is one. If it is too long for them, they return its number
// of contributions, and else zero. The whole block must call it.
template <int lanes, int keys>
__device__ __forceinline__ Offset park_row(const CellSet& first, const Sets& sets, Offset row, const Heap& heap) {
    // The padding spreads the rows over the banks.
    __shared__ Run<4> all_columns[block_size / lanes][(lanes * keys + lanes) / 4];
    Run<4>* fours = all_columns[threadIdx.x / lanes];
    LocalOrdinal* columns = fours->columns;
    const int lane = threadIdx.x % lanes;
    for (int k = lane; k < lanes * keys / 4; k += lanes) fours[k] = {local_skip, local_skip, local_skip, local_skip};
    __syncwarp();

    Offset count = 0;
    using FirstRun = Run<run_length<lanes>>;
    if (row < sets.rows && (count = first.count_contributions(row)) <= lanes * keys) {
        first.for_contributions<lanes, true>(row, [&](Offset k, FirstRun run) { *reinterpret_cast<FirstRun*>(columns + k) = run; });
    }
    for (Offset set = 1; set < sets.count && row < sets.rows; ++set) {
        LocalOrdinal* rest = columns + lesser<Offset>(count, lanes * keys);
        if ((count += sets.all[set].count_contributions<false>(row)) > lanes * keys) continue;
        sets.all[set].for_contributions<lanes, false>(row, [&](Offset k, Run<1> run) { rest[k] = run.columns[0]; });
    }

    const bool fits = count <= lanes * keys;
    const int found = sort_distinct<lanes, keys>(columns), length = fits ? found : 0;
    const Offset place = reserve<lanes>(heap, length);
    for (int k = lane; k < length && place + length <= heap.capacity; k += lanes) heap.columns[place + k] = columns[k];
    if (row < sets.rows && lane == 0) heap.lengths[row] = length, heap.places[row] = fits ? place : not_parked;
    return fits ? 0 : count;
}

// Only every `stride`th block of rows is done, so that a sample can size the heap.
extern "C" __global__ void park_short(CellSet first, Sets sets, Heap heap, Offset stride) {
    const Offset row = (blockIdx.x * stride * block_size + threadIdx.x) / LANES;
    const Offset count = park_row<LANES, KEYS>(first, sets, row, heap);
    if (count == 0 || threadIdx.x % LANES > 0) return;
    if (count <= warp_size * medium_keys) {
        heap.listed[atomicAdd(&heap.tally->medium_rows, Offset(1))] = LocalOrdinal(row);
    } else {
        heap.listed[sets.rows - 1 - atomicAdd(&heap.tally->long_rows, Offset(1))] = LocalOrdinal(row);
        raise_to(&heap.tally->longest, count);
    }
}

extern "C" __global__ void park_medium(CellSet first, Sets sets, Heap heap, Offset count) {
    const Offset k = thread_index() / warp_size;
    park_row<warp_size, medium_keys>(first, sets, k < count ? heap.listed[k] : sets.rows, heap);
}

// A block of `park_short` has a multiple of this many rows.
constexpr int rows_per_copying_warp = 8;

// The rows of a warp are parked side by side unless one of them is not short, and then go in one piece.
extern "C" __global__ void copy_parked(Heap heap, Pattern pattern, LocalOrdinal* __restrict__ columns) {
    constexpr int lanes = warp_size / rows_per_copying_warp, ahead = 8;
    const Offset row = lesser(thread_index() / lanes, pattern.rows - 1), place = heap.places[row], start = pattern.offsets[row];
    const int length = place == not_parked ? 0 : int(pattern.length(row));
    const Offset first_place = from_lane<warp_size>(place, 0), first = from_lane<warp_size>(start, 0);
    if (!__all_sync(whole_warp, place != not_parked && place - first_place == start - first)) {
        for (int k = threadIdx.x % lanes; k < length && row == thread_index() / lanes; k += lanes) columns[start + k] = heap.columns[place + k];
        return;
    }
    if (thread_index() / warp_size * rows_per_copying_warp >= pattern.rows) return;
    const int count = from_lane<warp_size>(int(start - first) + length, warp_size - 1);
    for (int own = threadIdx.x % warp_size; own < count; own += ahead * warp_size) {
        LocalOrdinal column[ahead];
#pragma unroll
        for (int k = 0; k < ahead; ++k) column[k] = own + k * warp_size < count ? heap.columns[first_place + own + k * warp_size] : 0;
#pragma unroll
        for (int k = 0; k < ahead; ++k) {
            if (own + k * warp_size < count) columns[first + own + k * warp_size] = column[k];
        }
    }
}
