// The scheme of Kokkos Kernels' sumIntoValues, written anew: search the row for each contribution, and add it with
// an atomic. Kernels are named SOURCE_SEARCH_SHARE, where a thread takes SHARE consecutive contributions of a cell.

#include "baseline.cuh"
#include "tetrahedron.cuh"

using Search = int(const unsigned*, int, unsigned);

// Adds `count` values to one row. As in Kokkos Kernels, the entry after the last hit is tried first.
template <Search search, int count>
__device__ void sum_into(Graph graph, unsigned row, const unsigned* wanted, const double* terms, double* values) {
    const Index start = graph.offsets[row];
    const int length = graph.offsets[row + 1] - start;
    const unsigned* columns = graph.columns + start;
    int place = length;
    for (int j = 0; j < count; ++j, ++place) {
        if (place == length || columns[place] != wanted[j]) place = search(columns, length, wanted[j]);
        atomicAdd(&values[start + place], terms[j]);
    }
}

template <Search search, int share>
__device__ void stored(Index threads, Graph graph, const unsigned* __restrict__ unknowns,
                       const double* __restrict__ cell_matrices, double* values) {
    constexpr int count = share < CELL_SIZE ? share : CELL_SIZE;
    if (thread_index() >= threads) return;
    const Index first = thread_index() * share;
    const unsigned* wanted = unknowns + first / (CELL_SIZE * CELL_SIZE) * CELL_SIZE + first % CELL_SIZE;
    for (Index k = first; k < first + share; k += count) {
        sum_into<search, count>(graph, unknowns[k / CELL_SIZE], wanted, cell_matrices + k, values);
    }
}

// As `stored`, with the Laplace matrix of a tetrahedron computed in place.
template <Search search, int share>
__device__ void laplace(Index threads, Graph graph, const unsigned* __restrict__ nodes,
                        const double* __restrict__ points, double* values) {
    constexpr int count = share < 4 ? share : 4;
    if (thread_index() >= threads) return;
    const Index first = thread_index() * share;
    const unsigned* cell = nodes + first / 16 * 4;
    const Tetrahedron tetrahedron(cell, points);
    for (int k = 0; k < share; k += count) {
        const int row = (first + k) / 4 % 4, column = first % 4;
        double terms[count];
        for (int j = 0; j < count; ++j) terms[j] = tetrahedron.laplace(row, column + j);
        sum_into<search, count>(graph, cell[row], cell + column, terms, values);
    }
}

// The points of `laplace` serve a single run of cells, whose first contribution is zero.
#define KERNEL(source, search, name, share)                                                                      \
    extern "C" __global__ void source##_##search##_##name(Index threads, const unsigned* unknowns, Index first, \
                                                          const Index* offsets, const unsigned* columns,        \
                                                          const double* data, double* values) {                 \
        source<search, share>(threads, {offsets, columns}, unknowns, data + first, values);                     \
    }

#define MAPPINGS(source, search)            \
    KERNEL(source, search, contribution, 1) \
    KERNEL(source, search, row, CELL_SIZE)  \
    KERNEL(source, search, cell, CELL_SIZE* CELL_SIZE)

MAPPINGS(stored, bisect)
MAPPINGS(stored, scan)
#if CELL_SIZE == 4
MAPPINGS(laplace, bisect)
MAPPINGS(laplace, scan)
#endif
