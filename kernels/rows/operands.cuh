// The operands of products with vectors. Each row is added up in four interleaved sums, exactly as on
// the host; see `rows::spmv` in Rust.
#pragma once

#include "common.cuh"

constexpr int sums_per_row = 4;

// As `Rows` and `Interior` in Rust. The first two forms leave out the rows with a ghost.
enum Form { ascending, shifted, border, listed };
__device__ constexpr bool is_interior(Form form) { return form == ascending || form == shifted; }

constexpr Offset received = ~Offset(0);

// Where a border row is stored, and its slots by global column.
struct BorderRow {
    Offset start;
    const LocalOrdinal* slots;
};

struct Matrix {
    // A border has the stored columns, but offsets that count only its own rows.
    Pattern pattern;
    const Scalar* __restrict__ values;
    // Depending on the form: the first column of each block, the shifts, a border's orders, or the positions
    // of the values.
    const void* order;
    // The row of `y` for each border or listed row.
    const LocalOrdinal* __restrict__ listed_rows;
    Offset longest;
    unsigned has_ghosts, is_conjugate;
    // Only for a border.
    const Offset* stored_offsets;
    const LocalOrdinal* order_numbers;
    const Offset* order_offsets;

    __device__ __forceinline__ BorderRow border_row(Offset row) const {
        return {stored_offsets[listed_rows[row]], static_cast<const LocalOrdinal*>(order) + order_offsets[order_numbers[row]]};
    }
};

// The owned values lie column after column, and the ghosts with their columns interleaved.
struct Input {
    const Scalar *owned, *ghosts;
    Offset first_ghost, width;

    __device__ Scalar owned_at(LocalOrdinal local, int column) const { return load_constant(owned + column * first_ghost + local); }

    __device__ Scalar at(LocalOrdinal local, int column) const {
        return load_constant(local < first_ghost ? owned + column * first_ghost + local : ghosts + (local - first_ghost) * width + column);
    }
};

struct Output {
    Scalar* values;
    Offset row_stride, column_stride;

    __device__ void store(Offset row, int column, Scalar alpha, Scalar sum, Scalar beta) const {
        Scalar& y = values[row * row_stride + column * column_stride];
        const Scalar scaled = alpha == Scalar(1) ? sum : multiply(alpha, sum);
        y = beta == Scalar(0) ? scaled : add(scaled, multiply(beta, y));
    }
};

static_assert(sizeof(Matrix) == 88, "`Matrix` must match `MatrixArgument` in Rust");
static_assert(sizeof(Input) == 32, "`Input` must match `InputArgument` in Rust");
static_assert(sizeof(Output) == 24, "`Output` must match `OutputArgument` in Rust");

template <int lanes>
__device__ __forceinline__ Scalar join_sums(Scalar sum) {
    return combine_lanes<lanes>(sum, [](Scalar a, Scalar b) { return add(a, b); });
}
