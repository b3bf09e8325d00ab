// From the reference cell to space, for the stock forms.
//
// src/fem/geometry.rs takes the same steps in the same order. Every product here is `times` or `fma`, which the
// compiler may not fuse any further, so both devices give the same bits. Change the two together.
//
// An element E comes from Rust as data: DIMENSION, NODES, POINTS, AFFINE and table().

namespace forms {

__device__ inline double times(double a, double b) { return __dmul_rn(a, b); }

struct Vec3 {
    double x, y, z;

    // Selects rather than indexes, which keeps the vector in registers.
    __device__ double operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
    __device__ Vec3 operator-() const { return {-x, -y, -z}; }
    __device__ Vec3 operator-(Vec3 b) const { return {x - b.x, y - b.y, z - b.z}; }
};

__device__ inline double dot(Vec3 a, Vec3 b) { return fma(a.z, b.z, fma(a.y, b.y, times(a.x, b.x))); }

__device__ inline Vec3 cross(Vec3 a, Vec3 b) {
    return {times(a.y, b.z) - times(a.z, b.y), times(a.z, b.x) - times(a.x, b.z), times(a.x, b.y) - times(a.y, b.x)};
}

__device__ inline Vec3 add_scaled(Vec3 sum, double factor, Vec3 a) {
    return {fma(factor, a.x, sum.x), fma(factor, a.y, sum.y), fma(factor, a.z, sum.z)};
}

constexpr int widest_load = 16;

// A node's coordinates, padded to fill one memory sector.
struct alignas(widest_load) PaddedPoint {
    double x, y, z, unused;
};

// A cell's nodes, aligned where their number allows it so that they load in few instructions.
template <int NODES>
struct alignas(NODES % 4 == 0 ? widest_load : sizeof(sparsemble::LocalOrdinal)) CellNodes {
    sparsemble::LocalOrdinal nodes[NODES];
};

// A rank's elements of one kind.
struct Block {
    const sparsemble::LocalOrdinal* nodes;
    const unsigned* marks;
    sparsemble::Offset count;
};

// One quadrature point's record in the table of src/fem/table.rs.
template <class E>
struct Sample {
    const double* record;

    __device__ explicit Sample(int point) : record(E::table() + point * (1 + 4 * E::NODES)) {}
    __device__ double weight() const { return record[0]; }
    __device__ double value(int node) const { return record[1 + node]; }
    __device__ double derivative(int axis, int node) const { return record[1 + (1 + axis) * E::NODES + node]; }
};

// The nodes that shape a cell, relative to its first.
template <class E>
struct Offsets {
    static constexpr int COUNT = E::AFFINE ? E::DIMENSION + 1 : E::NODES;
    Vec3 of[COUNT];

    __device__ Offsets(const PaddedPoint* coordinates, CellNodes<E::NODES> cell) {
#pragma unroll
        for (int node = 0; node < COUNT; ++node) {
            const PaddedPoint point = coordinates[cell.nodes[node]];
            of[node] = {point.x, point.y, point.z};
            if (node > 0) of[node] = of[node] - of[0];
        }
    }
};

// The Jacobian at one point of a cell of any dimension.
template <class E>
struct Frame {
    static constexpr int D = E::DIMENSION;
    Vec3 tangents[3] = {};
    Vec3 duals[3] = {};  // the gradients of the reference coordinates, times `scale`
    double scale = 1;
    double measure;

    __device__ Frame(Sample<E> sample, const Offsets<E>& offsets) {
#pragma unroll
        for (int axis = 0; axis < D; ++axis) tangents[axis] = tangent(sample, offsets, axis);
        const Vec3 a = tangents[0], b = tangents[1], c = tangents[2];
        if constexpr (D == 1) {
            duals[0] = a;
            scale = dot(a, a);
        } else if constexpr (D == 2) {
            const Vec3 n = cross(a, b);
            duals[0] = cross(b, n);
            duals[1] = cross(n, a);
            scale = dot(n, n);
        } else if constexpr (D == 3) {
            duals[0] = cross(b, c);
            duals[1] = cross(c, a);
            duals[2] = cross(a, b);
            scale = dot(a, duals[0]);
        }
        measure = D == 3 ? fabs(scale) : sqrt(scale);
    }

    __device__ static Vec3 tangent(Sample<E> sample, const Offsets<E>& offsets, int axis) {
        if constexpr (E::AFFINE) {
            return offsets.of[axis + 1];
        } else {
            Vec3 sum = {};
#pragma unroll
            for (int node = 1; node < E::NODES; ++node) {
                sum = add_scaled(sum, sample.derivative(axis, node), offsets.of[node]);
            }
            return sum;
        }
    }

    // The gradient of a node's basis function, times `scale`. A first-order simplex needs no table.
    __device__ Vec3 gradient(Sample<E> sample, int node) const {
        Vec3 gradient = {};
        if constexpr (E::NODES == D + 1) {
            gradient = -duals[0];
#pragma unroll
            for (int axis = 1; axis < D; ++axis) gradient = gradient - duals[axis];
#pragma unroll
            for (int axis = 0; axis < D; ++axis) {
                if (node == axis + 1) gradient = duals[axis];
            }
        } else {
#pragma unroll
            for (int axis = 0; axis < D; ++axis) {
                gradient = add_scaled(gradient, sample.derivative(axis, node), duals[axis]);
            }
        }
        return gradient;
    }

    // What a product of two scaled gradients is divided by to give the true product times the measure.
    __device__ double gradient_divisor() const { return D == 3 ? measure : times(scale, measure); }

    // The normal of a surface, or of a curve in the xy plane, times the measure.
    __device__ Vec3 normal() const {
        return D == 2 ? cross(tangents[0], tangents[1]) : Vec3{tangents[0].y, -tangents[0].x, 0};
    }
};

}  // namespace forms
