// Copying items of `words` words to and from listed positions. A thread owns one position.
#include "common.cuh"

template <class Word>
__device__ void pack(const Word* from, Offset height, Offset width, Offset words, const LocalOrdinal* positions,
                     Offset count, Word* packed) {
    const Offset k = thread_index();
    if (k >= count) return;
    const LocalOrdinal position = positions[k];
    for (Offset column = 0; column < width; ++column) {
        for (Offset word = 0; word < words; ++word) {
            packed[(k * width + column) * words + word] = position < height ? from[(column * height + position) * words + word] : 0;
        }
    }
}

template <class Word>
__device__ void put(const Word* items, Offset words, const LocalOrdinal* positions, Offset count, Word* into) {
    const Offset k = thread_index();
    if (k >= count) return;
    for (Offset word = 0; word < words; ++word) into[positions[k] * words + word] = items[k * words + word];
}

extern "C" __global__ void pack_32(const unsigned* from, Offset height, Offset width, Offset words,
                                   const LocalOrdinal* positions, Offset count, unsigned* packed) {
    pack(from, height, width, words, positions, count, packed);
}

extern "C" __global__ void pack_64(const Offset* from, Offset height, Offset width, Offset words,
                                   const LocalOrdinal* positions, Offset count, Offset* packed) {
    pack(from, height, width, words, positions, count, packed);
}

extern "C" __global__ void put_32(const unsigned* items, Offset words, const LocalOrdinal* positions, Offset count,
                                  unsigned* into) {
    put(items, words, positions, count, into);
}

extern "C" __global__ void put_64(const Offset* items, Offset words, const LocalOrdinal* positions, Offset count,
                                  Offset* into) {
    put(items, words, positions, count, into);
}

constexpr int ordinals_per_thread = 8;

// Positions of `count` or more share the last mark.
extern "C" __global__ void mark_named(const LocalOrdinal* positions, Offset length, Offset count, unsigned char* marks) {
    for_own_items<ordinals_per_thread>(positions, length, [&](Offset, LocalOrdinal position) { marks[lesser(Offset(position), count)] = 1; });
}

// Counts the marked ordinals, or without marks the absent ones, and lists as many of their
// positions as there is room for, in any order.
extern "C" __global__ void find_all(const LocalOrdinal* ordinals, Offset length, const unsigned char* marks,
                                    LocalOrdinal* found, Offset room, Offset* count) {
    for_own_items<ordinals_per_thread>(ordinals, length, [&](Offset k, LocalOrdinal ordinal) {
        if (marks ? ordinal >= absent || !marks[ordinal] : ordinal != absent) return;
        if (const Offset place = atomicAdd(count, Offset(1)); place < room) found[place] = LocalOrdinal(k);
    });
}
