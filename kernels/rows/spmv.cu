// Products of compressed rows with a vector. `LANES` neighbouring threads own a row.
#include "common.cuh"

#ifndef LANES
#define LANES 2
#define TRANSPOSED true
#define COUNT int
#endif

constexpr int entries_per_lane = 8, entries_per_step = entries_per_lane * warp_size;

// Holds the number of entries in a warp's rows.
using Count = COUNT;

struct Matrix {
    const Offset* __restrict__ offsets;
    const LocalOrdinal* __restrict__ columns;
    const Scalar* __restrict__ values;
    // Where the values of a transposed pattern lie.
    const Offset* __restrict__ entries;
    Offset is_conjugate;

    // With its entries counted from `first`, which spares each load its 64-bit arithmetic.
    __device__ Matrix from(Offset first) const {
        return {offsets, columns + first, TRANSPOSED ? values : values + first, entries + first, is_conjugate};
    }

    __device__ Scalar value(long long entry) const {
        if (!TRANSPOSED) return load_once(values + entry);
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

static_assert(sizeof(Matrix) == 40, "`Matrix` must match `MatrixArgument` in Rust");
static_assert(sizeof(Columns) == 16, "`Columns` must match `ColumnsArgument` in Rust");
static_assert(sizeof(Strided) == 16, "`Strided` must match `StridedArgument` in Rust");

// This thread's share of the sum over the entries `start` to `end`. The warp's rows must adjoin. It
// multiplies their entries as one list, so that its loads coalesce and no lane idles in a short row;
// then each row adds up its own. The whole warp must call it.
template <int lanes>
__device__ __forceinline__ Scalar sum_products(const Matrix& matrix, Offset start, Offset end, Columns columns, Strided x) {
    __shared__ Scalar of_warps[block_size / warp_size][entries_per_step];
    Scalar *products = of_warps[threadIdx.x / warp_size], sum = 0;
    const int lane = threadIdx.x % warp_size;
    const Offset origin = from_lane<warp_size>(start, 0);
    const Matrix list = matrix.from(origin);
    const Count own_end = end - origin, count = from_lane<warp_size>(own_end, warp_size - 1);
    Count own = Count(start - origin) + lane % lanes;
    for (Count first = 0; first < count; first += entries_per_step) {
        LocalOrdinal column[entries_per_lane];
        Scalar value[entries_per_lane];
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k) {
            const Count entry = first + k * warp_size + lane;
            column[k] = entry < count ? load_once(list.columns + entry) - LocalOrdinal(columns.first) : local_skip;
            value[k] = entry < count ? list.value(entry) : Scalar(0);
        }
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k) {
            value[k] = column[k] < LocalOrdinal(columns.count) ? value[k] * load_constant(&x[column[k]]) : Scalar(0);
        }
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k) products[k * warp_size + lane] = value[k];
        __syncwarp();
        for (const Count stop = lesser<Count>(own_end, first + entries_per_step); own < stop; own += lanes) sum += products[own - first];
        __syncwarp();
    }
    return sum;
}

__device__ __forceinline__ void update(Scalar& y, Scalar product, Scalar beta) { y = beta == Scalar(0) ? product : product + beta * y; }

// y = alpha A x + beta y, for `count` rows from `first_row` on and a range of columns.
extern "C" __global__ void multiply_range(Matrix matrix, Offset first_row, Offset count, Columns columns, Scalar alpha, Strided x,
                                          Scalar beta, Strided y) {
    const Offset k = thread_index() / LANES, *offsets = matrix.offsets + first_row;
    const Scalar share = sum_products<LANES>(matrix, offsets[lesser(k, count)], offsets[lesser(k + 1, count)], columns, x);
    const Scalar product = alpha * sum_lanes<LANES>(share);
    if (k < count && threadIdx.x % LANES == 0) update(y[k], product, beta);
}

// The same for listed rows, of which a warp owns one.
extern "C" __global__ void multiply_listed(Matrix matrix, const LocalOrdinal* rows, Offset count, Columns columns, Scalar alpha,
                                           Strided x, Scalar beta, Strided y) {
    if (thread_index() / warp_size >= count) return;
    const Offset row = rows[thread_index() / warp_size];
    const Scalar product = alpha * sum_lanes(sum_products<warp_size>(matrix, matrix.offsets[row], matrix.offsets[row + 1], columns, x));
    if (threadIdx.x % warp_size == 0) update(y[row], product, beta);
}

extern "C" __global__ void sum_moduli(Matrix matrix, Offset first_row, Offset count, double* sums) {
    const Offset k = thread_index() / LANES;
    const Offset start = matrix.offsets[first_row + lesser(k, count)], end = matrix.offsets[first_row + lesser(k + 1, count)];
    double sum = 0;
    for (Offset entry = start + threadIdx.x % LANES; entry < end; entry += LANES) sum += modulus(matrix.value(entry));
    sum = sum_lanes<LANES>(sum);
    if (k < count && threadIdx.x % LANES == 0) sums[k] = sum;
}

// The sum of a row's terms, which are not negative. Each is rounded to a whole fraction of the
// largest, so that their order changes no bit. The whole warp must call it.
template <class Term>
__device__ double sum_in_any_order(Offset start, Offset end, Term term) {
    constexpr double parts_of_largest = 1 << 30, least_normal = 2.2250738585072014e-308;
    const Offset first = start + threadIdx.x % LANES;
    double largest = least_normal;
    for (Offset entry = first; entry < end; entry += LANES) largest = fmax(largest, term(entry));
    for (int distance = 1; distance < LANES; distance *= 2) largest = fmax(largest, __shfl_xor_sync(~0u, largest, distance));
    long long parts = 0;
    for (Offset entry = first; entry < end; entry += LANES) parts += llrint(term(entry) / largest * parts_of_largest);
    return double(sum_lanes<LANES>(parts)) / parts_of_largest * largest;
}

// The sum of |a|, for each of `count` rows.
extern "C" __global__ void row_sizes(Matrix matrix, Offset count, double* sizes) {
    const Offset k = thread_index() / LANES;
    const Offset start = matrix.offsets[lesser(k, count)], end = matrix.offsets[lesser(k + 1, count)];
    const double sum = sum_in_any_order(start, end, [&](Offset entry) { return double(modulus(matrix.value(entry))); });
    if (k < count && threadIdx.x % LANES == 0) sizes[k] = sum;
}

// (1 + sqrt(length)) times the sum of |a| |x|, for each of `count` rows.
extern "C" __global__ void rounding_errors(Matrix matrix, Offset count, const Scalar* owned, Offset first_ghost, const Scalar* ghosts,
                                           double* errors) {
    const Offset k = thread_index() / LANES;
    const Offset start = matrix.offsets[lesser(k, count)], end = matrix.offsets[lesser(k + 1, count)];
    const double sum = sum_in_any_order(start, end, [&](Offset entry) {
        const Offset column = matrix.columns[entry];
        return double(modulus(matrix.value(entry))) * modulus(column < first_ghost ? owned[column] : ghosts[column - first_ghost]);
    });
    if (k < count && threadIdx.x % LANES == 0) errors[k] = (1 + sqrt(double(end - start))) * sum;
}
