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

struct Factors {
    const Scalar *__restrict__ a, *__restrict__ inverses, *__restrict__ basis, *__restrict__ null_space;
    const double* __restrict__ row_sizes;
    Scalar damping;
};

// The lanes share out a row's terms, of which each keeps its first few in registers.
__device__ __forceinline__ void smooth_scalars(const Neighbourhood& around, const Factors& of, Offset row, const LocalOrdinal* columns, Offset length,
                                               Scalar* values) {
    constexpr int kept = 4;
    struct Term {
        LocalOrdinal aggregate;
        Scalar value;
    };
    const Offset first = around.nodes.offsets[row] + threadIdx.x % lanes, end = around.nodes.offsets[row + 1];
    const LocalOrdinal own = around.aggregates[row];
    const double own_size = modulus(of.null_space[row]), to_basis = own_size > 0 ? modulus(of.basis[row]) / own_size : 0;
    const ExactSums<Scalar> exact(multiply(of.row_sizes[row], most_lumped));
    const auto term_at = [&](Offset entry) -> Term {
        if (entry >= end) return {local_skip, Scalar(0)};
        const LocalOrdinal column = around.nodes.columns[entry], other = around.aggregates[column];
        const bool is_ignored = around.grades[entry] == ignored;
        const Scalar factor = is_ignored ? scaled(of.null_space[column], to_basis) : of.basis[column];
        const bool counts = other != local_skip && modulus(factor) <= most_lumped;
        return {!counts ? local_skip : is_ignored ? own : other, exact.rounded(multiply(of.a[entry], factor))};
    };
    Term terms[kept];
#pragma unroll
    for (int k = 0; k < kept; ++k) terms[k] = term_at(first + k * lanes);

    for (Offset place = 0; place < length; ++place) {
        const LocalOrdinal aggregate = columns[place];
        Scalar sum = 0;
        const auto take = [&](Term term) { sum = add(sum, term.aggregate == aggregate ? term.value : Scalar(0)); };
#pragma unroll
        for (int k = 0; k < kept; ++k) take(terms[k]);
        for (Offset entry = first + kept * lanes; entry < end; entry += lanes) take(term_at(entry));
        sum = add(Scalar(0), multiply(of.inverses[row], sum_of_team<lanes>(sum)));
        if (threadIdx.x % lanes == 0) values[place] = add(aggregate == own ? of.basis[row] : Scalar(0), multiply(of.damping, sum));
    }
}

// A lane owns a column of the node's rows.
__device__ __forceinline__ void smooth_blocks(const Neighbourhood& around, const Factors& of, Offset node, const LocalOrdinal* columns, Offset length,
                                              Scalar* values) {
    const BlockRow row(around.nodes, of.a, node);
    const Offset first_row = node * node_size, blocks = around.is_flat(node) ? 0 : row.length;
    for (Offset place = threadIdx.x % lanes; place < length; place += lanes) {
        const int vector = place % vectors;
        const LocalOrdinal aggregate = columns[place] - vector;
        Scalar sums[node_size] = {};
#pragma unroll 3
        for (Offset block = 0; block < blocks; ++block) {
            const Offset neighbour = around.nodes.columns[row.start + block];
            if (around.grades[row.start + block] == ignored || around.aggregates[neighbour] != aggregate) continue;
            const Scalar* column = of.basis + neighbour * node_size * vectors + vector;
            for (int i = 0; i < node_size; ++i) {
                Scalar term = multiply(row.at(block, i, 0), column[0]);
                for (int j = 1; j < node_size; ++j) term = add(term, multiply(row.at(block, i, j), column[j * vectors]));
                sums[i] = add(sums[i], ExactSums<Scalar>(of.row_sizes[first_row + i]).rounded(term));
            }
        }
        for (int i = 0; i < node_size; ++i) {
            Scalar sum = 0;
            for (int j = 0; j < node_size; ++j) sum = add(sum, multiply(of.inverses[(first_row + i) * node_size + j], sums[j]));
            const Scalar tentative = aggregate == around.aggregates[node] ? of.basis[(first_row + i) * vectors + vector] : Scalar(0);
            values[i * length + place] = add(tentative, multiply(of.damping, sum));
        }
    }
}

extern "C" __global__ void smooth(Neighbourhood around, const Scalar* a, const double* row_sizes, const Scalar* inverses, const Scalar* basis,
                                  const Scalar* null_space, Scalar damping, Pattern pattern, Scalar* values) {
    const Offset node = thread_index() / lanes;
    if (node >= around.nodes.rows) return;
    const Factors factors{a, inverses, basis, null_space, row_sizes, damping};
    const Offset start = pattern.offsets[node * node_size], length = pattern.length(node * node_size);
    if constexpr (is_scalar_problem) smooth_scalars(around, factors, node, pattern.columns + start, length, values + start);
    else smooth_blocks(around, factors, node, pattern.columns + start, length, values + start);
}
