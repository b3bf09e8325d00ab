// Puts a pattern's entries in a new order. Atomics give each entry a place in its new row, and
// sorting the rows then makes the result the same on every run. `2^lane_bits` lanes own a row.
#include "common.cuh"

// A row with more entries for each of its lanes is sorted by a whole block.
constexpr unsigned sorted_per_lane = 12;

// See `Selection` in Rust.
struct Selection {
    Pattern source;
    const LocalOrdinal* rows;
    Offset height;
    const LocalOrdinal* columns;
    Offset width, is_transposed;

    __device__ Offset source_row(Offset row) const { return rows ? rows[row] : row; }

    // The source's row that an entry of the result comes from.
    __device__ Offset origin(Offset row, LocalOrdinal column) const { return source_row(is_transposed ? column : row); }

    // Calls `use(row, column, slot)` for this thread's entries of the result.
    template <class Use>
    __device__ __forceinline__ void visit(unsigned lane_bits, Use use) const {
        const Offset row = thread_index() >> lane_bits, lanes = 1u << lane_bits;
        if (row >= height) return;
        const Offset start = source.offsets[source_row(row)], length = source.length(source_row(row));
        for (Offset slot = threadIdx.x & (lanes - 1); slot < length; slot += lanes) {
            const LocalOrdinal old = source.columns[start + slot];
            const Offset column = columns ? columns[old] : old;
            if (column < width) use(is_transposed ? column : row, LocalOrdinal(is_transposed ? row : column), LocalOrdinal(slot));
        }
    }
};
static_assert(sizeof(Selection) == 64, "`Selection` must match `SelectionView` in Rust");

extern "C" __global__ void check_rows(Pattern pattern, Offset entries, Offset width, unsigned lane_bits, unsigned* has_failed) {
    const Offset row = thread_index() >> lane_bits, lanes = 1u << lane_bits;
    if (row >= pattern.rows) return;
    const Offset start = pattern.offsets[row], end = pattern.offsets[row + 1];
    bool is_valid = start <= end && end <= entries;
    for (Offset entry = start + (threadIdx.x & (lanes - 1)); is_valid && entry < end; entry += lanes) {
        is_valid = pattern.columns[entry] < (entry + 1 < end ? pattern.columns[entry + 1] : width);
    }
    if (!is_valid) *has_failed = 1;
}

// The counts are shifted by one, so that after placing the cursors are the rows' ends.
extern "C" __global__ void count_entries(Selection selection, unsigned lane_bits, Offset* counts) {
    selection.visit(lane_bits, [&](Offset row, LocalOrdinal, LocalOrdinal) { atomicAdd(counts + row + 1, Offset(1)); });
}

extern "C" __global__ void place_entries(Selection selection, unsigned lane_bits, Offset* cursors, LocalOrdinal* columns, LocalOrdinal* slots) {
    selection.visit(lane_bits, [&](Offset row, LocalOrdinal column, LocalOrdinal slot) {
        const Offset place = atomicAdd(cursors + row + 1, Offset(1));
        columns[place] = column, slots[place] = slot;
    });
}

// Moves each entry to the place given by the number of smaller columns. Long rows are listed.
extern "C" __global__ void sort_short(const Offset* offsets, Offset rows, LocalOrdinal* columns, LocalOrdinal* slots, LocalOrdinal* long_rows,
                                      LocalOrdinal* long_count, unsigned lane_bits) {
    struct alignas(4 * sizeof(LocalOrdinal)) Four {
        LocalOrdinal columns[4];
    };
    __shared__ Four copies[block_size * sorted_per_lane / 4];
    const unsigned lanes = 1u << lane_bits, lane = threadIdx.x & (lanes - 1);
    Four* copy = copies + (threadIdx.x - lane) * sorted_per_lane / 4;
    const Offset row = thread_index() >> lane_bits, start = offsets[lesser(row, rows)], length = offsets[lesser(row + 1, rows)] - start;
    const bool is_long = length > sorted_per_lane * lanes;
    if (is_long && lane == 0) long_rows[atomicAdd(long_count, LocalOrdinal(1))] = LocalOrdinal(row);
    const unsigned count = is_long ? 0 : unsigned(length);

    LocalOrdinal own_slots[sorted_per_lane];
#pragma unroll
    for (unsigned turn = 0, k = lane; turn < sorted_per_lane; ++turn, k += lanes) {
        copy[k / 4].columns[k % 4] = k < count ? columns[start + k] : local_skip;
        own_slots[turn] = k < count ? slots[start + k] : 0;
    }
    __syncwarp();
#pragma unroll
    for (unsigned turn = 0, k = lane; turn < sorted_per_lane; ++turn, k += lanes) {
        if (k >= count) break;
        const LocalOrdinal column = copy[k / 4].columns[k % 4];
        unsigned smaller = 0;
        for (unsigned other = 0; 4 * other < count; ++other) {
            const Four four = copy[other];
            for (const LocalOrdinal of_other : four.columns) smaller += of_other < column;
        }
        columns[start + smaller] = column, slots[start + smaller] = own_slots[turn];
    }
}

// The blocks share the listed rows round-robin, and sort them in place.
extern "C" __global__ void sort_long(const Offset* offsets, LocalOrdinal* all_columns, LocalOrdinal* all_slots, const LocalOrdinal* long_rows,
                                     const LocalOrdinal* long_count) {
    for (Offset k = blockIdx.x; k < *long_count; k += gridDim.x) {
        const Offset start = offsets[long_rows[k]], count = offsets[long_rows[k] + 1] - start;
        LocalOrdinal *columns = all_columns + start, *slots = all_slots + start;
        const auto swap = [](LocalOrdinal& a, LocalOrdinal& b) {
            const LocalOrdinal old = a;
            a = b, b = old;
        };
        sort_places_in_block(count, [&](Offset low, Offset high) {
            if (columns[high] < columns[low]) swap(columns[low], columns[high]), swap(slots[low], slots[high]);
        });
    }
}

extern "C" __global__ void find_positions(Selection selection, Pattern result, const LocalOrdinal* __restrict__ slots, unsigned lane_bits,
                                          Offset* __restrict__ positions) {
    const Offset row = thread_index() >> lane_bits, lanes = 1u << lane_bits;
    if (row >= result.rows) return;
    for (Offset entry = result.offsets[row] + (threadIdx.x & (lanes - 1)); entry < result.offsets[row + 1]; entry += lanes) {
        positions[entry] = selection.source.offsets[selection.origin(row, result.columns[entry])] + slots[entry];
    }
}

// A lane owns a column of values in a row of blocks. The source's blocks are `height` by `width`.
extern "C" __global__ void gather_values(Selection selection, Pattern result, const LocalOrdinal* __restrict__ slots, unsigned lane_bits,
                                         unsigned height, unsigned width, const Scalar* __restrict__ own, Offset own_count,
                                         const Scalar* __restrict__ received, Scalar* __restrict__ gathered) {
    const Offset row = thread_index() >> lane_bits, lanes = 1u << lane_bits;
    if (row >= result.rows) return;
    const unsigned new_height = selection.is_transposed ? width : height, new_width = selection.is_transposed ? height : width;
    const Offset start = result.offsets[row], length = result.length(row) * new_width;
    for (Offset k = threadIdx.x & (lanes - 1); k < length; k += lanes) {
        const Offset entry = start + LocalOrdinal(k) / new_width, origin = selection.origin(row, result.columns[entry]);
        const Offset first = selection.source.offsets[origin] * height * width + Offset(slots[entry]) * width;
        const Offset stride = Offset(selection.source.length(origin)) * width, j = LocalOrdinal(k) % new_width;
        const Scalar* block = first < own_count ? own + first : received + (first - own_count);
        for (unsigned i = 0; i < new_height; ++i) {
            gathered[start * height * width + i * length + k] = selection.is_transposed ? block[j * stride + i] : block[i * stride + j];
        }
    }
}
