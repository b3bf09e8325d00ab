"""Finite-element sparse assembly on threads, under MPI and on CUDA GPUs, with the same bits everywhere.

    assembler = sparsemble.Assembler(cells)  # (cells, k) integers
    a = assembler.matrix(ke)                 # (cells, k, k), indexed [cell, row, column]
    b = assembler.vector(fe)
    assembler.assemble(a, ke)                # every step
    x = sparsemble.solve(a, b, fixed=(ids, values))

Arrays are NumPy's, or any with DLPack. `sparsemble.torch` makes assembly differentiable.
"""

import importlib
from types import ModuleType

from ._array import Array
from ._assembler import Assembler
from ._c import lib as _lib
from ._comm import together
from ._constraints import AffineLifting, Condenser, Constraints, Dirichlet, Lifting
from ._device import Device
from ._errors import CellError, ConvergenceError, Error, InputError, OutOfMemoryError, PlatformError
from ._map import Map
from ._matrix import Matrix
from ._modes import modes
from ._product import Product
from ._solve import Solver, solve
from ._vector import Vector

__all__ = [
    "AffineLifting",
    "Array",
    "Assembler",
    "CellError",
    "Condenser",
    "Constraints",
    "ConvergenceError",
    "Device",
    "Dirichlet",
    "Error",
    "InputError",
    "Lifting",
    "Map",
    "Matrix",
    "OutOfMemoryError",
    "PlatformError",
    "Product",
    "Solver",
    "Vector",
    "modes",
    "solve",
    "together",
]
__version__: str = _lib.version().decode()


def __getattr__(name: str) -> ModuleType:
    """Imports PyTorch only for those who use it."""
    if name == "torch":
        return importlib.import_module("sparsemble.torch")
    raise AttributeError(f"module 'sparsemble' has no attribute '{name}'")
