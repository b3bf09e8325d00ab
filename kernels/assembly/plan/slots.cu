// Making a plan: what must be known to lay out its slots, and the one search for each of them.
#include "assembly/plan/plan.cuh"

// A cell of up to this many columns is compared with itself in registers.
constexpr unsigned held_columns = is_uniform && cell_width <= 40 ? cell_width : 8;

// Comparing all pairs of more columns than this takes too long; such a cell is assumed to repeat one.
constexpr LocalOrdinal widest_compared_cell = 512;

__device__ __forceinline__ bool repeats_a_column(const LocalOrdinal* columns, Offset width) {
    bool repeats = width > widest_compared_cell;
    if (width > held_columns) {
        for (Offset j = 1; j < width && !repeats; ++j) {
            for (Offset other = 0; other < j; ++other) repeats |= (columns[other] == columns[j]) & (columns[j] < absent);
        }
        return repeats;
    }
    LocalOrdinal held[held_columns];
#pragma unroll
    for (unsigned j = 0; j < held_columns; ++j) {
        if constexpr (is_uniform && cell_width % 4 == 0) {
            const Four four = reinterpret_cast<const Four*>(columns)[j / 4];
            held[j] = four.items[j % 4];
        } else {
            held[j] = j < width ? columns[j] : local_skip;
        }
#pragma unroll
        for (unsigned other = 0; other < j; ++other) repeats |= (held[other] == held[j]) & (held[j] < absent);
    }
    return repeats;
}

// See Rust's `Survey`.
struct Survey {
    Offset longest_row, most_members, has_repeats;
};
static_assert(sizeof(Survey) == 24);

// A thread owns a cell. If that names a column twice, its rows are marked.
extern "C" __global__ void find_repeats(Shape shape, const LocalOrdinal* rows, const LocalOrdinal* columns, Offset cells,
                                        unsigned char* has_repeats, Survey* survey) {
    if (thread_index() >= cells) return;
    const Extent cell = shape.extent(thread_index());
    if (!repeats_a_column(columns + cell.column, cell.width)) return;
    survey->has_repeats = 1;
    for (Offset k = cell.row; k < cell.row + cell.height; ++k) {
        if (rows[k] < absent) has_repeats[rows[k]] = 1;
    }
}

// The threads take the rows in turn.
extern "C" __global__ void measure_rows(Plan plan, Survey* survey) {
    LocalOrdinal longest = 0, most_members = 0;
    for (Offset row = thread_index(); row < plan.rows; row += Offset(gridDim.x) * block_size) {
        longest = greater(longest, LocalOrdinal(plan.offsets[row * block + 1] - plan.offsets[row * block]));
        most_members = greater(most_members, plan.starts[row + 1] - plan.starts[row]);
    }
    longest = max_lanes(longest), most_members = max_lanes(most_members);
    if (threadIdx.x % warp_size > 0) return;
    raise_to(&survey->longest_row, Offset(longest));
    raise_to(&survey->most_members, Offset(most_members));
}

// A thread owns a row. Its slots are padded, so that wide ones are aligned. A row that `nodes` puts
// with the next gets no bytes, and so starts where that one does and shares its slots.
extern "C" __global__ void count_slot_bytes(Plan plan, const LocalOrdinal* nodes, Offset* bytes) {
    const Offset index = thread_index();
    if (index >= plan.rows || (nodes && index + 1 < plan.rows && nodes[index] == nodes[index + 1])) return;
    const Row row = plan.row(index);
    Offset count = is_uniform ? Offset(row.end - row.start) * cell_width : 0;
    for (LocalOrdinal k = row.start; !is_uniform && k < row.end; ++k) count += slot_count(plan.shape.locate(plan.members[k]).width, plan.usual_width);
    constexpr Offset word = sizeof(LocalOrdinal);
    bytes[index] = row.is_wide() ? count * word : (count + word - 1) / word * word;
}

constexpr int lanes_per_row = cell_width > 8 ? warp_size : 8;

// The bounds on the columns of a row that are copied to shared memory.
constexpr unsigned least_copied = 16, copied_per_lane = 16;

// The block columns of a row, where its lanes can search them: in shared memory if there are at
// most `capacity`, a power of two. The whole warp must make one.
class SearchedRow {
  public:
    __device__ __forceinline__ SearchedRow(const LocalOrdinal* columns, LocalOrdinal length, unsigned capacity)
        : length(length), columns_(columns) {
        extern __shared__ Four shared_memory[];
        // The odd distance spreads the rows over the banks.
        copy_ = reinterpret_cast<LocalOrdinal*>(shared_memory) + threadIdx.x / lanes_per_row * (capacity + 1);
        padded_ = length > capacity ? 0 : 2u << (31 - __clz(greater(unsigned(length), least_copied) - 1));
        constexpr unsigned ahead = lanes_per_row < warp_size ? 4 : 2;
#pragma unroll 1
        for (unsigned first = threadIdx.x % lanes_per_row; first < padded_; first += ahead * lanes_per_row) {
            LocalOrdinal loaded[ahead];
#pragma unroll
            for (unsigned step = 0, k = first; step < ahead; ++step, k += lanes_per_row) loaded[step] = k < length ? columns[k * block] / block : local_skip;
#pragma unroll
            for (unsigned step = 0, k = first; step < ahead; ++step, k += lanes_per_row) {
                if (k < padded_) copy_[k] = loaded[step];
            }
        }
        __syncwarp();
    }

    const LocalOrdinal length;

    // The place of each wanted column, or `length`.
    template <int size>
    __device__ __forceinline__ void find(const LocalOrdinal (&wanted)[size], LocalOrdinal (&places)[size]) const {
        if (padded_ == 0) {
#pragma unroll
            for (int k = 0; k < size; ++k) places[k] = bisect_in_place(wanted[k]);
            return;
        }
        const LocalOrdinal* low[size];
#pragma unroll
        for (int k = 0; k < size; ++k) low[k] = copy_;
#pragma unroll
        for (unsigned half = copied_per_lane * lanes_per_row / 2; half > 0; half /= 2) {
            // No row is padded to less than the last steps need, so those ask nothing.
            if (half >= least_copied && half >= padded_) continue;
#pragma unroll
            for (int k = 0; k < size; ++k) {
                if (low[k][half] <= wanted[k]) low[k] += half;
            }
        }
#pragma unroll
        for (int k = 0; k < size; ++k) places[k] = *low[k] == wanted[k] ? LocalOrdinal(low[k] - copy_) : length;
    }

  private:
    __device__ LocalOrdinal bisect_in_place(LocalOrdinal wanted) const {
        LocalOrdinal low = 0;
#pragma unroll 1
        for (LocalOrdinal span = length; span > 1; span -= span / 2) {
            if (columns_[(low + span / 2) * block] / block <= wanted) low += span / 2;
        }
        return columns_[low * block] / block == wanted ? low : length;
    }

    const LocalOrdinal* columns_;
    LocalOrdinal* copy_;
    unsigned padded_;
};

// A few lanes own one of the `count` rows in `listed`, or of all rows if that is null.
// `first_incomplete` is raised to the complement of the least row that lacks a column.
extern "C" __global__ void find_slots(Plan plan, const LocalOrdinal* __restrict__ cell_columns, const LocalOrdinal* __restrict__ columns,
                                      const LocalOrdinal* __restrict__ listed, Offset count, unsigned capacity, Offset* first_incomplete) {
    const Offset k = thread_index() / lanes_per_row, index = k >= count ? plan.rows : listed ? listed[k] : k;
    const Row row = plan.row(index);
    prefetch(plan.members + row.start);
    const SearchedRow present(columns + row.span.start, row.length / block, capacity);
    if (k >= count) return;

    unsigned char* slots = plan.slots + row.first_slot;
    bool is_complete = true;
    const CellSet set{plan.shape, plan.starts, plan.members, cell_columns};
    set.for_contributions<lanes_per_row, true>(index, plan.usual_width, [&](Offset position, auto run) {
        LocalOrdinal places[run.capacity];
        present.find(run.columns, places);
        Packed<unsigned char, run.capacity> narrow;
#pragma unroll
        for (int j = 0; j < run.capacity; ++j) {
            const LocalOrdinal slot = run.columns[j] == local_skip ? local_skip : places[j];
            is_complete &= slot != present.length;
            narrow.items[j] = static_cast<unsigned char>(slot);
            if (j >= run.count) continue;
            if (row.is_wide()) reinterpret_cast<LocalOrdinal*>(slots)[position + j] = slot;
            else if (!run.is_aligned) slots[position + j] = narrow.items[j];
        }
        if (run.is_aligned && !row.is_wide()) *reinterpret_cast<decltype(narrow)*>(slots + position) = narrow;
    });
    if (!is_complete) raise_to(first_incomplete, ~(row.unknown / block));
}
