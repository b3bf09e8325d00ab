// Products of compressed rows with a vector. `LANES` neighbouring threads own a row.
#include "common.cuh"

#ifndef LANES
#define LANES 8
#define TRANSPOSED true
#endif

constexpr int entries_per_lane = 4;

struct Matrix {
    const Offset* __restrict__ offsets;
    const LocalOrdinal* __restrict__ columns;
    const Scalar* __restrict__ values;
    // Where the values of a transposed pattern lie.
    const Offset* __restrict__ entries;
    Offset is_conjugate;

    __device__ Scalar value(Offset entry) const {
        if (!TRANSPOSED) return values[entry];
        return is_conjugate ? conjugate(values[entries[entry]]) : values[entries[entry]];
    }
};

struct Columns {
    Offset first, count;
};

struct Strided {
    Scalar* values;
    Offset stride;

    __device__ Scalar& operator[](Offset k) const { return values[k * stride]; }
};

// y = alpha A x + beta y, for `count` rows, listed or from `first_row` on, and a range of columns.
extern "C" __global__ void multiply(Matrix matrix, Offset first_row, Offset count, const LocalOrdinal* listed,
                                    Columns columns, Scalar alpha, Strided x, Scalar beta, Strided y) {
    const Offset k = thread_index() / LANES;
    const int lane = threadIdx.x % LANES;
    const Offset target = k >= count ? 0 : listed ? listed[k] : k;
    const Offset end = k < count ? matrix.offsets[first_row + target + 1] : 0;

    Scalar sum = 0;
    for (Offset entry = matrix.offsets[first_row + target] + lane; entry < end; entry += entries_per_lane * LANES) {
        LocalOrdinal column[entries_per_lane];
        Scalar value[entries_per_lane];
#pragma unroll
        for (int step = 0; step < entries_per_lane; ++step) {
            const bool exists = entry + step * LANES < end;
            column[step] = exists ? matrix.columns[entry + step * LANES] - LocalOrdinal(columns.first) : local_skip;
            value[step] = exists ? matrix.value(entry + step * LANES) : Scalar(0);
        }
#pragma unroll
        for (int step = 0; step < entries_per_lane; ++step) {
            if (column[step] < LocalOrdinal(columns.count)) sum += value[step] * x[column[step]];
        }
    }
    sum = alpha * sum_lanes<LANES>(sum);
    if (k < count && lane == 0) y[target] = beta == Scalar(0) ? sum : sum + beta * y[target];
}

extern "C" __global__ void sum_moduli(Matrix matrix, Offset first_row, Offset count, double* sums) {
    const Offset k = thread_index() / LANES;
    const Offset start = matrix.offsets[first_row + lesser(k, count)], end = matrix.offsets[first_row + lesser(k + 1, count)];
    double sum = 0;
    for (Offset entry = start + threadIdx.x % LANES; entry < end; entry += LANES) sum += modulus(matrix.value(entry));
    sum = sum_lanes<LANES>(sum);
    if (k < count && threadIdx.x % LANES == 0) sums[k] = sum;
}
