// Copies listed values. A thread owns one.
#include "common.cuh"

extern "C" __global__ void pick(const Scalar* values, const Offset* entries, Offset count, Scalar* picked) {
    if (const Offset k = thread_index(); k < count) picked[k] = values[entries[k]];
}
