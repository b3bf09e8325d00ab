// Strengths of couplings, roots and aggregates; see `solve::multigrid::aggregates` in Rust.
#include "solve/multigrid/multigrid.cuh"

// As in Rust.
constexpr int lanes = 4;
constexpr double share_of_strongest = 0.3, dominant = 1.0 / 3.0, share_of_dominant = 0.4;
constexpr LocalOrdinal withdrawn = 0, root = absent;
using Bid = unsigned long long;
constexpr Bid claimed = ~Bid(0);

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
                                 int components, Grade* grades, unsigned char* is_flat) {
    const Offset node = thread_index() / lanes;
    if (node >= nodes.rows) return;
    const BlockRow row(nodes, values, node);
    const LocalOrdinal* neighbours = nodes.columns + row.start;
    const auto weighted = [&](Offset block, int i, int j) {
        const Scalar left = conjugate(weights[node * node_size + i]), right = weights[Offset(neighbours[block]) * node_size + j];
        return multiply(multiply(left, row.at(block, i, j)), right);
    };
    const double sign = widen(diagonal[node * node_size]).re < 0 ? 1 : -1;

    if constexpr (is_scalar_problem) {
        const double own_weight = modulus(weights[node]);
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
        const double factor = sign * (sqrt(double(node_size)) / components);
        const auto trace = [&](Offset block) {
            double sum = 0;
            for (int i = 0; i < components; ++i) sum = add(sum, widen(weighted(block, i, i)).re);
            return neighbours[block] == node ? 0 : multiply(factor, sum);
        };
        double greatest = 0;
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
            greatest = greater(greatest, trace(block));
        }
        greatest = max_of_team<lanes>(greatest);
        long long excess = 0;
        for (Offset block = threadIdx.x % lanes; greatest > dominant && block < row.length; block += lanes) {
            Grade& grade = grades[row.start + block];
            const double own = trace(block);
            grade = own > multiply(share_of_dominant, greatest) ? strong_grade(own) : lesser(grade, weak);
            excess += grade >= least_strong ? -2 : grade;
        }
        excess = sum_of_team<lanes>(excess);
        // The node's own block has counted as a weak one.
        if (threadIdx.x % lanes == 0) is_flat[node] = excess > 1;
    }
}

// Whether `holds` for a node and each of its strong neighbours. It looks at several at once, so that their loads overlap.
template <class Test>
__device__ __forceinline__ bool for_all_wanted(const Pattern& nodes, const Grade* __restrict__ grades, Offset node, Test holds) {
    constexpr int at_once = 8;
    const Offset end = nodes.offsets[node + 1];
    bool all_hold = holds(node);
    for (Offset first = nodes.offsets[node]; all_hold && first < end; first += at_once) {
        LocalOrdinal wanted[at_once];
#pragma unroll
        for (int k = 0; k < at_once; ++k) wanted[k] = first + k < end && grades[first + k] >= least_strong ? nodes.columns[first + k] : local_skip;
#pragma unroll
        for (int k = 0; k < at_once; ++k) all_hold &= wanted[k] == local_skip || holds(wanted[k]);
    }
    return all_hold;
}

__device__ __forceinline__ GlobalOrdinal hashed_id(const MapView& ids, Offset node) { return scrambled(ids.local_to_global(node * node_size)); }

// In these five, a thread owns a node.
extern "C" __global__ void start(Pattern nodes, const Grade* grades, MapView ids, LocalOrdinal* keys) {
    const Offset node = thread_index();
    if (node >= nodes.rows) return;
    bool is_coupled = false;
    for (Offset block = nodes.offsets[node]; block < nodes.offsets[node + 1] && !is_coupled; ++block) is_coupled = grades[block] >= least_strong;
    keys[node] = is_coupled ? LocalOrdinal(hashed_id(ids, node) >> 33) + 1 : withdrawn;
}

extern "C" __global__ void bid(Pattern nodes, const Grade* grades, MapView ids, Bid round, LocalOrdinal floor, LocalOrdinal* keys, Bid* bids) {
    const Offset node = thread_index();
    if (node >= nodes.rows || keys[node] <= floor || keys[node] == root) return;
    const Bid own = round << 48 | hashed_id(ids, node) >> 16;
    if (!for_all_wanted(nodes, grades, node, [&](Offset wanted) { return bids[wanted] != claimed; })) keys[node] = withdrawn;
    else for_all_wanted(nodes, grades, node, [&](Offset wanted) { return atomicMax(bids + wanted, own), true; });
}

extern "C" __global__ void elect(Pattern nodes, const Grade* grades, MapView ids, Bid round, LocalOrdinal floor, LocalOrdinal* keys, Bid* bids,
                                 unsigned* goes_on) {
    const Offset node = thread_index();
    if (node >= nodes.rows || keys[node] == withdrawn || keys[node] == root) return;
    const Bid own = round << 48 | hashed_id(ids, node) >> 16;
    if (keys[node] > floor && for_all_wanted(nodes, grades, node, [&](Offset wanted) { return bids[wanted] == own; })) {
        for_all_wanted(nodes, grades, node, [&](Offset wanted) { return bids[wanted] = claimed, true; });
        keys[node] = root;
    } else if (!*goes_on) {
        *goes_on = 1;
    }
}

extern "C" __global__ void mark_roots(Pattern nodes, const Grade*, const LocalOrdinal* keys, LocalOrdinal* marks) {
    if (const Offset node = thread_index(); node < nodes.rows) marks[node] = keys[node] == root;
}

// Without a list, the aggregates' numbers count up from `first`.
extern "C" __global__ void claim(Pattern nodes, const Grade* grades, const LocalOrdinal* before, GlobalOrdinal first, const GlobalOrdinal* listed,
                                 Bid* claims) {
    const Offset node = thread_index();
    if (node >= nodes.rows || before[node] == before[node + 1]) return;
    const Bid own = (listed ? listed[before[node]] : first + before[node]) * vectors + 1;
    for_all_wanted(nodes, grades, node, [&](Offset wanted) { return claims[wanted] = own, true; });
}

// A team owns a node.
extern "C" __global__ void join(Pattern nodes, const Grade* grades, const Bid* __restrict__ claims, GlobalOrdinal* labels) {
    const Offset node = thread_index() / lanes;
    if (node >= nodes.rows) return;
    Bid chosen = claims[node], best = 0;
    if (chosen == 0) {
        const Offset end = nodes.offsets[node + 1];
#pragma unroll 4
        for (Offset block = nodes.offsets[node] + threadIdx.x % lanes; block < end; block += lanes) {
            const Bid offer = claims[nodes.columns[block]], rating = Bid(grades[block]) << 56 | (offer * 0x9e3779b97f4a7c15ull << 8 >> 8);
            if (grades[block] >= least_strong && offer != 0 && rating > best) best = rating, chosen = offer;
        }
        chosen = max_of_team<lanes>(max_of_team<lanes>(best) == best ? chosen : 0);
    }
    if (threadIdx.x % lanes == 0) labels[node] = chosen == 0 ? skip : chosen - 1;
}
