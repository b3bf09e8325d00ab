! Solves -Laplace(u) = -4 on the unit square with bilinear elements, for u = x^2 + y^2 on the
! boundary. On this grid the solution is exact at the nodes.
!
!     gfortran $(pkg-config --variable=fortran_module sparsemble) poisson.f90 $(pkg-config --libs sparsemble)
!
! For several ranks, start MPI and call comm%from_mpi(MPI_COMM_WORLD) in place of comm%serial().
program poisson
    use, intrinsic :: iso_fortran_env, only: real64
    use sparsemble
    implicit none

    integer, parameter :: side = 32, squares = side * side
    ! A square's corners go round it.
    integer, parameter :: round(4) = [0, 1, side + 2, side + 1]
    real(real64), parameter :: laplace(4, 4) = &
        reshape([4, -1, -2, -1, -1, 4, -1, -2, -2, -1, 4, -1, -1, -2, -1, 4], [4, 4]) / 6.0_real64

    type(sparsemble_comm) :: comm
    type(sparsemble_device) :: device
    type(sparsemble_assembler) :: assembler
    type(sparsemble_matrix) :: a
    type(sparsemble_vector) :: b, u
    type(sparsemble_map) :: map
    type(sparsemble_dirichlet) :: fixed
    type(sparsemble_lifting) :: lifting
    type(sparsemble_solver) :: solver
    integer, allocatable :: cells(:, :), boundary(:)
    real(real64), allocatable :: ke(:, :, :), fe(:, :), at_corners(:, :)
    integer :: first, count, c, iterations

    call comm%serial()
    call device%auto(comm)

    ! Each rank lists its own squares, by the ids of their corners.
    first = squares * comm%rank() / comm%size()
    count = squares * (comm%rank() + 1) / comm%size() - first
    allocate (cells(4, count), ke(4, 4, count), fe(4, count), at_corners(4, count))
    do c = 1, count
        cells(:, c) = first + c + (first + c - 1) / side + round
        ke(:, :, c) = laplace
        fe(:, c) = -1.0_real64 / squares
    end do

    call assembler%create(device, cells)
    call assembler%matrix(a)
    call assembler%vector(b)
    call assembler%vector(u)
    call assembler%assemble(a, ke, b, fe)

    ! A rank may name any node, and it does no harm that several name the same.
    boundary = pack(cells, mod(mod(cells - 1, side + 1), side) == 0 .or. mod((cells - 1) / (side + 1), side) == 0)
    call u%replace(boundary, exact(boundary))
    call u%map(map)
    call fixed%create(map, device, boundary)
    call fixed%eliminate(a, lifting)
    call lifting%apply(u, b)

    call solver%create(a, 'cg', 'jacobi')
    call solver%set('tolerance', 1e-12_real64)
    call solver%solve(b, u, iterations)

    ! The solution at this rank's corners, whoever owns them.
    call u%get([cells], at_corners)
    if (.not. all(abs(at_corners - exact(cells)) < 1e-9_real64)) error stop 'the solution is not x^2 + y^2'
    if (comm%rank() == 0) print '(i0, a, i0, a)', (side + 1)**2, ' unknowns, ', iterations, ' iterations, exact at the nodes'

    call solver%destroy()
    call lifting%destroy()
    call fixed%destroy()
    call map%destroy()
    call u%destroy()
    call b%destroy()
    call a%destroy()
    call assembler%destroy()
    call device%destroy()
    call comm%destroy()

contains

    elemental real(real64) function exact(node)
        integer, intent(in) :: node
        exact = real(mod(node - 1, side + 1)**2 + ((node - 1) / (side + 1))**2, real64) / squares
    end function

end program
