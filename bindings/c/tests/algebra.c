/* Row-by-row calls, products, vectors, fixed values and solvers. */
#include "harness.h"

enum { N = 6 };

static const int32_t all[N] = {0, 1, 2, 3, 4, 5};
static sparsemble_map map;

static sparsemble_vector vector_of(const double *values) {
    sparsemble_vector x;
    OK(sparsemble_vector_create(map, device, SPARSEMBLE_FLOAT64, 1, &x));
    OK(sparsemble_vector_replace(x, INT32S(all), sparsemble_doubles(values, N)));
    return x;
}

static int is_close(double a, double b, double tolerance) { return a - b <= tolerance && b - a <= tolerance; }

static int is_near(sparsemble_vector x, const double *expected, double tolerance) {
    double found[N];
    int near = 1;
    OK(sparsemble_vector_get(x, INT32S(all), DOUBLES(found)));
    for (int k = 0; k < N; ++k) near &= is_close(found[k], expected[k], tolerance);
    return near;
}

/* Whether form(A) times the powers of ten is `expected`, whose digits then spell the rows. */
static int spells(sparsemble_matrix a, sparsemble_form form, const double *expected) {
    const double powers[N] = {1, 10, 100, 1e3, 1e4, 1e5};
    sparsemble_vector x = vector_of(powers), y = vector_of(powers);
    OK(sparsemble_matrix_apply_general(a, form, sparsemble_real(1), x, sparsemble_real(0), y));
    const int same = is_near(y, expected, 0);
    sparsemble_vector_destroy(x);
    sparsemble_vector_destroy(y);
    return same;
}

/* A has 1 and 2 in columns 1 and 5 of row 0, and 3 in column 1 of row 5. */
static void products_and_sums(void) {
    sparsemble_matrix a, t, square, sum, coarse;
    sparsemble_product product, galerkin;
    OK(sparsemble_matrix_create(map, NULL, device, SPARSEMBLE_FLOAT64, &a));
    if (rank == 0) OK(sparsemble_matrix_insert(a, sparsemble_int32s(all, 1), INT32S(((int32_t[]){1, 5})), DOUBLES(((double[]){1, 2})), 0));
    if (rank == 0) OK(sparsemble_matrix_insert(a, sparsemble_int32s(all + 5, 1), sparsemble_int32s(all + 1, 1), DOUBLES(((double[]){3})), 0));
    OK(sparsemble_matrix_fill_complete(a));
    OK(sparsemble_matrix_transpose(a, &t));
    EXPECT(spells(t, SPARSEMBLE_PLAIN, (double[]){0, 300001, 0, 0, 0, 2}));

    OK(sparsemble_product_create(a, SPARSEMBLE_TRANSPOSE, a, &product));
    OK(sparsemble_product_matrix(product, a, a, &square));
    EXPECT(spells(square, SPARSEMBLE_PLAIN, (double[]){0, 200100, 0, 0, 0, 400020}));
    OK(sparsemble_matrix_sum(sparsemble_real(1), a, sparsemble_real(2), t, &sum));
    EXPECT(spells(sum, SPARSEMBLE_PLAIN, (double[]){200010, 600002, 0, 0, 0, 34}));
    OK(sparsemble_product_galerkin(sum, a, &galerkin));
    OK(sparsemble_product_matrix(galerkin, sum, a, &coarse));
    EXPECT(spells(coarse, SPARSEMBLE_PLAIN, (double[]){0, 2400180, 0, 0, 0, 120}));

    OK(sparsemble_matrix_assign_sum(sparsemble_real(1), a, sparsemble_real(0), t, sum));
    OK(sparsemble_product_multiply(galerkin, sum, a, coarse));
    EXPECT(spells(coarse, SPARSEMBLE_PLAIN, (double[]){0, 60, 0, 0, 0, 120}));
    FAILS(sparsemble_product_multiply(product, a, t, square), SPARSEMBLE_INVALID_INPUT, "another graph");
    FAILS(sparsemble_product_multiply(product, a, rank == 0 ? NULL : a, square), SPARSEMBLE_INVALID_INPUT, "null");
    FAILS(sparsemble_matrix_assign_sum(sparsemble_real(1), a, sparsemble_real(1), t, square), SPARSEMBLE_MISSING_ENTRY, "");

    const sparsemble_matrix matrices[] = {a, t, square, sum, coarse};
    for (int k = 0; k < LENGTH(matrices); ++k) sparsemble_matrix_destroy(matrices[k]);
    sparsemble_product_destroy(product);
    sparsemble_product_destroy(galerkin);
}

static void row_by_row(void) {
    const int32_t rows[] = {0, -1, 5}, columns[] = {1, 4}, corner[] = {2};
    const double block[] = {1, 2, 9, 9, 3, 4}, by_columns[] = {1, 9, 1, 2, 9, 2}, seven[] = {7};
    const int is_last = rank == ranks - 1;
    sparsemble_matrix a;
    OK(sparsemble_matrix_create(map, NULL, device, SPARSEMBLE_FLOAT64, &a));
    if (is_last) OK(sparsemble_matrix_insert(a, INT32S(rows), INT32S(columns), DOUBLES(block), 0));
    FAILS(sparsemble_matrix_scale(a, sparsemble_real(2)), SPARSEMBLE_INVALID_INPUT, "fill_complete");
    OK(sparsemble_matrix_fill_complete(a));
    EXPECT(spells(a, SPARSEMBLE_PLAIN, (double[]){20010, 0, 0, 0, 0, 40030}));
    EXPECT(spells(a, SPARSEMBLE_TRANSPOSE, (double[]){0, 300001, 0, 0, 400002, 0}));

    /* Enough calls for several batches, of which the replacement undoes all. */
    for (int k = 0; is_last && k < 1000; ++k) OK(sparsemble_matrix_sum_into(a, INT32S(rows), INT32S(columns), DOUBLES(block), 0));
    if (is_last) OK(sparsemble_matrix_replace(a, INT32S(rows), INT32S(columns), DOUBLES(block), 0));
    if (is_last) OK(sparsemble_matrix_sum_into(a, INT32S(rows), INT32S(columns), DOUBLES(by_columns), SPARSEMBLE_BY_COLUMNS));
    double norm;
    FAILS(sparsemble_matrix_norm(a, SPARSEMBLE_NORM_1, &norm), SPARSEMBLE_INVALID_INPUT, "fill_complete");
    OK(sparsemble_matrix_fill_complete(a));
    EXPECT(spells(a, SPARSEMBLE_PLAIN, (double[]){40020, 0, 0, 0, 0, 60040}));

    /* A value without an entry is reported on all ranks, also from a batch that was played early. */
    if (rank == 0) OK(sparsemble_matrix_sum_into(a, sparsemble_int32s(all, 1), INT32S(corner), DOUBLES(seven), 0));
    for (int k = 0; k < 1000; ++k) OK(sparsemble_matrix_sum_into(a, INT32S(rows), INT32S(columns), sparsemble_doubles((double[6]){0}, 6), 0));
    FAILS(sparsemble_matrix_fill_complete(a), SPARSEMBLE_MISSING_ENTRY, "");
    const sparsemble_failure failure = sparsemble_last_failure();
    EXPECT(failure.row == 0 && failure.column == 2 && failure.is_shared);

    /* An open matrix that fails keeps its calls, and can be mended. */
    OK(sparsemble_matrix_resume_fill(a));
    if (rank == 0) OK(sparsemble_matrix_sum_into(a, INT32S(corner), INT32S(corner), DOUBLES(seven), 0));
    FAILS(sparsemble_matrix_fill_complete(a), SPARSEMBLE_MISSING_ENTRY, "");
    OK(sparsemble_matrix_insert(a, INT32S(corner), INT32S(corner), sparsemble_doubles((double[]){0}, 1), 0));
    OK(sparsemble_matrix_fill_complete(a));
    EXPECT(spells(a, SPARSEMBLE_PLAIN, (double[]){40020, 0, 700, 0, 0, 60040}));

    sparsemble_map column_map;
    int32_t row[1], column[1];
    OK(sparsemble_matrix_map(a, SPARSEMBLE_COLUMN_MAP, &column_map));
    OK(sparsemble_map_find(map, INT32S(corner), INT32S(row)));
    OK(sparsemble_map_find(column_map, INT32S(corner), INT32S(column)));
    OK(sparsemble_matrix_replace_local(a, INT32S(row), INT32S(column), sparsemble_doubles(block, 1), 0));
    OK(sparsemble_matrix_sum_into_local(a, INT32S(row), INT32S(column), DOUBLES(seven), 0));
    OK(sparsemble_matrix_fill_complete(a));
    EXPECT(spells(a, SPARSEMBLE_PLAIN, (double[]){40020, 0, 800, 0, 0, 60040}));
    /* Cut to 32 bits, this index would be zero. */
    OK(sparsemble_matrix_sum_into_local(a, sparsemble_int64s((int64_t[]){1LL << 32}, 1), sparsemble_int32s(all, 1), DOUBLES(seven), 0));
    FAILS(sparsemble_matrix_fill_complete(a), SPARSEMBLE_UNOWNED, "local row");

    sparsemble_matrix copy;
    sparsemble_vector diagonal;
    OK(sparsemble_matrix_copy(a, NULL, &copy));
    OK(sparsemble_matrix_fill(copy, sparsemble_real(1)));
    OK(sparsemble_matrix_scale(copy, sparsemble_real(3)));
    OK(sparsemble_matrix_axpy(sparsemble_real(2), copy, a));
    OK(sparsemble_matrix_norm(a, SPARSEMBLE_NORM_INF, &norm));
    OK(sparsemble_matrix_diagonal(a, &diagonal));
    EXPECT(norm == 22 && is_near(diagonal, (double[]){0, 0, 14, 0, 0, 0}, 0));
    sparsemble_vector_destroy(diagonal);
    sparsemble_matrix_destroy(copy);
    sparsemble_map_destroy(column_map);
    sparsemble_matrix_destroy(a);
}

static void vectors(void) {
    sparsemble_vector x = vector_of((double[]){3, 0, 0, 0, 0, -4}), y, z;
    sparsemble_array values, wrapped;
    sparsemble_number dot;
    double norms[3];
    for (int k = 0; k < 3; ++k) OK(sparsemble_vector_norm(x, SPARSEMBLE_NORM_1 + k, &norms[k]));
    EXPECT(norms[0] == 7 && norms[1] == 5 && norms[2] == 4);
    OK(sparsemble_vector_copy(x, NULL, &y));
    OK(sparsemble_vector_values(y, &values));
    OK(sparsemble_vector_wrap(map, device, values, 1, &z));
    OK(sparsemble_vector_fill(z, sparsemble_real(1)));
    OK(sparsemble_vector_axpby(sparsemble_real(2), x, sparsemble_real(3), y));
    OK(sparsemble_vector_sum_into(y, sparsemble_int32s(all + 1, 1), sparsemble_doubles(norms, 1)));
    EXPECT(is_near(z, (double[]){9, 3 + 7 * ranks, 3, 3, 3, -5}, 0));
    OK(sparsemble_vector_dot(x, z, &dot));
    EXPECT(dot.real == 47 && dot.imaginary == 0);

    OK(sparsemble_vector_values(x, &wrapped));
    OK(sparsemble_copy(device, wrapped, values));
    OK(sparsemble_device_follow(device, NULL));
    OK(sparsemble_device_precede(device, NULL));
    EXPECT(is_near(z, (double[]){3, 0, 0, 0, 0, -4}, 0));
    sparsemble_vector_destroy(z);
    sparsemble_vector_destroy(y);
    sparsemble_vector_destroy(x);
}

/* Bars between neighbours. */
static void add_bars(sparsemble_matrix a) {
    for (int bar = 0; bar < N - 1; ++bar) {
        const sparsemble_array ends = sparsemble_int32s(all + bar, 2);
        if (bar % ranks == rank) OK(sparsemble_matrix_insert(a, ends, ends, sparsemble_doubles((double[]){1, -1, -1, 1}, 4), 0));
    }
    OK(sparsemble_matrix_fill_complete(a));
}

static void count_calls(void *context, int64_t iterations, double residual) {
    EXPECT(iterations == ++*(int64_t *)context && residual >= 0);
}

static void solvers(void) {
    const char *choices[][2] = {{"cg", "none"}, {"minres", "jacobi"}, {"gmres", "block-jacobi"}};
    const double line[N] = {1, 2, 3, 4, 5, 6}, zeros[N] = {0};
    sparsemble_matrix a;
    sparsemble_dirichlet fixed;
    sparsemble_lifting lifting;
    sparsemble_vector values = vector_of(line), b = vector_of(zeros), x = vector_of(zeros);
    OK(sparsemble_matrix_create(map, map, device, SPARSEMBLE_FLOAT64, &a));
    add_bars(a);
    OK(sparsemble_dirichlet_create(map, device, sparsemble_int32s((int32_t[]){0, 5}, 2), &fixed));
    OK(sparsemble_dirichlet_eliminate(fixed, a, &lifting));
    OK(sparsemble_lifting_apply(lifting, values, b));
    OK(sparsemble_dirichlet_impose(fixed, values, x));
    OK(sparsemble_dirichlet_impose(fixed, NULL, values));
    EXPECT(is_near(x, (double[]){1, 0, 0, 0, 0, 6}, 0) && is_near(values, (double[]){0, 2, 3, 4, 5, 0}, 0));

    sparsemble_solver solvers[3];
    for (int k = 0; k < 3; ++k) OK(sparsemble_solver_create(a, choices[k][0], choices[k][1], &solvers[k]));
    /* A solver keeps its matrix alive. */
    sparsemble_matrix_destroy(a);
    for (int k = 0; k < 3; ++k) {
        int64_t calls = 0, iterations;
        double residual;
        OK(sparsemble_vector_fill(x, sparsemble_real(0)));
        OK(sparsemble_solver_set(solvers[k], "max_iterations", 1));
        FAILS(sparsemble_solver_solve(solvers[k], b, x, NULL, NULL), SPARSEMBLE_NOT_CONVERGED, "`max_iterations`");
        OK(sparsemble_solver_set(solvers[k], "max_iterations", 50));
        OK(sparsemble_solver_set(solvers[k], "tolerance", 1e-12));
        OK(sparsemble_solver_monitor(solvers[k], count_calls, &calls));
        OK(sparsemble_solver_solve(solvers[k], b, x, &iterations, &residual));
        EXPECT(calls == iterations && iterations > 0 && residual <= 1e-12 && is_near(x, line, 1e-10));
        sparsemble_solver_destroy(solvers[k]);
    }
    sparsemble_lifting_destroy(lifting);
    sparsemble_dirichlet_destroy(fixed);
    sparsemble_vector_destroy(values);
    sparsemble_vector_destroy(b);
    sparsemble_vector_destroy(x);
}

static void blocks_lose_rows_or_columns(void) {
    sparsemble_matrix a;
    sparsemble_dirichlet fixed;
    OK(sparsemble_matrix_create(map, map, device, SPARSEMBLE_FLOAT64, &a));
    add_bars(a);
    OK(sparsemble_dirichlet_create(map, device, sparsemble_int32s(all + 1, 4), &fixed));
    OK(sparsemble_dirichlet_eliminate_rows(fixed, a));
    EXPECT(spells(a, SPARSEMBLE_PLAIN, (double[]){-9, 0, 0, 0, 0, 9e4}));
    OK(sparsemble_dirichlet_eliminate_columns(fixed, a, NULL));
    EXPECT(spells(a, SPARSEMBLE_PLAIN, (double[]){1, 0, 0, 0, 0, 1e5}));
    sparsemble_dirichlet_destroy(fixed);
    sparsemble_matrix_destroy(a);
}

/* On a diagonal matrix, a preconditioner takes one iteration exactly if it has that diagonal. */
static void the_preconditioner_follows_the_matrix(const char *name, int follows_if_kept) {
    sparsemble_matrix a;
    sparsemble_solver solver;
    sparsemble_vector b = vector_of((double[]){1, 1, 1, 1, 1, 1}), x = vector_of((double[N]){0});
    OK(sparsemble_matrix_create(map, NULL, device, SPARSEMBLE_FLOAT64, &a));
    OK(sparsemble_solver_create(a, "cg", name, &solver));
    OK(sparsemble_solver_near_null_space(solver, b));
    for (int step = 0; step < 3; ++step) {
        int64_t iterations;
        for (int k = 0; rank == 0 && k < N; ++k) {
            const sparsemble_array id = sparsemble_int32s(all + k, 1);
            OK(sparsemble_matrix_insert(a, id, id, sparsemble_doubles((double[]){1 + k * step}, 1), 0));
        }
        OK(sparsemble_matrix_fill_complete(a));
        OK(sparsemble_solver_set(solver, "keep_preconditioner", step == 2));
        OK(sparsemble_vector_fill(x, sparsemble_real(0)));
        OK(sparsemble_solver_solve(solver, b, x, &iterations, NULL));
        EXPECT((iterations == 1) == (step < 2 || follows_if_kept));
    }
    sparsemble_solver_destroy(solver);
    sparsemble_matrix_destroy(a);
    sparsemble_vector_destroy(b);
    sparsemble_vector_destroy(x);
}

/* Unit masses on bars have the eigenvalues 2 - 2 cos(angle). The chain is free, and then held at one end. */
static void modes(void) {
    const double expected[2][2] = {{0, 0.2679491924311227}, {0.0810140527710052, 0.6902785321094298}};
    double values[2], found[N];
    sparsemble_matrix k, m;
    sparsemble_constraints held;
    sparsemble_solver solver;
    sparsemble_vector vectors[2];
    OK(sparsemble_matrix_create(map, NULL, device, SPARSEMBLE_FLOAT64, &k));
    OK(sparsemble_matrix_create(map, NULL, device, SPARSEMBLE_FLOAT64, &m));
    add_bars(k);
    for (int id = rank; id < N; id += ranks) {
        OK(sparsemble_matrix_insert(m, sparsemble_int32s(all + id, 1), sparsemble_int32s(all + id, 1), sparsemble_doubles((double[]){1}, 1), 0));
    }
    OK(sparsemble_matrix_fill_complete(m));
    OK(sparsemble_solver_create(k, "direct", "none", &solver));
    OK(sparsemble_solver_modes(solver, m, NULL, DOUBLES(values), NULL, NULL, NULL));
    EXPECT(values[0] == 0 && is_close(values[1], expected[0][1], 1e-12));

    const sparsemble_array none = sparsemble_none();
    OK(sparsemble_constraints_create(map, device, sparsemble_int32s(all, 1), none, none, none, sparsemble_doubles((double[]){7}, 1), &held));
    FAILS(sparsemble_solver_modes(solver, m, held, DOUBLES(values), vectors, NULL, NULL), SPARSEMBLE_INVALID_INPUT, "not condensed");
    EXPECT(vectors[0] == NULL && vectors[1] == NULL);
    sparsemble_solver_destroy(solver);
    sparsemble_matrix *both[] = {&k, &m};
    for (int which = 0; which < 2; ++which) {
        sparsemble_matrix whole = *both[which];
        sparsemble_condenser condenser;
        OK(sparsemble_condenser_create(whole, held, &condenser));
        OK(sparsemble_condenser_matrix(condenser, whole, both[which]));
        OK(sparsemble_condenser_condense(condenser, *both[which], NULL));
        sparsemble_condenser_destroy(condenser);
        sparsemble_matrix_destroy(whole);
    }
    OK(sparsemble_solver_create(k, "cg", "jacobi", &solver));
    OK(sparsemble_solver_modes(solver, m, held, DOUBLES(values), vectors, NULL, NULL));
    for (int mode = 0; mode < 2; ++mode) {
        OK(sparsemble_vector_get(vectors[mode], INT32S(all), DOUBLES(found)));
        EXPECT(is_close(values[mode], expected[1][mode], 1e-12));
        EXPECT(found[0] == 0 && is_close(found[2] / found[1], 2 - values[mode], 1e-7));
        sparsemble_vector_destroy(vectors[mode]);
    }
    sparsemble_solver_destroy(solver);
    sparsemble_constraints_destroy(held);
    sparsemble_matrix_destroy(k);
    sparsemble_matrix_destroy(m);
}

static void tests(void) {
    /* The ids are dealt out in turn. */
    int32_t own[N], numbers[N];
    int count = 0;
    for (int id = rank; id < N; id += ranks) own[count++] = id;
    OK(sparsemble_map_from_ids(comm, sparsemble_int32s(own, count), &map));
    OK(sparsemble_map_renumber(map, INT32S(all), INT32S(numbers)));
    for (int id = 0; N % ranks == 0 && id < N; ++id) EXPECT(numbers[id] == id % ranks * (N / ranks) + id / ranks);
    row_by_row();
    products_and_sums();
    vectors();
    solvers();
    blocks_lose_rows_or_columns();
    the_preconditioner_follows_the_matrix("jacobi", 0);
    the_preconditioner_follows_the_matrix("amg", 1);
    modes();
    sparsemble_map_destroy(map);
}

int main(void) { return run(tests); }
