// Sums that do not depend on the order of their terms; `binned.rs` explains them. Blocks stride over
// the arrays, and each leaves one result in host memory.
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

    __device__ void raise_top(int new_top) {
        const int shift = new_top - top;
        low = shift == 0 ? low : shift == 1 ? middle : shift == 2 ? high : 0;
        middle = shift == 0 ? middle : shift == 1 ? high : 0;
        high = shift == 0 ? high : 0;
        top = new_top;
    }

    __device__ __forceinline__ void add_terms(const double (&terms)[items_at_once]) {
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
        const double scale = power_of_two(1023 - (top + 1) * bin_bits + exponent_shift + 1);
#pragma unroll
        for (const double term : terms) {
            double rest = multiply(term, scale);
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
    const int lane = threadIdx.x;
    if (lane < 4) result[lane] = lane == 0 ? sum.top : lane == 1 ? sum.high : lane == 2 ? sum.middle : sum.low;
}

// In the order of Rust's `Terms`.
enum Kind : Offset { real_parts, imaginary_parts, real_products, imaginary_products, moduli, squares, weighted_squares };

struct List {
    Kind kind;
    const Scalar* x;
    // The second array, or the weights.
    const void* other;
    double factor;
};
static_assert(sizeof(List) == 32, "`List` must match `List` in Rust");

constexpr int lists_at_once = 16;

struct Lists {
    List lists[lists_at_once];
};

constexpr bool is_complex = sizeof(Scalar) > alignof(Scalar);

__device__ __forceinline__ double real_product(Complex<double> x, Complex<double> y) {
    return is_complex ? add(multiply(x.re, y.re), multiply(x.im, y.im)) : multiply(x.re, y.re);
}

__device__ __forceinline__ Complex<double> scaled(Complex<double> x, double factor) {
    return {multiply(x.re, factor), multiply(x.im, factor)};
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

// Neighbouring blocks take the same positions of `count` lists, so an array that is in several comes
// from memory once.
extern "C" __global__ void __launch_bounds__(block_size, 4) sums(Lists all, Offset count, Offset length, Word* results) {
    __shared__ BinnedSum of_warps[warps];
    const unsigned number = blockIdx.x % unsigned(count), block = blockIdx.x / unsigned(count), blocks = gridDim.x / unsigned(count);
    List list = all.lists[0];
#pragma unroll
    for (int k = 1; k < lists_at_once; ++k) {
        if (k == number) list = all.lists[k];
    }
    const auto x = [&](Offset k) { return widen(load_constant(list.x + k)); };
    const auto y = [&](Offset k) { return widen(load_constant(static_cast<const Scalar*>(list.other) + k)); };
    const auto square = [&](Complex<double> value) { return real_product(scaled(value, list.factor), scaled(value, list.factor)); };
    BinnedSum sum[1] = {};
    const Share share{block, blocks, length};

    if (list.kind == real_products) share.add_to(sum, [&](int, Offset k) { return real_product(x(k), y(k)); });
    if (list.kind == squares) share.add_to(sum, [&](int, Offset k) { return square(x(k)); });
    if (list.kind == weighted_squares) {
        const double* weights = static_cast<const double*>(list.other);
        share.add_to(sum, [&](int, Offset k) { return square(scaled(x(k), load_constant(weights + k))); });
    }
    if (list.kind == moduli) share.add_to(sum, [&](int, Offset k) { return modulus(load_constant(list.x + k)); });
    if (list.kind == real_parts) share.add_to(sum, [&](int, Offset k) { return x(k).re; });
    if constexpr (is_complex) {
        if (list.kind == imaginary_parts) share.add_to(sum, [&](int, Offset k) { return x(k).im; });
        if (list.kind == imaginary_products) share.add_to(sum, [&](int, Offset k) { return real_product(x(k), {y(k).im, -y(k).re}); });
    }
    store_block_sum(sum[0], of_warps, results + 4 * (Offset(number) * blocks + block));
}

// The same for three lists of `real_products`, which each thread takes together.
extern "C" __global__ void __launch_bounds__(block_size, 2) three_dots(Lists all, Offset, Offset length, Word* results) {
    __shared__ BinnedSum of_warps[3][warps];
    BinnedSum own[3] = {};
    Share{blockIdx.x, gridDim.x, length}.add_to(own, [&](int number, Offset k) {
        const List& list = all.lists[number];
        return real_product(widen(load_constant(list.x + k)), widen(load_constant(static_cast<const Scalar*>(list.other) + k)));
    });
#pragma unroll
    for (int number = 0; number < 3; ++number) {
        store_block_sum(own[number], of_warps[number], results + 4 * (Offset(number) * gridDim.x + blockIdx.x));
    }
}

// The bits of the greatest modulus that each block sees.
extern "C" __global__ void largest(const Scalar* __restrict__ x, Offset length, Word* results) {
    __shared__ Word of_warps[warps];
    Word own = 0;
#pragma unroll 8
    for (Offset k = thread_index(); k < length; k += Offset(gridDim.x) * block_size) {
        own = greater(own, __double_as_longlong(modulus(x[k])) & Word(~0ull >> 1));
    }
    own = max_lanes(own);
    if (threadIdx.x % warp_size == 0) of_warps[threadIdx.x / warp_size] = own;
    __syncthreads();
    if (threadIdx.x >= warp_size) return;
    own = max_lanes<warps>(of_warps[threadIdx.x % warps]);
    if (threadIdx.x == 0) results[blockIdx.x] = own;
}
