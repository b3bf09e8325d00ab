// Bad arguments give a status and a message, on every rank, and leave the objects usable.
// `entry_points.inc` has a line ENTRY_POINT(name) for each function that can fail or destroys.
#include <string>
#include <thread>

#include "harness.h"

namespace {

constexpr sparsemble_status invalid = SPARSEMBLE_INVALID_INPUT;

template <class... Parameters>
void with_zeros(const std::string &name, sparsemble_status (*function)(Parameters...)) {
    const bool failed = function(Parameters{}...) != SPARSEMBLE_OK;
    expect(failed && std::string(sparsemble_last_message()).rfind(name + ": ", 0) == 0, name.c_str(), __FILE__, __LINE__);
}

template <class Handle>
void with_zeros(const std::string &, void (*destroy)(Handle)) {
    destroy(nullptr);
}

// One bar for each rank.
struct Bars {
    int32_t ends[2] = {rank, rank + 1};
    double ke[4] = {1, -1, -1, 1};
    sparsemble_cells cells = sparsemble_uniform_cells(2, INT32S(ends));
    sparsemble_assembler assembler;
    sparsemble_matrix a;
    sparsemble_vector x, y, single;

    Bars() {
        OK(sparsemble_assembler_create(device, &cells, nullptr, nullptr, &assembler));
        OK(sparsemble_assembler_matrix(assembler, SPARSEMBLE_FLOAT64, &a));
        OK(sparsemble_assembler_vector(assembler, SPARSEMBLE_FLOAT64, &x));
        OK(sparsemble_assembler_vector(assembler, SPARSEMBLE_FLOAT64, &y));
        OK(sparsemble_assembler_vector(assembler, SPARSEMBLE_FLOAT32, &single));
    }

    sparsemble_status refill(sparsemble_array matrices, sparsemble_flags flags = 0) const {
        return sparsemble_assemble(assembler, a, matrices, nullptr, sparsemble_none(), flags);
    }

    ~Bars() {
        double norm;
        OK(refill(DOUBLES(ke)));
        OK(sparsemble_matrix_norm(a, SPARSEMBLE_NORM_INF, &norm));
        EXPECT(norm == (ranks > 1 ? 4 : 2));
        for (const auto vector : {x, y, single}) sparsemble_vector_destroy(vector);
        sparsemble_matrix_destroy(a);
        sparsemble_assembler_destroy(assembler);
    }
};

// The last rank alone gets `bad`.
template <class T>
T on_last(T bad, T good) {
    return rank == ranks - 1 ? bad : good;
}

void bad_arrays() {
    const Bars bars;
    const auto refuses = [&](sparsemble_array bad, const char *words) {
        FAILS(bars.refill(on_last(bad, DOUBLES(bars.ke))), invalid, words);
        EXPECT(sparsemble_last_failure().is_shared);
    };
    refuses(sparsemble_doubles(bars.ke, 3), "`matrices` has 3 items, but must have 4");
    refuses(sparsemble_doubles(bars.ke, -4), "length of -4");
    refuses(sparsemble_doubles(nullptr, 4), "is null");
    refuses(sparsemble_none(), "left out");
    refuses(sparsemble_array_of(SPARSEMBLE_FLOAT32, bars.ke, 4), "holds float32, but must hold float64");
    refuses(sparsemble_array_of(-3, bars.ke, 4), "unknown type");
    refuses(sparsemble_array_of(SPARSEMBLE_FLOAT64, reinterpret_cast<const char *>(bars.ke) + 1, 4), "multiple of 8");
    if (!has_gpu) refuses(sparsemble_on_gpu(DOUBLES(bars.ke)), "is on a GPU");
    FAILS(bars.refill(DOUBLES(bars.ke), 4), invalid, "flags");
    FAILS(sparsemble_assemble(bars.assembler, bars.a, DOUBLES(bars.ke), nullptr, DOUBLES(bars.ke), 0), invalid, "`b` is null");
    FAILS(sparsemble_matrix_sum_into(bars.a, INT32S(bars.ends), INT32S(bars.ends), sparsemble_doubles(bars.ke, 2), 0), invalid, "must have 4");
}

void bad_cells() {
    const Bars bars;
    const auto refuses = [&](sparsemble_cells bad, const char *words) {
        sparsemble_assembler assembler = bars.assembler;
        FAILS(sparsemble_assembler_create(device, on_last<const sparsemble_cells *>(&bad, &bars.cells), nullptr, nullptr, &assembler), invalid, words);
        EXPECT(assembler == nullptr);
    };
    const int64_t negative[] = {0, -2};
    const int32_t offsets[] = {0, 3};
    refuses(sparsemble_uniform_cells(3, bars.cells.unknowns), "whole cells of 3");
    refuses(sparsemble_uniform_cells(0, bars.cells.unknowns), "either `size` or `offsets`");
    refuses(sparsemble_uniform_cells(2, DOUBLES(bars.ke)), "must hold integers");
    refuses(sparsemble_uniform_cells(2, sparsemble_int64s(negative, 2)), "below -1 at position 1");
    sparsemble_cells ragged = sparsemble_uniform_cells(0, bars.cells.unknowns);
    ragged.offsets = INT32S(offsets);
    refuses(ragged, "offsets must ascend");

    // The vector's memory serves to put the ids on the device.
    sparsemble_map map;
    sparsemble_vector room;
    sparsemble_array there;
    OK(sparsemble_map_contiguous(comm, 2, &map));
    OK(sparsemble_vector_create(map, device, SPARSEMBLE_FLOAT64, 1, &room));
    OK(sparsemble_vector_values(room, &there));
    there.item = SPARSEMBLE_INT64;
    OK(sparsemble_copy(device, sparsemble_int64s(negative, 2), there));
    refuses(sparsemble_uniform_cells(2, there), "below -1 at position 1");
    sparsemble_vector_destroy(room);
    sparsemble_map_destroy(map);

    int32_t narrow[1];
    const int64_t large[] = {(1LL << 40) + rank};
    OK(sparsemble_map_from_ids(comm, sparsemble_int64s(large, 1), &map));
    FAILS(sparsemble_map_ids(map, INT32S(narrow)), SPARSEMBLE_OVERFLOW, "does not fit the int32");
    sparsemble_map_destroy(map);
}

void bad_handles() {
    const Bars bars;
    const auto refuses = [&](sparsemble_vector y, const char *words) {
        FAILS(sparsemble_matrix_apply(bars.a, bars.x, on_last(y, bars.y)), invalid, words);
    };
    refuses(nullptr, "`y` is null");
    refuses(bars.x, "`y` is in use");
    refuses(bars.single, "`y` holds float32");
    refuses(reinterpret_cast<sparsemble_vector>(bars.assembler), "`y` is an assembler, but must be a vector");

    sparsemble_matrix a;
    sparsemble_solver solver;
    FAILS(sparsemble_assembler_matrix(bars.assembler, SPARSEMBLE_INT32, &a), invalid, "`scalar` is int32");
    FAILS(sparsemble_solver_create(bars.a, "bicg", "none", &solver), invalid, "cg, minres, gmres");
    OK(sparsemble_solver_create(bars.a, "cg", "none", &solver));
    FAILS(sparsemble_solver_set(solver, "rtol", 1), invalid, "tolerance");
    FAILS(sparsemble_solver_set(solver, "restart", 1.5), invalid, "count");
    sparsemble_solver_destroy(solver);
}

void failures_of_the_caller() {
    Bars bars;
    const auto fail = [](void *, int64_t, void *, void *) { return on_last(17, 0); };
    FAILS(sparsemble_assemble_callback(bars.assembler, bars.a, nullptr, fail, nullptr, 0), SPARSEMBLE_CELL_FAILED, "returned 17");
    EXPECT(sparsemble_last_failure().cell == ranks - 1);

    const auto reenter = [](void *a, int64_t, void *, void *) {
        return sparsemble_matrix_scale(static_cast<sparsemble_matrix>(a), sparsemble_real(2));
    };
    FAILS(sparsemble_assemble_callback(bars.assembler, bars.a, nullptr, reenter, bars.a, 0), SPARSEMBLE_CELL_FAILED, "returned 1");

    // One rank reports its own failure in place of the call that the others make.
    OK(sparsemble_comm_agree(comm, SPARSEMBLE_OK, nullptr));
    const auto report = [] { return sparsemble_comm_agree(comm, SPARSEMBLE_IO_FAILED, "no mesh"); };
    FAILS(on_last(true, false) ? report() : bars.refill(DOUBLES(bars.ke)), SPARSEMBLE_IO_FAILED, "no mesh");
    FAILS(on_last(true, false) ? report() : sparsemble_matrix_apply(bars.a, bars.x, bars.y), SPARSEMBLE_IO_FAILED, "no mesh");
}

void communicators() {
    sparsemble_comm other;
#ifdef USE_MPI
    EXPECT(sparsemble_mpi_library() != nullptr);
    FAILS(sparsemble_comm_from_mpi(MPI_COMM_NULL, &other), SPARSEMBLE_COMM_FAILED, "intracommunicator");
    // The library panics if a collective call comes from another thread.
    std::thread([] { FAILS(sparsemble_comm_agree(comm, SPARSEMBLE_OK, nullptr), SPARSEMBLE_PANIC, "another thread"); }).join();
#else
    FAILS(sparsemble_comm_from_fortran(0, &other), SPARSEMBLE_COMM_FAILED, sparsemble_mpi_library() ? "MPI_Init" : "without MPI");
    // A serial communicator serves any thread, and each thread has its own last message.
    std::thread([] { EXPECT(sparsemble_comm_agree(comm, SPARSEMBLE_OK, nullptr) == SPARSEMBLE_OK && !*sparsemble_last_message()); }).join();
#endif
}

void tests() {
    bad_arrays();
    bad_cells();
    bad_handles();
    failures_of_the_caller();
    communicators();
}

}  // namespace

int main() {
#define ENTRY_POINT(name) with_zeros(#name, name);
#include "entry_points.inc"
    return run(tests);
}
