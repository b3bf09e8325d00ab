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
    const LocalOrdinal end = level.starts[run + 1];
#pragma unroll 4
    for (LocalOrdinal k = level.starts[run]; k < end; ++k) {
        const Term term = level.terms[k];
        const Scalar* const source = term.source < own_count ? own + term.source : received + (term.source - own_count);
        sum = add(sum, multiply(weights[term.weight], *source));
    }
    *place = finishes ? add(before, sum) : sum;
}
