// What the kernels of multigrid share. Each does the arithmetic of its twin on the host, in the same order.
#pragma once

#include "common.cuh"

// The rows of a node, and the vectors of the near-null space.
#ifndef NODE_SIZE
#define NODE_SIZE 2
#endif
#ifndef VECTORS
#define VECTORS 3
#endif
constexpr int node_size = NODE_SIZE, vectors = VECTORS;
constexpr bool is_scalar_problem = node_size == 1 && vectors == 1;

// The grades of couplings; see `aggregates` in Rust.
using Grade = unsigned char;
constexpr Grade ignored = 0, weak = 1, least_strong = 2;

__device__ __forceinline__ GlobalOrdinal scrambled(GlobalOrdinal id) {
    GlobalOrdinal bits = id + 0x9e3779b97f4a7c15ull;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ull;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebull;
    return bits ^ bits >> 31;
}

__device__ __forceinline__ Scalar scaled(Scalar value, double factor) { return multiply(value, Scalar(factor)); }

__device__ __forceinline__ Scalar reciprocal(Scalar value) {
    const double inverse = 1 / modulus(value);
    return scaled(scaled(conjugate(value), inverse), inverse);
}

__device__ __forceinline__ double pivot_share(Scalar pivot, Scalar diagonal) { return fmax(modulus(pivot) / modulus(diagonal), 0.0); }

template <class Real>
__device__ __forceinline__ void set_parts(Real& value, double part) { value = Real(part); }
template <class Real>
__device__ __forceinline__ void set_parts(Complex<Real>& value, double part) { value = {Real(part), Real(part)}; }

// As `ExactSums` in Rust: terms that have been rounded by it add up exactly, and so in any order.
template <class T>
struct ExactSums {
    T rounder;

    __device__ explicit ExactSums(double bound) {
        set_parts(rounder, multiply(6.0, __longlong_as_double(__double_as_longlong(bound) & 0x7ff0000000000000ll)));
    }

    __device__ T rounded(T term) const { return add(add(term, rounder), -rounder); }
};

// The greatest value in a team of `lanes` neighbouring threads. Only that team must call it.
template <int lanes, class T>
__device__ __forceinline__ T max_of_team(T value) {
#pragma unroll
    for (int mask = lanes / 2; mask > 0; mask /= 2) value = greater(value, __shfl_xor_sync(group_mask<lanes>(), value, mask));
    return value;
}

template <int lanes, class T>
__device__ __forceinline__ T min_of_team(T value) { return ~max_of_team<lanes, T>(~value); }

template <int lanes, class T>
__device__ __forceinline__ T sum_of_team(T value) {
#pragma unroll
    for (int mask = lanes / 2; mask > 0; mask /= 2) value += __shfl_xor_sync(group_mask<lanes>(), value, mask);
    return value;
}
template <int lanes, class Real>
__device__ __forceinline__ Complex<Real> sum_of_team(Complex<Real> value) { return {sum_of_team<lanes>(value.re), sum_of_team<lanes>(value.im)}; }

// The rows of a node, which consist of full blocks.
struct BlockRow {
    Offset start, length;
    const Scalar* values;

    __device__ BlockRow(const Pattern& nodes, const Scalar* all_values, Offset node)
        : start(nodes.offsets[node]), length(nodes.length(node)), values(all_values + start * node_size * node_size) {}

    __device__ Scalar at(Offset block, int row, int column) const { return values[(row * length + block) * node_size + column]; }
};
