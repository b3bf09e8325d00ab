// Sorts a band of a coordinate list. Atomics deal its keys into their buckets, and sorting each
// bucket then makes the order the same on every run.
#include "local/coo/coo.cuh"

constexpr int entries_per_thread = 8;
constexpr int blocks_per_stretch = stretch_length / (block_size * entries_per_thread);
constexpr int longest_short_bucket = 256;
constexpr int longest_shared_bucket = 2048;
constexpr Offset no_bucket = ~Offset(0);

struct Bucketing {
    u32 row_shift, column_shift, part_bits, place_shift;

    __device__ Offset bucket(Offset row, Offset column) const { return row >> row_shift << part_bits | column >> column_shift; }

    __device__ Key key(Offset row, Offset column, Offset position) const {
        const u64 place = (row & ((1ull << row_shift) - 1)) << column_shift | (column & ((1ull << column_shift) - 1));
        return Key::of(place, position, place_shift);
    }
};
static_assert(sizeof(Bucketing) == 16, "`Bucketing` must match `Bucketing` in Rust");

struct Range {
    Offset start, end;

    __device__ bool holds(Offset k) const { return k - start < end - start; }
};
static_assert(sizeof(Range) == 16, "`Range` must match `RangeView` in Rust");

// Takes a number from a bucket's counter. Neighbouring lanes with the same bucket share one
// atomic. The whole warp must call it.
__device__ __forceinline__ Offset draw(Offset* counters, Offset bucket) {
    const int lane = threadIdx.x % warp_size;
    const Offset before = __shfl_up_sync(whole_warp, bucket, 1);
    const unsigned leaders = __ballot_sync(whole_warp, lane == 0 || bucket != before);
    const unsigned up_to_own = whole_warp >> (warp_size - 1 - lane), later = leaders & ~up_to_own;
    const int leader = warp_size - 1 - __clz(leaders & up_to_own), end = later ? __ffs(later) - 1 : warp_size;
    const Offset first = lane == leader && bucket != no_bucket ? atomicAdd(counters + bucket, Offset(end - lane)) : 0;
    return __shfl_sync(whole_warp, first, leader) + (lane - leader);
}

// Takes a number from its bucket's counter for each of this thread's entries that is in one of `buckets`,
// and calls `use(number, key)`. The counters begin with that of the first bucket.
template <class Use>
__device__ __forceinline__ void deal(Entries entries, Bucketing bucketing, Offset stretch, Range buckets, Offset* counters, Use use) {
    const Offset first = stretch * stretch_length + blockIdx.x % blocks_per_stretch * block_size * entries_per_thread + threadIdx.x;
    const Range row_groups{buckets.start >> bucketing.part_bits, ((buckets.end - 1) >> bucketing.part_bits) + 1};
    Index rows[entries_per_thread], columns[entries_per_thread];
    bool is_near[entries_per_thread];
#pragma unroll
    for (int k = 0; k < entries_per_thread; ++k) rows[k] = entries.rows[lesser(first + k * block_size, entries.count - 1)];
#pragma unroll
    for (int k = 0; k < entries_per_thread; ++k) {
        is_near[k] = first + k * block_size < entries.count && row_groups.holds(Offset(rows[k]) >> bucketing.row_shift);
        columns[k] = is_near[k] ? entries.columns[first + k * block_size] : 0;
    }
#pragma unroll
    for (int k = 0; k < entries_per_thread; ++k) {
        const Offset bucket = bucketing.bucket(rows[k], columns[k]);
        const bool is_wanted = is_near[k] && buckets.holds(bucket);
        if (!__any_sync(whole_warp, is_wanted)) continue;
        const Offset number = draw(counters, is_wanted ? bucket - buckets.start : no_bucket);
        if (is_wanted) use(number, bucketing.key(rows[k], columns[k], first + k * block_size));
    }
}

extern "C" __global__ void count(Entries entries, Bucketing bucketing, Range buckets, Offset* counts) {
    deal(entries, bucketing, blockIdx.x / blocks_per_stretch, buckets, counts, [](Offset, Key) {});
}

// Thread `k` finds the first bucket that starts at or after entry `k * room`, and that start.
extern "C" __global__ void cut(const Offset* starts, Offset buckets, Offset room, Offset cut_count, Offset (*cuts)[2]) {
    const Offset k = thread_index();
    if (k >= cut_count) return;
    Offset low = 0, high = buckets;
    while (low < high) {
        const Offset middle = low + (high - low) / 2;
        if (starts[middle] < k * room) low = middle + 1;
        else high = middle;
    }
    cuts[k][0] = low, cuts[k][1] = starts[low];
}

extern "C" __global__ void place(Entries entries, Bucketing bucketing, const Offset* stretches, Range buckets, Offset* cursors,
                                 Offset first_entry, Key* keys) {
    deal(entries, bucketing, stretches[blockIdx.x / blocks_per_stretch], buckets, cursors,
         [&](Offset number, Key key) { keys[number - first_entry] = key; });
}

// A warp owns a bucket, and moves each key to the place given by the number of smaller ones.
// Buckets too long for that are listed for a later kernel.
extern "C" __global__ void sort_short(const Offset* starts, Offset buckets, Key* keys, Range* long_buckets, Offset* long_count) {
    __shared__ Key copies[block_size / warp_size][longest_short_bucket];
    Key* copy = copies[threadIdx.x / warp_size];
    const Offset bucket = thread_index() / warp_size;
    const int lane = threadIdx.x % warp_size;
    if (bucket >= buckets) return;
    const Offset start = starts[bucket] - starts[0], end = starts[bucket + 1] - starts[0];
    if (end - start > longest_short_bucket) {
        if (lane == 0) long_buckets[atomicAdd(long_count, Offset(1))] = {start, end};
        return;
    }
    const int length = int(end - start);
    for (int k = lane; k < length; k += warp_size) copy[k] = keys[start + k];
    __syncwarp();
    for (int k = lane; k < length; k += warp_size) {
        Key key = copy[k];
        int smaller = 0;
#pragma unroll 4
        for (int other = 0; other < length; ++other) smaller += copy[other] < key;
        if (smaller == 0) key.low |= opens_bucket;
        keys[start + smaller] = key;
    }
}

// A block owns a bucket, and sorts it. Buckets longer than `longest` are sorted already.
extern "C" __global__ void sort_long(const Range* long_buckets, Offset longest, Key* all_keys) {
    __shared__ Key copy[longest_shared_bucket];
    Key* keys = all_keys + long_buckets[blockIdx.x].start;
    const Offset length = long_buckets[blockIdx.x].end - long_buckets[blockIdx.x].start;
    const auto less = [](Key a, Key b) { return a < b; };
    if (length <= longest_shared_bucket) {
        for (int k = threadIdx.x; k < length; k += blockDim.x) copy[k] = keys[k];
        sort_in_block(copy, length, less);
        for (int k = threadIdx.x; k < length; k += blockDim.x) keys[k] = copy[k];
    } else if (length <= longest) {
        sort_in_block(keys, length, less);
    }
    if (threadIdx.x == 0) keys[0].low |= opens_bucket;
}

// One step of the network of `sort_in_block`, by the whole GPU. A thread owns a pair.
extern "C" __global__ void sort_step(Key* keys, Offset length, Offset run, Offset distance) {
    order_pair(length, run, distance, thread_index(), exchanging(keys, [](Key a, Key b) { return a < b; }));
}
