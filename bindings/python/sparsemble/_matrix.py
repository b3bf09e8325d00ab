"""Sparse matrices: filling them row by row, products, and exports."""

import ctypes
import math
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._array import Array, span_of
from ._c import CONSTANTS, ITEMS, Handle, Rows, lib, norm, number, scalar_type
from ._call import Call, host_ids, host_values
from ._comm import collective
from ._device import Device, device_of
from ._map import Map, expect
from ._vector import Vector, as_vector, result_like

_FORMS = {"N": CONSTANTS["PLAIN"], "T": CONSTANTS["TRANSPOSE"], "H": CONSTANTS["CONJUGATE_TRANSPOSE"]}
_MOST_INT32 = 2**31 - 1


class Matrix:
    """A sparse matrix whose rows are spread over the ranks. Most come from `Assembler.matrix`.

    This constructor makes an open one, whose pattern grows with each `insert` until `fill_complete`.
    It is square without a `domain_map`. Collective.

    Exports have this rank's rows in the order of `row_map`, and their columns in that of
    `column_map`. On one rank without a map of your own, both are by id.

    Attributes:
        row_map: the rows, and the ids of y in y = A x.
        domain_map: the ids of x.
        shape: the numbers of rows and columns on all ranks.
        dtype, device: the type of the values, and where they are.
    """

    # Keeps NumPy from taking the matrix for a scalar.
    __array_ufunc__ = None

    def __init__(
        self, row_map: Map, domain_map: Map | None = None, *, dtype: DTypeLike = float, device: object = "cpu"
    ) -> None:
        expect("row_map", row_map, Map)
        with row_map._comm.together():
            domain_map = row_map if domain_map is None else domain_map
            expect("domain_map", domain_map, Map)
            scalar, on = scalar_type(dtype), device_of(device, row_map._comm)
            handle = Handle("matrix", lib.matrix_create, row_map._handle, domain_map._handle, on._handle, ITEMS[scalar])
        self._adopt(handle, row_map, domain_map, on, scalar)

    @classmethod
    def _made(cls, like: Any, device: Device, dtype: np.dtype[Any], *call: Any) -> "Matrix":
        made = cls.__new__(cls)
        made._adopt(Handle("matrix", *call), like.row_map, like.domain_map, device, dtype)
        return made

    def _adopt(self, handle: Handle, row_map: Map, domain_map: Map, device: Device, dtype: np.dtype[Any]) -> None:
        self._handle, self._comm = device._hold(handle), row_map._comm
        self.row_map, self.domain_map, self.device, self.dtype = row_map, domain_map, device, dtype
        self.shape = (row_map.global_length, domain_map.global_length)

    def __repr__(self) -> str:
        return f"<Matrix {self.shape} of {self.dtype} on {self.device}>"

    def insert(self, rows: Any, columns: Any, values: Any) -> None:
        """Adds a block `values[row, column]` to any rank's rows, and in an open matrix to its pattern.

        After this call, `sum_into` or `replace`, all ranks must call `fill_complete`.
        """
        self._edit(lib.matrix_insert, rows, columns, values)

    def sum_into(self, rows: Any, columns: Any, values: Any, *, local: bool = False) -> None:
        """Adds a block to entries of the pattern: by id, or with `local` by local index."""
        self._edit(lib.matrix_sum_into_local if local else lib.matrix_sum_into, rows, columns, values)

    def replace(self, rows: Any, columns: Any, values: Any, *, local: bool = False) -> None:
        """Overwrites a block of entries of the pattern: by id, or with `local` by local index."""
        self._edit(lib.matrix_replace_local if local else lib.matrix_replace, rows, columns, values)

    def _edit(self, function: Any, rows: Any, columns: Any, values: Any) -> None:
        rows, columns = host_ids(rows, "rows"), host_ids(columns, "columns")
        if rows.ndim > 1 or columns.ndim > 1:
            raise ValueError(
                f"`rows` and `columns` must be ids or lists, but have shapes {rows.shape}, {columns.shape}"
            )
        values = host_values(values, self.dtype, rows.shape + columns.shape, "values")
        with Call(self.device):
            function(self._handle, span_of(rows), span_of(columns), span_of(values), 0)

    @collective
    def fill_complete(self) -> None:
        """Sends the rows to their owners, and fixes the pattern of an open matrix. Collective."""
        with Call(self.device):
            lib.matrix_fill_complete(self._handle)

    def resume_fill(self) -> None:
        """Opens the matrix, so that its pattern may grow. Earlier views keep the old rows."""
        opened = self.copy()
        lib.matrix_resume_fill(opened._handle)
        self._handle = opened._handle

    def copy(self, device: object = None) -> "Matrix":
        """A copy, which the same assembler can fill; or one on another device. Collective if that is a name."""
        on = device_of(device or self.device, self._comm)
        with Call(self.device), Call(on):
            return Matrix._made(self, on, self.dtype, lib.matrix_copy, self._handle, on._handle)

    def fill(self, value: complex) -> None:
        """Sets every stored entry."""
        with Call(self.device):
            lib.matrix_fill(self._handle, number(value, self.dtype))

    def scale(self, alpha: complex) -> None:
        """A = alpha A."""
        with Call(self.device):
            lib.matrix_scale(self._handle, number(alpha, self.dtype))

    def axpy(self, alpha: complex, x: "Matrix") -> None:
        """A = alpha X + A, for matrices of one assembler."""
        expect("x", x, Matrix)
        with Call(self.device):
            lib.matrix_axpy(number(alpha, self.dtype), x._handle, self._handle)

    def diagonal(self) -> Vector:
        """The entries whose row and column have the same id."""
        with Call(self.device):
            return Vector._made(self.row_map, self.device, 1, lib.matrix_diagonal, self._handle)

    @collective
    def norm(self, order: float | str = "fro") -> float:
        """The norm of order 1, "fro" or infinity. Collective."""
        with Call(self.device):
            return norm(lib.matrix_norm, self._handle, order, (1, "fro", math.inf))

    @collective
    def apply(
        self, x: Any, out: Vector | None = None, *, alpha: complex = 1, beta: complex = 0, form: str = "N"
    ) -> Any:
        """out = alpha form(A) x + beta out, with the form "N", "T" or "H". Collective.

        `x` is a vector, or an array of this rank's values. Without `out` the result is of its kind.
        """
        op = form_of(form)
        source, target = (self.domain_map, self.row_map) if form == "N" else (self.row_map, self.domain_map)
        factors = number(alpha, self.dtype), number(beta, self.dtype)
        with Call(self.device) as call:
            given = as_vector(call, x, source, self.dtype, "x")
            y = Vector(target, dtype=self.dtype, device=self.device, columns=given._columns) if out is None else out
            expect("out", y, Vector)
            if given is not x and given._span.length and given._span.data == y._span.data:
                raise ValueError("`x` is a view of `out`; give a copy")
            lib.matrix_apply_general(self._handle, op, factors[0], given._handle, factors[1], y._handle)
        return result_like(x, y) if out is None else out

    def __matmul__(self, x: Any) -> Any:
        if not isinstance(x, Matrix):
            return self.apply(x)
        from ._product import Product

        return Product(self, x).matrix(self, x)

    def __add__(self, other: "Matrix") -> "Matrix":
        return self._plus(1, other) if isinstance(other, Matrix) else NotImplemented

    def __sub__(self, other: "Matrix") -> "Matrix":
        return self._plus(-1, other) if isinstance(other, Matrix) else NotImplemented

    @collective
    def _plus(self, sign: int, other: "Matrix") -> "Matrix":
        addends = number(1, self.dtype), self._handle, number(sign, self.dtype), other._handle
        with Call(self.device):
            return Matrix._made(self, self.device, self.dtype, lib.matrix_sum, *addends)

    @collective
    def assign_sum(self, alpha: complex, a: "Matrix", beta: complex, b: "Matrix") -> None:
        """Overwrites this with alpha A + beta B. It must have the entries of both, as `a + b` does. Collective."""
        expect("a", a, Matrix)
        expect("b", b, Matrix)
        addends = number(alpha, self.dtype), a._handle, number(beta, self.dtype), b._handle
        with Call(self.device):
            lib.matrix_assign_sum(*addends, self._handle)

    @collective
    def transpose(self) -> "Matrix":
        """A new matrix, whose rows are on this one's domain map. It does not conjugate. Collective."""
        maps = SimpleNamespace(row_map=self.domain_map, domain_map=self.row_map)
        with Call(self.device):
            return Matrix._made(maps, self.device, self.dtype, lib.matrix_transpose, self._handle)

    @property
    def column_map(self) -> Map:
        """The ids of the local columns: this rank's part of the domain map, then the ghosts."""
        return Map._made(self._comm, lib.matrix_map, self._handle, CONSTANTS["COLUMN_MAP"])

    def csr(self) -> tuple[Array, Array, Array]:
        """This rank's row offsets, local columns and values, without a copy. Only the values may be written."""
        rows = Rows()
        lib.matrix_rows(self._handle, ctypes.byref(rows))
        return (*pattern_of(self._handle, rows, self.device), Array(self._handle, rows.values, self.device))

    @property
    def values(self) -> Array:
        """This rank's stored values, without a copy."""
        return self.csr()[2]

    @property
    def nnz(self) -> int:
        """The number of entries on this rank."""
        return len(self.values)

    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_array`. On the host it shares the values, and so shows each refill."""
        from scipy.sparse import csr_array

        offsets, columns, values = (part.to_numpy() for part in self.csr())
        # The constructor would copy the columns to the type of the offsets.
        exported = csr_array((len(self.row_map), len(self.column_map)), dtype=self.dtype)
        index = index_type(exported.shape[1], len(values))
        exported.indptr, exported.indices = offsets.astype(index, copy=False), columns.astype(index, copy=False)
        exported.indices.flags.writeable = False
        exported.data, exported.has_canonical_format = values, True
        return exported

    def to_cupy(self) -> Any:
        """A `cupyx.scipy.sparse.csr_matrix`. On a GPU it shares the values, and so shows each refill."""
        from cupyx.scipy.sparse import csr_matrix

        shape = (len(self.row_map), len(self.column_map))
        if max(self.nnz, *shape) > _MOST_INT32:
            raise ValueError(f"CuPy's indices have 32 bits, too few for {self.nnz} entries in {shape}; use csr()")
        offsets, columns, values = (part.to_cupy() for part in self.csr())
        with values.device:
            return csr_matrix((values, columns.astype("int32", copy=False), offsets.astype("int32")), shape=shape)

    def to_torch(self) -> Any:
        """A sparse CSR tensor on the same device. It shares the values, and so shows each refill."""
        offsets, columns, values = self.csr()
        return torch_csr(offsets, columns, values.to_torch(), len(self.column_map))

    @collective
    def to_petsc(self) -> Any:
        """A copy as a petsc4py `Mat`, numbered as by `Map.renumber`. Collective."""
        from petsc4py import PETSc

        numbers = self.domain_map.renumber(self.column_map.ids)
        with self._comm.together():
            offsets, columns, values = self.csr()
            if max(self.nnz, *self.shape) > np.iinfo(PETSc.IntType).max:
                raise ValueError("the matrix is too large for PETSc's indices; build PETSc --with-64-bit-indices")
            csr = (
                offsets.to_numpy().astype(PETSc.IntType),
                numbers.astype(PETSc.IntType)[columns.to_numpy()],
                host_values(values, np.dtype(PETSc.ScalarType), values.shape, "the matrix"),
            )
        sizes = [(len(map), map.global_length) for map in (self.row_map, self.domain_map)]
        return PETSc.Mat().createAIJ(sizes, csr=csr, comm=self._comm.mpi or PETSc.COMM_SELF)


def form_of(form: str) -> int:
    if form not in _FORMS:
        raise ValueError(f'`form` is {form!r}, but must be "N", "T" or "H"')
    return _FORMS[form]


def pattern_of(owner: Handle, rows: Rows, device: Device) -> tuple[Array, Array]:
    offsets, columns = Array(owner, rows.offsets, device), Array(owner, rows.columns, device)
    offsets._is_writable = columns._is_writable = False
    return offsets, columns


def index_type(width: int, entries: int) -> str:
    """SciPy and PyTorch want one type for offsets and columns, and many of their routines take only the first."""
    return "int32" if max(width, entries) <= _MOST_INT32 else "int64"


def torch_csr(offsets: Array, columns: Array, values: Any, width: int) -> Any:
    import torch

    index = getattr(torch, index_type(width, len(columns)))
    indices = offsets.to_torch().to(index), columns.to_torch().to(index)
    return torch.sparse_csr_tensor(*indices, values, (len(offsets) - 1, width), device=values.device)
