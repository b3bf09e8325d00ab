// A cell function that reads stored matrices which lie column after column. HEIGHT and AREA are
// those of every cell, or zero if the cells differ.
using sparsemble::Offset;

struct Arguments {
    const Scalar *matrices, *vectors;
    // If the cells differ: each one's first row and first value, in turn.
    const Offset* starts;
};

__device__ int cell_row(const Arguments& args, Offset cell, int row, Scalar* values, Scalar& load) {
    const Offset first_row = HEIGHT ? cell * HEIGHT : args.starts[2 * cell];
    const Offset first_value = HEIGHT ? cell * AREA : args.starts[2 * cell + 1];
    const Offset height = HEIGHT ? HEIGHT : args.starts[2 * cell + 2] - first_row;
    const Offset area = HEIGHT ? AREA : args.starts[2 * cell + 3] - first_value;
    for (Offset j = 0; j * height < area; ++j) values[j] = args.matrices[first_value + j * height + row];
    if (args.vectors) load = args.vectors[first_row + row];
    return 0;
}
