// The columns of medium rows, and the copy out of the heap; see `heap.cuh`.
#include "assembly/setup/heap.cuh"

// A warp owns a medium row. Its table is full if a column finds no room in this many probes.
constexpr int medium_rows_per_block = 4, largest_table = 1024, most_probes = 64;

// A set of columns in shared memory, by open addressing. The whole warp must call all but `insert`.
class ColumnSet {
  public:
    __device__ __forceinline__ explicit ColumnSet(Offset contributions) {
        __shared__ Four tables[medium_rows_per_block][largest_table / 4 + 1];
        fours_ = tables[threadIdx.x / warp_size];
        const unsigned wanted = unsigned(lesser<Offset>(contributions + contributions / 4, largest_table));
        shift_ = __clz(greater<unsigned>(wanted, warp_size) - 1);
        for (unsigned k = lane_index(); k < size() / 4; k += warp_size) fours_[k] = {local_skip, local_skip, local_skip, local_skip};
        __syncwarp();
    }

    // Whether there was room.
    __device__ __forceinline__ bool insert(LocalOrdinal column) const {
        if (column >= absent) return true;
        unsigned place = unsigned(column) * 0x9E3779B1u >> shift_;
#pragma unroll 1
        for (int probe = 0; probe < most_probes; ++probe, place = (place + 1) & (size() - 1)) {
            // Most columns are there already, and a load is much cheaper than an atomic.
            LocalOrdinal found = const_cast<const volatile LocalOrdinal*>(fours_->items)[place];
            if (found == local_skip) found = atomicCAS(fours_->items + place, local_skip, column);
            if (found == column || found == local_skip) return true;
        }
        return false;
    }

    // Moves the columns to the front, and returns their number.
    __device__ __forceinline__ int compact() const {
        LocalOrdinal* table = fours_->items;
        int count = 0;
        for (unsigned k = lane_index(); k < size(); k += warp_size) {
            const LocalOrdinal column = table[k];
            const unsigned used = __ballot_sync(whole_warp, column != local_skip);
            __syncwarp();
            if (column != local_skip) table[count + __popc(used & ((1u << lane_index()) - 1))] = column;
            count += __popc(used);
        }
        if (lane_index() < 4) table[count + lane_index()] = local_skip;
        __syncwarp();
        return count;
    }

    // Writes the `count` compacted columns, each at the place given by the number of smaller ones.
    __device__ __forceinline__ void write_sorted(int count, LocalOrdinal* sorted) const {
        for (int k = lane_index(); k < count; k += warp_size) {
            const LocalOrdinal column = fours_->items[k];
            int smaller = 0;
            for (int other = 0; 4 * other < count; ++other) {
                const Four four = fours_[other];
                smaller += (four.items[0] < column) + (four.items[1] < column) + (four.items[2] < column) + (four.items[3] < column);
            }
            sorted[smaller] = column;
        }
    }

  private:
    __device__ __forceinline__ unsigned size() const { return 1u << (32 - shift_); }

    Four* fours_;
    unsigned shift_;
};

// A warp owns one of the `count` rows in `listed`, or of all rows if that is null.
extern "C" __global__ void unite_medium(CellSet first, Sets sets, Heap heap, Offset stride, const LocalOrdinal* listed, Offset count) {
    const Offset k = blockIdx.x * stride * medium_rows_per_block + threadIdx.x / warp_size;
    const Offset row = listed && k < count ? listed[k] : k, set_count = k < count ? sets.count : 0;
    Offset contributions = k < count ? first.count_contributions<warp_size>(row) : 0;
    for (Offset set = 1; set < set_count; ++set) contributions += sets.all[set].count_contributions<warp_size>(row);

    const ColumnSet columns(contributions);
    bool has_room = true;
    const auto insert = [&](Offset, auto run) {
#pragma unroll
        for (int j = 0; j < run.capacity; ++j) has_room = has_room && columns.insert(run.columns[j]);
    };
    if (k < count) first.for_contributions<warp_size, true>(row, 0, insert);
    for (Offset set = 1; set < set_count; ++set) sets.all[set].for_contributions<warp_size, false>(row, 0, insert);
    __syncwarp();

    const bool fits = __all_sync(whole_warp, has_room);
    const int length = fits ? columns.compact() : 0;
    const Offset place = reserve<warp_size>(heap, length);
    if (place + length <= heap.capacity) columns.write_sorted(length, heap.columns + place);
    if (k >= count || lane_index() > 0) return;
    heap.lengths[row] = length, heap.places[row] = fits ? place : not_in_heap;
    if (fits) return;
    heap.long_rows[atomicAdd(&heap.tally->long_rows, Offset(1))] = LocalOrdinal(row);
    raise_to(&heap.tally->most_contributions, contributions);
}

// A block of `unite_short` has a multiple of this many rows.
constexpr int rows_per_copying_warp = 8;

// If the rows of a warp are all short, they lie side by side in the heap and go in one piece.
extern "C" __global__ void copy_from_heap(Heap heap, Pattern pattern, LocalOrdinal* __restrict__ columns) {
    constexpr int lanes = warp_size / rows_per_copying_warp, ahead = 8;
    if (thread_index() / warp_size * rows_per_copying_warp >= pattern.rows) return;
    const Offset row = lesser(thread_index() / lanes, pattern.rows - 1), place = heap.places[row], start = pattern.offsets[row];
    const int length = place == not_in_heap ? 0 : int(pattern.length(row));
    const Offset first_place = from_lane<warp_size>(place, 0), first = from_lane<warp_size>(start, 0);
    const bool is_one_piece = __all_sync(whole_warp, place != not_in_heap && place - first_place == start - first);
    const int in_all = from_lane<warp_size>(int(start - first) + length, warp_size - 1);

    const LocalOrdinal* from = heap.columns + (is_one_piece ? first_place : place);
    LocalOrdinal* to = columns + (is_one_piece ? first : start);
    const int sharers = is_one_piece ? warp_size : lanes, count = is_one_piece ? in_all : length;
    if (!is_one_piece && row != thread_index() / lanes) return;
    for (int own = threadIdx.x & (sharers - 1); own < count; own += ahead * sharers) {
        LocalOrdinal column[ahead];
#pragma unroll
        for (int k = 0; k < ahead; ++k) column[k] = own + k * sharers < count ? from[own + k * sharers] : 0;
#pragma unroll
        for (int k = 0; k < ahead; ++k) {
            if (own + k * sharers < count) to[own + k * sharers] = column[k];
        }
    }
}
