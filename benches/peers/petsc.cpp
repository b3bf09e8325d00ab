// PETSc on exported workloads: petsc FOLDER WORKLOAD...

#include <petscmat.h>

#include "driver.hpp"

// PETSc's error handler aborts (see main), so the calls' return codes are not looked at.
class Benchmark {
  public:
    explicit Benchmark(const Workload& workload)
        : workload(workload), unknowns(workload.unknowns.begin(), workload.unknowns.end()) {
        VecCreate(PETSC_COMM_WORLD, &x);
        VecSetSizes(x, workload.header.rows, workload.header.global_rows);
        VecSetType(x, VECSTANDARD);
        VecDuplicate(x, &y);
        PetscScalar* values;
        VecGetArray(x, &values);
        for (size_t row = 0; row < workload.header.rows; ++row) values[row] = probe(workload.header.first_row + row);
        VecRestoreArray(x, &values);
    }

    ~Benchmark() {
        MatDestroy(&matrix);
        VecDestroy(&x);
        VecDestroy(&y);
    }

    // MatSetValues, with the exact length of every row given beforehand. The first fill makes the pattern, so
    // there is no set-up without it.
    void run_set_values() {
        const std::vector<PetscInt> owned(workload.owned_columns.begin(), workload.owned_columns.end());
        const std::vector<PetscInt> ghost(workload.ghost_columns.begin(), workload.ghost_columns.end());
        const auto first_fill = [&] {
            MatXAIJSetPreallocation(matrix, 1, owned.data(), ghost.data(), nullptr, nullptr);
            add_cells();
        };
        const double first_ms = median_ms([&] { new_matrix(); }, first_fill);
        check_matrix();
        for (const char* phase : {"setup", "first-fill"}) {
            workload.report(phase, "petsc", "MatSetValues, told the row lengths; with the first fill", first_ms);
        }

        MatSetOption(matrix, MAT_SUBSET_OFF_PROC_ENTRIES, PETSC_TRUE);
        const double refill_ms = median_ms([&] {
            MatZeroEntries(matrix);
            add_cells();
        });
        check_matrix();
        for (const char* phase : {"refill", "rows-global"}) workload.report(phase, "petsc", "MatSetValues", refill_ms);

        VecZeroEntries(y);
        const double spmv_ms = median_ms([&] { MatMult(matrix, x, y); });
        check_product();
        workload.report("spmv", "petsc", "MatMult", spmv_ms);
    }

    void run_coo() {
        std::vector<PetscInt> rows(workload.cell_matrices.size()), columns(rows.size());
        // PETSc overwrites the triplets' indices, so every sample needs them anew.
        const auto prepare = [&] {
            new_matrix();
            workload.for_each_cell([&](size_t first, size_t n, size_t first_value) {
                for (size_t k = 0; k < n * n; ++k) {
                    rows[first_value + k] = unknowns[first + k / n];
                    columns[first_value + k] = unknowns[first + k % n];
                }
            });
        };
        const double setup_ms =
            median_ms(prepare, [&] { MatSetPreallocationCOO(matrix, rows.size(), rows.data(), columns.data()); });
        const double refill_ms =
            median_ms([&] { MatSetValuesCOO(matrix, workload.cell_matrices.data(), INSERT_VALUES); });
        check_matrix();
        workload.report("setup", "petsc-coo", "MatSetPreallocationCOO", setup_ms);
        workload.report("refill", "petsc-coo", "MatSetValuesCOO", refill_ms);
    }

  private:
    void new_matrix() {
        const auto& header = workload.header;
        MatDestroy(&matrix);
        MatCreate(PETSC_COMM_WORLD, &matrix);
        MatSetSizes(matrix, header.rows, header.rows, header.global_rows, header.global_rows);
        MatSetType(matrix, MATAIJ);
    }

    void add_cells() {
        workload.for_each_cell([&](size_t first, size_t n, size_t first_value) {
            const PetscInt* cell = &unknowns[first];
            MatSetValues(matrix, n, cell, n, cell, &workload.cell_matrices[first_value], ADD_VALUES);
        });
        MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY);
        MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY);
    }

    void check_matrix() {
        MatMult(matrix, x, y);
        check_product();
    }

    void check_product() {
        const PetscScalar* product;
        VecGetArrayRead(y, &product);
        workload.check(product);
        VecRestoreArrayRead(y, &product);
    }

    const Workload& workload;
    const std::vector<PetscInt> unknowns;
    Mat matrix = nullptr;
    Vec x, y;
};

int main(int argc, char** argv) {
    PetscCall(PetscInitializeNoArguments());
    PetscCall(PetscPushErrorHandler(PetscMPIAbortErrorHandler, nullptr));
    for (int i = 2; i < argc; ++i) {
        const Workload workload(argv[1], argv[i]);
        Benchmark benchmark(workload);
        benchmark.run_set_values();
        benchmark.run_coo();
    }
    return PetscFinalize();
}
