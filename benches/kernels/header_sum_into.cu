// A user's kernel that adds stored cell matrices through sparsemble.cuh, with LANES threads to a cell.

#include "sparsemble.cuh"

using namespace sparsemble;

#define SUM_INTO(ordinals, Ordinal, LANES)                                                                      \
    extern "C" __global__ void ordinals##_##LANES(Offset threads, MatrixView<> matrix, const Ordinal* unknowns, \
                                                  const double* cell_matrices) {                                \
        if (thread_index() >= threads) return;                                                                  \
        const Offset cell = thread_index() / LANES;                                                             \
        const Ordinal* ids = unknowns + cell * CELL_SIZE;                                                       \
        const double* values = cell_matrices + cell * CELL_SIZE * CELL_SIZE;                                    \
        matrix.sum_into_cell_##ordinals<LANES>(ids, CELL_SIZE, ids, CELL_SIZE, values);                         \
    }

#define MAPPINGS(ordinals, Ordinal) \
    SUM_INTO(ordinals, Ordinal, 1)  \
    SUM_INTO(ordinals, Ordinal, 4)  \
    SUM_INTO(ordinals, Ordinal, 8)  \
    SUM_INTO(ordinals, Ordinal, 16) \
    SUM_INTO(ordinals, Ordinal, 32)

MAPPINGS(local, LocalOrdinal)
MAPPINGS(global, GlobalOrdinal)
