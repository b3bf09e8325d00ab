"""Times PᵀAP with PETSc or cuSPARSE, on matrices that the benchmark `products` has exported.

usage: products.py petsc|cusparse FOLDER
"""

from __future__ import annotations

import ctypes
import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

REPEATS = 3

Csr = tuple[Any, Any, Any]


class Problem:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.summary = json.loads((folder / "summary.json").read_text())
        rows, coarse_rows = self.summary["rows"], self.summary["coarse_rows"]
        self.shapes = {"a": (rows, rows), "p": (rows, coarse_rows)}

    def read(self, name: str) -> Csr:
        """Offsets, columns and values."""
        offsets = np.fromfile(self.folder / f"{name}.offsets", np.uint64).astype(
            np.int32
        )
        columns = np.fromfile(self.folder / f"{name}.columns", np.int32)
        return offsets, columns, np.fromfile(self.folder / f"{name}.values", np.float64)

    def time(self, library: str, what: str, work: Callable[[], Any]) -> Any:
        """Prints the fastest of a few runs after a warm-up, and returns the last result."""
        result, least, least_cpu = work(), math.inf, math.inf
        for _ in range(REPEATS):
            del result
            cpu_start, start = time.process_time(), time.perf_counter()
            result = work()
            least = min(least, time.perf_counter() - start)
            least_cpu = min(least_cpu, time.process_time() - cpu_start)
        line = {
            "implementation": library,
            "phase": f"galerkin-{what}",
            "ms": 1e3 * least,
            "cpu_ms": 1e3 * least_cpu,
        }
        print(json.dumps(self.summary["setting"] | line), flush=True)
        return result

    def check(self, norm: float) -> None:
        if not math.isclose(norm, self.summary["norm"], rel_tol=1e-10):
            raise SystemExit(
                f"the products differ: norms of {norm} and {self.summary['norm']}"
            )


def petsc(problem: Problem) -> None:
    """`MatPtAP` with its default algorithm and with its fastest. As in GAMG, the matrices know their block sizes."""
    from petsc4py import PETSc

    fine, coarse = problem.summary["block_sizes"]
    a = PETSc.Mat().createAIJ(problem.shapes["a"], fine, csr=problem.read("a"))
    p = PETSc.Mat().createAIJ(
        problem.shapes["p"], (fine, coarse), csr=problem.read("p")
    )
    for algorithm in ("scalable", "rap"):
        PETSc.Options()["matptap_via"] = algorithm
        c = problem.time(f"petsc-{algorithm}", "first", lambda: a.ptap(p))
        problem.time(f"petsc-{algorithm}", "repeated", lambda c=c: a.ptap(p, result=c))  # type: ignore[misc]
        problem.check(c.norm())


def cusparse(problem: Problem) -> None:
    """Two calls of `cusparseSpGEMM`, which CuPy's `@` is. Pᵀ is formed only the first time."""
    import cupy
    from cupyx.scipy.sparse import csr_matrix

    def upload(name: str) -> Any:
        arrays = tuple(cupy.asarray(array) for array in reversed(problem.read(name)))
        return csr_matrix(arrays, shape=problem.shapes[name])

    def finished(result: Any = None) -> Any:
        cupy.cuda.Device().synchronize()
        return result

    a, p = upload("a"), upload("p")
    c = problem.time("spgemm", "first", lambda: finished(p.T.tocsr() @ (a @ p)))
    r = p.T.tocsr()
    problem.time("spgemm", "repeated", lambda: finished(r @ (a @ p)))
    problem.check(float(cupy.linalg.norm(c.data)))

    ap = a @ p
    cupy.get_default_memory_pool().free_all_blocks()
    try:
        steps = [Reuse(a, p, ap), Reuse(r, ap, c)]
    except (MemoryError, RuntimeError) as error:
        print(f"products.py: leaving out SpGEMMreuse: {error}", file=sys.stderr)
        return

    def refill() -> None:
        for step in steps:
            step()
        finished()

    c.data.fill(0)
    problem.time("spgemm-reuse", "repeated", refill)
    problem.check(float(cupy.linalg.norm(c.data)))


class Reuse:
    """`cusparseSpGEMMreuse`, which refills a product on a known pattern. CuPy does not wrap it."""

    DOUBLE, INT32 = 1, 2

    def __init__(self, a: Any, b: Any, c: Any) -> None:
        import cupy

        self.library = ctypes.CDLL("libcusparse.so.12")
        self.plan, self.scratch = ctypes.c_void_p(), list[Any]()
        self.call("SpGEMM_createDescr", ctypes.byref(self.plan))
        self.start = (ctypes.c_void_p(cupy.cuda.device.get_cusparse_handle()), 0, 0)
        self.matrices = [
            self.describe(a, a.nnz),
            self.describe(b, b.nnz),
            self.describe(c, 0),
        ]
        self.prepare("workEstimation", 1)
        self.prepare("nnz", 3)
        self.call("CsrSetPointers", self.matrices[2], *self.pointers(c))
        self.prepare("copy", 1)

    def __call__(self) -> None:
        one, zero = (ctypes.byref(ctypes.c_double(value)) for value in (1, 0))
        a, b, c = self.matrices
        self.call(
            "SpGEMMreuse_compute",
            *self.start,
            one,
            a,
            b,
            zero,
            c,
            self.DOUBLE,
            0,
            self.plan,
        )

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.library, f"cusparse{name}")(*arguments):
            raise RuntimeError(f"cusparse{name} gives status {status}")

    @staticmethod
    def pointers(matrix: Any) -> list[ctypes.c_void_p]:
        return [
            ctypes.c_void_p(x.data.ptr)
            for x in (matrix.indptr, matrix.indices, matrix.data)
        ]

    def describe(self, matrix: Any, entries: int) -> ctypes.c_void_p:
        handle, sizes = ctypes.c_void_p(), map(ctypes.c_int64, (*matrix.shape, entries))
        types = (self.INT32, self.INT32, 0, self.DOUBLE)
        self.call(
            "CreateCsr", ctypes.byref(handle), *sizes, *self.pointers(matrix), *types
        )
        return handle

    def prepare(self, stage: str, buffers: int) -> None:
        """Calls a stage twice: for the sizes of its buffers, and with them."""
        import cupy

        sizes = [ctypes.c_size_t() for _ in range(buffers)]

        def run(addresses: list[int]) -> None:
            pairs = zip(
                map(ctypes.byref, sizes), map(ctypes.c_void_p, addresses), strict=True
            )
            scratch = [argument for pair in pairs for argument in pair]
            self.call(
                f"SpGEMMreuse_{stage}",
                *self.start,
                *self.matrices,
                0,
                self.plan,
                *scratch,
            )

        run([0] * buffers)
        self.scratch += [cupy.cuda.alloc(size.value) for size in sizes]
        run([memory.ptr for memory in self.scratch[-buffers:]])


if __name__ == "__main__":
    peers = {"petsc": petsc, "cusparse": cusparse}
    if len(sys.argv) != 3 or sys.argv[1] not in peers:
        raise SystemExit(__doc__)
    peers[sys.argv[1]](Problem(Path(sys.argv[2])))
