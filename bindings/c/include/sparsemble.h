/* sparsemble: finite-element sparse assembly on threads, under MPI and on CUDA GPUs.
 * This header is C99 and C++.
 * It is written by `cargo run -p sparsemble-header --example generate`; do not edit it.
 *
 * Failures   A call returns SPARSEMBLE_OK or a status, and sparsemble_last_message() says why.
 * Ranks      A call marked "Collective" must be made by all ranks, in the same order. If one rank's
 *            arguments are bad, all get the failure; but a null first handle names no ranks to tell.
 * Handles    Each is destroyed once, in any order: an object keeps alive what it needs. Destroying
 *            null does nothing. A call that fails leaves null in the place for a new handle.
 * Results    A pointer to a number that the call gives may be null, unless it is the only result.
 * Ids        Any of the four integer types. They may have gaps, and -1 leaves one out.
 * GPUs       Calls are queued on the device's stream, and wait only to give the host a result.
 */
#ifndef SPARSEMBLE_H
#define SPARSEMBLE_H

#include <stdint.h>

/* A group of ranks. */
typedef struct sparsemble_comm_object *sparsemble_comm;
/* The host or one GPU, with the host threads that the rank may use. */
typedef struct sparsemble_device_object *sparsemble_device;
/* Memory on a device. */
typedef struct sparsemble_buffer_object *sparsemble_buffer;
/* Which rank holds which id. An id's position on a rank is its local index there. */
typedef struct sparsemble_map_object *sparsemble_map;
/* The plan that fills matrices and vectors from one set of cells, without searching. */
typedef struct sparsemble_assembler_object *sparsemble_assembler;
/* A sparse matrix whose rows are spread over the ranks. */
typedef struct sparsemble_matrix_object *sparsemble_matrix;
/* The plan of a product of matrices, for any values on their patterns. */
typedef struct sparsemble_product_object *sparsemble_product;
/* A value for each id of a map, in one or more columns. */
typedef struct sparsemble_vector_object *sparsemble_vector;
/* A set of unknowns whose values are fixed. */
typedef struct sparsemble_dirichlet_object *sparsemble_dirichlet;
/* What fixing unknowns took out of a matrix, for moving it to right-hand sides. */
typedef struct sparsemble_lifting_object *sparsemble_lifting;
/* Unknowns that are given in terms of others. */
typedef struct sparsemble_constraints_object *sparsemble_constraints;
/* The plan that applies constraints to the matrices of one pattern. */
typedef struct sparsemble_condenser_object *sparsemble_condenser;
/* What condensing took out of a matrix, for right-hand sides and reactions. */
typedef struct sparsemble_affine_lifting_object *sparsemble_affine_lifting;
/* A method and a preconditioner for one matrix. */
typedef struct sparsemble_solver_object *sparsemble_solver;

// What a call returns: SPARSEMBLE_OK, or the kind of its failure.
typedef int32_t sparsemble_status;

// A failure. What it does not have is -1.
typedef struct {
    sparsemble_status status;
    // Whether every rank has this failure, so that all can recover together.
    int32_t is_shared;
    // The ids of a missing entry.
    int64_t row;
    int64_t column;
    // The id of a cell that failed.
    int64_t cell;
} sparsemble_failure;

// The type of an array's items.
typedef int32_t sparsemble_type;

// Contiguous items. A zeroed struct is an array that is left out.
//
// A call reads an array of the host before it returns. It reads one of the GPU in the order of
// the device's stream, perhaps later.
typedef struct {
    // May be null if the length is zero.
    void *data;
    // In items.
    int64_t length;
    sparsemble_type item;
    // Whether `data` points into the device's GPU.
    int32_t on_gpu;
} sparsemble_array;

// What a device is.
typedef struct {
    // The GPU's number, as cudaSetDevice wants it, or -1 for the host.
    int gpu;
    int threads;
    // The limit on the scratch memory of one call.
    int64_t scratch_bytes;
    // The cudaStream_t that all work is queued on.
    void *stream;
} sparsemble_device_info;

// One rank's cells. Zero the struct, and set what you need. Its arrays are read only during the
// call that gets it.
//
// A cell may name any rank's ids, name one twice, and hold -1, which leaves that row and column
// out. List a node's unknowns next to each other, and set-up is several times faster.
typedef struct {
    // The number of unknowns of each cell, or zero if there are `offsets`.
    int64_t size;
    // The ids of the cells' rows, cell after cell, on the host or the GPU.
    sparsemble_array unknowns;
    // For cells of several sizes: cell `c` has the unknowns from `offsets[c]` up to
    // `offsets[c + 1]`.
    sparsemble_array offsets;
    // For rectangular cells: the same three fields for their columns.
    int64_t column_size;
    sparsemble_array columns;
    sparsemble_array column_offsets;
    // The ids that order the contributions to an entry. Ids that do not depend on the partition
    // give values that do not either. By default cells are numbered in rank order.
    sparsemble_array ids;
} sparsemble_cells;

// One of a matrix's maps.
typedef int32_t sparsemble_role;

// One rank's rows in compressed form, where they are. Row `i` has the entries from `offsets[i]`
// up to `offsets[i + 1]`.
typedef struct {
    // Of int64.
    sparsemble_array offsets;
    // Local indices of the column map, ascending in each row. They are int32 if that can number
    // the column map, else uint32; and int64 in a build with `local-ordinal-64`.
    sparsemble_array columns;
    // These alone may be written.
    sparsemble_array values;
} sparsemble_rows;

// Zero, or some of these joined by `|`.
typedef int32_t sparsemble_flags;

// Writes the matrix and the vector of the cell at this position among the rank's cells. Both
// start as zeros, and one that is not being assembled is null. Returns zero, or else fails the
// cell. It must not throw, nor jump out.
typedef int (*sparsemble_cell_callback)(void *context, int64_t cell, void *matrix, void *vector);

// The form of the matrix in a product.
typedef int32_t sparsemble_form;

// A factor or a result, whatever the type of the values. Real types ignore `imaginary`.
typedef struct {
    double real;
    double imaginary;
} sparsemble_number;

// A norm.
typedef int32_t sparsemble_norm;

// Queues kernels on `stream`. `view` points to a `sparsemble::MatrixView<S>` or `VectorView<S>`
// of sparsemble.cuh, for the object's type of values; pass it to them by value. Returns zero, or
// else fails the call.
typedef int (*sparsemble_launch)(void *context, const void *view, void *stream);

// Is called on every rank after each iteration, with the method's running relative residual.
typedef void (*sparsemble_monitor)(void *context, int64_t iterations, double residual);

#define SPARSEMBLE_OK 0

// Arguments that break the call's contract, such as a null handle or a wrong length.
#define SPARSEMBLE_INVALID_INPUT 1

// A value was aimed at an entry outside the matrix's pattern.
#define SPARSEMBLE_MISSING_ENTRY 2

// An id that no rank owns, or that this rank must own and does not.
#define SPARSEMBLE_UNOWNED 3

// A cell's callback or CUDA function failed.
#define SPARSEMBLE_CELL_FAILED 4

// A count or an index does not fit its integer type.
#define SPARSEMBLE_OVERFLOW 5

#define SPARSEMBLE_OUT_OF_MEMORY 6

// The GPU, its driver or NVRTC is absent or failed.
#define SPARSEMBLE_DEVICE_FAILED 7

// CUDA source did not compile.
#define SPARSEMBLE_COMPILE_FAILED 8

// MPI is absent or not running, or the communicator is of no use.
#define SPARSEMBLE_COMM_FAILED 9

#define SPARSEMBLE_IO_FAILED 10

// A solver ran out of iterations, or stalled.
#define SPARSEMBLE_NOT_CONVERGED 11

// A solver met a singular or indefinite matrix, or a NaN.
#define SPARSEMBLE_BREAKDOWN 12

// A check inside the library failed. The objects of the call can only be destroyed.
#define SPARSEMBLE_PANIC 13

// The array is left out.
#define SPARSEMBLE_NONE 0

#define SPARSEMBLE_INT32 1

#define SPARSEMBLE_INT64 2

#define SPARSEMBLE_UINT32 3

#define SPARSEMBLE_UINT64 4

#define SPARSEMBLE_FLOAT32 5

#define SPARSEMBLE_FLOAT64 6

// Two floats, as `float _Complex` and `std::complex<float>`.
#define SPARSEMBLE_COMPLEX64 7

// Two doubles.
#define SPARSEMBLE_COMPLEX128 8

// The rows that each rank owns, and the map of y in y = A x.
#define SPARSEMBLE_ROW_MAP 0

// The map of x in y = A x.
#define SPARSEMBLE_DOMAIN_MAP 1

// The ids of the local columns: those that the rank owns in the domain map, then the ghosts.
#define SPARSEMBLE_COLUMN_MAP 2

// A refill starts from the stored values, not from zeros.
#define SPARSEMBLE_ADD 1

// A cell's matrix lies column after column, as in Fortran and Eigen.
#define SPARSEMBLE_BY_COLUMNS 2

#define SPARSEMBLE_PLAIN 0

#define SPARSEMBLE_TRANSPOSE 1

#define SPARSEMBLE_CONJUGATE_TRANSPOSE 2

#define SPARSEMBLE_NORM_1 1

// The Euclidean norm of a vector, and the Frobenius norm of a matrix.
#define SPARSEMBLE_NORM_2 2

#define SPARSEMBLE_NORM_INF 3

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message of this thread's last failure, or "". It is valid until the thread's next failure.
const char *sparsemble_last_message(void);

// This thread's last failure.
sparsemble_failure sparsemble_last_failure(void);

// The library's version, such as "0.1.0".
const char *sparsemble_version(void);

// Copies between two arrays of one type and length that do not overlap, each on the host or on
// the device's GPU. Waits for the GPU if `to` is on the host.
sparsemble_status sparsemble_copy(sparsemble_device device, sparsemble_array from, sparsemble_array to);

// A communicator of one rank. It needs no MPI, and its objects may be used on any thread.
sparsemble_status sparsemble_comm_serial(sparsemble_comm *comm);

// A duplicate of the MPI communicator with this Fortran handle, which is what MPI_Comm_c2f and
// mpi4py's py2f give. Collective.
//
// Any thread level will do. Collective calls must then come from the thread that made this one.
sparsemble_status sparsemble_comm_from_fortran(int mpi_comm, sparsemble_comm *comm);

// This rank's number, from zero, and the number of ranks.
sparsemble_status sparsemble_comm_rank(sparsemble_comm comm, int *rank, int *size);

// Makes one rank's failure that of all: each gets the status and message of the lowest rank
// whose `status` is not SPARSEMBLE_OK. A status that is not one of ours becomes
// SPARSEMBLE_INVALID_INPUT. Collective.
//
// A rank that has failed may also call this in place of the collective call that the others are
// making on objects of `comm`. Their call then does nothing, and returns this failure.
sparsemble_status sparsemble_comm_agree(sparsemble_comm comm, sparsemble_status status, const char *message);

void sparsemble_comm_destroy(sparsemble_comm comm);

// What MPI_Get_library_version says in the MPI that the library is linked to, or null if it was
// built without MPI. It may be called before MPI_Init.
const char *sparsemble_mpi_library(void);

// The host. Ranks that may run on the same cores divide them, but after a plain MPI_Init a rank
// has one thread. Collective.
sparsemble_status sparsemble_device_host(sparsemble_comm comm, sparsemble_device *device);

// A GPU if every rank has one, else the host. Collective.
sparsemble_status sparsemble_device_auto(sparsemble_comm comm, sparsemble_device *device);

// The GPU with this CUDA device number, on a stream of the library's that is ordered with the
// legacy default stream. With -1, the ranks of a node take its GPUs in turn. Collective.
sparsemble_status sparsemble_device_cuda(sparsemble_comm comm, int gpu, sparsemble_device *device);

// The GPU with this CUDA device number, with all work queued on the caller's cudaStream_t. The
// stream must outlive the device, all that is made with it, and the maps of those. Collective.
sparsemble_status sparsemble_device_on_stream(sparsemble_comm comm, int gpu, void *stream, sparsemble_device *device);

// As sparsemble_device_on_stream, for a program of the driver API that has its own CUcontext.
// Collective.
sparsemble_status sparsemble_device_in_context(sparsemble_comm comm,
                                               void *context,
                                               void *stream,
                                               sparsemble_device *device);

// Sets the number of host threads, for the objects that are made from now on.
sparsemble_status sparsemble_device_set_threads(sparsemble_device device, int threads);

// Limits the scratch memory of one call, for the objects that are made from now on. Work that
// needs more is done in pieces, and gives the same bits.
sparsemble_status sparsemble_device_set_scratch(sparsemble_device device, int64_t bytes);

sparsemble_status sparsemble_device_describe(sparsemble_device device, sparsemble_device_info *info);

// Waits for all queued work.
sparsemble_status sparsemble_device_synchronize(sparsemble_device device);

// Makes the device's later work wait for what another stream of its GPU has queued so far, as
// before a call reads an array that was written there. The host does not wait.
sparsemble_status sparsemble_device_follow(sparsemble_device device, void *stream);

// Makes another stream's later work wait for what the device has queued so far, as before that
// work reads a result, or overwrites an input. The host does not wait.
sparsemble_status sparsemble_device_precede(sparsemble_device device, void *stream);

// The bytes that the device's objects take on the GPU, and the most since the call before. Both
// are zero on the host. Waits for the GPU.
sparsemble_status sparsemble_device_memory_use(sparsemble_device device, int64_t *now, int64_t *peak);

void sparsemble_device_destroy(sparsemble_device device);

// Makes `array` point to zeros on the device, which live until the buffer is destroyed.
sparsemble_status sparsemble_buffer_create(sparsemble_device device,
                                           sparsemble_type item,
                                           int64_t length,
                                           sparsemble_array *array,
                                           sparsemble_buffer *buffer);

void sparsemble_buffer_destroy(sparsemble_buffer buffer);

// Copies an array of up to four dimensions into `to`, last index fastest, and converts its items
// as C does. Both are on the device's GPU. `shape` and `strides` are of int64, on the host, and
// count items.
//
// `item` is the type at `from` as NumPy names it: "int8" to "uint64", "float32" to "complex128".
sparsemble_status sparsemble_copy_strided(sparsemble_device device,
                                          const void *from,
                                          const char *item,
                                          sparsemble_array shape,
                                          sparsemble_array strides,
                                          sparsemble_array to);

// The ids from 0 to `global_length` - 1 in rank order, in parts that differ by at most one.
// Collective.
sparsemble_status sparsemble_map_uniform(sparsemble_comm comm, int64_t global_length, sparsemble_map *map);

// Consecutive ids from zero in rank order, `length` of them on this rank. Collective.
sparsemble_status sparsemble_map_contiguous(sparsemble_comm comm, int64_t length, sparsemble_map *map);

// This rank's ids, in any order, with gaps or not. Collective.
sparsemble_status sparsemble_map_from_ids(sparsemble_comm comm, sparsemble_array ids, sparsemble_map *map);

// The number of ids on this rank, and on all.
sparsemble_status sparsemble_map_length(sparsemble_map map, int64_t *length, int64_t *global_length);

// Writes this rank's ids, by local index.
sparsemble_status sparsemble_map_ids(sparsemble_map map, sparsemble_array ids);

// Writes the local index of each id, or -1 if this rank does not hold it.
sparsemble_status sparsemble_map_find(sparsemble_map map, sparsemble_array ids, sparsemble_array indices);

// Writes the numbers that any rank's `ids` have when the map's ids are counted from zero, rank
// after rank, as PETSc and hypre count rows. The two arrays may be the same. Collective.
sparsemble_status sparsemble_map_renumber(sparsemble_map map, sparsemble_array ids, sparsemble_array numbers);

void sparsemble_map_destroy(sparsemble_map map);

// Builds the pattern of the cells on `device`, and plans their assembly. Collective.
//
// With a null `row_map`, each id goes to the lowest rank that names it, and a rank's ids ascend.
// With your own, `domain_map` says who owns the columns; if it is null, the row map does.
sparsemble_status sparsemble_assembler_create(sparsemble_device device,
                                              const sparsemble_cells *cells,
                                              sparsemble_map row_map,
                                              sparsemble_map domain_map,
                                              sparsemble_assembler *assembler);

// Builds the pattern of `sets` sets of cells together, and an assembler on it for each, as for a
// mesh and this step's contact pairs. The maps stay, and so do the vectors on them. `cells` and
// `assemblers` have an item for each set. A null `domain_map` is the row map. Collective.
sparsemble_status sparsemble_assembler_create_sets(sparsemble_device device,
                                                   int64_t sets,
                                                   const sparsemble_cells *cells,
                                                   sparsemble_map row_map,
                                                   sparsemble_map domain_map,
                                                   sparsemble_assembler *assemblers);

// Plans for a matrix that has all of the cells' entries, as for the facets of a mesh whose cells
// made it. Collective.
sparsemble_status sparsemble_assembler_for_matrix(sparsemble_matrix a,
                                                  const sparsemble_cells *cells,
                                                  sparsemble_assembler *assembler);

// A new handle on one of the maps of the assembler's matrices.
sparsemble_status sparsemble_assembler_map(sparsemble_assembler assembler, sparsemble_role role, sparsemble_map *map);

// A new matrix of zeros that the assembler can fill.
sparsemble_status sparsemble_assembler_matrix(sparsemble_assembler assembler,
                                              sparsemble_type scalar,
                                              sparsemble_matrix *a);

// As sparsemble_matrix_rows, for the pattern of the assembler's matrices. `values` is left out.
sparsemble_status sparsemble_assembler_rows(sparsemble_assembler assembler, sparsemble_rows *rows);

// A matrix that the assembler can fill, and that keeps its values in the caller's array. That
// must be on the device, have an item for each of the rank's entries, and outlive the matrix.
sparsemble_status sparsemble_assembler_wrap_matrix(sparsemble_assembler assembler,
                                                   sparsemble_array values,
                                                   sparsemble_matrix *a);

// A new vector of zeros on the row map.
sparsemble_status sparsemble_assembler_vector(sparsemble_assembler assembler,
                                              sparsemble_type scalar,
                                              sparsemble_vector *b);

void sparsemble_assembler_destroy(sparsemble_assembler assembler);

// Overwrites `a`, `b` or both with the sums of the cells' values. Collective.
//
// The arrays hold all cells' matrices and vectors, cell after cell, and a matrix row after row.
// They may be on either side, and are fastest on the device. For a null `a` or `b`, leave its
// array out.
//
// An entry takes its contributions one at a time, in order of cell id. So the result has the same
// bits on any number of ranks and threads, on the host or a GPU, and from any language.
sparsemble_status sparsemble_assemble(sparsemble_assembler assembler,
                                      sparsemble_matrix a,
                                      sparsemble_array matrices,
                                      sparsemble_vector b,
                                      sparsemble_array vectors,
                                      sparsemble_flags flags);

// As sparsemble_assemble, with the values that `callback` writes. Collective.
//
// The callback runs once for each of the rank's cells, on all of the device's host threads at
// once, also if the device is a GPU. If cells fail, every rank gets SPARSEMBLE_CELL_FAILED for
// the lowest id. The values are then meaningless, but all objects can be used again.
sparsemble_status sparsemble_assemble_callback(sparsemble_assembler assembler,
                                               sparsemble_matrix a,
                                               sparsemble_vector b,
                                               sparsemble_cell_callback callback,
                                               void *context,
                                               sparsemble_flags flags);

// As sparsemble_assemble_callback, on the GPU, with a CUDA function that is compiled into the
// assembly on first use, so that no cell matrix is stored. Collective; waits for the GPU.
//
// `source` sees sparsemble.cuh and the type `Scalar`, and defines these two:
//
//     struct Arguments { const double *lengths; double conductivity; };
//     __device__ int cell_row(const Arguments &args, sparsemble::Offset cell, int row, Scalar *values, Scalar &load);
//
// The function writes one row of a cell's matrix and vector, which start as zeros, and changes
// nothing else. `arguments` points to the same struct on the host, of `bytes` bytes.
sparsemble_status sparsemble_assemble_cuda(sparsemble_assembler assembler,
                                           sparsemble_matrix a,
                                           sparsemble_vector b,
                                           const char *source,
                                           const void *arguments,
                                           int64_t bytes,
                                           sparsemble_flags flags);

// Gives each cell matrix the entries of `a` that it contributes to, whichever rank owns them, and
// zeros where it leaves an id out. Collective.
//
// This is the adjoint of sparsemble_assemble: it turns a gradient with respect to the matrix into
// that with respect to the cell matrices. `matrices` is as there, and fastest on the device and
// by rows. `flags` may be SPARSEMBLE_BY_COLUMNS.
sparsemble_status sparsemble_gather_matrix(sparsemble_assembler assembler,
                                           sparsemble_matrix a,
                                           sparsemble_array matrices,
                                           sparsemble_flags flags);

// As sparsemble_gather_matrix, from a vector on the row map. Collective.
sparsemble_status sparsemble_gather_vector(sparsemble_assembler assembler,
                                           sparsemble_vector b,
                                           sparsemble_array vectors);

// A copy on `device`, or on the matrix's own if that is null. A copy on the same device shares
// the pattern, so the same assembler can fill it.
sparsemble_status sparsemble_matrix_copy(sparsemble_matrix a, sparsemble_device device, sparsemble_matrix *copy);

// A new handle on one of the matrix's maps.
sparsemble_status sparsemble_matrix_map(sparsemble_matrix a, sparsemble_role role, sparsemble_map *map);

// This rank's rows, without a copy. The arrays stay where they are through all refills and edits,
// until the matrix is destroyed or sparsemble_matrix_resume_fill opens it.
sparsemble_status sparsemble_matrix_rows(sparsemble_matrix a, sparsemble_rows *rows);

// y = A x. Collective.
sparsemble_status sparsemble_matrix_apply(sparsemble_matrix a, sparsemble_vector x, sparsemble_vector y);

// y = alpha form(A) x + beta y. With a beta of zero, y is not read. Collective.
sparsemble_status sparsemble_matrix_apply_general(sparsemble_matrix a,
                                                  sparsemble_form form,
                                                  sparsemble_number alpha,
                                                  sparsemble_vector x,
                                                  sparsemble_number beta,
                                                  sparsemble_vector y);

// Sets every stored entry.
sparsemble_status sparsemble_matrix_fill(sparsemble_matrix a, sparsemble_number value);

// A = alpha A
sparsemble_status sparsemble_matrix_scale(sparsemble_matrix a, sparsemble_number alpha);

// A = alpha X + A, for matrices that share their pattern.
sparsemble_status sparsemble_matrix_axpy(sparsemble_number alpha, sparsemble_matrix x, sparsemble_matrix a);

// A new vector on the row map, with the entries whose row and column have the same id.
sparsemble_status sparsemble_matrix_diagonal(sparsemble_matrix a, sparsemble_vector *diagonal);

// Collective.
sparsemble_status sparsemble_matrix_norm(sparsemble_matrix a, sparsemble_norm norm, double *value);

void sparsemble_matrix_destroy(sparsemble_matrix a);

// An empty matrix that is open: its pattern grows with each sparsemble_matrix_insert, until
// sparsemble_matrix_fill_complete puts it on `device`. A null `domain_map` makes it square.
sparsemble_status sparsemble_matrix_create(sparsemble_map row_map,
                                           sparsemble_map domain_map,
                                           sparsemble_device device,
                                           sparsemble_type scalar,
                                           sparsemble_matrix *a);

// Adds a block of values to any rank's rows, and in an open matrix makes its entries part of the
// pattern. The arrays are on the host. `values` has one for each row and column, row after row
// unless `flags` is SPARSEMBLE_BY_COLUMNS.
//
// After this call or one of the next four, every rank must call sparsemble_matrix_fill_complete
// before it uses the matrix. That call also reports the values that had no entry.
sparsemble_status sparsemble_matrix_insert(sparsemble_matrix a,
                                           sparsemble_array rows,
                                           sparsemble_array columns,
                                           sparsemble_array values,
                                           sparsemble_flags flags);

// Adds a block of values to entries of the pattern.
sparsemble_status sparsemble_matrix_sum_into(sparsemble_matrix a,
                                             sparsemble_array rows,
                                             sparsemble_array columns,
                                             sparsemble_array values,
                                             sparsemble_flags flags);

// Overwrites a block of entries of the pattern.
sparsemble_status sparsemble_matrix_replace(sparsemble_matrix a,
                                            sparsemble_array rows,
                                            sparsemble_array columns,
                                            sparsemble_array values,
                                            sparsemble_flags flags);

// As sparsemble_matrix_sum_into, by local indices of a complete matrix's row and column maps.
sparsemble_status sparsemble_matrix_sum_into_local(sparsemble_matrix a,
                                                   sparsemble_array rows,
                                                   sparsemble_array columns,
                                                   sparsemble_array values,
                                                   sparsemble_flags flags);

// As sparsemble_matrix_replace, by local indices of a complete matrix's row and column maps.
sparsemble_status sparsemble_matrix_replace_local(sparsemble_matrix a,
                                                  sparsemble_array rows,
                                                  sparsemble_array columns,
                                                  sparsemble_array values,
                                                  sparsemble_flags flags);

// Sends the rows to their owners, and fixes the pattern of an open matrix. An entry takes its
// owner's calls in order, then those of the other ranks in rank order. Collective.
//
// After a failure an open matrix stays open, with all its calls. A complete one has taken all the
// values that had an entry.
sparsemble_status sparsemble_matrix_fill_complete(sparsemble_matrix a);

// Opens a complete matrix with its values, so that its pattern may grow. It no longer shares its
// pattern with an assembler or with other matrices.
sparsemble_status sparsemble_matrix_resume_fill(sparsemble_matrix a);

// A new matrix, whose rows are on A's domain map. It does not conjugate. Collective.
sparsemble_status sparsemble_matrix_transpose(sparsemble_matrix a, sparsemble_matrix *transposed);

// A new matrix C = alpha A + beta B, with the entries of both. Their patterns may differ, but not
// their row and domain maps. Collective.
sparsemble_status sparsemble_matrix_sum(sparsemble_number alpha,
                                        sparsemble_matrix a,
                                        sparsemble_number beta,
                                        sparsemble_matrix b,
                                        sparsemble_matrix *c);

// Overwrites C with alpha A + beta B. It must have the entries of both, as a matrix from
// sparsemble_matrix_sum does. Collective.
sparsemble_status sparsemble_matrix_assign_sum(sparsemble_number alpha,
                                               sparsemble_matrix a,
                                               sparsemble_number beta,
                                               sparsemble_matrix b,
                                               sparsemble_matrix c);

// Plans form(A) B, for all matrices that share these two patterns. B's row map must be A's domain
// map, or its row map if A is transposed. Collective.
sparsemble_status sparsemble_product_create(sparsemble_matrix a,
                                            sparsemble_form form,
                                            sparsemble_matrix b,
                                            sparsemble_product *product);

// Plans P^H A P, which for real values is PETSc's MatPtAP. Its second factor is P. Collective.
sparsemble_status sparsemble_product_galerkin(sparsemble_matrix a, sparsemble_matrix p, sparsemble_product *product);

// A new matrix with the product of these factors. Collective.
sparsemble_status sparsemble_product_matrix(sparsemble_product product,
                                            sparsemble_matrix a,
                                            sparsemble_matrix b,
                                            sparsemble_matrix *c);

// Overwrites C, which is from sparsemble_product_matrix, after the factors' values have changed.
// Collective.
sparsemble_status sparsemble_product_multiply(sparsemble_product product,
                                              sparsemble_matrix a,
                                              sparsemble_matrix b,
                                              sparsemble_matrix c);

void sparsemble_product_destroy(sparsemble_product product);

// A vector of zeros. A rank's columns lie one after the other, each by local index.
sparsemble_status sparsemble_vector_create(sparsemble_map map,
                                           sparsemble_device device,
                                           sparsemble_type scalar,
                                           int64_t columns,
                                           sparsemble_vector *x);

// A vector that keeps its values in the caller's array, which must be on the device, and outlive
// the vector.
sparsemble_status sparsemble_vector_wrap(sparsemble_map map,
                                         sparsemble_device device,
                                         sparsemble_array values,
                                         int64_t columns,
                                         sparsemble_vector *x);

// A copy on `device`, or on the vector's own if that is null.
sparsemble_status sparsemble_vector_copy(sparsemble_vector x, sparsemble_device device, sparsemble_vector *copy);

// A new handle on the vector's map.
sparsemble_status sparsemble_vector_map(sparsemble_vector x, sparsemble_map *map);

// This rank's values where they are, without a copy. They may be read and written between calls,
// for as long as the vector lives.
sparsemble_status sparsemble_vector_values(sparsemble_vector x, sparsemble_array *values);

// Adds to the values of any rank's ids. An owner takes the ranks' values in rank order.
// Collective.
sparsemble_status sparsemble_vector_sum_into(sparsemble_vector x, sparsemble_array ids, sparsemble_array values);

// Overwrites the values of any rank's ids. The last value for an id wins. Collective.
sparsemble_status sparsemble_vector_replace(sparsemble_vector x, sparsemble_array ids, sparsemble_array values);

// Reads the values of any rank's ids from a vector of one column, and zero for -1. Both arrays
// may be on either side. Collective.
sparsemble_status sparsemble_vector_get(sparsemble_vector x, sparsemble_array ids, sparsemble_array values);

// Sets every value.
sparsemble_status sparsemble_vector_fill(sparsemble_vector x, sparsemble_number value);

// y = alpha x + beta y. With a beta of zero, y is not read.
sparsemble_status sparsemble_vector_axpby(sparsemble_number alpha,
                                          sparsemble_vector x,
                                          sparsemble_number beta,
                                          sparsemble_vector y);

// The sum of conj(x) y. Collective.
sparsemble_status sparsemble_vector_dot(sparsemble_vector x, sparsemble_vector y, sparsemble_number *dot);

// Collective.
sparsemble_status sparsemble_vector_norm(sparsemble_vector x, sparsemble_norm norm, double *value);

void sparsemble_vector_destroy(sparsemble_vector x);

// Lends a GPU matrix to your kernels. Their sums are atomic, so the last bits may differ from run
// to run. What they do to other ranks' rows then goes to the owners, and a value without an entry
// is an error. Collective; waits for the GPU.
sparsemble_status sparsemble_matrix_edit_on_device(sparsemble_matrix a, sparsemble_launch launch, void *context);

// Lends this rank's part of a GPU vector to your kernels. Waits for the GPU.
sparsemble_status sparsemble_vector_edit_on_device(sparsemble_vector x, sparsemble_launch launch, void *context);

// Fixes the ids that any rank names, once or more. Their values come later, as a vector on `map`
// of which only these entries are read. Collective.
sparsemble_status sparsemble_dirichlet_create(sparsemble_map map,
                                              sparsemble_device device,
                                              sparsemble_array ids,
                                              sparsemble_dirichlet *fixed);

// Zeroes the fixed rows and columns of a square matrix, but for the diagonal, so that it stays
// symmetric. `lifting` gets what was taken out, unless it is null. Collective.
sparsemble_status sparsemble_dirichlet_eliminate(sparsemble_dirichlet fixed,
                                                 sparsemble_matrix a,
                                                 sparsemble_lifting *lifting);

// Zeroes the fixed columns of a block whose domain map is the set's. Collective.
sparsemble_status sparsemble_dirichlet_eliminate_columns(sparsemble_dirichlet fixed,
                                                         sparsemble_matrix a,
                                                         sparsemble_lifting *lifting);

// Zeroes the fixed rows of a block whose row map is the set's. Collective.
sparsemble_status sparsemble_dirichlet_eliminate_rows(sparsemble_dirichlet fixed, sparsemble_matrix a);

// Copies the fixed entries of `values` into `x`, as for a first guess. Null `values` are zeros, as
// for the residual of Newton's method.
sparsemble_status sparsemble_dirichlet_impose(sparsemble_dirichlet fixed,
                                              sparsemble_vector values,
                                              sparsemble_vector x);

void sparsemble_dirichlet_destroy(sparsemble_dirichlet fixed);

// Turns the right-hand side `b` into that of the eliminated system, whose solution takes `values`
// at the fixed unknowns. Collective.
sparsemble_status sparsemble_lifting_apply(sparsemble_lifting lifting, sparsemble_vector values, sparsemble_vector b);

void sparsemble_lifting_destroy(sparsemble_lifting lifting);

// States x = C x + g: the unknown `ids[k]` is `values[k]` plus the sum of its masters times their
// weights, which are those from `offsets[k]` up to `offsets[k + 1]`. Collective.
//
// The arrays are on the host, and `values` gives the scalar. Without `offsets`, `masters` and
// `weights` the values are fixed. Any rank may constrain any unknown, also a master; constraints
// that conflict or form a cycle are an error.
sparsemble_status sparsemble_constraints_create(sparsemble_map map,
                                                sparsemble_device device,
                                                sparsemble_array ids,
                                                sparsemble_array offsets,
                                                sparsemble_array masters,
                                                sparsemble_array weights,
                                                sparsemble_array values,
                                                sparsemble_constraints *constraints);

// The same constraints with other `values`, which fit the same condenser. If all ranks leave them
// out they are zeros, as for a step of Newton's method. Collective.
sparsemble_status sparsemble_constraints_with_values(sparsemble_constraints constraints,
                                                     sparsemble_array values,
                                                     sparsemble_constraints *changed);

// x = C x + g: fills in the constrained unknowns of a solution. Collective.
sparsemble_status sparsemble_constraints_distribute(sparsemble_constraints constraints, sparsemble_vector x);

// x = C^H x: moves the constrained entries of a residual to their masters. Collective.
sparsemble_status sparsemble_constraints_condense(sparsemble_constraints constraints, sparsemble_vector x);

void sparsemble_constraints_destroy(sparsemble_constraints constraints);

// Plans C^H A C for square matrices with the pattern of `a`. Collective.
sparsemble_status sparsemble_condenser_create(sparsemble_matrix a,
                                              sparsemble_constraints constraints,
                                              sparsemble_condenser *condenser);

// Plans for a block off the diagonal of a system, whose rows and columns each have their own
// constraints, or null. Collective.
sparsemble_status sparsemble_condenser_for_block(sparsemble_matrix a,
                                                 sparsemble_constraints rows,
                                                 sparsemble_constraints columns,
                                                 sparsemble_condenser *condenser);

// A new matrix that the condenser can condense: its pattern has room for the masters' entries. It
// has the values of `a`, or zeros if that is null. To refill it, see
// sparsemble_assembler_for_matrix. Collective.
sparsemble_status sparsemble_condenser_matrix(sparsemble_condenser condenser,
                                              sparsemble_matrix a,
                                              sparsemble_matrix *roomy);

// Condenses a matrix from sparsemble_condenser_matrix in place, once after each refill. The
// constrained rows and columns become zero but for the diagonal. `lifting` gets what was taken
// out, unless it is null. Collective.
sparsemble_status sparsemble_condenser_condense(sparsemble_condenser condenser,
                                                sparsemble_matrix a,
                                                sparsemble_affine_lifting *lifting);

void sparsemble_condenser_destroy(sparsemble_condenser condenser);

// b = C^H (b - A g), with the values of `constraints`. For a block B they are its columns', and
// the call only subtracts C^H B g. Collective.
sparsemble_status sparsemble_affine_lifting_apply(sparsemble_affine_lifting lifting,
                                                  sparsemble_constraints constraints,
                                                  sparsemble_vector b);

// A new vector with the force that each constraint exerts, at its unknown. `x` is the distributed
// solution, and `b` the right-hand side as it was before sparsemble_affine_lifting_apply.
// Collective.
sparsemble_status sparsemble_affine_lifting_reactions(sparsemble_affine_lifting lifting,
                                                      sparsemble_vector x,
                                                      sparsemble_vector b,
                                                      sparsemble_vector *forces);

void sparsemble_affine_lifting_destroy(sparsemble_affine_lifting lifting);

// A solver for the matrix `a`. The preconditioner is built in the first solve, and again after a
// call has changed the matrix.
//
//     method          "cg", "minres", "gmres", or "direct", which ignores `preconditioner`
//     preconditioner  "none", "jacobi", "block-jacobi", "amg", "direct", or with that feature "hypre"
sparsemble_status sparsemble_solver_create(sparsemble_matrix a,
                                           const char *method,
                                           const char *preconditioner,
                                           sparsemble_solver *solver);

// Changes a setting, which must be the same on every rank.
//
//     "tolerance"            the relative residual to reach; by default the root of epsilon
//     "max_iterations"       10,000 by default
//     "restart"              the vectors that GMRES keeps; 30 by default
//     "block_size"           the consecutive unknowns of one node; 1 by default
//     "max_factor_bytes"     a larger factorization is refused; by default the free memory
//     "keep_preconditioner"  unless zero, it is not built again when the matrix changes; "amg"
//                            then keeps its aggregates, and takes the new values
sparsemble_status sparsemble_solver_set(sparsemble_solver solver, const char *name, double value);

// Gives "amg" the vectors that cost no energy if nothing is fixed, as the columns of `vectors`.
// Elasticity needs its rigid motions, the translations first. With null, each of the "block_size"
// components gets a constant. The vectors are read whenever the preconditioner is built.
sparsemble_status sparsemble_solver_near_null_space(sparsemble_solver solver, sparsemble_vector vectors);

// Sets the monitor, or with null takes it away.
sparsemble_status sparsemble_solver_monitor(sparsemble_solver solver, sparsemble_monitor monitor, void *context);

// Solves A x = b, starting from `x`. It succeeds only if the true residual is small, and then
// gives the iterations and |b - A x| / |b|. After a failure `x` is the last sound iterate. Several
// columns are solved in turn, and the figures are of the one with the largest residual. Collective.
sparsemble_status sparsemble_solver_solve(sparsemble_solver solver,
                                          sparsemble_vector b,
                                          sparsemble_vector x,
                                          int64_t *iterations,
                                          double *residual);

void sparsemble_solver_destroy(sparsemble_solver solver);

// Finds the lowest eigenpairs of K x = lambda M x by LOBPCG, where K is the solver's matrix. K must
// be Hermitian and semidefinite, as for a free body, and `m` Hermitian and definite. Collective.
//
// `values` is an array of float64 on the host. Its length says how many pairs to find, and it gets
// the eigenvalues in ascending order. Unless `vectors` is null, it gets a new vector for each, and
// those are orthonormal in `m`.
//
// Unless `constraints` is null, both matrices must have been condensed with them, and the vectors
// obey them with values of zero. The solver gives the preconditioner, the settings and the
// monitor; "direct" takes the fewest iterations. The tolerance and the residual are of
// |K x - lambda M x| / |lambda M x|.
sparsemble_status sparsemble_solver_modes(sparsemble_solver solver,
                                          sparsemble_matrix m,
                                          sparsemble_constraints constraints,
                                          sparsemble_array values,
                                          sparsemble_vector *vectors,
                                          int64_t *iterations,
                                          double *residual);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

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
