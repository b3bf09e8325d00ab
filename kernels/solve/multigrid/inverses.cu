// The inverse of the coarsest matrix, with the bits of `inverses::invert` in Rust. Each pivot depends on the last, so one
// block does it all, and its steps cost barriers in place of launches.
#include "solve/multigrid/multigrid.cuh"

#ifndef MOST_ROWS
#define MOST_ROWS 256
#endif
constexpr int most_rows = MOST_ROWS, threads = 1024, columns_per_lane = most_rows / warp_size;
static_assert(most_rows <= threads && most_rows % warp_size == 0);

// Below every `pivot_share`.
constexpr double eliminated = -1;

// The first row with the greatest share. The whole warp must call it.
__device__ int best_row(const double* shares, int size) {
    int row = 0;
    double best = eliminated;
    for (int other = lane_index(); other < size; other += warp_size) {
        if (shares[other] > best) row = other, best = shares[other];
    }
    return min_of_team<warp_size>(unsigned(best == max_lanes(best) ? row : size));
}

// Calls `use(n, j)` for this lane's `n`th column `j`.
template <class Use>
__device__ __forceinline__ void for_own_columns(int size, Use use) {
#pragma unroll
    for (int n = 0; n < columns_per_lane; ++n) {
        if (const int j = n * warp_size + lane_index(); j < size) use(n, j);
    }
}

// A warp owns a row. It loads all of it first, so that the loads overlap.
__device__ void eliminate(Scalar* matrix, int size, int k, const Scalar* pivot_row, const Scalar* factors) {
    Scalar pivots[columns_per_lane], entries[columns_per_lane];
    for_own_columns(size, [&](int n, int j) { pivots[n] = pivot_row[j]; });
    for (int i = threadIdx.x / warp_size; i < size; i += threads / warp_size) {
        Scalar *row = matrix + i * size, factor = factors[i];
        for_own_columns(size, [&](int n, int j) { entries[n] = j == k ? Scalar(0) : row[j]; });
        for_own_columns(size, [&](int n, int j) { row[j] = i == k ? pivots[n] : add(entries[n], -multiply(factor, pivots[n])); });
    }
}

// Between the eliminations, a thread looks after one unknown.
extern "C" __global__ void __launch_bounds__(threads, 1) invert_dense(Scalar* matrix, int size, double negligible) {
    __shared__ Scalar diagonal[most_rows], pivot_row[most_rows], factors[most_rows];
    __shared__ double shares[most_rows];
    const int own = threadIdx.x;
    bool is_waiting = own < size;
    if (is_waiting) diagonal[own] = matrix[own * size + own];
    for (int step = 0; step < size; ++step) {
        if (own < size) shares[own] = is_waiting ? pivot_share(matrix[own * size + own], diagonal[own]) : eliminated;
        __syncthreads();
        const int k = best_row(shares, size);
        if (own < size) {
            const Scalar inverse = reciprocal(shares[k] > negligible ? matrix[k * size + k] : diagonal[k]);
            pivot_row[own] = own == k ? inverse : multiply(matrix[k * size + own], inverse);
            factors[own] = matrix[own * size + k];
        }
        is_waiting &= own != k;
        __syncthreads();
        eliminate(matrix, size, k, pivot_row, factors);
        __syncthreads();
    }
}
