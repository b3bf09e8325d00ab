"""Which rank holds which id."""

import ctypes
import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._array import span_of
from ._c import Handle, lib
from ._call import host_ids
from ._comm import Comm, collective, comm_of


class Map:
    """This rank's ids, in any order. An id's position among them is its local index. Collective.

    `len` gives their number. `comm` is an mpi4py communicator, and by default one rank.

    Attributes:
        global_length: the number of ids on all ranks.
    """

    def __init__(self, ids: Any, *, comm: Any = None) -> None:
        ranks = comm_of(comm)
        with ranks.together():
            given = host_ids(ids, "ids")
            self._adopt(Handle("map", lib.map_from_ids, ranks.handle, span_of(given)), ranks)

    @classmethod
    def uniform(cls, global_length: int, *, comm: Any = None) -> "Map":
        """The ids below `global_length` in rank order, in parts that differ by at most one. Collective."""
        ranks = comm_of(comm)
        with ranks.together():
            return cls._made(ranks, lib.map_uniform, ranks.handle, operator.index(global_length))

    @classmethod
    def contiguous(cls, length: int, *, comm: Any = None) -> "Map":
        """Consecutive ids from zero in rank order, `length` of them on this rank. Collective."""
        ranks = comm_of(comm)
        with ranks.together():
            return cls._made(ranks, lib.map_contiguous, ranks.handle, operator.index(length))

    @classmethod
    def _made(cls, comm: Comm, *call: Any) -> "Map":
        made = cls.__new__(cls)
        made._adopt(Handle("map", *call), comm)
        return made

    def _adopt(self, handle: Handle, comm: Comm) -> None:
        length, global_length = ctypes.c_int64(), ctypes.c_int64()
        lib.map_length(handle, ctypes.byref(length), ctypes.byref(global_length))
        self._handle, self._comm, self._length, self.global_length = handle, comm, length.value, global_length.value

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        return f"<Map with {len(self)} of {self.global_length} ids>"

    @functools.cached_property
    def ids(self) -> NDArray[np.int64]:
        """This rank's ids, by local index."""
        ids = np.empty(len(self), np.int64)
        lib.map_ids(self._handle, span_of(ids))
        ids.flags.writeable = False
        return ids

    def find(self, ids: Any) -> NDArray[np.int64]:
        """The local index of each id, or -1 if this rank does not hold it."""
        return self._translate(lib.map_find, ids)

    @collective
    def renumber(self, ids: Any) -> NDArray[np.int64]:
        """The numbers of any rank's ids when they are counted rank after rank, as PETSc does. Collective."""
        return self._translate(lib.map_renumber, ids)

    def _translate(self, function: Any, ids: Any) -> NDArray[np.int64]:
        given = host_ids(ids, "ids")
        found = np.empty(given.shape, np.int64)
        function(self._handle, span_of(given), span_of(found))
        return found


def expect(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"`{name}` must be a sparsemble.{kind.__name__}, not {type(value).__name__}")
