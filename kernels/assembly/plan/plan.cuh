// The plan of a set of cells: each row's members, and the slot of each of their columns.
#pragma once

#include "assembly/cells.cuh"

// A contribution's *slot* is its place in its row. A row of up to `longest_narrow_row` blocks has
// *narrow* slots, of one byte. A longer one has *wide* slots, which are local ordinals.
constexpr unsigned char narrow_skip = 255;
constexpr LocalOrdinal longest_narrow_row = 255;

// Some consecutive values of the matrix.
struct Span {
    Offset start, end;
};

struct Row {
    // Its members.
    LocalOrdinal start, end;
    Offset first_slot;
    // The first of its scalar rows in the matrix, their values, and the length of each.
    Offset unknown;
    Span span;
    LocalOrdinal length;
    // Whether one of its cells names a column twice.
    bool has_repeats;

    __device__ __forceinline__ bool is_wide() const { return length > longest_narrow_row * block; }
};

// The plan may take the matrix's rows in another order; see Rust's `row_order`.
struct Plan {
    Shape shape;
    const LocalOrdinal* __restrict__ starts;
    const LocalOrdinal* __restrict__ members;
    // The matrix's, so in scalars.
    const Offset* __restrict__ offsets;
    Offset rows;
    // In the order of the members.
    unsigned char* __restrict__ slots;
    Offset slot_bytes;
    // Each row's first byte of slots. Null if the cells are uniform and all slots narrow.
    const Offset* __restrict__ slot_starts;
    // By the matrix's rows. Null if no cell names a column twice.
    const unsigned char* __restrict__ has_repeats;
    // The matrix's row for each of the plan's. Null if they are the same.
    const LocalOrdinal* __restrict__ matrix_rows;

    // A row of blocks, or `parts` of its scalar rows from `part` on. A row that is not wanted, or
    // is past the last, is empty.
    __device__ __forceinline__ Row row(Offset index, bool is_wanted = true, unsigned part = 0, unsigned parts = block) const {
        index = lesser(index, rows);
        const LocalOrdinal start = starts[index];
        Row row = {start, start, slot_starts ? slot_starts[index] : Offset(start) * cell_width};
        if (!is_wanted || index == rows) return row;
        const Offset matrix_row = matrix_rows ? matrix_rows[index] : index;
        row.end = starts[index + 1];
        row.unknown = matrix_row * block + part;
        row.span = {offsets[row.unknown], offsets[row.unknown + parts]};
        row.length = LocalOrdinal(row.span.end - row.span.start) / parts;
        row.has_repeats = has_repeats && has_repeats[matrix_row];
        return row;
    }
};
static_assert(sizeof(Plan) == 128);

// A slot of either width; `local_skip` for a skipped column.
__device__ __forceinline__ LocalOrdinal read_slot(const unsigned char* slots, bool is_wide, Offset position) {
    if (is_wide) return reinterpret_cast<const LocalOrdinal*>(slots)[position];
    return slots[position] == narrow_skip ? local_skip : slots[position];
}

// A cell row that goes to the border; see Rust's `Export`.
struct Export {
    Offset cell, row, width, first_value, load, destination;
};
static_assert(sizeof(Export) == 48);
