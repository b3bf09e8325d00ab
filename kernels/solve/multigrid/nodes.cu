// The pattern of a matrix's nodes, and what their ghosts send back.
#include "common.cuh"

// A warp owns a node. Unless its rows consist of full, aligned blocks, it sets `has_failed`.
extern "C" __global__ void list_neighbours(Pattern rows, unsigned size, Offset* offsets, LocalOrdinal* neighbours, unsigned* has_failed) {
    const Offset node = thread_index() / warp_size, first_row = node * size;
    if (first_row >= rows.rows) return;
    const Offset start = rows.offsets[first_row], length = rows.length(first_row), first_block = start / (size * size);
    bool fits = length % size == 0;
    for (unsigned row = 1; row < size; ++row) fits &= rows.length(first_row + row) == length;

    for (Offset block = lane_index(); fits && block * size < length; block += warp_size) {
        const LocalOrdinal* columns = rows.columns + start + block * size;
        const LocalOrdinal neighbour = columns[0] / size, first = neighbour * size;
        // Columns ascend strictly, so the ends of a run tell all.
        for (unsigned row = 0; row < size; ++row) fits &= columns[row * length] == first && columns[row * length + size - 1] == first + size - 1;
        neighbours[first_block + block] = neighbour;
    }
    if (lane_index() == 0) offsets[node + 1] = first_block + length / size;
    if (!fits) *has_failed = 1;
}

// A thread owns an offer.
extern "C" __global__ void raise_items(const LocalOrdinal* places, const unsigned long long* offers, Offset count, unsigned long long* items) {
    if (const Offset k = thread_index(); k < count) atomicMax(items + places[k], offers[k]);
}
