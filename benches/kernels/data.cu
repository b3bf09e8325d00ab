// The kernels around the measurements: inputs too large to upload, the copy behind the floor, and checks.

#include "baseline.cuh"

// The formula of `contribution` in assembly/check.rs.
extern "C" __global__ void cell_matrices(Index length, Index first, double* values) {
    const Index k = thread_index();
    if (k < length) values[k] = 1 + (unsigned(first + k) * 0x9E3779B1u >> 24);
}

// A key per contribution, with its row above its column.
extern "C" __global__ void triplet_keys(Index length, const unsigned* unknowns, Index first, int column_bits, Index* keys) {
    const Index k = thread_index();
    if (k >= length) return;
    const unsigned column = unknowns[k / (CELL_SIZE * CELL_SIZE) * CELL_SIZE + k % CELL_SIZE];
    keys[first + k] = Index(unknowns[k / CELL_SIZE]) << column_bits | column;
}

// A thread clears a pair. `values` may end in half of one.
extern "C" __global__ void clear(Index pairs, Index length, double* values) {
    const Index k = thread_index();
    if (2 * k + 1 < length)
        reinterpret_cast<double2*>(values)[k] = {0, 0};
    else if (k < pairs)
        values[2 * k] = 0;
}

// A thread copies one pair.
extern "C" __global__ void copy(Index pairs, const double2* __restrict__ source, double2* __restrict__ target) {
    if (thread_index() < pairs) target[thread_index()] = source[thread_index()];
}

extern "C" __global__ void find_difference(Index length, const double* a, const double* b, unsigned* differs) {
    if (thread_index() < length && a[thread_index()] != b[thread_index()]) *differs = 1;
}

// The plainest SpMV, a thread per row, to check the baselines' values with.
extern "C" __global__ void multiply(Index rows, const Index* offsets, const unsigned* columns, const double* values,
                                    const double* x, double* y) {
    const Index row = thread_index();
    if (row >= rows) return;
    double sum = 0;
    for (Index entry = offsets[row]; entry < offsets[row + 1]; ++entry) sum += values[entry] * x[columns[entry]];
    y[row] = sum;
}
