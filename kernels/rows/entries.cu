// Passes over a matrix that treat each row by itself. A thread owns a row, except in scaling.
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

template <class Factor>
__device__ void scale(Pattern pattern, Scalar* values, Factor factor) {
    const Offset row = thread_index() / lanes_per_scaled_row;
    if (row >= pattern.rows) return;
    const Offset start = pattern.offsets[row] + threadIdx.x % lanes_per_scaled_row, end = pattern.offsets[row + 1];
    for (Offset entry = start; entry < end; entry += lanes_per_scaled_row) values[entry] *= factor(row, entry);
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

struct Constraints {
    const unsigned char *rows, *columns;
    // Null unless marked rows keep their diagonal entry.
    const LocalOrdinal* diagonal;
};

extern "C" __global__ void count_eliminated(Pattern pattern, Constraints marked, Offset* counts) {
    const Offset row = thread_index();
    if (row >= pattern.rows) return;
    Offset count = 0;
    for (Offset entry = pattern.offsets[row]; entry < pattern.offsets[row + 1]; ++entry) {
        count += marked.columns[pattern.columns[entry]] != 0;
    }
    counts[row] = marked.rows[row] ? marked.diagonal != nullptr : count;
}

extern "C" __global__ void eliminate(Pattern pattern, Scalar* values, Constraints marked, const Offset* taken_offsets,
                                     LocalOrdinal* taken_columns, Scalar* taken_values) {
    const Offset row = thread_index();
    if (row >= pattern.rows) return;
    Offset place = taken_offsets[row];
    if (!marked.rows[row] && place == taken_offsets[row + 1]) return;

    for (Offset entry = pattern.offsets[row]; entry < pattern.offsets[row + 1]; ++entry) {
        const LocalOrdinal column = pattern.columns[entry];
        if (!marked.rows[row]) {
            if (!marked.columns[column]) continue;
            taken_columns[place] = column, taken_values[place++] = values[entry];
            values[entry] = 0;
        } else if (marked.diagonal && entry == pattern.offsets[row] + marked.diagonal[row]) {
            if (values[entry] == Scalar(0)) values[entry] = 1;
            taken_columns[place] = column, taken_values[place] = -values[entry];
        } else {
            values[entry] = 0;
        }
    }
}
