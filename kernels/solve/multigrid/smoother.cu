// The inverse node blocks, and the steps of the smoother; see `solve::multigrid::smoother` in Rust.
#include "solve/multigrid/multigrid.cuh"

// As `inverses::invert` in Rust.
__device__ void invert(Scalar (&matrix)[node_size][node_size], double negligible) {
    Scalar diagonal[node_size];
    bool is_done[node_size] = {};
    for (int k = 0; k < node_size; ++k) diagonal[k] = matrix[k][k];
    for (int step = 0; step < node_size; ++step) {
        int k = -1;
        double share = 0;
        for (int other = 0; other < node_size; ++other) {
            const double own = pivot_share(matrix[other][other], diagonal[other]);
            if (!is_done[other] && (k < 0 || own > share)) k = other, share = own;
        }
        is_done[k] = true;
        const Scalar inverse = reciprocal(share > negligible ? matrix[k][k] : diagonal[k]);
        for (int j = 0; j < node_size; ++j) matrix[k][j] = j == k ? inverse : multiply(matrix[k][j], inverse);
        for (int i = 0; i < node_size; ++i) {
            if (i == k) continue;
            const Scalar factor = matrix[i][k];
            matrix[i][k] = 0;
            for (int j = 0; j < node_size; ++j) matrix[i][j] = add(matrix[i][j], -multiply(factor, matrix[k][j]));
        }
    }
}

// A thread owns a node.
extern "C" __global__ void invert_blocks(Pattern rows, const LocalOrdinal* diagonals, const Scalar* values, MapView ids, double negligible,
                                         Scalar* inverses, Scalar* rough) {
    const Offset first_row = thread_index() * node_size;
    if (first_row >= rows.rows) return;
    const LocalOrdinal place = diagonals[first_row];
    Scalar block[node_size][node_size];
    for (int i = 0; i < node_size; ++i) {
        for (int j = 0; j < node_size; ++j) block[i][j] = place < rows.length(first_row) ? values[rows.offsets[first_row + i] + place + j] : Scalar(0);
        const double random = add(multiply(double(scrambled(ids.local_to_global(first_row + i)) >> 11), 0x1p-53), -0.5);
        rough[first_row + i] = Scalar(multiply(random, sqrt(modulus(block[i][i]))));
    }
    invert(block, negligible);
    for (int i = 0; i < node_size; ++i) {
        for (int j = 0; j < node_size; ++j) inverses[(first_row + i) * node_size + j] = block[i][j];
    }
}

// A thread owns a row. `product` and `x` may be null; see `Step` in Rust.
extern "C" __global__ void take_step(const Scalar* __restrict__ inverses, const Scalar* __restrict__ b, const Scalar* __restrict__ product, Offset rows,
                                     Scalar of_residual, Scalar of_step, Scalar* __restrict__ steps, Scalar* __restrict__ x) {
    const Offset row = thread_index(), first_row = row / node_size * node_size;
    if (row >= rows) return;
    const Scalar last_step = of_step == Scalar(0) ? Scalar(0) : steps[row], last_x = product ? x[row] : Scalar(0);
    Scalar sum = 0;
#pragma unroll
    for (int j = 0; j < node_size; ++j) {
        const Scalar residual = product ? add(b[first_row + j], -product[first_row + j]) : b[first_row + j];
        sum = add(sum, multiply(inverses[row * node_size + j], residual));
    }
    const Scalar step = add(multiply(of_residual, sum), multiply(of_step, last_step));
    steps[row] = step;
    if (x) x[row] = product ? add(last_x, step) : step;
}
