// The types of `local::Number`, under their Rust names, and their operators.
#pragma once

#include "common.cuh"

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using usize = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;

struct Flag {
    u8 byte;
};

// Integers wrap around, which signed ones may only do by way of unsigned ones.
template <class Integer>
__device__ __forceinline__ Integer plus(Integer a, Integer b) { return Integer(u64(a) + u64(b)); }
template <class Real>
__device__ __forceinline__ Complex<Real> plus(Complex<Real> a, Complex<Real> b) { return add(a, b); }
__device__ __forceinline__ f32 plus(f32 a, f32 b) { return add(a, b); }
__device__ __forceinline__ f64 plus(f64 a, f64 b) { return add(a, b); }
__device__ __forceinline__ Flag plus(Flag a, Flag b) { return {u8(a.byte | b.byte)}; }

// Whether the sum of two integers wraps around.
template <class Integer>
__device__ __forceinline__ bool overflows(Integer a, Integer b) { return b > Integer(0) ? plus(a, b) < a : plus(a, b) > a; }

// A NaN wins, which keeps these associative.
template <class T>
__device__ __forceinline__ T minimum(T a, T b) { return b < a || b != b ? b : a; }
template <class T>
__device__ __forceinline__ T maximum(T a, T b) { return a < b || b != b ? b : a; }
