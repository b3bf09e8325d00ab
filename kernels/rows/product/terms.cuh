// What the kernels of a product of two matrices share.
#pragma once
#include "common.cuh"

// Small blocks leave a multiprocessor as soon as their rows are done.
constexpr unsigned threads = 64;

// The right factor's rows that each row of the product takes.
struct Terms {
    Pattern middles, right;
};
static_assert(sizeof(Terms) == 48, "`Terms` must match `TermsView` in Rust");

template <class T>
__device__ __forceinline__ T* dynamic_shared() {
    extern __shared__ double2 shared_memory[];
    return reinterpret_cast<T*>(shared_memory);
}
