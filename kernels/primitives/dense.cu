// Arithmetic on whole arrays, rounded as on the host. A thread owns one item.
#include "common.cuh"

extern "C" __global__ void fill(Scalar* y, Offset length, Scalar value) {
    if (const Offset k = thread_index(); k < length) y[k] = value;
}

extern "C" __global__ void scale(Scalar* y, Offset length, Scalar alpha) {
    if (const Offset k = thread_index(); k < length) y[k] = multiply(y[k], alpha);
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
    const Offset k = thread_index();
    if (k < length) y[k] = beta == Scalar(0) ? multiply(alpha, x[k]) : add(multiply(alpha, x[k]), multiply(beta, y[k]));
}

extern "C" __global__ void product(Scalar* y, Offset length, const Scalar* a, const Scalar* b) {
    if (const Offset k = thread_index(); k < length) y[k] = multiply(a[k], b[k]);
}

constexpr int multiples_at_once = 8;

template <class T>
struct Several {
    T items[multiples_at_once];
};

extern "C" __global__ void add_multiples(Scalar* y, Offset length, Several<Scalar> weights, Several<const Scalar*> arrays, Offset count) {
    const Offset k = thread_index();
    if (k >= length) return;
    Scalar sum = y[k], x[multiples_at_once];
#pragma unroll
    for (int j = 0; j < multiples_at_once; ++j) x[j] = j < count ? arrays.items[j][k] : Scalar(0);
#pragma unroll
    for (int j = 0; j < multiples_at_once; ++j) {
        if (j < count) sum = add(sum, multiply(weights.items[j], x[j]));
    }
    y[k] = sum;
}
