/* The work of refill.rs. A fourth argument, `rows` or `columns`, says how the cell matrices lie. */
#define _POSIX_C_SOURCE 199309L
#include <time.h>

#include "../tests/harness.h"

enum { REPEATS = 20 };

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

int main(int argc, char **argv) {
    EXPECT(argc == 5);
    const int64_t side = atoi(argv[1]), count = side * side * side;
    const int by_columns = strcmp(argv[4], "columns") == 0;
    OK(sparsemble_comm_serial(&comm));
    OK(strcmp(argv[2], "cuda") == 0 ? sparsemble_device_cuda(comm, -1, &device) : sparsemble_device_host(comm, &device));
    OK(sparsemble_device_set_threads(device, 1));

    int32_t *corners = malloc(8 * (size_t)count * sizeof *corners);
    double *values = malloc(64 * (size_t)count * sizeof *values);
    EXPECT(corners && values);
    for (int64_t cell = 0; cell < count; ++cell) {
        const int64_t x = cell % side, y = cell / side % side, z = cell / side / side;
        for (int i = 0; i < 8; ++i) {
            corners[8 * cell + i] = (int32_t)(x + i % 2 + (side + 1) * (y + i / 2 % 2 + (side + 1) * (z + i / 4)));
            for (int j = 0; j < 8; ++j) {
                values[64 * cell + (by_columns ? 8 * j + i : 8 * i + j)] = 1.0 / (double)(1 + (64 * cell + 8 * i + j) % 1009);
            }
        }
    }
    /* A vector's memory holds them on the device, so that this needs no CUDA toolkit. */
    sparsemble_map map;
    sparsemble_vector room;
    sparsemble_array matrices;
    OK(sparsemble_map_contiguous(comm, count, &map));
    OK(sparsemble_vector_create(map, device, SPARSEMBLE_FLOAT64, 64, &room));
    OK(sparsemble_vector_values(room, &matrices));
    OK(sparsemble_copy(device, sparsemble_doubles(values, 64 * count), matrices));

    const sparsemble_cells cells = sparsemble_uniform_cells(8, sparsemble_int32s(corners, 8 * count));
    sparsemble_assembler assembler;
    sparsemble_matrix a;
    OK(sparsemble_assembler_create(device, &cells, NULL, NULL, &assembler));
    OK(sparsemble_assembler_matrix(assembler, SPARSEMBLE_FLOAT64, &a));

    double best = 1e300;
    for (int repeat = 0; repeat < REPEATS; ++repeat) {
        const double start = milliseconds();
        OK(sparsemble_assemble(assembler, a, matrices, NULL, sparsemble_none(), by_columns ? SPARSEMBLE_BY_COLUMNS : 0));
        OK(sparsemble_device_synchronize(device));
        const double taken = milliseconds() - start;
        if (taken < best) best = taken;
    }
    printf("%.6f\n", best);

    sparsemble_rows rows;
    FILE *output = fopen(argv[3], "wb");
    OK(sparsemble_matrix_rows(a, &rows));
    OK(sparsemble_copy(device, rows.values, sparsemble_doubles(values, rows.values.length)));
    const size_t entries = (size_t)rows.values.length;
    EXPECT(output && fwrite(values, sizeof *values, entries, output) == entries && fclose(output) == 0);
    return 0;
}
