// The cell function that sparsemble compiles into its assembly kernel: one row of a tetrahedron's Laplace matrix.

struct Arguments {
    const unsigned* nodes;
    const double* points;
};

__device__ int cell_row(const Arguments& args, sparsemble::Offset cell, int row, Scalar* values, Scalar&) {
    const Tetrahedron tetrahedron(args.nodes + 4 * cell, args.points);
    for (int column = 0; column < 4; ++column) values[column] = tetrahedron.laplace(row, column);
    return 0;
}
