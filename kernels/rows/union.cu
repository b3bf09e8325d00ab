// The union of two patterns. A thread owns a row.
#include "common.cuh"

// Calls `visit(column, is_added, entry)` for the row's columns in ascending order, where `entry` counts in `added`.
// The columns of `old` from `first_ghost` on have their new numbers in `ghosts`.
template <class Visit>
__device__ void merge_row(Pattern old, Offset first_ghost, const LocalOrdinal* ghosts, Pattern added, Offset row, Visit visit) {
    const Offset old_end = old.offsets[row + 1], added_end = added.offsets[row + 1];
    for (Offset k = old.offsets[row], entry = added.offsets[row]; k < old_end || entry < added_end;) {
        LocalOrdinal of_old = k < old_end ? old.columns[k] : absent;
        if (k < old_end && of_old >= first_ghost) of_old = ghosts[of_old - first_ghost];
        const LocalOrdinal of_added = entry < added_end ? added.columns[entry] : absent;
        visit(lesser(of_old, of_added), of_added <= of_old, entry);
        k += of_old <= of_added;
        entry += of_added <= of_old;
    }
}

extern "C" __global__ void count_union(Pattern old, Offset first_ghost, const LocalOrdinal* ghosts, Pattern added,
                                       Offset* counts) {
    const Offset row = thread_index();
    if (row >= old.rows) return;
    Offset count = 0;
    merge_row(old, first_ghost, ghosts, added, row, [&](LocalOrdinal, bool, Offset) { ++count; });
    counts[row] = count;
}

extern "C" __global__ void list_union(Pattern old, Offset first_ghost, const LocalOrdinal* ghosts, Pattern added,
                                      const Offset* offsets, LocalOrdinal* columns, Offset* positions) {
    const Offset row = thread_index();
    if (row >= old.rows) return;
    Offset place = offsets[row];
    merge_row(old, first_ghost, ghosts, added, row, [&](LocalOrdinal column, bool is_added, Offset entry) {
        if (is_added) positions[entry] = place;
        columns[place++] = column;
    });
}
