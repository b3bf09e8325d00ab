"""Lending the caller's arrays to the library."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._array import Array, allocate, span_of
from ._c import INTEGERS, ITEMS, Span, lib, scalar_type
from ._device import Device, name_of, serial_device
from ._dlpack import GpuTensor, Tensor, from_dlpack

INT64 = np.dtype(np.int64)


def tensor_of(array: Any, name: str) -> Tensor:
    """An array of any library, or whatever NumPy can make one of."""
    if isinstance(array, np.ndarray):
        if type(array) is not np.ndarray and np.ma.is_masked(array):
            raise TypeError(f"`{name}` has masked items; fill them first")
        return array
    if isinstance(array, GpuTensor):
        return array
    if isinstance(array, Array):
        return array._tensor()
    return from_dlpack(array, name) if hasattr(array, "__dlpack__") else np.asarray(array)


def gpu_of(tensor: Tensor) -> int | None:
    return tensor.gpu if isinstance(tensor, GpuTensor) else None


def id_type(tensors: Sequence[Tensor], name: str) -> np.dtype[Any]:
    """The type in which the library reads these integers."""
    for tensor in tensors:
        if tensor.dtype.kind not in "iu" and tensor.size:
            raise TypeError(f"`{name}` holds {tensor.dtype}, but must hold integers")
    first = tensors[0].dtype
    return first if first in INTEGERS and all(tensor.dtype == first for tensor in tensors) else INT64


def value_type(tensors: Sequence[Tensor]) -> np.dtype[Any]:
    """The type of a new matrix or vector of these values. Integers give float64."""
    dtype = np.result_type(*{tensor.dtype for tensor in tensors})
    return scalar_type(np.float64 if dtype.kind in "iu" else dtype)


def check_cast(tensor: Tensor, dtype: np.dtype[Any], name: str) -> None:
    """Values may be rounded to `dtype`, but not lose their imaginary parts."""
    if tensor.dtype != dtype and tensor.dtype.kind not in ("iufc" if dtype.kind == "c" else "iuf"):
        raise TypeError(f"`{name}` holds {tensor.dtype}, which cannot be read as {dtype}")


def on_host(tensor: Tensor, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The items, contiguous and of this type."""
    if isinstance(tensor, GpuTensor):
        copy = np.empty(tensor.shape, dtype)
        with Call(serial_device(name_of(tensor.gpu))) as call:
            lib.copy(call.device._handle, call.read(tensor, dtype), span_of(copy))
        return copy
    flags = tensor.flags
    return (
        tensor if tensor.dtype == dtype and flags.c_contiguous and flags.aligned else np.array(tensor, dtype, order="C")
    )


def host_ids(ids: Any, name: str) -> NDArray[Any]:
    tensor = tensor_of(ids, name)
    return on_host(tensor, id_type([tensor], name))


def host_values(values: Any, dtype: np.dtype[Any], shape: tuple[int, ...], name: str) -> NDArray[Any]:
    """Values of this shape, or one value for all."""
    tensor = tensor_of(values, name)
    check_cast(tensor, dtype, name)
    if tensor.shape not in (shape, ()):
        raise ValueError(f"`{name}` has the shape {tensor.shape}, but must have {shape} or be one number")
    items = on_host(tensor, dtype)
    return items if items.shape == shape else np.full(shape, items)


class Call:
    """A `with` block around calls on a device, which keeps their arrays alive and in stream order.

    The work waits for the current streams of PyTorch and CuPy, and they wait for it. So it acts as
    if it were queued there, for inputs and for exported views alike. Other libraries do not tell
    their streams, so the block ends by waiting until their arrays have been read.
    """

    __slots__ = ("_kept", "_must_wait", "_streams", "device")

    def __init__(self, device: Device) -> None:
        self.device, self._must_wait = device, False
        self._kept: list[object] = []
        self._streams = [] if device.gpu is None else device._follow_callers()

    def __enter__(self) -> "Call":  # noqa: PYI034
        return self

    def __exit__(self, *_: object) -> None:
        for stream in self._streams:
            lib.device_precede(self.device._handle, stream)
        if self._must_wait:
            self.device.synchronize()

    def keep(self, owner: object) -> None:
        self._kept.append(owner)

    def follow(self, stream: int) -> None:
        """Orders the call with one more stream of its GPU."""
        if stream not in self.device._ordered:
            lib.device_follow(self.device._handle, stream)
            self._streams.append(stream)

    def read(self, tensor: Tensor, dtype: np.dtype[Any]) -> Span:
        """The items, contiguous and of this type, on the host or the device. They are copied only if need be."""
        if not isinstance(tensor, GpuTensor) or tensor.gpu != self.device.gpu:
            items = on_host(tensor, dtype)
            self._kept.append(items)
            return span_of(items)
        if tensor.strides or tensor.dtype != dtype:
            return self.join([tensor], dtype)
        self._borrow(tensor)
        return Span(tensor.address, tensor.size, ITEMS[dtype], 1)

    def read_on_device(self, tensor: Tensor, dtype: np.dtype[Any]) -> Span:
        """As `read`, but never on the other side."""
        return self.read(tensor, dtype) if gpu_of(tensor) == self.device.gpu else self._join_on_device([tensor], dtype)

    def join(self, tensors: Sequence[Tensor], dtype: np.dtype[Any]) -> Span:
        """A copy of the tensors' items, one tensor after the other."""
        if self.device.gpu is None or not any(isinstance(tensor, GpuTensor) for tensor in tensors):
            return self.read(np.concatenate([on_host(tensor, dtype).ravel() for tensor in tensors]), dtype)
        return self._join_on_device(tensors, dtype)

    def _join_on_device(self, tensors: Sequence[Tensor], dtype: np.dtype[Any]) -> Span:
        joined = allocate(self.device, (sum(tensor.size for tensor in tensors),), dtype)
        self._kept.append(joined)
        address = joined._span.data or 0
        for tensor in tensors:
            self.copy(tensor, Span(address, tensor.size, ITEMS[dtype], joined._span.on_gpu), dtype)
            address += tensor.size * dtype.itemsize
        return joined._span

    def copy(self, tensor: Tensor, to: Span, dtype: np.dtype[Any]) -> None:
        """Copies the items to the device."""
        if not isinstance(tensor, GpuTensor) or tensor.gpu != self.device.gpu:
            lib.copy(self.device._handle, self.read(tensor, dtype), to)
        elif tensor.size:
            self._borrow(tensor)
            shape, strides = np.array(tensor.shape, INT64), np.array(tensor.all_strides(), INT64)
            item = tensor.dtype.name.encode()
            lib.copy_strided(self.device._handle, tensor.address, item, span_of(shape), span_of(strides), to)

    def _borrow(self, tensor: GpuTensor) -> None:
        self._kept.append(tensor)
        self._must_wait |= tensor.is_foreign
        if tensor.stream is not None:
            self.follow(tensor.stream)
