// What a user's point function sees; `PointFunction` in src/fem/integral/cuda.rs describes it.

namespace form {

// Forms are computed in double precision, whatever the target's scalar.
template <class S> struct InDouble { using Type = double; };
template <class R> struct InDouble<sparsemble::Complex<R>> { using Type = sparsemble::Complex<double>; };
using Number = InDouble<Scalar>::Type;

template <class T>
struct Function {
    T value[COMPONENTS];
    T gradient[COMPONENTS][3];
};

using Test = Function<double>;

struct Terms {
    Number value[COMPONENTS];
    Number gradient[COMPONENTS][3];
    Number load;
};

struct Point {
    double x[3], normal[3];
    Function<Number> given[GIVEN > 0 ? GIVEN : 1];
    sparsemble::Offset index;
    unsigned material;
};

}  // namespace form
