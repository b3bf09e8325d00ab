"""The caller's cells, and the values that go with them."""

import math
from typing import Any

import numpy as np

from ._array import span_of
from ._c import Cells, Span
from ._call import INT64, Call, check_cast, gpu_of, id_type, tensor_of
from ._dlpack import Tensor

Shape = tuple[int, ...]


def _is_list_of_arrays(items: Any) -> bool:
    if not isinstance(items, (list, tuple)) or not items:
        return False
    return bool(getattr(items[0], "shape", hasattr(items[0], "__dlpack__")))


def blocks_of(arrays: Any, name: str) -> list[Tensor]:
    """One array, or a list of them. A list of numbers, or of lists of one length, is one array."""
    if isinstance(arrays, (list, tuple)) and (_is_list_of_arrays(arrays) or len(set(map(np.shape, arrays))) > 1):
        return [tensor_of(array, name) for array in arrays]
    return [tensor_of(arrays, name)]


def read_blocks(call: Call, blocks: list[Tensor], dtype: np.dtype[Any]) -> Span:
    return call.read(blocks[0], dtype) if len(blocks) == 1 else call.join(blocks, dtype)


class CellSet:
    """The arguments that describe one set of cells, checked against each other."""

    def __init__(self, cells: Any, columns: Any, ids: Any) -> None:
        self.rows = _lists(cells, "cells")
        self.is_list = len(self.rows) > 1 or _is_list_of_arrays(cells)
        self.columns = None if columns is None else _lists(columns, "columns")
        counts = [block.shape[:-1] for block in self.rows]
        if self.columns and [block.shape[:-1] for block in self.columns] != counts:
            shapes = [[block.shape for block in side] for side in (self.columns, self.rows)]
            raise ValueError(f"`columns` has the shapes {shapes[0]}, but must have the cells of {shapes[1]}")
        self.ids = None if ids is None else blocks_of(ids, "ids")
        self.gpu = next((gpu for gpu in map(gpu_of, self.rows) if gpu is not None), None)
        self.vector_shapes = [block.shape for block in self.rows]
        self.matrix_shapes = [
            row.shape + column.shape[-1:] for row, column in zip(self.rows, self.columns or self.rows)
        ]

    def describe(self, call: Call) -> Cells:
        cells = Cells()
        cells.size, cells.unknowns, cells.offsets = _describe(call, self.rows, "cells")
        if self.columns:
            cells.column_size, cells.columns, cells.column_offsets = _describe(call, self.columns, "columns")
        if self.ids:
            cells.ids = read_blocks(call, self.ids, id_type(self.ids, "ids"))
        return cells


def _lists(cells: Any, name: str) -> list[Tensor]:
    blocks = blocks_of(cells, name)
    # In a list, an array of one dimension is one cell.
    dimensions = (1, 2) if len(blocks) > 1 or _is_list_of_arrays(cells) else (2,)
    for block in blocks:
        if block.ndim not in dimensions:
            raise ValueError(f"`{name}` has the shape {block.shape}, but must have (cells, unknowns of a cell)")
    return blocks


def _describe(call: Call, blocks: list[Tensor], name: str) -> tuple[int, Span, Span]:
    """The size of the cells if they have one, their ids, and otherwise their offsets."""
    ids, sizes = read_blocks(call, blocks, id_type(blocks, name)), [block.shape[-1] for block in blocks]
    if min(sizes) == max(sizes) > 0:
        return sizes[0], ids, Span()
    counts = [math.prod(block.shape[:-1]) for block in blocks]
    offsets = np.cumsum(np.repeat([0, *sizes], [1, *counts]), dtype=INT64)
    call.keep(offsets)
    return 0, ids, span_of(offsets)


def cell_values(values: Any, shapes: list[Shape], dtype: np.dtype[Any], name: str) -> list[Tensor]:
    """The blocks of values for cells of these shapes. They may also come as one flat array."""
    blocks = blocks_of(values, name)
    found = [block.shape for block in blocks]
    if found != shapes and found not in _other_forms(shapes):
        given, wanted = (side[0] if len(side) == 1 else side[:8] for side in (found, shapes))
        raise ValueError(f"`{name}` has the shape {given}, but these cells need {wanted}")
    for block in blocks:
        if block.dtype != dtype:
            check_cast(block, dtype, name)
            if block.dtype.kind in "fc" and not np.can_cast(block.dtype, dtype):
                raise TypeError(f"`{name}` holds {block.dtype}, which would lose digits as {dtype}; convert it first")
    return blocks


def _other_forms(shapes: list[Shape]) -> list[list[Shape]]:
    """All values in a row; and equal cells as one array or as a list, whichever way they were given."""
    forms: list[list[Shape]] = [[(sum(map(math.prod, shapes)),)]]
    if len(set(shapes)) == 1:
        forms.append([(len(shapes), *shapes[0])] if len(shapes) > 1 else [shapes[0][1:]] * shapes[0][0])
    return forms
