// Assembly from stored cell matrices, by rows. `LANES` threads own a row of blocks and walk its
// cell rows in order of id; a warp sums its rows in a tile. There is no atomic and no zeroing pass.
#include "cells.cuh"

#ifndef LANES
#define LANES 4
#define AHEAD 4
#define IS_WINDOW true
#endif

constexpr unsigned rows_per_warp = warp_size / LANES;
constexpr unsigned values_per_member = block * block * cell_width;
constexpr unsigned values_per_lane = (values_per_member + LANES - 1) / LANES;

// Wider cells would spill out of the registers when loaded ahead.
constexpr bool can_load_ahead = is_uniform && values_per_lane <= 8;

// All cells' values in the caller's order, or a window on them in order of id.
struct Source {
    const Scalar* __restrict__ values;
    // For a window: its bounds, and where each cell starts, unless the cells came in order.
    Offset first, end;
    const Offset* __restrict__ cell_starts;

    // The values that come `unit` to an item, from `item` on, which is `within` its cell.
    // Null if they are outside the window.
    __device__ __forceinline__ const Scalar* find(LocalOrdinal cell, Offset item, Offset within, unsigned unit) const {
        if (!IS_WINDOW) return values + item * unit;
        const Offset start = cell_starts ? cell_starts[cell] + within * unit : item * unit;
        return first <= start && start < end ? values + (start - first) : nullptr;
    }

    __device__ __forceinline__ const Scalar* find(const CellRow& at) const {
        return find(at.cell, at.first_value, Offset(at.row) * at.width, block * block);
    }
};

// The usual case: a narrow row of uniform cells without repeats. Several cell rows are loaded
// before the first is added. The whole warp must call it, with a `count` of zero for other rows.
__device__ __forceinline__ void add_ahead(const Plan& plan, const Source& source, const LocalOrdinal* __restrict__ members,
                                          unsigned count, const unsigned char* __restrict__ slots, Scalar* sums, unsigned length) {
    constexpr unsigned row_width = is_uniform ? block * cell_width : 1, per_lane = can_load_ahead ? values_per_lane : 1;
    const unsigned lane = threadIdx.x % LANES;
    for (unsigned first = 0; __any_sync(whole_warp, first < count); first += AHEAD) {
        Scalar value[AHEAD][per_lane];
        unsigned slot[AHEAD][per_lane];
#pragma unroll
        for (unsigned step = 0; step < AHEAD; ++step) {
            const bool exists = first + step < count;
            const Scalar* from = source.find(plan.shape.locate(exists ? members[first + step] : 0));
#pragma unroll
            for (unsigned part = 0, k = lane; part < per_lane; ++part, k += LANES) {
                const bool is_due = exists && (!IS_WINDOW || from) && k < values_per_member;
                slot[step][part] = is_due ? slots[(first + step) * cell_width + k % row_width / block] : narrow_skip;
                value[step][part] = is_due ? from[k] : Scalar(0);
            }
        }
#pragma unroll
        for (unsigned step = 0; step < AHEAD; ++step) {
#pragma unroll
            for (unsigned part = 0, k = lane; part < per_lane; ++part, k += LANES) {
                if (slot[step][part] == narrow_skip) continue;
                Scalar& sum = sums[(block > 1 ? k / row_width * length : 0) + slot[step][part] * block + k % block];
                sum = add(sum, value[step][part]);
            }
            __syncwarp();
        }
    }
}

// Any row. Where a cell names a column twice, one lane does all the work, in order.
__device__ void add_in_turn(const Plan& plan, const Source& source, Offset row, Scalar* sums) {
    const unsigned lane = threadIdx.x % LANES;
    const unsigned own_lanes = whole_warp >> (warp_size - LANES) << (threadIdx.x % warp_size - lane);
    const unsigned lanes = !is_regular && plan.has_repeats[row] ? 1 : LANES;
    const Offset length = plan.length(row);
    const bool is_wide = plan.is_wide(row);
    const unsigned char* slots = plan.slots_of(row);
    Offset position = 0;
    for (LocalOrdinal member = plan.starts[row]; member < plan.starts[row + 1]; ++member) {
        const CellRow at = plan.shape.locate(plan.members[member]);
        const Scalar* from = source.find(at);
        const LocalOrdinal row_width = from && lane < lanes ? at.width * block : 0;
        for (LocalOrdinal j = lane; j < row_width; j += lanes) {
            const LocalOrdinal slot = read_slot(slots, is_wide, position + j / block);
            for (unsigned i = 0; i < block && slot != local_skip; ++i) {
                Scalar& sum = sums[i * length + slot * block + j % block];
                sum = add(sum, from[Offset(i) * row_width + j]);
            }
        }
        position += at.width;
        __syncwarp(own_lanes);
    }
}

// Whether some of a row's cells may lie in the window. They are in order, so its ends tell.
__device__ __forceinline__ bool may_be_in_window(const Plan& plan, const Source& source, LocalOrdinal start, LocalOrdinal count) {
    if (!IS_WINDOW || count == 0) return count > 0;
    const auto place = [&](LocalOrdinal member) {
        const CellRow at = plan.shape.locate(plan.members[member]);
        return source.cell_starts ? source.cell_starts[at.cell] : (at.first_value - Offset(at.row) * at.width) * block * block;
    };
    return place(start) < source.end && place(start + count - 1) >= source.first;
}

extern "C" __global__ void gather_matrix(Plan plan, Source source, Scalar* values, Offset capacity, unsigned adds) {
    const Offset first_row = thread_index() / warp_size * rows_per_warp;
    if (first_row >= plan.rows) return;
    const Offset end_row = lesser(first_row + rows_per_warp, plan.rows);
    const bool has_row = thread_index() / LANES < end_row;
    const Offset row = has_row ? thread_index() / LANES : first_row;
    const LocalOrdinal start = plan.starts[row], count = has_row ? plan.starts[row + 1] - start : 0;
    const Offset offset = plan.offsets[row * block];
    if (adds && !__any_sync(whole_warp, may_be_in_window(plan, source, start, count))) return;

    const Tile tile(values, plan.offsets[first_row * block], plan.offsets[end_row * block], capacity, adds);
    // Positions among a row's slots are kept in 32 bits there.
    constexpr LocalOrdinal most_members = 1u << 22;
    const bool is_usual = can_load_ahead && tile.fits() && count < most_members &&
                          (is_regular || !(plan.is_wide(row) || plan.has_repeats[row]));
    if constexpr (can_load_ahead) {
        add_ahead(plan, source, plan.members + start, is_usual ? count : 0, plan.slots_of(row), tile.shared_at(offset), plan.length(row));
    }
    if (!is_usual && count > 0) add_in_turn(plan, source, row, tile.at(offset));
    tile.finish();
}

// A thread owns a scalar row.
extern "C" __global__ void gather_vector(Plan plan, Source source, Scalar* loads, unsigned adds) {
    const Offset unknown = thread_index(), row = unknown / block;
    if (row >= plan.rows) return;
    Scalar sum = adds ? loads[unknown] : Scalar(0);
    for (LocalOrdinal member = plan.starts[row]; member < plan.starts[row + 1]; ++member) {
        const LocalOrdinal cell_row = plan.members[member];
        const CellRow at = plan.shape.locate(cell_row);
        if (const Scalar* from = source.find(at.cell, cell_row, at.row, block)) sum = add(sum, from[unknown % block]);
    }
    loads[unknown] = sum;
}
