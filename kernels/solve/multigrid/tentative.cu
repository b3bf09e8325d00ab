// The near-null space, and its basis on each aggregate; see `solve::multigrid::tentative` in Rust.
#include "solve/multigrid/multigrid.cuh"

// A thread owns a value of `null_space`. `given` may be null.
extern "C" __global__ void interleave(const Scalar* given, const Scalar* diagonal, const double* sizes, Offset rows, Scalar* null_space) {
    const Offset row = thread_index() / vectors, vector = thread_index() % vectors;
    if (row >= rows) return;
    const Scalar value = given ? given[vector * rows + row] : Scalar(row % vectors == vector ? 1 : 0);
    null_space[thread_index()] = sizes[row] > modulus(diagonal[row]) ? value : Scalar(0);
}

// A warp owns an aggregate, and each lane some of its rows.
extern "C" __global__ void orthonormalize(const LocalOrdinal* starts, const LocalOrdinal* members, Offset aggregates, double dependent,
                                          Scalar* basis, Scalar* coarse) {
    const Offset aggregate = thread_index() / warp_size;
    if (aggregate >= aggregates) return;
    const Offset start = starts[aggregate * vectors], rows = (starts[aggregate * vectors + 1] - start) * node_size;
    const auto for_rows = [&](auto use) {
        for (Offset k = lane_index(); k < rows; k += warp_size) use(basis + (Offset(members[start + k / node_size]) * node_size + k % node_size) * vectors);
    };
    const auto norm = [&](int vector) {
        double largest = 0, sum = 0;
        for_rows([&](Scalar* row) { largest = greater(largest, modulus(row[vector])); });
        largest = max_lanes(largest);
        if (largest == 0) return 0.0;
        const ExactSums<double> sums{double(rows)};
        for_rows([&](Scalar* row) {
            const double share = modulus(row[vector]) / largest;
            sum = add(sum, sums.rounded(multiply(share, share)));
        });
        return multiply(sqrt(sum_lanes(sum)), largest);
    };

    for (int vector = 0; vector < vectors; ++vector) {
        Scalar weights[vectors] = {};
        const double before = norm(vector);
        const ExactSums<Scalar> sums(before);
        for (int step = 0; step < 2 * vector; ++step) {
            const int unit = step % vector;
            Scalar weight = 0;
            for_rows([&](Scalar* row) { weight = add(weight, sums.rounded(multiply(conjugate(row[unit]), row[vector]))); });
            weight = sum_lanes(weight);
            for_rows([&](Scalar* row) { row[vector] = add(row[vector], -multiply(weight, row[unit])); });
            weights[unit] = add(weights[unit], weight);
        }
        const double after = vector == 0 ? before : norm(vector);
        const bool is_new = after > multiply(dependent, before);
        for_rows([&](Scalar* row) { row[vector] = is_new ? scaled(row[vector], 1 / after) : Scalar(0); });
        weights[vector] = Scalar(is_new ? after : 0);
        for (int unit = lane_index(); unit < vectors; unit += warp_size) coarse[(aggregate * vectors + unit) * vectors + vector] = weights[unit];
    }
}
