"""Vectors."""

import ctypes
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._array import Array, span_of
from ._c import ITEMS, Handle, Number, Span, lib, norm, number, scalar_type
from ._call import Call, check_cast, gpu_of, host_ids, host_values, tensor_of, value_type
from ._comm import collective
from ._device import Device, device_of, name_of
from ._dlpack import Tensor
from ._map import Map, expect


class Vector(Array):
    """A value for each id of a map, in one or more columns. As an `Array` it is this rank's part.

    Collective, unless `device` is a `Device`.

    Args:
        values: this rank's values by local index, which are copied; by default zeros.
        dtype, device: by default those of the values, or float64 on the host.
        columns: the number of columns of zeros.

    Attributes:
        map: the ids.
    """

    def __init__(
        self, map: Map, values: Any = None, *, dtype: DTypeLike | None = None, device: object = None, columns: int = 1
    ) -> None:
        expect("map", map, Map)
        try:
            given = None if values is None else tensor_of(values, "values")
            scalar = value_type([given]) if dtype is None and given is not None else scalar_type(dtype)
            if given is not None:
                columns = _columns_of(given, map, scalar, "values")
            on = device_of(device or name_of(None if given is None else gpu_of(given)), map._comm)
        except BaseException as error:
            if not isinstance(device, Device):
                map._comm.share(error)
            raise
        handle = Handle("vector", lib.vector_create, map._handle, on._handle, ITEMS[scalar], operator.index(columns))
        self._adopt(handle, map, on, columns)
        if given is not None:
            with Call(on) as call:
                call.copy(given.transpose(), self._span, scalar)

    @classmethod
    def _made(cls, map: Map, device: Device, columns: int, *call: Any) -> "Vector":
        made = cls.__new__(cls)
        made._adopt(Handle("vector", *call), map, device, columns)
        return made

    def _adopt(self, handle: Handle, map: Map, device: Device, columns: int) -> None:
        span = Span()
        lib.vector_values(handle, ctypes.byref(span))
        super().__init__(device._hold(handle), span, device, (len(map),) if columns == 1 else (len(map), columns))
        self._handle, self._comm, self.map = handle, map._comm, map
        self._columns, self._by_columns = columns, columns > 1

    def copy(self, device: object = None) -> "Vector":
        """A copy, on another device if one is given. Collective if that is a name."""
        on = device_of(device or self.device, self._comm)
        with Call(self.device), Call(on):
            return Vector._made(self.map, on, self._columns, lib.vector_copy, self._handle, on._handle)

    def fill(self, value: complex) -> None:
        """Sets every value."""
        with Call(self.device):
            lib.vector_fill(self._handle, number(value, self.dtype))

    def axpby(self, alpha: complex, x: Any, beta: complex = 1) -> None:
        """self = alpha x + beta self. `x` is a vector, or an array of this rank's values."""
        with Call(self.device) as call:
            other = as_vector(call, x, self.map, self.dtype, "x")
            lib.vector_axpby(number(alpha, self.dtype), other._handle, number(beta, self.dtype), self._handle)

    @collective
    def dot(self, y: Any) -> float | complex:
        """The sum of conj(self) y over all ranks. Collective."""
        dot = Number()
        with Call(self.device) as call:
            lib.vector_dot(self._handle, as_vector(call, y, self.map, self.dtype, "y")._handle, ctypes.byref(dot))
        return complex(dot.real, dot.imaginary) if self.dtype.kind == "c" else float(dot.real)

    @collective
    def norm(self, order: float = 2) -> float:
        """The norm of order 1, 2 or infinity over all ranks. Collective."""
        with Call(self.device):
            return norm(lib.vector_norm, self._handle, order, (1, 2, math.inf))

    @collective
    def get(self, ids: Any) -> NDArray[Any]:
        """The values of any rank's ids, and zero for -1. Collective."""
        wanted = host_ids(ids, "ids")
        values = np.empty(wanted.shape, self.dtype)
        with Call(self.device):
            lib.vector_get(self._handle, span_of(wanted), span_of(values))
        return values

    @collective
    def sum_into(self, ids: Any, values: Any) -> None:
        """Adds to the values of any rank's ids. Collective."""
        self._edit(lib.vector_sum_into, ids, values)

    @collective
    def replace(self, ids: Any, values: Any) -> None:
        """Overwrites the values of any rank's ids. The last value for an id wins. Collective."""
        self._edit(lib.vector_replace, ids, values)

    def _edit(self, function: Any, ids: Any, values: Any) -> None:
        ids = host_ids(ids, "ids")
        values = host_values(values, self.dtype, ids.shape, "values")
        with Call(self.device):
            function(self._handle, span_of(ids), span_of(values))

    @collective
    def to_petsc(self) -> Any:
        """A copy as a petsc4py `Vec`, numbered as by `Map.renumber`. Collective."""
        from petsc4py import PETSc

        with self._comm.together():
            values = host_values(self, np.dtype(PETSc.ScalarType), (len(self),), "the vector").copy()
        sizes = (len(self), self.map.global_length)
        return PETSc.Vec().createWithArray(values, sizes, comm=self._comm.mpi or PETSc.COMM_SELF)


def _columns_of(tensor: Tensor, map: Map, dtype: np.dtype[Any], name: str) -> int:
    check_cast(tensor, dtype, name)
    if tensor.ndim not in (1, 2) or tensor.shape[0] != len(map):
        raise ValueError(f"`{name}` has the shape {tensor.shape}, but must have a row for each of {len(map)} ids")
    return 1 if tensor.ndim == 1 else tensor.shape[1]


def as_vector(call: Call, x: Any, map: Map, dtype: np.dtype[Any], name: str) -> Vector:
    """`x` if it is a vector, and else one that borrows the array for the time of the call."""
    if isinstance(x, Vector):
        if x.device.gpu is not None and x.device.gpu == call.device.gpu:
            call.follow(x.device.stream)
        return x
    tensor = tensor_of(x, name)
    columns, device = _columns_of(tensor, map, dtype, name), call.device
    values = call.read_on_device(tensor.transpose(), dtype)
    borrower = Vector._made(map, device, columns, lib.vector_wrap, map._handle, device._handle, values, columns)
    call.keep(borrower)
    return borrower


def result_like(example: Any, result: Vector) -> Any:
    """A vector for a vector, and an array of the same library and dimensions for an array."""
    if isinstance(example, Vector):
        return result
    array = result._like(example)
    return array[:, None] if getattr(example, "ndim", 1) == 2 and result._columns == 1 else array
