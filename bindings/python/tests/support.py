"""Meshes, plain references, and a producer of DLPack that belongs to no library."""

import functools
import importlib
import importlib.util
import os
from typing import Any

import numpy as np
import pytest

import sparsemble

SCALARS = ["float32", "float64", "complex64", "complex128"]


def need(name: str, is_present: bool) -> None:
    if not is_present:
        assert name not in os.environ.get("SPARSEMBLE_REQUIRE", "").split(","), f"no {name}"
        pytest.skip(f"no {name}")


def module(name: str) -> Any:
    need(name, importlib.util.find_spec(name) is not None)
    return importlib.import_module(name)


@functools.cache
def gpu_is_present() -> bool:
    return sparsemble.Device("auto").gpu is not None


def random_values(shape: tuple[int, ...], dtype: Any = "float64", seed: int = 0) -> Any:
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def random_cells(count: int = 40, size: int = 3, ids: int = 12, seed: int = 0) -> Any:
    """They repeat ids, and leave some out."""
    return np.random.default_rng(seed).integers(-1, ids, (count, size))


def bars(count: int) -> tuple[Any, Any]:
    """A line of unit springs, and their matrices."""
    return np.arange(count)[:, None] + [0, 1], np.tile([[1.0, -1], [-1, 1]], (count, 1, 1))


def summed(cells: Any, values: Any, shape: tuple[int, ...], columns: Any = None) -> Any:
    """The dense sum, taken one value at a time in order. The extra last row and column take the -1."""
    dense = np.zeros([extent + 1 for extent in shape], values[0].dtype)
    for rows, others, block in zip(cells, cells if columns is None else columns, values, strict=True):
        np.add.at(dense, np.ix_(rows, others)[: len(shape)] if len(shape) == 2 else rows, block)
    return dense[tuple(slice(extent) for extent in shape)]


def assert_same(found: Any, expected: Any) -> None:
    """To the bit, and of one type and shape."""
    found = found.to_scipy().toarray() if isinstance(found, sparsemble.Matrix) else np.asarray(found)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(found, expected)


class Foreign:
    """An array that has nothing but DLPack. On a GPU it has the same strides as the given one."""

    def __init__(self, array: Any, device: str) -> None:
        self.array, self.device, self.streams = array, device, list[Any]()
        base = array if array.base is None else array.base
        words = np.frombuffer(base.tobytes("A") + bytes(8 - base.nbytes % 8))
        self.memory = sparsemble.Vector(sparsemble.Map.uniform(len(words)), words, device=device)
        self.offset = array.ctypes.data - base.ctypes.data

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.memory.__dlpack_device__()

    def __dlpack__(self, stream: Any = None) -> Any:
        from sparsemble._dlpack import GpuTensor, to_dlpack

        self.streams.append(stream)
        array = self.array
        if self.device == "cpu":
            return array.__dlpack__()
        tensor = GpuTensor(self.memory, self.memory._span.data + self.offset, array.shape, array.dtype, 0)
        return to_dlpack(tensor.with_strides([stride // array.itemsize for stride in array.strides]), None)
