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
                                        Offset* any_repeats) {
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

// The largest of some runs of `step` consecutive lists, of which there are `count`.
template <class Start>
__device__ void measure_runs(const Start* starts, Offset count, Offset step, Offset* largest) {
    Offset most = 0;
    for (Offset first = thread_index() * step; first < count; first += Offset(gridDim.x) * block_size * step) {
        most = greater<Offset>(most, starts[lesser(first + step, count)] - starts[first]);
    }
    most = max_lanes(most);
    if (threadIdx.x % warp_size == 0) raise_to(largest, most);
}

// Finds the longest row; the most entries and the most cell rows in a tile of `gather.cu`, which
// has `gathered_rows` rows of blocks; and the most entries in a tile of `compute.cu`.
extern "C" __global__ void measure(CellSet set, Pattern pattern, Offset gathered_rows, Offset computed_rows, Offset* largest) {
    measure_runs(pattern.offsets, pattern.rows, 1, largest);
    measure_runs(pattern.offsets, pattern.rows, gathered_rows * block, largest + 1);
    measure_runs(set.starts, pattern.rows / block, gathered_rows, largest + 2);
    measure_runs(pattern.offsets, pattern.rows, computed_rows, largest + 3);
}

// A thread owns a row. Each row's slots are padded, so that wide ones are aligned.
extern "C" __global__ void count_slot_bytes(Plan plan, Offset* bytes) {
    const Offset row = thread_index();
    if (row >= plan.rows) return;
    const Offset count = plan.count_contributions(row);
    constexpr Offset word = sizeof(LocalOrdinal);
    bytes[row] = plan.is_wide(row) ? count * word : (count + word - 1) / word * word;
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

// A few lanes own a row. `first_incomplete` is raised to the complement of the least row that
// lacks a column.
extern "C" __global__ void find_slots(CellSet set, Plan plan, const LocalOrdinal* __restrict__ columns, Offset* first_incomplete) {
    const Offset row = lesser(thread_index() / lanes_per_row, plan.rows - 1);
    prefetch(set.members + set.starts[row]);
    const SearchedRow present(columns + plan.offsets[row * block], plan.length(row) / block);
    if (row != thread_index() / lanes_per_row) return;
    const bool is_wide = plan.is_wide(row);
    unsigned char* slots = plan.slots_of(row);
    bool is_complete = true;
    constexpr int size = run_length<lanes_per_row>;
    set.for_contributions<lanes_per_row, true>(row, [&](Offset position, Run<size> run) {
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
