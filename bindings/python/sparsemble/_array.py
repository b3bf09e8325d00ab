"""Views of the library's memory."""

import ctypes
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from ._c import DTYPES, ITEMS, Handle, Span, lib
from ._device import LEGACY_STREAM, Device
from ._dlpack import CPU, CUDA, NO_STREAM_ORDER, GpuTensor, Tensor, library_of, numpy_view, to_dlpack


def span_of(array: NDArray[Any]) -> Span:
    """Describes a contiguous array, which the caller must keep alive."""
    return Span(array.ctypes.data, array.size, ITEMS[array.dtype], 0)


class Array(NDArrayOperatorsMixin):
    """One rank's numbers, on the host or a GPU, for any library that reads DLPack.

    A view of it keeps its owner alive, and shows each later refill. NumPy's functions and operators
    take it too, and from a GPU get a copy.

    Attributes:
        shape, dtype: as in NumPy.
        device: where the numbers are.
    """

    def __init__(self, owner: object, span: Span, device: Device, shape: tuple[int, ...] | None = None) -> None:
        self._owner, self._span, self.device = owner, span, device
        self.shape: tuple[int, ...] = shape or (span.length,)
        self.dtype: np.dtype[Any] = DTYPES[span.item]
        self._is_writable, self._by_columns = True, False

    def _tensor(self) -> Tensor:
        shape, address = self.shape[::-1] if self._by_columns else self.shape, self._span.data or 0
        tensor: Tensor
        if self.device.gpu is None:
            tensor = numpy_view(self._owner, address, shape, self.dtype)
        else:
            tensor = GpuTensor(self._owner, address, shape, self.dtype, self.device.gpu)
            tensor.stream = self.device.stream
        return tensor.transpose() if self._by_columns else tensor

    def _split(self, shapes: list[tuple[int, ...]]) -> list["Array"]:
        """Views of consecutive parts."""
        parts, address = [], self._span.data or 0
        for shape in shapes:
            span = Span(address, math.prod(shape), self._span.item, self._span.on_gpu)
            parts.append(Array(self._owner, span, self.device, shape))
            address += span.length * self.dtype.itemsize
        return parts

    def to_numpy(self) -> NDArray[Any]:
        """A view on the host, and a copy from a GPU."""
        view = self._tensor()
        if isinstance(view, GpuTensor):
            copy = np.empty(self.shape, self.dtype, "F" if self._by_columns else "C")
            self.device._follow_callers()
            lib.copy(self.device._handle, self._span, span_of(copy))
            return copy
        if not self._is_writable:
            view.flags.writeable = False
        return view

    def to_cupy(self) -> Any:
        """A view on a GPU, and a copy from the host."""
        import cupy

        if self.device.gpu is None:
            return cupy.asarray(self.to_numpy())
        with cupy.cuda.Device(self.device.gpu):
            return cupy.from_dlpack(self)

    def to_torch(self) -> Any:
        """A view, as a tensor on the same device."""
        import torch

        return torch.from_dlpack(self)

    def _like(self, example: Any) -> Any:
        """The numbers as an array of the example's library."""
        library = library_of(example)
        if library:
            return self.to_torch().to(example.device) if library == "torch" else self.to_cupy()
        if isinstance(example, np.ndarray) or not hasattr(example, "__dlpack__"):
            return self.to_numpy()
        return example.__array_namespace__().from_dlpack(self) if hasattr(example, "__array_namespace__") else self

    def __dlpack_device__(self) -> tuple[int, int]:
        return (CPU, 0) if self.device.gpu is None else (CUDA, self.device.gpu)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        device, own = self.device, self.__dlpack_device__()
        wanted = tuple(dl_device or own)
        if wanted == (CPU, 0) and (copy or (wanted != own and copy is None)):
            return to_dlpack(np.array(self), max_version)
        if wanted != own:
            raise BufferError(f"the array is on {device}, and cannot be viewed on the DLPack device {wanted}")
        source = self
        if copy:
            source = allocate(device, self.shape, self.dtype)
            source._by_columns = self._by_columns
            device._follow_callers()
            lib.copy(device._handle, self._span, source._span)
        stream = LEGACY_STREAM if stream is None else operator.index(stream)
        if device.gpu is not None and stream != NO_STREAM_ORDER and stream not in device._ordered:
            lib.device_precede(device._handle, stream)
        return to_dlpack(source._tensor(), max_version)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        values = self.to_numpy()
        if copy is False and (self.device.gpu is not None or np.dtype(dtype or self.dtype) != self.dtype):
            raise ValueError(f"this array of {self.dtype} on {self.device} cannot be given to NumPy without a copy")
        return values.astype(dtype or self.dtype, copy=bool(copy) and self.device.gpu is None)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        outputs = options.get("out", ())
        if outputs:
            options["out"] = tuple(out._for_writing() if isinstance(out, Array) else out for out in outputs)
        if method == "at" and isinstance(inputs[0], Array):
            inputs[0]._for_writing()
        result = getattr(ufunc, method)(*(x.to_numpy() if isinstance(x, Array) else x for x in inputs), **options)
        return outputs[0] if len(outputs) == 1 else result

    def _for_writing(self) -> NDArray[Any]:
        if self.device.gpu is not None:
            raise TypeError("NumPy cannot write to a GPU; write to the view that to_cupy() or to_torch() gives")
        return self.to_numpy()

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_numpy())

    def __getitem__(self, index: Any) -> Any:
        return self.to_numpy()[index]

    def __setitem__(self, index: Any, values: Any) -> None:
        self._for_writing()[index] = values

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.shape} of {self.dtype} on {self.device}>"


def allocate(device: Device, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Zeros on a device."""
    span = Span()
    handle = Handle("buffer", lib.buffer_create, device._handle, ITEMS[dtype], math.prod(shape), ctypes.byref(span))
    return Array(device._hold(handle), span, device, shape)
