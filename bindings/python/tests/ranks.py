"""What test_ranks.py runs under mpirun. The arguments name the parts to run."""

import sys
from typing import Any

import numpy as np
import pytest
from mpi4py import MPI
from support import assert_same, bars, random_cells, random_values, summed

import sparsemble
from sparsemble import Assembler

WORLD = MPI.COMM_WORLD


def chain(comm: Any, device: str) -> tuple[Any, Any, Any]:
    """Springs dealt out in turn, so that the ranks' ids are not consecutive."""
    cells, ke = (part[comm.rank :: comm.size] for part in bars(10))
    assembler = Assembler(cells, comm=comm, device=device)
    return assembler, assembler.matrix(ke), ke


def same_bits(device: str) -> None:
    cells, ke, half = random_cells(), random_values((40, 3, 3)), WORLD.Split(WORLD.rank % 2)
    dense = np.pad(summed(cells, ke, (12, 12)), (0, 1))
    for comm, size in ((WORLD, None), (WORLD, 12), (half, None)):
        own = np.arange(40)[comm.rank :: comm.size]
        assembler = Assembler(cells[own], ids=own, comm=comm, size=size, device=device)
        a = assembler.matrix(ke[own])
        assert_same(a, dense[np.ix_(a.row_map.ids, a.column_map.ids)])
        assert_same(assembler.gather(a), dense[cells[own, :, None], cells[own, None, :]])
    half.Free()
    assembler, a, _ = chain(WORLD, device)
    x = sparsemble.solve(a, assembler.vector(), fixed=([0, 10], [0, 10]) if WORLD.rank == 1 else ([], []))
    np.testing.assert_allclose(x.get(range(11)), range(11))


def exceptions(device: str) -> None:
    assembler, a, ke = chain(WORLD, device)
    is_bad = WORLD.rank == 1

    def own_code() -> None:
        with sparsemble.together(WORLD):
            assembler.assemble(a, ke * (1 / (WORLD.rank - 1)))

    for call, words in (
        (lambda: Assembler([[0.5]] if is_bad else [[0]], comm=WORLD), "must hold integers"),
        (lambda: Assembler([[-2]] if is_bad else [[0]], comm=WORLD), "below -1"),
        (lambda: assembler.assemble(a, ke[is_bad:]), "shape"),
        (lambda: assembler.matrix(ke, dtype=int if is_bad else float), "int64"),
        (lambda: a @ np.ones(len(a.row_map) + is_bad), "shape"),
        (lambda: sparsemble.solve(a, assembler.vector(), fixed=([0], [1, 2] if is_bad else 1)), "shape"),
        (lambda: sparsemble.solve(a, assembler.vector(), fixed=([0], 1), method="lu" if is_bad else "cg"), "no method"),
        (lambda: sparsemble.Product(a, a, form="?" if is_bad else "T"), "must be"),
        (own_code, "division by zero"),
    ):
        with pytest.raises((TypeError, ValueError, ZeroDivisionError), match=words):
            call()
    assembler.assemble(a, ke)
    assert a.norm(1) == 4


def petsc(device: str) -> None:
    from petsc4py import PETSc

    assembler, a, ke = chain(WORLD, device)
    assembler.assemble(a, ke + [[1, 0.5], [0, 1]])
    x = sparsemble.Vector(a.row_map, a.row_map.ids, device=device)
    mat, b = a.to_petsc(), (a @ x).to_petsc()
    ksp, solution = PETSc.KSP().create(WORLD), b.duplicate()
    ksp.setOperators(mat)
    ksp.setTolerances(rtol=1e-13)
    ksp.solve(b, solution)
    np.testing.assert_allclose(solution.array, a.row_map.ids, atol=1e-10)


def another_mpi(_: str) -> None:
    with pytest.MonkeyPatch.context() as patch, pytest.raises(RuntimeError, match=r"MPICH.*built against"):
        patch.setattr(MPI, "Get_library_version", lambda: "MPICH Version: 0.1")
        Assembler([[0]], comm=WORLD)


def uncaught(device: str) -> None:
    assembler, a, ke = chain(WORLD, device)
    assembler.assemble(a, ke * (1 / (WORLD.rank - 1)))


def no_mpi(_: str) -> None:
    with pytest.raises(RuntimeError, match="built without MPI"):
        Assembler([[0]], comm=WORLD)


for part in sys.argv[2:]:
    globals()[part](sys.argv[1])
