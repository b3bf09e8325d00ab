// The cell function of newton.rs: one row of a square's Jacobian and residual.

struct Arguments {
    const double* u;  // four values a cell
    double stiffness[4 * 4];
    double reaction;
};

__device__ int cell_row(const Arguments& args, sparsemble::Offset cell, int i, Scalar* jacobian, Scalar& residual) {
    const double* u = args.u + 4 * cell;
    if (u[i] <= 0) return 1;
    const double root = sqrt(u[i]);
    residual = args.reaction * root;
    for (int j = 0; j < 4; ++j) {
        residual = fma(args.stiffness[4 * i + j], u[j], residual);
        jacobian[j] = args.stiffness[4 * i + j] + (i == j ? args.reaction / (2 * root) : 0);
    }
    return 0;
}
