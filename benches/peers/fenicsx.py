"""DOLFINx from coordinates to the Laplace matrix, on exported workloads of tetrahedra.

Usage: fenicsx.py FOLDER WORKLOAD...

The file layout is that of assembly/export.rs, and the formulas are those of assembly/check.rs.
"""

import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, la, mesh
from mpi4py import MPI
from numpy.typing import NDArray

COMM = MPI.COMM_WORLD
FEWEST_SAMPLES, MOST_SAMPLES, ENOUGH_MS = 3, 15, 300.0
ENERGY_TOLERANCE = 1e-10


@dataclass
class Workload:
    """One rank's part of a workload."""

    global_cells: int
    energy: float
    cells: NDArray[np.int64]
    coordinates: NDArray[np.float64]


def read_workload(path: Path) -> Workload:
    with path.open("rb") as file:
        header = np.fromfile(file, np.int64, 8)
        cells, _, _, _, coordinates = (
            np.fromfile(file, np.int64, np.fromfile(file, np.int64, 1)[0])
            for _ in range(5)
        )
    return Workload(
        global_cells=int(header[1]),
        energy=float(header.view(np.float64)[7]),
        cells=cells.reshape(-1, 4),
        coordinates=coordinates.view(np.float64).reshape(-1, 3),
    )


def probe(ids: NDArray[np.int64]) -> NDArray[np.float64]:
    """The entries of the vector that the matrix is applied to."""
    product = (ids.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(
        1 + (product ^ (product >> np.uint64(32))) % np.uint64(1024), np.float64
    )


def median_ms(run: Callable[[], None]) -> float:
    """The median time of `run` on the slowest rank, by the rule of assembly/stopwatch.rs."""
    run()
    samples: list[float] = []
    while len(samples) < FEWEST_SAMPLES or (
        len(samples) < MOST_SAMPLES and sum(samples) < ENOUGH_MS
    ):
        COMM.barrier()
        start = MPI.Wtime()
        run()
        samples.append(COMM.allreduce(1e3 * (MPI.Wtime() - start), MPI.MAX))
    return sorted(samples)[len(samples) // 2]


def energy(matrix: la.MatrixCSR, space: fem.FunctionSpace) -> float:
    """The probe's energy, with DOLFINx's renumbering of the nodes undone."""
    geometry = space.mesh.geometry
    x, y = la.vector(matrix.index_map(1)), la.vector(matrix.index_map(0))
    x.array[space.dofmap.list] = probe(geometry.input_global_indices)[
        geometry.dofmaps[0]
    ]
    matrix.mult(x, y)
    rows = matrix.index_map(0).size_local
    return float(COMM.allreduce(np.sum(x.array[:rows] * y.array[:rows])))


def time_laplace(workload: Workload) -> float:
    geometry = basix.ufl.element("Lagrange", "tetrahedron", 1, shape=(3,))
    domain = mesh.create_mesh(
        COMM, workload.cells, ufl.Mesh(geometry), workload.coordinates
    )
    space = fem.functionspace(domain, ("Lagrange", 1))
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    form = fem.form(
        ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx,
        jit_options={"cffi_extra_compile_args": ["-O3", "-march=native"]},
    )
    matrix = fem.create_matrix(form)

    def assemble() -> None:
        matrix.set_value(0.0)
        fem.assemble_matrix(matrix, form)
        matrix.scatter_reverse()

    ms = median_ms(assemble)
    found = energy(matrix, space)
    if not math.isclose(found, workload.energy, rel_tol=ENERGY_TOLERANCE):
        sys.exit(f"DOLFINx's matrix gives the energy {found}, not {workload.energy}")
    return ms


def main(folder: str, *names: str) -> None:
    for name in names:
        workload = read_workload(Path(folder) / f"{name}.{COMM.rank}")
        record = {
            "workload": name,
            "device": "host",
            "ranks": COMM.size,
            "threads": 1,
            "phase": "fused",
            "implementation": "dolfinx",
            "ms": time_laplace(workload),
            "variant": "assemble_matrix into MatrixCSR",
            "cells": workload.global_cells,
        }
        if COMM.rank == 0:
            print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
