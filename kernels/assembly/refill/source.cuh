// Stored cell values: all of them in the caller's order, or a window on them in order of id.
#pragma once

#include "assembly/plan/plan.cuh"

#ifndef PLAN_IS_WINDOW
#define PLAN_IS_WINDOW true
#endif

constexpr bool is_window = PLAN_IS_WINDOW;
constexpr Offset outside_window = ~Offset(0);

// Of a member of the usual width: the scalars across, and in all.
constexpr unsigned row_width = block * cell_width, values_per_member = block * row_width;

struct Source {
    const Scalar* __restrict__ values;
    // For a window: its bounds, and where each cell starts, unless the cells came in order.
    Offset first, end;
    const Offset* __restrict__ cell_starts;

    // Where a cell row's values start in `values`, or `outside_window`.
    __device__ __forceinline__ Offset find_matrix_row(const CellRow& at) const { return within(matrix_row(at)); }
    __device__ __forceinline__ Offset find_vector_row(const CellRow& at, LocalOrdinal cell_row) const {
        return within(vector_row(at, cell_row));
    }

    // Whether some of a row's members may lie in the window. They are in order, so its ends tell.
    __device__ __forceinline__ bool may_hold(const Plan& plan, const Row& row, bool is_matrix) const {
        if (!is_window || row.start == row.end) return row.start < row.end;
        const auto place = [&](LocalOrdinal cell_row) {
            const CellRow at = plan.shape.locate(cell_row);
            return is_matrix ? matrix_row(at) : vector_row(at, cell_row);
        };
        return place(plan.members[row.start]) < end && place(plan.members[row.end - 1]) >= first;
    }

    // Where a cell row's values start among those of all cells.
    __device__ __forceinline__ Offset matrix_row(const CellRow& at) const {
        if (is_window && cell_starts) return cell_starts[at.cell] + Offset(at.row) * at.width * block * block;
        return at.first_value * block * block;
    }

    __device__ __forceinline__ Offset vector_row(const CellRow& at, LocalOrdinal cell_row) const {
        return is_window && cell_starts ? cell_starts[at.cell] + Offset(at.row) * block : Offset(cell_row) * block;
    }

    __device__ __forceinline__ Offset within(Offset start) const {
        return !is_window ? start : first <= start && start < end ? start - first : outside_window;
    }
};
static_assert(sizeof(Source) == 32);
