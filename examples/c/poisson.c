/* Solves -Laplace(u) = -4 on the unit square with bilinear elements, for u = x^2 + y^2 on the
 * boundary. On this grid the solution is exact at the nodes.
 *
 *     cc poisson.c $(pkg-config --cflags --libs sparsemble) && ./a.out
 *     mpicc -DUSE_MPI poisson.c $(pkg-config --cflags --libs sparsemble) && mpirun -n 2 ./a.out
 */
#include <stdio.h>
#include <stdlib.h>
#ifdef USE_MPI
#include <mpi.h>
#endif

#include <sparsemble.h>

enum { SIDE = 32, SQUARES = SIDE * SIDE, NODES = (SIDE + 1) * (SIDE + 1) };

static void check(sparsemble_status status) {
    if (status == SPARSEMBLE_OK) return;
    fprintf(stderr, "error: %s\n", sparsemble_last_message());
    exit(1);
}

static double exact(int32_t node) {
    const double x = (double)(node % (SIDE + 1)) / SIDE, y = (double)(node / (SIDE + 1)) / SIDE;
    return x * x + y * y;
}

/* One square's matrix and load. Its corners go round it. */
static int square(void *context, int64_t cell, void *matrix, void *vector) {
    const double source = *(const double *)context;
    double *ke = (double *)matrix, *fe = (double *)vector;
    (void)cell;
    for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) ke[4 * i + j] = (i == j ? 4 : (i + j) % 2 ? -1 : -2) / 6.0;
        fe[i] = source / (4 * SQUARES);
    }
    return 0;
}

int main(void) {
    sparsemble_comm comm;
#ifdef USE_MPI
    MPI_Init(NULL, NULL);
    check(sparsemble_comm_from_mpi(MPI_COMM_WORLD, &comm));
#else
    check(sparsemble_comm_serial(&comm));
#endif
    int rank, ranks;
    sparsemble_device device;
    check(sparsemble_comm_rank(comm, &rank, &ranks));
    check(sparsemble_device_auto(comm, &device));

    /* Each rank lists its own squares, by the ids of their corners. */
    static int32_t corners[4 * SQUARES];
    int count = 0;
    for (int cell = SQUARES * rank / ranks; cell < SQUARES * (rank + 1) / ranks; ++cell) {
        const int32_t node = cell + cell / SIDE;
        corners[count++] = node;
        corners[count++] = node + 1;
        corners[count++] = node + SIDE + 2;
        corners[count++] = node + SIDE + 1;
    }
    sparsemble_cells cells = sparsemble_uniform_cells(4, sparsemble_int32s(corners, count));

    sparsemble_assembler assembler;
    sparsemble_matrix a;
    sparsemble_vector b, u;
    double source = -4;
    check(sparsemble_assembler_create(device, &cells, NULL, NULL, &assembler));
    check(sparsemble_assembler_matrix(assembler, SPARSEMBLE_FLOAT64, &a));
    check(sparsemble_assembler_vector(assembler, SPARSEMBLE_FLOAT64, &b));
    check(sparsemble_assembler_vector(assembler, SPARSEMBLE_FLOAT64, &u));
    check(sparsemble_assemble_callback(assembler, a, b, square, &source, 0));

    /* A rank may name any node, and it does no harm that several name the same. */
    static int32_t boundary[4 * SQUARES];
    static double values[4 * SQUARES];
    int on_boundary = 0;
    for (int k = 0; k < count; ++k) {
        if (corners[k] % (SIDE + 1) % SIDE != 0 && corners[k] / (SIDE + 1) % SIDE != 0) continue;
        boundary[on_boundary] = corners[k];
        values[on_boundary++] = exact(corners[k]);
    }
    sparsemble_map map;
    sparsemble_dirichlet fixed;
    sparsemble_lifting lifting;
    check(sparsemble_vector_replace(u, sparsemble_int32s(boundary, on_boundary), sparsemble_doubles(values, on_boundary)));
    check(sparsemble_vector_map(u, &map));
    check(sparsemble_dirichlet_create(map, device, sparsemble_int32s(boundary, on_boundary), &fixed));
    check(sparsemble_dirichlet_eliminate(fixed, a, &lifting));
    check(sparsemble_lifting_apply(lifting, u, b));

    sparsemble_solver solver;
    int64_t iterations;
    check(sparsemble_solver_create(a, "cg", "jacobi", &solver));
    check(sparsemble_solver_set(solver, "tolerance", 1e-12));
    check(sparsemble_solver_solve(solver, b, u, &iterations, NULL));

    /* The solution at this rank's corners, whoever owns them. */
    int wrong = 0;
    check(sparsemble_vector_get(u, cells.unknowns, sparsemble_doubles(values, count)));
    for (int k = 0; k < count; ++k) {
        const double error = values[k] - exact(corners[k]);
        wrong += !(-1e-9 < error && error < 1e-9);
    }
    check(sparsemble_comm_agree(comm, wrong > 0, "the solution is not x^2 + y^2"));
    if (rank == 0) printf("%d unknowns, %d iterations, exact at the nodes\n", NODES, (int)iterations);

    sparsemble_solver_destroy(solver);
    sparsemble_lifting_destroy(lifting);
    sparsemble_dirichlet_destroy(fixed);
    sparsemble_map_destroy(map);
    sparsemble_vector_destroy(u);
    sparsemble_vector_destroy(b);
    sparsemble_matrix_destroy(a);
    sparsemble_assembler_destroy(assembler);
    sparsemble_device_destroy(device);
    sparsemble_comm_destroy(comm);
#ifdef USE_MPI
    MPI_Finalize();
#endif
    return 0;
}
