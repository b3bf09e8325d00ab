// The smoothed prolongator; see `solve::multigrid::prolongator` in Rust. A team of threads owns a node.
#include "solve/multigrid/multigrid.cuh"

// As in Rust.
constexpr int lanes = vectors == 1 ? 8 : warp_size;
constexpr double most_lumped = 4;

struct Neighbourhood {
    Pattern nodes;
    const Grade* grades;
    const unsigned char* flat_marks;
    // The first coarse column of each node's aggregate, or `local_skip`.
    const LocalOrdinal* aggregates;

    __device__ bool is_flat(Offset node) const { return !is_scalar_problem && flat_marks[node]; }

    // Calls `use(aggregate)` for each aggregate that a node is coupled to, in ascending order.
    template <class Use>
    __device__ void for_aggregates(Offset node, Use use) const {
        if (is_flat(node)) return use(aggregates[node]);
        constexpr int kept = 4;
        const Offset first = nodes.offsets[node] + threadIdx.x % lanes, end = nodes.offsets[node + 1];
        const auto at = [&](Offset block) { return block < end && grades[block] != ignored ? aggregates[nodes.columns[block]] : local_skip; };
        LocalOrdinal own[kept];
#pragma unroll
        for (int k = 0; k < kept; ++k) own[k] = at(first + k * lanes);
        for (LocalOrdinal least = 0;;) {
            LocalOrdinal next = local_skip;
            const auto offer = [&](LocalOrdinal aggregate) { next = aggregate >= least ? lesser(next, aggregate) : next; };
#pragma unroll
            for (int k = 0; k < kept; ++k) offer(own[k]);
            for (Offset block = first + kept * lanes; block < end; block += lanes) offer(at(block));
            next = min_of_team<lanes>(next);
            if (next == local_skip) return;
            use(next);
            least = next + 1;
        }
    }
};
static_assert(sizeof(Neighbourhood) == 48, "`Neighbourhood` must match `NeighbourhoodView` in Rust");

extern "C" __global__ void count_blocks(Neighbourhood around, Offset* counts) {
    const Offset node = thread_index() / lanes;
    if (node >= around.nodes.rows) return;
    Offset count = 0;
    around.for_aggregates(node, [&](LocalOrdinal) { ++count; });
    if (threadIdx.x % lanes == 0) counts[node] = count;
}

extern "C" __global__ void list_columns(Neighbourhood around, const Offset* starts, Offset* offsets, LocalOrdinal* columns) {
    const Offset node = thread_index() / lanes;
    if (node >= around.nodes.rows) return;
    const Offset length = (starts[node + 1] - starts[node]) * vectors;
    Offset first = starts[node] * node_size * vectors;
    for (int row = threadIdx.x % lanes; row < node_size; row += lanes) offsets[node * node_size + row + 1] = first + (row + 1) * length;
    around.for_aggregates(node, [&](LocalOrdinal aggregate) {
        for (int k = threadIdx.x % lanes; k < node_size * vectors; k += lanes) columns[first + k / vectors * length + k % vectors] = aggregate + k % vectors;
        first += vectors;
    });
}

// A lane owns a column of the node's rows.
extern "C" __global__ void smooth(Neighbourhood around, const Scalar* __restrict__ a, const double* __restrict__ sizes,
                                  const Scalar* __restrict__ inverses, const Scalar* __restrict__ basis, const Scalar* __restrict__ null_space,
                                  Scalar damping, Pattern pattern, Scalar* values) {
    const Offset node = thread_index() / lanes, first_row = node * node_size;
    if (node >= around.nodes.rows) return;
    const BlockRow row(around.nodes, a, node);
    const Offset start = pattern.offsets[first_row], length = pattern.length(first_row), blocks = around.is_flat(node) ? 0 : row.length;
    const LocalOrdinal own = around.aggregates[node];
    const auto exact = [&](int i) { return ExactSums<Scalar>(multiply(sizes[first_row + i], is_scalar_problem ? most_lumped : 1.0)); };
    const double to_basis = is_scalar_problem && modulus(null_space[node]) > 0 ? modulus(basis[node]) / modulus(null_space[node]) : 0;

    for (Offset place = threadIdx.x % lanes; place < length; place += lanes) {
        const int vector = place % vectors;
        const LocalOrdinal aggregate = pattern.columns[start + place] - vector;
        Scalar sums[node_size] = {};
#pragma unroll 3
        for (Offset block = 0; block < blocks; ++block) {
            const Offset neighbour = around.nodes.columns[row.start + block];
            const LocalOrdinal other = around.aggregates[neighbour];
            const bool is_ignored = around.grades[row.start + block] == ignored;
            if (is_scalar_problem && is_ignored && aggregate == own && other != local_skip) {
                const Scalar lumped = scaled(null_space[neighbour], to_basis);
                if (modulus(lumped) <= most_lumped) sums[0] = add(sums[0], exact(0).rounded(multiply(row.at(block, 0, 0), lumped)));
            }
            if (is_ignored || other != aggregate) continue;
            const Scalar* column = basis + neighbour * node_size * vectors + vector;
            for (int i = 0; i < node_size; ++i) {
                Scalar term = multiply(row.at(block, i, 0), column[0]);
                for (int j = 1; j < node_size; ++j) term = add(term, multiply(row.at(block, i, j), column[j * vectors]));
                sums[i] = add(sums[i], exact(i).rounded(term));
            }
        }
        for (int i = 0; i < node_size; ++i) {
            Scalar sum = 0;
            for (int j = 0; j < node_size; ++j) sum = add(sum, multiply(inverses[(first_row + i) * node_size + j], sums[j]));
            const Scalar tentative = aggregate == own ? basis[(first_row + i) * vectors + vector] : Scalar(0);
            values[start + i * length + place] = add(tentative, multiply(damping, sum));
        }
    }
}
