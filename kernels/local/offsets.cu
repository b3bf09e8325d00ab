// A caller's own row offsets. A thread owns a row.
#include "local/numbers.cuh"

#ifndef OFFSET
#define OFFSET u64
#endif
#ifndef INDEX
#define INDEX u32
#endif

// Finds the first row that ends before it starts. It stores `~row`, so that a maximum gives the least.
extern "C" __global__ void find_descent(const OFFSET* offsets, Offset rows, Offset* first) {
    if (const Offset row = thread_index(); row < rows && offsets[row + 1] < offsets[row]) raise_to(first, ~row);
}

extern "C" __global__ void mark_starts(const OFFSET* offsets, Offset rows, INDEX* row_of) {
    if (const Offset row = thread_index(); row < rows && offsets[row] < offsets[row + 1]) row_of[offsets[row]] = INDEX(row);
}
