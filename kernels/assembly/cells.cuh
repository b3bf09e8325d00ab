// A set of cells and its plan, as the assembly kernels see them. Rows, columns and values are
// counted in blocks of `block` by `block`. The program is compiled for the size of its cells.
#pragma once

#include "common.cuh"

#ifndef PLAN_BLOCK
#define PLAN_HEIGHT 4
#define PLAN_WIDTH 4
#define PLAN_BLOCK 1
#endif

// Both are zero if the cells differ in size.
constexpr unsigned cell_height = PLAN_HEIGHT, cell_width = PLAN_WIDTH;
constexpr bool is_uniform = cell_height > 0;
constexpr unsigned block = PLAN_BLOCK;

// One row of one cell, and where its columns and values lie.
struct CellRow {
    LocalOrdinal cell, row, width;
    Offset first_column, first_value;
};

struct Shape {
    Offset height, width;
    // For cells that differ in size.
    const Offset *row_starts, *column_starts, *value_starts;
    const LocalOrdinal* cell_of_row;

    // `is_compiled_for` says that this is the shape in PLAN_HEIGHT and PLAN_WIDTH.
    template <bool is_compiled_for = true>
    __device__ __forceinline__ CellRow locate(LocalOrdinal cell_row) const {
        const LocalOrdinal h = is_compiled_for ? cell_height : height, w = is_compiled_for ? cell_width : width;
        if (h > 0) {
            const LocalOrdinal cell = cell_row / greater<LocalOrdinal>(h, 1);
            return {cell, cell_row - cell * h, w, Offset(cell) * w, Offset(cell_row) * w};
        }
        const LocalOrdinal cell = cell_of_row[cell_row], row = cell_row - LocalOrdinal(row_starts[cell]);
        const Offset columns = column_starts[cell + 1] - column_starts[cell];
        return {cell, row, LocalOrdinal(columns), column_starts[cell], value_starts[cell] + row * columns};
    }
};

// The cell rows of row `r`, in order of id, are `members[starts[r]]` to `members[starts[r + 1]]`.
struct Incidence {
    Shape shape;
    const LocalOrdinal* __restrict__ starts;
    const LocalOrdinal* __restrict__ members;

    template <bool is_compiled_for = true>
    __device__ Offset count_contributions(Offset row) const {
        if (shape.height > 0) return (starts[row + 1] - starts[row]) * shape.width;
        Offset count = 0;
        for (LocalOrdinal k = starts[row]; k < starts[row + 1]; ++k) count += shape.locate<is_compiled_for>(members[k]).width;
        return count;
    }
};

// Consecutive columns of a cell that come in one load.
template <int size>
struct alignas(size == 1 ? sizeof(LocalOrdinal) : 16) Run {
    LocalOrdinal columns[size];
};

// The run that `lanes` threads get from the set that the program is compiled for.
template <int lanes>
constexpr unsigned run_length = is_uniform && cell_width % 4 == 0 && cell_width / 4 <= lanes ? 4 : 1;

struct CellSet : Incidence {
    const LocalOrdinal* __restrict__ columns;

    // Calls `use(position, run)` for the contributions to a row, which `lanes` threads share. The
    // position counts them in order.
    template <int lanes, bool is_compiled_for, class Use>
    __device__ __forceinline__ void for_contributions(Offset row, Use use) const {
        const LocalOrdinal start = starts[row], end = starts[row + 1], lane = threadIdx.x % lanes;
        constexpr unsigned size = run_length<lanes>, runs = is_uniform ? cell_width / size : 1;
        if constexpr (is_compiled_for && is_uniform && runs <= lanes) {
            constexpr unsigned ahead = size == 4 ? 2 : 4, members_per_step = lanes / runs;
            const unsigned j = lane % runs * size;
            if (lane >= members_per_step * runs) return;
            for (LocalOrdinal first = lane / runs; first < end - start; first += ahead * members_per_step) {
                Run<size> run[ahead];
#pragma unroll
                for (unsigned step = 0; step < ahead; ++step) {
                    const LocalOrdinal k = first + step * members_per_step;
                    if (k >= end - start) continue;
                    run[step] = *reinterpret_cast<const Run<size>*>(columns + shape.locate(members[start + k]).first_column + j);
                }
#pragma unroll
                for (unsigned step = 0; step < ahead; ++step) {
                    const LocalOrdinal k = first + step * members_per_step;
                    if (k < end - start) use(Offset(k) * cell_width + j, run[step]);
                }
            }
        } else {
            Offset position = 0;
            for (LocalOrdinal member = start; member < end; ++member) {
                const CellRow at = shape.locate<is_compiled_for>(members[member]);
                for (LocalOrdinal j = lane; j < at.width; j += lanes) use(position + j, Run<1>{columns[at.first_column + j]});
                position += at.width;
            }
        }
    }
};

// A contribution's slot is its place in its row. A row of up to `longest_narrow_row` blocks has
// slots of one byte; a longer one has local ordinals.
constexpr unsigned char narrow_skip = 255;
constexpr LocalOrdinal longest_narrow_row = 255;

#ifndef PLAN_IS_REGULAR
#define PLAN_IS_REGULAR false
#endif

// A regular plan has uniform cells, narrow rows, and no cell that names a column twice.
constexpr bool is_regular = PLAN_IS_REGULAR;

#ifndef PLAN_IS_TOURED
#define PLAN_IS_TOURED false
#endif

// The rows are taken stop by stop: in order, or in that of a tour; see Rust's `tour`.
constexpr bool is_toured = PLAN_IS_TOURED;

// Some consecutive values of the matrix.
struct Span {
    Offset start, end;
};

// Its members are grouped by stop.
struct Plan : Incidence {
    // The matrix's, so in scalars.
    const Offset* __restrict__ offsets;
    Offset rows;
    // In the order of the members.
    unsigned char* __restrict__ slots;
    // Unless the plan is regular: each stop's first byte of slots, and whether each row has a cell
    // that names a column twice.
    const Offset* __restrict__ slot_starts;
    const unsigned char* __restrict__ repeats_in_row;
    const LocalOrdinal* __restrict__ tour;

    // The stop after the last gives the row after the last.
    __device__ __forceinline__ Offset row_at(Offset stop) const { return is_toured && stop < rows ? tour[stop] : stop; }

    // Of `count` scalar rows from `first` on, as far as they exist.
    __device__ __forceinline__ Span span(Offset first, unsigned count) const {
        return {offsets[lesser(first, rows * block)], offsets[lesser(first + count, rows * block)]};
    }

    // In scalars, of each of the `block` rows.
    __device__ __forceinline__ LocalOrdinal length(Offset stop) const {
        const Offset* first = offsets + row_at(stop) * block;
        return LocalOrdinal(first[1] - first[0]);
    }

    __device__ __forceinline__ bool is_wide(Offset stop) const { return !is_regular && length(stop) > longest_narrow_row * block; }
    __device__ __forceinline__ bool has_repeats(Offset stop) const { return !is_regular && repeats_in_row[row_at(stop)]; }

    __device__ __forceinline__ Offset slot_start(Offset stop) const { return is_regular ? Offset(starts[stop]) * cell_width : slot_starts[stop]; }
    __device__ __forceinline__ unsigned char* slots_of(Offset stop) const { return slots + slot_start(stop); }
};

// A slot of either width; `local_skip` for a skipped column.
__device__ __forceinline__ LocalOrdinal read_slot(const unsigned char* slots, bool is_wide, Offset position) {
    if (is_wide) return reinterpret_cast<const LocalOrdinal*>(slots)[position];
    return slots[position] == narrow_skip ? local_skip : slots[position];
}

// A cell row that goes to the border; see Rust's `Export`.
struct Export {
    Offset cell, row, width, first_value, load, destination;
};

// The sets of one graph. The program is compiled for the first, which some kernels also take by value.
struct Sets {
    const CellSet* all;
    Offset count, rows;
};
