// Making the plan: the one search for each contribution's place in its row.
#include "cells.cuh"

// Rows of up to this many nodes, a power of two, are searched in shared memory.
#ifndef COPIED
#define COPIED 32
#endif

constexpr int lanes_per_row = 8;

// Comparing all pairs of more columns than this takes too long; such a cell is assumed to repeat one.
constexpr LocalOrdinal widest_compared_cell = 512;

// A thread owns a cell. If that names a column twice, its rows are marked.
extern "C" __global__ void find_repeats(CellSet set, const LocalOrdinal* rows, Offset cells, unsigned char* has_repeats,
                                        unsigned char* any_repeats) {
    const Offset cell = thread_index();
    if (cell >= cells) return;
    const auto start = [&](const Offset* starts, Offset size, Offset k) { return is_uniform ? k * size : starts[k]; };
    const LocalOrdinal* columns = set.columns + start(set.shape.column_starts, cell_width, cell);
    const LocalOrdinal width = is_uniform ? cell_width : set.shape.column_starts[cell + 1] - set.shape.column_starts[cell];

    bool repeats = width > widest_compared_cell;
    const auto compare_pairs = [&](const LocalOrdinal* columns) {
        for (LocalOrdinal j = 1; j < width; ++j) {
            for (LocalOrdinal other = 0; other < j; ++other) repeats |= (columns[other] == columns[j]) & (columns[j] < absent);
        }
    };
    if constexpr (cell_width == 4 || cell_width == 8) {
        const auto in_registers = *reinterpret_cast<const Run<cell_width == 4 ? 4 : 8>*>(columns);
        compare_pairs(in_registers.columns);
    } else if (!repeats) {
        compare_pairs(columns);
    }
    if (!repeats) return;
    *any_repeats = 1;
    for (Offset k = start(set.shape.row_starts, cell_height, cell); k < start(set.shape.row_starts, cell_height, cell + 1); ++k) {
        if (rows[k] < absent) has_repeats[rows[k]] = 1;
    }
}

// Raises `largest` to the greatest `size(first, end)` among the runs of `step` of `count` items.
template <class Size>
__device__ void measure_runs(Offset count, Offset step, Offset* largest, Size size) {
    Offset most = 0;
    for (Offset first = thread_index() * step; first < count; first += Offset(gridDim.x) * block_size * step) {
        most = greater<Offset>(most, size(first, lesser(first + step, count)));
    }
    most = max_lanes(most);
    if (threadIdx.x % warp_size == 0) raise_to(largest, most);
}

// Finds the longest row; the most entries and the most cell rows in a tile of `gather.cu`, which
// has `gathered_rows` rows of blocks; and the most entries in a tile of `compute.cu`.
extern "C" __global__ void measure(Plan plan, Offset gathered_rows, Offset computed_rows, Offset* largest) {
    const auto members = [&](Offset first, Offset end) { return plan.starts[end] - plan.starts[first]; };
    const auto entries = [&](Offset first, Offset end) {
        if (!is_toured) return plan.offsets[end] - plan.offsets[first];
        Offset sum = 0;
        for (Offset stop = first; stop < end; ++stop) sum += plan.length(stop);
        return sum;
    };
    measure_runs(plan.rows * block, 1, largest, entries);
    measure_runs(plan.rows * block, gathered_rows * block, largest + 1, entries);
    measure_runs(plan.rows, gathered_rows, largest + 2, members);
    measure_runs(plan.rows * block, computed_rows, largest + 3, entries);
}

// A thread owns a stop. Its slots are padded, so that wide ones are aligned.
extern "C" __global__ void count_slot_bytes(Plan plan, Offset* bytes) {
    const Offset stop = thread_index();
    if (stop >= plan.rows) return;
    const Offset count = plan.count_contributions(stop);
    constexpr Offset word = sizeof(LocalOrdinal);
    bytes[stop] = plan.is_wide(stop) ? count * word : (count + word - 1) / word * word;
}

// The nodes of a row, where a few lanes can search them. All of the warp's must make one.
class SearchedRow {
  public:
    __device__ __forceinline__ SearchedRow(const LocalOrdinal* columns, LocalOrdinal length) : length(length), columns_(columns) {
        // The padding spreads the rows over the banks.
        __shared__ LocalOrdinal copies[block_size / lanes_per_row][COPIED + 1];
        copy_ = copies[threadIdx.x / lanes_per_row];
        for (unsigned k = threadIdx.x % lanes_per_row; k < COPIED; k += lanes_per_row) copy_[k] = k < length ? columns[k * block] / block : local_skip;
        __syncwarp();
    }

    const LocalOrdinal length;

    // The place of a node, or `length`.
    __device__ __forceinline__ LocalOrdinal find(LocalOrdinal node) const {
        if (length > COPIED) return bisect_in_place(node);
        const LocalOrdinal* low = copy_;
#pragma unroll
        for (unsigned half = COPIED / 2; half > 0; half /= 2) {
            if (low[half] <= node) low += half;
        }
        return *low == node ? LocalOrdinal(low - copy_) : length;
    }

  private:
    __device__ LocalOrdinal bisect_in_place(LocalOrdinal node) const {
        LocalOrdinal low = 0;
        for (LocalOrdinal span = length; span > 1; span -= span / 2) {
            if (columns_[(low + span / 2) * block] / block <= node) low += span / 2;
        }
        return columns_[low * block] / block == node ? low : length;
    }

    const LocalOrdinal* columns_;
    LocalOrdinal* copy_;
};

// A few lanes own a stop. `first_incomplete` is raised to the complement of the least row that
// lacks a column.
extern "C" __global__ void find_slots(Plan plan, const LocalOrdinal* __restrict__ cell_columns,
                                      const LocalOrdinal* __restrict__ columns, Offset* first_incomplete) {
    const CellSet set{plan, cell_columns};
    const Offset stop = lesser(thread_index() / lanes_per_row, plan.rows - 1), row = plan.row_at(stop);
    prefetch(set.members + set.starts[stop]);
    const SearchedRow present(columns + plan.offsets[row * block], plan.length(stop) / block);
    if (stop != thread_index() / lanes_per_row) return;
    const bool is_wide = plan.is_wide(stop);
    unsigned char* slots = plan.slots_of(stop);
    bool is_complete = true;
    constexpr int size = run_length<lanes_per_row>;
    set.for_contributions<lanes_per_row, true>(stop, [&](Offset position, Run<size> run) {
        unsigned narrow = 0;
#pragma unroll
        for (int k = 0; k < size; ++k) {
            const LocalOrdinal found = present.find(run.columns[k]), slot = run.columns[k] == local_skip ? local_skip : found;
            is_complete &= slot != present.length;
            if (is_wide) reinterpret_cast<LocalOrdinal*>(slots)[position + k] = slot;
            narrow |= unsigned(slot & 0xFF) << 8 * k;
        }
        if (is_wide) return;
        if (size == 4) *reinterpret_cast<unsigned*>(slots + position) = narrow;
        else slots[position] = narrow;
    });
    if (!is_complete) raise_to(first_incomplete, ~row);
}
