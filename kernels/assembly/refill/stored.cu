// Assembly from stored cell values. A warp owns some rows and adds their members in order of cell
// id, so there is no atomic and no zeroing pass.
#include "assembly/refill/in_sequence.cuh"

#ifndef SIDE_BLOCKS
#define SIDE_BLOCKS 8
#endif
#ifndef SEQUENCE_BLOCKS
#define SEQUENCE_BLOCKS 8
#endif
#ifndef FALLBACK_AHEAD
#define FALLBACK_AHEAD 4
#endif
#ifndef SEQUENCE_AHEAD
#define SEQUENCE_AHEAD 5
#endif

// The threads of a row in `sum_side_by_side`. Zero if the cells are too wide for that.
#ifndef PLAN_LANES
#define PLAN_LANES 4
#endif

#if PLAN_LANES > 0
#include "assembly/refill/side_by_side.cuh"

// An odd cell or row sends only its own warp the other way. That makes few loads ahead, so that
// its registers cost the usual rows no occupancy.
extern "C" __global__ void __launch_bounds__(128, SIDE_BLOCKS) sum_side_by_side(Plan plan, Source source, Scalar* values, Tiling tiling, unsigned adds, unsigned most_members) {
    if (tiling.first_row() >= plan.rows || sum_rows_side_by_side(plan, source, values, tiling, most_members, adds)) return;
    __syncwarp();
    sum_rows_in_sequence<FALLBACK_AHEAD>(plan, source, values, tiling, adds);
}
#endif

extern "C" __global__ void __launch_bounds__(128, SEQUENCE_BLOCKS) sum_in_sequence(Plan plan, Source source, Scalar* values, Tiling tiling, unsigned adds) {
    if (tiling.first_row() < plan.rows) sum_rows_in_sequence<SEQUENCE_AHEAD>(plan, source, values, tiling, adds);
}

// A thread owns a scalar row.
extern "C" __global__ void sum_vector(Plan plan, Source source, Scalar* loads, unsigned adds) {
    if (thread_index() >= plan.rows * block) return;
    const unsigned part = thread_index() % block;
    const Row row = plan.row(thread_index() / block, true, part, 1);
    if (adds && !source.may_hold(plan, row, false)) return;
    Scalar sum = adds ? loads[row.unknown] : Scalar(0);
    for (LocalOrdinal member = row.start; member < row.end; ++member) {
        const LocalOrdinal cell_row = plan.members[member];
        const Offset found = source.find_vector_row(plan.shape.locate(cell_row), cell_row);
        if (!is_window || found != outside_window) sum = add(sum, source.values[found + part]);
    }
    loads[row.unknown] = sum;
}
