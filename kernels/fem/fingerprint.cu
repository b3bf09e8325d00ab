// Fingerprints of vectors that stay on the GPU. Any number of threads will do.

using Word = unsigned long long;

// The finalizer of SplitMix64.
__device__ inline Word mixed(Word x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
}

// Numbers between 0.5 and 1.5 without a pattern.
extern "C" __global__ void fill_irregular(double* values, Word length, Word seed) {
    for (Word k = Word(blockIdx.x) * blockDim.x + threadIdx.x; k < length; k += Word(gridDim.x) * blockDim.x) {
        values[k] = 0.5 + double(mixed(k + mixed(seed))) * 0x1p-64;
    }
}

// Adds a hash of each word and its position. Integers add up alike in any order.
extern "C" __global__ void add_hashes(const Word* words, Word length, Word* sum) {
    Word own = 0;
    for (Word k = Word(blockIdx.x) * blockDim.x + threadIdx.x; k < length; k += Word(gridDim.x) * blockDim.x) {
        own += mixed(words[k] + mixed(k));
    }
    atomicAdd(sum, own);
}
