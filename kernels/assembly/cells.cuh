// A set of cells, as the assembly kernels see it. Rows, columns and values are counted in blocks
// of `block` by `block`. A program is compiled for the size of its cells, never for their mesh.
#pragma once

#include "common.cuh"

#ifndef PLAN_BLOCK
#define PLAN_HEIGHT 4
#define PLAN_WIDTH 4
#define PLAN_BLOCK 1
#endif

// If the cells differ in size, the height is zero, and the width is zero or their usual one.
constexpr unsigned cell_height = PLAN_HEIGHT, cell_width = PLAN_WIDTH;
constexpr bool is_uniform = cell_height > 0;
constexpr unsigned block = PLAN_BLOCK;

// A cell's size, and where its rows, columns and values start.
struct Extent {
    Offset cell, row, column, value, height, width;
};
static_assert(sizeof(Extent) == 48);

// One row of one cell, and where its columns and values lie.
struct CellRow {
    LocalOrdinal cell, row, width;
    Offset first_column, first_value;
};

// The run that holds every `2^shift`th cell, or cell row.
struct RunIndex {
    const LocalOrdinal* __restrict__ runs;
    Offset shift;
};

struct Shape {
    // Zero if the cells differ in size.
    Offset height, width;
    // The first cell of each run of cells of one size.
    const Extent* __restrict__ runs;
    RunIndex by_cell, by_row;

    __device__ __forceinline__ Extent extent(Offset cell) const {
        const Extent run = is_uniform ? Extent{0, 0, 0, 0, cell_height, cell_width} : find(by_cell, &Extent::cell, cell);
        const Offset before = cell - run.cell;
        return {cell, run.row + before * run.height, run.column + before * run.width,
                run.value + before * run.height * run.width, run.height, run.width};
    }

    // `is_compiled_for` says that this is the shape in PLAN_HEIGHT and PLAN_WIDTH.
    template <bool is_compiled_for = true>
    __device__ __forceinline__ CellRow locate(LocalOrdinal cell_row) const {
        const Extent run = is_compiled_for && is_uniform ? Extent{0, 0, 0, 0, cell_height, cell_width}
                           : height > 0                  ? Extent{0, 0, 0, 0, height, width}
                                                         : find(by_row, &Extent::row, cell_row);
        const LocalOrdinal h = LocalOrdinal(run.height), w = LocalOrdinal(run.width);
        const LocalOrdinal rows_before = cell_row - LocalOrdinal(run.row), cells_before = rows_before / h;
        return {LocalOrdinal(run.cell) + cells_before, rows_before - cells_before * h, w,
                run.column + Offset(cells_before) * w, run.value + Offset(rows_before) * w};
    }

    // The last run whose `start` is at most `item`.
    __device__ __forceinline__ Extent find(RunIndex index, Offset Extent::*start, Offset item) const {
        LocalOrdinal low = index.runs[item >> index.shift], high = index.runs[(item >> index.shift) + 1];
        while (low < high) {
            const LocalOrdinal middle = high - (high - low) / 2;
            if (runs[middle].*start <= item) low = middle;
            else high = middle - 1;
        }
        return runs[low];
    }
};
static_assert(sizeof(Shape) == 56);

// The slots that a cell row of this width takes. One that is a little narrower than `usual` is
// padded with skipped columns, and then goes the same fast way as the others.
__device__ __forceinline__ Offset slot_count(Offset width, Offset usual) { return width < usual && 2 * width >= usual ? usual : width; }

// Up to `size` consecutive columns of a cell. An aligned run is whole, and lies at a multiple of its size.
template <int size, bool aligned>
struct ColumnRun {
    static constexpr int capacity = size;
    static constexpr bool is_aligned = aligned;
    LocalOrdinal columns[size];
    int count;
};

// `size` items that move in one load or store.
template <class T, int size>
struct alignas(lesser<Offset>(size * sizeof(T), 16)) Packed {
    T items[size];
};
using Four = Packed<LocalOrdinal, 4>;

// The *members* of row `r` are the cell rows that contribute to it, in order of cell id. They are
// `members[starts[r]]` to `members[starts[r + 1]]`.
struct CellSet {
    Shape shape;
    const LocalOrdinal* __restrict__ starts;
    const LocalOrdinal* __restrict__ members;
    const LocalOrdinal* __restrict__ columns;

    // All of the row's `lanes` threads must call it.
    template <int lanes>
    __device__ __forceinline__ Offset count_contributions(Offset row) const {
        const LocalOrdinal start = starts[row], count = starts[row + 1] - start;
        if (shape.height > 0) return count * shape.width;
        Offset own = 0;
        for (Offset k = threadIdx.x % lanes; k < count; k += lanes) own += shape.locate<false>(members[start + k]).width;
        return __shfl_sync(group_mask<lanes>(), running_sum_lanes<lanes>(own, group_mask<lanes>()), lanes - 1, lanes);
    }

    // Calls `use(position, run)` for the contributions to a row, and returns their number. The
    // position counts them in order, with the padding for a `usual` width if that is not zero. All
    // of the row's `lanes` threads must call it, and share them.
    template <int lanes, bool is_compiled_for, class Use>
    __device__ __forceinline__ Offset for_contributions(Offset row, Offset usual, Use use) const {
        const LocalOrdinal start = starts[row], count = starts[row + 1] - start;
        if constexpr (is_compiled_for && is_uniform) return for_uniform_members<lanes>(members + start, count, use);
        else return for_any_members<lanes>(members + start, count, usual, use);
    }

    // The lanes take the runs of all members in turn, and load a few before they use one.
    template <int lanes, class Use>
    __device__ __forceinline__ Offset for_uniform_members(const LocalOrdinal* own, LocalOrdinal count, Use use) const {
        constexpr unsigned size = cell_width % 4 == 0 ? 4 : cell_width % 2 == 0 ? 2 : 1, per_member = cell_width > 0 ? cell_width / size : 1;
        constexpr unsigned ahead = size == 1 ? 4 : 2;
        // The lane's next run. Counting in members keeps it within a local ordinal.
        LocalOrdinal member = threadIdx.x % lanes / per_member, part = threadIdx.x % lanes % per_member;
        while (member < count) {
            Packed<LocalOrdinal, size> loaded[ahead];
            Offset position[ahead];
            bool exists[ahead];
#pragma unroll
            for (unsigned step = 0; step < ahead; ++step) {
                exists[step] = member < count, position[step] = Offset(member) * cell_width + part * size;
                if (exists[step]) loaded[step] = reinterpret_cast<const Packed<LocalOrdinal, size>*>(columns + shape.locate(own[member]).first_column)[part];
                member += lanes / per_member, part += lanes % per_member;
                if (lanes % per_member > 0 && part >= per_member) part -= per_member, ++member;
            }
#pragma unroll
            for (unsigned step = 0; step < ahead; ++step) {
                ColumnRun<size, true> run = {{}, size};
#pragma unroll
                for (unsigned j = 0; j < size; ++j) run.columns[j] = loaded[step].items[j];
                if (exists[step]) use(position[step], run);
            }
        }
        return Offset(count) * cell_width;
    }

    // Each lane takes one member at a time.
    template <int lanes, class Use>
    __device__ __forceinline__ Offset for_any_members(const LocalOrdinal* own, LocalOrdinal count, Offset usual, Use use) const {
        Offset done = 0;
        for (Offset first = 0, k = threadIdx.x % lanes; first < count; first += lanes, k += lanes) {
            const CellRow at = k < count ? shape.locate<false>(own[k]) : CellRow{};
            const LocalOrdinal padded = LocalOrdinal(slot_count(at.width, usual));
            const Offset end = done + running_sum_lanes<lanes>(Offset(padded), group_mask<lanes>());
            for (LocalOrdinal j = 0; j < padded; j += 4) {
                ColumnRun<4, false> run;
                run.count = int(lesser<LocalOrdinal>(padded - j, 4));
#pragma unroll
                for (int i = 0; i < 4; ++i) run.columns[i] = j + i < at.width ? columns[at.first_column + j + i] : local_skip;
                use(end - padded + j, run);
            }
            done = __shfl_sync(group_mask<lanes>(), end, lanes - 1, lanes);
        }
        return done;
    }
};
static_assert(sizeof(CellSet) == 80);

// The sets of one graph. The program is compiled for the first, which some kernels also take by value.
struct Sets {
    const CellSet* all;
    Offset count, rows;
};
static_assert(sizeof(Sets) == 24);
