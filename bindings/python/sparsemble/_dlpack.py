"""DLPack: other libraries' arrays as ours, and ours as theirs."""

import ctypes
import math
import sys
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._device import LEGACY_STREAM, NULL_STREAM

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
NO_STREAM_ORDER = -1
_KINDS = {0: ("int", (8, 16, 32, 64)), 1: ("uint", (8, 16, 32, 64)), 2: ("float", (32, 64)), 5: ("complex", (64, 128))}
_DTYPES = {(code, bits): np.dtype(f"{kind}{bits}") for code, (kind, widths) in _KINDS.items() for bits in widths}
# The version, the context, the deleter and the flags come first in a DLManagedTensorVersioned.
_VERSIONED_HEADER_BYTES = 32


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def _inside(capsule: object) -> _DLTensor:
    name = _name_of(capsule)
    skipped = _VERSIONED_HEADER_BYTES if name == b"dltensor_versioned" else 0
    return _DLTensor.from_address(_pointer_of(capsule, name) + skipped)


class GpuTensor:
    """Items on a GPU. `strides` count items, and are None if the items are contiguous.

    The items are ready in the order of `stream`, or with None of the current stream of PyTorch or
    CuPy. If `is_foreign`, nothing tells on which stream their owner will next write or reuse them.
    """

    __slots__ = ("address", "dtype", "gpu", "is_foreign", "ndim", "owner", "shape", "size", "stream", "strides")

    def __init__(self, owner: object, address: int, shape: tuple[int, ...], dtype: np.dtype[Any], gpu: int) -> None:
        self.owner, self.address, self.shape, self.dtype, self.gpu = owner, address, shape, dtype, gpu
        self.ndim, self.size = len(shape), math.prod(shape)
        self.strides: list[int] | None = None
        self.stream: int | None = None
        self.is_foreign = False

    def with_strides(self, strides: list[int]) -> "GpuTensor":
        expected = 1
        for extent, stride in zip(self.shape[::-1], strides[::-1]):
            if extent > 1 and stride != expected:
                self.strides = strides
            expected *= extent
        return self

    def all_strides(self) -> list[int]:
        return self.strides or [math.prod(self.shape[axis + 1 :]) for axis in range(self.ndim)]

    def transpose(self) -> "GpuTensor":
        turned = GpuTensor(self.owner, self.address, self.shape[::-1], self.dtype, self.gpu)
        turned.stream, turned.is_foreign = self.stream, self.is_foreign
        return turned.with_strides(self.all_strides()[::-1])


Tensor = NDArray[Any] | GpuTensor


class _Memory:
    """What NumPy keeps as the base of a view, and with it the owner."""

    def __init__(self, owner: object, interface: dict[str, Any]) -> None:
        self.owner, self.__array_interface__ = owner, interface


def numpy_view(
    owner: object, address: int, shape: tuple[int, ...], dtype: np.dtype[Any], strides: list[int] | None = None
) -> NDArray[Any]:
    """An array at an address, which keeps `owner` alive."""
    if 0 in shape:
        return np.empty(shape, dtype)
    in_bytes = tuple(stride * dtype.itemsize for stride in strides) if strides else None
    interface = {"version": 3, "data": (address, False), "shape": shape, "typestr": dtype.str, "strides": in_bytes}
    return np.asarray(_Memory(owner, interface))


def library_of(array: object) -> str:
    """The name of the array's library if its current stream is known, and else an empty one."""
    for name, kind in (("torch", "Tensor"), ("cupy", "ndarray")):
        if name in sys.modules and isinstance(array, getattr(sys.modules[name], kind, ())):
            return name
    return ""


def _capsule_of(array: Any, library: str, name: str) -> object:
    if library == "torch":
        torch = sys.modules["torch"]
        if array.requires_grad and torch.is_grad_enabled():
            raise TypeError(
                f"`{name}` requires a gradient, which this call would lose; use sparsemble.torch, or detach()"
            )
        if array.is_conj() or array.is_neg():
            array = array.resolve_conj().resolve_neg()
            if array.is_cuda:
                torch.cuda.current_stream(array.device).synchronize()
        return torch.utils.dlpack.to_dlpack(array)
    if library == "cupy":
        return array.__dlpack__(stream=NO_STREAM_ORDER)
    order = {"stream": LEGACY_STREAM} if array.__dlpack_device__()[0] in (CUDA, CUDA_MANAGED) else {}
    # Only version 1 can lend a read-only array. An older producer refuses the keyword, as the protocol foresees.
    try:
        return array.__dlpack__(max_version=(1, 0), **order)
    except TypeError:
        return array.__dlpack__(**order)


def from_dlpack(array: Any, name: str) -> Tensor:
    """Borrows an array. Its capsule is never marked as used, so it releases the array when it is dropped."""
    library = library_of(array)
    capsule = _capsule_of(array, library, name)
    found = _inside(capsule)
    dtype, ndim, place = _DTYPES.get((found.code, found.bits)), found.ndim, found.device_type
    if dtype is None or found.lanes != 1:
        raise TypeError(f"`{name}` holds {getattr(array, 'dtype', 'items')}, which sparsemble cannot read")
    address, shape = (found.data or 0) + found.byte_offset, tuple(found.shape[:ndim])
    strides = found.strides[:ndim] if found.strides else None
    if place in (CPU, CUDA_HOST):
        return numpy_view(capsule, address, shape, dtype, strides)
    if place not in (CUDA, CUDA_MANAGED):
        raise TypeError(f"`{name}` is on a device of DLPack's type {place}, but must be on the host or a CUDA GPU")
    tensor = GpuTensor(capsule, address, shape, dtype, found.device_id)
    if not library:
        tensor.stream, tensor.is_foreign = NULL_STREAM, True
    return tensor.with_strides(strides) if strides else tensor


def to_dlpack(tensor: Tensor, max_version: tuple[int, int] | None) -> Any:
    """A capsule that keeps the tensor's owner alive.

    NumPy makes it, also for a GPU's address, which it never reads. Its deleter is safe on any thread
    and at exit, which one written in Python is not.
    """
    view = tensor
    if isinstance(view, GpuTensor):
        view = numpy_view(view.owner, view.address, view.shape, view.dtype, view.strides)
    if max_version and np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        capsule = view.__dlpack__(max_version=max_version)
    else:
        capsule = view.__dlpack__()
    if isinstance(tensor, GpuTensor):
        inside = _inside(capsule)
        inside.device_type, inside.device_id = CUDA, tensor.gpu
        inside.data = tensor.address if tensor.size else None
    return capsule
