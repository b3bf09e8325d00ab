// Copies the stored cell rows that go to the border. A few lanes own one. Either pair of arrays
// may be null.
#include "assembly/cells.cuh"

constexpr int lanes_per_export = 8;

extern "C" __global__ void pack_exports(const Export* exports, Offset count, const Scalar* matrices, const Scalar* vectors,
                                        Scalar* packed_values, Scalar* packed_loads) {
    const Offset k = thread_index() / lanes_per_export;
    const int lane = threadIdx.x % lanes_per_export;
    if (k >= count) return;
    const Export own = exports[k];
    for (Offset j = lane; matrices && j < own.width; j += lanes_per_export) {
        packed_values[own.destination + j] = matrices[own.first_value + j];
    }
    if (vectors && lane == 0) packed_loads[k] = vectors[own.load];
}
