"""DOLFINx from coordinates to finished values, on exported workloads of tetrahedra.

Usage: fenicsx.py FOLDER WORKLOAD...

First-order workloads get the Laplace matrix, checked by the formulas of assembly/check.rs.
Second-order ones get the forms of assembly/forms.rs, on one rank. The file layout is that of
assembly/export.rs.
"""

import json
import math
import sys
from collections.abc import Callable, Iterator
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
JIT_OPTIONS = {"cffi_extra_compile_args": ["-O3", "-march=native"]}

# The components of each second-order workload, and the constants of assembly/forms.rs.
SECOND_ORDER = {"tet10": 1, "tet10-elastic": 3}
LAME = 1 / 3
LAMBDA, MU, STRETCH = 2.0, 1.0, 1.25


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
        cells, starts, _, _, coordinates = (
            np.fromfile(file, np.int64, np.fromfile(file, np.int64, 1)[0])
            for _ in range(5)
        )
    return Workload(
        global_cells=int(header[1]),
        energy=float(header.view(np.float64)[7]),
        cells=cells.reshape(len(starts) - 1, -1),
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


def make_mesh(cells: NDArray[np.int64], coordinates: NDArray[np.float64]) -> mesh.Mesh:
    geometry = basix.ufl.element("Lagrange", "tetrahedron", 1, shape=(3,))
    return mesh.create_mesh(COMM, cells, ufl.Mesh(geometry), coordinates)


def time_form(bilinear: ufl.Form, x: NDArray[np.float64], energy: float) -> float:
    """The time to assemble a matrix, which must give `x` this energy."""
    form = fem.form(bilinear, jit_options=JIT_OPTIONS)
    matrix = fem.create_matrix(form)

    def assemble() -> None:
        matrix.set_value(0.0)
        fem.assemble_matrix(matrix, form)
        matrix.scatter_reverse()

    ms = median_ms(assemble)
    block = matrix.block_size[0]
    given, product = (la.vector(matrix.index_map(k), block) for k in (1, 0))
    given.array[: len(x)] = x
    matrix.mult(given, product)
    rows = block * matrix.index_map(0).size_local
    found = COMM.allreduce(np.sum(x[:rows] * product.array[:rows]))
    if not math.isclose(found, energy, rel_tol=ENERGY_TOLERANCE):
        sys.exit(f"DOLFINx's matrix gives the energy {found}, not {energy}")
    return ms


def first_order(workload: Workload) -> Iterator[tuple[str, float]]:
    """The phase and the time of the Laplace matrix."""
    domain = make_mesh(workload.cells, workload.coordinates)
    space = fem.functionspace(domain, ("Lagrange", 1))
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    # The probe goes by the nodes' numbers in the input, which DOLFINx has changed.
    x, geometry = fem.Function(space).x.array, domain.geometry
    x[space.dofmap.list] = probe(geometry.input_global_indices)[geometry.dofmaps[0]]
    laplace = ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx
    yield "fused", time_form(laplace, x, workload.energy)


def second_order(workload: Workload, components: int) -> Iterator[tuple[str, float]]:
    """The phase and the time of each form. The cells are straight, and have four points."""
    corners = workload.cells[:, : 4 * components : components] // components
    vertices, cells = np.unique(corners, return_inverse=True)
    domain = make_mesh(cells.reshape(-1, 4), workload.coordinates[vertices])
    edges = workload.coordinates[corners[:, 1:]] - workload.coordinates[corners[:, :1]]
    volume = float(np.sum(np.abs(np.linalg.det(edges)))) / 6
    shape = () if components == 1 else (components,)
    space = fem.functionspace(domain, ("Lagrange", 2, shape))
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    dx = ufl.dx(degree=2)
    x = fem.Function(space).x.array
    x[::components] = space.tabulate_dof_coordinates()[:, 0]
    if components == 1:
        yield (
            "user-form",
            time_form(ufl.inner(ufl.grad(u), ufl.grad(v)) * dx, x, volume),
        )
        return

    shear = ufl.inner(ufl.sym(ufl.grad(u)), ufl.sym(ufl.grad(v)))
    elasticity = LAME * (ufl.div(u) * ufl.div(v) + 2 * shear) * dx
    yield "user-form", time_form(elasticity, x, volume)

    displacement = fem.Function(space)
    displacement.x.array[:] = (STRETCH - 1) * x
    f = ufl.Identity(3) + ufl.grad(displacement)
    g = ufl.inv(f).T
    stress = MU * (f - g) + LAMBDA * ufl.ln(ufl.det(f)) * g
    tangent = ufl.derivative(ufl.inner(stress, ufl.grad(v)) * dx, displacement, u)
    modulus = MU + (LAMBDA + MU - LAMBDA * math.log(STRETCH)) / STRETCH**2
    yield "tangent", time_form(tangent, x, modulus * volume)


def main(folder: str, *names: str) -> None:
    for name in names:
        workload = read_workload(Path(folder) / f"{name}.{COMM.rank}")
        times = (
            second_order(workload, SECOND_ORDER[name])
            if name in SECOND_ORDER
            else first_order(workload)
        )
        for phase, ms in times:
            record = {
                "workload": name,
                "device": "host",
                "ranks": COMM.size,
                "threads": 1,
                "phase": phase,
                "implementation": "dolfinx",
                "ms": ms,
                "variant": "assemble_matrix into MatrixCSR",
                "cells": workload.global_cells,
            }
            if COMM.rank == 0:
                print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
