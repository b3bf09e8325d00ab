/* These functions only describe an array, so GCC must not take one that is yet to be written for a mistake. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__) && !defined(__CUDACC__)
#define SPARSEMBLE_UNREAD(position) __attribute__((access(none, position)))
#else
#define SPARSEMBLE_UNREAD(position)
#endif

/* An array on the host. */
SPARSEMBLE_UNREAD(2)
static inline sparsemble_array sparsemble_array_of(sparsemble_type item, const void *data, int64_t length) {
    sparsemble_array array;
    array.data = (void *)(uintptr_t)data;
    array.length = length;
    array.item = item;
    array.on_gpu = 0;
    return array;
}

static inline sparsemble_array sparsemble_none(void) { return sparsemble_array_of(SPARSEMBLE_NONE, 0, 0); }

SPARSEMBLE_UNREAD(1)
static inline sparsemble_array sparsemble_int32s(const int32_t *data, int64_t length) {
    return sparsemble_array_of(SPARSEMBLE_INT32, data, length);
}

SPARSEMBLE_UNREAD(1)
static inline sparsemble_array sparsemble_int64s(const int64_t *data, int64_t length) {
    return sparsemble_array_of(SPARSEMBLE_INT64, data, length);
}

SPARSEMBLE_UNREAD(1)
static inline sparsemble_array sparsemble_floats(const float *data, int64_t length) {
    return sparsemble_array_of(SPARSEMBLE_FLOAT32, data, length);
}

SPARSEMBLE_UNREAD(1)
static inline sparsemble_array sparsemble_doubles(const double *data, int64_t length) {
    return sparsemble_array_of(SPARSEMBLE_FLOAT64, data, length);
}

/* Says that the array's pointer is one of the GPU: sparsemble_on_gpu(sparsemble_doubles(p, n)). */
static inline sparsemble_array sparsemble_on_gpu(sparsemble_array array) {
    array.on_gpu = 1;
    return array;
}

/* Cells of `size` unknowns each, with the other fields left out. */
static inline sparsemble_cells sparsemble_uniform_cells(int64_t size, sparsemble_array unknowns) {
    sparsemble_cells cells;
    cells.size = size;
    cells.unknowns = unknowns;
    cells.column_size = 0;
    cells.offsets = cells.columns = cells.column_offsets = cells.ids = sparsemble_none();
    return cells;
}

static inline sparsemble_number sparsemble_real(double real) {
    sparsemble_number number;
    number.real = real;
    number.imaginary = 0;
    return number;
}

/* A duplicate of an MPI communicator; see sparsemble_comm_from_fortran. It needs mpi.h, before or
 * after this header. Collective. */
#define sparsemble_comm_from_mpi(mpi_comm, comm) sparsemble_comm_from_fortran((int)MPI_Comm_c2f(mpi_comm), comm)

#undef SPARSEMBLE_UNREAD
#endif /* SPARSEMBLE_H */
