// The adjoint of assembly: each cell reads the entries that it contributes to.
#include "assembly/plan/plan.cuh"

constexpr int lanes_per_row = 8;

// A few lanes own a row of blocks.
extern "C" __global__ void read_matrices(Plan plan, const Scalar* __restrict__ values, Scalar* __restrict__ matrices) {
    const Row row = plan.row(thread_index() / lanes_per_row);
    Offset position = 0;
    for (LocalOrdinal member = row.start; member < row.end; ++member) {
        const CellRow at = plan.shape.locate(plan.members[member]);
        const Offset width = Offset(at.width) * block;
        Scalar* to = matrices + at.first_value * block * block;
        for (Offset j = threadIdx.x % lanes_per_row; j < width; j += lanes_per_row) {
            const LocalOrdinal slot = read_slot(plan.slots + row.first_slot, row.is_wide(), position + j / block);
            for (Offset i = 0; i < block; ++i) {
                to[i * width + j] = slot == local_skip ? Scalar(0) : values[row.span.start + i * row.length + slot * block + j % block];
            }
        }
        position += slot_count(at.width, plan.usual_width);
    }
}

// A thread owns a scalar row.
extern "C" __global__ void read_vectors(Plan plan, const Scalar* __restrict__ loads, Scalar* __restrict__ vectors) {
    const unsigned part = thread_index() % block;
    const Row row = plan.row(thread_index() / block, true, part, 1);
    for (LocalOrdinal member = row.start; member < row.end; ++member) vectors[Offset(plan.members[member]) * block + part] = loads[row.unknown];
}
