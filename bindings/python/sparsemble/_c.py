"""The C interface: its structs, its functions, and its statuses as exceptions.

The functions' signatures are read from the header that came with the library, so they cannot
disagree with it. ctypes releases the GIL during each call.
"""

import ctypes
import os
import re
from collections.abc import Callable
from ctypes import c_double, c_int, c_int32, c_int64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import exception_of

PREFIX = Path(os.environ.get("SPARSEMBLE_PREFIX") or Path(__file__).with_name("native"))
try:
    _library = ctypes.CDLL(str(PREFIX / "lib/libsparsemble.so"))
    _header = (PREFIX / "include/sparsemble.h").read_text()
except OSError as error:
    raise ImportError(
        f"sparsemble's library did not load: {error}. Install the package with pip, or set "
        "SPARSEMBLE_PREFIX to a folder that scripts/install-c has filled"
    ) from error

CONSTANTS = {name: int(value) for name, value in re.findall(r"#define SPARSEMBLE_(\w+) (\d+)\n", _header)}
INTEGERS = [np.dtype(name) for name in ("int32", "int64", "uint32", "uint64")]
SCALARS = [np.dtype(name) for name in ("float32", "float64", "complex64", "complex128")]
ITEMS: dict[np.dtype[Any], int] = {dtype: CONSTANTS[dtype.name.upper()] for dtype in INTEGERS + SCALARS}
DTYPES = {item: dtype for dtype, item in ITEMS.items()}


class Span(ctypes.Structure):
    """`sparsemble_array`."""

    _fields_ = (("data", c_void_p), ("length", c_int64), ("item", c_int32), ("on_gpu", c_int32))


class Cells(ctypes.Structure):
    _fields_ = (
        ("size", c_int64),
        ("unknowns", Span),
        ("offsets", Span),
        ("column_size", c_int64),
        ("columns", Span),
        ("column_offsets", Span),
        ("ids", Span),
    )


class Rows(ctypes.Structure):
    _fields_ = (("offsets", Span), ("columns", Span), ("values", Span))


class Number(ctypes.Structure):
    _fields_ = (("real", c_double), ("imaginary", c_double))


class DeviceInfo(ctypes.Structure):
    _fields_ = (("gpu", c_int), ("threads", c_int), ("scratch_bytes", c_int64), ("stream", c_void_p))


class Failure(ctypes.Structure):
    _fields_ = (("status", c_int32), ("is_shared", c_int32), ("row", c_int64), ("column", c_int64), ("cell", c_int64))


Monitor = ctypes.CFUNCTYPE(None, c_void_p, c_int64, c_double)
LEFT_OUT = Span()

_C_TYPES: dict[str, Any] = {
    "void": None,
    "int": c_int,
    "int64_t": c_int64,
    "double": c_double,
    "const char *": ctypes.c_char_p,
    "sparsemble_array": Span,
    "sparsemble_number": Number,
    "sparsemble_failure": Failure,
    **dict.fromkeys(re.findall(r"typedef int32_t (\w+);", _header), c_int32),
}


def _raise_failure(status: int, *_: object) -> int:
    if status:
        failure = lib.last_failure()
        # The message opens with the name of a C function, which the caller has never seen.
        message = lib.last_message().decode().split(": ", 1)[1].replace("sparsemble_matrix_", "")
        name = next(name for name, value in CONSTANTS.items() if value == status)
        raise exception_of(name, message, bool(failure.is_shared), (failure.row, failure.column), failure.cell)
    return status


class _Functions:
    """`lib.assemble` is `sparsemble_assemble`, but raises its failures."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        declaration = re.search(rf"^([\w *]+?) ?sparsemble_{name}\(([^)]*)\);", _header, re.MULTILINE)
        if declaration is None:
            raise AttributeError(f"{PREFIX} has no function sparsemble_{name}")
        result, parameters = declaration.groups()
        types = [re.sub(r" ?\w+$", "", text.strip()) for text in parameters.split(",") if text != "void"]
        function = _library[f"sparsemble_{name}"]
        # All other types are handles and pointers.
        function.argtypes = [_C_TYPES.get(text, c_void_p) for text in types]
        function.restype = _C_TYPES[result]
        if result == "sparsemble_status":
            function.errcheck = _raise_failure  # type: ignore[assignment]
        setattr(self, name, function)
        return function


lib = _Functions()


class Handle:
    """Owns one object of the library, and stands for it in calls."""

    _as_parameter_: c_void_p

    def __init__(self, kind: str, function: Callable[..., Any] | None = None, *arguments: object) -> None:
        """`function` takes the arguments and then the place for the new handle."""
        self._as_parameter_ = c_void_p()
        self._destroy = getattr(lib, f"{kind}_destroy")
        self.before_destroy: Callable[[], object] | None = None
        if function:
            function(*arguments, ctypes.byref(self._as_parameter_))

    def __del__(self) -> None:
        if self.before_destroy:
            self.before_destroy()
        self._destroy(self._as_parameter_)

    def __reduce__(self) -> str:
        raise TypeError("sparsemble's objects cannot be pickled or deep-copied; use their copy(), or export them")


def scalar_type(dtype: Any) -> np.dtype[Any]:
    """`dtype`, if values can have it."""
    found: np.dtype[Any] = np.dtype(dtype)
    if found not in SCALARS:
        raise TypeError(f"values are float32, float64, complex64 or complex128, not {found}")
    return found


def number(value: complex, dtype: np.dtype[Any]) -> Number:
    """A factor for values of this type."""
    value = complex(value)
    if value.imag and dtype.kind != "c":
        raise TypeError(f"the factor {value} is complex, but the values are {dtype}")
    return Number(value.real, value.imag)


def norm(function: Callable[..., Any], handle: Handle, order: object, names: tuple[object, ...]) -> float:
    """The 1-norm, 2-norm or infinity norm, whichever of `names` is `order`."""
    if order not in names:
        raise ValueError(f"the norm {order!r} is not one of {names}")
    value = c_double()
    function(handle, CONSTANTS[("NORM_1", "NORM_2", "NORM_INF")[names.index(order)]], ctypes.byref(value))
    return value.value
