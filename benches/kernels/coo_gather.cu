// The scheme of PETSc's MatSetValuesCOO, written anew: a thread per entry sums the contributions
// permutation[starts[entry]] to permutation[starts[entry + 1] - 1]. Both maps are 64-bit, as PETSc's are.

#include "baseline.cuh"

// AHEAD contributions are loaded before any is added, to have more loads in flight.
template <int AHEAD>
__device__ void gather(Index entries, const Index* __restrict__ starts, const Index* __restrict__ permutation,
                       const double* __restrict__ cell_matrices, double* __restrict__ values) {
    const Index entry = thread_index();
    if (entry >= entries) return;
    const Index end = starts[entry + 1];
    double sum = 0;
    for (Index k = starts[entry]; k < end; k += AHEAD) {
        double terms[AHEAD];
        for (int i = 0; i < AHEAD; ++i) terms[i] = k + i < end ? cell_matrices[permutation[k + i]] : 0;
        for (int i = 0; i < AHEAD; ++i) sum += terms[i];
    }
    values[entry] = sum;
}

#define GATHER(AHEAD)                                                                                       \
    extern "C" __global__ void gather_##AHEAD(Index entries, const Index* starts, const Index* permutation, \
                                              const double* cell_matrices, double* values) {                \
        gather<AHEAD>(entries, starts, permutation, cell_matrices, values);                                 \
    }

GATHER(1)
GATHER(2)
GATHER(4)

// The rest builds the maps by a counting sort, and is not timed.

__device__ Index entry_of(Graph graph, const unsigned* unknowns, Index contribution) {
    const unsigned row = unknowns[contribution / CELL_SIZE];
    const unsigned column = unknowns[contribution / (CELL_SIZE * CELL_SIZE) * CELL_SIZE + contribution % CELL_SIZE];
    const Index start = graph.offsets[row];
    return start + bisect(graph.columns + start, graph.offsets[row + 1] - start, column);
}

extern "C" __global__ void count(Index contributions, const unsigned* unknowns, Index, const Index* offsets,
                                 const unsigned* columns, Index* counts) {
    const Index k = thread_index();
    if (k < contributions) atomicAdd(&counts[entry_of({offsets, columns}, unknowns, k)], Index(1));
}

// A thread per row replaces its entries' counts by their running sums, from `row_starts[row]` on.
extern "C" __global__ void counts_to_ends(Index rows, const Index* offsets, const Index* row_starts, Index* counts) {
    const Index row = thread_index();
    if (row >= rows) return;
    Index end = row_starts[row];
    for (Index entry = offsets[row]; entry < offsets[row + 1]; ++entry) counts[entry] = end += counts[entry];
    if (row == rows - 1) counts[offsets[rows]] = end;
}

// Fills each entry's list from its end, which leaves the starts behind.
extern "C" __global__ void place(Index contributions, const unsigned* unknowns, Index first, const Index* offsets,
                                 const unsigned* columns, Index* ends, Index* permutation) {
    const Index k = thread_index();
    if (k >= contributions) return;
    permutation[atomicAdd(&ends[entry_of({offsets, columns}, unknowns, k)], ~Index(0)) - 1] = first + k;
}

// Ascending lists give neighbouring threads neighbouring addresses.
extern "C" __global__ void sort_lists(Index entries, const Index* starts, Index* permutation) {
    const Index entry = thread_index();
    if (entry >= entries) return;
    Index* list = permutation + starts[entry];
    const int length = starts[entry + 1] - starts[entry];
    for (int next = 1; next < length; ++next) {
        const Index contribution = list[next];
        int i = next;
        for (; i > 0 && list[i - 1] > contribution; --i) list[i] = list[i - 1];
        list[i] = contribution;
    }
}
