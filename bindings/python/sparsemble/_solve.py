"""Solvers."""

import ctypes
import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from ._c import Handle, Monitor, lib
from ._call import Call, host_ids
from ._comm import collective
from ._constraints import Condenser, Constraints, Dirichlet
from ._errors import ConvergenceError, OutOfMemoryError
from ._map import expect
from ._matrix import Matrix
from ._vector import Vector, as_vector, result_like

_LOG = logging.getLogger("sparsemble")

# With no method given, a factorization is tried after this many iterations, up to these sizes.
_PATIENCE = 1000
_MOST_ENTRIES = 20_000_000
_MOST_FACTOR_BYTES = 2 << 30


class Solver:
    """A method and a preconditioner for one matrix. The latter is built again after a refill.

    Args:
        method: "cg", "minres", "gmres", or "direct", which ignores `preconditioner`.
        preconditioner: "none", "jacobi", "block-jacobi", "amg", "direct", or with that feature "hypre".
        near_null_space: for "amg", a vector or an array whose columns cost no energy if nothing is fixed.
            Elasticity needs its rigid motions, the translations first, and `block_size`.
        monitor: gets the iterations and the running relative residual after each iteration.
        settings: `tolerance`, by default the root of epsilon; `max_iterations`, 10,000; `restart`,
            30; `block_size`, the unknowns of a node; `max_factor_bytes`; and `keep_preconditioner` through refills.

    Attributes:
        iterations, residual: those of the last solve, with |b - A x| / |b| as the residual.
    """

    def __init__(
        self,
        a: Matrix,
        method: str = "cg",
        preconditioner: str = "jacobi",
        *,
        near_null_space: Any = None,
        monitor: Callable[[int, float], object] | None = None,
        **settings: float,
    ) -> None:
        expect("a", a, Matrix)
        self._a, self._comm, self._monitor = a, a._comm, monitor
        self._names, self._settings = (str(method).encode(), str(preconditioner).encode()), settings
        self._near_null_space = None if near_null_space is None else _own_copy(a, near_null_space)
        self.iterations, self.residual = 0, float("nan")
        self._open()

    def _open(self) -> None:
        self._matrix_handle = self._a._handle
        self._handle = Handle("solver", lib.solver_create, self._matrix_handle, *self._names)
        for name, value in self._settings.items():
            lib.solver_set(self._handle, name.encode(), float(value))
        if self._near_null_space is not None:
            lib.solver_near_null_space(self._handle, self._near_null_space._handle)

    @collective
    def solve(self, b: Any, x: Vector | None = None) -> Any:
        """Solves A x = b, starting from `x` and in place, or else from zeros. Collective.

        `b` is a vector, or an array of this rank's values, with any number of columns. Without `x`
        the result is of its kind. Raises `ConvergenceError` unless the true residual is small.
        """
        a = self._a
        with self._comm.together(), Call(a.device) as call:
            load = as_vector(call, b, a.row_map, a.dtype, "b")
            u = Vector(a.domain_map, dtype=a.dtype, device=a.device, columns=load._columns) if x is None else x
            expect("x", u, Vector)
            if load is not b and load._span.length and load._span.data == u._span.data:
                raise ValueError("`b` is a view of `x`; give a copy")
            self._run(lib.solver_solve, load._handle, u._handle)
        return result_like(b, u) if x is None else x

    def _run(self, function: Any, *arguments: object) -> None:
        """Calls a function that takes the solver first, and gives the iterations and the residual last."""
        if self._a._handle is not self._matrix_handle:
            self._open()
        raised: list[BaseException] = []

        def report(_: object, count: int, now: float) -> None:
            # An exception cannot pass through the library, so it waits for the end.
            try:
                if self._monitor and not raised:
                    self._monitor(count, now)
            except BaseException as error:  # noqa: BLE001
                raised.append(error)

        monitor = Monitor(report) if self._monitor else None
        iterations, residual = ctypes.c_int64(), ctypes.c_double()
        lib.solver_monitor(self._handle, monitor, None)
        function(self._handle, *arguments, ctypes.byref(iterations), ctypes.byref(residual))
        if raised:
            raise raised[0]
        self.iterations, self.residual = iterations.value, residual.value


def solve(
    a: Matrix,
    b: Any,
    *,
    fixed: tuple[Any, Any] | None = None,
    constraints: Constraints | None = None,
    guess: Any = None,
    method: str | None = None,
    **options: Any,
) -> Any:
    """The solution of A x = b: a `Vector`, or for an array `b` one of its kind. Collective.

    No argument is changed. Unknowns whose rows have no entries are zero, unless they are fixed.

    Args:
        fixed: the ids of unknowns on any rank, and their values or one value for all.
        constraints: affine constraints, in place of `fixed`.
        guess: where the iterations start; by default at zero.
        method: by default "cg" for a Hermitian matrix, then "minres" if that proves indefinite,
            and "gmres" for any other. Unless a preconditioner is given, "direct" takes over where
            those fail or are slow, and comes first if `b` has several columns. The logger
            "sparsemble" says which it was, at level INFO.
        options: the other arguments of `Solver`.
    """
    expect("a", a, Matrix)
    with a._comm.together():
        if a.shape[0] != a.shape[1]:
            raise ValueError(f"the matrix has the shape {a.shape}, but must be square")
        if fixed is not None and constraints is not None:
            raise ValueError("give either `fixed` or `constraints`; a constraint without masters is a fixed value")
        load = _own_copy(a, b)
        x = Vector(a.row_map, dtype=a.dtype, device=a.device)
        if constraints is not None:
            condenser = Condenser(constraints, a)
            a = condenser.matrix(a)
            condenser.condense(a).apply(constraints, load)
        if fixed is not None:
            if not isinstance(fixed, (tuple, list)) or len(fixed) != 2:
                raise TypeError("`fixed` must be a pair: (ids, values)")
            ids = host_ids(fixed[0], "fixed")
            x.replace(ids, fixed[1])
        a = _with_unused_rows_fixed(a, load, x)
        if load._columns > 1:
            x = Vector(a.row_map, np.tile(x.to_numpy()[:, None], load._columns), device=a.device)
        values = x
        if guess is not None:
            x = _own_copy(a, guess)
        if fixed is not None:
            a, dirichlet, values = a.copy(), Dirichlet(a.row_map, ids, device=a.device), values.copy()
            dirichlet.eliminate(a).apply(values, load)
            dirichlet.impose(x, values)
        _LOG.info("solved by %s", _solve(a, load, x, method, options))
        if fixed is not None:
            dirichlet.impose(x, values)
        if constraints is not None:
            constraints.distribute(x)
        return result_like(b, x)


def _own_copy(a: Matrix, x: Any) -> Vector:
    if isinstance(x, Vector) and x.dtype == a.dtype:
        return x.copy(a.device)
    return Vector(x.map if isinstance(x, Vector) else a.row_map, x, dtype=a.dtype, device=a.device)


def _unused_ids(a: Matrix) -> Any:
    """The ids of this rank's rows that have no entries, or None if no rank has such a row. Collective."""
    is_empty = np.diff(a.csr()[0].to_numpy()) == 0
    has_any = Vector(a.row_map, is_empty.astype(float), device=a.device).norm(1) > 0
    return a.row_map.ids[is_empty] if has_any else None


def _condensed(a: Matrix, constraints: Constraints) -> Matrix:
    condenser = Condenser(constraints, a)
    a = condenser.matrix(a)
    condenser.condense(a)
    return a


def _with_unused_rows_fixed(a: Matrix, load: Vector, values: Vector) -> Matrix:
    """`a`, with ones on the diagonal of the rows that have no entries. Collective."""
    unused = _unused_ids(a)
    if unused is None:
        return a
    is_loaded = load.to_numpy().reshape(len(a.row_map), load._columns).any(axis=1) & (values.to_numpy() == 0)
    loaded = np.intersect1d(unused, a.row_map.ids[is_loaded])
    if len(loaded):
        raise ValueError(f"the row of id {loaded[0]} has no entries, but `b` is not zero there; no cell names that id")
    return _condensed(a, Constraints(a.row_map, unused, dtype=a.dtype, device=a.device))


def _solve(a: Matrix, b: Vector, x: Vector, method: str | None, options: dict[str, Any]) -> str:
    """Returns the method. Iteration counts are the same on any ranks and device, and so is the choice."""
    if method:
        Solver(a, method, **options).solve(b, x)
        return method
    if "preconditioner" in options or options.get("max_iterations", np.inf) <= _PATIENCE or _is_large(a):
        return _iterate(a, b, x, options)
    start = x.copy()
    try:
        if b._columns == 1:
            return _iterate(a, b, x, options | {"max_iterations": _PATIENCE})
    except ConvergenceError:
        x.axpby(1, start, 0)
    try:
        return _solve(a, b, x, "direct", {"max_factor_bytes": _MOST_FACTOR_BYTES} | options)
    except (ConvergenceError, OutOfMemoryError):
        x.axpby(1, start, 0)
    # Iterating may still solve a large system, or a singular one that has a solution.
    return _iterate(a, b, x, options)


def _iterate(a: Matrix, b: Vector, x: Vector, options: dict[str, Any]) -> str:
    if not _is_hermitian(a):
        return _solve(a, b, x, "gmres", options)
    start = x.copy()
    try:
        return _solve(a, b, x, "cg", options)
    except ConvergenceError as error:
        if not error.is_breakdown:
            raise
        x.axpby(1, start, 0)
        return _solve(a, b, x, "minres", options)


def _is_large(a: Matrix) -> bool:
    lengths = np.diff(a.csr()[0].to_numpy()).astype(float)
    return bool(Vector(a.row_map, lengths, device=a.device).norm(1) > _MOST_ENTRIES)


def _is_hermitian(a: Matrix) -> bool:
    """Whether A and its adjoint do the same to a rough vector. A wrong answer only costs convergence."""
    rough = Vector(a.row_map, np.sin(a.row_map.ids % 1_000_003), dtype=a.dtype, device=a.device)
    product = a.apply(rough)
    size = product.norm()
    difference = a.apply(rough, product, beta=-1, form="H").norm()
    return bool(difference <= 100 * np.finfo(a.dtype).eps * size)
