// An order for the rows in which those that share cells come close together. Clusters grow from
// evenly spaced seeds, one layer of neighbours at a time.
#include "common.cuh"

constexpr unsigned char unreached = 255;

// A row with more neighbours than this passes on only the first, so that no thread runs long.
constexpr LocalOrdinal most_neighbours = 64;

struct Clusters {
    // For each row: its cluster, and the layer in which that reached it.
    LocalOrdinal* of_row;
    unsigned char* layers;
};
static_assert(sizeof(Clusters) == 16);

// A thread owns a row. One that no cluster reaches stays with the seed before it.
extern "C" __global__ void place_seeds(Clusters clusters, Offset rows, Offset spacing) {
    const Offset row = thread_index();
    if (row >= rows) return;
    clusters.of_row[row] = LocalOrdinal(row / spacing);
    clusters.layers[row] = row % spacing == 0 ? 0 : unreached;
}

// A thread owns a row. Clusters race for a row that several reach at once; any of them will do.
extern "C" __global__ void grow(Clusters clusters, Pattern pattern, unsigned layer) {
    const Offset row = thread_index();
    if (row >= pattern.rows || clusters.layers[row] != layer) return;
    const LocalOrdinal* neighbours = pattern.columns + pattern.offsets[row];
    const LocalOrdinal count = lesser(pattern.length(row), most_neighbours), cluster = clusters.of_row[row];
    constexpr int ahead = 8;
    for (LocalOrdinal first = 0; first < count; first += ahead) {
        LocalOrdinal fresh[ahead];
#pragma unroll
        for (int k = 0; k < ahead; ++k) {
            const LocalOrdinal other = first + k < count ? neighbours[first + k] : local_skip;
            fresh[k] = other < pattern.rows && clusters.layers[other] == unreached ? other : local_skip;
        }
#pragma unroll
        for (int k = 0; k < ahead; ++k) {
            if (fresh[k] != local_skip) clusters.layers[fresh[k]] = layer + 1, clusters.of_row[fresh[k]] = cluster;
        }
    }
}
