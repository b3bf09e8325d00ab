// One level of planned weighted sums. A thread owns one run of terms, and adds them in order.
#include "common.cuh"

// The positions of a source and of its weight, aligned so that one load fetches both.
struct alignas(2 * sizeof(LocalOrdinal)) Term {
    LocalOrdinal source, weight;
};

// The first `finishing_runs` add to their targets. The others give a partial sum each.
struct Level {
    const LocalOrdinal* __restrict__ starts;
    const Term* __restrict__ terms;
    const Offset* __restrict__ targets;
    Offset finishing_runs, runs;
};
static_assert(sizeof(Level) == 40, "`Level` must match `LevelView` in Rust");

// The terms whose loads are in flight together. Most sums have no more.
constexpr int batch = 4;

extern "C" __global__ void add_runs(Level level, const Scalar* __restrict__ weights, const Scalar* __restrict__ own,
                                    Offset own_count, const Scalar* __restrict__ received, Scalar* __restrict__ into,
                                    Scalar* __restrict__ partial_sums) {
    const Offset run = thread_index();
    if (run >= level.runs) return;

    // The target is loaded first, so that it travels while the terms are added.
    const bool finishes = run < level.finishing_runs;
    Scalar* const place = finishes ? into + level.targets[run] : partial_sums + (run - level.finishing_runs);
    const Scalar before = finishes ? *place : Scalar(0);

    Scalar sum = 0;
    const Offset end = level.starts[run + 1];
    for (Offset first = level.starts[run]; first < end; first += batch) {
        // Places past the end repeat the last term, so that no load waits for a branch.
        Term terms[batch];
        Scalar products[batch];
#pragma unroll
        for (int k = 0; k < batch; ++k) terms[k] = level.terms[lesser(first + k, end - 1)];
#pragma unroll
        for (int k = 0; k < batch; ++k) {
            const LocalOrdinal source = terms[k].source;
            products[k] = multiply(weights[terms[k].weight], *(source < own_count ? own + source : received + (source - own_count)));
        }
#pragma unroll
        for (int k = 0; k < batch; ++k) {
            if (first + k < end) sum = add(sum, products[k]);
        }
    }
    *place = finishes ? add(before, sum) : sum;
}
