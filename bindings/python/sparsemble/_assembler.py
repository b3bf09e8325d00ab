"""The assembler."""

import ctypes
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._array import Array, allocate
from ._c import CONSTANTS, ITEMS, LEFT_OUT, Cells, Handle, Rows, Span, lib, scalar_type
from ._call import Call, tensor_of, value_type
from ._cells import CellSet, Shape, blocks_of, cell_values, read_blocks
from ._comm import Comm, collective, comm_of
from ._device import Device, device_of, name_of
from ._map import Map, expect
from ._matrix import Matrix, pattern_of
from ._vector import Vector, as_vector

Target = Matrix | Vector | tuple[Matrix, Vector]
_ADD = CONSTANTS["ADD"]


class Assembler:
    """The pattern of a set of cells, and the plan that fills it without searching. Collective.

    An entry takes its contributions in order of cell id, so the values have the same bits on any
    ranks and threads, on the host or a GPU.

    Args:
        cells: this rank's cells, as integers of shape (cells, k); or a list of such arrays for
            cells of several sizes. A cell may name any rank's ids, and -1 leaves one out.
        comm: an mpi4py communicator; by default that of the other arguments, or one rank.
        device: a `Device` or its name; by default where `cells` is.
        size: the rows are the ids below this, split evenly among the ranks. With `columns` it may
            be a pair. By default one rank has all ids up to the greatest, and among several ranks
            an id goes to the lowest that names it.
        ids: an id for each cell; by default they are numbered in rank order.
        columns: for rectangular cells, the ids of their columns, in the form of `cells`.
        row_map, domain_map: who owns the rows and the columns, in place of `size`.
        pattern: a matrix that has all of the cells' entries, to plan for in place of a new pattern.

    Attributes:
        row_map, domain_map, device: those of its matrices.
    """

    def __init__(
        self,
        cells: Any,
        *,
        comm: Any = None,
        device: object = None,
        size: int | tuple[int, int] | None = None,
        ids: Any = None,
        columns: Any = None,
        row_map: Map | None = None,
        domain_map: Map | None = None,
        pattern: Matrix | None = None,
    ) -> None:
        ranks = _ranks_of(comm, device, row_map, pattern)
        with ranks.together():
            given = CellSet(cells, columns, ids)
            if pattern is not None:
                expect("pattern", pattern, Matrix)
                if any(option is not None for option in (size, row_map, domain_map)):
                    raise ValueError("`pattern` has its own maps; leave out `size`, `row_map` and `domain_map`")
                with Call(pattern.device) as call:
                    lists = ctypes.byref(given.describe(call))
                    handle = Handle("assembler", lib.assembler_for_matrix, pattern._handle, lists)
                self._adopt(handle, given, pattern.device, ranks)
                return
            on = device_of(device or name_of(given.gpu), ranks)
            maps = _maps_of(size, row_map, domain_map, ranks)
            with Call(on) as call:
                self._plan(given, given.describe(call), on, maps, ranks)

    def _plan(self, given: CellSet, lists: Cells, on: Device, maps: Sequence[Map | None], ranks: Comm) -> None:
        handles = [None if map is None else map._handle for map in maps]
        self._adopt(
            Handle("assembler", lib.assembler_create, on._handle, ctypes.byref(lists), *handles), given, on, ranks
        )
        if ranks.size == 1 and maps[0] is None and (_has_gaps(self.row_map) or _has_gaps(self.domain_map)):
            # One rank's arrays are indexed by id. Looking for the greatest first would slow every other mesh.
            ends = [int(map.ids[-1]) + 1 if len(map) else 0 for map in (self.row_map, self.domain_map)]
            if max(ends) >= 2**31:
                raise ValueError(f"arrays by id would have {max(ends)} rows; give `row_map=Map(numpy.unique(cells))`")
            del self._handle
            self._plan(given, lists, on, [Map.uniform(end) for end in ends], ranks)

    def _adopt(self, handle: Handle, given: CellSet, device: Device, ranks: Comm) -> None:
        self._handle, self._comm, self.device = device._hold(handle), ranks, device
        self._matrix_shapes, self._vector_shapes, self._is_list = (
            given.matrix_shapes,
            given.vector_shapes,
            given.is_list,
        )
        self.row_map, self.domain_map = self._map("ROW_MAP"), self._map("DOMAIN_MAP")

    def _map(self, role: str) -> Map:
        return Map._made(self._comm, lib.assembler_map, self._handle, CONSTANTS[role])

    @classmethod
    def on_maps(
        cls,
        sets: Sequence[Any],
        row_map: Map,
        domain_map: Map | None = None,
        *,
        device: object = None,
        ids: Sequence[Any] | None = None,
        columns: Sequence[Any] | None = None,
    ) -> list["Assembler"]:
        """An assembler for each set of cells, all on the pattern of their union. Collective.

        This is for a pattern that changes, as with a mesh and this step's contact pairs: the vectors
        on the maps stay valid. `ids` and `columns` have an item, or None, for each set.
        """
        ranks = _ranks_of(None, device, row_map)
        with ranks.together():
            expect("row_map", row_map, Map)
            maps = [None if map is None else map._handle for map in _maps_of(None, row_map, domain_map, ranks)]
            nothing = [None] * len(sets)
            given = [CellSet(*set) for set in zip(sets, columns or nothing, ids or nothing, strict=True)]
            on = device_of(device or name_of(given[0].gpu if given else None), ranks)
            places = (ctypes.c_void_p * len(given))()
            with Call(on) as call:
                lists = (Cells * len(given))(*(set.describe(call) for set in given))
                lib.assembler_create_sets(on._handle, len(given), lists, *maps, places)
        assemblers = [cls.__new__(cls) for _ in given]
        for assembler, place, set in zip(assemblers, places, given):
            handle = Handle("assembler")
            handle._as_parameter_.value = place
            assembler._adopt(handle, set, on, ranks)
        return assemblers

    @collective
    def matrix(self, matrices: Any = None, *, dtype: DTypeLike | None = None) -> Matrix:
        """A new matrix: zeros, or the sum of `matrices[cell, row, column]`, whose type it takes. Collective."""
        scalar, blocks = _type_of(matrices, dtype, "matrices")
        a = Matrix._made(self, self.device, scalar, lib.assembler_matrix, self._handle, ITEMS[scalar])
        if blocks:
            self.assemble(a, blocks)
        return a

    @collective
    def vector(self, vectors: Any = None, *, dtype: DTypeLike | None = None) -> Vector:
        """A new vector: zeros, or the sum of `vectors[cell, row]`, whose type it takes. Collective."""
        scalar, blocks = _type_of(vectors, dtype, "vectors")
        b = Vector._made(self.row_map, self.device, 1, lib.assembler_vector, self._handle, ITEMS[scalar])
        if blocks:
            self.assemble(b, blocks)
        return b

    @collective
    def assemble(self, target: Target, values: Any, *, add: bool = False) -> None:
        """Overwrites a matrix or a vector with the sums of the cells' values, or adds them. Collective.

        `assemble((a, b), (matrices, vectors))` fills both in one pass. The values may be on either
        side, and are fastest on the device. A list of them is joined first; one flat array is not.
        """
        a, b = _split(target)
        if a is not None and b is not None and not (isinstance(values, (tuple, list)) and len(values) == 2):
            raise TypeError("a matrix and a vector need a pair of values: (matrices, vectors)")
        matrices, vectors = (values, values) if a is None or b is None else values
        with Call(self.device) as call:
            lib.assemble(
                self._handle,
                *_operands(call, a, matrices, self._matrix_shapes, "matrices"),
                *_operands(call, b, vectors, self._vector_shapes, "vectors"),
                _ADD if add else 0,
            )

    @collective
    def assemble_cuda(self, target: Target, source: str, *arguments: Any, add: bool = False) -> None:
        """As `assemble`, with a CUDA function that is compiled in, so that no cell matrix is stored. Collective.

        `source` sees sparsemble.cuh and the type `Scalar`, and defines these two:

            struct Arguments { const double *lengths; double conductivity; };
            __device__ int cell_row(const Arguments &args, sparsemble::Offset cell, int row, Scalar *values, Scalar &load);

        The function writes one row of a cell's matrix and vector, and returns zero or fails the cell.
        `arguments` are the struct's fields. An array is a pointer to its contiguous items, a `float`
        a double, an `int` a long long, and a NumPy scalar of its own type.
        """
        handles = [None if part is None else part._handle for part in _split(target)]
        if self.device.gpu is None:
            raise ValueError('a CUDA function needs an assembler on a GPU; make it with device="cuda"')
        with Call(self.device) as call:
            fields = [_field(call, argument) for argument in arguments]
            layout = np.dtype([("", field.dtype) for field in fields], align=True)
            packed = np.zeros((), layout)
            packed[()] = tuple(fields)
            lib.assemble_cuda(self._handle, *handles, source.encode(), packed.tobytes(), layout.itemsize, _ADD * add)

    @collective
    def gather(self, source: Matrix | Vector | Any) -> Array | list[Array]:
        """The adjoint of `assemble`: for each cell's value, the entry that it goes to. Collective.

        `source` is a matrix, a vector, or an array of this rank's part of one. The result is on the
        device, in the form of the values, and zero where a cell leaves an id out.
        """
        with Call(self.device) as call:
            if isinstance(source, Matrix):
                shapes, function, flags = self._matrix_shapes, lib.gather_matrix, [0]
            else:
                source = as_vector(call, source, self.row_map, value_type([tensor_of(source, "source")]), "source")
                shapes, function, flags = self._vector_shapes, lib.gather_vector, []
            whole = allocate(self.device, (sum(map(math.prod, shapes)),), source.dtype)
            function(self._handle, source._handle, whole._span, *flags)
        blocks = whole._split(shapes)
        return blocks if self._is_list else blocks[0]

    def _pattern(self) -> tuple[Array, Array]:
        rows = Rows()
        lib.assembler_rows(self._handle, ctypes.byref(rows))
        return pattern_of(self._handle, rows, self.device)


def _ranks_of(comm: Any, *others: object) -> Comm:
    """The one communicator of the arguments."""
    found = [other._comm for other in others if isinstance(other, (Device, Map, Matrix))]
    ranks = found[0] if found and comm is None else comm_of(comm)
    if any(other is not ranks for other in found):
        error = ValueError("the arguments have different communicators; give `comm` to the Device and the Map too")
        ranks.share(error)
        raise error
    return ranks


def _maps_of(size: Any, row_map: Map | None, domain_map: Map | None, ranks: Comm) -> list[Map | None]:
    if size is None:
        for name, map in (("row_map", row_map), ("domain_map", domain_map)):
            if map is not None:
                expect(name, map, Map)
        return [row_map, domain_map]
    if row_map is not None or domain_map is not None:
        raise ValueError("give either `size` or maps, and not both")
    if isinstance(size, (tuple, list)):
        height, width = size
        return [Map.uniform(height, comm=ranks), Map.uniform(width, comm=ranks)]
    return [Map.uniform(operator.index(size), comm=ranks), None]


def _has_gaps(ascending: Map) -> bool:
    last = len(ascending) - 1
    return last >= 0 and bool(ascending.find(last) != last)


def _type_of(values: Any, dtype: DTypeLike | None, name: str) -> tuple[np.dtype[Any], list[Any]]:
    blocks = [] if values is None else blocks_of(values, name)
    return value_type(blocks) if blocks and dtype is None else scalar_type(dtype), blocks


def _split(target: Any) -> tuple[Matrix | None, Vector | None]:
    if isinstance(target, Matrix):
        return target, None
    if isinstance(target, Vector):
        return None, target
    if isinstance(target, (tuple, list)) and list(map(type, target)) == [Matrix, Vector]:
        return target[0], target[1]
    raise TypeError(f"`target` must be a Matrix, a Vector or a pair of those, not {type(target).__name__}")


def _operands(
    call: Call, target: Matrix | Vector | None, values: Any, shapes: list[Shape], name: str
) -> tuple[Handle | None, Span]:
    if target is None:
        return None, LEFT_OUT
    return target._handle, read_blocks(call, cell_values(values, shapes, target.dtype, name), target.dtype)


def _field(call: Call, argument: Any) -> Any:
    """One field of a CUDA function's `Arguments`, as a NumPy scalar."""
    if isinstance(argument, (int, float, complex, np.number)):
        return np.asarray(argument)[()]
    tensor = tensor_of(argument, "arguments")
    if tensor.dtype not in ITEMS:
        raise TypeError(f"an argument holds {tensor.dtype}, but must hold integers or values of 32 bits or more")
    return np.uint64(call.read_on_device(tensor, tensor.dtype).data or 0)
