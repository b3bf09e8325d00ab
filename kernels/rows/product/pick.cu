// Copies runs of values. A thread owns one value, and finds its run by bisection.
#include "common.cuh"

extern "C" __global__ void pick(const Scalar* values, const Offset* origins, const Offset* starts, Offset runs, Scalar* picked, Offset count) {
    const Offset k = thread_index();
    if (k >= count) return;
    Offset run = 0;
    for (Offset span = runs; span > 1; span -= span / 2) {
        if (starts[run + span / 2] <= k) run += span / 2;
    }
    picked[k] = values[origins[run] + (k - starts[run])];
}
