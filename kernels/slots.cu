// Making the plan: the one search for each contribution's place in its row.
#include "cells.cuh"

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
    for (LocalOrdinal j = 1; j < width && width <= widest_compared_cell; ++j) {
        const LocalOrdinal column = columns[j];
        for (LocalOrdinal other = 0; other < j; ++other) repeats |= (columns[other] == column) & (column < absent);
    }
    if (!repeats) return;
    *any_repeats = 1;
    for (Offset k = start(set.shape.row_starts, cell_height, cell); k < start(set.shape.row_starts, cell_height, cell + 1); ++k) {
        if (rows[k] < absent) has_repeats[rows[k]] = 1;
    }
}

// A thread owns a scalar row. This raises `sizes` to the longest row, and to the most entries in
// a tile of `tile_rows[k]` rows.
struct TileRows {
    Offset of_kernel[2];
};

extern "C" __global__ void measure(Pattern pattern, TileRows tile_rows, Offset* sizes) {
    const Offset row = thread_index();
    const auto entries = [&](Offset first, Offset count) {
        return pattern.offsets[lesser(first + count, pattern.rows)] - pattern.offsets[lesser(first, pattern.rows)];
    };
    const Offset own[] = {entries(row, 1), entries(row * tile_rows.of_kernel[0], tile_rows.of_kernel[0]),
                          entries(row * tile_rows.of_kernel[1], tile_rows.of_kernel[1])};
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        const Offset most = max_lanes(own[k]);
        if (threadIdx.x % warp_size == 0) raise_to(sizes + k, most);
    }
}

// A thread owns a row. Each row's slots are padded, so that wide ones are aligned.
extern "C" __global__ void count_slot_bytes(Plan plan, Offset* bytes) {
    const Offset row = thread_index();
    if (row >= plan.rows) return;
    Offset count = 0;
    for (LocalOrdinal k = plan.starts[row]; k < plan.starts[row + 1]; ++k) count += plan.shape.locate(plan.members[k]).width;
    constexpr Offset word = sizeof(LocalOrdinal);
    bytes[row] = plan.is_wide(row) ? count * word : (count + word - 1) / word * word;
}

// The place of node `column` in a row of `length` nodes, or `length`.
__device__ __forceinline__ LocalOrdinal find_node(const LocalOrdinal* columns, LocalOrdinal length, LocalOrdinal column) {
    if (length == 0 || column == absent) return length;
    LocalOrdinal low = 0;
    for (LocalOrdinal span = length; span > 1; span -= span / 2) {
        if (columns[(low + span / 2) * block] <= column * block) low += span / 2;
    }
    return columns[low * block] == column * block ? low : length;
}

// A few lanes own a row. `first_incomplete` is raised to the complement of the least row that
// lacks a column.
extern "C" __global__ void find_slots(CellSet set, Plan plan, const LocalOrdinal* __restrict__ columns, Offset* first_incomplete) {
    const Offset row = thread_index() / lanes_per_row;
    if (row >= plan.rows) return;
    const LocalOrdinal* present = columns + plan.offsets[row * block];
    const LocalOrdinal length = plan.length(row) / block;
    const bool is_wide = plan.is_wide(row);
    unsigned char* slots = plan.slots_of(row);
    set.for_contributions<lanes_per_row, true>(row, [&](Offset position, LocalOrdinal column) {
        const LocalOrdinal slot = column == local_skip ? local_skip : find_node(present, length, column);
        if (slot == length) raise_to(first_incomplete, ~row);
        if (is_wide) reinterpret_cast<LocalOrdinal*>(slots)[position] = slot;
        else slots[position] = static_cast<unsigned char>(slot);
    });
}
