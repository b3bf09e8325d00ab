/* An array on the host. */
static inline sparsemble_array sparsemble_array_of(sparsemble_type item, const void *data, int64_t length) {
    sparsemble_array array;
    array.data = (void *)(uintptr_t)data;
    array.length = length;
    array.item = item;
    array.on_gpu = 0;
    return array;
}

static inline sparsemble_array sparsemble_none(void) { return sparsemble_array_of(SPARSEMBLE_NONE, 0, 0); }

static inline sparsemble_array sparsemble_int32s(const int32_t *data, int64_t length) {
    return sparsemble_array_of(SPARSEMBLE_INT32, data, length);
}

static inline sparsemble_array sparsemble_int64s(const int64_t *data, int64_t length) {
    return sparsemble_array_of(SPARSEMBLE_INT64, data, length);
}

static inline sparsemble_array sparsemble_floats(const float *data, int64_t length) {
    return sparsemble_array_of(SPARSEMBLE_FLOAT32, data, length);
}

static inline sparsemble_array sparsemble_doubles(const double *data, int64_t length) {
    return sparsemble_array_of(SPARSEMBLE_FLOAT64, data, length);
}

/* Says that the array's pointer is one of the GPU: sparsemble_on_gpu(sparsemble_doubles(p, n)). */
static inline sparsemble_array sparsemble_on_gpu(sparsemble_array array) {
    array.on_gpu = 1;
    return array;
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

#endif /* SPARSEMBLE_H */
