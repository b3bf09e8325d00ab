// What a space tells multigrid; see `fem::multigrid` in Rust.
#include "sparsemble.cuh"

using namespace sparsemble;

// The translations and then the rotations. A thread owns a node.
extern "C" __global__ void rigid_motions(const double* padded_points, const LocalOrdinal* first_rows, Offset nodes, Offset components, Offset rows,
                                         double* motions) {
    const Offset node = thread_index();
    if (node >= nodes || (first_rows && first_rows[node] == local_skip)) return;
    const double* point = padded_points + 4 * node;
    double* motion = motions + (first_rows ? first_rows[node] : node * components);
    for (Offset axis = 0; axis < components; ++axis, motion += rows) motion[axis] = 1;
    for (Offset j = 0; j < components; ++j) {
        for (Offset i = 0; i < j; ++i, motion += rows) motion[i] = -point[j], motion[j] = point[i];
    }
}

// In the other kernels a thread owns one node of one cell: a *corner*. Of a node's corners, the one with the greatest key is its origin.
struct Counts {
    Offset corners, nodes_of_cell, vertices_of_cell, block, components;
};

constexpr int most_parents = 8;

__device__ bool is_vertex(const Counts& counts) { return thread_index() % counts.nodes_of_cell < counts.vertices_of_cell; }

__device__ Offset key(const Counts& counts) { return Offset(is_vertex(counts)) << 63 | counts.block << 56 | thread_index(); }

// The vertices that this corner lies between, in ascending order. A collapsed cell has some several times.
struct Parents {
    LocalOrdinal nodes[most_parents];
    int count = 0;

    // `sets` has a bit for each vertex that a midpoint lies between.
    __device__ Parents(const LocalOrdinal* corners, const unsigned char* sets, const Counts& counts) {
        const Offset place = thread_index() % counts.nodes_of_cell;
        for (unsigned set = is_vertex(counts) ? 1u << place : sets[place - counts.vertices_of_cell]; set != 0; set &= set - 1) {
            const LocalOrdinal node = corners[thread_index() - place + __ffs(set) - 1];
            int k = count++;
            for (; k > 0 && nodes[k - 1] > node; --k) nodes[k] = nodes[k - 1];
            nodes[k] = node;
        }
    }

    __device__ bool ends_run(int k) const { return k + 1 == count || nodes[k + 1] != nodes[k]; }
};

extern "C" __global__ void find_origins(const LocalOrdinal* corners, const unsigned char*, Counts counts, Offset* origins) {
    if (thread_index() < counts.corners) atomicMax(origins + corners[thread_index()], key(counts));
}

extern "C" __global__ void count_parents(const LocalOrdinal* corners, const unsigned char* sets, Counts counts, const Offset* origins,
                                         LocalOrdinal* vertex_marks, Offset* lengths) {
    if (thread_index() >= counts.corners || origins[corners[thread_index()]] != key(counts)) return;
    const Offset node = corners[thread_index()];
    const Parents parents(corners, sets, counts);
    Offset length = 0;
    for (int k = 0; k < parents.count; ++k) length += parents.ends_run(k);
    for (Offset component = 0; component < counts.components; ++component) lengths[node * counts.components + component] = length;
    vertex_marks[node] = is_vertex(counts);
}

extern "C" __global__ void list_parents(const LocalOrdinal* corners, const unsigned char* sets, Counts counts, const Offset* origins,
                                        const LocalOrdinal* numbers, const Offset* offsets, GlobalOrdinal* columns, double* values,
                                        LocalOrdinal* first_rows) {
    if (thread_index() >= counts.corners || origins[corners[thread_index()]] != key(counts)) return;
    const Offset node = corners[thread_index()];
    const Parents parents(corners, sets, counts);
    Offset entry = offsets[node * counts.components];
    for (Offset component = 0; component < counts.components; ++component) {
        for (int k = 0, first = 0; k < parents.count; ++k) {
            if (!parents.ends_run(k)) continue;
            columns[entry] = numbers[parents.nodes[k]] * counts.components + component;
            values[entry++] = double(k + 1 - first) / parents.count;
            first = k + 1;
        }
    }
    first_rows[node] = is_vertex(counts) ? LocalOrdinal(numbers[node] * counts.components) : local_skip;
}
