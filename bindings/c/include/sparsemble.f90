! sparsemble for Fortran 2018. Compile this file with your program, and link with -lsparsemble.
! It is written by `cargo run -p sparsemble-header --example generate`; do not edit it.

! All of sparsemble.h, as it is: ids may be zero, and local indices count from zero.
module sparsemble_c
    use, intrinsic :: iso_c_binding
    implicit none

    integer(c_int32_t), parameter :: SPARSEMBLE_OK = 0
    integer(c_int32_t), parameter :: SPARSEMBLE_INVALID_INPUT = 1
    integer(c_int32_t), parameter :: SPARSEMBLE_MISSING_ENTRY = 2
    integer(c_int32_t), parameter :: SPARSEMBLE_UNOWNED = 3
    integer(c_int32_t), parameter :: SPARSEMBLE_CELL_FAILED = 4
    integer(c_int32_t), parameter :: SPARSEMBLE_OVERFLOW = 5
    integer(c_int32_t), parameter :: SPARSEMBLE_OUT_OF_MEMORY = 6
    integer(c_int32_t), parameter :: SPARSEMBLE_DEVICE_FAILED = 7
    integer(c_int32_t), parameter :: SPARSEMBLE_COMPILE_FAILED = 8
    integer(c_int32_t), parameter :: SPARSEMBLE_COMM_FAILED = 9
    integer(c_int32_t), parameter :: SPARSEMBLE_IO_FAILED = 10
    integer(c_int32_t), parameter :: SPARSEMBLE_NOT_CONVERGED = 11
    integer(c_int32_t), parameter :: SPARSEMBLE_BREAKDOWN = 12
    integer(c_int32_t), parameter :: SPARSEMBLE_PANIC = 13
    integer(c_int32_t), parameter :: SPARSEMBLE_NONE = 0
    integer(c_int32_t), parameter :: SPARSEMBLE_INT32 = 1
    integer(c_int32_t), parameter :: SPARSEMBLE_INT64 = 2
    integer(c_int32_t), parameter :: SPARSEMBLE_UINT32 = 3
    integer(c_int32_t), parameter :: SPARSEMBLE_UINT64 = 4
    integer(c_int32_t), parameter :: SPARSEMBLE_FLOAT32 = 5
    integer(c_int32_t), parameter :: SPARSEMBLE_FLOAT64 = 6
    integer(c_int32_t), parameter :: SPARSEMBLE_COMPLEX64 = 7
    integer(c_int32_t), parameter :: SPARSEMBLE_COMPLEX128 = 8
    integer(c_int32_t), parameter :: SPARSEMBLE_ROW_MAP = 0
    integer(c_int32_t), parameter :: SPARSEMBLE_DOMAIN_MAP = 1
    integer(c_int32_t), parameter :: SPARSEMBLE_COLUMN_MAP = 2
    integer(c_int32_t), parameter :: SPARSEMBLE_ADD = 1
    integer(c_int32_t), parameter :: SPARSEMBLE_BY_COLUMNS = 2
    integer(c_int32_t), parameter :: SPARSEMBLE_PLAIN = 0
    integer(c_int32_t), parameter :: SPARSEMBLE_TRANSPOSE = 1
    integer(c_int32_t), parameter :: SPARSEMBLE_CONJUGATE_TRANSPOSE = 2
    integer(c_int32_t), parameter :: SPARSEMBLE_NORM_1 = 1
    integer(c_int32_t), parameter :: SPARSEMBLE_NORM_2 = 2
    integer(c_int32_t), parameter :: SPARSEMBLE_NORM_INF = 3

    type, bind(c) :: sparsemble_failure
        integer(c_int32_t) :: status
        integer(c_int32_t) :: is_shared
        integer(c_int64_t) :: row
        integer(c_int64_t) :: column
        integer(c_int64_t) :: cell
    end type

    type, bind(c) :: sparsemble_array
        type(c_ptr) :: data
        integer(c_int64_t) :: length
        integer(c_int32_t) :: item
        integer(c_int32_t) :: on_gpu
    end type

    type, bind(c) :: sparsemble_device_info
        integer(c_int) :: gpu
        integer(c_int) :: threads
        integer(c_int64_t) :: scratch_bytes
        type(c_ptr) :: stream
    end type

    type, bind(c) :: sparsemble_cells
        integer(c_int64_t) :: size
        type(sparsemble_array) :: unknowns
        type(sparsemble_array) :: offsets
        integer(c_int64_t) :: column_size
        type(sparsemble_array) :: columns
        type(sparsemble_array) :: column_offsets
        type(sparsemble_array) :: ids
    end type

    type, bind(c) :: sparsemble_rows
        type(sparsemble_array) :: offsets
        type(sparsemble_array) :: columns
        type(sparsemble_array) :: values
    end type

    type, bind(c) :: sparsemble_number
        real(c_double) :: real
        real(c_double) :: imaginary
    end type

    interface
        function sparsemble_last_message() bind(c)
            import
            type(c_ptr) :: sparsemble_last_message
        end function
        function sparsemble_last_failure() bind(c)
            import
            type(sparsemble_failure) :: sparsemble_last_failure
        end function
        function sparsemble_version() bind(c)
            import
            type(c_ptr) :: sparsemble_version
        end function
        function sparsemble_copy(device, from, to) bind(c)
            import
            integer(c_int32_t) :: sparsemble_copy
            type(c_ptr), value :: device
            type(sparsemble_array), value :: from
            type(sparsemble_array), value :: to
        end function
        function sparsemble_comm_serial(comm) bind(c)
            import
            integer(c_int32_t) :: sparsemble_comm_serial
            type(c_ptr), optional :: comm
        end function
        function sparsemble_comm_from_fortran(mpi_comm, comm) bind(c)
            import
            integer(c_int32_t) :: sparsemble_comm_from_fortran
            integer(c_int), value :: mpi_comm
            type(c_ptr), optional :: comm
        end function
        function sparsemble_comm_rank(comm, rank, size) bind(c)
            import
            integer(c_int32_t) :: sparsemble_comm_rank
            type(c_ptr), value :: comm
            integer(c_int), optional :: rank
            integer(c_int), optional :: size
        end function
        function sparsemble_comm_agree(comm, status, message) bind(c)
            import
            integer(c_int32_t) :: sparsemble_comm_agree
            type(c_ptr), value :: comm
            integer(c_int32_t), value :: status
            character(kind=c_char), intent(in) :: message(*)
        end function
        subroutine sparsemble_comm_destroy(comm) bind(c)
            import
            type(c_ptr), value :: comm
        end subroutine
        function sparsemble_mpi_library() bind(c)
            import
            type(c_ptr) :: sparsemble_mpi_library
        end function
        function sparsemble_device_host(comm, device) bind(c)
            import
            integer(c_int32_t) :: sparsemble_device_host
            type(c_ptr), value :: comm
            type(c_ptr), optional :: device
        end function
        function sparsemble_device_auto(comm, device) bind(c)
            import
            integer(c_int32_t) :: sparsemble_device_auto
            type(c_ptr), value :: comm
            type(c_ptr), optional :: device
        end function
        function sparsemble_device_cuda(comm, gpu, device) bind(c)
            import
            integer(c_int32_t) :: sparsemble_device_cuda
            type(c_ptr), value :: comm
            integer(c_int), value :: gpu
            type(c_ptr), optional :: device
        end function
        function sparsemble_device_on_stream(comm, gpu, stream, device) bind(c)
            import
            integer(c_int32_t) :: sparsemble_device_on_stream
            type(c_ptr), value :: comm
            integer(c_int), value :: gpu
            type(c_ptr), value :: stream
            type(c_ptr), optional :: device
        end function
        function sparsemble_device_in_context(comm, context, stream, device) bind(c)
            import
            integer(c_int32_t) :: sparsemble_device_in_context
            type(c_ptr), value :: comm
            type(c_ptr), value :: context
            type(c_ptr), value :: stream
            type(c_ptr), optional :: device
        end function
        function sparsemble_device_set_threads(device, threads) bind(c)
            import
            integer(c_int32_t) :: sparsemble_device_set_threads
            type(c_ptr), value :: device
            integer(c_int), value :: threads
        end function
        function sparsemble_device_set_scratch(device, bytes) bind(c)
            import
            integer(c_int32_t) :: sparsemble_device_set_scratch
            type(c_ptr), value :: device
            integer(c_int64_t), value :: bytes
        end function
        function sparsemble_device_describe(device, info) bind(c)
            import
            integer(c_int32_t) :: sparsemble_device_describe
            type(c_ptr), value :: device
            type(sparsemble_device_info), optional :: info
        end function
        function sparsemble_device_synchronize(device) bind(c)
            import
            integer(c_int32_t) :: sparsemble_device_synchronize
            type(c_ptr), value :: device
        end function
        function sparsemble_device_follow(device, stream) bind(c)
            import
            integer(c_int32_t) :: sparsemble_device_follow
            type(c_ptr), value :: device
            type(c_ptr), value :: stream
        end function
        function sparsemble_device_precede(device, stream) bind(c)
            import
            integer(c_int32_t) :: sparsemble_device_precede
            type(c_ptr), value :: device
            type(c_ptr), value :: stream
        end function
        function sparsemble_device_memory_use(device, now, peak) bind(c)
            import
            integer(c_int32_t) :: sparsemble_device_memory_use
            type(c_ptr), value :: device
            integer(c_int64_t), optional :: now
            integer(c_int64_t), optional :: peak
        end function
        subroutine sparsemble_device_destroy(device) bind(c)
            import
            type(c_ptr), value :: device
        end subroutine
        function sparsemble_buffer_create(device, item, length, array, buffer) bind(c)
            import
            integer(c_int32_t) :: sparsemble_buffer_create
            type(c_ptr), value :: device
            integer(c_int32_t), value :: item
            integer(c_int64_t), value :: length
            type(sparsemble_array), optional :: array
            type(c_ptr), optional :: buffer
        end function
        subroutine sparsemble_buffer_destroy(buffer) bind(c)
            import
            type(c_ptr), value :: buffer
        end subroutine
        function sparsemble_copy_strided(device, from, item, shape, strides, to) bind(c)
            import
            integer(c_int32_t) :: sparsemble_copy_strided
            type(c_ptr), value :: device
            type(c_ptr), value :: from
            character(kind=c_char), intent(in) :: item(*)
            type(sparsemble_array), value :: shape
            type(sparsemble_array), value :: strides
            type(sparsemble_array), value :: to
        end function
        function sparsemble_map_uniform(comm, global_length, map) bind(c)
            import
            integer(c_int32_t) :: sparsemble_map_uniform
            type(c_ptr), value :: comm
            integer(c_int64_t), value :: global_length
            type(c_ptr), optional :: map
        end function
        function sparsemble_map_contiguous(comm, length, map) bind(c)
            import
            integer(c_int32_t) :: sparsemble_map_contiguous
            type(c_ptr), value :: comm
            integer(c_int64_t), value :: length
            type(c_ptr), optional :: map
        end function
        function sparsemble_map_from_ids(comm, ids, map) bind(c)
            import
            integer(c_int32_t) :: sparsemble_map_from_ids
            type(c_ptr), value :: comm
            type(sparsemble_array), value :: ids
            type(c_ptr), optional :: map
        end function
        function sparsemble_map_length(map, length, global_length) bind(c)
            import
            integer(c_int32_t) :: sparsemble_map_length
            type(c_ptr), value :: map
            integer(c_int64_t), optional :: length
            integer(c_int64_t), optional :: global_length
        end function
        function sparsemble_map_ids(map, ids) bind(c)
            import
            integer(c_int32_t) :: sparsemble_map_ids
            type(c_ptr), value :: map
            type(sparsemble_array), value :: ids
        end function
        function sparsemble_map_find(map, ids, indices) bind(c)
            import
            integer(c_int32_t) :: sparsemble_map_find
            type(c_ptr), value :: map
            type(sparsemble_array), value :: ids
            type(sparsemble_array), value :: indices
        end function
        function sparsemble_map_renumber(map, ids, numbers) bind(c)
            import
            integer(c_int32_t) :: sparsemble_map_renumber
            type(c_ptr), value :: map
            type(sparsemble_array), value :: ids
            type(sparsemble_array), value :: numbers
        end function
        subroutine sparsemble_map_destroy(map) bind(c)
            import
            type(c_ptr), value :: map
        end subroutine
        function sparsemble_assembler_create(device, cells, row_map, domain_map, assembler) bind(c)
            import
            integer(c_int32_t) :: sparsemble_assembler_create
            type(c_ptr), value :: device
            type(sparsemble_cells), optional :: cells
            type(c_ptr), value :: row_map
            type(c_ptr), value :: domain_map
            type(c_ptr), optional :: assembler
        end function
        function sparsemble_assembler_create_sets(device, sets, cells, row_map, domain_map, assemblers) bind(c)
            import
            integer(c_int32_t) :: sparsemble_assembler_create_sets
            type(c_ptr), value :: device
            integer(c_int64_t), value :: sets
            type(sparsemble_cells), optional :: cells
            type(c_ptr), value :: row_map
            type(c_ptr), value :: domain_map
            type(c_ptr), optional :: assemblers
        end function
        function sparsemble_assembler_for_matrix(a, cells, assembler) bind(c)
            import
            integer(c_int32_t) :: sparsemble_assembler_for_matrix
            type(c_ptr), value :: a
            type(sparsemble_cells), optional :: cells
            type(c_ptr), optional :: assembler
        end function
        function sparsemble_assembler_map(assembler, role, map) bind(c)
            import
            integer(c_int32_t) :: sparsemble_assembler_map
            type(c_ptr), value :: assembler
            integer(c_int32_t), value :: role
            type(c_ptr), optional :: map
        end function
        function sparsemble_assembler_matrix(assembler, scalar, a) bind(c)
            import
            integer(c_int32_t) :: sparsemble_assembler_matrix
            type(c_ptr), value :: assembler
            integer(c_int32_t), value :: scalar
            type(c_ptr), optional :: a
        end function
        function sparsemble_assembler_rows(assembler, rows) bind(c)
            import
            integer(c_int32_t) :: sparsemble_assembler_rows
            type(c_ptr), value :: assembler
            type(sparsemble_rows), optional :: rows
        end function
        function sparsemble_assembler_wrap_matrix(assembler, values, a) bind(c)
            import
            integer(c_int32_t) :: sparsemble_assembler_wrap_matrix
            type(c_ptr), value :: assembler
            type(sparsemble_array), value :: values
            type(c_ptr), optional :: a
        end function
        function sparsemble_assembler_vector(assembler, scalar, b) bind(c)
            import
            integer(c_int32_t) :: sparsemble_assembler_vector
            type(c_ptr), value :: assembler
            integer(c_int32_t), value :: scalar
            type(c_ptr), optional :: b
        end function
        subroutine sparsemble_assembler_destroy(assembler) bind(c)
            import
            type(c_ptr), value :: assembler
        end subroutine
        function sparsemble_assemble(assembler, a, matrices, b, vectors, flags) bind(c)
            import
            integer(c_int32_t) :: sparsemble_assemble
            type(c_ptr), value :: assembler
            type(c_ptr), value :: a
            type(sparsemble_array), value :: matrices
            type(c_ptr), value :: b
            type(sparsemble_array), value :: vectors
            integer(c_int32_t), value :: flags
        end function
        function sparsemble_assemble_callback(assembler, a, b, callback, context, flags) bind(c)
            import
            integer(c_int32_t) :: sparsemble_assemble_callback
            type(c_ptr), value :: assembler
            type(c_ptr), value :: a
            type(c_ptr), value :: b
            type(c_funptr), value :: callback
            type(c_ptr), value :: context
            integer(c_int32_t), value :: flags
        end function
        function sparsemble_assemble_cuda(assembler, a, b, source, arguments, bytes, flags) bind(c)
            import
            integer(c_int32_t) :: sparsemble_assemble_cuda
            type(c_ptr), value :: assembler
            type(c_ptr), value :: a
            type(c_ptr), value :: b
            character(kind=c_char), intent(in) :: source(*)
            type(c_ptr), value :: arguments
            integer(c_int64_t), value :: bytes
            integer(c_int32_t), value :: flags
        end function
        function sparsemble_gather_matrix(assembler, a, matrices, flags) bind(c)
            import
            integer(c_int32_t) :: sparsemble_gather_matrix
            type(c_ptr), value :: assembler
            type(c_ptr), value :: a
            type(sparsemble_array), value :: matrices
            integer(c_int32_t), value :: flags
        end function
        function sparsemble_gather_vector(assembler, b, vectors) bind(c)
            import
            integer(c_int32_t) :: sparsemble_gather_vector
            type(c_ptr), value :: assembler
            type(c_ptr), value :: b
            type(sparsemble_array), value :: vectors
        end function
        function sparsemble_matrix_copy(a, device, copy) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_copy
            type(c_ptr), value :: a
            type(c_ptr), value :: device
            type(c_ptr), optional :: copy
        end function
        function sparsemble_matrix_map(a, role, map) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_map
            type(c_ptr), value :: a
            integer(c_int32_t), value :: role
            type(c_ptr), optional :: map
        end function
        function sparsemble_matrix_rows(a, rows) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_rows
            type(c_ptr), value :: a
            type(sparsemble_rows), optional :: rows
        end function
        function sparsemble_matrix_apply(a, x, y) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_apply
            type(c_ptr), value :: a
            type(c_ptr), value :: x
            type(c_ptr), value :: y
        end function
        function sparsemble_matrix_apply_general(a, form, alpha, x, beta, y) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_apply_general
            type(c_ptr), value :: a
            integer(c_int32_t), value :: form
            type(sparsemble_number), value :: alpha
            type(c_ptr), value :: x
            type(sparsemble_number), value :: beta
            type(c_ptr), value :: y
        end function
        function sparsemble_matrix_fill(a, value) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_fill
            type(c_ptr), value :: a
            type(sparsemble_number), value :: value
        end function
        function sparsemble_matrix_scale(a, alpha) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_scale
            type(c_ptr), value :: a
            type(sparsemble_number), value :: alpha
        end function
        function sparsemble_matrix_axpy(alpha, x, a) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_axpy
            type(sparsemble_number), value :: alpha
            type(c_ptr), value :: x
            type(c_ptr), value :: a
        end function
        function sparsemble_matrix_diagonal(a, diagonal) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_diagonal
            type(c_ptr), value :: a
            type(c_ptr), optional :: diagonal
        end function
        function sparsemble_matrix_norm(a, norm, value) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_norm
            type(c_ptr), value :: a
            integer(c_int32_t), value :: norm
            real(c_double), optional :: value
        end function
        subroutine sparsemble_matrix_destroy(a) bind(c)
            import
            type(c_ptr), value :: a
        end subroutine
        function sparsemble_matrix_create(row_map, domain_map, device, scalar, a) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_create
            type(c_ptr), value :: row_map
            type(c_ptr), value :: domain_map
            type(c_ptr), value :: device
            integer(c_int32_t), value :: scalar
            type(c_ptr), optional :: a
        end function
        function sparsemble_matrix_insert(a, rows, columns, values, flags) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_insert
            type(c_ptr), value :: a
            type(sparsemble_array), value :: rows
            type(sparsemble_array), value :: columns
            type(sparsemble_array), value :: values
            integer(c_int32_t), value :: flags
        end function
        function sparsemble_matrix_sum_into(a, rows, columns, values, flags) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_sum_into
            type(c_ptr), value :: a
            type(sparsemble_array), value :: rows
            type(sparsemble_array), value :: columns
            type(sparsemble_array), value :: values
            integer(c_int32_t), value :: flags
        end function
        function sparsemble_matrix_replace(a, rows, columns, values, flags) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_replace
            type(c_ptr), value :: a
            type(sparsemble_array), value :: rows
            type(sparsemble_array), value :: columns
            type(sparsemble_array), value :: values
            integer(c_int32_t), value :: flags
        end function
        function sparsemble_matrix_sum_into_local(a, rows, columns, values, flags) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_sum_into_local
            type(c_ptr), value :: a
            type(sparsemble_array), value :: rows
            type(sparsemble_array), value :: columns
            type(sparsemble_array), value :: values
            integer(c_int32_t), value :: flags
        end function
        function sparsemble_matrix_replace_local(a, rows, columns, values, flags) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_replace_local
            type(c_ptr), value :: a
            type(sparsemble_array), value :: rows
            type(sparsemble_array), value :: columns
            type(sparsemble_array), value :: values
            integer(c_int32_t), value :: flags
        end function
        function sparsemble_matrix_fill_complete(a) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_fill_complete
            type(c_ptr), value :: a
        end function
        function sparsemble_matrix_resume_fill(a) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_resume_fill
            type(c_ptr), value :: a
        end function
        function sparsemble_matrix_transpose(a, transposed) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_transpose
            type(c_ptr), value :: a
            type(c_ptr), optional :: transposed
        end function
        function sparsemble_matrix_sum(alpha, a, beta, b, c) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_sum
            type(sparsemble_number), value :: alpha
            type(c_ptr), value :: a
            type(sparsemble_number), value :: beta
            type(c_ptr), value :: b
            type(c_ptr), optional :: c
        end function
        function sparsemble_matrix_assign_sum(alpha, a, beta, b, c) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_assign_sum
            type(sparsemble_number), value :: alpha
            type(c_ptr), value :: a
            type(sparsemble_number), value :: beta
            type(c_ptr), value :: b
            type(c_ptr), value :: c
        end function
        function sparsemble_product_create(a, form, b, product) bind(c)
            import
            integer(c_int32_t) :: sparsemble_product_create
            type(c_ptr), value :: a
            integer(c_int32_t), value :: form
            type(c_ptr), value :: b
            type(c_ptr), optional :: product
        end function
        function sparsemble_product_galerkin(a, p, product) bind(c)
            import
            integer(c_int32_t) :: sparsemble_product_galerkin
            type(c_ptr), value :: a
            type(c_ptr), value :: p
            type(c_ptr), optional :: product
        end function
        function sparsemble_product_matrix(product, a, b, c) bind(c)
            import
            integer(c_int32_t) :: sparsemble_product_matrix
            type(c_ptr), value :: product
            type(c_ptr), value :: a
            type(c_ptr), value :: b
            type(c_ptr), optional :: c
        end function
        function sparsemble_product_multiply(product, a, b, c) bind(c)
            import
            integer(c_int32_t) :: sparsemble_product_multiply
            type(c_ptr), value :: product
            type(c_ptr), value :: a
            type(c_ptr), value :: b
            type(c_ptr), value :: c
        end function
        subroutine sparsemble_product_destroy(product) bind(c)
            import
            type(c_ptr), value :: product
        end subroutine
        function sparsemble_vector_create(map, device, scalar, columns, x) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_create
            type(c_ptr), value :: map
            type(c_ptr), value :: device
            integer(c_int32_t), value :: scalar
            integer(c_int64_t), value :: columns
            type(c_ptr), optional :: x
        end function
        function sparsemble_vector_wrap(map, device, values, columns, x) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_wrap
            type(c_ptr), value :: map
            type(c_ptr), value :: device
            type(sparsemble_array), value :: values
            integer(c_int64_t), value :: columns
            type(c_ptr), optional :: x
        end function
        function sparsemble_vector_copy(x, device, copy) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_copy
            type(c_ptr), value :: x
            type(c_ptr), value :: device
            type(c_ptr), optional :: copy
        end function
        function sparsemble_vector_map(x, map) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_map
            type(c_ptr), value :: x
            type(c_ptr), optional :: map
        end function
        function sparsemble_vector_values(x, values) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_values
            type(c_ptr), value :: x
            type(sparsemble_array), optional :: values
        end function
        function sparsemble_vector_sum_into(x, ids, values) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_sum_into
            type(c_ptr), value :: x
            type(sparsemble_array), value :: ids
            type(sparsemble_array), value :: values
        end function
        function sparsemble_vector_replace(x, ids, values) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_replace
            type(c_ptr), value :: x
            type(sparsemble_array), value :: ids
            type(sparsemble_array), value :: values
        end function
        function sparsemble_vector_get(x, ids, values) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_get
            type(c_ptr), value :: x
            type(sparsemble_array), value :: ids
            type(sparsemble_array), value :: values
        end function
        function sparsemble_vector_fill(x, value) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_fill
            type(c_ptr), value :: x
            type(sparsemble_number), value :: value
        end function
        function sparsemble_vector_axpby(alpha, x, beta, y) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_axpby
            type(sparsemble_number), value :: alpha
            type(c_ptr), value :: x
            type(sparsemble_number), value :: beta
            type(c_ptr), value :: y
        end function
        function sparsemble_vector_dot(x, y, dot) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_dot
            type(c_ptr), value :: x
            type(c_ptr), value :: y
            type(sparsemble_number), optional :: dot
        end function
        function sparsemble_vector_norm(x, norm, value) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_norm
            type(c_ptr), value :: x
            integer(c_int32_t), value :: norm
            real(c_double), optional :: value
        end function
        subroutine sparsemble_vector_destroy(x) bind(c)
            import
            type(c_ptr), value :: x
        end subroutine
        function sparsemble_matrix_edit_on_device(a, launch, context) bind(c)
            import
            integer(c_int32_t) :: sparsemble_matrix_edit_on_device
            type(c_ptr), value :: a
            type(c_funptr), value :: launch
            type(c_ptr), value :: context
        end function
        function sparsemble_vector_edit_on_device(x, launch, context) bind(c)
            import
            integer(c_int32_t) :: sparsemble_vector_edit_on_device
            type(c_ptr), value :: x
            type(c_funptr), value :: launch
            type(c_ptr), value :: context
        end function
        function sparsemble_dirichlet_create(map, device, ids, fixed) bind(c)
            import
            integer(c_int32_t) :: sparsemble_dirichlet_create
            type(c_ptr), value :: map
            type(c_ptr), value :: device
            type(sparsemble_array), value :: ids
            type(c_ptr), optional :: fixed
        end function
        function sparsemble_dirichlet_eliminate(fixed, a, lifting) bind(c)
            import
            integer(c_int32_t) :: sparsemble_dirichlet_eliminate
            type(c_ptr), value :: fixed
            type(c_ptr), value :: a
            type(c_ptr), optional :: lifting
        end function
        function sparsemble_dirichlet_eliminate_columns(fixed, a, lifting) bind(c)
            import
            integer(c_int32_t) :: sparsemble_dirichlet_eliminate_columns
            type(c_ptr), value :: fixed
            type(c_ptr), value :: a
            type(c_ptr), optional :: lifting
        end function
        function sparsemble_dirichlet_eliminate_rows(fixed, a) bind(c)
            import
            integer(c_int32_t) :: sparsemble_dirichlet_eliminate_rows
            type(c_ptr), value :: fixed
            type(c_ptr), value :: a
        end function
        function sparsemble_dirichlet_impose(fixed, values, x) bind(c)
            import
            integer(c_int32_t) :: sparsemble_dirichlet_impose
            type(c_ptr), value :: fixed
            type(c_ptr), value :: values
            type(c_ptr), value :: x
        end function
        subroutine sparsemble_dirichlet_destroy(fixed) bind(c)
            import
            type(c_ptr), value :: fixed
        end subroutine
        function sparsemble_lifting_apply(lifting, values, b) bind(c)
            import
            integer(c_int32_t) :: sparsemble_lifting_apply
            type(c_ptr), value :: lifting
            type(c_ptr), value :: values
            type(c_ptr), value :: b
        end function
        subroutine sparsemble_lifting_destroy(lifting) bind(c)
            import
            type(c_ptr), value :: lifting
        end subroutine
        function sparsemble_constraints_create(map, device, ids, offsets, masters, weights, values, constraints) bind(c)
            import
            integer(c_int32_t) :: sparsemble_constraints_create
            type(c_ptr), value :: map
            type(c_ptr), value :: device
            type(sparsemble_array), value :: ids
            type(sparsemble_array), value :: offsets
            type(sparsemble_array), value :: masters
            type(sparsemble_array), value :: weights
            type(sparsemble_array), value :: values
            type(c_ptr), optional :: constraints
        end function
        function sparsemble_constraints_with_values(constraints, values, changed) bind(c)
            import
            integer(c_int32_t) :: sparsemble_constraints_with_values
            type(c_ptr), value :: constraints
            type(sparsemble_array), value :: values
            type(c_ptr), optional :: changed
        end function
        function sparsemble_constraints_distribute(constraints, x) bind(c)
            import
            integer(c_int32_t) :: sparsemble_constraints_distribute
            type(c_ptr), value :: constraints
            type(c_ptr), value :: x
        end function
        function sparsemble_constraints_condense(constraints, x) bind(c)
            import
            integer(c_int32_t) :: sparsemble_constraints_condense
            type(c_ptr), value :: constraints
            type(c_ptr), value :: x
        end function
        subroutine sparsemble_constraints_destroy(constraints) bind(c)
            import
            type(c_ptr), value :: constraints
        end subroutine
        function sparsemble_condenser_create(a, constraints, condenser) bind(c)
            import
            integer(c_int32_t) :: sparsemble_condenser_create
            type(c_ptr), value :: a
            type(c_ptr), value :: constraints
            type(c_ptr), optional :: condenser
        end function
        function sparsemble_condenser_for_block(a, rows, columns, condenser) bind(c)
            import
            integer(c_int32_t) :: sparsemble_condenser_for_block
            type(c_ptr), value :: a
            type(c_ptr), value :: rows
            type(c_ptr), value :: columns
            type(c_ptr), optional :: condenser
        end function
        function sparsemble_condenser_matrix(condenser, a, roomy) bind(c)
            import
            integer(c_int32_t) :: sparsemble_condenser_matrix
            type(c_ptr), value :: condenser
            type(c_ptr), value :: a
            type(c_ptr), optional :: roomy
        end function
        function sparsemble_condenser_condense(condenser, a, lifting) bind(c)
            import
            integer(c_int32_t) :: sparsemble_condenser_condense
            type(c_ptr), value :: condenser
            type(c_ptr), value :: a
            type(c_ptr), optional :: lifting
        end function
        subroutine sparsemble_condenser_destroy(condenser) bind(c)
            import
            type(c_ptr), value :: condenser
        end subroutine
        function sparsemble_affine_lifting_apply(lifting, constraints, b) bind(c)
            import
            integer(c_int32_t) :: sparsemble_affine_lifting_apply
            type(c_ptr), value :: lifting
            type(c_ptr), value :: constraints
            type(c_ptr), value :: b
        end function
        function sparsemble_affine_lifting_reactions(lifting, x, b, forces) bind(c)
            import
            integer(c_int32_t) :: sparsemble_affine_lifting_reactions
            type(c_ptr), value :: lifting
            type(c_ptr), value :: x
            type(c_ptr), value :: b
            type(c_ptr), optional :: forces
        end function
        subroutine sparsemble_affine_lifting_destroy(lifting) bind(c)
            import
            type(c_ptr), value :: lifting
        end subroutine
        function sparsemble_solver_create(a, method, preconditioner, solver) bind(c)
            import
            integer(c_int32_t) :: sparsemble_solver_create
            type(c_ptr), value :: a
            character(kind=c_char), intent(in) :: method(*)
            character(kind=c_char), intent(in) :: preconditioner(*)
            type(c_ptr), optional :: solver
        end function
        function sparsemble_solver_set(solver, name, value) bind(c)
            import
            integer(c_int32_t) :: sparsemble_solver_set
            type(c_ptr), value :: solver
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), value :: value
        end function
        function sparsemble_solver_near_null_space(solver, vectors) bind(c)
            import
            integer(c_int32_t) :: sparsemble_solver_near_null_space
            type(c_ptr), value :: solver
            type(c_ptr), value :: vectors
        end function
        function sparsemble_solver_monitor(solver, monitor, context) bind(c)
            import
            integer(c_int32_t) :: sparsemble_solver_monitor
            type(c_ptr), value :: solver
            type(c_funptr), value :: monitor
            type(c_ptr), value :: context
        end function
        function sparsemble_solver_solve(solver, b, x, iterations, residual) bind(c)
            import
            integer(c_int32_t) :: sparsemble_solver_solve
            type(c_ptr), value :: solver
            type(c_ptr), value :: b
            type(c_ptr), value :: x
            integer(c_int64_t), optional :: iterations
            real(c_double), optional :: residual
        end function
        subroutine sparsemble_solver_destroy(solver) bind(c)
            import
            type(c_ptr), value :: solver
        end subroutine
        function sparsemble_solver_modes(solver, m, constraints, values, vectors, iterations, residual) bind(c)
            import
            integer(c_int32_t) :: sparsemble_solver_modes
            type(c_ptr), value :: solver
            type(c_ptr), value :: m
            type(c_ptr), value :: constraints
            type(sparsemble_array), value :: values
            type(c_ptr), optional :: vectors
            integer(c_int64_t), optional :: iterations
            real(c_double), optional :: residual
        end function
    end interface
end module

! sparsemble in Fortran's own terms: ids count from one, and a negative id is left out; a cell's
! matrix is ke(row, column, cell). What each call does is told in sparsemble.h.
!
! A call without its optional `status` stops the program with a message if it fails. An object's
! `handle` is what the functions of the module sparsemble_c take.
module sparsemble
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: error_unit
    use sparsemble_c
    implicit none
    private

    public :: sparsemble_message, sparsemble_array, sparsemble_on_gpu, sparsemble_create_assemblers
    public :: SPARSEMBLE_OK
    public :: SPARSEMBLE_INVALID_INPUT
    public :: SPARSEMBLE_MISSING_ENTRY
    public :: SPARSEMBLE_UNOWNED
    public :: SPARSEMBLE_CELL_FAILED
    public :: SPARSEMBLE_OVERFLOW
    public :: SPARSEMBLE_OUT_OF_MEMORY
    public :: SPARSEMBLE_DEVICE_FAILED
    public :: SPARSEMBLE_COMPILE_FAILED
    public :: SPARSEMBLE_COMM_FAILED
    public :: SPARSEMBLE_IO_FAILED
    public :: SPARSEMBLE_NOT_CONVERGED
    public :: SPARSEMBLE_BREAKDOWN
    public :: SPARSEMBLE_PANIC
    public :: SPARSEMBLE_NONE
    public :: SPARSEMBLE_INT32
    public :: SPARSEMBLE_INT64
    public :: SPARSEMBLE_UINT32
    public :: SPARSEMBLE_UINT64
    public :: SPARSEMBLE_FLOAT32
    public :: SPARSEMBLE_FLOAT64
    public :: SPARSEMBLE_COMPLEX64
    public :: SPARSEMBLE_COMPLEX128
    public :: SPARSEMBLE_ROW_MAP
    public :: SPARSEMBLE_DOMAIN_MAP
    public :: SPARSEMBLE_COLUMN_MAP
    public :: SPARSEMBLE_ADD
    public :: SPARSEMBLE_BY_COLUMNS
    public :: SPARSEMBLE_PLAIN
    public :: SPARSEMBLE_TRANSPOSE
    public :: SPARSEMBLE_CONJUGATE_TRANSPOSE
    public :: SPARSEMBLE_NORM_1
    public :: SPARSEMBLE_NORM_2
    public :: SPARSEMBLE_NORM_INF

    ! By the rules for bind(c) types this is the type of mpi_f08, so the module needs no MPI.
    type, bind(c) :: MPI_Comm
        integer(c_int) :: MPI_VAL
    end type

    type, public :: sparsemble_comm
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: serial => comm_serial, rank => comm_rank, size => comm_size, agree => comm_agree
        procedure, private :: comm_from_integer, comm_from_f08
        generic :: from_mpi => comm_from_integer, comm_from_f08
        procedure :: destroy => comm_destroy
    end type

    type, public :: sparsemble_device
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: host => device_host, auto => device_auto, cuda => device_cuda
        procedure :: set_threads => device_set_threads, synchronize => device_synchronize
        procedure :: destroy => device_destroy
    end type

    type, public :: sparsemble_map
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: contiguous => map_contiguous, ids => map_ids, destroy => map_destroy
        procedure, private :: map_create_int32
        generic :: create => map_create_int32
        procedure, private :: map_create_int64
        generic :: create => map_create_int64
    end type

    type, public :: sparsemble_vector
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: create => vector_create, map => vector_map, fill => vector_fill, axpby => vector_axpby
        procedure :: dot => vector_dot, norm => vector_norm, destroy => vector_destroy
        procedure, private :: vector_values_float32
        generic :: values => vector_values_float32
        procedure, private :: vector_values_float64
        generic :: values => vector_values_float64
        procedure, private :: vector_values_complex64
        generic :: values => vector_values_complex64
        procedure, private :: vector_values_complex128
        generic :: values => vector_values_complex128
        procedure, private :: vector_sum_into_int32_float32
        generic :: sum_into => vector_sum_into_int32_float32
        procedure, private :: vector_sum_into_int32_float64
        generic :: sum_into => vector_sum_into_int32_float64
        procedure, private :: vector_sum_into_int32_complex64
        generic :: sum_into => vector_sum_into_int32_complex64
        procedure, private :: vector_sum_into_int32_complex128
        generic :: sum_into => vector_sum_into_int32_complex128
        procedure, private :: vector_sum_into_int64_float32
        generic :: sum_into => vector_sum_into_int64_float32
        procedure, private :: vector_sum_into_int64_float64
        generic :: sum_into => vector_sum_into_int64_float64
        procedure, private :: vector_sum_into_int64_complex64
        generic :: sum_into => vector_sum_into_int64_complex64
        procedure, private :: vector_sum_into_int64_complex128
        generic :: sum_into => vector_sum_into_int64_complex128
        procedure, private :: vector_replace_int32_float32
        generic :: replace => vector_replace_int32_float32
        procedure, private :: vector_replace_int32_float64
        generic :: replace => vector_replace_int32_float64
        procedure, private :: vector_replace_int32_complex64
        generic :: replace => vector_replace_int32_complex64
        procedure, private :: vector_replace_int32_complex128
        generic :: replace => vector_replace_int32_complex128
        procedure, private :: vector_replace_int64_float32
        generic :: replace => vector_replace_int64_float32
        procedure, private :: vector_replace_int64_float64
        generic :: replace => vector_replace_int64_float64
        procedure, private :: vector_replace_int64_complex64
        generic :: replace => vector_replace_int64_complex64
        procedure, private :: vector_replace_int64_complex128
        generic :: replace => vector_replace_int64_complex128
        procedure, private :: vector_get_int32_float32
        generic :: get => vector_get_int32_float32
        procedure, private :: vector_get_int32_float64
        generic :: get => vector_get_int32_float64
        procedure, private :: vector_get_int32_complex64
        generic :: get => vector_get_int32_complex64
        procedure, private :: vector_get_int32_complex128
        generic :: get => vector_get_int32_complex128
        procedure, private :: vector_get_int64_float32
        generic :: get => vector_get_int64_float32
        procedure, private :: vector_get_int64_float64
        generic :: get => vector_get_int64_float64
        procedure, private :: vector_get_int64_complex64
        generic :: get => vector_get_int64_complex64
        procedure, private :: vector_get_int64_complex128
        generic :: get => vector_get_int64_complex128
    end type

    type, public :: sparsemble_matrix
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: create => matrix_create, map => matrix_map, fill => matrix_fill, apply => matrix_apply
        procedure :: fill_complete => matrix_fill_complete, resume_fill => matrix_resume_fill
        procedure :: transpose => matrix_transpose, sum => matrix_sum, assign_sum => matrix_assign_sum
        procedure :: destroy => matrix_destroy
        procedure, private :: matrix_rows_int32_float32
        generic :: rows => matrix_rows_int32_float32
        procedure, private :: matrix_rows_int32_float64
        generic :: rows => matrix_rows_int32_float64
        procedure, private :: matrix_rows_int32_complex64
        generic :: rows => matrix_rows_int32_complex64
        procedure, private :: matrix_rows_int32_complex128
        generic :: rows => matrix_rows_int32_complex128
        procedure, private :: matrix_rows_int64_float32
        generic :: rows => matrix_rows_int64_float32
        procedure, private :: matrix_rows_int64_float64
        generic :: rows => matrix_rows_int64_float64
        procedure, private :: matrix_rows_int64_complex64
        generic :: rows => matrix_rows_int64_complex64
        procedure, private :: matrix_rows_int64_complex128
        generic :: rows => matrix_rows_int64_complex128
        procedure, private :: matrix_insert_int32_float32
        generic :: insert => matrix_insert_int32_float32
        procedure, private :: matrix_insert_int32_float64
        generic :: insert => matrix_insert_int32_float64
        procedure, private :: matrix_insert_int32_complex64
        generic :: insert => matrix_insert_int32_complex64
        procedure, private :: matrix_insert_int32_complex128
        generic :: insert => matrix_insert_int32_complex128
        procedure, private :: matrix_insert_int64_float32
        generic :: insert => matrix_insert_int64_float32
        procedure, private :: matrix_insert_int64_float64
        generic :: insert => matrix_insert_int64_float64
        procedure, private :: matrix_insert_int64_complex64
        generic :: insert => matrix_insert_int64_complex64
        procedure, private :: matrix_insert_int64_complex128
        generic :: insert => matrix_insert_int64_complex128
        procedure, private :: matrix_sum_into_int32_float32
        generic :: sum_into => matrix_sum_into_int32_float32
        procedure, private :: matrix_sum_into_int32_float64
        generic :: sum_into => matrix_sum_into_int32_float64
        procedure, private :: matrix_sum_into_int32_complex64
        generic :: sum_into => matrix_sum_into_int32_complex64
        procedure, private :: matrix_sum_into_int32_complex128
        generic :: sum_into => matrix_sum_into_int32_complex128
        procedure, private :: matrix_sum_into_int64_float32
        generic :: sum_into => matrix_sum_into_int64_float32
        procedure, private :: matrix_sum_into_int64_float64
        generic :: sum_into => matrix_sum_into_int64_float64
        procedure, private :: matrix_sum_into_int64_complex64
        generic :: sum_into => matrix_sum_into_int64_complex64
        procedure, private :: matrix_sum_into_int64_complex128
        generic :: sum_into => matrix_sum_into_int64_complex128
        procedure, private :: matrix_replace_int32_float32
        generic :: replace => matrix_replace_int32_float32
        procedure, private :: matrix_replace_int32_float64
        generic :: replace => matrix_replace_int32_float64
        procedure, private :: matrix_replace_int32_complex64
        generic :: replace => matrix_replace_int32_complex64
        procedure, private :: matrix_replace_int32_complex128
        generic :: replace => matrix_replace_int32_complex128
        procedure, private :: matrix_replace_int64_float32
        generic :: replace => matrix_replace_int64_float32
        procedure, private :: matrix_replace_int64_float64
        generic :: replace => matrix_replace_int64_float64
        procedure, private :: matrix_replace_int64_complex64
        generic :: replace => matrix_replace_int64_complex64
        procedure, private :: matrix_replace_int64_complex128
        generic :: replace => matrix_replace_int64_complex128
    end type

    type, public :: sparsemble_product
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: create => product_create, galerkin => product_galerkin
        procedure :: matrix => product_matrix, multiply => product_multiply, destroy => product_destroy
    end type

    type, public :: sparsemble_assembler
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: matrix => assembler_matrix, vector => assembler_vector, map => assembler_map
        procedure :: assemble_cuda, destroy => assembler_destroy
        procedure, private :: assemble_arrays, assemble_vector_array
        generic :: assemble => assemble_arrays, assemble_vector_array
        procedure, private :: create_uniform_int32
        generic :: create => create_uniform_int32
        procedure, private :: create_ragged_int32
        generic :: create => create_ragged_int32
        procedure, private :: create_uniform_int64
        generic :: create => create_uniform_int64
        procedure, private :: create_ragged_int64
        generic :: create => create_ragged_int64
        procedure, private :: assemble_float32, assemble_vector_float32
        generic :: assemble => assemble_float32, assemble_vector_float32
        procedure, private :: gather_matrix_float32, gather_vector_float32
        generic :: gather => gather_matrix_float32, gather_vector_float32
        procedure, private :: assemble_float64, assemble_vector_float64
        generic :: assemble => assemble_float64, assemble_vector_float64
        procedure, private :: gather_matrix_float64, gather_vector_float64
        generic :: gather => gather_matrix_float64, gather_vector_float64
        procedure, private :: assemble_complex64, assemble_vector_complex64
        generic :: assemble => assemble_complex64, assemble_vector_complex64
        procedure, private :: gather_matrix_complex64, gather_vector_complex64
        generic :: gather => gather_matrix_complex64, gather_vector_complex64
        procedure, private :: assemble_complex128, assemble_vector_complex128
        generic :: assemble => assemble_complex128, assemble_vector_complex128
        procedure, private :: gather_matrix_complex128, gather_vector_complex128
        generic :: gather => gather_matrix_complex128, gather_vector_complex128
    end type

    ! One of several sets of cells, with `unknowns` as (unknown, cell). `ids` may stay unallocated.
    type, public :: sparsemble_cell_set
        integer(c_int64_t), allocatable :: unknowns(:, :), ids(:)
    end type

    type, public :: sparsemble_dirichlet
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: eliminate => dirichlet_eliminate, impose => dirichlet_impose, destroy => dirichlet_destroy
        procedure, private :: dirichlet_create_int32
        generic :: create => dirichlet_create_int32
        procedure, private :: dirichlet_create_int64
        generic :: create => dirichlet_create_int64
    end type

    type, public :: sparsemble_lifting
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: apply => lifting_apply, destroy => lifting_destroy
    end type

    type, public :: sparsemble_constraints
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: distribute => constraints_distribute, condense => constraints_condense
        procedure :: homogeneous => constraints_homogeneous, destroy => constraints_destroy
        procedure, private :: constraints_create_int32_float32
        generic :: create => constraints_create_int32_float32
        procedure, private :: constraints_create_int32_float64
        generic :: create => constraints_create_int32_float64
        procedure, private :: constraints_create_int32_complex64
        generic :: create => constraints_create_int32_complex64
        procedure, private :: constraints_create_int32_complex128
        generic :: create => constraints_create_int32_complex128
        procedure, private :: constraints_create_int64_float32
        generic :: create => constraints_create_int64_float32
        procedure, private :: constraints_create_int64_float64
        generic :: create => constraints_create_int64_float64
        procedure, private :: constraints_create_int64_complex64
        generic :: create => constraints_create_int64_complex64
        procedure, private :: constraints_create_int64_complex128
        generic :: create => constraints_create_int64_complex128
        procedure, private :: constraints_with_float32
        generic :: with_values => constraints_with_float32
        procedure, private :: constraints_with_float64
        generic :: with_values => constraints_with_float64
        procedure, private :: constraints_with_complex64
        generic :: with_values => constraints_with_complex64
        procedure, private :: constraints_with_complex128
        generic :: with_values => constraints_with_complex128
    end type

    type, public :: sparsemble_condenser
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: create => condenser_create, for_block => condenser_for_block, matrix => condenser_matrix
        procedure :: condense => condenser_condense, destroy => condenser_destroy
    end type

    type, public :: sparsemble_affine_lifting
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: apply => affine_lifting_apply, reactions => affine_lifting_reactions
        procedure :: destroy => affine_lifting_destroy
    end type

    type, public :: sparsemble_solver
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: create => solver_create, solve => solver_solve, modes => solver_modes, destroy => solver_destroy
        procedure :: near_null_space => solver_near_null_space
        procedure, private :: solver_set_real, solver_set_integer
        generic :: set => solver_set_real, solver_set_integer
    end type

    type(sparsemble_array), parameter :: left_out = sparsemble_array(c_null_ptr, 0, SPARSEMBLE_NONE, 0)

    interface copy_ids
        module procedure copy_ids_int32
        module procedure copy_ids_int64
    end interface

contains

    ! ---- Failures and arguments

    ! The message of this thread's last failure.
    function sparsemble_message() result(message)
        character(:), allocatable :: message
        character(kind=c_char), pointer :: letters(:)
        integer :: length
        call c_f_pointer(sparsemble_last_message(), letters, [huge(length)])
        length = 0
        do while (letters(length + 1) /= c_null_char)
            length = length + 1
        end do
        allocate (character(length) :: message)
        if (length > 0) message = transfer(letters(:length), message)
    end function

    subroutine finish(code, status)
        integer(c_int32_t), intent(in) :: code
        integer, intent(out), optional :: status
        if (present(status)) then
            status = code
        else if (code /= SPARSEMBLE_OK) then
            write (error_unit, '(2a)') 'error: ', sparsemble_message()
            error stop 1
        end if
    end subroutine

    ! Makes `message` the last failure.
    integer(c_int32_t) function refuse(message) result(code)
        character(*), intent(in) :: message
        type(c_ptr) :: alone
        code = sparsemble_comm_serial(alone)
        code = sparsemble_comm_agree(alone, SPARSEMBLE_INVALID_INPUT, message//c_null_char)
        call sparsemble_comm_destroy(alone)
    end function

    ! Checks that a pointer to such items can reach an array.
    integer(c_int32_t) function reachable(array, item, name) result(code)
        type(sparsemble_array), intent(in) :: array
        integer(c_int32_t), intent(in) :: item
        character(*), intent(in) :: name
        code = SPARSEMBLE_OK
        if (array%item /= item) code = refuse('the pointer `'//name//'` is of another type than the items')
        if (array%on_gpu /= 0) code = refuse('`'//name//'` is on a GPU; use the module sparsemble_c')
    end function

    ! `length` items on the GPU, for `assemble`. The address may come from c_devloc, or from c_loc
    ! inside OpenACC's host_data.
    type(sparsemble_array) function sparsemble_on_gpu(address, length, item) result(array)
        type(c_ptr), intent(in) :: address
        integer(c_int64_t), intent(in) :: length
        integer(c_int32_t), intent(in) :: item
        array = sparsemble_array(address, length, item, 1)
    end function

    ! gfortran 12 gives an empty temporary a negative size, as an assumed-size array has. So lists of
    ! ids are of assumed shape, which refuses such an array; values then fail by their length.
    type(sparsemble_array) function on_host(values, item) result(array)
        type(*), intent(in), target :: values(..)
        integer(c_int32_t), intent(in) :: item
        array = sparsemble_array(c_null_ptr, max(0_c_int64_t, size(values, kind=c_int64_t)), item, 0)
        if (array%length > 0) array%data = c_loc(values)
    end function

    ! Describes a `copy` of `ids` less `shift`, in which the negative ones are C's -1. A zero becomes
    ! a number for which the library says that ids count from one.
    type(sparsemble_array) function copy_ids_int32(ids, shift, copy) result(array)
        integer(c_int32_t), intent(in), target, contiguous :: ids(..)
        integer, intent(in) :: shift
        integer(c_int64_t), allocatable, intent(out), target :: copy(:)
        integer(c_int32_t), pointer :: flat(:)
        allocate (copy(max(0_c_int64_t, size(ids, kind=c_int64_t))))
        array = on_host(copy, SPARSEMBLE_INT64)
        if (array%length == 0) return
        call c_f_pointer(c_loc(ids), flat, [array%length])
        copy(:) = merge(int(flat, c_int64_t) - shift, -1_c_int64_t, flat >= 1)
        where (flat == 0) copy = -huge(copy)
    end function

    ! Describes a `copy` of `ids` less `shift`, in which the negative ones are C's -1. A zero becomes
    ! a number for which the library says that ids count from one.
    type(sparsemble_array) function copy_ids_int64(ids, shift, copy) result(array)
        integer(c_int64_t), intent(in), target, contiguous :: ids(..)
        integer, intent(in) :: shift
        integer(c_int64_t), allocatable, intent(out), target :: copy(:)
        integer(c_int64_t), pointer :: flat(:)
        allocate (copy(max(0_c_int64_t, size(ids, kind=c_int64_t))))
        array = on_host(copy, SPARSEMBLE_INT64)
        if (array%length == 0) return
        call c_f_pointer(c_loc(ids), flat, [array%length])
        copy(:) = merge(int(flat, c_int64_t) - shift, -1_c_int64_t, flat >= 1)
        where (flat == 0) copy = -huge(copy)
    end function

    integer(c_int32_t) function given_or(given, default) result(value)
        integer(c_int32_t), intent(in), optional :: given
        integer(c_int32_t), intent(in) :: default
        value = default
        if (present(given)) value = given
    end function

    logical function is_set(switch)
        logical, intent(in), optional :: switch
        is_set = .false.
        if (present(switch)) is_set = switch
    end function

    type(sparsemble_number) function number(real_part)
        real(c_double), intent(in) :: real_part
        number = sparsemble_number(real_part, 0)
    end function

    subroutine comm_destroy(self)
        class(sparsemble_comm), intent(inout) :: self
        call sparsemble_comm_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine device_destroy(self)
        class(sparsemble_device), intent(inout) :: self
        call sparsemble_device_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine map_destroy(self)
        class(sparsemble_map), intent(inout) :: self
        call sparsemble_map_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine assembler_destroy(self)
        class(sparsemble_assembler), intent(inout) :: self
        call sparsemble_assembler_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine matrix_destroy(self)
        class(sparsemble_matrix), intent(inout) :: self
        call sparsemble_matrix_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine product_destroy(self)
        class(sparsemble_product), intent(inout) :: self
        call sparsemble_product_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine vector_destroy(self)
        class(sparsemble_vector), intent(inout) :: self
        call sparsemble_vector_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine dirichlet_destroy(self)
        class(sparsemble_dirichlet), intent(inout) :: self
        call sparsemble_dirichlet_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine lifting_destroy(self)
        class(sparsemble_lifting), intent(inout) :: self
        call sparsemble_lifting_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine constraints_destroy(self)
        class(sparsemble_constraints), intent(inout) :: self
        call sparsemble_constraints_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine condenser_destroy(self)
        class(sparsemble_condenser), intent(inout) :: self
        call sparsemble_condenser_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine affine_lifting_destroy(self)
        class(sparsemble_affine_lifting), intent(inout) :: self
        call sparsemble_affine_lifting_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine solver_destroy(self)
        class(sparsemble_solver), intent(inout) :: self
        call sparsemble_solver_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    type(c_ptr) function map_or_null(self) result(handle)
        type(sparsemble_map), intent(in), optional :: self
        handle = c_null_ptr
        if (present(self)) handle = self%handle
    end function

    type(c_ptr) function matrix_or_null(self) result(handle)
        type(sparsemble_matrix), intent(in), optional :: self
        handle = c_null_ptr
        if (present(self)) handle = self%handle
    end function

    type(c_ptr) function vector_or_null(self) result(handle)
        type(sparsemble_vector), intent(in), optional :: self
        handle = c_null_ptr
        if (present(self)) handle = self%handle
    end function

    type(c_ptr) function constraints_or_null(self) result(handle)
        type(sparsemble_constraints), intent(in), optional :: self
        handle = c_null_ptr
        if (present(self)) handle = self%handle
    end function

    ! ---- Communicators and devices

    subroutine comm_serial(self, status)
        class(sparsemble_comm), intent(out) :: self
        integer, intent(out), optional :: status
        call finish(sparsemble_comm_serial(self%handle), status)
    end subroutine

    subroutine comm_from_integer(self, comm, status)
        class(sparsemble_comm), intent(out) :: self
        integer, intent(in) :: comm
        integer, intent(out), optional :: status
        call finish(sparsemble_comm_from_fortran(int(comm, c_int), self%handle), status)
    end subroutine

    subroutine comm_from_f08(self, comm, status)
        class(sparsemble_comm), intent(out) :: self
        type(MPI_Comm), intent(in) :: comm
        integer, intent(out), optional :: status
        call finish(sparsemble_comm_from_fortran(comm%MPI_VAL, self%handle), status)
    end subroutine

    ! From zero, as in MPI.
    integer(c_int) function comm_rank(self) result(own)
        class(sparsemble_comm), intent(in) :: self
        call finish(sparsemble_comm_rank(self%handle, rank=own))
    end function

    integer(c_int) function comm_size(self) result(ranks)
        class(sparsemble_comm), intent(in) :: self
        call finish(sparsemble_comm_rank(self%handle, size=ranks))
    end function

    subroutine comm_agree(self, own_status, message, status)
        class(sparsemble_comm), intent(in) :: self
        integer, intent(in) :: own_status
        character(*), intent(in) :: message
        integer, intent(out), optional :: status
        call finish(sparsemble_comm_agree(self%handle, int(own_status, c_int32_t), trim(message)//c_null_char), status)
    end subroutine

    subroutine device_host(self, comm, status)
        class(sparsemble_device), intent(out) :: self
        type(sparsemble_comm), intent(in) :: comm
        integer, intent(out), optional :: status
        call finish(sparsemble_device_host(comm%handle, self%handle), status)
    end subroutine

    subroutine device_auto(self, comm, status)
        class(sparsemble_device), intent(out) :: self
        type(sparsemble_comm), intent(in) :: comm
        integer, intent(out), optional :: status
        call finish(sparsemble_device_auto(comm%handle, self%handle), status)
    end subroutine

    ! `gpu` counts from zero, as in CUDA. A `stream` needs it.
    subroutine device_cuda(self, comm, gpu, stream, status)
        class(sparsemble_device), intent(out) :: self
        type(sparsemble_comm), intent(in) :: comm
        integer(c_int), intent(in), optional :: gpu
        type(c_ptr), intent(in), optional :: stream
        integer, intent(out), optional :: status
        if (present(stream)) then
            call finish(sparsemble_device_on_stream(comm%handle, given_or(gpu, -1), stream, self%handle), status)
        else
            call finish(sparsemble_device_cuda(comm%handle, given_or(gpu, -1), self%handle), status)
        end if
    end subroutine

    subroutine device_set_threads(self, threads, status)
        class(sparsemble_device), intent(inout) :: self
        integer, intent(in) :: threads
        integer, intent(out), optional :: status
        call finish(sparsemble_device_set_threads(self%handle, int(threads, c_int)), status)
    end subroutine

    subroutine device_synchronize(self, status)
        class(sparsemble_device), intent(in) :: self
        integer, intent(out), optional :: status
        call finish(sparsemble_device_synchronize(self%handle), status)
    end subroutine

    ! ---- Maps

    subroutine map_create_int32(self, comm, ids, status)
        class(sparsemble_map), intent(out) :: self
        type(sparsemble_comm), intent(in) :: comm
        integer(c_int32_t), intent(in) :: ids(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_map_from_ids(comm%handle, copy_ids(ids, 0, copy), self%handle), status)
    end subroutine

    subroutine map_create_int64(self, comm, ids, status)
        class(sparsemble_map), intent(out) :: self
        type(sparsemble_comm), intent(in) :: comm
        integer(c_int64_t), intent(in) :: ids(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_map_from_ids(comm%handle, copy_ids(ids, 0, copy), self%handle), status)
    end subroutine

    ! Consecutive ids from one in rank order, `length` of them on this rank.
    subroutine map_contiguous(self, comm, length, status)
        class(sparsemble_map), intent(out) :: self
        type(sparsemble_comm), intent(in) :: comm
        integer, intent(in) :: length
        integer, intent(out), optional :: status
        type(sparsemble_map) :: from_zero
        call finish(sparsemble_map_contiguous(comm%handle, int(length, c_int64_t), from_zero%handle), status)
        if (c_associated(from_zero%handle)) call self%create(comm, from_zero%ids() + 1, status)
        call from_zero%destroy()
    end subroutine

    ! This rank's ids, in the order of a vector's values.
    function map_ids(self) result(ids)
        class(sparsemble_map), intent(in) :: self
        integer(c_int64_t), allocatable, target :: ids(:)
        integer(c_int64_t) :: length
        call finish(sparsemble_map_length(self%handle, length))
        allocate (ids(length))
        call finish(sparsemble_map_ids(self%handle, on_host(ids, SPARSEMBLE_INT64)))
    end function

    ! ---- Assemblers

    ! `cells` is (unknown, cell); or it is one list, in which cell c has the items from offsets(c) to
    ! offsets(c + 1) - 1. So is `columns`. With `pattern`, the plan is for that matrix's entries.
    subroutine create_uniform_int32(self, device, cells, offsets, columns, column_offsets, ids, &
                                    row_map, domain_map, pattern, status)
        class(sparsemble_assembler), intent(out) :: self
        type(sparsemble_device), intent(in) :: device
        integer(c_int32_t), intent(in) :: cells(:,:)
        integer(c_int32_t), intent(in), contiguous, optional :: offsets(:), columns(..), column_offsets(:)
        integer(c_int32_t), intent(in), contiguous, optional, target :: ids(:)
        type(sparsemble_map), intent(in), optional :: row_map, domain_map
        type(sparsemble_matrix), intent(in), optional :: pattern
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), row_starts(:), column_ids(:), column_starts(:)
        type(sparsemble_cells) :: lists

        lists = sparsemble_cells(0, copy_ids(cells, 0, row_ids), left_out, 0, left_out, left_out, left_out)
        if (rank(cells) == 2) lists%size = size(cells, 1)
        if (present(offsets)) lists%offsets = copy_ids(offsets, 1, row_starts)
        if (present(columns)) then
            lists%columns = copy_ids(columns, 0, column_ids)
            if (rank(columns) == 2) lists%column_size = size(columns, 1)
        end if
        if (present(column_offsets)) lists%column_offsets = copy_ids(column_offsets, 1, column_starts)
        if (present(ids)) lists%ids = on_host(ids, SPARSEMBLE_INT32)
        if (present(pattern)) then
            call finish(sparsemble_assembler_for_matrix(pattern%handle, lists, self%handle), status)
        else
            call finish(sparsemble_assembler_create(device%handle, lists, map_or_null(row_map), &
                                                    map_or_null(domain_map), self%handle), status)
        end if
    end subroutine

    ! `cells` is (unknown, cell); or it is one list, in which cell c has the items from offsets(c) to
    ! offsets(c + 1) - 1. So is `columns`. With `pattern`, the plan is for that matrix's entries.
    subroutine create_ragged_int32(self, device, cells, offsets, columns, column_offsets, ids, &
                                    row_map, domain_map, pattern, status)
        class(sparsemble_assembler), intent(out) :: self
        type(sparsemble_device), intent(in) :: device
        integer(c_int32_t), intent(in) :: cells(:)
        integer(c_int32_t), intent(in), contiguous, optional :: offsets(:), columns(..), column_offsets(:)
        integer(c_int32_t), intent(in), contiguous, optional, target :: ids(:)
        type(sparsemble_map), intent(in), optional :: row_map, domain_map
        type(sparsemble_matrix), intent(in), optional :: pattern
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), row_starts(:), column_ids(:), column_starts(:)
        type(sparsemble_cells) :: lists

        lists = sparsemble_cells(0, copy_ids(cells, 0, row_ids), left_out, 0, left_out, left_out, left_out)
        if (rank(cells) == 2) lists%size = size(cells, 1)
        if (present(offsets)) lists%offsets = copy_ids(offsets, 1, row_starts)
        if (present(columns)) then
            lists%columns = copy_ids(columns, 0, column_ids)
            if (rank(columns) == 2) lists%column_size = size(columns, 1)
        end if
        if (present(column_offsets)) lists%column_offsets = copy_ids(column_offsets, 1, column_starts)
        if (present(ids)) lists%ids = on_host(ids, SPARSEMBLE_INT32)
        if (present(pattern)) then
            call finish(sparsemble_assembler_for_matrix(pattern%handle, lists, self%handle), status)
        else
            call finish(sparsemble_assembler_create(device%handle, lists, map_or_null(row_map), &
                                                    map_or_null(domain_map), self%handle), status)
        end if
    end subroutine

    ! `cells` is (unknown, cell); or it is one list, in which cell c has the items from offsets(c) to
    ! offsets(c + 1) - 1. So is `columns`. With `pattern`, the plan is for that matrix's entries.
    subroutine create_uniform_int64(self, device, cells, offsets, columns, column_offsets, ids, &
                                    row_map, domain_map, pattern, status)
        class(sparsemble_assembler), intent(out) :: self
        type(sparsemble_device), intent(in) :: device
        integer(c_int64_t), intent(in) :: cells(:,:)
        integer(c_int64_t), intent(in), contiguous, optional :: offsets(:), columns(..), column_offsets(:)
        integer(c_int64_t), intent(in), contiguous, optional, target :: ids(:)
        type(sparsemble_map), intent(in), optional :: row_map, domain_map
        type(sparsemble_matrix), intent(in), optional :: pattern
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), row_starts(:), column_ids(:), column_starts(:)
        type(sparsemble_cells) :: lists

        lists = sparsemble_cells(0, copy_ids(cells, 0, row_ids), left_out, 0, left_out, left_out, left_out)
        if (rank(cells) == 2) lists%size = size(cells, 1)
        if (present(offsets)) lists%offsets = copy_ids(offsets, 1, row_starts)
        if (present(columns)) then
            lists%columns = copy_ids(columns, 0, column_ids)
            if (rank(columns) == 2) lists%column_size = size(columns, 1)
        end if
        if (present(column_offsets)) lists%column_offsets = copy_ids(column_offsets, 1, column_starts)
        if (present(ids)) lists%ids = on_host(ids, SPARSEMBLE_INT64)
        if (present(pattern)) then
            call finish(sparsemble_assembler_for_matrix(pattern%handle, lists, self%handle), status)
        else
            call finish(sparsemble_assembler_create(device%handle, lists, map_or_null(row_map), &
                                                    map_or_null(domain_map), self%handle), status)
        end if
    end subroutine

    ! `cells` is (unknown, cell); or it is one list, in which cell c has the items from offsets(c) to
    ! offsets(c + 1) - 1. So is `columns`. With `pattern`, the plan is for that matrix's entries.
    subroutine create_ragged_int64(self, device, cells, offsets, columns, column_offsets, ids, &
                                    row_map, domain_map, pattern, status)
        class(sparsemble_assembler), intent(out) :: self
        type(sparsemble_device), intent(in) :: device
        integer(c_int64_t), intent(in) :: cells(:)
        integer(c_int64_t), intent(in), contiguous, optional :: offsets(:), columns(..), column_offsets(:)
        integer(c_int64_t), intent(in), contiguous, optional, target :: ids(:)
        type(sparsemble_map), intent(in), optional :: row_map, domain_map
        type(sparsemble_matrix), intent(in), optional :: pattern
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), row_starts(:), column_ids(:), column_starts(:)
        type(sparsemble_cells) :: lists

        lists = sparsemble_cells(0, copy_ids(cells, 0, row_ids), left_out, 0, left_out, left_out, left_out)
        if (rank(cells) == 2) lists%size = size(cells, 1)
        if (present(offsets)) lists%offsets = copy_ids(offsets, 1, row_starts)
        if (present(columns)) then
            lists%columns = copy_ids(columns, 0, column_ids)
            if (rank(columns) == 2) lists%column_size = size(columns, 1)
        end if
        if (present(column_offsets)) lists%column_offsets = copy_ids(column_offsets, 1, column_starts)
        if (present(ids)) lists%ids = on_host(ids, SPARSEMBLE_INT64)
        if (present(pattern)) then
            call finish(sparsemble_assembler_for_matrix(pattern%handle, lists, self%handle), status)
        else
            call finish(sparsemble_assembler_create(device%handle, lists, map_or_null(row_map), &
                                                    map_or_null(domain_map), self%handle), status)
        end if
    end subroutine

    ! An assembler for each set, all on the pattern of the sets' union.
    subroutine sparsemble_create_assemblers(assemblers, device, sets, row_map, status)
        type(sparsemble_cell_set), intent(in), target :: sets(:)
        type(sparsemble_assembler), intent(out) :: assemblers(size(sets))
        type(sparsemble_device), intent(in) :: device
        type(sparsemble_map), intent(in) :: row_map
        integer, intent(out), optional :: status
        type :: list
            integer(c_int64_t), allocatable :: ids(:)
        end type
        type(list), target :: copies(size(sets))
        type(sparsemble_cells) :: lists(max(1, size(sets)))
        type(c_ptr) :: handles(max(1, size(sets)))
        integer :: k
        handles = c_null_ptr
        lists = sparsemble_cells(0, left_out, left_out, 0, left_out, left_out, left_out)
        do k = 1, size(sets)
            if (.not. allocated(sets(k)%unknowns)) cycle
            lists(k)%size = size(sets(k)%unknowns, 1)
            lists(k)%unknowns = copy_ids(sets(k)%unknowns, 0, copies(k)%ids)
            if (allocated(sets(k)%ids)) lists(k)%ids = on_host(sets(k)%ids, SPARSEMBLE_INT64)
        end do
        call finish(sparsemble_assembler_create_sets(device%handle, size(sets, kind=c_int64_t), lists(1), row_map%handle, &
                                                     c_null_ptr, handles(1)), status)
        assemblers%handle = handles(:size(sets))
    end subroutine

    ! The values are SPARSEMBLE_FLOAT64 unless `scalar` says otherwise.
    subroutine assembler_matrix(self, zeros, scalar, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_matrix), intent(out) :: zeros
        integer(c_int32_t), intent(in), optional :: scalar
        integer, intent(out), optional :: status
        call finish(sparsemble_assembler_matrix(self%handle, given_or(scalar, SPARSEMBLE_FLOAT64), zeros%handle), status)
    end subroutine

    ! The values are SPARSEMBLE_FLOAT64 unless `scalar` says otherwise.
    subroutine assembler_vector(self, zeros, scalar, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_vector), intent(out) :: zeros
        integer(c_int32_t), intent(in), optional :: scalar
        integer, intent(out), optional :: status
        call finish(sparsemble_assembler_vector(self%handle, given_or(scalar, SPARSEMBLE_FLOAT64), zeros%handle), status)
    end subroutine

    ! The row map, unless `role` says otherwise.
    subroutine assembler_map(self, map, role, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_map), intent(out) :: map
        integer(c_int32_t), intent(in), optional :: role
        integer, intent(out), optional :: status
        call finish(sparsemble_assembler_map(self%handle, given_or(role, SPARSEMBLE_ROW_MAP), map%handle), status)
    end subroutine

    ! The row map, unless `role` says otherwise.
    subroutine matrix_map(self, map, role, status)
        class(sparsemble_matrix), intent(in) :: self
        type(sparsemble_map), intent(out) :: map
        integer(c_int32_t), intent(in), optional :: role
        integer, intent(out), optional :: status
        call finish(sparsemble_matrix_map(self%handle, given_or(role, SPARSEMBLE_ROW_MAP), map%handle), status)
    end subroutine

    ! With `add`, the sums start from the stored values. With `by_rows`, a cell's matrix is
    ! ke(column, row, cell), which for a symmetric one is the same.
    subroutine assemble_arrays(self, a, matrices, b, vectors, add, by_rows, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_matrix), intent(inout) :: a
        type(sparsemble_array), intent(in) :: matrices
        type(sparsemble_vector), intent(inout), optional :: b
        type(sparsemble_array), intent(in), optional :: vectors
        logical, intent(in), optional :: add, by_rows
        integer, intent(out), optional :: status
        type(sparsemble_array) :: loads
        integer(c_int32_t) :: flags
        loads = left_out
        if (present(vectors)) loads = vectors
        flags = merge(SPARSEMBLE_ADD, 0, is_set(add)) + merge(0, SPARSEMBLE_BY_COLUMNS, is_set(by_rows))
        call finish(sparsemble_assemble(self%handle, a%handle, matrices, vector_or_null(b), loads, flags), status)
    end subroutine

    subroutine assemble_vector_array(self, b, vectors, add, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_vector), intent(inout) :: b
        type(sparsemble_array), intent(in) :: vectors
        logical, intent(in), optional :: add
        integer, intent(out), optional :: status
        type(sparsemble_matrix) :: no_matrix
        call self%assemble(no_matrix, left_out, b, vectors, add, status=status)
    end subroutine

    subroutine assemble_float32(self, a, matrices, b, vectors, add, by_rows, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_matrix), intent(inout) :: a
        real(c_float), intent(in), target, contiguous :: matrices(..)
        type(sparsemble_vector), intent(inout), optional :: b
        real(c_float), intent(in), target, contiguous, optional :: vectors(..)
        logical, intent(in), optional :: add, by_rows
        integer, intent(out), optional :: status
        type(sparsemble_array) :: loads
        loads = left_out
        if (present(vectors)) loads = on_host(vectors, SPARSEMBLE_FLOAT32)
        call self%assemble(a, on_host(matrices, SPARSEMBLE_FLOAT32), b, loads, add, by_rows, status)
    end subroutine

    subroutine assemble_vector_float32(self, b, vectors, add, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_vector), intent(inout) :: b
        real(c_float), intent(in), target, contiguous :: vectors(..)
        logical, intent(in), optional :: add
        integer, intent(out), optional :: status
        call self%assemble(b, on_host(vectors, SPARSEMBLE_FLOAT32), add, status)
    end subroutine

    ! The adjoint of `assemble`: each cell matrix gets the entries that it contributes to.
    subroutine gather_matrix_float32(self, a, matrices, by_rows, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_matrix), intent(in) :: a
        real(c_float), intent(inout), target, contiguous :: matrices(..)
        logical, intent(in), optional :: by_rows
        integer, intent(out), optional :: status
        call finish(sparsemble_gather_matrix(self%handle, a%handle, on_host(matrices, SPARSEMBLE_FLOAT32), &
                                             merge(0, SPARSEMBLE_BY_COLUMNS, is_set(by_rows))), status)
    end subroutine

    subroutine gather_vector_float32(self, b, vectors, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_vector), intent(in) :: b
        real(c_float), intent(inout), target, contiguous :: vectors(..)
        integer, intent(out), optional :: status
        call finish(sparsemble_gather_vector(self%handle, b%handle, on_host(vectors, SPARSEMBLE_FLOAT32)), status)
    end subroutine

    subroutine assemble_float64(self, a, matrices, b, vectors, add, by_rows, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_matrix), intent(inout) :: a
        real(c_double), intent(in), target, contiguous :: matrices(..)
        type(sparsemble_vector), intent(inout), optional :: b
        real(c_double), intent(in), target, contiguous, optional :: vectors(..)
        logical, intent(in), optional :: add, by_rows
        integer, intent(out), optional :: status
        type(sparsemble_array) :: loads
        loads = left_out
        if (present(vectors)) loads = on_host(vectors, SPARSEMBLE_FLOAT64)
        call self%assemble(a, on_host(matrices, SPARSEMBLE_FLOAT64), b, loads, add, by_rows, status)
    end subroutine

    subroutine assemble_vector_float64(self, b, vectors, add, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_vector), intent(inout) :: b
        real(c_double), intent(in), target, contiguous :: vectors(..)
        logical, intent(in), optional :: add
        integer, intent(out), optional :: status
        call self%assemble(b, on_host(vectors, SPARSEMBLE_FLOAT64), add, status)
    end subroutine

    ! The adjoint of `assemble`: each cell matrix gets the entries that it contributes to.
    subroutine gather_matrix_float64(self, a, matrices, by_rows, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_matrix), intent(in) :: a
        real(c_double), intent(inout), target, contiguous :: matrices(..)
        logical, intent(in), optional :: by_rows
        integer, intent(out), optional :: status
        call finish(sparsemble_gather_matrix(self%handle, a%handle, on_host(matrices, SPARSEMBLE_FLOAT64), &
                                             merge(0, SPARSEMBLE_BY_COLUMNS, is_set(by_rows))), status)
    end subroutine

    subroutine gather_vector_float64(self, b, vectors, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_vector), intent(in) :: b
        real(c_double), intent(inout), target, contiguous :: vectors(..)
        integer, intent(out), optional :: status
        call finish(sparsemble_gather_vector(self%handle, b%handle, on_host(vectors, SPARSEMBLE_FLOAT64)), status)
    end subroutine

    subroutine assemble_complex64(self, a, matrices, b, vectors, add, by_rows, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_matrix), intent(inout) :: a
        complex(c_float_complex), intent(in), target, contiguous :: matrices(..)
        type(sparsemble_vector), intent(inout), optional :: b
        complex(c_float_complex), intent(in), target, contiguous, optional :: vectors(..)
        logical, intent(in), optional :: add, by_rows
        integer, intent(out), optional :: status
        type(sparsemble_array) :: loads
        loads = left_out
        if (present(vectors)) loads = on_host(vectors, SPARSEMBLE_COMPLEX64)
        call self%assemble(a, on_host(matrices, SPARSEMBLE_COMPLEX64), b, loads, add, by_rows, status)
    end subroutine

    subroutine assemble_vector_complex64(self, b, vectors, add, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_vector), intent(inout) :: b
        complex(c_float_complex), intent(in), target, contiguous :: vectors(..)
        logical, intent(in), optional :: add
        integer, intent(out), optional :: status
        call self%assemble(b, on_host(vectors, SPARSEMBLE_COMPLEX64), add, status)
    end subroutine

    ! The adjoint of `assemble`: each cell matrix gets the entries that it contributes to.
    subroutine gather_matrix_complex64(self, a, matrices, by_rows, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_matrix), intent(in) :: a
        complex(c_float_complex), intent(inout), target, contiguous :: matrices(..)
        logical, intent(in), optional :: by_rows
        integer, intent(out), optional :: status
        call finish(sparsemble_gather_matrix(self%handle, a%handle, on_host(matrices, SPARSEMBLE_COMPLEX64), &
                                             merge(0, SPARSEMBLE_BY_COLUMNS, is_set(by_rows))), status)
    end subroutine

    subroutine gather_vector_complex64(self, b, vectors, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_vector), intent(in) :: b
        complex(c_float_complex), intent(inout), target, contiguous :: vectors(..)
        integer, intent(out), optional :: status
        call finish(sparsemble_gather_vector(self%handle, b%handle, on_host(vectors, SPARSEMBLE_COMPLEX64)), status)
    end subroutine

    subroutine assemble_complex128(self, a, matrices, b, vectors, add, by_rows, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_matrix), intent(inout) :: a
        complex(c_double_complex), intent(in), target, contiguous :: matrices(..)
        type(sparsemble_vector), intent(inout), optional :: b
        complex(c_double_complex), intent(in), target, contiguous, optional :: vectors(..)
        logical, intent(in), optional :: add, by_rows
        integer, intent(out), optional :: status
        type(sparsemble_array) :: loads
        loads = left_out
        if (present(vectors)) loads = on_host(vectors, SPARSEMBLE_COMPLEX128)
        call self%assemble(a, on_host(matrices, SPARSEMBLE_COMPLEX128), b, loads, add, by_rows, status)
    end subroutine

    subroutine assemble_vector_complex128(self, b, vectors, add, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_vector), intent(inout) :: b
        complex(c_double_complex), intent(in), target, contiguous :: vectors(..)
        logical, intent(in), optional :: add
        integer, intent(out), optional :: status
        call self%assemble(b, on_host(vectors, SPARSEMBLE_COMPLEX128), add, status)
    end subroutine

    ! The adjoint of `assemble`: each cell matrix gets the entries that it contributes to.
    subroutine gather_matrix_complex128(self, a, matrices, by_rows, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_matrix), intent(in) :: a
        complex(c_double_complex), intent(inout), target, contiguous :: matrices(..)
        logical, intent(in), optional :: by_rows
        integer, intent(out), optional :: status
        call finish(sparsemble_gather_matrix(self%handle, a%handle, on_host(matrices, SPARSEMBLE_COMPLEX128), &
                                             merge(0, SPARSEMBLE_BY_COLUMNS, is_set(by_rows))), status)
    end subroutine

    subroutine gather_vector_complex128(self, b, vectors, status)
        class(sparsemble_assembler), intent(in) :: self
        type(sparsemble_vector), intent(in) :: b
        complex(c_double_complex), intent(inout), target, contiguous :: vectors(..)
        integer, intent(out), optional :: status
        call finish(sparsemble_gather_vector(self%handle, b%handle, on_host(vectors, SPARSEMBLE_COMPLEX128)), status)
    end subroutine

    ! `arguments` is c_loc of a bind(c) twin of the source's `Arguments`, and `bytes` its c_sizeof.
    ! The function's cells and rows count from zero.
    subroutine assemble_cuda(self, source, arguments, bytes, a, b, add, status)
        class(sparsemble_assembler), intent(in) :: self
        character(*), intent(in) :: source
        type(c_ptr), intent(in) :: arguments
        integer(c_size_t), intent(in) :: bytes
        type(sparsemble_matrix), intent(inout), optional :: a
        type(sparsemble_vector), intent(inout), optional :: b
        logical, intent(in), optional :: add
        integer, intent(out), optional :: status
        call finish(sparsemble_assemble_cuda(self%handle, matrix_or_null(a), vector_or_null(b), source//c_null_char, &
                                             arguments, int(bytes, c_int64_t), merge(SPARSEMBLE_ADD, 0, is_set(add))), status)
    end subroutine

    ! ---- Matrices

    ! An open matrix, for `insert`.
    subroutine matrix_create(self, row_map, device, scalar, domain_map, status)
        class(sparsemble_matrix), intent(out) :: self
        type(sparsemble_map), intent(in) :: row_map
        type(sparsemble_device), intent(in) :: device
        integer(c_int32_t), intent(in), optional :: scalar
        type(sparsemble_map), intent(in), optional :: domain_map
        integer, intent(out), optional :: status
        call finish(sparsemble_matrix_create(row_map%handle, map_or_null(domain_map), device%handle, &
                                             given_or(scalar, SPARSEMBLE_FLOAT64), self%handle), status)
    end subroutine

    subroutine matrix_insert_int32_float32(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows(:), columns(:)
        real(c_float), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_insert(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_FLOAT32), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_insert_int32_float64(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows(:), columns(:)
        real(c_double), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_insert(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_FLOAT64), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_insert_int32_complex64(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows(:), columns(:)
        complex(c_float_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_insert(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_COMPLEX64), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_insert_int32_complex128(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows(:), columns(:)
        complex(c_double_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_insert(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_COMPLEX128), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_insert_int64_float32(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows(:), columns(:)
        real(c_float), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_insert(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_FLOAT32), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_insert_int64_float64(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows(:), columns(:)
        real(c_double), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_insert(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_FLOAT64), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_insert_int64_complex64(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows(:), columns(:)
        complex(c_float_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_insert(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_COMPLEX64), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_insert_int64_complex128(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows(:), columns(:)
        complex(c_double_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_insert(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_COMPLEX128), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_sum_into_int32_float32(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows(:), columns(:)
        real(c_float), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_sum_into(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_FLOAT32), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_sum_into_int32_float64(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows(:), columns(:)
        real(c_double), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_sum_into(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_FLOAT64), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_sum_into_int32_complex64(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows(:), columns(:)
        complex(c_float_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_sum_into(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_COMPLEX64), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_sum_into_int32_complex128(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows(:), columns(:)
        complex(c_double_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_sum_into(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_COMPLEX128), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_sum_into_int64_float32(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows(:), columns(:)
        real(c_float), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_sum_into(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_FLOAT32), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_sum_into_int64_float64(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows(:), columns(:)
        real(c_double), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_sum_into(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_FLOAT64), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_sum_into_int64_complex64(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows(:), columns(:)
        complex(c_float_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_sum_into(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_COMPLEX64), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_sum_into_int64_complex128(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows(:), columns(:)
        complex(c_double_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_sum_into(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_COMPLEX128), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_replace_int32_float32(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows(:), columns(:)
        real(c_float), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_replace(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_FLOAT32), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_replace_int32_float64(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows(:), columns(:)
        real(c_double), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_replace(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_FLOAT64), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_replace_int32_complex64(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows(:), columns(:)
        complex(c_float_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_replace(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_COMPLEX64), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_replace_int32_complex128(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int32_t), intent(in) :: rows(:), columns(:)
        complex(c_double_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_replace(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_COMPLEX128), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_replace_int64_float32(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows(:), columns(:)
        real(c_float), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_replace(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_FLOAT32), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_replace_int64_float64(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows(:), columns(:)
        real(c_double), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_replace(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_FLOAT64), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_replace_int64_complex64(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows(:), columns(:)
        complex(c_float_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_replace(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_COMPLEX64), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_replace_int64_complex128(self, rows, columns, values, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer(c_int64_t), intent(in) :: rows(:), columns(:)
        complex(c_double_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: row_ids(:), column_ids(:)
        call finish(sparsemble_matrix_replace(self%handle, copy_ids(rows, 0, row_ids), copy_ids(columns, 0, column_ids), &
                    on_host(values, SPARSEMBLE_COMPLEX128), SPARSEMBLE_BY_COLUMNS), status)
    end subroutine

    subroutine matrix_fill_complete(self, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer, intent(out), optional :: status
        call finish(sparsemble_matrix_fill_complete(self%handle), status)
    end subroutine

    subroutine matrix_resume_fill(self, status)
        class(sparsemble_matrix), intent(inout) :: self
        integer, intent(out), optional :: status
        call finish(sparsemble_matrix_resume_fill(self%handle), status)
    end subroutine

    ! Points to this rank's rows on the host. These are C's arrays, so `offsets` and `columns` count
    ! from zero: row i has the entries from offsets(i) + 1 to offsets(i + 1).
    subroutine matrix_rows_int32_float32(self, offsets, columns, values, status)
        class(sparsemble_matrix), intent(in) :: self
        integer(c_int64_t), pointer, intent(out) :: offsets(:)
        integer(c_int32_t), pointer, intent(out) :: columns(:)
        real(c_float), pointer, intent(out) :: values(:)
        integer, intent(out), optional :: status
        type(sparsemble_rows) :: rows
        integer(c_int32_t) :: code
        nullify (offsets, columns, values)
        code = sparsemble_matrix_rows(self%handle, rows)
        if (code == SPARSEMBLE_OK) code = reachable(rows%columns, SPARSEMBLE_INT32, 'columns')
        if (code == SPARSEMBLE_OK) code = reachable(rows%values, SPARSEMBLE_FLOAT32, 'values')
        call finish(code, status)
        if (code /= SPARSEMBLE_OK) return
        call c_f_pointer(rows%offsets%data, offsets, [rows%offsets%length])
        call c_f_pointer(rows%columns%data, columns, [rows%columns%length])
        call c_f_pointer(rows%values%data, values, [rows%values%length])
    end subroutine

    ! Points to this rank's rows on the host. These are C's arrays, so `offsets` and `columns` count
    ! from zero: row i has the entries from offsets(i) + 1 to offsets(i + 1).
    subroutine matrix_rows_int32_float64(self, offsets, columns, values, status)
        class(sparsemble_matrix), intent(in) :: self
        integer(c_int64_t), pointer, intent(out) :: offsets(:)
        integer(c_int32_t), pointer, intent(out) :: columns(:)
        real(c_double), pointer, intent(out) :: values(:)
        integer, intent(out), optional :: status
        type(sparsemble_rows) :: rows
        integer(c_int32_t) :: code
        nullify (offsets, columns, values)
        code = sparsemble_matrix_rows(self%handle, rows)
        if (code == SPARSEMBLE_OK) code = reachable(rows%columns, SPARSEMBLE_INT32, 'columns')
        if (code == SPARSEMBLE_OK) code = reachable(rows%values, SPARSEMBLE_FLOAT64, 'values')
        call finish(code, status)
        if (code /= SPARSEMBLE_OK) return
        call c_f_pointer(rows%offsets%data, offsets, [rows%offsets%length])
        call c_f_pointer(rows%columns%data, columns, [rows%columns%length])
        call c_f_pointer(rows%values%data, values, [rows%values%length])
    end subroutine

    ! Points to this rank's rows on the host. These are C's arrays, so `offsets` and `columns` count
    ! from zero: row i has the entries from offsets(i) + 1 to offsets(i + 1).
    subroutine matrix_rows_int32_complex64(self, offsets, columns, values, status)
        class(sparsemble_matrix), intent(in) :: self
        integer(c_int64_t), pointer, intent(out) :: offsets(:)
        integer(c_int32_t), pointer, intent(out) :: columns(:)
        complex(c_float_complex), pointer, intent(out) :: values(:)
        integer, intent(out), optional :: status
        type(sparsemble_rows) :: rows
        integer(c_int32_t) :: code
        nullify (offsets, columns, values)
        code = sparsemble_matrix_rows(self%handle, rows)
        if (code == SPARSEMBLE_OK) code = reachable(rows%columns, SPARSEMBLE_INT32, 'columns')
        if (code == SPARSEMBLE_OK) code = reachable(rows%values, SPARSEMBLE_COMPLEX64, 'values')
        call finish(code, status)
        if (code /= SPARSEMBLE_OK) return
        call c_f_pointer(rows%offsets%data, offsets, [rows%offsets%length])
        call c_f_pointer(rows%columns%data, columns, [rows%columns%length])
        call c_f_pointer(rows%values%data, values, [rows%values%length])
    end subroutine

    ! Points to this rank's rows on the host. These are C's arrays, so `offsets` and `columns` count
    ! from zero: row i has the entries from offsets(i) + 1 to offsets(i + 1).
    subroutine matrix_rows_int32_complex128(self, offsets, columns, values, status)
        class(sparsemble_matrix), intent(in) :: self
        integer(c_int64_t), pointer, intent(out) :: offsets(:)
        integer(c_int32_t), pointer, intent(out) :: columns(:)
        complex(c_double_complex), pointer, intent(out) :: values(:)
        integer, intent(out), optional :: status
        type(sparsemble_rows) :: rows
        integer(c_int32_t) :: code
        nullify (offsets, columns, values)
        code = sparsemble_matrix_rows(self%handle, rows)
        if (code == SPARSEMBLE_OK) code = reachable(rows%columns, SPARSEMBLE_INT32, 'columns')
        if (code == SPARSEMBLE_OK) code = reachable(rows%values, SPARSEMBLE_COMPLEX128, 'values')
        call finish(code, status)
        if (code /= SPARSEMBLE_OK) return
        call c_f_pointer(rows%offsets%data, offsets, [rows%offsets%length])
        call c_f_pointer(rows%columns%data, columns, [rows%columns%length])
        call c_f_pointer(rows%values%data, values, [rows%values%length])
    end subroutine

    ! Points to this rank's rows on the host. These are C's arrays, so `offsets` and `columns` count
    ! from zero: row i has the entries from offsets(i) + 1 to offsets(i + 1).
    subroutine matrix_rows_int64_float32(self, offsets, columns, values, status)
        class(sparsemble_matrix), intent(in) :: self
        integer(c_int64_t), pointer, intent(out) :: offsets(:)
        integer(c_int64_t), pointer, intent(out) :: columns(:)
        real(c_float), pointer, intent(out) :: values(:)
        integer, intent(out), optional :: status
        type(sparsemble_rows) :: rows
        integer(c_int32_t) :: code
        nullify (offsets, columns, values)
        code = sparsemble_matrix_rows(self%handle, rows)
        if (code == SPARSEMBLE_OK) code = reachable(rows%columns, SPARSEMBLE_INT64, 'columns')
        if (code == SPARSEMBLE_OK) code = reachable(rows%values, SPARSEMBLE_FLOAT32, 'values')
        call finish(code, status)
        if (code /= SPARSEMBLE_OK) return
        call c_f_pointer(rows%offsets%data, offsets, [rows%offsets%length])
        call c_f_pointer(rows%columns%data, columns, [rows%columns%length])
        call c_f_pointer(rows%values%data, values, [rows%values%length])
    end subroutine

    ! Points to this rank's rows on the host. These are C's arrays, so `offsets` and `columns` count
    ! from zero: row i has the entries from offsets(i) + 1 to offsets(i + 1).
    subroutine matrix_rows_int64_float64(self, offsets, columns, values, status)
        class(sparsemble_matrix), intent(in) :: self
        integer(c_int64_t), pointer, intent(out) :: offsets(:)
        integer(c_int64_t), pointer, intent(out) :: columns(:)
        real(c_double), pointer, intent(out) :: values(:)
        integer, intent(out), optional :: status
        type(sparsemble_rows) :: rows
        integer(c_int32_t) :: code
        nullify (offsets, columns, values)
        code = sparsemble_matrix_rows(self%handle, rows)
        if (code == SPARSEMBLE_OK) code = reachable(rows%columns, SPARSEMBLE_INT64, 'columns')
        if (code == SPARSEMBLE_OK) code = reachable(rows%values, SPARSEMBLE_FLOAT64, 'values')
        call finish(code, status)
        if (code /= SPARSEMBLE_OK) return
        call c_f_pointer(rows%offsets%data, offsets, [rows%offsets%length])
        call c_f_pointer(rows%columns%data, columns, [rows%columns%length])
        call c_f_pointer(rows%values%data, values, [rows%values%length])
    end subroutine

    ! Points to this rank's rows on the host. These are C's arrays, so `offsets` and `columns` count
    ! from zero: row i has the entries from offsets(i) + 1 to offsets(i + 1).
    subroutine matrix_rows_int64_complex64(self, offsets, columns, values, status)
        class(sparsemble_matrix), intent(in) :: self
        integer(c_int64_t), pointer, intent(out) :: offsets(:)
        integer(c_int64_t), pointer, intent(out) :: columns(:)
        complex(c_float_complex), pointer, intent(out) :: values(:)
        integer, intent(out), optional :: status
        type(sparsemble_rows) :: rows
        integer(c_int32_t) :: code
        nullify (offsets, columns, values)
        code = sparsemble_matrix_rows(self%handle, rows)
        if (code == SPARSEMBLE_OK) code = reachable(rows%columns, SPARSEMBLE_INT64, 'columns')
        if (code == SPARSEMBLE_OK) code = reachable(rows%values, SPARSEMBLE_COMPLEX64, 'values')
        call finish(code, status)
        if (code /= SPARSEMBLE_OK) return
        call c_f_pointer(rows%offsets%data, offsets, [rows%offsets%length])
        call c_f_pointer(rows%columns%data, columns, [rows%columns%length])
        call c_f_pointer(rows%values%data, values, [rows%values%length])
    end subroutine

    ! Points to this rank's rows on the host. These are C's arrays, so `offsets` and `columns` count
    ! from zero: row i has the entries from offsets(i) + 1 to offsets(i + 1).
    subroutine matrix_rows_int64_complex128(self, offsets, columns, values, status)
        class(sparsemble_matrix), intent(in) :: self
        integer(c_int64_t), pointer, intent(out) :: offsets(:)
        integer(c_int64_t), pointer, intent(out) :: columns(:)
        complex(c_double_complex), pointer, intent(out) :: values(:)
        integer, intent(out), optional :: status
        type(sparsemble_rows) :: rows
        integer(c_int32_t) :: code
        nullify (offsets, columns, values)
        code = sparsemble_matrix_rows(self%handle, rows)
        if (code == SPARSEMBLE_OK) code = reachable(rows%columns, SPARSEMBLE_INT64, 'columns')
        if (code == SPARSEMBLE_OK) code = reachable(rows%values, SPARSEMBLE_COMPLEX128, 'values')
        call finish(code, status)
        if (code /= SPARSEMBLE_OK) return
        call c_f_pointer(rows%offsets%data, offsets, [rows%offsets%length])
        call c_f_pointer(rows%columns%data, columns, [rows%columns%length])
        call c_f_pointer(rows%values%data, values, [rows%values%length])
    end subroutine

    ! y = A x, or with a `form` such as SPARSEMBLE_TRANSPOSE that product.
    subroutine matrix_apply(self, x, y, form, status)
        class(sparsemble_matrix), intent(in) :: self
        type(sparsemble_vector), intent(in) :: x
        type(sparsemble_vector), intent(inout) :: y
        integer(c_int32_t), intent(in), optional :: form
        integer, intent(out), optional :: status
        call finish(sparsemble_matrix_apply_general(self%handle, given_or(form, SPARSEMBLE_PLAIN), number(1.0_c_double), &
                                                    x%handle, number(0.0_c_double), y%handle), status)
    end subroutine

    subroutine matrix_transpose(self, transposed, status)
        class(sparsemble_matrix), intent(in) :: self
        type(sparsemble_matrix), intent(out) :: transposed
        integer, intent(out), optional :: status
        call finish(sparsemble_matrix_transpose(self%handle, transposed%handle), status)
    end subroutine

    subroutine matrix_sum(self, alpha, a, beta, b, status)
        class(sparsemble_matrix), intent(out) :: self
        real(c_double), intent(in) :: alpha, beta
        type(sparsemble_matrix), intent(in) :: a, b
        integer, intent(out), optional :: status
        call finish(sparsemble_matrix_sum(number(alpha), a%handle, number(beta), b%handle, self%handle), status)
    end subroutine

    subroutine matrix_assign_sum(self, alpha, a, beta, b, status)
        class(sparsemble_matrix), intent(inout) :: self
        real(c_double), intent(in) :: alpha, beta
        type(sparsemble_matrix), intent(in) :: a, b
        integer, intent(out), optional :: status
        call finish(sparsemble_matrix_assign_sum(number(alpha), a%handle, number(beta), b%handle, self%handle), status)
    end subroutine

    subroutine product_create(self, a, b, form, status)
        class(sparsemble_product), intent(out) :: self
        type(sparsemble_matrix), intent(in) :: a, b
        integer(c_int32_t), intent(in), optional :: form
        integer, intent(out), optional :: status
        call finish(sparsemble_product_create(a%handle, given_or(form, SPARSEMBLE_PLAIN), b%handle, self%handle), status)
    end subroutine

    subroutine product_galerkin(self, a, p, status)
        class(sparsemble_product), intent(out) :: self
        type(sparsemble_matrix), intent(in) :: a, p
        integer, intent(out), optional :: status
        call finish(sparsemble_product_galerkin(a%handle, p%handle, self%handle), status)
    end subroutine

    subroutine product_matrix(self, a, b, c, status)
        class(sparsemble_product), intent(in) :: self
        type(sparsemble_matrix), intent(in) :: a, b
        type(sparsemble_matrix), intent(out) :: c
        integer, intent(out), optional :: status
        call finish(sparsemble_product_matrix(self%handle, a%handle, b%handle, c%handle), status)
    end subroutine

    subroutine product_multiply(self, a, b, c, status)
        class(sparsemble_product), intent(in) :: self
        type(sparsemble_matrix), intent(in) :: a, b
        type(sparsemble_matrix), intent(inout) :: c
        integer, intent(out), optional :: status
        call finish(sparsemble_product_multiply(self%handle, a%handle, b%handle, c%handle), status)
    end subroutine

    subroutine matrix_fill(self, value, status)
        class(sparsemble_matrix), intent(inout) :: self
        real(c_double), intent(in) :: value
        integer, intent(out), optional :: status
        call finish(sparsemble_matrix_fill(self%handle, number(value)), status)
    end subroutine

    subroutine vector_fill(self, value, status)
        class(sparsemble_vector), intent(inout) :: self
        real(c_double), intent(in) :: value
        integer, intent(out), optional :: status
        call finish(sparsemble_vector_fill(self%handle, number(value)), status)
    end subroutine

    ! ---- Vectors

    subroutine vector_create(self, map, device, scalar, status)
        class(sparsemble_vector), intent(out) :: self
        type(sparsemble_map), intent(in) :: map
        type(sparsemble_device), intent(in) :: device
        integer(c_int32_t), intent(in), optional :: scalar
        integer, intent(out), optional :: status
        call finish(sparsemble_vector_create(map%handle, device%handle, given_or(scalar, SPARSEMBLE_FLOAT64), &
                                             1_c_int64_t, self%handle), status)
    end subroutine

    subroutine vector_map(self, map, status)
        class(sparsemble_vector), intent(in) :: self
        type(sparsemble_map), intent(out) :: map
        integer, intent(out), optional :: status
        call finish(sparsemble_vector_map(self%handle, map%handle), status)
    end subroutine

    ! Points to this rank's values on the host.
    subroutine vector_values_float32(self, values, status)
        class(sparsemble_vector), intent(in) :: self
        real(c_float), pointer, intent(out) :: values(:)
        integer, intent(out), optional :: status
        type(sparsemble_array) :: array
        integer(c_int32_t) :: code
        nullify (values)
        code = sparsemble_vector_values(self%handle, array)
        if (code == SPARSEMBLE_OK) code = reachable(array, SPARSEMBLE_FLOAT32, 'values')
        if (code == SPARSEMBLE_OK) call c_f_pointer(array%data, values, [array%length])
        call finish(code, status)
    end subroutine

    ! Points to this rank's values on the host.
    subroutine vector_values_float64(self, values, status)
        class(sparsemble_vector), intent(in) :: self
        real(c_double), pointer, intent(out) :: values(:)
        integer, intent(out), optional :: status
        type(sparsemble_array) :: array
        integer(c_int32_t) :: code
        nullify (values)
        code = sparsemble_vector_values(self%handle, array)
        if (code == SPARSEMBLE_OK) code = reachable(array, SPARSEMBLE_FLOAT64, 'values')
        if (code == SPARSEMBLE_OK) call c_f_pointer(array%data, values, [array%length])
        call finish(code, status)
    end subroutine

    ! Points to this rank's values on the host.
    subroutine vector_values_complex64(self, values, status)
        class(sparsemble_vector), intent(in) :: self
        complex(c_float_complex), pointer, intent(out) :: values(:)
        integer, intent(out), optional :: status
        type(sparsemble_array) :: array
        integer(c_int32_t) :: code
        nullify (values)
        code = sparsemble_vector_values(self%handle, array)
        if (code == SPARSEMBLE_OK) code = reachable(array, SPARSEMBLE_COMPLEX64, 'values')
        if (code == SPARSEMBLE_OK) call c_f_pointer(array%data, values, [array%length])
        call finish(code, status)
    end subroutine

    ! Points to this rank's values on the host.
    subroutine vector_values_complex128(self, values, status)
        class(sparsemble_vector), intent(in) :: self
        complex(c_double_complex), pointer, intent(out) :: values(:)
        integer, intent(out), optional :: status
        type(sparsemble_array) :: array
        integer(c_int32_t) :: code
        nullify (values)
        code = sparsemble_vector_values(self%handle, array)
        if (code == SPARSEMBLE_OK) code = reachable(array, SPARSEMBLE_COMPLEX128, 'values')
        if (code == SPARSEMBLE_OK) call c_f_pointer(array%data, values, [array%length])
        call finish(code, status)
    end subroutine

    subroutine vector_sum_into_int32_float32(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in) :: ids(:)
        real(c_float), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_sum_into(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_FLOAT32)), status)
    end subroutine

    subroutine vector_sum_into_int32_float64(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in) :: ids(:)
        real(c_double), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_sum_into(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_FLOAT64)), status)
    end subroutine

    subroutine vector_sum_into_int32_complex64(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in) :: ids(:)
        complex(c_float_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_sum_into(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_COMPLEX64)), status)
    end subroutine

    subroutine vector_sum_into_int32_complex128(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in) :: ids(:)
        complex(c_double_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_sum_into(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_COMPLEX128)), status)
    end subroutine

    subroutine vector_sum_into_int64_float32(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int64_t), intent(in) :: ids(:)
        real(c_float), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_sum_into(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_FLOAT32)), status)
    end subroutine

    subroutine vector_sum_into_int64_float64(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int64_t), intent(in) :: ids(:)
        real(c_double), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_sum_into(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_FLOAT64)), status)
    end subroutine

    subroutine vector_sum_into_int64_complex64(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int64_t), intent(in) :: ids(:)
        complex(c_float_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_sum_into(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_COMPLEX64)), status)
    end subroutine

    subroutine vector_sum_into_int64_complex128(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int64_t), intent(in) :: ids(:)
        complex(c_double_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_sum_into(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_COMPLEX128)), status)
    end subroutine

    subroutine vector_replace_int32_float32(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in) :: ids(:)
        real(c_float), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_replace(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_FLOAT32)), status)
    end subroutine

    subroutine vector_replace_int32_float64(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in) :: ids(:)
        real(c_double), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_replace(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_FLOAT64)), status)
    end subroutine

    subroutine vector_replace_int32_complex64(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in) :: ids(:)
        complex(c_float_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_replace(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_COMPLEX64)), status)
    end subroutine

    subroutine vector_replace_int32_complex128(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in) :: ids(:)
        complex(c_double_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_replace(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_COMPLEX128)), status)
    end subroutine

    subroutine vector_replace_int64_float32(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int64_t), intent(in) :: ids(:)
        real(c_float), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_replace(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_FLOAT32)), status)
    end subroutine

    subroutine vector_replace_int64_float64(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int64_t), intent(in) :: ids(:)
        real(c_double), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_replace(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_FLOAT64)), status)
    end subroutine

    subroutine vector_replace_int64_complex64(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int64_t), intent(in) :: ids(:)
        complex(c_float_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_replace(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_COMPLEX64)), status)
    end subroutine

    subroutine vector_replace_int64_complex128(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int64_t), intent(in) :: ids(:)
        complex(c_double_complex), intent(in), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_replace(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_COMPLEX128)), status)
    end subroutine

    subroutine vector_get_int32_float32(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in) :: ids(:)
        real(c_float), intent(inout), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_get(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_FLOAT32)), status)
    end subroutine

    subroutine vector_get_int32_float64(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in) :: ids(:)
        real(c_double), intent(inout), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_get(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_FLOAT64)), status)
    end subroutine

    subroutine vector_get_int32_complex64(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in) :: ids(:)
        complex(c_float_complex), intent(inout), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_get(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_COMPLEX64)), status)
    end subroutine

    subroutine vector_get_int32_complex128(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in) :: ids(:)
        complex(c_double_complex), intent(inout), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_get(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_COMPLEX128)), status)
    end subroutine

    subroutine vector_get_int64_float32(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int64_t), intent(in) :: ids(:)
        real(c_float), intent(inout), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_get(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_FLOAT32)), status)
    end subroutine

    subroutine vector_get_int64_float64(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int64_t), intent(in) :: ids(:)
        real(c_double), intent(inout), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_get(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_FLOAT64)), status)
    end subroutine

    subroutine vector_get_int64_complex64(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int64_t), intent(in) :: ids(:)
        complex(c_float_complex), intent(inout), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_get(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_COMPLEX64)), status)
    end subroutine

    subroutine vector_get_int64_complex128(self, ids, values, status)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int64_t), intent(in) :: ids(:)
        complex(c_double_complex), intent(inout), target, contiguous :: values(..)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_vector_get(self%handle, copy_ids(ids, 0, copy), on_host(values, SPARSEMBLE_COMPLEX128)), status)
    end subroutine

    ! self = alpha x + beta self
    subroutine vector_axpby(self, alpha, x, beta, status)
        class(sparsemble_vector), intent(inout) :: self
        real(c_double), intent(in) :: alpha, beta
        type(sparsemble_vector), intent(in) :: x
        integer, intent(out), optional :: status
        call finish(sparsemble_vector_axpby(number(alpha), x%handle, number(beta), self%handle), status)
    end subroutine

    complex(c_double_complex) function vector_dot(self, y, status) result(dot)
        class(sparsemble_vector), intent(in) :: self
        type(sparsemble_vector), intent(in) :: y
        integer, intent(out), optional :: status
        type(sparsemble_number) :: parts
        parts = number(0.0_c_double)
        call finish(sparsemble_vector_dot(self%handle, y%handle, parts), status)
        dot = cmplx(parts%real, parts%imaginary, c_double_complex)
    end function

    ! The Euclidean norm, unless `which` says otherwise.
    real(c_double) function vector_norm(self, which, status) result(norm)
        class(sparsemble_vector), intent(in) :: self
        integer(c_int32_t), intent(in), optional :: which
        integer, intent(out), optional :: status
        norm = 0
        call finish(sparsemble_vector_norm(self%handle, given_or(which, SPARSEMBLE_NORM_2), norm), status)
    end function

    ! ---- Fixed values and solvers

    subroutine dirichlet_create_int32(self, map, device, ids, status)
        class(sparsemble_dirichlet), intent(out) :: self
        type(sparsemble_map), intent(in) :: map
        type(sparsemble_device), intent(in) :: device
        integer(c_int32_t), intent(in) :: ids(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_dirichlet_create(map%handle, device%handle, copy_ids(ids, 0, copy), self%handle), status)
    end subroutine

    subroutine dirichlet_create_int64(self, map, device, ids, status)
        class(sparsemble_dirichlet), intent(out) :: self
        type(sparsemble_map), intent(in) :: map
        type(sparsemble_device), intent(in) :: device
        integer(c_int64_t), intent(in) :: ids(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: copy(:)
        call finish(sparsemble_dirichlet_create(map%handle, device%handle, copy_ids(ids, 0, copy), self%handle), status)
    end subroutine

    subroutine dirichlet_eliminate(self, a, lifting, status)
        class(sparsemble_dirichlet), intent(in) :: self
        type(sparsemble_matrix), intent(inout) :: a
        type(sparsemble_lifting), intent(out) :: lifting
        integer, intent(out), optional :: status
        call finish(sparsemble_dirichlet_eliminate(self%handle, a%handle, lifting%handle), status)
    end subroutine

    ! Gives `x` the fixed entries of `values`, or zeros.
    subroutine dirichlet_impose(self, x, values, status)
        class(sparsemble_dirichlet), intent(in) :: self
        type(sparsemble_vector), intent(inout) :: x
        type(sparsemble_vector), intent(in), optional :: values
        integer, intent(out), optional :: status
        call finish(sparsemble_dirichlet_impose(self%handle, vector_or_null(values), x%handle), status)
    end subroutine

    subroutine lifting_apply(self, values, b, status)
        class(sparsemble_lifting), intent(in) :: self
        type(sparsemble_vector), intent(in) :: values
        type(sparsemble_vector), intent(inout) :: b
        integer, intent(out), optional :: status
        call finish(sparsemble_lifting_apply(self%handle, values%handle, b%handle), status)
    end subroutine

    ! The unknown ids(k) is values(k) plus the sum of its masters times their weights, which are those
    ! from offsets(k) to offsets(k + 1) - 1. Without those three arrays the values are fixed.
    subroutine constraints_create_int32_float32(self, map, device, ids, values, offsets, masters, weights, status)
        class(sparsemble_constraints), intent(out) :: self
        type(sparsemble_map), intent(in) :: map
        type(sparsemble_device), intent(in) :: device
        integer(c_int32_t), intent(in) :: ids(:)
        real(c_float), intent(in), target, contiguous :: values(:)
        integer(c_int32_t), intent(in), optional :: offsets(:), masters(:)
        real(c_float), intent(in), target, contiguous, optional :: weights(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: own_ids(:), starts(:), master_ids(:)
        type(sparsemble_array) :: terms(3)
        terms = left_out
        if (present(offsets)) terms(1) = copy_ids(offsets, 1, starts)
        if (present(masters)) terms(2) = copy_ids(masters, 0, master_ids)
        if (present(weights)) terms(3) = on_host(weights, SPARSEMBLE_FLOAT32)
        call finish(sparsemble_constraints_create(map%handle, device%handle, copy_ids(ids, 0, own_ids), terms(1), terms(2), &
                                                  terms(3), on_host(values, SPARSEMBLE_FLOAT32), self%handle), status)
    end subroutine

    ! The unknown ids(k) is values(k) plus the sum of its masters times their weights, which are those
    ! from offsets(k) to offsets(k + 1) - 1. Without those three arrays the values are fixed.
    subroutine constraints_create_int32_float64(self, map, device, ids, values, offsets, masters, weights, status)
        class(sparsemble_constraints), intent(out) :: self
        type(sparsemble_map), intent(in) :: map
        type(sparsemble_device), intent(in) :: device
        integer(c_int32_t), intent(in) :: ids(:)
        real(c_double), intent(in), target, contiguous :: values(:)
        integer(c_int32_t), intent(in), optional :: offsets(:), masters(:)
        real(c_double), intent(in), target, contiguous, optional :: weights(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: own_ids(:), starts(:), master_ids(:)
        type(sparsemble_array) :: terms(3)
        terms = left_out
        if (present(offsets)) terms(1) = copy_ids(offsets, 1, starts)
        if (present(masters)) terms(2) = copy_ids(masters, 0, master_ids)
        if (present(weights)) terms(3) = on_host(weights, SPARSEMBLE_FLOAT64)
        call finish(sparsemble_constraints_create(map%handle, device%handle, copy_ids(ids, 0, own_ids), terms(1), terms(2), &
                                                  terms(3), on_host(values, SPARSEMBLE_FLOAT64), self%handle), status)
    end subroutine

    ! The unknown ids(k) is values(k) plus the sum of its masters times their weights, which are those
    ! from offsets(k) to offsets(k + 1) - 1. Without those three arrays the values are fixed.
    subroutine constraints_create_int32_complex64(self, map, device, ids, values, offsets, masters, weights, status)
        class(sparsemble_constraints), intent(out) :: self
        type(sparsemble_map), intent(in) :: map
        type(sparsemble_device), intent(in) :: device
        integer(c_int32_t), intent(in) :: ids(:)
        complex(c_float_complex), intent(in), target, contiguous :: values(:)
        integer(c_int32_t), intent(in), optional :: offsets(:), masters(:)
        complex(c_float_complex), intent(in), target, contiguous, optional :: weights(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: own_ids(:), starts(:), master_ids(:)
        type(sparsemble_array) :: terms(3)
        terms = left_out
        if (present(offsets)) terms(1) = copy_ids(offsets, 1, starts)
        if (present(masters)) terms(2) = copy_ids(masters, 0, master_ids)
        if (present(weights)) terms(3) = on_host(weights, SPARSEMBLE_COMPLEX64)
        call finish(sparsemble_constraints_create(map%handle, device%handle, copy_ids(ids, 0, own_ids), terms(1), terms(2), &
                                                  terms(3), on_host(values, SPARSEMBLE_COMPLEX64), self%handle), status)
    end subroutine

    ! The unknown ids(k) is values(k) plus the sum of its masters times their weights, which are those
    ! from offsets(k) to offsets(k + 1) - 1. Without those three arrays the values are fixed.
    subroutine constraints_create_int32_complex128(self, map, device, ids, values, offsets, masters, weights, status)
        class(sparsemble_constraints), intent(out) :: self
        type(sparsemble_map), intent(in) :: map
        type(sparsemble_device), intent(in) :: device
        integer(c_int32_t), intent(in) :: ids(:)
        complex(c_double_complex), intent(in), target, contiguous :: values(:)
        integer(c_int32_t), intent(in), optional :: offsets(:), masters(:)
        complex(c_double_complex), intent(in), target, contiguous, optional :: weights(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: own_ids(:), starts(:), master_ids(:)
        type(sparsemble_array) :: terms(3)
        terms = left_out
        if (present(offsets)) terms(1) = copy_ids(offsets, 1, starts)
        if (present(masters)) terms(2) = copy_ids(masters, 0, master_ids)
        if (present(weights)) terms(3) = on_host(weights, SPARSEMBLE_COMPLEX128)
        call finish(sparsemble_constraints_create(map%handle, device%handle, copy_ids(ids, 0, own_ids), terms(1), terms(2), &
                                                  terms(3), on_host(values, SPARSEMBLE_COMPLEX128), self%handle), status)
    end subroutine

    ! The unknown ids(k) is values(k) plus the sum of its masters times their weights, which are those
    ! from offsets(k) to offsets(k + 1) - 1. Without those three arrays the values are fixed.
    subroutine constraints_create_int64_float32(self, map, device, ids, values, offsets, masters, weights, status)
        class(sparsemble_constraints), intent(out) :: self
        type(sparsemble_map), intent(in) :: map
        type(sparsemble_device), intent(in) :: device
        integer(c_int64_t), intent(in) :: ids(:)
        real(c_float), intent(in), target, contiguous :: values(:)
        integer(c_int64_t), intent(in), optional :: offsets(:), masters(:)
        real(c_float), intent(in), target, contiguous, optional :: weights(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: own_ids(:), starts(:), master_ids(:)
        type(sparsemble_array) :: terms(3)
        terms = left_out
        if (present(offsets)) terms(1) = copy_ids(offsets, 1, starts)
        if (present(masters)) terms(2) = copy_ids(masters, 0, master_ids)
        if (present(weights)) terms(3) = on_host(weights, SPARSEMBLE_FLOAT32)
        call finish(sparsemble_constraints_create(map%handle, device%handle, copy_ids(ids, 0, own_ids), terms(1), terms(2), &
                                                  terms(3), on_host(values, SPARSEMBLE_FLOAT32), self%handle), status)
    end subroutine

    ! The unknown ids(k) is values(k) plus the sum of its masters times their weights, which are those
    ! from offsets(k) to offsets(k + 1) - 1. Without those three arrays the values are fixed.
    subroutine constraints_create_int64_float64(self, map, device, ids, values, offsets, masters, weights, status)
        class(sparsemble_constraints), intent(out) :: self
        type(sparsemble_map), intent(in) :: map
        type(sparsemble_device), intent(in) :: device
        integer(c_int64_t), intent(in) :: ids(:)
        real(c_double), intent(in), target, contiguous :: values(:)
        integer(c_int64_t), intent(in), optional :: offsets(:), masters(:)
        real(c_double), intent(in), target, contiguous, optional :: weights(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: own_ids(:), starts(:), master_ids(:)
        type(sparsemble_array) :: terms(3)
        terms = left_out
        if (present(offsets)) terms(1) = copy_ids(offsets, 1, starts)
        if (present(masters)) terms(2) = copy_ids(masters, 0, master_ids)
        if (present(weights)) terms(3) = on_host(weights, SPARSEMBLE_FLOAT64)
        call finish(sparsemble_constraints_create(map%handle, device%handle, copy_ids(ids, 0, own_ids), terms(1), terms(2), &
                                                  terms(3), on_host(values, SPARSEMBLE_FLOAT64), self%handle), status)
    end subroutine

    ! The unknown ids(k) is values(k) plus the sum of its masters times their weights, which are those
    ! from offsets(k) to offsets(k + 1) - 1. Without those three arrays the values are fixed.
    subroutine constraints_create_int64_complex64(self, map, device, ids, values, offsets, masters, weights, status)
        class(sparsemble_constraints), intent(out) :: self
        type(sparsemble_map), intent(in) :: map
        type(sparsemble_device), intent(in) :: device
        integer(c_int64_t), intent(in) :: ids(:)
        complex(c_float_complex), intent(in), target, contiguous :: values(:)
        integer(c_int64_t), intent(in), optional :: offsets(:), masters(:)
        complex(c_float_complex), intent(in), target, contiguous, optional :: weights(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: own_ids(:), starts(:), master_ids(:)
        type(sparsemble_array) :: terms(3)
        terms = left_out
        if (present(offsets)) terms(1) = copy_ids(offsets, 1, starts)
        if (present(masters)) terms(2) = copy_ids(masters, 0, master_ids)
        if (present(weights)) terms(3) = on_host(weights, SPARSEMBLE_COMPLEX64)
        call finish(sparsemble_constraints_create(map%handle, device%handle, copy_ids(ids, 0, own_ids), terms(1), terms(2), &
                                                  terms(3), on_host(values, SPARSEMBLE_COMPLEX64), self%handle), status)
    end subroutine

    ! The unknown ids(k) is values(k) plus the sum of its masters times their weights, which are those
    ! from offsets(k) to offsets(k + 1) - 1. Without those three arrays the values are fixed.
    subroutine constraints_create_int64_complex128(self, map, device, ids, values, offsets, masters, weights, status)
        class(sparsemble_constraints), intent(out) :: self
        type(sparsemble_map), intent(in) :: map
        type(sparsemble_device), intent(in) :: device
        integer(c_int64_t), intent(in) :: ids(:)
        complex(c_double_complex), intent(in), target, contiguous :: values(:)
        integer(c_int64_t), intent(in), optional :: offsets(:), masters(:)
        complex(c_double_complex), intent(in), target, contiguous, optional :: weights(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: own_ids(:), starts(:), master_ids(:)
        type(sparsemble_array) :: terms(3)
        terms = left_out
        if (present(offsets)) terms(1) = copy_ids(offsets, 1, starts)
        if (present(masters)) terms(2) = copy_ids(masters, 0, master_ids)
        if (present(weights)) terms(3) = on_host(weights, SPARSEMBLE_COMPLEX128)
        call finish(sparsemble_constraints_create(map%handle, device%handle, copy_ids(ids, 0, own_ids), terms(1), terms(2), &
                                                  terms(3), on_host(values, SPARSEMBLE_COMPLEX128), self%handle), status)
    end subroutine

    subroutine constraints_with_float32(self, values, changed, status)
        class(sparsemble_constraints), intent(in) :: self
        real(c_float), intent(in), target, contiguous :: values(:)
        type(sparsemble_constraints), intent(out) :: changed
        integer, intent(out), optional :: status
        call finish(sparsemble_constraints_with_values(self%handle, on_host(values, SPARSEMBLE_FLOAT32), changed%handle), status)
    end subroutine

    subroutine constraints_with_float64(self, values, changed, status)
        class(sparsemble_constraints), intent(in) :: self
        real(c_double), intent(in), target, contiguous :: values(:)
        type(sparsemble_constraints), intent(out) :: changed
        integer, intent(out), optional :: status
        call finish(sparsemble_constraints_with_values(self%handle, on_host(values, SPARSEMBLE_FLOAT64), changed%handle), status)
    end subroutine

    subroutine constraints_with_complex64(self, values, changed, status)
        class(sparsemble_constraints), intent(in) :: self
        complex(c_float_complex), intent(in), target, contiguous :: values(:)
        type(sparsemble_constraints), intent(out) :: changed
        integer, intent(out), optional :: status
        call finish(sparsemble_constraints_with_values(self%handle, on_host(values, SPARSEMBLE_COMPLEX64), changed%handle), status)
    end subroutine

    subroutine constraints_with_complex128(self, values, changed, status)
        class(sparsemble_constraints), intent(in) :: self
        complex(c_double_complex), intent(in), target, contiguous :: values(:)
        type(sparsemble_constraints), intent(out) :: changed
        integer, intent(out), optional :: status
        call finish(sparsemble_constraints_with_values(self%handle, on_host(values, SPARSEMBLE_COMPLEX128), changed%handle), status)
    end subroutine

    subroutine constraints_homogeneous(self, changed, status)
        class(sparsemble_constraints), intent(in) :: self
        type(sparsemble_constraints), intent(out) :: changed
        integer, intent(out), optional :: status
        call finish(sparsemble_constraints_with_values(self%handle, left_out, changed%handle), status)
    end subroutine

    subroutine constraints_distribute(self, x, status)
        class(sparsemble_constraints), intent(in) :: self
        type(sparsemble_vector), intent(inout) :: x
        integer, intent(out), optional :: status
        call finish(sparsemble_constraints_distribute(self%handle, x%handle), status)
    end subroutine

    subroutine constraints_condense(self, x, status)
        class(sparsemble_constraints), intent(in) :: self
        type(sparsemble_vector), intent(inout) :: x
        integer, intent(out), optional :: status
        call finish(sparsemble_constraints_condense(self%handle, x%handle), status)
    end subroutine

    subroutine condenser_create(self, a, constraints, status)
        class(sparsemble_condenser), intent(out) :: self
        type(sparsemble_matrix), intent(in) :: a
        type(sparsemble_constraints), intent(in) :: constraints
        integer, intent(out), optional :: status
        call finish(sparsemble_condenser_create(a%handle, constraints%handle, self%handle), status)
    end subroutine

    subroutine condenser_for_block(self, a, rows, columns, status)
        class(sparsemble_condenser), intent(out) :: self
        type(sparsemble_matrix), intent(in) :: a
        type(sparsemble_constraints), intent(in), optional :: rows, columns
        integer, intent(out), optional :: status
        call finish(sparsemble_condenser_for_block(a%handle, constraints_or_null(rows), constraints_or_null(columns), &
                                                   self%handle), status)
    end subroutine

    ! A new matrix with room for the masters' entries, and the values of `a` or zeros.
    subroutine condenser_matrix(self, roomy, a, status)
        class(sparsemble_condenser), intent(in) :: self
        type(sparsemble_matrix), intent(out) :: roomy
        type(sparsemble_matrix), intent(in), optional :: a
        integer, intent(out), optional :: status
        call finish(sparsemble_condenser_matrix(self%handle, matrix_or_null(a), roomy%handle), status)
    end subroutine

    subroutine condenser_condense(self, a, lifting, status)
        class(sparsemble_condenser), intent(in) :: self
        type(sparsemble_matrix), intent(inout) :: a
        type(sparsemble_affine_lifting), intent(out) :: lifting
        integer, intent(out), optional :: status
        call finish(sparsemble_condenser_condense(self%handle, a%handle, lifting%handle), status)
    end subroutine

    subroutine affine_lifting_apply(self, constraints, b, status)
        class(sparsemble_affine_lifting), intent(in) :: self
        type(sparsemble_constraints), intent(in) :: constraints
        type(sparsemble_vector), intent(inout) :: b
        integer, intent(out), optional :: status
        call finish(sparsemble_affine_lifting_apply(self%handle, constraints%handle, b%handle), status)
    end subroutine

    subroutine affine_lifting_reactions(self, x, b, forces, status)
        class(sparsemble_affine_lifting), intent(in) :: self
        type(sparsemble_vector), intent(in) :: x, b
        type(sparsemble_vector), intent(out) :: forces
        integer, intent(out), optional :: status
        call finish(sparsemble_affine_lifting_reactions(self%handle, x%handle, b%handle, forces%handle), status)
    end subroutine

    subroutine solver_create(self, a, method, preconditioner, status)
        class(sparsemble_solver), intent(out) :: self
        type(sparsemble_matrix), intent(in) :: a
        character(*), intent(in) :: method, preconditioner
        integer, intent(out), optional :: status
        call finish(sparsemble_solver_create(a%handle, trim(method)//c_null_char, trim(preconditioner)//c_null_char, &
                                             self%handle), status)
    end subroutine

    subroutine solver_set_real(self, name, value, status)
        class(sparsemble_solver), intent(inout) :: self
        character(*), intent(in) :: name
        real(c_double), intent(in) :: value
        integer, intent(out), optional :: status
        call finish(sparsemble_solver_set(self%handle, trim(name)//c_null_char, value), status)
    end subroutine

    subroutine solver_set_integer(self, name, value, status)
        class(sparsemble_solver), intent(inout) :: self
        character(*), intent(in) :: name
        integer, intent(in) :: value
        integer, intent(out), optional :: status
        call self%set(name, real(value, c_double), status)
    end subroutine

    ! For "amg": the columns of `vectors` cost no energy if nothing is fixed, as rigid motions do.
    subroutine solver_near_null_space(self, vectors, status)
        class(sparsemble_solver), intent(inout) :: self
        type(sparsemble_vector), intent(in) :: vectors
        integer, intent(out), optional :: status
        call finish(sparsemble_solver_near_null_space(self%handle, vectors%handle), status)
    end subroutine

    subroutine solver_solve(self, b, x, iterations, residual, status)
        class(sparsemble_solver), intent(inout) :: self
        type(sparsemble_vector), intent(in) :: b
        type(sparsemble_vector), intent(inout) :: x
        integer, intent(out), optional :: iterations, status
        real(c_double), intent(out), optional :: residual
        integer(c_int64_t) :: taken
        taken = 0
        call finish(sparsemble_solver_solve(self%handle, b%handle, x%handle, taken, residual), status)
        if (present(iterations)) iterations = int(taken)
    end subroutine

    ! As many of the lowest eigenpairs of K x = lambda M x as `values` has room for. K is the solver's
    ! matrix. With `constraints`, both matrices must have been condensed.
    subroutine solver_modes(self, m, values, vectors, constraints, iterations, residual, status)
        class(sparsemble_solver), intent(in) :: self
        type(sparsemble_matrix), intent(in) :: m
        real(c_double), intent(out), target, contiguous :: values(:)
        type(sparsemble_vector), intent(out), optional :: vectors(size(values))
        type(sparsemble_constraints), intent(in), optional :: constraints
        integer, intent(out), optional :: iterations, status
        real(c_double), intent(out), optional :: residual
        type(c_ptr) :: handles(max(1, size(values)))
        integer(c_int64_t) :: taken
        integer :: k
        handles = c_null_ptr
        taken = 0
        call finish(sparsemble_solver_modes(self%handle, m%handle, constraints_or_null(constraints), &
                                            on_host(values, SPARSEMBLE_FLOAT64), handles(1), taken, residual), status)
        if (present(iterations)) iterations = int(taken)
        do k = 1, size(values)
            if (present(vectors)) vectors(k)%handle = handles(k)
            if (.not. present(vectors)) call sparsemble_vector_destroy(handles(k))
        end do
    end subroutine

end module
