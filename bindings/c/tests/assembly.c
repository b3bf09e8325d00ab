/* Refills of every kind against a dense sum. The values are small integers, so sums are exact. */
#include "harness.h"

enum { IDS = 11, CELLS = 7, MOST = 4 };

typedef struct {
    sparsemble_type scalar, integer;
    /* Zero for cells of several sizes. A width of -1 makes the cells square. */
    int height, width;
    sparsemble_flags flags;
} Case;

static const Case cases[] = {
    {SPARSEMBLE_FLOAT64, SPARSEMBLE_INT32, 4, -1, 0},
    {SPARSEMBLE_FLOAT64, SPARSEMBLE_INT64, 4, -1, SPARSEMBLE_BY_COLUMNS},
    {SPARSEMBLE_FLOAT32, SPARSEMBLE_UINT32, 0, -1, SPARSEMBLE_BY_COLUMNS},
    {SPARSEMBLE_COMPLEX64, SPARSEMBLE_UINT64, 3, 2, SPARSEMBLE_BY_COLUMNS},
    {SPARSEMBLE_COMPLEX128, SPARSEMBLE_INT32, 0, 0, 0},
    {SPARSEMBLE_COMPLEX128, SPARSEMBLE_INT64, 2, 0, SPARSEMBLE_BY_COLUMNS},
};

static Case now;

static int height(int cell) { return now.height ? now.height : 1 + cell % MOST; }
static int width(int cell) { return now.width < 0 ? height(cell) : now.width ? now.width : 1 + (cell + 2) % 3; }
/* Some cells name an id twice, and one leaves a row out. */
static int row_id(int cell, int i) { return cell == 5 && i == 1 ? -1 : (3 * cell + i * (cell % 3) * 2) % IDS; }
static int column_id(int cell, int j) { return now.width < 0 ? row_id(cell, j) : (cell + 5 * j) % IDS; }
static double entry(int cell, int i, int j) { return 100 * cell + 10 * i + j + 1; }
static double load(int cell, int i) { return 7 * cell - i; }

static int is_complex(void) { return now.scalar == SPARSEMBLE_COMPLEX64 || now.scalar == SPARSEMBLE_COMPLEX128; }
static int is_single(void) { return now.scalar == SPARSEMBLE_FLOAT32 || now.scalar == SPARSEMBLE_COMPLEX64; }

/* A complex value's imaginary part is minus its real one. */
static void put(void *values, int64_t position, double value) {
    for (int part = 0, parts = 1 + is_complex(); part < parts; ++part, value = -value) {
        if (is_single()) ((float *)values)[position * parts + part] = (float)value;
        else ((double *)values)[position * parts + part] = value;
    }
}

static int holds(const void *values, int64_t position, double value) {
    double expected[2];
    const size_t size = (is_single() ? 4u : 8u) * (is_complex() ? 2u : 1u);
    put(expected, 0, value);
    /* A sum that is zero has no sign, where `put` gave the imaginary part one. */
    if (value == 0) memset(expected, 0, sizeof expected);
    return memcmp((const char *)values + (size_t)position * size, expected, size) == 0;
}

static void put_integer(void *integers, int position, int value) {
    if (now.integer == SPARSEMBLE_INT32 || now.integer == SPARSEMBLE_UINT32) ((int32_t *)integers)[position] = value;
    else ((int64_t *)integers)[position] = value;
}

static void write_cell(int cell, void *matrices, int first_value, void *vectors, int first_row) {
    for (int i = 0; i < height(cell); ++i) {
        for (int j = 0; matrices && j < width(cell); ++j) {
            const int position = now.flags & SPARSEMBLE_BY_COLUMNS ? j * height(cell) + i : i * width(cell) + j;
            put(matrices, first_value + position, entry(cell, i, j));
        }
        if (vectors) put(vectors, first_row + i, load(cell, i));
    }
}

static int callback(void *context, int64_t index, void *matrix, void *vector) {
    write_cell(((const int32_t *)context)[index], matrix, 0, vector, 0);
    return 0;
}

/* A copy in the memory of a vector on the device, which `owner` gets. */
static sparsemble_array on_device(sparsemble_array array, sparsemble_vector *owner) {
    sparsemble_map map;
    sparsemble_array room, copy = array;
    OK(sparsemble_map_contiguous(comm, array.length, &map));
    OK(sparsemble_vector_create(map, device, SPARSEMBLE_COMPLEX128, 1, owner));
    OK(sparsemble_vector_values(*owner, &room));
    copy.data = room.data;
    copy.on_gpu = room.on_gpu;
    OK(sparsemble_copy(device, array, copy));
    sparsemble_map_destroy(map);
    return copy;
}

static void fetch(sparsemble_array array, void *to) {
    OK(sparsemble_copy(device, array, sparsemble_array_of(array.item, to, array.length)));
}

static int64_t ids_of(sparsemble_matrix a, sparsemble_role role, int64_t *ids) {
    sparsemble_map map;
    int64_t length;
    OK(sparsemble_matrix_map(a, role, &map));
    OK(sparsemble_map_length(map, &length, NULL));
    OK(sparsemble_map_ids(map, sparsemble_int64s(ids, length)));
    sparsemble_map_destroy(map);
    return length;
}

/* Each must be that many times the sum over the cells. */
static void compare(sparsemble_matrix a, int times_a, sparsemble_vector b, int times_b) {
    double dense[IDS][IDS] = {{0}}, loads[IDS] = {0}, values[2 * IDS * IDS], vector[2 * IDS];
    int64_t row_ids[IDS], column_ids[IDS], offsets[IDS + 1], wide[IDS * IDS];
    int32_t narrow[IDS * IDS];
    sparsemble_rows rows;
    sparsemble_array array;
    for (int cell = 0; cell < CELLS; ++cell) {
        for (int i = 0; i < height(cell); ++i) {
            if (row_id(cell, i) < 0) continue;
            loads[row_id(cell, i)] += times_b * load(cell, i);
            for (int j = 0; j < width(cell); ++j) {
                if (column_id(cell, j) >= 0) dense[row_id(cell, i)][column_id(cell, j)] += times_a * entry(cell, i, j);
            }
        }
    }
    const int64_t owned = ids_of(a, SPARSEMBLE_ROW_MAP, row_ids);
    ids_of(a, SPARSEMBLE_COLUMN_MAP, column_ids);
    OK(sparsemble_matrix_rows(a, &rows));
    OK(sparsemble_vector_values(b, &array));
    EXPECT(rows.values.on_gpu == has_gpu && rows.values.item == now.scalar && array.length == owned);
    const int is_wide = rows.columns.item == SPARSEMBLE_INT64;
    fetch(rows.offsets, offsets);
    fetch(rows.columns, is_wide ? (void *)wide : (void *)narrow);
    fetch(rows.values, values);
    fetch(array, vector);
    for (int row = 0; row < owned; ++row) {
        int entries = 0;
        for (int column = 0; column < IDS; ++column) entries += dense[row_ids[row]][column] != 0;
        EXPECT(offsets[row + 1] - offsets[row] == entries);
        for (int64_t k = offsets[row]; k < offsets[row + 1]; ++k) {
            EXPECT(holds(values, k, dense[row_ids[row]][column_ids[is_wide ? wide[k] : narrow[k]]]));
        }
        EXPECT(holds(vector, row, loads[row_ids[row]]));
    }
}

static void from_a_cuda_function(sparsemble_assembler assembler, sparsemble_matrix a, sparsemble_vector b) {
    const char *source =
        "struct Arguments { int rank, ranks, factor; };\n"
        "__device__ int cell_row(const Arguments& args, sparsemble::Offset index, int i, Scalar* values, Scalar& load) {\n"
        "    const int cell = args.rank + index * args.ranks;\n"
        "    for (int j = 0; j < 4; ++j) values[j] = args.factor * (100 * cell + 10 * i + j + 1);\n"
        "    load = args.factor * (7 * cell - i);\n"
        "    return 0;\n"
        "}\n";
    const int arguments[3] = {rank, ranks, 5};
    if (!has_gpu) {
        FAILS(sparsemble_assemble_cuda(assembler, a, b, source, arguments, sizeof arguments, 0), SPARSEMBLE_INVALID_INPUT, "needs a GPU");
        return;
    }
    OK(sparsemble_assemble_cuda(assembler, a, b, source, arguments, sizeof arguments, 0));
    compare(a, 5, b, 5);
    FAILS(sparsemble_assemble_cuda(assembler, a, b, source, arguments, 8, 0), SPARSEMBLE_COMPILE_FAILED, "Arguments");
}

static void one_case(int number) {
    int64_t rows[CELLS * MOST], columns[CELLS * MOST];
    int32_t own[CELLS], row_starts[CELLS + 1] = {0}, column_starts[CELLS + 1] = {0};
    double matrices[2 * CELLS * MOST * MOST], vectors[2 * CELLS * MOST];
    int count = 0, values = 0;
    now = cases[number];
    for (int cell = rank; cell < CELLS; cell += ranks, ++count) {
        own[count] = cell;
        for (int i = 0; i < height(cell); ++i) put_integer(rows, row_starts[count] + i, row_id(cell, i));
        for (int j = 0; j < width(cell); ++j) put_integer(columns, column_starts[count] + j, column_id(cell, j));
        write_cell(cell, matrices, values, vectors, row_starts[count]);
        row_starts[count + 1] = row_starts[count] + height(cell);
        column_starts[count + 1] = column_starts[count] + width(cell);
        values += height(cell) * width(cell);
    }
    sparsemble_vector owners[3];
    const sparsemble_array unknowns = sparsemble_array_of(now.integer, rows, row_starts[count]);
    const sparsemble_array ke = sparsemble_array_of(now.scalar, matrices, values);
    const sparsemble_array fe = sparsemble_array_of(now.scalar, vectors, row_starts[count]);
    const sparsemble_array unknowns_there = on_device(unknowns, &owners[0]);
    const sparsemble_array ke_there = on_device(ke, &owners[1]), fe_there = on_device(fe, &owners[2]);

    sparsemble_cells cells = sparsemble_uniform_cells(now.height, number % 3 == 2 ? unknowns : unknowns_there);
    if (now.height == 0) cells.offsets = sparsemble_int32s(row_starts, count + 1);
    if (now.width >= 0) cells.columns = sparsemble_array_of(now.integer, columns, column_starts[count]);
    if (now.width > 0) cells.column_size = now.width;
    if (now.width == 0) cells.column_offsets = sparsemble_int32s(column_starts, count + 1);
    cells.ids = sparsemble_int32s(own, count);

    sparsemble_map map = NULL;
    sparsemble_assembler assembler, second;
    sparsemble_matrix a;
    sparsemble_vector b;
    sparsemble_rows before, after;
    if (number % 2) OK(sparsemble_map_uniform(comm, IDS, &map));
    OK(sparsemble_assembler_create(device, &cells, map, NULL, &assembler));
    OK(sparsemble_assembler_matrix(assembler, now.scalar, &a));
    OK(sparsemble_assembler_vector(assembler, now.scalar, &b));
    OK(sparsemble_assembler_for_matrix(a, &cells, &second));
    OK(sparsemble_matrix_rows(a, &before));
    /* The assemblers need neither of these any more. */
    sparsemble_map_destroy(map);
    sparsemble_vector_destroy(owners[0]);
    memset(rows, 0x55, sizeof rows);

    const sparsemble_flags adding = now.flags | SPARSEMBLE_ADD;
    OK(sparsemble_assemble(assembler, a, ke, b, fe, now.flags));
    compare(a, 1, b, 1);
    OK(sparsemble_assemble(second, a, ke_there, b, fe, adding));
    OK(sparsemble_assemble(assembler, NULL, sparsemble_none(), b, fe_there, adding));
    compare(a, 2, b, 3);
    OK(sparsemble_assemble(assembler, a, ke_there, NULL, sparsemble_none(), now.flags));
    compare(a, 1, b, 3);
    OK(sparsemble_assemble_callback(assembler, a, b, callback, own, now.flags));
    OK(sparsemble_assemble_callback(assembler, a, NULL, callback, own, adding));
    OK(sparsemble_assemble_callback(assembler, NULL, b, callback, own, now.flags));
    compare(a, 2, b, 1);
    if (number == 0) from_a_cuda_function(assembler, a, b);
    OK(sparsemble_matrix_rows(a, &after));
    EXPECT(after.values.data == before.values.data && after.columns.data == before.columns.data);

    sparsemble_assembler_destroy(assembler);
    sparsemble_assembler_destroy(second);
    sparsemble_matrix_destroy(a);
    sparsemble_vector_destroy(b);
    sparsemble_vector_destroy(owners[1]);
    sparsemble_vector_destroy(owners[2]);
}

static void tests(void) {
    for (int number = 0; number < LENGTH(cases); ++number) one_case(number);
}

int main(void) { return run(tests); }
