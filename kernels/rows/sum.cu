// Sums of two matrices that have different entries.
#include "common.cuh"

constexpr unsigned lanes_per_row = 8;

struct Rows {
    Pattern pattern;
    MapView column_ids;

    __device__ GlobalOrdinal id_at(Offset entry) const { return column_ids.local_to_global(pattern.columns[entry]); }

    // The position of a row's entry in the column with this id, or `skip`.
    __device__ Offset find(Offset row, GlobalOrdinal id, Offset hint) const {
        const Offset start = pattern.offsets[row];
        const LocalOrdinal length = pattern.length(row);
        const LocalOrdinal slot = find_rel_offset(pattern.columns + start, length, column_ids.global_to_local(id), LocalOrdinal(hint), true);
        return slot < length ? start + slot : skip;
    }
};
static_assert(sizeof(Rows) == 88, "`Rows` must match `RowsView` in Rust");

// A few lanes own each of the rows, round-robin.
extern "C" __global__ void count_shared(Rows whole, Rows part, Offset* count) {
    Offset found = 0;
    for (Offset row = thread_index() / lanes_per_row; row < part.pattern.rows; row += Offset(gridDim.x) * block_size / lanes_per_row) {
        const Offset start = part.pattern.offsets[row], length = part.pattern.length(row);
        for (Offset k = threadIdx.x % lanes_per_row; k < length; k += lanes_per_row) found += whole.find(row, part.id_at(start + k), k) != skip;
    }
    found = sum_lanes(found);
    if (lane_index() == 0) atomicAdd(count, found);
}

// A few lanes own a row.
extern "C" __global__ void add_rows(Rows sum, Scalar* __restrict__ values, Scalar alpha, Rows a, const Scalar* __restrict__ of_a, Scalar beta, Rows b,
                                    const Scalar* __restrict__ of_b) {
    const Offset row = thread_index() / lanes_per_row;
    if (row >= sum.pattern.rows) return;
    const Offset start = sum.pattern.offsets[row], length = sum.pattern.length(row);
    for (Offset k = threadIdx.x % lanes_per_row; k < length; k += lanes_per_row) {
        const GlobalOrdinal id = sum.id_at(start + k);
        const Offset i = a.find(row, id, k), j = b.find(row, id, k);
        values[start + k] = add(multiply(alpha, i == skip ? Scalar{} : of_a[i]), multiply(beta, j == skip ? Scalar{} : of_b[j]));
    }
}
