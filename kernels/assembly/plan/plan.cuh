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
    // See `slot_count`.
    Offset usual_width;
    // Each row's first byte of slots. Null if the cells are uniform and all slots narrow.
    const Offset* __restrict__ slot_starts;
    // By the matrix's rows. Null if no cell names a column twice.
    const unsigned char* __restrict__ has_repeats;
    // The matrix's row for each of the plan's. Null if they are the same.
    const LocalOrdinal* __restrict__ matrix_rows;

    // A row of blocks, or `parts` of its scalar rows from `part` on. A row that is not wanted, or
    // is past the last, is empty.
    __device__ __forceinline__ Row row(Offset index, bool is_wanted = true, unsigned part = 0, unsigned parts = block) const {
        if (index >= rows) index = rows, is_wanted = false, part = 0;
        const Offset matrix_row = matrix_rows && is_wanted ? matrix_rows[index] : index, unknown = matrix_row * block + part;
        const LocalOrdinal start = starts[index], end = starts[index + is_wanted];
        const Span span = {offsets[unknown], offsets[unknown + (is_wanted ? parts : 0)]};
        return {start, end, slot_starts ? slot_starts[index] : Offset(start) * cell_width, unknown, span,
                LocalOrdinal(span.end - span.start) / parts, has_repeats && is_wanted && has_repeats[matrix_row]};
    }
};
static_assert(sizeof(Plan) == 136);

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
