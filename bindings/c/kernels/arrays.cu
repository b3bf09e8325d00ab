// Arrays that the caller has on the GPU. A thread owns one item.
#include "sparsemble.cuh"

using namespace sparsemble;

#ifndef INTEGER
#define INTEGER int
#endif
#ifndef FROM
#define FROM short
#define TO double
#endif

extern "C" __global__ void copy_words(const unsigned* from, Offset count, unsigned* to) {
    if (thread_index() < count) to[thread_index()] = from[thread_index()];
}

// Widens ids, unless `wide` is null, and keeps the complement of the first position with one below -1.
extern "C" __global__ void widen_ids(const INTEGER* ids, Offset count, GlobalOrdinal* wide, Offset* first_bad) {
    const Offset k = thread_index();
    if (k >= count) return;
    const long long id = ids[k] == static_cast<INTEGER>(-1) ? -1 : static_cast<long long>(ids[k]);
    if (id < -1) atomicMax(first_bad, ~k);
    if (wide) wide[k] = id;
}

constexpr int DIMENSIONS = 4;

// Negative strides wrap around.
struct Axes {
    Offset extents[DIMENSIONS], strides[DIMENSIONS];
};

// A complex item has two parts of the type FROM or TO, and any other has one.
extern "C" __global__ void copy_strided(const FROM* from, Offset from_parts, Axes axes, Offset count, TO* to, Offset to_parts) {
    const Offset k = thread_index();
    if (k >= count) return;
    Offset rest = k, position = 0;
    for (int axis = DIMENSIONS - 1; axis >= 0; --axis) {
        if (axes.extents[axis] == 1) continue;
        position += rest % axes.extents[axis] * axes.strides[axis];
        rest /= axes.extents[axis];
    }
    const FROM* item = from + position * from_parts;
    for (Offset part = 0; part < to_parts; ++part) to[k * to_parts + part] = static_cast<TO>(part < from_parts ? item[part] : 0);
}
