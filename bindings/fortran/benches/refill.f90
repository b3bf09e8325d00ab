! The work of bindings/c/benches/refill.rs. A fourth argument, `rows` or `columns`, says how the
! cell matrices lie.
program refill
    use, intrinsic :: iso_c_binding, only: c_loc
    use, intrinsic :: iso_fortran_env, only: int64, real64
    use sparsemble
    use sparsemble_c
    implicit none

    integer, parameter :: repeats = 20
    character(4096) :: arguments(4)
    type(sparsemble_comm) :: comm
    type(sparsemble_device) :: device
    type(sparsemble_map) :: map
    type(sparsemble_vector) :: room
    type(sparsemble_assembler) :: assembler
    type(sparsemble_matrix) :: a
    type(sparsemble_array) :: there
    type(sparsemble_rows) :: rows
    integer, allocatable :: cells(:, :)
    real(real64), allocatable, target :: ke(:, :, :), values(:)
    integer :: side, c, i, j, output
    integer(int64) :: start, finish, rate, best
    logical :: by_rows

    do i = 1, 4
        call get_command_argument(i, arguments(i))
    end do
    read (arguments(1), *) side
    by_rows = arguments(4) == 'rows'
    call comm%serial()
    if (arguments(2) == 'cuda') then
        call device%cuda(comm)
    else
        call device%host(comm)
    end if
    call device%set_threads(1)

    allocate (cells(0:7, 0:side**3 - 1), ke(0:7, 0:7, 0:side**3 - 1))
    do c = 0, side**3 - 1
        do i = 0, 7
            cells(i, c) = 1 + mod(c, side) + mod(i, 2) &
                          + (side + 1) * (mod(c / side, side) + mod(i / 2, 2) + (side + 1) * (c / side**2 + i / 4))
            ke(i, :, c) = [(1 / real(1 + mod(64_int64 * c + 8 * i + j, 1009_int64), real64), j=0, 7)]
        end do
        if (by_rows) ke(:, :, c) = transpose(ke(:, :, c))
    end do
    ! A vector's memory holds them on the device, so that this needs no CUDA Fortran.
    call map%contiguous(comm, side**3)
    call check(sparsemble_vector_create(map%handle, device%handle, SPARSEMBLE_FLOAT64, 64_int64, room%handle))
    call check(sparsemble_vector_values(room%handle, there))
    call check(sparsemble_copy(device%handle, sparsemble_array(c_loc(ke), there%length, there%item, 0), there))
    call assembler%create(device, cells)
    call assembler%matrix(a)

    best = huge(best)
    do i = 1, repeats
        call system_clock(start, rate)
        if (there%on_gpu == 0) then
            call assembler%assemble(a, ke, by_rows=by_rows)
        else
            call assembler%assemble(a, sparsemble_on_gpu(there%data, there%length, there%item), by_rows=by_rows)
        end if
        call device%synchronize()
        call system_clock(finish)
        best = min(best, finish - start)
    end do
    print '(f0.6)', 1000 * real(best, real64) / real(rate, real64)

    call check(sparsemble_matrix_rows(a%handle, rows))
    allocate (values(rows%values%length))
    call check(sparsemble_copy(device%handle, rows%values, sparsemble_array(c_loc(values), rows%values%length, there%item, 0)))
    open (newunit=output, file=arguments(3), access='stream', status='replace')
    write (output) values
    close (output)

contains

    subroutine check(status)
        integer, intent(in) :: status
        if (status /= SPARSEMBLE_OK) error stop sparsemble_message()
    end subroutine

end program
