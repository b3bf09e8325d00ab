"""Groups of ranks, and how one rank's exception reaches the others."""

import contextlib
import ctypes
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from ._c import CONSTANTS, Handle, lib
from ._errors import Error, PlatformError

Method = TypeVar("Method", bound=Callable[..., Any])


class Comm:
    """The library's duplicate of an mpi4py communicator, or one rank without MPI."""

    def __init__(self, mpi: Any = None) -> None:
        self.mpi = mpi
        if mpi is None:
            self.handle = Handle("comm", lib.comm_serial)
        else:
            self.handle = Handle("comm", lib.comm_from_fortran, mpi.py2f())
        size = ctypes.c_int()
        lib.comm_rank(self.handle, None, ctypes.byref(size))
        self.size = size.value

    def share(self, error: BaseException) -> None:
        """Makes the collective call that the other ranks are in, or come to next, fail with `error`."""
        if self.size > 1 and not getattr(error, "is_shared", False):
            status = CONSTANTS["OUT_OF_MEMORY" if isinstance(error, MemoryError) else "INVALID_INPUT"]
            with contextlib.suppress(Error):
                lib.comm_agree(self.handle, status, f"{type(error).__name__}: {error}".encode(errors="replace"))
            vars(error)["is_shared"] = True

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.share(error)
            raise
        if self.size > 1:
            lib.comm_agree(self.handle, CONSTANTS["OK"], None)


SERIAL = Comm()


def comm_of(mpi: Any) -> Comm:
    """The one duplicate of an mpi4py communicator. Collective the first time."""
    if mpi is None or isinstance(mpi, Comm):
        return mpi or SERIAL
    MPI = sys.modules.get("mpi4py.MPI")
    if MPI is None or not isinstance(mpi, MPI.Intracomm):
        raise TypeError(f"`comm` must be an intracommunicator of mpi4py, not {type(mpi).__name__}")
    if not MPI.Is_initialized() or MPI.Is_finalized():
        raise PlatformError("MPI is not running")
    if mpi == MPI.COMM_NULL:
        raise ValueError("`comm` is COMM_NULL; only the ranks of a communicator may use it")
    if mpi.Get_size() == 1:
        return SERIAL
    _check_library(MPI.Get_library_version())
    comm: Comm | None = mpi.Get_attr(_attribute_key(MPI))
    if comm is None:
        comm = Comm(mpi)
        mpi.Set_attr(_attribute_key(MPI), comm)
        _abort_on_uncaught_exceptions(MPI)
    return comm


def _check_library(theirs: str) -> None:
    """A communicator means nothing to another MPI, which would crash on it."""
    cure = 'install sparsemble with SPARSEMBLE_BUILD="--features mpi", and with the mpicc of mpi4py\'s MPI on the PATH'
    linked = lib.mpi_library()
    if linked is None:
        raise PlatformError(f"sparsemble was built without MPI; {cure}")
    ours, theirs = (" ".join(text.replace("\0", " ").split()) for text in (linked.decode(), theirs))
    if ours != theirs:
        raise PlatformError(f'mpi4py uses "{theirs[:80]}", but sparsemble was built against "{ours[:80]}"; {cure}')


@functools.cache
def _attribute_key(MPI: Any) -> Any:
    return MPI.Comm.Create_keyval()


@functools.cache
def _abort_on_uncaught_exceptions(MPI: Any) -> None:
    """A rank that dies would wait in MPI_Finalize, for ranks that wait for it."""
    report = sys.excepthook

    def report_and_abort(*exception: Any) -> None:
        report(*exception)
        if not sys.flags.inspect and not hasattr(sys, "ps1") and not MPI.Is_finalized():
            sys.stdout.flush()
            sys.stderr.flush()
            MPI.COMM_WORLD.Abort(1)

    sys.excepthook = report_and_abort


def together(comm: Any) -> contextlib.AbstractContextManager[None]:
    """A `with` block that raises on all ranks of an mpi4py communicator if it does on one. Collective.

    The other ranks get an `InputError` with the message: in their next collective call on
    sparsemble's objects of `comm`, or else at the end of the block.
    """
    return comm_of(comm).together()


def collective(method: Method) -> Method:
    """Marks a method of an object with a `_comm`. What it raises on one rank, it raises on all."""

    @functools.wraps(method)
    def shared(self: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return method(self, *arguments, **options)
        except BaseException as error:
            self._comm.share(error)
            raise

    return cast(Method, shared)
