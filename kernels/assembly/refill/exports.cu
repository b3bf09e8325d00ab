// Copies the stored cell rows that go to the border into their message, or out of its reply. A few
// lanes own one. Either pair of arrays may be null.
#include "assembly/plan/plan.cuh"

constexpr int lanes_per_export = 8;

extern "C" __global__ void copy_exports(const Export* exports, Offset count, Scalar* matrices, Scalar* vectors, Scalar* packed_values,
                                        Scalar* packed_loads, unsigned packs) {
    const Offset k = thread_index() / lanes_per_export;
    const int lane = threadIdx.x % lanes_per_export;
    if (k >= count) return;
    const auto copy = [&](Scalar& stored, Scalar& packed) { packs ? packed = stored : stored = packed; };
    const Export own = exports[k];
    for (Offset j = lane; matrices && j < own.width; j += lanes_per_export) copy(matrices[own.first_value + j], packed_values[own.destination + j]);
    if (vectors && lane == 0) copy(vectors[own.load], packed_loads[k]);
}
