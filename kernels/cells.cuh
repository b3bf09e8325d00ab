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
};

struct CellSet : Incidence {
    const LocalOrdinal* __restrict__ columns;

    // Calls `use(position, column)` for the contributions to a row, which `lanes` threads share.
    // The position counts them in order.
    template <int lanes, bool is_compiled_for, class Use>
    __device__ __forceinline__ void for_contributions(Offset row, Use use) const {
        const LocalOrdinal start = starts[row], count = starts[row + 1] - start, lane = threadIdx.x % lanes;
        if constexpr (is_compiled_for && is_uniform) {
            constexpr int ahead = 4;
            constexpr unsigned w = is_uniform ? cell_width : 1;
            for (Offset first = lane, end = Offset(count) * w; first < end; first += ahead * lanes) {
                LocalOrdinal column[ahead];
#pragma unroll
                for (int step = 0; step < ahead; ++step) {
                    const Offset k = first + step * lanes;
                    if (k < end) column[step] = columns[shape.locate(members[start + k / w]).first_column + k % w];
                }
#pragma unroll
                for (int step = 0; step < ahead; ++step) {
                    if (first + step * lanes < end) use(first + step * lanes, column[step]);
                }
            }
        } else {
            Offset position = 0;
            for (LocalOrdinal member = start; member < start + count; ++member) {
                const CellRow at = shape.locate<is_compiled_for>(members[member]);
                for (LocalOrdinal j = lane; j < at.width; j += lanes) use(position + j, columns[at.first_column + j]);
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

struct Plan : Incidence {
    // The matrix's, so in scalars.
    const Offset* __restrict__ offsets;
    Offset rows;
    // In the order of the members.
    unsigned char* __restrict__ slots;
    // Unless the plan is regular: each row's first byte of slots, and whether it has a cell that
    // names a column twice.
    const Offset* __restrict__ slot_starts;
    const unsigned char* __restrict__ has_repeats;

    // In scalars, of each of the `block` rows.
    __device__ __forceinline__ LocalOrdinal length(Offset row) const {
        return LocalOrdinal(offsets[row * block + 1] - offsets[row * block]);
    }

    __device__ __forceinline__ bool is_wide(Offset row) const { return !is_regular && length(row) > longest_narrow_row * block; }

    __device__ __forceinline__ unsigned char* slots_of(Offset row) const {
        return slots + (is_regular ? Offset(starts[row]) * cell_width : slot_starts[row]);
    }
};

// A slot of either width; `local_skip` for a skipped column.
__device__ __forceinline__ LocalOrdinal read_slot(const unsigned char* slots, bool is_wide, Offset position) {
    if (is_wide) return reinterpret_cast<const LocalOrdinal*>(slots)[position];
    return slots[position] == narrow_skip ? local_skip : slots[position];
}

// The values of the rows that one warp owns, summed in shared memory if they fit there, and then
// written out in one piece. The whole warp must make and finish it.
class Tile {
  public:
    __device__ __forceinline__ Tile(Scalar* values, Offset start, Offset end, Offset capacity, bool adds)
        : stored_(values + start), start_(start), size_(end - start), fits_(size_ <= capacity) {
        extern __shared__ Offset tiles[];
        shared_ = reinterpret_cast<Scalar*>(tiles) + threadIdx.x / warp_size * unsigned(capacity);
        if (fits_) {
            for (unsigned k = lane(); k < unsigned(size_); k += warp_size) shared_[k] = adds ? stored_[k] : Scalar(0);
        } else if (!adds) {
            for (Offset k = lane(); k < size_; k += warp_size) stored_[k] = 0;
        }
        __syncwarp();
    }

    __device__ __forceinline__ bool fits() const { return fits_; }

    // The sums from the matrix's entry `offset` on. Knowing that they are shared gives faster code.
    __device__ __forceinline__ Scalar* shared_at(Offset offset) const { return shared_ + unsigned(offset - start_); }
    __device__ __forceinline__ Scalar* at(Offset offset) const { return (fits_ ? shared_ : stored_) + (offset - start_); }

    __device__ __forceinline__ void finish() const {
        __syncwarp();
        if (!fits_) return;
        for (unsigned k = lane(); k < unsigned(size_); k += warp_size) stored_[k] = shared_[k];
    }

  private:
    __device__ __forceinline__ static unsigned lane() { return threadIdx.x % warp_size; }

    Scalar* const stored_;
    const Offset start_, size_;
    const bool fits_;
    Scalar* shared_;
};

// A cell row that goes to the border; see Rust's `Export`.
struct Export {
    Offset cell, row, width, first_value, load, destination, kept;
};
