"""`solve` and `modes` with no options, against SciPy and beam theory."""

import io
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse
from support import bars, module, need, random_values

import sparsemble
from sparsemble import Assembler, Constraints, Matrix


def matrix_of(entries: Any) -> Matrix:
    coo = scipy.sparse.coo_array(entries)
    assembler = Assembler(coo.row[:, None], columns=coo.col[:, None], size=coo.shape[0])
    return assembler.matrix(coo.data[:, None, None])


def test_the_regular_matrices_of_the_corpus_are_solved() -> None:
    need("corpus", "SPARSEMBLE_CORPUS" in os.environ)
    corpus = Path(os.environ["SPARSEMBLE_CORPUS"])
    singular = {"fidapm05.mtx", "fmm_array_skew.mtx", "fmm_duplicates.mtx"}
    for name, expected in json.loads((corpus / "expected.json").read_text())["matrices"].items():
        shape = expected.get("shape")
        if not shape or shape[0] != shape[1]:
            continue
        # SciPy wants two % in the banner, and no comments among the entries.
        banner, *lines = (line.strip() for line in (corpus / "matrices" / name).read_text().splitlines())
        text = "\n".join(["%%" + banner.lstrip("%"), *(line for line in lines if line[:1] not in "%"), ""])
        entries, b = scipy.io.mmread(io.BytesIO(text.encode())), np.ones(shape[0])
        if name in singular:
            with pytest.raises(sparsemble.ConvergenceError, match="cannot factor"):
                sparsemble.solve(matrix_of(entries), b, method="direct")
        else:
            x = sparsemble.solve(matrix_of(entries), b)
            assert np.linalg.norm(entries @ x - b) <= 2e-8 * np.linalg.norm(b), name


def test_unsymmetric_stokes_flow_is_solved() -> None:
    one, difference = np.eye(13), np.eye(13, k=1) - np.eye(13)
    gradient = 0.01 * np.vstack([np.kron(one, difference), np.kron(difference, one)])
    line = -difference - difference.T
    viscous = np.kron(np.eye(2), np.kron(one, line) + np.kron(line, one))
    a, exact = np.block([[viscous, gradient], [-gradient.T, np.zeros((169, 169))]]), random_values((507,))
    np.testing.assert_allclose(sparsemble.solve(matrix_of(a), a @ exact), exact, atol=1e-5)


def test_a_thin_cantilever_bends_and_rings_as_a_beam() -> None:
    skfem = module("skfem")
    from skfem.helpers import dot
    from skfem.models.elasticity import linear_elasticity

    young, density, thickness = 210e9, 7850, 0.003
    mesh = skfem.MeshHex.init_tensor(np.linspace(0, 1, 11), np.array([0, 0.05]), np.array([0, thickness]))
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementHex2()), intorder=4)
    k = matrix_of(linear_elasticity(0, young / 2).assemble(basis))
    m = matrix_of(skfem.BilinearForm(lambda u, v, _: density * dot(u, v)).assemble(basis))
    weight = skfem.LinearForm(lambda v, _: density * v[2]).assemble(basis)
    wall = basis.get_dofs(lambda x: x[0] == 0).all()
    stiffness = young * thickness**2 / (12 * density)
    assert sparsemble.solve(k, weight, fixed=(wall, 0)).max() == pytest.approx(1 / (8 * stiffness), rel=0.01)
    assert sparsemble.modes(k, m, 1, fixed=wall)[0][0] == pytest.approx(1.875104**4 * stiffness, rel=0.01)


def test_many_loads_share_a_factorization(device: str, caplog: pytest.LogCaptureFixture) -> None:
    # No cell names the id 5.
    cells, ke = bars(4)
    a, b = Assembler(cells, size=6, device=device).matrix(ke), np.zeros((6, 2))
    b[2], b[4] = [0, 1], [1, 0]
    expected = np.array([[3, 4, 5, 6, 7, 0], [3, 4, 5, 5, 5, 0]]).T
    with caplog.at_level("INFO", "sparsemble"):
        for method in (None, "cg"):
            np.testing.assert_allclose(sparsemble.solve(a, b, fixed=([0], 3), method=method), expected)
    assert caplog.messages == ["solved by direct", "solved by cg"]
    held = Constraints(a.row_map, [0], values=3, device=device)
    np.testing.assert_allclose(sparsemble.solve(a, b, constraints=held), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_modes_are_those_of_the_constrained_pencil(device: str, dtype: str) -> None:
    # No cell names the id 11.
    (cells, ke), me = bars(10), np.tile(np.array([[2, 1], [1, 2]]) / 6, (10, 1, 1))
    assembler = Assembler(cells, size=12, device=device)
    k, m = assembler.matrix(ke.astype(dtype)), assembler.matrix(me.astype(dtype))
    weight = 1j if np.dtype(dtype).kind == "c" else -1
    tie = Constraints(k.row_map, [10], [0], weight, 5, dtype=dtype, device=device)
    free = np.eye(12, 11, dtype=dtype)
    tied = free[:, :10] + weight * np.outer(free[:, 10], free[:10, 0])
    cases: list[tuple[Any, Any]] = [({}, free), ({"fixed": [0]}, free[:, 1:]), ({"constraints": tie}, tied)]
    for held, basis in cases:
        stiffness, mass = (a.to_scipy().toarray() for a in (k, m))
        exact = scipy.linalg.eigvalsh(*(basis.conj().T @ a @ basis for a in (stiffness, mass)))[:3]
        for preconditioner in (None, "jacobi", "amg"):
            values, vectors = sparsemble.modes(k, m, 3, preconditioner=preconditioner, **held)
            x, close = np.column_stack(vectors), 1000 * np.finfo(dtype).eps
            np.testing.assert_allclose(values, exact, atol=close)
            np.testing.assert_allclose(x.conj().T @ mass @ x, np.eye(3), atol=close)
            np.testing.assert_allclose(basis @ np.linalg.pinv(basis) @ x, x, atol=close)
    with pytest.raises(ValueError, match="11 free unknowns"):
        sparsemble.modes(k, m, 12)
    with pytest.raises(TypeError, match="ids alone"):
        sparsemble.modes(k, m, fixed=([0], [1]))
