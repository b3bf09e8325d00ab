// Sums that do not depend on the order of their terms; `binned.rs` explains them.
#pragma once

#include "common.cuh"

using Word = long long;

// The items of each array that a thread has in flight.
constexpr int items_at_once = 4;
constexpr int warps = block_size / warp_size;

// As in `binned.rs`.
constexpr int bin_bits = 40, exponent_shift = 33, last_bin = 51, not_finite = last_bin + 3;

__device__ __forceinline__ int exponent_field(double term) { return __double2hiint(term) >> 20 & 0x7ff; }

struct BinnedSum {
    int top;
    Word high, middle, low;

    // The four words in which a sum is stored.
    __device__ Word word(int k) const { return k == 0 ? top : k == 1 ? high : k == 2 ? middle : low; }

    // The factor that takes the terms that fit the top bin to below two.
    __device__ double scale() const { return power_of_two(1023 - (top + 1) * bin_bits + exponent_shift + 1); }

    __device__ void raise_top(int new_top) {
        const int shift = new_top - top;
        low = shift == 0 ? low : shift == 1 ? middle : shift == 2 ? high : 0;
        middle = shift == 0 ? middle : shift == 1 ? high : 0;
        high = shift == 0 ? high : 0;
        top = new_top;
    }

    template <int count>
    __device__ __forceinline__ void add_terms(const double (&terms)[count]) {
        int field = 0;
#pragma unroll
        for (const double term : terms) field = greater(field, exponent_field(term));
        if (const int bin = (field + exponent_shift) / bin_bits; bin > top) raise_top(bin > last_bin ? not_finite : bin);
        if (top == not_finite) {
#pragma unroll
            for (const double term : terms) {
                if (exponent_field(term) == 0x7ff) high += term > 0, middle += term < 0, low += term != term;
            }
            return;
        }
#pragma unroll
        for (const double term : terms) {
            double rest = multiply(term, scale());
            cut_slice(high, rest, 0x1.8p14), cut_slice(middle, rest, 0x1.8p-26), cut_slice(low, rest, 0x1.8p-66);
        }
    }

    // Joins the sums of each group of `lanes`. The whole warp must call it.
    template <int lanes>
    __device__ __forceinline__ void join_lanes() {
        raise_top(max_lanes<lanes>(top));
        high = sum_lanes<lanes>(high), middle = sum_lanes<lanes>(middle), low = sum_lanes<lanes>(low);
    }
};

// Joins the sums of a block's threads, and stores four words. The whole block must call it.
__device__ __forceinline__ void store_block_sum(BinnedSum sum, BinnedSum (&of_warps)[warps], Word* result) {
    sum.join_lanes<warp_size>();
    if (threadIdx.x % warp_size == 0) of_warps[threadIdx.x / warp_size] = sum;
    __syncthreads();
    if (threadIdx.x >= warp_size) return;
    sum = of_warps[threadIdx.x % warps];
    sum.join_lanes<warps>();
    // Four lanes store a word each, so that the words cross the bus together.
    if (threadIdx.x < 4) result[threadIdx.x] = sum.word(threadIdx.x);
}

constexpr bool is_complex = sizeof(Scalar) > alignof(Scalar);

__device__ __forceinline__ double real_product(Complex<double> x, Complex<double> y) {
    return is_complex ? add(multiply(x.re, y.re), multiply(x.im, y.im)) : multiply(x.re, y.re);
}

// The positions that one of several blocks takes.
struct Share {
    unsigned block, blocks;
    Offset length;

    // Adds `term(list, position)` to each of `count` sums.
    template <int count, class Term>
    __device__ __forceinline__ void add_to(BinnedSum (&sums)[count], Term term) const {
        constexpr Offset step = block_size * items_at_once;
        for (Offset first = block * step + threadIdx.x; first < length; first += blocks * step) {
            double terms[count][items_at_once];
#pragma unroll
            for (int k = 0; k < items_at_once; ++k) {
#pragma unroll
                for (int list = 0; list < count; ++list) {
                    // Places past the end repeat the last item, so that no load waits for a branch.
                    const double value = term(list, lesser(first + k * block_size, length - 1));
                    terms[list][k] = first + k * block_size < length ? value : 0;
                }
            }
#pragma unroll
            for (int list = 0; list < count; ++list) sums[list].add_terms(terms[list]);
        }
    }
};
