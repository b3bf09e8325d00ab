// Arithmetic straight on a coordinate list. Without `x`, a product takes it to be all ones.
#include "local/coo/coo.cuh"

constexpr int entries_per_thread = 8;

struct Plus {
    __device__ __forceinline__ Scalar operator()(Scalar a, Scalar b) const { return a + b; }
};

// Where the rows ascend, a product is a reduction whose segments end wherever the row changes.
extern "C" __global__ void multiply_sorted(Entries entries, const Scalar* __restrict__ values, const Scalar* __restrict__ x,
                                           Scalar* __restrict__ y, Chunks chunks, Carries<Scalar> carries) {
    const auto advance = [&](Span& span, Offset k) {
        const bool goes_on = k + 1 < entries.count && entries.rows[k + 1] == entries.rows[k];
        span = {Offset(entries.rows[k]), k, k + 1 + goes_on};
    };
    const auto term = [&](Place at) { return x ? values[at.index] * x[entries.columns[at.index]] : values[at.index]; };
    fold_chunk<entries_per_thread>(chunks, Scalar(0), y, carries, advance, term, Plus{});
}

extern "C" __global__ void join_sorted(Scalar* y, Chunks chunks, Carries<Scalar> carries) {
    join_chunks(chunks, Scalar(0), y, carries, Plus{});
}

extern "C" __global__ void multiply_unsorted(Entries entries, const Scalar* values, const Scalar* __restrict__ x, Scalar* y) {
    for_own_items<entries_per_thread>(values, entries.count, [&](Offset k, Scalar value) {
        atomic_add(y + entries.rows[k], x ? value * x[entries.columns[k]] : value);
    });
}

// A thread owns an entry.
extern "C" __global__ void scale(Entries entries, Scalar* __restrict__ values, const Scalar* __restrict__ factors) {
    if (const Offset k = thread_index(); k < entries.count) values[k] *= factors[entries.rows[k]] * factors[entries.columns[k]];
}
