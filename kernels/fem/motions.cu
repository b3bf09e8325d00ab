// The translations and rotations of a mesh's nodes, one after the other. A thread owns a node.
#include "sparsemble.cuh"

using namespace sparsemble;

// `first_rows` has `local_skip` for the nodes that are left out. `motions` starts as zeros.
extern "C" __global__ void rigid_motions(const double* padded_points, const LocalOrdinal* first_rows, Offset nodes, Offset components, Offset rows,
                                         double* motions) {
    const Offset node = thread_index();
    if (node >= nodes || first_rows[node] == local_skip) return;
    const double* point = padded_points + 4 * node;
    double* motion = motions + first_rows[node];
    for (Offset axis = 0; axis < components; ++axis, motion += rows) motion[axis] = 1;
    for (Offset j = 0; j < components; ++j) {
        for (Offset i = 0; i < j; ++i, motion += rows) motion[i] = -point[j], motion[j] = point[i];
    }
}
