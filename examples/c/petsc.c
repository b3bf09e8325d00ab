/* Assembles -Laplace(u) + u = 1 with sparsemble, and solves it with PETSc's KSP. With no flux
 * through the boundary the solution is 1. A second step doubles the matrix, and gets 1/2.
 *
 *     mpicc petsc.c $(pkg-config --cflags --libs sparsemble PETSc) && mpirun -n 2 ./a.out -ksp_monitor
 *
 * It needs PETSc 3.18 or later, with real values in double precision.
 */
#include <petscksp.h>
#include <sparsemble.h>

#define CHECK(call) PetscCheck((call) == SPARSEMBLE_OK, PETSC_COMM_SELF, PETSC_ERR_LIB, "%s", sparsemble_last_message())

enum { SIDE = 32, SQUARES = SIDE * SIDE };

static sparsemble_array petsc_ints(PetscInt *data, int64_t length) {
    return sparsemble_array_of(sizeof *data == 4 ? SPARSEMBLE_INT32 : SPARSEMBLE_INT64, data, length);
}

/* One square's matrix, with a lumped mass, and its load. */
static int square(void *context, int64_t cell, void *matrix, void *vector) {
    const double factor = *(const double *)context, mass = 1.0 / (4 * SQUARES);
    double *ke = matrix, *fe = vector;
    (void)cell;
    for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) ke[4 * i + j] = factor * (i == j ? 4 / 6.0 + mass : ((i + j) % 2 ? -1 : -2) / 6.0);
        fe[i] = mass;
    }
    return 0;
}

/* A Mat with the pattern of `a`, which takes the values of `a` in the order that they have. */
static PetscErrorCode create_twin(sparsemble_matrix a, Mat *twin) {
    sparsemble_map row_map, column_map;
    sparsemble_rows rows;
    int64_t owned, columns;
    PetscInt *numbers, *i, *j;

    PetscFunctionBeginUser;
    CHECK(sparsemble_matrix_rows(a, &rows));
    CHECK(sparsemble_matrix_map(a, SPARSEMBLE_ROW_MAP, &row_map));
    CHECK(sparsemble_matrix_map(a, SPARSEMBLE_COLUMN_MAP, &column_map));
    CHECK(sparsemble_map_length(row_map, &owned, NULL));
    CHECK(sparsemble_map_length(column_map, &columns, NULL));
    PetscCall(PetscMalloc3(columns, &numbers, rows.values.length, &i, rows.values.length, &j));

    /* PETSc's number for each local column. The first of those are the rank's own rows. */
    CHECK(sparsemble_map_ids(column_map, petsc_ints(numbers, columns)));
    CHECK(sparsemble_map_renumber(row_map, petsc_ints(numbers, columns), petsc_ints(numbers, columns)));
    const int64_t *offsets = rows.offsets.data;
    const int32_t *narrow = rows.columns.data;
    const int64_t *wide = rows.columns.data;
    for (int64_t row = 0; row < owned; ++row) {
        for (int64_t k = offsets[row]; k < offsets[row + 1]; ++k) {
            i[k] = numbers[row];
            j[k] = numbers[rows.columns.item == SPARSEMBLE_INT64 ? wide[k] : narrow[k]];
        }
    }
    PetscCall(MatCreate(PETSC_COMM_WORLD, twin));
    PetscCall(MatSetSizes(*twin, (PetscInt)owned, (PetscInt)owned, PETSC_DETERMINE, PETSC_DETERMINE));
    PetscCall(MatSetFromOptions(*twin));
    PetscCall(MatSetPreallocationCOO(*twin, rows.values.length, i, j));
    PetscCall(PetscFree3(numbers, i, j));
    sparsemble_map_destroy(column_map);
    sparsemble_map_destroy(row_map);
    PetscFunctionReturn(0);
}

int main(int argc, char **argv) {
    sparsemble_comm comm;
    sparsemble_device device;
    sparsemble_assembler assembler;
    sparsemble_matrix a;
    sparsemble_vector b;
    sparsemble_rows rows;
    sparsemble_array loads;
    static PetscInt corners[4 * SQUARES];
    int rank, ranks, count = 0;
    Mat matrix;
    Vec rhs, u;
    KSP ksp;

    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    CHECK(sparsemble_comm_from_mpi(PETSC_COMM_WORLD, &comm));
    CHECK(sparsemble_comm_rank(comm, &rank, &ranks));
    CHECK(sparsemble_device_host(comm, &device));

    /* Dealing the squares out in turn gives ranks ids that are not PETSc's consecutive ones. */
    for (int cell = rank; cell < SQUARES; cell += ranks) {
        const int node = cell + cell / SIDE, round[4] = {0, 1, SIDE + 2, SIDE + 1};
        for (int k = 0; k < 4; ++k) corners[count++] = node + round[k];
    }
    const sparsemble_cells cells = sparsemble_uniform_cells(4, petsc_ints(corners, count));
    CHECK(sparsemble_assembler_create(device, &cells, NULL, NULL, &assembler));
    CHECK(sparsemble_assembler_matrix(assembler, SPARSEMBLE_FLOAT64, &a));
    CHECK(sparsemble_assembler_vector(assembler, SPARSEMBLE_FLOAT64, &b));

    /* These arrays stay where they are, so PETSc can be given them once. */
    CHECK(sparsemble_matrix_rows(a, &rows));
    CHECK(sparsemble_vector_values(b, &loads));
    PetscCall(create_twin(a, &matrix));
    PetscCall(VecCreateMPIWithArray(PETSC_COMM_WORLD, 1, (PetscInt)loads.length, PETSC_DETERMINE, loads.data, &rhs));
    PetscCall(VecDuplicate(rhs, &u));
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
    PetscCall(KSPSetType(ksp, KSPCG));
    PetscCall(KSPSetTolerances(ksp, 1e-11, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
    PetscCall(KSPSetFromOptions(ksp));

    for (double factor = 1; factor <= 2; ++factor) {
        PetscReal error;
        PetscInt iterations;
        CHECK(sparsemble_assemble_callback(assembler, a, b, square, &factor, 0));
        PetscCall(MatSetValuesCOO(matrix, rows.values.data, INSERT_VALUES));
        /* PETSc keeps a vector's norms until it is told of a change. */
        PetscCall(VecPlaceArray(rhs, loads.data));
        PetscCall(KSPSetOperators(ksp, matrix, matrix));
        PetscCall(KSPSolve(ksp, rhs, u));
        PetscCall(VecResetArray(rhs));

        PetscCall(KSPGetIterationNumber(ksp, &iterations));
        PetscCall(VecShift(u, -1 / factor));
        PetscCall(VecNorm(u, NORM_INFINITY, &error));
        PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%d iterations, error %.0e\n", (int)iterations, (double)error));
        PetscCheck(error < 1e-7, PETSC_COMM_WORLD, PETSC_ERR_PLIB, "the solution is not %g", 1 / factor);
    }

    PetscCall(KSPDestroy(&ksp));
    PetscCall(VecDestroy(&u));
    PetscCall(VecDestroy(&rhs));
    PetscCall(MatDestroy(&matrix));
    sparsemble_vector_destroy(b);
    sparsemble_matrix_destroy(a);
    sparsemble_assembler_destroy(assembler);
    sparsemble_device_destroy(device);
    sparsemble_comm_destroy(comm);
    PetscCall(PetscFinalize());
    return 0;
}
