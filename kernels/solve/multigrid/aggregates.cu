// Strengths of couplings, roots and aggregates; see `solve::multigrid::aggregates` in Rust.
#include "solve/multigrid/multigrid.cuh"

// The threads that share a node, as in Rust.
constexpr int lanes = 4;
constexpr LocalOrdinal withdrawn = 0, root = absent;

// A thread owns a row.
extern "C" __global__ void weigh(const Scalar* diagonal, const Scalar* null_space, Offset rows, Scalar* weights) {
    const Offset row = thread_index();
    if (row >= rows) return;
    const Scalar weight = Scalar(1 / sqrt(multiply(modulus(diagonal[row]), sqrt(double(node_size)))));
    const double size = is_scalar_problem ? modulus(null_space[row]) : 0;
    weights[row] = size > 0 ? multiply(scaled(null_space[row], 1 / size), weight) : weight;
}

__device__ __forceinline__ Grade strong_grade(double strength) {
    const long long eighths = (__double_as_longlong(strength) >> 49) - ((1023 - 30) << 3);
    return Grade(lesser(greater(eighths, (long long)least_strong), 255ll));
}

// A team owns a node, and each of its lanes some blocks.
extern "C" __global__ void grade(Pattern nodes, const Scalar* values, const Scalar* diagonal, const Scalar* weights, double threshold,
                                 double share_of_strongest, Grade* grades) {
    const Offset node = thread_index() / lanes;
    if (node >= nodes.rows) return;
    const BlockRow row(nodes, values, node);
    const LocalOrdinal* neighbours = nodes.columns + row.start;
    const auto weighted = [&](Offset block, int i, int j) {
        const Scalar left = conjugate(weights[node * node_size + i]), right = weights[Offset(neighbours[block]) * node_size + j];
        return multiply(multiply(left, row.at(block, i, j)), right);
    };

    if constexpr (is_scalar_problem) {
        const double sign = widen(diagonal[node]).re < 0 ? 1 : -1, own_weight = modulus(weights[node]);
        const auto strength = [&](Offset block) { return neighbours[block] == node ? 0 : multiply(sign, widen(weighted(block, 0, 0)).re); };
        double strongest = 0, most_opposed = 0;
        for (Offset block = threadIdx.x % lanes; block < row.length; block += lanes) {
            const double own = strength(block);
            strongest = greater(strongest, own), most_opposed = greater(most_opposed, -own);
        }
        const double bar = greater(threshold, lesser(max_of_team<lanes>(most_opposed), multiply(share_of_strongest, max_of_team<lanes>(strongest))));
        for (Offset block = threadIdx.x % lanes; block < row.length; block += lanes) {
            const double own = strength(block);
            const bool counts = neighbours[block] == node || multiply(own, own_weight) > multiply(bar, modulus(weights[neighbours[block]]));
            grades[row.start + block] = own > bar ? strong_grade(own) : counts ? weak : ignored;
        }
    } else {
        for (Offset block = threadIdx.x % lanes; block < row.length; block += lanes) {
            double square = 0;
            for (int i = 0; i < node_size; ++i) {
                for (int j = 0; j < node_size; ++j) {
                    const double size = modulus(weighted(block, i, j));
                    square = add(square, multiply(size, size));
                }
            }
            const bool is_strong = neighbours[block] != node && sqrt(square) > threshold;
            grades[row.start + block] = is_strong ? strong_grade(sqrt(square)) : square > 0 ? weak : ignored;
        }
    }
}

// Calls `use(neighbour, grade)` for this lane's share of a node's strong couplings.
template <class Use>
__device__ __forceinline__ void for_strong(const Pattern& nodes, const Grade* grades, Offset node, Use use) {
    const Offset end = nodes.offsets[node + 1];
#pragma unroll 4
    for (Offset block = nodes.offsets[node] + threadIdx.x % lanes; block < end; block += lanes) {
        const LocalOrdinal neighbour = nodes.columns[block];
        if (const Grade grade = grades[block]; grade >= least_strong) use(neighbour, grade);
    }
}

// A thread owns a node.
extern "C" __global__ void start(Pattern nodes, const Grade* grades, MapView ids, LocalOrdinal* keys, GlobalOrdinal* labels) {
    const Offset node = thread_index();
    if (node >= nodes.rows) return;
    bool is_coupled = false;
    for (Offset block = nodes.offsets[node]; block < nodes.offsets[node + 1] && !is_coupled; ++block) is_coupled = grades[block] >= least_strong;
    keys[node] = is_coupled ? LocalOrdinal(scrambled(ids.local_to_global(node * node_size)) >> 33) + 1 : withdrawn;
    labels[node] = skip;
}

__device__ __forceinline__ bool is_undecided(LocalOrdinal key) { return key != withdrawn && key != root; }

__device__ __forceinline__ LocalOrdinal greatest_beside(const Pattern& nodes, const Grade* grades, const LocalOrdinal* __restrict__ keys, Offset node) {
    LocalOrdinal most = keys[node];
    if (most == root) return root;
    for_strong(nodes, grades, node, [&](LocalOrdinal neighbour, Grade) { most = greater(most, keys[neighbour]); });
    return max_of_team<lanes>(most);
}

// In these three, a team owns a node.
extern "C" __global__ void spread(Pattern nodes, const Grade* grades, const LocalOrdinal* keys, LocalOrdinal* greatest) {
    const Offset node = thread_index() / lanes;
    if (node >= nodes.rows || !is_undecided(greatest[node])) return;
    const LocalOrdinal most = greatest_beside(nodes, grades, keys, node);
    if (threadIdx.x % lanes == 0) greatest[node] = most;
}

extern "C" __global__ void decide(Pattern nodes, const Grade* grades, const LocalOrdinal* greatest, LocalOrdinal* keys, unsigned* goes_on) {
    const Offset node = thread_index() / lanes;
    if (node >= nodes.rows || !is_undecided(keys[node])) return;
    const LocalOrdinal most = greatest_beside(nodes, grades, greatest, node);
    if (threadIdx.x % lanes > 0) return;
    if (most == root) keys[node] = withdrawn;
    else if (most == keys[node]) keys[node] = root;
    else if (!*goes_on) *goes_on = 1;
}

extern "C" __global__ void join(Pattern nodes, const Grade* grades, const GlobalOrdinal* __restrict__ known, GlobalOrdinal* labels) {
    const Offset node = thread_index() / lanes;
    if (node >= nodes.rows) return;
    GlobalOrdinal label = known[node], best = 0;
    if (label == skip) {
        for_strong(nodes, grades, node, [&](LocalOrdinal neighbour, Grade grade) {
            const GlobalOrdinal offer = known[neighbour], rating = GlobalOrdinal(grade) << 56 | (offer * 0x9e3779b97f4a7c15ull << 8 >> 8);
            if (offer != skip && rating > best) best = rating, label = offer;
        });
        const bool has_best = max_of_team<lanes>(best) == best;
        label = min_of_team<lanes>(has_best ? label : skip);
    }
    if (threadIdx.x % lanes == 0) labels[node] = label;
}
