"""Eigenpairs of K x = λ M x."""

import ctypes
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._array import span_of
from ._c import lib
from ._call import Call
from ._constraints import Constraints
from ._errors import OutOfMemoryError
from ._map import expect
from ._matrix import Matrix
from ._solve import _LOG, _MOST_FACTOR_BYTES, Solver, _condensed, _is_large, _unused_ids
from ._vector import Vector


def modes(
    k: Matrix,
    m: Matrix,
    count: int = 6,
    *,
    fixed: Any = None,
    constraints: Constraints | None = None,
    preconditioner: str | None = None,
    **options: Any,
) -> tuple[NDArray[np.float64], list[Vector]]:
    """The lowest eigenvalues of K x = λ M x, ascending, and their vectors, which are orthonormal in M. Collective.

    Both matrices are Hermitian, `k` semidefinite and `m` definite. A free body's rigid modes have
    eigenvalues of exactly zero. No argument is changed. Unknowns whose rows have no entries are zero.

    Args:
        fixed: the ids of unknowns on any rank that are held at zero.
        constraints: affine constraints, whose values count as zero. The matrices are those before condensing.
        preconditioner: by default "direct", or "amg" if the matrix or its factor is large. The logger
            "sparsemble" says which it was, at level INFO.
        options: the other arguments of `Solver`. The tolerance is of |K x - λ M x| / |λ M x|.
    """
    expect("k", k, Matrix)
    with k._comm.together():
        expect("m", m, Matrix)
        if operator.index(count) < 1:
            raise ValueError(f"`count` is {count}, but must be at least 1")
        if fixed is not None and constraints is not None:
            raise ValueError("give either `fixed` or `constraints`; a constraint without masters is a fixed value")
        if isinstance(fixed, tuple) and any(np.ndim(part) for part in fixed):
            raise TypeError("`fixed` takes ids alone here, since modes are zero there")
        if constraints is None:
            constraints = Constraints(k.row_map, [] if fixed is None else fixed, dtype=k.dtype, device=k.device)
        stiffness = _condensed(k, constraints)
        if (unused := _unused_ids(stiffness)) is not None:
            constraints = constraints._also_fixing(unused)
            stiffness = _condensed(k, constraints)
        problem = stiffness, _condensed(m, constraints), constraints, count
        if preconditioner is None and not _is_large(stiffness):
            try:
                return _find(*problem, "direct", {"max_factor_bytes": _MOST_FACTOR_BYTES} | options)
            except OutOfMemoryError:
                pass
        return _find(*problem, preconditioner or "amg", options)


def _find(
    k: Matrix, m: Matrix, constraints: Constraints, count: int, preconditioner: str, options: dict[str, Any]
) -> tuple[NDArray[np.float64], list[Vector]]:
    values, handles, vectors = np.empty(count), (ctypes.c_void_p * count)(), list[Vector]()

    def take(index: int, place: Any) -> None:
        place._obj.value = handles[index]

    def find(*arguments: object) -> None:
        lib.solver_modes(*arguments)
        vectors.extend(Vector._made(k.row_map, k.device, 1, take, index) for index in range(count))

    with Call(k.device):
        Solver(k, "cg", preconditioner, **options)._run(find, m._handle, constraints._handle, span_of(values), handles)
    _LOG.info("found modes with the preconditioner %s", preconditioner)
    return values, vectors
