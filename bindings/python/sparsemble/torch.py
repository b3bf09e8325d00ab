"""Assembly that PyTorch can differentiate.

Assembly is linear, and its adjoint is a gather through the same plan. So gradients have the same
bits on every run, and are differentiable in turn. The results are on the assembler's device, and
are this rank's part. With several ranks the calls are collective, and so are their backward passes.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import torch

from ._assembler import Assembler
from ._c import LEFT_OUT, Handle, lib
from ._call import Call, tensor_of, value_type
from ._cells import cell_values
from ._matrix import torch_csr

__all__ = ["matrix", "values", "vector"]

CellValues: TypeAlias = torch.Tensor | Sequence[torch.Tensor]


def values(assembler: Assembler, matrices: CellValues) -> torch.Tensor:
    """The stored values of the sum of `matrices[cell, row, column]`, in the order of `Matrix.values`."""
    return _assemble(assembler, matrices, is_matrix=True)


def matrix(assembler: Assembler, matrices: CellValues) -> torch.Tensor:
    """The sum of `matrices[cell, row, column]`, as a sparse CSR tensor."""
    found: torch.Tensor = _Sparse.apply(values(assembler, matrices), assembler)
    return found


def vector(assembler: Assembler, vectors: CellValues) -> torch.Tensor:
    """The sum of `vectors[cell, row]`."""
    return _assemble(assembler, vectors, is_matrix=False)


def _assemble(assembler: Assembler, given: CellValues, is_matrix: bool) -> torch.Tensor:
    name, shapes = ("matrices", assembler._matrix_shapes) if is_matrix else ("vectors", assembler._vector_shapes)
    with assembler._comm.together():
        blocks: list[Any] = list(given) if isinstance(given, (list, tuple)) else [given]
        if not blocks or not all(isinstance(block, torch.Tensor) for block in blocks):
            raise TypeError(f"`{name}` must be a tensor or a list of tensors")
        tensors = [tensor_of(block.detach(), name) for block in blocks]
        dtype = value_type(tensors)
        cell_values(tensors, shapes, dtype, name)
        parts = [block.to(str(assembler.device), getattr(torch, dtype.name)).reshape(-1) for block in blocks]
        result: torch.Tensor = _Linear.apply(torch.cat(parts) if parts[1:] else parts[0], assembler, is_matrix, False)
        return result


class _Linear(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """Assembly or its adjoint, between flat tensors. The derivative of each is the other."""

    @staticmethod
    def forward(context: Any, source: torch.Tensor, assembler: Assembler, is_matrix: bool, is_adjoint: bool) -> Any:
        context.map = assembler, is_matrix, is_adjoint
        with assembler._comm.together():
            if is_adjoint:
                length = sum(map(math.prod, assembler._matrix_shapes if is_matrix else assembler._vector_shapes))
            else:
                length = len(assembler._pattern()[1] if is_matrix else assembler.row_map)
            result = source.new_empty(length)
            cells, sums = (result, source) if is_adjoint else (source, result)
            _run(assembler, cells.detach(), sums.detach(), is_matrix, is_adjoint)
        return result

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        assembler, is_matrix, is_adjoint = context.map
        return _Linear.apply(gradient, assembler, is_matrix, not is_adjoint), None, None, None

    @staticmethod
    def jvp(context: Any, tangent: torch.Tensor, *_: Any) -> Any:
        return _Linear.apply(tangent, *context.map)


class _Sparse(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """Values as a sparse tensor. PyTorch's own constructor takes the gradient through a dense matrix."""

    @staticmethod
    def forward(context: Any, values: torch.Tensor, assembler: Assembler) -> Any:
        context.assembler = assembler
        return torch_csr(*assembler._pattern(), values.detach(), len(assembler._map("COLUMN_MAP")))

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        offsets, columns = (part.to_torch() for part in context.assembler._pattern())
        if gradient.layout == torch.sparse_csr:
            theirs = gradient.crow_indices(), gradient.col_indices()
            if all(torch.equal(other.to(own.dtype), own) for other, own in zip(theirs, (offsets, columns))):
                return gradient.values(), None
        rows, columns = torch.repeat_interleave(offsets.diff()), columns.long()
        if gradient.layout == torch.strided:
            return gradient[rows, columns], None
        # A gradient with another pattern: look each entry up, with one past the end for those it lacks.
        listed, width = gradient.to_sparse_coo().coalesce(), gradient.shape[1]
        keys, wanted = listed.indices()[0] * width + listed.indices()[1], rows * width + columns
        places = torch.searchsorted(keys, wanted)
        keys, found = (torch.cat([part, part.new_zeros(1)])[places] for part in (keys, listed.values()))
        return torch.where(keys == wanted, found, found.new_zeros(())), None


def _run(assembler: Assembler, cells: torch.Tensor, sums: torch.Tensor, is_matrix: bool, is_adjoint: bool) -> None:
    """Writes one tensor from the other, where they are."""
    tensors = tensor_of(cells, "cells"), tensor_of(sums, "sums")
    with Call(assembler.device) as call:
        by_cell, summed = (call.read(tensor, tensor.dtype) for tensor in tensors)
        plan = assembler._handle
        if is_matrix:
            a = Handle("matrix", lib.assembler_wrap_matrix, plan, summed)
            if is_adjoint:
                lib.gather_matrix(plan, a, by_cell, 0)
            else:
                lib.assemble(plan, a, by_cell, None, LEFT_OUT, 0)
        else:
            b = Handle("vector", lib.vector_wrap, assembler.row_map._handle, assembler.device._handle, summed, 1)
            if is_adjoint:
                lib.gather_vector(plan, b, by_cell)
            else:
                lib.assemble(plan, None, LEFT_OUT, b, by_cell, 0)
