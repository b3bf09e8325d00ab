// The cell function of newton.rs: one row of a square's Jacobian and residual.

struct Arguments {
    const double* u;  // four values a cell
    double reaction;
};

__device__ int cell_row(const Arguments& args, sparsemble::Offset cell, int i, Scalar* jacobian, Scalar& residual) {
    const double u = args.u[4 * cell + i];
    if (u <= 0) return 1;
    residual = args.reaction * sqrt(u);
    jacobian[i] = args.reaction / (2 * sqrt(u));
    return 0;
}
