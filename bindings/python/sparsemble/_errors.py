"""The exceptions that the library's failures become."""


class Error(Exception):
    """A failure of the library. `is_shared` says whether every rank has it, so that all can recover."""

    is_shared = False


class InputError(Error, ValueError):
    """Arguments that break a call's contract. `entry` is the row and column of a value without an entry."""

    entry: tuple[int, int] | None = None


class CellError(Error, ValueError):
    """A CUDA function refused the cell with the id `cell`."""

    cell = -1


class ConvergenceError(Error, ArithmeticError):
    """A solver ran out of iterations, stalled, or met a matrix that its method cannot solve."""

    is_breakdown = False


class OutOfMemoryError(Error, MemoryError):
    """The host or the GPU has too little memory."""


class PlatformError(Error, RuntimeError):
    """MPI, the GPU or its compiler is absent or failed."""


def exception_of(status: str, message: str, is_shared: bool, entry: tuple[int, int], cell: int) -> Error:
    """The exception for the status of this name in sparsemble.h."""
    error: Error
    if status in ("INVALID_INPUT", "MISSING_ENTRY", "UNOWNED", "OVERFLOW", "COMPILE_FAILED"):
        error = InputError(message)
        error.entry = entry if status == "MISSING_ENTRY" else None
    elif status == "CELL_FAILED":
        error = CellError(message)
        error.cell = cell
    elif status in ("NOT_CONVERGED", "BREAKDOWN"):
        error = ConvergenceError(message)
        error.is_breakdown = status == "BREAKDOWN"
    else:
        error = OutOfMemoryError(message) if status == "OUT_OF_MEMORY" else PlatformError(message)
    error.is_shared = is_shared
    return error
