! What Fortran adds to the C interface: ids from one, its array order, sections, and both of MPI's
! modules. MPI_MODULE is `mpi` or `mpi_f08`, and without it the test is serial.
program interface_test
    use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
#ifdef MPI_MODULE
    use MPI_MODULE
#endif
    use sparsemble
    implicit none

    integer, parameter :: all_ids(5) = [1, 2, 3, 4, 5]
    type(sparsemble_comm) :: comm
    type(sparsemble_device) :: device
    type(sparsemble_map) :: map
    integer :: status, own

#ifdef MPI_MODULE
    call MPI_Init(status)
    call comm%from_mpi(MPI_COMM_WORLD)
    call MPI_Comm_size(MPI_COMM_WORLD, own, status)
    call expect(comm%size() == own, 'the ranks are those of the world')
#else
    call comm%serial()
#endif
    ! The last rank has the cells and the first has the rows.
    own = merge(1, 0, comm%rank() == comm%size() - 1)
    call device%host(comm)
    call map%contiguous(comm, merge(5, 0, comm%rank() == 0))
    if (comm%rank() == 0) call expect(all(map%ids() == all_ids), 'ids count from one')

    call uniform_cells()
    call mixed_rectangular_cells()
    call row_by_row()
    call products_and_sums()
    call gathers()
    call constrained_springs()
    call ids_from_zero()
    call modes_of_a_ring()

    call map%destroy()
    call device%destroy()
    call comm%destroy()
#ifdef MPI_MODULE
    call MPI_Finalize(status)
#endif

contains

    subroutine expect(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (holds) return
        print '(4a)', 'failed: ', what, '; last message: ', sparsemble_message()
        error stop 1
    end subroutine

    ! Whether A times the powers of ten is `expected`, whose digits then spell the rows.
    logical function spells(a, expected)
        type(sparsemble_matrix), intent(in) :: a
        integer, intent(in) :: expected(5)
        type(sparsemble_vector) :: x, y
        real(real64) :: found(5)
        call x%create(map, device)
        call y%create(map, device)
        call x%replace(all_ids, 10.0_real64**(all_ids - 1))
        call a%apply(x, y)
        call y%get(all_ids, found)
        spells = all(nint(found) == expected)
        call x%destroy()
        call y%destroy()
    end function

    ! A has 1 and 2 in columns 2 and 5 of row 1.
    subroutine products_and_sums()
        type(sparsemble_matrix) :: a, t, square, total, coarse
        type(sparsemble_product) :: plan, galerkin
        call a%create(map, device)
        if (own == 1) call a%insert([1], [2, 5], reshape([1.0_real64, 2.0_real64], [1, 2]))
        call a%fill_complete()
        call a%transpose(t)
        call plan%create(t, t, SPARSEMBLE_TRANSPOSE)
        call plan%matrix(t, t, square)
        call expect(spells(square, [5, 0, 0, 0, 0]), 'a transposed product')
        call total%sum(1.0_real64, a, 2.0_real64, square)
        call galerkin%galerkin(total, a)
        call galerkin%matrix(total, a, coarse)
        call expect(spells(coarse, [0, 200100, 0, 0, 400200]), 'a Galerkin product of a sum')
        call total%assign_sum(1.0_real64, a, 1.0_real64, square)
        call galerkin%multiply(total, a, coarse)
        call expect(spells(coarse, [0, 100050, 0, 0, 200100]), 'both refilled')
        call plan%destroy()
        call galerkin%destroy()
        call a%destroy()
        call t%destroy()
        call square%destroy()
        call total%destroy()
        call coarse%destroy()
    end subroutine

    subroutine uniform_cells()
        type(sparsemble_assembler) :: assembler, second
        type(sparsemble_matrix) :: a
        type(sparsemble_vector) :: b
        ! The cells' arrays are sections of larger ones. The ids -1 and -7 are left out.
        integer :: cells(3, 3)
        real(real64) :: work(3, 3, 3), fe(2, 3), found(10)
        real(real32), pointer :: single(:)
        real(real64), pointer :: loads(:)
        cells = reshape([1, 2, 9, 5, -1, 9, -7, 3, 9], [3, 3])
        work = 9
        work(1, 1:2, 1) = [1, 2]
        work(2, 1:2, 1) = [3, 4]
        work(1, 1, 2) = 5
        work(2, 2, 3) = 6
        fe = reshape([1, 2, 3, 9, 9, 4], [2, 3])

        call assembler%create(device, cells(1:2, :3 * own), row_map=map)
        call assembler%matrix(a)
        call assembler%vector(b)
        call assembler%assemble(a, work(1:2, 1:2, :3 * own), b, fe(:, :3 * own))
        call expect(spells(a, [21, 43, 600, 0, 50000]), 'a cell matrix is ke(row, column, cell)')
        call assembler%assemble(a, work(1:2, 1:2, :3 * own), by_rows=.true.)
        call expect(spells(a, [31, 42, 600, 0, 50000]), 'by_rows')
        call second%create(device, cells(1:1, :own), pattern=a)
        call second%assemble(a, work(1, 1, :own), add=.true.)
        call expect(spells(a, [32, 42, 600, 0, 50000]), 'a second assembler adds')

        call assembler%assemble(b, fe(:, :3 * own), add=.true.)
        call b%sum_into(pack(all_ids, all_ids > 5), pack(fe, fe > 9))
        found = -1
        call b%get(all_ids, found(1:9:2))
        call expect(all(nint(found) == [2, -1, 4, -1, 8, -1, 0, -1, 6, -1]), 'values come back into a section')
        call b%values(loads)
        if (comm%rank() == 0) loads(4) = 1
        call expect(abs(b%norm() - 11) < 1e-14_real64, 'the pointer reaches the values')
        call expect(nint(real(b%dot(b))) == 121, 'dot')

        call b%values(single, status)
        call expect(status == SPARSEMBLE_INVALID_INPUT .and. .not. associated(single), 'a pointer of another type')
        call assembler%assemble(a, work(:, :, :3 * own), status=status)
        call expect(status == SPARSEMBLE_INVALID_INPUT, 'a wrong length')
        call expect(index(sparsemble_message(), 'has 27 items, but must have 12') > 0, 'its message')
        call second%destroy()
        call assembler%destroy()
        call a%fill(0.0_real64)
        call a%destroy()
        call a%fill(0.0_real64, status)
        call expect(status == SPARSEMBLE_INVALID_INPUT, 'a destroyed object is null')
        call b%destroy()
    end subroutine

    subroutine mixed_rectangular_cells()
        type(sparsemble_assembler) :: assembler
        type(sparsemble_matrix) :: a
        type(sparsemble_vector) :: x, y
        ! A cell of 1 by 2, and one of 2 by 2.
        integer(int64) :: rows(3), offsets(3), columns(2, 2), ids(2)
        complex(real32) :: ke(6), found(5)
        rows = [4, 1, 4]
        offsets = [1, 2, 4]
        columns = reshape([1, 2, 2, 3], [2, 2])
        ids = [20, 10]
        ke = cmplx(0, [1, 2, 3, 4, 5, 6], real32)
        call assembler%create(device, rows(:3 * own), offsets(:1 + 2 * own), columns(:, :2 * own), ids=ids(:2 * own), row_map=map)
        call assembler%matrix(a, SPARSEMBLE_COMPLEX64)
        call assembler%vector(x, SPARSEMBLE_COMPLEX64)
        call assembler%vector(y, SPARSEMBLE_COMPLEX64)
        call assembler%assemble(a, ke(:6 * own))
        call x%replace(all_ids, cmplx(10**(all_ids - 1), 0, real32))
        call a%apply(x, y)
        call y%get(all_ids, found)
        call expect(all(nint(aimag(found)) == [530, 0, 0, 661, 0]), 'mixed rectangular cells')
        call x%destroy()
        call y%destroy()
        call a%destroy()
        call assembler%destroy()
    end subroutine

    subroutine row_by_row()
        type(sparsemble_matrix) :: a
        real(real64) :: block(2, 2)
        integer(int64), pointer :: offsets(:), wide(:)
        integer(int32), pointer :: columns(:)
        real(real64), pointer :: values(:)
        block = reshape([1, 3, 2, 4], [2, 2])
        call a%create(map, device)
        if (own == 1) call a%insert([1, 5], [2, 3], block)
        call a%fill_complete()
        call expect(spells(a, [210, 0, 0, 0, 430]), 'a block is values(row, column)')
        if (own == 1) call a%sum_into([1, 5], [2, 3], transpose(block))
        if (own == 1) call a%replace([5], [3], 9.0_real64)
        call a%fill_complete()
        call expect(spells(a, [520, 0, 0, 0, 950]), 'edits')

        call a%rows(offsets, columns, values, status)
        if (status /= SPARSEMBLE_OK) call a%rows(offsets, wide, values)
        if (comm%rank() == 0) call expect(all(nint(values(offsets(5) + 1:offsets(6))) == [5, 9]), 'the rows')
        call a%sum_into([2], [4], 1.0_real64)
        call a%fill_complete(status)
        call expect(status == SPARSEMBLE_MISSING_ENTRY, 'a value without an entry')
        call a%destroy()
    end subroutine

    subroutine gathers()
        type(sparsemble_assembler) :: assembler
        type(sparsemble_matrix) :: a
        type(sparsemble_vector) :: b
        integer :: rows(2, own), columns(3, own)
        real(real64) :: ke(2, 3, own), found(2, 3, own), loads(2, own)
        rows = reshape([2, 4], shape(rows))
        columns = reshape([5, -1, 1], shape(columns))
        ke = reshape([1, 2, 3, 4, 5, 6], shape(ke))
        call assembler%create(device, rows, columns=columns, row_map=map)
        call assembler%matrix(a)
        call assembler%vector(b)
        call assembler%assemble(a, ke)
        call b%replace(all_ids, 10.0_real64*all_ids)
        call assembler%gather(a, found)
        call assembler%gather(b, loads)
        ke(:, 2, :) = 0
        call expect(all(nint(found) == nint(ke)), 'a gather is in the order of Fortran, and zero where an id is left out')
        call expect(all(nint(loads) == 10*rows), 'a gather reads the rows of a cell')
        call a%destroy()
        call b%destroy()
        call assembler%destroy()
    end subroutine

    ! Springs 1-2, 2-3 and 4-5, of which the last is a set of its own, and with x4 = x3.
    subroutine constrained_springs()
        real(real64), parameter :: spring(2, 2) = reshape([1, -1, -1, 1], [2, 2])
        type(sparsemble_cell_set) :: sets(2)
        type(sparsemble_assembler) :: assemblers(2)
        type(sparsemble_constraints) :: held, stretched
        type(sparsemble_condenser) :: condenser
        type(sparsemble_affine_lifting) :: lifting
        type(sparsemble_matrix) :: a, condensed
        type(sparsemble_vector) :: x, b, forces
        type(sparsemble_solver) :: solver
        real(real64) :: found(5)
        allocate (sets(1)%unknowns(2, 2*own), sets(2)%unknowns(2, own))
        sets(1)%unknowns(:, :) = reshape([1, 2, 2, 3], [2, 2*own])
        sets(2)%unknowns(:, :) = reshape([4, 5], [2, own])
        call sparsemble_create_assemblers(assemblers, device, sets, map)
        call assemblers(1)%matrix(a)
        call assemblers(1)%assemble(a, spread(spring, 3, 2*own))
        call assemblers(2)%assemble(a, spread(spring, 3, own), add=.true.)
        call held%create(map, device, [1, 4, 5], [0.0_real64, 0.0_real64, 0.0_real64], [1, 1, 2, 2], [3], [1.0_real64])
        call held%with_values([0.0_real64, 0.0_real64, 6.0_real64], stretched)
        call condenser%create(a, held)
        call condenser%matrix(condensed, a)
        call condenser%condense(condensed, lifting)
        call x%create(map, device)
        call b%create(map, device)
        call lifting%apply(stretched, b)
        call solver%create(condensed, 'cg', 'jacobi')
        call solver%solve(b, x)
        call stretched%distribute(x)
        call x%get(all_ids, found)
        call expect(all(abs(found - [0, 2, 4, 4, 6]) < 1e-9), 'the springs stretch alike')
        call b%fill(0.0_real64)
        call lifting%reactions(x, b, forces)
        call forces%get(all_ids, found)
        call expect(all(abs(found - [-2, 0, 0, -2, 2]) < 1e-9), 'each constraint bears the tension')
    end subroutine

    subroutine ids_from_zero()
        type(sparsemble_assembler) :: assembler
        call assembler%create(device, reshape([1, 2, 1, 0], [2, 2*own]), status=status)
        call expect(status == SPARSEMBLE_INVALID_INPUT, 'a zero is no id')
        call expect(index(sparsemble_message(), 'item 4 of `unknowns` is zero') > 0, 'its place')
    end subroutine

    ! Four springs with x5 = x1, and a unit mass at each joint, have the eigenvalues 0, 2, 2 and 4.
    subroutine modes_of_a_ring()
        real(real64), parameter :: cell_matrices(2, 2, 2) = reshape([2, -2, -2, 2, 1, 0, 0, 1], [2, 2, 2])/2.0_real64
        type(sparsemble_assembler) :: assembler
        type(sparsemble_constraints) :: tie
        type(sparsemble_condenser) :: condenser
        type(sparsemble_affine_lifting) :: lifting
        type(sparsemble_matrix) :: a, condensed(2)
        type(sparsemble_vector) :: vectors(3)
        type(sparsemble_solver) :: solver
        real(real64) :: values(3), found(5)
        integer :: k
        call assembler%create(device, reshape([1, 2, 2, 3, 3, 4, 4, 5], [2, 4*own]), row_map=map)
        call assembler%matrix(a)
        call tie%create(map, device, [5], [0.0_real64], [1, 2], [1], [1.0_real64])
        call condenser%create(a, tie)
        do k = 1, 2
            call assembler%assemble(a, spread(cell_matrices(:, :, k), 3, 4*own))
            call condenser%matrix(condensed(k), a)
            call condenser%condense(condensed(k), lifting)
        end do
        call solver%create(condensed(1), 'direct', 'none')
        call solver%modes(condensed(2), values, vectors, tie)
        call expect(all(abs(values - [0, 2, 2]) < 1e-12), 'the eigenvalues of a ring')
        call vectors(1)%get(all_ids, found)
        call expect(all(abs(abs(found) - 0.5) < 1e-9), 'its rigid mode has unit mass')
        call solver%create(condensed(1), 'cg', 'amg')
        call solver%near_null_space(vectors(1))
        call solver%modes(condensed(2), values(:2), constraints=tie)
        call expect(all(abs(values(:2) - [0, 2]) < 1e-9), 'multigrid finds the same')
    end subroutine

end program
