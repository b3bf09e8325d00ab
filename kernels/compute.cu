// Assembly from a user's function, which is compiled in, so that no cell matrix is ever stored.
// A thread owns a scalar row, and computes its cell rows in order of id.
#include "sparsemble.cuh"

// The user's names cannot clash with ours.
namespace user {
using sparsemble::Scalar;
#include "cell_function.cuh"
}  // namespace user

#include "cells.cuh"

static_assert(sizeof(user::Arguments) == PLAN_ARGUMENT_BYTES, "the values given in Rust do not match the fields of `Arguments`");

// Keeps the complement of the first failing cell's turn, above its status.
struct Failures {
    Offset* first;
    // Null if the cells came in order of id.
    const LocalOrdinal* turns;

    __device__ void record(Offset cell, int status) const {
        raise_to(first, ~(turns ? Offset(turns[cell]) : cell) << 32 | unsigned(status));
    }
};

// One scalar row of a cell's matrix and vector.
struct Computed {
    Scalar values[PLAN_WIDEST_CELL], load;

    __device__ __forceinline__ Computed(const user::Arguments& arguments, Offset cell, int row, const Failures& failures)
        : values{}, load(0) {
        if (const int status = user::cell_row(arguments, cell, row, values, load); status != 0) failures.record(cell, status);
    }
};

// The slots of one cell row. Four narrow ones come in one load.
template <class Use>
__device__ __forceinline__ void for_slots(const unsigned char* slots, bool is_wide, Offset position, LocalOrdinal width, Use use) {
    if constexpr (is_regular && cell_width % 4 == 0) {
#pragma unroll
        for (unsigned word = 0; word < cell_width / 4; ++word) {
            const unsigned four = reinterpret_cast<const unsigned*>(slots + position)[word];
#pragma unroll
            for (unsigned k = 0; k < 4; ++k) {
                if (const unsigned slot = four >> 8 * k & 0xFF; slot != narrow_skip) use(4 * word + k, slot);
            }
        }
    } else {
        for (LocalOrdinal j = 0; j < width; ++j) {
            if (const LocalOrdinal slot = read_slot(slots, is_wide, position + j); slot != local_skip) use(j, slot);
        }
    }
}

// Adds to the row's `sums`, and returns its load.
__device__ __forceinline__ Scalar sum_row(const Plan& plan, const user::Arguments& arguments, const Failures& failures,
                                          Offset unknown, Scalar* sums, Scalar load) {
    const Offset row = unknown / block;
    const bool is_wide = plan.is_wide(row);
    const unsigned char* slots = plan.slots_of(row);
    Offset position = 0;
    for (LocalOrdinal member = plan.starts[row], end = plan.starts[row + 1]; member < end; ++member) {
        const CellRow at = plan.shape.locate(plan.members[member]);
        const Computed computed(arguments, at.cell, at.row * block + unknown % block, failures);
        load = add(load, computed.load);
        if (!PLAN_HAS_MATRIX) continue;
        for_slots(slots, is_wide, position, at.width, [&](LocalOrdinal j, LocalOrdinal slot) {
#pragma unroll
            for (unsigned k = 0; k < block; ++k) sums[slot * block + k] = add(sums[slot * block + k], computed.values[j * block + k]);
        });
        position += at.width;
    }
    return load;
}

extern "C" __global__ void compute_rows(Plan plan, const __grid_constant__ user::Arguments arguments, Failures failures,
                                        Scalar* values, Scalar* loads, Offset capacity, unsigned adds) {
    const Offset unknown = thread_index(), unknowns = plan.rows * block, first = unknown - unknown % warp_size;
    if (first >= unknowns) return;
    const Offset end = PLAN_HAS_MATRIX ? lesser(first + warp_size, unknowns) : first;
    const Tile tile(values, plan.offsets[first], plan.offsets[end], capacity, adds);
    if (unknown < unknowns) {
        const Offset offset = plan.offsets[unknown];
        Scalar load = PLAN_HAS_VECTOR && adds ? loads[unknown] : Scalar(0);
        if (PLAN_ALL_TILES_FIT) load = sum_row(plan, arguments, failures, unknown, tile.shared_at(offset), load);
        else load = sum_row(plan, arguments, failures, unknown, tile.at(offset), load);
        if (PLAN_HAS_VECTOR) loads[unknown] = load;
    }
    tile.finish();
}

// A thread owns a cell row that goes to the border.
extern "C" __global__ void compute_exports(const Export* exports, Offset count, const __grid_constant__ user::Arguments arguments,
                                           Failures failures, Scalar* packed_values, Scalar* packed_loads) {
    const Offset k = thread_index();
    if (k >= count) return;
    const Export own = exports[k];
    const Computed computed(arguments, own.cell, int(own.row), failures);
    const Offset width = is_uniform ? cell_width * block : own.width;
    for (Offset j = 0; PLAN_HAS_MATRIX && j < width; ++j) packed_values[own.destination + j] = computed.values[j];
    if (PLAN_HAS_VECTOR) packed_loads[k] = computed.load;
}
