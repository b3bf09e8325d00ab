// Passes over a matrix that treat each row by itself. A thread owns a row, unless a kernel says otherwise.
#include "common.cuh"

extern "C" __global__ void find_diagonal(Pattern pattern, MapView row_map, MapView column_map, LocalOrdinal* positions) {
    const Offset row = thread_index();
    if (row >= pattern.rows) return;
    const LocalOrdinal length = pattern.length(row), wanted = column_map.global_to_local(row_map.local_to_global(row));
    const LocalOrdinal position = find_rel_offset(pattern.columns + pattern.offsets[row], length, wanted, length / 2, true);
    positions[row] = position < length ? position : absent;
}

extern "C" __global__ void mark_reaching(Pattern pattern, Offset first_column, LocalOrdinal* marks) {
    const Offset row = thread_index();
    if (row >= pattern.rows) return;
    marks[row] = pattern.length(row) > 0 && pattern.columns[pattern.offsets[row + 1] - 1] >= first_column ? absent : 0;
}

extern "C" __global__ void copy_diagonal(Pattern pattern, const LocalOrdinal* positions, const Scalar* values,
                                         Scalar* diagonal) {
    const Offset row = thread_index();
    if (row < pattern.rows) diagonal[row] = positions[row] == absent ? Scalar(0) : values[pattern.offsets[row] + positions[row]];
}

extern "C" __global__ void replace_diagonal(Pattern pattern, const LocalOrdinal* positions, Scalar* values,
                                            const Scalar* diagonal) {
    const Offset row = thread_index();
    if (row < pattern.rows && positions[row] != absent) values[pattern.offsets[row] + positions[row]] = diagonal[row];
}

constexpr int lanes_per_scaled_row = 8;

// A group of lanes owns a row.
template <class Factor>
__device__ void scale(Pattern pattern, Scalar* values, Factor factor) {
    const Offset row = thread_index() / lanes_per_scaled_row;
    if (row >= pattern.rows) return;
    const Offset start = pattern.offsets[row] + threadIdx.x % lanes_per_scaled_row, end = pattern.offsets[row + 1];
    for (Offset entry = start; entry < end; entry += lanes_per_scaled_row) values[entry] = multiply(values[entry], factor(row, entry));
}

extern "C" __global__ void scale_rows(Pattern pattern, Scalar* values, const Scalar* factors) {
    scale(pattern, values, [&](Offset row, Offset) { return factors[row]; });
}

extern "C" __global__ void scale_columns(Pattern pattern, Scalar* values, const Scalar* owned, Offset owned_count,
                                         const Scalar* ghosts) {
    scale(pattern, values, [&](Offset, Offset entry) {
        const LocalOrdinal column = pattern.columns[entry];
        return column < owned_count ? owned[column] : ghosts[column - owned_count];
    });
}

struct Marks {
    const unsigned char *rows, *columns;
    // Null unless the diagonal entries of marked rows are to be flagged.
    const LocalOrdinal* diagonal;
};
static_assert(sizeof(Marks) == 24, "`Marks` must match `MarksView` in Rust");

// Set in the position of a marked row's diagonal entry.
constexpr Offset on_diagonal = Offset(1) << 63;

extern "C" __global__ void count_marked(Pattern pattern, Marks marks, Offset* counts) {
    const Offset row = thread_index();
    if (row >= pattern.rows) return;
    Offset count = 0;
    for (Offset entry = pattern.offsets[row]; entry < pattern.offsets[row + 1]; ++entry) {
        count += marks.rows[row] || marks.columns[pattern.columns[entry]];
    }
    counts[row] = count;
}

extern "C" __global__ void list_marked(Pattern pattern, Marks marks, const Offset* marked_offsets,
                                       LocalOrdinal* marked_columns, Offset* positions) {
    const Offset row = thread_index();
    if (row >= pattern.rows) return;
    const Offset start = pattern.offsets[row], end_of_list = marked_offsets[row + 1];
    for (Offset entry = start, place = marked_offsets[row]; place < end_of_list; ++entry) {
        const LocalOrdinal column = pattern.columns[entry];
        if (!marks.rows[row] && !marks.columns[column]) continue;
        const bool is_flagged = marks.rows[row] && marks.diagonal && entry == start + marks.diagonal[row];
        marked_columns[place] = column;
        positions[place++] = is_flagged ? entry | on_diagonal : entry;
    }
}

__device__ Scalar kept(Scalar diagonal) { return diagonal == Scalar(0) ? Scalar(1) : diagonal; }

constexpr int taken_per_thread = 4;

// A thread owns a few listed entries, a block apart. It loads them all before it stores any, since
// one load in flight per thread does not saturate the memory.
extern "C" __global__ void take(const Offset* __restrict__ positions, Offset count, int keeps_diagonal,
                                Scalar new_diagonal, Scalar* __restrict__ values, Scalar* __restrict__ taken) {
    const Offset first = Offset(blockIdx.x) * block_size * taken_per_thread + threadIdx.x;
    Offset position[taken_per_thread];
    Scalar old[taken_per_thread];
#pragma unroll
    for (int k = 0; k < taken_per_thread; ++k) {
        if (first + k * block_size < count) position[k] = positions[first + k * block_size];
    }
#pragma unroll
    for (int k = 0; k < taken_per_thread; ++k) {
        if (first + k * block_size < count) old[k] = values[position[k] & ~on_diagonal];
    }
#pragma unroll
    for (int k = 0; k < taken_per_thread; ++k) {
        if (first + k * block_size >= count) return;
        const Scalar diagonal = keeps_diagonal ? kept(old[k]) : new_diagonal;
        taken[first + k * block_size] = old[k];
        values[position[k] & ~on_diagonal] = position[k] & on_diagonal ? diagonal : Scalar(0);
    }
}

struct Census {
    unsigned long long taken, present, other_diagonals;
};
static_assert(sizeof(Census) == 24, "`Census` must match `Census` in Rust");

// A thread owns listed entries a grid apart. Any number of threads will do.
extern "C" __global__ void census(const Offset* positions, Offset count, const Scalar* values, const Scalar* taken,
                                  Census* total) {
    Census own{};
    for (Offset k = thread_index(); k < count; k += Offset(gridDim.x) * blockDim.x) {
        const Scalar value = values[positions[k] & ~on_diagonal];
        if (positions[k] & on_diagonal) {
            own.other_diagonals += !(value == kept(taken[k]));
        } else {
            own.taken += !(taken[k] == Scalar(0));
            own.present += !(value == Scalar(0));
        }
    }
    own = {sum_lanes(own.taken), sum_lanes(own.present), sum_lanes(own.other_diagonals)};
    if (lane_index() > 0) return;
    atomicAdd(&total->taken, own.taken);
    atomicAdd(&total->present, own.present);
    atomicAdd(&total->other_diagonals, own.other_diagonals);
}

// A thread owns one listed row, in all columns of the vectors, which have `length` values in all.
extern "C" __global__ void scale_by_diagonal(Pattern pattern, const LocalOrdinal* diagonal, const Scalar* values,
                                             const LocalOrdinal* rows, Offset count, const Scalar* x, Scalar* y,
                                             Offset length) {
    if (thread_index() >= count) return;
    const Offset row = rows[thread_index()];
    const Scalar factor = kept(values[pattern.offsets[row] + diagonal[row]]);
    for (Offset k = row; k < length; k += pattern.rows) y[k] = multiply(factor, x[k]);
}
