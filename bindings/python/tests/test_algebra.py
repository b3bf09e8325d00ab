"""Row-by-row calls, products, constraints and solvers, against dense NumPy and SciPy."""

from typing import Any

import numpy as np
import pytest
from scipy.sparse.linalg import spsolve
from support import SCALARS, Foreign, assert_same, bars, random_cells, random_values

import sparsemble
from sparsemble import Assembler, Condenser, Constraints, Map, Matrix, Product, Solver, Vector


def test_rows_are_filled_before_and_after_fill_complete(device: str) -> None:
    a = Matrix(Map.uniform(3), device=device)
    a.insert([0, 2], [0, 1], [[1, 2], [3, 4]])
    a.insert(1, 1, 5)
    with pytest.raises(ValueError, match="call fill_complete"):
        a.to_scipy()
    a.fill_complete()
    a.sum_into(0, [1, 0], [10, 20])
    a.replace([2], [0], 7, local=True)
    a.fill_complete()
    assert_same(a, np.array([[21.0, 12, 0], [0, 5, 0], [7, 4, 0]]))
    a.sum_into(1, 2, 1)
    with pytest.raises(sparsemble.InputError) as raised:
        a.fill_complete()
    assert raised.value.entry == (1, 2)
    solver = Solver(a, "gmres", "none")
    a.resume_fill()
    a.insert(2, 2, 1)
    a.fill_complete()
    np.testing.assert_allclose(solver.solve([33, 5, 12]), 1, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_matrices_are_multiplied_and_added(device: str, dtype: str) -> None:
    a = Assembler(random_cells(), device=device).matrix(random_values((40, 3, 3), dtype))
    p = Matrix(a.row_map, Map.uniform(4), dtype=dtype, device=device)
    for row, values in enumerate(random_values((12, 2), dtype)):
        p.insert(row, [row // 4, 3], values)
    p.fill_complete()
    of_a, of_p = a.to_scipy().toarray(), p.to_scipy().toarray()
    galerkin, total = Product.galerkin(a, p), a @ p - p
    coarse = galerkin.matrix(a, p)
    for found, expected in (
        (total, of_a @ of_p - of_p),
        (coarse, of_p.conj().T @ of_a @ of_p),
        (Product(p, a, form="T").matrix(p, a), of_p.T @ of_a),
        (p.transpose() @ p + coarse, of_p.T @ of_p + of_p.conj().T @ of_a @ of_p),
    ):
        assert found.shape == expected.shape
        np.testing.assert_allclose(found.to_scipy().toarray(), expected, atol=1e-11)
    a.scale(2)
    galerkin.multiply(coarse, a, p)
    np.testing.assert_allclose(coarse.to_scipy().toarray(), 2 * of_p.conj().T @ of_a @ of_p, atol=1e-11)
    total.assign_sum(3, p, -1, p)
    np.testing.assert_allclose(total.to_scipy().toarray(), 2 * of_p)
    with pytest.raises(ValueError, match="row map"):
        p @ a
    with pytest.raises(ValueError, match="another graph"):
        galerkin.multiply(total, a, p)


@pytest.mark.parametrize("dtype", SCALARS)
def test_products_and_norms(device: str, dtype: str) -> None:
    a = Assembler(random_cells(), device=device).matrix(random_values((40, 3, 3), dtype))
    dense, block = a.to_scipy().toarray(), random_values((12, 2), dtype)
    x, y = Vector(a.domain_map, block[:, 0], device=device), Vector(a.row_map, block[:, 1], device=device)

    def close(found: Any, expected: Any) -> None:
        np.testing.assert_allclose(found, expected, atol=1000 * np.finfo(dtype).eps)

    close(a @ x, dense @ block[:, 0])
    close(a @ block, dense @ block)
    close(a @ Foreign(block, device), dense @ block)
    close(a.apply(block[:, :1], form="H"), dense.conj().T @ block[:, :1])
    close(x.dot(y), np.vdot(*block.T))
    close(a.apply(x, y, alpha=2, beta=-1, form="T"), 2 * dense.T @ block[:, 0] - block[:, 1])
    close([a.norm(order) for order in (1, np.inf)], [np.linalg.norm(dense, order) for order in (1, np.inf)])
    close([a.norm(), x.norm()], [np.linalg.norm(dense), np.linalg.norm(x)])
    twice = a.copy()
    twice.scale(3)
    twice.axpy(-1, a)
    close(twice.copy("cpu").diagonal(), 2 * dense.diagonal())


def test_vectors_are_edited_by_id(device: str) -> None:
    x = Vector(Map([7, 3, 5]), device=device)
    x.fill(1)
    x.sum_into([3, 3, -1], [1, 2, 4])
    x.replace([5], 9)
    x.axpby(2, [1, 0, 0])
    assert_same(x, np.array([3.0, 4, 9]))
    assert_same(x.get([[5, -1]]), np.array([[9.0, 0]]))
    assert list(x.map.find([5, 6])) == [2, -1]
    x = x.copy("cpu")
    x *= 2
    assert x.norm(1) == 32


def test_numpy_cannot_write_to_a_copy_of_a_gpu_vector(gpu: str) -> None:
    x = Vector(Map.uniform(2), [1, 2], device=gpu)
    with pytest.raises(TypeError, match="cannot write"):
        x += 1


@pytest.mark.parametrize("shift", [[[0, 0], [0, 0]], [[0, 0.3], [0, 0]], [[-0.7, 0], [0, -0.7]]], ids=str)
def test_solve_takes_definite_unsymmetric_and_indefinite_matrices(device: str, shift: Any) -> None:
    cells, ke = bars(12)
    assembler = Assembler(cells, device=device)
    a, b = assembler.matrix(ke + shift), assembler.vector(random_values((12, 2)))
    dense, load = a.to_scipy().toarray(), np.array(b)
    x = sparsemble.solve(a, b, fixed=([0, 12], [2, -1]), guess=np.ones(13), tolerance=1e-12)
    assert (x[0], x[12]) == (2, -1)
    np.testing.assert_allclose((dense @ x)[1:-1], load[1:-1], atol=1e-9)
    assert_same(a, dense)
    assert_same(b, load)


def test_a_solver_follows_refills_and_reports(device: str) -> None:
    cells, ke = bars(8)
    assembler, seen = Assembler(cells, device=device), list[int]()
    a, b = assembler.matrix(), random_values((9,))
    solver = Solver(a, tolerance=1e-12, monitor=lambda count, _: seen.append(count))
    for shift in (1, 2):
        assembler.assemble(a, ke + shift * np.eye(2))
        np.testing.assert_allclose(solver.solve(b), spsolve(a.to_scipy(), b), rtol=1e-9)
        assert seen[-1] == solver.iterations > 1 and solver.residual < 1e-12
    with pytest.raises(ZeroDivisionError):
        Solver(a, monitor=lambda *_: 1 // 0).solve(b)
    with pytest.raises(sparsemble.ConvergenceError, match="max_iterations"):
        sparsemble.solve(a, b, max_iterations=1)


def test_a_factorization_follows_refills_and_takes_many_columns(device: str) -> None:
    cells, ke = bars(8)
    assembler = Assembler(cells, device=device)
    a, b = assembler.matrix(), random_values((9, 3))
    solver = Solver(a, "direct")
    for shift in (1, -0.3):
        assembler.assemble(a, ke + shift * np.eye(2))
        np.testing.assert_allclose(solver.solve(b), spsolve(a.to_scipy(), b), rtol=1e-10)
    assembler.assemble(a, ke)
    with pytest.raises(sparsemble.ConvergenceError, match="singular"):
        solver.solve(b)


def test_a_factorization_takes_over_from_a_failed_iteration(device: str, caplog: pytest.LogCaptureFixture) -> None:
    shift = np.roll(np.eye(40), 1, axis=1)
    a = Assembler([range(40)], device=device).matrix([shift])
    with caplog.at_level("INFO", "sparsemble"):
        np.testing.assert_allclose(sparsemble.solve(a, shift[0]), shift[1], atol=1e-14)
    assert caplog.messages == ["solved by direct"]


def test_blocks_lose_fixed_rows_and_columns(device: str) -> None:
    a = Assembler([[0, 1]], columns=[[0, 1, 2]], device=device).matrix([[[1, 2, 3], [4, 5, 6]]])
    b = Vector(a.row_map, device=device)
    sparsemble.Dirichlet(a.row_map, [0], device=device).eliminate_rows(a)
    other = a.copy()
    sparsemble.Dirichlet(a.domain_map, [1], device=device).eliminate_columns(a).apply([7, 2, 7], b)
    assert_same(a, np.array([[0.0, 0, 0], [4, 0, 6]]))
    assert_same(b, np.array([0.0, -10]))
    condenser = Condenser((None, Constraints(a.domain_map, [1], [2], 2, device=device)), other)
    other = condenser.matrix(other)
    condenser.condense(other)
    assert_same(other, np.array([[0.0, 0, 0], [4, 0, 16]]))


@pytest.mark.parametrize("masters", [[[-1, -1], [1, 4], [-1, -1]], [[], [1, 4], []]], ids=["padded", "lists"])
def test_constraints_condense_a_system(device: str, masters: Any) -> None:
    # Two chains of two springs. The second starts midway between the first's middle and its own.
    cells, ke = np.array([[0, 1], [1, 2], [3, 4], [4, 5]]), bars(4)[1]
    a = Assembler(cells, device=device).matrix(ke)
    constraints = Constraints(a.row_map, [0, 3, 5], masters, 0.5, [0, 0, 6], device=device)
    np.testing.assert_allclose(sparsemble.solve(a, np.zeros(6), constraints=constraints), [0, 1, 1, 3, 5, 6])

    condenser = Condenser(constraints, a)
    a = condenser.matrix()
    Assembler(cells, pattern=a).assemble(a, ke)
    lifting, doubled = condenser.condense(a), constraints.with_values([0, 0, 12])
    b = Vector(a.row_map, device=device)
    lifting.apply(doubled, b)
    x = Solver(a).solve(b)
    doubled.distribute(x)
    np.testing.assert_allclose(lifting.reactions(x, np.zeros(6)), [-2, 0, 0, -4, 0, 2], atol=1e-9)
    b.fill(2)
    constraints.condense(b)
    assert_same(b, np.array([0.0, 3, 2, 0, 3, 0]))
    with pytest.raises(ValueError, match="cycle"):
        Constraints(a.row_map, [1, 2], [2, 1], device=device)


def test_multigrid_takes_rigid_motions_and_follows_a_refill(device: str) -> None:
    # A truss of triangles, sixteen times as long as high, which is held softly at one end.
    nodes = np.arange(129 * 9).reshape(129, 9)
    points = np.column_stack(np.divmod(nodes.ravel(), 9)).astype(float)
    ends = [(nodes[1:], nodes[:-1]), (nodes[:, 1:], nodes[:, :-1]), (nodes[1:, 1:], nodes[:-1, :-1])]
    pairs = np.concatenate([np.column_stack([i.ravel(), j.ravel()]) for i, j in ends])
    along = points[pairs[:, 0]] - points[pairs[:, 1]]
    stretch = np.hstack([along, -along])
    ke = stretch[:, :, None] * stretch[:, None, :] + (pairs[:, 1] < 9)[:, None, None] * np.eye(4)
    assembler = sparsemble.Assembler((2 * pairs[:, :, None] + [0, 1]).reshape(-1, 4), device=device)
    a, b = assembler.matrix(ke), np.tile([0.0, 1.0], nodes.size)
    motions = np.column_stack([1 - b, b, (points[:, ::-1] * [-1, 1]).ravel()])

    settings: dict[str, Any] = {"block_size": 2, "tolerance": 1e-6, "keep_preconditioner": True}
    plain, told = (sparsemble.Solver(a, "cg", "amg", near_null_space=given, **settings) for given in (None, motions))
    plain.solve(b)
    x = told.solve(b)
    assert 2 * told.iterations < plain.iterations
    np.testing.assert_allclose(a.to_scipy() @ x, b, atol=1e-4)
    # A power of two changes no rounding.
    assembler.assemble(a, 4 * ke)
    np.testing.assert_array_equal(4 * told.solve(b), x)
