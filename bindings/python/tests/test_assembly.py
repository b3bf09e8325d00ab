"""Assembly against a plain loop, and against scikit-fem."""

import gc
import os
import subprocess
import sys
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from support import SCALARS, Foreign, assert_same, bars, module, need, random_cells, random_values, summed

import sparsemble
from sparsemble import Assembler, Map


@pytest.mark.parametrize("dtype", SCALARS)
def test_sums_have_the_bits_of_a_plain_loop(device: str, dtype: str) -> None:
    cells, ke, fe = random_cells(), random_values((40, 3, 3), dtype), random_values((40, 3), dtype)
    assembler = Assembler(cells, device=device)
    a, b = assembler.matrix(ke), assembler.vector(fe)
    assert_same(a, summed(cells, ke, (12, 12)))
    assert_same(b, summed(cells, fe, (12,)))
    assembler.assemble((a, b), (ke[::-1], fe[::-1]), add=True)
    assert_same(a, summed([*cells, *cells], [*ke, *ke[::-1]], (12, 12)))
    assert_same(b, summed([*cells, *cells], [*fe, *fe[::-1]], (12,)))


@pytest.mark.parametrize("integer", ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"])
def test_dlpack_of_any_integer_type_and_strides(device: str, integer: str) -> None:
    cells = (random_cells(3, 80) + 1).astype(integer).T[::-2]
    ke = random_values((3, 40, 3), "float32").transpose(1, 2, 0)
    assembler = Assembler(Foreign(cells, device))
    assert str(assembler.device) == device
    assert_same(
        assembler.matrix(Foreign(ke, device), dtype=float), summed(cells.astype(int), ke.astype(float), (13, 13))
    )


@pytest.mark.parametrize("side", ["cpu", "cuda:0"])
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_values_may_be_on_the_other_side(gpu: str, side: str, dtype: str) -> None:
    cells, ke = random_cells(), random_values((40, 3, 3), dtype).transpose(0, 2, 1)
    given = Foreign(ke, gpu if side == "cpu" else "cpu")
    assert_same(Assembler(cells, device=side).matrix(given), summed(cells, ke, (12, 12)))
    assert given.streams == [1 if side == "cpu" else None]


def test_a_list_is_a_mesh_of_several_cell_sizes(device: str) -> None:
    cells = [random_cells(5, 3).astype("int32"), random_cells(0, 2), random_cells(7, 4)]
    ke = [random_values((len(block), block.shape[1], block.shape[1])) for block in cells]
    each_cell, each_ke = ([item for block in blocks for item in block] for blocks in (cells, ke))
    expected = summed(each_cell, each_ke, (12, 12))
    assembler = Assembler([Foreign(block, device) for block in cells], size=12)
    assert_same(assembler.matrix([Foreign(block, device) for block in ke]), expected)
    assert_same(assembler.matrix(np.concatenate([block.ravel() for block in ke])), expected)
    assert_same(Assembler([list(cell) for cell in each_cell], size=12, device=device).matrix(each_ke), expected)
    assert_same(Assembler([[0, 1], [1, 2]]).vector([[1, 2], [3, 4]]), np.array([1.0, 5, 4]))


def test_rectangular_cells_with_ids(device: str) -> None:
    rows, columns, ke = random_cells(), random_cells(size=2, ids=5, seed=1), random_values((40, 3, 2))
    ids = np.random.default_rng(0).permutation(40)
    order = np.argsort(ids)
    for size, shape in ((None, (12, 5)), ((14, 7), (14, 7))):
        a = Assembler(rows, columns=columns, ids=ids, size=size, device=device).matrix(ke)
        assert_same(a, summed(rows[order], ke[order], shape, columns[order]))


def test_unused_ids_are_empty_rows(device: str) -> None:
    cells, ke = bars(3)
    for size, rows in ((None, 8), (11, 11)):
        assembler = Assembler(2 * cells + 1, size=size, device=device)
        a = assembler.matrix(ke)
        assert a.nnz == 10
        assert_same(a, summed(2 * cells + 1, ke, (rows, rows)))
        x = sparsemble.solve(a, assembler.vector(), fixed=([1, 7, 2], [1, 4, 9]))
        np.testing.assert_allclose(x, [0, 1, 9, 2, 0, 3, 0, 4, 0, 0, 0][:rows])
    with pytest.raises(ValueError, match="id 0 has no entries"):
        sparsemble.solve(a, np.ones(11), fixed=([1], 0))
    assert Assembler(np.empty((0, 4), int), device=device).matrix(np.empty((0, 4, 4))).to_scipy().shape == (0, 0)


def test_a_row_map_orders_the_arrays(device: str) -> None:
    cells, ke = bars(2)
    assembler = Assembler(cells << 40, row_map=Map(np.array([2, 0, 1]) << 40), device=device)
    assert_same(assembler.matrix(ke), np.array([[1.0, 0, -1], [0, 1, -1], [-1, -1, 2]]))


def test_sets_of_cells_share_a_pattern(device: str) -> None:
    (cells, ke), pair = bars(4), np.array([[0, 4]])
    mesh, contact = Assembler.on_maps([cells, pair], Map.uniform(5), device=device)
    a = mesh.matrix(ke)
    contact.assemble(a, ke[:1], add=True)
    Assembler([[4]], pattern=a).assemble(a, [[[7]]], add=True)
    assert_same(a, summed([*cells, *pair, [4]], [*ke, ke[0], [[7]]], (5, 5)))
    with pytest.raises(ValueError, match="entry"):
        Assembler([[0, 2]], pattern=a)


def test_gather_reads_what_each_cell_adds_to(device: str) -> None:
    cells = [random_cells(5, 3), random_cells(7, 4)]
    assembler = Assembler(cells, size=12, device=device)
    a = assembler.matrix([random_values((5, 3, 3)), random_values((7, 4, 4))])
    dense, x = np.pad(a.to_scipy().toarray(), (0, 1)), np.append(random_values((12,)), 0)
    for block, matrices, vectors in zip(cells, assembler.gather(a), assembler.gather(x[:-1]), strict=True):
        assert_same(matrices, dense[block[:, :, None], block[:, None, :]])
        assert_same(vectors, x[block])


def test_a_cuda_function_takes_arrays_and_numbers(gpu: str) -> None:
    source = """
        struct Arguments { int refused; const double *lengths; float load; double factor; };
        __device__ int cell_row(const Arguments &args, sparsemble::Offset cell, int row, Scalar *values, Scalar &load) {
            for (int j = 0; j < 2; ++j) values[j] = (row == j ? 1 : -1) * args.factor / args.lengths[cell];
            load = args.load;
            return (int)cell == args.refused;
        }"""
    (cells, ke), lengths = bars(3), np.array([1.0, 2, 4])
    assembler = Assembler(cells, device=gpu)
    a, b = assembler.matrix(), assembler.vector()
    assembler.assemble_cuda((a, b), source, np.int32(-1), lengths, np.float32(0.5), 3.0)
    assert_same(a, summed(cells, 3 * ke / lengths[:, None, None], (4, 4)))
    assert_same(b, np.array([0.5, 1, 1, 0.5]))
    with pytest.raises(sparsemble.CellError) as raised:
        assembler.assemble_cuda((a, b), source, np.int32(1), Foreign(lengths, gpu), np.float32(0.5), 3.0)
    assert raised.value.cell == 1


CELLS, KE = bars(3)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: Assembler(CELLS * 1.0), TypeError, "must hold integers"),
        (lambda: Assembler(CELLS.ravel()), ValueError, "shape"),
        (lambda: Assembler(None), ValueError, "shape"),
        (lambda: Assembler(CELLS - 2), ValueError, "below -1"),
        (lambda: Assembler(CELLS, size=3), ValueError, "3"),
        (lambda: Assembler(CELLS << 40), ValueError, "row_map"),
        (lambda: Assembler(CELLS, ids=[0, 1]), ValueError, "ids"),
        (lambda: Assembler(CELLS, columns=CELLS[1:]), ValueError, "columns"),
        (lambda: Assembler(CELLS, device="tpu"), ValueError, "no device"),
        (lambda: Assembler(CELLS, comm=0), TypeError, "mpi4py"),
        (lambda: Assembler(CELLS).matrix(KE.transpose(1, 2, 0)), ValueError, r"need \(3, 2, 2\)"),
        (lambda: Assembler(CELLS).matrix(KE * 1j, dtype=float), TypeError, "complex128"),
        (lambda: Assembler(CELLS).matrix(KE, dtype="float32"), TypeError, "lose digits"),
        (lambda: Assembler(CELLS).matrix(KE.astype("float16")), TypeError, "float16"),
        (lambda: Assembler(CELLS).assemble(Assembler(CELLS * 2).matrix(), KE), ValueError, "graph"),
        (lambda: Assembler(CELLS).matrix(KE) @ np.ones(3), ValueError, "4 ids"),
        (lambda: Assembler(CELLS).matrix(KE).scale(1j), TypeError, "complex"),
        (lambda: sparsemble.solve(Assembler(CELLS).matrix(KE), np.ones(4), method="lu"), ValueError, "no method"),
    ],
)
def test_bad_arguments_are_named(call: Any, kind: type[Exception], words: str) -> None:
    with pytest.raises(kind, match=words):
        call()


def test_a_view_shows_refills_and_keeps_its_owner_alive() -> None:
    assembler = Assembler(CELLS)
    a = assembler.matrix(KE)
    exported, values, owner = a.to_scipy(), np.from_dlpack(a.values), weakref.ref(a._handle)
    assembler.assemble(a, 2 * KE)
    a.resume_fill()
    del a, assembler
    gc.collect()
    assert_same(exported.toarray(), summed(CELLS, 2 * KE, (4, 4)))
    assert np.shares_memory(values, exported.data)
    with pytest.raises(ValueError, match="read-only"):
        exported.indices[0] = 9
    del exported
    assert owner() is not None
    del values
    assert owner() is None


def test_a_long_call_lets_other_threads_run() -> None:
    cells, ke = bars(2000)
    a, ticks, done = Assembler(cells).matrix(ke + 1e-6 * np.eye(2)), [0], threading.Event()
    solver, b = sparsemble.Solver(a, max_iterations=200), random_values((2001,))

    def tick() -> None:
        while not done.wait(1e-4):
            ticks[0] += 1

    # With so long an interval, only a call that releases the GIL lets the other thread in.
    interval, other = sys.getswitchinterval(), threading.Thread(target=tick)
    sys.setswitchinterval(100)
    other.start()
    with pytest.raises(sparsemble.ConvergenceError):
        solver.solve(b)
    during = ticks[0]
    done.set()
    other.join()
    sys.setswitchinterval(interval)
    assert during > 1


def test_the_matrix_and_solution_of_scikit_fem(device: str) -> None:
    skfem = module("skfem")
    from skfem.models import laplace, unit_load

    basis = skfem.Basis(skfem.MeshTri().refined(3), skfem.ElementTriP2())
    form = skfem.BilinearForm(lambda u, v, w: laplace.form(u, v, w) + 3 * u.grad[0] * v)
    # Its local matrices are indexed [trial function, test function, cell].
    ke = form.elemental(basis).data.reshape(6, 6, -1).T
    assembler, boundary = Assembler(basis.element_dofs.T, device=device), basis.get_dofs().all()
    a, theirs, load = assembler.matrix(ke), form.assemble(basis), unit_load.assemble(basis)
    np.testing.assert_allclose(a.to_scipy().toarray(), theirs.toarray(), atol=1e-13)
    expected = skfem.solve(*skfem.condense(theirs, load, D=boundary))
    np.testing.assert_allclose(sparsemble.solve(a, load, fixed=(boundary, 0), tolerance=1e-12), expected, atol=1e-11)
    np.testing.assert_allclose(skfem.solve(*skfem.condense(a.to_scipy(), load, D=boundary)), expected, atol=1e-13)


@pytest.mark.parametrize("language", ["rust", "c", "fortran"])
def test_the_same_bytes_as_other_languages(device: str, language: str, tmp_path: Path) -> None:
    program = Path(os.environ.get("SPARSEMBLE_PREFIX", ""), "bin", f"refill-{language}")
    need("languages", program.exists())
    layout = [] if language == "rust" else ["columns"]
    subprocess.run([program, "4", "host" if device == "cpu" else "cuda", tmp_path / "values", *layout], check=True)
    nodes = np.arange(125).reshape(5, 5, 5)
    cells = nodes[:4, :4, :4].reshape(-1, 1) + nodes[:2, :2, :2].ravel()
    a = Assembler(cells, device=device).matrix(1 / (1 + np.arange(64 * 64) % 1009))
    assert a.values.to_numpy().tobytes() == (tmp_path / "values").read_bytes()
