// What the kernels of a product of two matrices share.
#pragma once
#include "common.cuh"

// Small blocks leave a multiprocessor as soon as their rows are done.
constexpr unsigned threads = 64;

// The places of each row's terms, and the right factor's row in each place.
struct Terms {
    Pattern places;
    const LocalOrdinal* __restrict__ middles;
    Pattern right;

    __device__ __forceinline__ LocalOrdinal middle(LocalOrdinal place) const { return middles ? middles[place] : place; }
};
static_assert(sizeof(Terms) == 56, "`Terms` must match `TermsView` in Rust");

template <class T>
__device__ __forceinline__ T* dynamic_shared() {
    extern __shared__ double2 shared_memory[];
    return reinterpret_cast<T*>(shared_memory);
}
