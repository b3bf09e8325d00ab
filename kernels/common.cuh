// What the library's own kernels share. It is not public.
#pragma once

#include "sparsemble.cuh"

using namespace sparsemble;

constexpr unsigned whole_warp = ~0u;

// The block size of `Grid::covering`.
constexpr int block_size = 256;

// Compressed rows, with ascending columns.
struct Pattern {
    const Offset* __restrict__ offsets;
    const LocalOrdinal* __restrict__ columns;
    Offset rows;

    __device__ LocalOrdinal length(Offset row) const { return LocalOrdinal(offsets[row + 1] - offsets[row]); }
};
static_assert(sizeof(Pattern) == 24, "`Pattern` must match `PatternView` in Rust");

template <class T>
__device__ __forceinline__ constexpr T lesser(T a, T b) { return b < a ? b : a; }
template <class T>
__device__ __forceinline__ constexpr T greater(T a, T b) { return a < b ? b : a; }

__device__ __forceinline__ unsigned lane_index() { return threadIdx.x % warp_size; }

// The calling thread's group of `lanes` neighbouring lanes.
template <int lanes>
__device__ __forceinline__ unsigned group_mask() { return whole_warp >> (warp_size - lanes) << lane_index() / lanes * lanes; }

// A sum that the compiler may not fuse with a multiplication before it, so that it rounds as the
// host's does.
__device__ __forceinline__ float add(float a, float b) { return __fadd_rn(a, b); }
__device__ __forceinline__ double add(double a, double b) { return __dadd_rn(a, b); }
template <class Real>
__device__ __forceinline__ Complex<Real> add(Complex<Real> a, Complex<Real> b) {
    return {add(a.re, b.re), add(a.im, b.im)};
}

// The same for a product.
__device__ __forceinline__ float multiply(float a, float b) { return __fmul_rn(a, b); }
__device__ __forceinline__ double multiply(double a, double b) { return __dmul_rn(a, b); }
template <class Real>
__device__ __forceinline__ Complex<Real> multiply(Complex<Real> a, Complex<Real> b) {
    return {add(multiply(a.re, b.re), -multiply(a.im, b.im)), add(multiply(a.re, b.im), multiply(a.im, b.re))};
}

template <class Real>
__device__ __forceinline__ Real conjugate(Real a) { return a; }
template <class Real>
__device__ __forceinline__ Complex<Real> conjugate(Complex<Real> a) { return {a.re, -a.im}; }

template <class Real>
__device__ __forceinline__ Complex<double> widen(Real a) { return {double(a), 0}; }
template <class Real>
__device__ __forceinline__ Complex<double> widen(Complex<Real> a) { return {double(a.re), double(a.im)}; }

template <class Real>
__device__ __forceinline__ double modulus(Real a) { return fabs(double(a)); }
// As `Scalar::modulus` in Rust, since no two libraries round `hypot` alike.
template <class Real>
__device__ __forceinline__ double modulus(Complex<Real> a) {
    const double rough = add(modulus(a.re), modulus(a.im));
    const double scale = rough > 0x1p400 ? 0x1p-600 : rough < 0x1p-400 ? 0x1p600 : 1;
    const double re = multiply(double(a.re), scale), im = multiply(double(a.im), scale);
    return sqrt(add(multiply(re, re), multiply(im, im))) / scale;
}

// For exponents from -1023 to 1023.
__device__ __forceinline__ double power_of_two(int exponent) {
    return __hiloint2double(exponent == -1023 ? 1 << 19 : (exponent + 1023) << 20, 0);
}

// Moves the slice of `rest` in one bin to the bin's sum. Adding `rounder` rounds to the bin's unit, and
// leaves the slice in the low bits.
__device__ __forceinline__ void cut_slice(long long& bin, double& rest, double rounder) {
    const double rounded = add(rest, rounder);
    bin += __double_as_longlong(rounded) - __double_as_longlong(rounder);
    rest = add(rest, -add(rounded, -rounder));
}

// The value of the lane whose number differs in the bits of `mask`.
template <class T>
__device__ __forceinline__ T from_partner(T value, int mask) { return __shfl_xor_sync(whole_warp, value, mask); }
template <class Real>
__device__ __forceinline__ Complex<Real> from_partner(Complex<Real> value, int mask) {
    return {from_partner(value.re, mask), from_partner(value.im, mask)};
}

// The value of one lane of this group of `lanes`.
template <int lanes, class T>
__device__ __forceinline__ T from_lane(T value, int lane) { return __shfl_sync(whole_warp, value, lane, lanes); }
template <int lanes, class Real>
__device__ __forceinline__ Complex<Real> from_lane(Complex<Real> value, int lane) {
    return {from_lane<lanes>(value.re, lane), from_lane<lanes>(value.im, lane)};
}

// Combines the values of each group of `lanes` neighbouring lanes. The whole warp must call it.
template <int lanes = warp_size, class T, class Combine>
__device__ __forceinline__ T combine_lanes(T value, Combine combine) {
#pragma unroll
    for (int mask = lanes / 2; mask > 0; mask /= 2) value = combine(value, from_partner(value, mask));
    return value;
}

template <int lanes = warp_size, class T>
__device__ __forceinline__ T sum_lanes(T value) {
    return combine_lanes<lanes>(value, [](T a, T b) { return a + b; });
}

template <int lanes = warp_size, class T>
__device__ __forceinline__ T max_lanes(T value) {
    return combine_lanes<lanes>(value, [](T a, T b) { return greater(a, b); });
}

// The sum of the values of this lane and those before it in its group. All `callers` must call it.
template <int lanes = warp_size, class T>
__device__ __forceinline__ T running_sum_lanes(T value, unsigned callers = whole_warp) {
#pragma unroll
    for (int distance = 1; distance < lanes; distance *= 2) {
        const T before = __shfl_up_sync(callers, value, distance, lanes);
        if (threadIdx.x % lanes >= distance) value += before;
    }
    return value;
}

// The first lane whose `end` is above `item`, or else the last. The ends must ascend. The whole warp
// must call it.
template <class T>
__device__ __forceinline__ unsigned first_lane_above(T end, T item) {
    unsigned lane = 0;
#pragma unroll
    for (unsigned half = warp_size / 2; half > 0; half /= 2) {
        if (from_lane<warp_size>(end, lane + half - 1) <= item) lane += half;
    }
    return lane;
}

// A store of something that will not be read soon, and so should not displace what will.
template <class T>
__device__ __forceinline__ void store_once(T* place, T value) { __stcs(place, value); }
template <class Real>
__device__ __forceinline__ void store_once(Complex<Real>* place, Complex<Real> value) { *place = value; }

// A load of something that the kernel never writes.
template <class T>
__device__ __forceinline__ T load_constant(const T* place) { return __ldg(place); }
template <class Real>
__device__ __forceinline__ Complex<Real> load_constant(const Complex<Real>* place) { return {__ldg(&place->re), __ldg(&place->im)}; }

// The same for something that is read once, and so should stay out of the first-level cache.
template <class T>
__device__ __forceinline__ T load_once(const T* place) { return load_constant(place); }
#if __CUDA_ARCH__ >= 750
__device__ __forceinline__ double load_once(const double* place) {
    double value;
    asm("ld.global.nc.L1::no_allocate.f64 %0, [%1];" : "=d"(value) : "l"(place));
    return value;
}
__device__ __forceinline__ unsigned load_once(const unsigned* place) {
    unsigned value;
    asm("ld.global.nc.L1::no_allocate.u32 %0, [%1];" : "=r"(value) : "l"(place));
    return value;
}
__device__ __forceinline__ float load_once(const float* place) { return __uint_as_float(load_once(reinterpret_cast<const unsigned*>(place))); }
#endif

// A load that has the second-level cache fetch the whole 128-byte line, on GPUs that support it.
template <class T>
__device__ __forceinline__ T load_with_line(const T* place) { return *place; }
#if __CUDA_ARCH__ >= 750
__device__ __forceinline__ double load_with_line(const double* place) {
    double value;
    asm volatile("ld.global.nc.L2::128B.f64 %0, [%1];" : "=d"(value) : "l"(place));
    return value;
}
#endif

__device__ __forceinline__ void prefetch(const void* place) { asm volatile("prefetch.global.L1 [%0];" ::"l"(place)); }

constexpr unsigned line_bytes = 128;
__device__ __forceinline__ void prefetch_to_second_level(const void* place) { asm volatile("prefetch.global.L2 [%0];" ::"l"(place)); }

// Raises `*highest` to `value`. Reading it first avoids nearly all of the atomics.
template <class T>
__device__ __forceinline__ void raise_to(T* highest, T value) {
    if (*const_cast<volatile T*>(highest) < value) atomicMax(highest, value);
}

// One comparison of a bitonic network: `order(low, high)` must move the lesser item of two places
// down. Returns false for this and all later pairs past the end.
template <class Order>
__device__ __forceinline__ bool order_pair(Offset count, Offset run, Offset distance, Offset pair, Order order) {
    const Offset low = 2 * pair - (pair & (distance - 1));
    // The missing items past the end act as if they were the greatest.
    if (const Offset high = low ^ (distance == run ? 2 * run - 1 : distance); high < count) order(low, high);
    return low < count;
}

// That `order`, for an array.
template <class T, class Less>
__device__ __forceinline__ auto exchanging(T* items, Less less) {
    return [=](Offset low, Offset high) {
        const T a = items[low], b = items[high];
        if (less(b, a)) items[low] = b, items[high] = a;
    };
}

// Sorts any number of places with a bitonic network. The whole block must call it.
template <class Order>
__device__ void sort_places_in_block(Offset count, Order order) {
    for (Offset run = 1; run < count; run *= 2) {
        for (Offset distance = run; distance > 0; distance /= 2) {
            __syncthreads();
            for (Offset pair = threadIdx.x; order_pair(count, run, distance, pair, order);) pair += blockDim.x;
        }
    }
    __syncthreads();
}

template <class T, class Less>
__device__ void sort_in_block(T* items, Offset count, Less less) { sort_places_in_block(count, exchanging(items, less)); }

// Calls `use(position, item)` for this thread's share of `items`: `count` of them, a block apart.
// All are loaded first, since one load in flight per thread does not saturate the memory.
template <int count, class T, class Use>
__device__ __forceinline__ void for_own_items(const T* __restrict__ items, Offset length, Use use) {
    const Offset first = Offset(blockIdx.x) * block_size * count + threadIdx.x;
    T own[count];
#pragma unroll
    for (int k = 0; k < count; ++k) {
        if (first + k * block_size < length) own[k] = items[first + k * block_size];
    }
#pragma unroll
    for (int k = 0; k < count; ++k) {
        if (first + k * block_size < length) use(first + k * block_size, own[k]);
    }
}
