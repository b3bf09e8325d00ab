// The stock forms as a cell function. A thread computes one row of one cell's matrix, or one entry of its vector,
// from the coordinates. src/fem/forms/host.rs rounds each entry through the same steps; change the two together.
//
// Rust puts before this text: COMPONENTS, BLOCKS, an Element<block> for each block, the name INTEGRAND, and
// geometry.cuh.

namespace forms {

// The row that a thread owns, and where its results go.
struct Row {
    int node;
    int component;
    Vec3 parameters;
    double* values;
    double& load;

    // Adds to the entry that couples this row's component to the same one of another node.
    __device__ void add(int other, double factor, double product) const {
#pragma unroll
        for (int b = 0; b < COMPONENTS; ++b) {
            double& entry = values[other * COMPONENTS + b];
            if (b == component) entry = fma(factor, product, entry);
        }
    }
};

// Each integrand adds one quadrature point's share to a row's columns of node `j`. A vector takes its share with the
// first node. The compiler computes only once what does not depend on `j`.

template <class E>
__device__ __forceinline__ void diffusion(Sample<E> sample, const Frame<E>& frame, const Row& row, int j) {
    const double factor = times(row.parameters.x, sample.weight()) / frame.gradient_divisor();
    row.add(j, factor, dot(frame.gradient(sample, row.node), frame.gradient(sample, j)));
}

template <class E>
__device__ __forceinline__ void mass(Sample<E> sample, const Frame<E>& frame, const Row& row, int j) {
    const double factor = times(times(row.parameters.x, sample.weight()), frame.measure);
    row.add(j, factor, times(sample.value(row.node), sample.value(j)));
}

template <class E>
__device__ __forceinline__ void elasticity(Sample<E> sample, const Frame<E>& frame, const Row& row, int j) {
    const double factor = sample.weight() / frame.gradient_divisor();
    const double lambda = times(row.parameters.x, factor), mu = times(row.parameters.y, factor);
    const Vec3 own = frame.gradient(sample, row.node), other = frame.gradient(sample, j);
    const int a = row.component;
#pragma unroll
    for (int b = 0; b < COMPONENTS; ++b) {
        double& entry = row.values[j * COMPONENTS + b];
        entry = fma(mu, times(own[b], other[a]), fma(lambda, times(own[a], other[b]), entry));
    }
    row.add(j, mu, dot(own, other));
}

template <class E>
__device__ __forceinline__ void load(Sample<E> sample, const Frame<E>& frame, const Row& row, int j) {
    const double factor = times(sample.weight(), frame.measure);
    if (j == 0) row.load = fma(times(factor, row.parameters[row.component]), sample.value(row.node), row.load);
}

template <class E>
__device__ __forceinline__ void pressure(Sample<E> sample, const Frame<E>& frame, const Row& row, int j) {
    const double factor = times(-row.parameters.x, sample.weight());
    if (j == 0) row.load = fma(times(factor, frame.normal()[row.component]), sample.value(row.node), row.load);
}

}  // namespace forms

struct Arguments {
    const forms::PaddedPoint* coordinates;
    const forms::Vec3* parameters;  // by mark, or one set for all
    sparsemble::Offset parameter_count;
    forms::Block blocks[BLOCKS];
};

namespace forms {

// Cells are numbered block after block.
template <int BLOCK>
__device__ void integrate(const Arguments& args, sparsemble::Offset cell, int row, double* values, double& entry) {
    using E = Element<BLOCK>;
    const Block& block = args.blocks[BLOCK];
    if constexpr (BLOCK + 1 < BLOCKS) {
        if (cell >= block.count) return integrate<BLOCK + 1>(args, cell - block.count, row, values, entry);
    }
    const Offsets<E> offsets(args.coordinates, reinterpret_cast<const CellNodes<E::NODES>*>(block.nodes)[cell]);
    const Vec3 parameters = args.parameters[args.parameter_count == 1 ? 0 : block.marks[cell]];
    const Row own = {row / COMPONENTS, row % COMPONENTS, parameters, values, entry};
    Frame<E> frame(Sample<E>(0), offsets);
    if constexpr (E::AFFINE && E::POINTS <= 4) {
        // The table's numbers become constants, and the points share much of a column's work.
#pragma unroll
        for (int j = 0; j < E::NODES; ++j) {
#pragma unroll
            for (int point = 0; point < E::POINTS; ++point) INTEGRAND(Sample<E>(point), frame, own, j);
        }
    } else {
#pragma unroll 1
        for (int point = 0; point < E::POINTS; ++point) {
            if (!E::AFFINE && point > 0) frame = Frame<E>(Sample<E>(point), offsets);
#pragma unroll
            for (int j = 0; j < E::NODES; ++j) INTEGRAND(Sample<E>(point), frame, own, j);
        }
    }
}

}  // namespace forms

__device__ int cell_row(const Arguments& args, sparsemble::Offset cell, int row, Scalar* values, Scalar& load) {
    forms::integrate<0>(args, cell, row, values, load);
    return 0;
}
