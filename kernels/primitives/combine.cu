// Merging imported values into a vector. A thread owns one position, in every column.
#include "common.cuh"

// As Rust's `CombineMode`.
enum Mode : unsigned { sum, replace, abs_max };

__device__ Scalar combine(Mode mode, Scalar stored, Scalar value) {
    if (mode == sum) return stored + value;
    if (mode == replace) return value;
    const double old_size = modulus(stored), new_size = modulus(value);
    return Scalar(old_size >= new_size || old_size != old_size ? old_size : new_size);
}

extern "C" __global__ void unpack(const Scalar* packed, const LocalOrdinal* positions, Offset count, Mode mode,
                                  Scalar* into, Offset height, Offset width) {
    const Offset k = thread_index();
    if (k >= count) return;
    for (Offset column = 0; column < width; ++column) {
        Scalar& stored = into[column * height + positions[k]];
        stored = combine(mode, stored, packed[k * width + column]);
    }
}
