// The values of a product of two matrices, on a pattern that is known.
#include "common.cuh"

// Rows whose columns need not ascend. Their values are `own` and then `received`.
struct Factor {
    Pattern pattern;
    const Scalar* own;
    Offset own_count;
    const Scalar* received;

    __device__ Scalar value(Offset entry) const { return entry < own_count ? own[entry] : received[entry - own_count]; }
};
static_assert(sizeof(Factor) == 48, "`Factor` must match `FactorView` in Rust");

// A team of `2^lane_bits` lanes owns a row. It takes the left entries one after the other, and
// shares out the right row of each. The columns of that row differ, so no two lanes meet.
extern "C" __global__ void multiply_rows(Factor left, const Offset* entries, unsigned conjugates_left, Factor right, Pattern pattern,
                                         Scalar* values, unsigned lane_bits) {
    const Offset row = thread_index() >> lane_bits;
    if (row >= pattern.rows) return;
    const unsigned lanes = 1u << lane_bits, lane = threadIdx.x & (lanes - 1);
    const unsigned team = whole_warp >> (warp_size - lanes) << (lane_index() - lane);
    const LocalOrdinal* columns = pattern.columns + pattern.offsets[row];
    const LocalOrdinal length = pattern.length(row);
    Scalar* sums = values + pattern.offsets[row];

    for (Offset k = lane; k < length; k += lanes) sums[k] = Scalar{};
    for (Offset term = left.pattern.offsets[row]; term < left.pattern.offsets[row + 1]; ++term) {
        const Scalar stored = left.value(entries ? entries[term] : term);
        const Scalar a = conjugates_left ? conjugate(stored) : stored;
        const Offset middle = left.pattern.columns[term], end = right.pattern.offsets[middle + 1];
        __syncwarp(team);
        for (Offset entry = right.pattern.offsets[middle] + lane; entry < end; entry += lanes) {
            Scalar& sum = sums[find_rel_offset(columns, length, right.pattern.columns[entry], length, true)];
            sum = add(sum, multiply(a, right.value(entry)));
        }
    }
}

// A thread owns a listed value.
extern "C" __global__ void pick(const Scalar* values, const Offset* entries, Offset count, Scalar* picked) {
    if (const Offset k = thread_index(); k < count) picked[k] = values[entries[k]];
}
