// The stresses at a cell's nodes, as a cell function. A thread computes the row of one node: its weighted stress, and
// then the weight. src/fem/stress/cell.rs rounds each entry through the same steps; change the two together.
//
// Rust puts before this text what it puts before forms.cuh. The elements are sampled at their nodes.

struct Arguments {
    const forms::PaddedPoint* coordinates;
    const forms::Vec3* parameters;  // by mark
    sparsemble::Offset parameter_count;
    forms::Block blocks[BLOCKS];
    const double* displacement;  // by node
    double vanishing_jacobian;
};

namespace forms {

// xx, yy, zz, xy, yz and xz.
struct Stress {
    double of[6];
};

// Zero if the tangents are dependent, to within rounding.
template <class E>
__device__ double regular_measure(const Frame<E>& frame) {
    constexpr double smallest_sine = 1e-13, least_normal = 0x1p-1022, greatest = 0x1.fffffffffffffp1023;
    double squares = 1;
#pragma unroll
    for (int axis = 0; axis < E::DIMENSION; ++axis) squares = times(squares, dot(frame.tangents[axis], frame.tangents[axis]));
    const double divisor = frame.gradient_divisor();
    const bool is_regular = frame.measure > times(smallest_sine, sqrt(squares)) && divisor >= least_normal && divisor <= greatest;
    return is_regular ? frame.measure : 0;
}

template <class E>
__device__ Stress stress_at(Sample<E> sample, const Frame<E>& frame, const CellNodes<E::NODES>& cell, const double* displacement,
                            Vec3 lame) {
    const double unscale = 1 / frame.scale;
    Vec3 gradient[3] = {};
#pragma unroll
    for (int node = 0; node < E::NODES; ++node) {
        const Vec3 scaled = frame.gradient(sample, node);
        const Vec3 basis = {times(scaled.x, unscale), times(scaled.y, unscale), times(scaled.z, unscale)};
        const double* u = displacement + sparsemble::Offset(cell.nodes[node]) * COMPONENTS;
#pragma unroll
        for (int a = 0; a < COMPONENTS; ++a) gradient[a] = add_scaled(gradient[a], u[a], basis);
    }
    const double dilation = gradient[0].x + gradient[1].y + gradient[2].z;
    const auto normal = [&](int a) {
        return a >= COMPONENTS ? times(lame.z, dilation) : times(lame.x, dilation) + times(times(2, lame.y), gradient[a][a]);
    };
    const auto shear = [&](int a, int b) { return times(lame.y, gradient[a][b] + gradient[b][a]); };
    return {{normal(0), normal(1), normal(2), shear(0, 1), shear(1, 2), shear(0, 2)}};
}

// Cells are numbered block after block.
template <int BLOCK>
__device__ void weighted_stress(const Arguments& args, sparsemble::Offset cell, int own, double* values) {
    using E = Element<BLOCK>;
    const Block& block = args.blocks[BLOCK];
    if constexpr (BLOCK + 1 < BLOCKS) {
        if (cell >= block.count) return weighted_stress<BLOCK + 1>(args, cell - block.count, own, values);
    }
    const CellNodes<E::NODES> nodes = reinterpret_cast<const CellNodes<E::NODES>*>(block.nodes)[cell];
    const Offsets<E> offsets(args.coordinates, nodes);
    const auto frame_at = [&](int node) { return Frame<E>(Sample<E>(node), offsets); };

    double measures[E::NODES], sum = 0;
#pragma unroll 1
    for (int node = 0; node < E::NODES; ++node) sum += measures[node] = regular_measure(frame_at(node));
    const double least = times(args.vanishing_jacobian, sum) / E::NODES;

    // Where the Jacobian vanishes, the mean of the regular nodes stands in, with a tiny weight.
    const bool is_regular = measures[own] > least;
    const int first = is_regular ? own : 0, end = is_regular ? own + 1 : E::NODES;
    int count = 0;
    for (int node = first; node < end; ++node) count += measures[node] > least;
    Stress mean = {};
#pragma unroll 1
    for (int node = first; node < end; ++node) {
        if (!(measures[node] > least)) continue;
        const Stress stress = stress_at(Sample<E>(node), frame_at(node), nodes, args.displacement, args.parameters[block.marks[cell]]);
#pragma unroll
        for (int k = 0; k < 6; ++k) mean.of[k] = is_regular ? stress.of[k] : mean.of[k] + stress.of[k] / count;
    }
    values[6] = is_regular ? 1 : 0x1p-52;
#pragma unroll
    for (int k = 0; k < 6; ++k) values[k] = times(values[6], mean.of[k]);
}

}  // namespace forms

__device__ int cell_row(const Arguments& args, sparsemble::Offset cell, int row, Scalar* values, Scalar&) {
    forms::weighted_stress<0>(args, cell, row, values);
    return 0;
}
