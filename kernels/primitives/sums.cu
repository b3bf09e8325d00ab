// Sums and maxima of whole arrays. Blocks stride over the arrays, and each leaves one result in host
// memory.
#include "primitives/binned.cuh"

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

__device__ __forceinline__ Complex<double> scaled(Complex<double> x, double factor) {
    return {multiply(x.re, factor), multiply(x.im, factor)};
}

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
