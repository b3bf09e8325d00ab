// What is scanned or reduced: stored or generated terms, with a stock operator or the user's.
#pragma once
#include "local/scan/fold.cuh"

#if !defined(ITEM) && !defined(HAS_USER_MONOID)
#define ITEM Scalar
#define COMBINE plus
#endif

// The user's names cannot clash with ours.
namespace user {
#ifdef HAS_USER_MONOID
#include "user_monoid.cuh"
static_assert(sizeof(Item) == ITEM_BYTES && alignof(Item) <= ITEM_ALIGNMENT, "`Item` does not match the type in Rust");
#else
using Item = ITEM;
__device__ __forceinline__ Item combine(Item a, Item b) { return COMBINE(a, b); }
#endif

#ifdef HAS_USER_TERMS
#include "user_terms.cuh"
static_assert(sizeof(Arguments) == ARGUMENT_BYTES, "the values given in Rust do not match the fields of `Arguments`");
#else
struct Arguments {
    const Item* items;
};
__device__ __forceinline__ Item term(const Arguments& stored, Place at) { return stored.items[at.index]; }
#endif
}  // namespace user

using user::Arguments;
using user::Item;

struct Combine {
    __device__ __forceinline__ Item operator()(Item a, Item b) const { return user::combine(a, b); }
};

// Combines, and raises the flag at its end if a sum has wrapped around. A store in the loop would be slow.
struct CheckedCombine {
    unsigned* overflow;
    bool has_wrapped = false;

    __device__ __forceinline__ Item operator()(Item a, Item b) {
#ifdef MAY_OVERFLOW
        has_wrapped |= overflows(a, b);
#endif
        return user::combine(a, b);
    }
    __device__ __forceinline__ ~CheckedCombine() {
        if (has_wrapped) *overflow = 1;
    }
};
