// The twins of `Hex::node` and `Hex::value` in `hex.rs`. A thread owns an item of the result.
#include "sparsemble.cuh"

using sparsemble::Offset;
using sparsemble::Scalar;

__device__ Offset node(Offset side, Offset cell, Offset corner) {
    const Offset x = cell % side + corner % 2, y = cell / side % side + corner / 2 % 2, z = cell / side / side + corner / 4;
    return x + (side + 1) * (y + (side + 1) * z);
}

extern "C" __global__ void triplets(Offset side, unsigned* rows, unsigned* columns, Scalar* values) {
    const Offset k = sparsemble::thread_index();
    if (k >= 64 * side * side * side) return;
    rows[k] = node(side, k / 64, k / 8 % 8);
    columns[k] = node(side, k / 64, k % 8);
    values[k] = Scalar(1 + k % 7);
}

extern "C" __global__ void cells(Offset side, sparsemble::GlobalOrdinal* nodes) {
    if (const Offset k = sparsemble::thread_index(); k < 8 * side * side * side) nodes[k] = node(side, k / 8, k % 8);
}
