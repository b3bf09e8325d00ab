"""CG with PETSc's GAMG and with hypre's BoomerAMG, on the systems that benches/multigrid exports.

Usage: multigrid.py FOLDER WORKLOAD...

Each preconditioner runs with several settings, and the tables take its fastest.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray
from petsc4py import PETSc

COMM = MPI.COMM_WORLD
TOLERANCE, MOST_ITERATIONS = 1e-8, 1000
# A setting is run again until it has taken this long.
MOST_SAMPLES, ENOUGH_MS = 3, 1000.0

BOOMERAMG = "-pc_type hypre -pc_hypre_boomeramg_coarsen_type HMIS -pc_hypre_boomeramg_interp_type ext+i"
SETTINGS = [
    ("gamg", "-pc_type gamg"),
    (
        "gamg",
        "-pc_type gamg -pc_gamg_threshold 0.01 -pc_gamg_low_memory_threshold_filter",
    ),
    ("boomeramg", f"{BOOMERAMG} -pc_hypre_boomeramg_P_max 4"),
    (
        "boomeramg",
        f"{BOOMERAMG} -pc_hypre_boomeramg_P_max 4 -pc_hypre_boomeramg_agg_nl 1",
    ),
]


class System:
    """One rank's part of a matrix, with its block size and rigid motions, and a load."""

    def __init__(self, folder: Path, name: str) -> None:
        def read(array: str, dtype: type) -> NDArray[Any]:
            return np.fromfile(folder / f"{name}.{COMM.rank}.{array}", dtype)

        block_size, self.cells = map(int, read("header", np.int64))
        offsets, columns = read("offsets", np.int64), read("columns", np.int64)
        rows = len(offsets) - 1
        order = np.lexsort((columns, np.repeat(np.arange(rows), np.diff(offsets))))
        self.a = PETSc.Mat().createAIJ(
            size=((rows, None), (rows, None)),
            bsize=block_size,
            csr=(
                offsets.astype(PETSc.IntType),
                columns[order].astype(PETSc.IntType),
                read("values", np.float64)[order],
            ),
        )
        self.a.setOption(PETSc.Mat.Option.SPD, True)
        self.b = self.vector(read("load", np.float64))
        if block_size > 1:
            basis: list[PETSc.Vec] = []
            for motion in map(
                self.vector, read("motions", np.float64).reshape(-1, rows)
            ):
                for unit in basis * 2:
                    motion.axpy(-motion.dot(unit), unit)
                motion.normalize()
                basis.append(motion)
            self.a.setNearNullSpace(PETSc.NullSpace().create(vectors=basis))

    def vector(self, values: NDArray[np.float64]) -> PETSc.Vec:
        vector = self.a.createVecLeft()
        vector.array[:] = values
        return vector

    def solve(self, settings: str) -> tuple[float, float, int]:
        """The milliseconds of the set-up and of the solve, and the iterations."""
        options = PETSc.Options()
        options.clear()
        options.insertString(settings)
        solver, x = PETSc.KSP().create(), self.a.createVecRight()
        solver.setOperators(self.a)
        solver.setType("cg")
        solver.setNormType(PETSc.KSP.NormType.UNPRECONDITIONED)
        solver.setTolerances(rtol=TOLERANCE, max_it=MOST_ITERATIONS)
        solver.setFromOptions()
        times = []
        for phase in (solver.setUp, lambda: solver.solve(self.b, x)):
            COMM.Barrier()
            start = time.perf_counter()
            phase()
            times.append(COMM.allreduce(1e3 * (time.perf_counter() - start), MPI.MAX))
        iterations = solver.getIterationNumber()
        solver.destroy()
        if (self.b - self.a * x).norm() > 10 * TOLERANCE * self.b.norm():
            raise SystemExit(f"{settings} has not converged")
        return times[0], times[1], iterations


def main() -> None:
    for name in sys.argv[2:]:
        system = System(Path(sys.argv[1]), name)
        for implementation, settings in SETTINGS:
            samples = [system.solve(settings)]
            while (
                len(samples) < MOST_SAMPLES
                and sum(s[0] + s[1] for s in samples) < ENOUGH_MS
            ):
                samples.append(system.solve(settings))
            for k, phase in enumerate(("multigrid-setup", "multigrid-solve")):
                record = {
                    "workload": name,
                    "device": "host",
                    "ranks": COMM.size,
                    "threads": 1,
                    "phase": phase,
                    "implementation": implementation,
                    "variant": settings,
                    "ms": min(sample[k] for sample in samples),
                    "cells": system.cells,
                    "iterations": samples[0][2],
                }
                if COMM.rank == 0:
                    print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main()
