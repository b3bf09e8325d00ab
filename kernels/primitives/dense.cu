// Arithmetic on whole arrays. An update's thread owns one item; a total's threads stride over
// the array and each block leaves one partial result.
#include "common.cuh"

extern "C" __global__ void fill(Scalar* y, Offset length, Scalar value) {
    if (const Offset k = thread_index(); k < length) y[k] = value;
}

extern "C" __global__ void scale(Scalar* y, Offset length, Scalar alpha) {
    if (const Offset k = thread_index(); k < length) y[k] *= alpha;
}

template <class Real>
__device__ Real inverse(Real value) { return 1 / value; }

// Dividing twice by the modulus avoids the overflow of its square.
template <class Real>
__device__ Complex<Real> inverse(Complex<Real> value) {
    const double size = modulus(value);
    return {Real(value.re / size / size), Real(-value.im / size / size)};
}

extern "C" __global__ void reciprocal(Scalar* y, Offset length) {
    if (const Offset k = thread_index(); k < length) y[k] = inverse(y[k]);
}

extern "C" __global__ void reciprocal_of_nonzeros(Scalar* y, Offset length) {
    if (const Offset k = thread_index(); k < length && modulus(y[k]) != 0) y[k] = inverse(y[k]);
}

extern "C" __global__ void zero_within(Scalar* y, Offset length, double factor, const double* bounds) {
    if (const Offset k = thread_index(); k < length && modulus(y[k]) <= factor * bounds[k]) y[k] = Scalar(0);
}

extern "C" __global__ void moduli(double* y, Offset length, const Scalar* x) {
    if (const Offset k = thread_index(); k < length) y[k] = modulus(x[k]);
}

extern "C" __global__ void copy(Scalar* y, Offset length, const Scalar* x) {
    if (const Offset k = thread_index(); k < length) y[k] = x[k];
}

extern "C" __global__ void axpby(Scalar* y, Offset length, Scalar alpha, const Scalar* x, Scalar beta) {
    if (const Offset k = thread_index(); k < length) y[k] = beta == Scalar(0) ? alpha * x[k] : alpha * x[k] + beta * y[k];
}

extern "C" __global__ void product(Scalar* y, Offset length, const Scalar* a, const Scalar* b) {
    if (const Offset k = thread_index(); k < length) y[k] = a[k] * b[k];
}

using Total = Complex<double>;

struct Plus {
    __device__ Total operator()(Total a, Total b) const { return a + b; }
};

// Joins the totals of a block's threads. The whole block must call it.
template <class Join>
__device__ __forceinline__ void join_block(Total own, Total* block_total, Join join) {
    __shared__ Total of_warps[block_size / warp_size];
    own = combine_lanes(own, join);
    if (threadIdx.x % warp_size == 0) of_warps[threadIdx.x / warp_size] = own;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int warp = 1; warp < block_size / warp_size; ++warp) own = join(own, of_warps[warp]);
    *block_total = own;
}

template <class Term, class Join = Plus>
__device__ __forceinline__ void total(Offset length, Total* block_totals, Term term, Join join = {}) {
    Total own = 0;
#pragma unroll 4
    for (Offset k = thread_index(); k < length; k += Offset(gridDim.x) * block_size) own = join(own, term(k));
    join_block(own, block_totals + blockIdx.x, join);
}

template <class Real>
__device__ Total conjugate_product(Real x, Real y) { return double(x) * y; }
template <class Real>
__device__ Total conjugate_product(Complex<Real> x, Complex<Real> y) { return widen(conjugate(x)) * widen(y); }

extern "C" __global__ void total_sum(const Scalar* x, Offset length, Total* totals) {
    total(length, totals, [&](Offset k) { return widen(x[k]); });
}

extern "C" __global__ void total_dot(const Scalar* x, Offset length, Total* totals, const Scalar* y) {
    total(length, totals, [&](Offset k) { return conjugate_product(x[k], y[k]); });
}

extern "C" __global__ void total_moduli(const Scalar* x, Offset length, Total* totals) {
    total(length, totals, [&](Offset k) { return Total(modulus(x[k])); });
}

extern "C" __global__ void total_squares(const Scalar* x, Offset length, Total* totals, double scale) {
    total(length, totals, [&](Offset k) {
        const double re = scale * widen(x[k]).re, im = scale * widen(x[k]).im;
        return Total(re * re + im * im);
    });
}

extern "C" __global__ void total_largest(const Scalar* x, Offset length, Total* totals) {
    const auto larger_or_nan = [](Total a, Total b) { return a.re >= b.re || a.re != a.re ? a : b; };
    total(length, totals, [&](Offset k) { return Total(modulus(x[k])); }, larger_or_nan);
}

constexpr int pairs_at_once = 4;

struct Pairs {
    const Scalar* arrays[pairs_at_once][2];
};
static_assert(sizeof(Pairs) == 16 * pairs_at_once, "`Pairs` must match `Pairs` in Rust");

// The dot products from number `first` on, of `count` in all. An array that is in several pairs
// comes from memory once and then from the cache.
extern "C" __global__ void dots(Pairs pairs, Offset length, Total* totals, Offset first, Offset count) {
    Total own[pairs_at_once] = {};
    for (Offset k = thread_index(); k < length; k += Offset(gridDim.x) * block_size) {
#pragma unroll
        for (int pair = 0; pair < pairs_at_once; ++pair) {
            if (first + pair < count) own[pair] += conjugate_product(pairs.arrays[pair][0][k], pairs.arrays[pair][1][k]);
        }
    }
#pragma unroll
    for (int pair = 0; pair < pairs_at_once; ++pair) {
        if (first + pair < count) join_block(own[pair], totals + blockIdx.x * count + first + pair, Plus{});
        __syncthreads();
    }
}
