// A user's point function as a cell function. A thread computes one row of one cell's matrix and vector.
//
// The function turns the row's test function into the factors of any trial function. Those are mapped back to the
// reference cell, so a column costs one short dot product with the table, and no column's gradient is ever formed.
//
// Rust puts before this text: the elements, geometry.cuh, a Kind<run> for each run of like cells or facets, a
// Part<run, part> for each part of the space, point_types.cuh, and the user's source in the namespace `form`.

static_assert(sizeof(form::Arguments) == ARGUMENT_BYTES, "the values given in Rust do not match the fields of `Arguments`");
static_assert(alignof(form::Arguments) <= alignof(double), "no field of `Arguments` may be aligned to more than 8 bytes");

struct Run {
    const sparsemble::LocalOrdinal* nodes;
    const unsigned* marks;
    const unsigned char* facets;  // twice the variant, plus one if the normal is reversed
    sparsemble::Offset count;
};

struct Arguments {
    form::Arguments own;
    const forms::PaddedPoint* coordinates;
    Run runs[RUNS];
    const Scalar* given[GIVEN + 1];  // each cell's values in turn
};

namespace forms {

using form::Number;
using sparsemble::Complex;
using sparsemble::Offset;

template <class R> __device__ void convert(R from, double& to) { to = from; }
__device__ inline void convert(double from, float& to) { to = float(from); }
template <class A, class B> __device__ void convert(Complex<A> from, Complex<B>& to) { to = {B(from.re), B(from.im)}; }

__device__ inline double scaled(double factor, double a) { return factor * a; }
__device__ inline Complex<double> scaled(double factor, Complex<double> a) { return {factor * a.re, factor * a.im}; }

// Comparing bits spares the floating-point units, which bound this code.
__device__ inline long long bits(double a) { return __double_as_longlong(a); }
__device__ inline long long bits(Complex<double> a) { return bits(a.re) | bits(a.im); }

// Keeps the compiler from holding a cell's values for the next point, for which the registers do not suffice.
__device__ __forceinline__ const Scalar* read_anew(const Scalar* values) {
    asm volatile("" : "+l"(values));
    return values;
}

// The position in its cell of a shape function's first component.
template <class P>
__device__ constexpr int position(int shape) {
    return shape < P::VERTICES ? P::VERTEX_START + shape * P::VERTEX_STRIDE
                               : P::OTHER_START + (shape - P::VERTICES) * P::OTHER_STRIDE;
}

// The map from the reference cell at one point.
template <int D>
struct Mapping {
    Vec3 duals[D];  // the gradients of the reference coordinates
    Vec3 normal = {};
    double measure;

    template <class E>
    __device__ Mapping(const Frame<E>& frame, const double* reference_normal, bool is_reversed) : measure(frame.measure) {
        const double inverse = 1 / frame.scale;
#pragma unroll
        for (int axis = 0; axis < D; ++axis) {
            const Vec3 dual = frame.duals[axis];
            duals[axis] = {inverse * dual.x, inverse * dual.y, inverse * dual.z};
        }
        if (!reference_normal) return;
        // Nanson's formula.
        double outward[3];
        to_space(reference_normal, outward);
        const double length = sqrt(outward[0] * outward[0] + outward[1] * outward[1] + outward[2] * outward[2]);
        const double factor = (is_reversed ? -1 : 1) / length;
        normal = {factor * outward[0], factor * outward[1], factor * outward[2]};
        measure *= length;
    }

    template <class T>
    __device__ void to_space(const T* derivatives, T* gradient) const {
#pragma unroll
        for (int k = 0; k < 3; ++k) {
            gradient[k] = scaled(duals[0][k], derivatives[0]);
#pragma unroll
            for (int axis = 1; axis < D; ++axis) gradient[k] += scaled(duals[axis][k], derivatives[axis]);
        }
    }
};

// The steps at one point. Each takes the parts from PART on. `record` is the point's place in the tables.
template <int RUN, int PART = 0>
struct Parts {
    using P = Part<RUN, PART>;
    using Basis = typename P::Basis;
    using Later = Parts<RUN, PART + 1>;
    static constexpr int D = Kind<RUN>::Geometry::DIMENSION;

    __device__ __forceinline__ static void evaluate_test(int row, int record, const Mapping<D>& map, form::Test& v) {
        int shape = (row - P::VERTEX_START) / P::VERTEX_STRIDE;
        if constexpr (Basis::NODES > P::VERTICES) {
            if (row >= P::OTHER_START) shape = P::VERTICES + (row - P::OTHER_START) / P::OTHER_STRIDE;
            else shape = shape < P::VERTICES ? shape : P::VERTICES - 1;
        }
        if (PARTS > 1) shape = shape < 0 ? 0 : shape < Basis::NODES ? shape : Basis::NODES - 1;
        // Out of range if the row belongs to another part.
        const int component = row - position<P>(shape);

        const Sample<Basis> sample(record);
        double derivatives[D], gradient[3];
#pragma unroll
        for (int axis = 0; axis < D; ++axis) derivatives[axis] = sample.derivative(axis, shape);
        map.to_space(derivatives, gradient);
#pragma unroll
        for (int c = 0; c < P::COUNT; ++c) {
            const bool is_own = COMPONENTS == 1 || c == component;
            v.value[P::FIRST_COMPONENT + c] = is_own ? sample.value(shape) : 0;
#pragma unroll
            for (int k = 0; k < 3; ++k) v.gradient[P::FIRST_COMPONENT + c][k] = is_own ? gradient[k] : 0;
        }
        if constexpr (PART + 1 < PARTS) Later::evaluate_test(row, record, map, v);
    }

    __device__ __forceinline__ static void evaluate_given(const Scalar* values, int record, const Mapping<D>& map,
                                                          form::Function<Number>& u) {
        const Sample<Basis> sample(record);
#pragma unroll
        for (int c = 0; c < P::COUNT; ++c) {
            Number value = 0, derivatives[D] = {};
#pragma unroll
            for (int shape = 0; shape < Basis::NODES; ++shape) {
                Number at_node;
                convert(values[position<P>(shape) + c], at_node);
                value += scaled(sample.value(shape), at_node);
#pragma unroll
                for (int axis = 0; axis < D; ++axis) derivatives[axis] += scaled(sample.derivative(axis, shape), at_node);
            }
            u.value[P::FIRST_COMPONENT + c] = value;
            map.to_space(derivatives, u.gradient[P::FIRST_COMPONENT + c]);
        }
        if constexpr (PART + 1 < PARTS) Later::evaluate_given(values, record, map, u);
    }

    __device__ __forceinline__ static void add_columns(const form::Terms& terms, double weight, int record,
                                                       const Mapping<D>& map, Number* sums) {
        const Sample<Basis> sample(record);
        const Number* values = terms.value + P::FIRST_COMPONENT;
        const auto* gradients = terms.gradient + P::FIRST_COMPONENT;
        // These let the compiler drop a kind of term that the function never sets.
        long long any_value = 0, any_gradient = 0;
#pragma unroll
        for (int c = 0; c < P::COUNT; ++c) {
            any_value |= bits(values[c]);
            any_gradient |= bits(gradients[c][0]) | bits(gradients[c][1]) | bits(gradients[c][2]);
        }
        if (any_value) {
#pragma unroll
            for (int c = 0; c < P::COUNT; ++c) {
                const Number factor = scaled(weight, values[c]);
#pragma unroll
                for (int shape = 0; shape < Basis::NODES; ++shape) sums[position<P>(shape) + c] += scaled(sample.value(shape), factor);
            }
        }
        if (any_gradient) {
#pragma unroll
            for (int axis = 0; axis < D; ++axis) {
#pragma unroll
                for (int c = 0; c < P::COUNT; ++c) {
                    const Vec3 dual = map.duals[axis];
                    const Number* g = gradients[c];
                    const Number factor = scaled(weight, scaled(dual.x, g[0]) + scaled(dual.y, g[1]) + scaled(dual.z, g[2]));
#pragma unroll
                    for (int shape = 0; shape < Basis::NODES; ++shape) {
                        sums[position<P>(shape) + c] += scaled(sample.derivative(axis, shape), factor);
                    }
                }
            }
        }
        if constexpr (PART + 1 < PARTS) Later::add_columns(terms, weight, record, map, sums);
    }
};

template <class E>
__device__ __forceinline__ void locate(Sample<E> sample, const Offsets<E>& offsets, double* x) {
    Vec3 sum = offsets.of[0];
#pragma unroll
    for (int node = 1; node < E::NODES; ++node) sum = add_scaled(sum, sample.value(node), offsets.of[node]);
    x[0] = sum.x, x[1] = sum.y, x[2] = sum.z;
}

// Cells are numbered run after run, and so are their points and their given values.
template <int RUN>
__device__ __forceinline__ int integrate(const Arguments& args, Offset cell, Offset first_point, Offset first_value, int row,
                                         Scalar* values, Scalar& load) {
    using K = Kind<RUN>;
    using E = typename K::Geometry;
    const Run& run = args.runs[RUN];
    if constexpr (RUN + 1 < RUNS) {
        if (cell >= run.count) {
            return integrate<RUN + 1>(args, cell - run.count, first_point + run.count * K::POINTS,
                                      first_value + run.count * K::SIZE, row, values, load);
        }
    }
    const Offsets<E> offsets(args.coordinates, reinterpret_cast<const CellNodes<E::NODES>*>(run.nodes)[cell]);
    const int facet = K::IS_FACET ? run.facets[cell] : 0, first_record = facet / 2 * K::POINTS;
    const auto map_at = [&](int record) {
        return Mapping<E::DIMENSION>(Frame<E>(Sample<E>(record), offsets), K::IS_FACET ? K::normals() + facet / 2 * 3 : nullptr, facet % 2);
    };
    auto map = map_at(first_record);
    Number sums[K::SIZE] = {}, sum = 0;
    int failure = 0;
    // With few points, the tables' numbers become constants.
#pragma unroll(K::POINTS <= 4 && !K::IS_FACET ? K::POINTS : 1)
    for (int number = 0; number < K::POINTS; ++number) {
        const int record = first_record + number;
        if (!E::AFFINE && number > 0) map = map_at(record);
        form::Point p;
        locate(Sample<E>(record), offsets, p.x);
        p.normal[0] = map.normal.x, p.normal[1] = map.normal.y, p.normal[2] = map.normal.z;
        p.index = first_point + cell * K::POINTS + number;
        p.material = run.marks[cell];
#pragma unroll
        for (int n = 0; n < GIVEN; ++n) {
            Parts<RUN>::evaluate_given(read_anew(args.given[n] + first_value + cell * K::SIZE), record, map, p.given[n]);
        }
        form::Test v;
        Parts<RUN>::evaluate_test(row, record, map, v);

        form::Terms terms = {};
        const int status = form::at_point(args.own, p, v, terms);
        if (failure == 0) failure = status;
        const double weight = Sample<E>(record).weight() * map.measure;
        sum += scaled(weight, terms.load);
        Parts<RUN>::add_columns(terms, weight, record, map, sums);
    }
#pragma unroll
    for (int j = 0; j < K::SIZE; ++j) convert(sums[j], values[j]);
    convert(sum, load);
    return failure;
}

}  // namespace forms

__device__ __forceinline__ int cell_row(const Arguments& args, sparsemble::Offset cell, int row, Scalar* values, Scalar& load) {
    return forms::integrate<0>(args, cell, 0, 0, row, values, load);
}
