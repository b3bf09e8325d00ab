// Small repairs of the restriction and the coarse matrix; see `solve::multigrid::transfer` in Rust. A thread owns a value.
#include "common.cuh"

extern "C" __global__ void conjugate_all(Scalar* values, Offset count) {
    if (const Offset k = thread_index(); k < count) values[k] = conjugate(values[k]);
}

extern "C" __global__ void hold(Scalar* diagonal, const double* sizes, Offset rows, double negligible, double sign) {
    const Offset row = thread_index();
    if (row < rows && modulus(diagonal[row]) <= multiply(negligible, sizes[row])) diagonal[row] = Scalar(sizes[row] > 0 ? sign * sizes[row] : sign);
}
