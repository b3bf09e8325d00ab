// Assembly from stored cell values. A warp owns some rows and adds their members in order of cell
// id, so there is no atomic and no zeroing pass.
#include "assembly/refill/in_sequence.cuh"

// The rows that `sum_side_by_side` has left, in any order.
struct OddRows {
    LocalOrdinal *count, *rows;
};
static_assert(sizeof(OddRows) == 16);

constexpr int most_threads = 4 * warp_size;

// The threads of a row in `sum_side_by_side`. Zero if the cells are too wide for that.
#ifndef PLAN_LANES
#define PLAN_LANES 4
#endif

#if PLAN_LANES > 0
#include "assembly/refill/side_by_side.cuh"

// A warp that meets an odd row lists its rows instead. The list is null if there can be none.
template <unsigned lanes>
__device__ __forceinline__ void sum_or_list(const Plan& plan, const Source& source, Scalar* values, Tiling tiling, bool adds, OddRows odd,
                                            unsigned most_members) {
    if (tiling.first_row() >= plan.rows || sum_rows_side_by_side<lanes>(plan, source, values, tiling, most_members, adds, odd.rows)) return;
    const Offset row = thread_index() / lanes;
    if (row < plan.rows && threadIdx.x % lanes == 0) odd.rows[atomicAdd(odd.count, LocalOrdinal(1))] = LocalOrdinal(row);
}

// Small members need many warps to keep the memory busy, and large ones many registers.
extern "C" __global__ void __launch_bounds__(most_threads, values_per_member * sizeof(Scalar) <= 64 ? 12 : 8)
    sum_side_by_side(Plan plan, Source source, Scalar* values, Tiling tiling, unsigned adds, OddRows odd, unsigned most_members) {
    sum_or_list<PLAN_LANES>(plan, source, values, tiling, adds, odd, most_members);
}

// For members of five to eight values on a mesh without locality: each takes a single request.
extern "C" __global__ void sum_on_eight_lanes(Plan plan, Source source, Scalar* values, Tiling tiling, unsigned adds, OddRows odd,
                                              unsigned most_members) {
    if constexpr (4 < values_per_member && values_per_member <= 8) sum_or_list<8>(plan, source, values, tiling, adds, odd, most_members);
}
#endif

// Sums all rows if the list is null. Else the warps take the listed rows one at a time.
extern "C" __global__ void __launch_bounds__(most_threads, is_wide_member ? 5 : 6)
    sum_in_sequence(Plan plan, Source source, Scalar* values, Tiling tiling, unsigned adds, OddRows odd) {
    const Offset count = odd.rows ? *odd.count : plan.rows, stride = Offset(gridDim.x) * blockDim.x / warp_size * tiling.rows_per_warp;
    for (Offset k = tiling.first_row(); k < count; k += stride) sum_rows_in_sequence(plan, source, values, odd.rows ? odd.rows[k] : k, tiling, adds);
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
