// Arrays that the caller has on the GPU. A thread owns one item.
#include "sparsemble.cuh"

using namespace sparsemble;

#ifndef INTEGER
#define INTEGER int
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
