"""Fixed values and affine constraints."""

import copy
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._array import span_of
from ._c import LEFT_OUT, Handle, lib, scalar_type
from ._call import Call, host_ids, host_values
from ._cells import blocks_of
from ._comm import collective
from ._device import device_of
from ._map import Map, expect
from ._matrix import Matrix
from ._vector import Vector, as_vector


class Dirichlet:
    """The ids of `map` that any rank names, as unknowns with fixed values. Collective.

    The values come later, as a vector on the map of which only these entries are read.
    """

    def __init__(self, map: Map, ids: Any, *, device: object = "cpu") -> None:
        expect("map", map, Map)
        self._comm, self._map = map._comm, map
        with self._comm.together():
            given, self._device = host_ids(ids, "ids"), device_of(device, self._comm)
            self._handle = Handle("dirichlet", lib.dirichlet_create, map._handle, self._device._handle, span_of(given))

    @collective
    def eliminate(self, a: Matrix) -> "Lifting":
        """Zeroes the fixed rows and columns of a square matrix, but for the diagonal. Collective."""
        return self._take(lib.dirichlet_eliminate, a)

    @collective
    def eliminate_columns(self, a: Matrix) -> "Lifting":
        """Zeroes the fixed columns of a block whose domain map is the set's. Collective."""
        return self._take(lib.dirichlet_eliminate_columns, a)

    def _take(self, function: Any, a: Matrix) -> "Lifting":
        expect("a", a, Matrix)
        with Call(self._device):
            return Lifting(Handle("lifting", function, self._handle, a._handle), self._map)

    @collective
    def eliminate_rows(self, a: Matrix) -> None:
        """Zeroes the fixed rows of a block whose row map is the set's. Collective."""
        expect("a", a, Matrix)
        with Call(self._device):
            lib.dirichlet_eliminate_rows(self._handle, a._handle)

    def impose(self, x: Vector, values: Any = None) -> None:
        """Gives `x` the fixed entries of `values`, or zeros."""
        expect("x", x, Vector)
        with Call(self._device) as call:
            source = None if values is None else as_vector(call, values, self._map, x.dtype, "values")._handle
            lib.dirichlet_impose(self._handle, source, x._handle)


class Lifting:
    """What `Dirichlet.eliminate` took out of a matrix."""

    def __init__(self, handle: Handle, map: Map) -> None:
        self._handle, self._map, self._comm = handle, map, map._comm

    @collective
    def apply(self, values: Any, b: Vector) -> None:
        """Turns `b` into the right-hand side for these values of the fixed unknowns. Collective."""
        expect("b", b, Vector)
        with Call(b.device) as call:
            lib.lifting_apply(self._handle, as_vector(call, values, self._map, b.dtype, "values")._handle, b._handle)


class Constraints:
    """x[ids[k]] = sum(weights[k] * x[masters[k]]) + values[k], or x = C x + g. Collective.

    Any rank may constrain any unknown, also a master. Constraints that conflict or form a cycle are
    an error.

    Args:
        masters: integers of shape (constraints, m), padded with -1; or a list with an array for each
            constraint; or one master for each. Without them the values are fixed.
        weights: of the shape of `masters`, or one for all.
        values: one for each constraint, or one for all.
        dtype, device: those of the matrices.
    """

    def __init__(
        self,
        map: Map,
        ids: Any,
        masters: Any = None,
        weights: Any = 1,
        values: Any = 0,
        *,
        dtype: DTypeLike = float,
        device: object = "cpu",
    ) -> None:
        expect("map", map, Map)
        self._comm = map._comm
        with self._comm.together():
            self._dtype, ids = scalar_type(dtype), host_ids(ids, "ids")
            self._shape, self._device = ids.shape, device_of(device, self._comm)
            self._map, self._ids = map, ids.flatten()
            self._terms = [] if masters is None else _terms(masters, weights, ids.size, self._dtype)
            self._close(host_values(values, self._dtype, ids.shape, "values"))

    def _close(self, values: Any) -> None:
        spans = [span_of(self._ids), *([span_of(part) for part in self._terms] or [LEFT_OUT] * 3), span_of(values)]
        self._handle = Handle("constraints", lib.constraints_create, self._map._handle, self._device._handle, *spans)

    def _also_fixing(self, ids: Any) -> "Constraints":
        """These constraints and further fixed unknowns, all with values of zero. Collective."""
        more = copy.copy(self)
        more._ids = np.concatenate([self._ids.astype(np.int64), ids.astype(np.int64)])
        more._shape = more._ids.shape
        if self._terms:
            more._terms = [np.pad(self._terms[0], (0, len(ids)), "edge"), *self._terms[1:]]
        more._close(np.zeros(more._shape, self._dtype))
        return more

    @collective
    def with_values(self, values: Any) -> "Constraints":
        """The same constraints with other values, which fit the same condenser. Collective."""
        given, changed = host_values(values, self._dtype, self._shape, "values"), copy.copy(self)
        changed._handle = Handle("constraints", lib.constraints_with_values, self._handle, span_of(given))
        return changed

    @collective
    def distribute(self, x: Vector) -> None:
        """x = C x + g: fills in the constrained unknowns of a solution. Collective."""
        expect("x", x, Vector)
        with Call(self._device):
            lib.constraints_distribute(self._handle, x._handle)

    @collective
    def condense(self, r: Vector) -> None:
        """r = C^H r: moves the constrained entries of a residual to their masters. Collective."""
        expect("r", r, Vector)
        with Call(self._device):
            lib.constraints_condense(self._handle, r._handle)


def _terms(masters: Any, weights: Any, count: int, dtype: np.dtype[Any]) -> list[Any]:
    """The offsets, masters and weights of the C interface."""
    lists = [host_ids(block, "masters") for block in blocks_of(masters, "masters")]
    factors = blocks_of(weights, "weights")
    if len(lists) == 1 and count != 1:
        if lists[0].shape[:1] != (count,):
            raise ValueError(f"`masters` has the shape {lists[0].shape}, but there are {count} constraints")
        sizes = np.full(count, lists[0].size // max(count, 1))
    else:
        sizes = np.array([block.size for block in lists])
    if len(factors) == 1 and not factors[0].shape:
        factors *= len(lists)
    if len(sizes) != count or len(factors) != len(lists):
        raise ValueError(f"{count} constraints have {len(lists)} lists of masters and {len(factors)} of weights")
    values = [host_values(factor, dtype, block.shape, "weights").ravel() for factor, block in zip(factors, lists)]
    ids = [block.astype(np.int64).ravel() for block in lists]
    return [np.append(0, np.cumsum(sizes)), np.concatenate(ids), np.concatenate(values)]


class Condenser:
    """The plan of C^H A C for square matrices with the pattern of `a`. Collective.

    For a block off the diagonal, `constraints` is a pair: those of its rows and of its columns,
    either of which may be None.
    """

    def __init__(self, constraints: Constraints | tuple[Constraints | None, Constraints | None], a: Matrix) -> None:
        expect("a", a, Matrix)
        self._comm, self._device, self._dtype = a._comm, a.device, a.dtype
        self.row_map, self.domain_map = a.row_map, a.domain_map
        with self._comm.together():
            is_block = isinstance(constraints, tuple)
            rows, columns = constraints if isinstance(constraints, tuple) else (constraints, None)
            sides = [_handle_of(side) for side in ((rows, columns) if is_block else (rows,))]
            function = lib.condenser_for_block if is_block else lib.condenser_create
            self._handle = Handle("condenser", function, a._handle, *sides)

    @collective
    def matrix(self, a: Matrix | None = None) -> Matrix:
        """A matrix with room for the masters' entries, and the values of `a` or zeros. Collective.

        `Assembler(cells, pattern=...)` plans to refill it.
        """
        if a is not None:
            expect("a", a, Matrix)
        with Call(self._device):
            return Matrix._made(self, self._device, self._dtype, lib.condenser_matrix, self._handle, a and a._handle)

    @collective
    def condense(self, a: Matrix) -> "AffineLifting":
        """Condenses such a matrix in place. A second call changes nothing. Collective."""
        expect("a", a, Matrix)
        with Call(self._device):
            return AffineLifting(Handle("affine_lifting", lib.condenser_condense, self._handle, a._handle), a.row_map)


def _handle_of(constraints: Constraints | None) -> Handle | None:
    if constraints is None:
        return None
    expect("constraints", constraints, Constraints)
    return constraints._handle


class AffineLifting:
    """What `Condenser.condense` took out of a matrix."""

    def __init__(self, handle: Handle, map: Map) -> None:
        self._handle, self._map, self._comm = handle, map, map._comm

    @collective
    def apply(self, constraints: Constraints, b: Vector) -> None:
        """b = C^H (b - A g). For a block, it only subtracts that block's share. Collective."""
        expect("b", b, Vector)
        with Call(b.device):
            lib.affine_lifting_apply(self._handle, _handle_of(constraints), b._handle)

    @collective
    def reactions(self, x: Vector, b: Any) -> Vector:
        """The force of each constraint, at its unknown, from the solution and `b` before `apply`. Collective."""
        expect("x", x, Vector)
        with Call(x.device) as call:
            handles = self._handle, x._handle, as_vector(call, b, self._map, x.dtype, "b")._handle
            return Vector._made(self._map, x.device, x._columns, lib.affine_lifting_reactions, *handles)
