"""Solves -laplace(u) = f on the unit square with bilinear elements, for u = sin(pi x) sin(pi y) + x.

Run it with `python poisson.py`, or in a build with MPI with `mpirun -n 2 python poisson.py --mpi`.
"""

import sys

import numpy as np

import sparsemble

SIDE = 32
H = 1 / SIDE

comm, rank, ranks = None, 0, 1
if "--mpi" in sys.argv:
    from mpi4py import MPI

    comm, rank, ranks = MPI.COMM_WORLD, MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size

# Nodes and squares are numbered with x fastest. Each rank takes a share of the squares.
y, x = H * np.indices((SIDE + 1, SIDE + 1)).reshape(2, -1)
exact = np.sin(np.pi * x) * np.sin(np.pi * y) + x
source = 2 * np.pi**2 * np.sin(np.pi * x) * np.sin(np.pi * y)
squares = np.array_split(np.arange(SIDE**2), ranks)[rank]
cells = (squares + squares // SIDE)[:, None] + [0, 1, SIDE + 1, SIDE + 2]

# A square's matrices are products of those of an interval.
stiffness, mass = np.array([[1, -1], [-1, 1]]) / H, np.array([[2, 1], [1, 2]]) * H / 6
ke = np.tile(np.kron(stiffness, mass) + np.kron(mass, stiffness), (len(cells), 1, 1))
fe = source[cells] @ np.kron(mass, mass)

assembler = sparsemble.Assembler(cells, comm=comm, device="auto")
a, b = assembler.matrix(), assembler.vector()
boundary = np.flatnonzero((x % 1 == 0) | (y % 1 == 0))

# A refill reuses the plan. Scaling both sides leaves the solution as it is.
for conductivity in (1.0, 5.0):
    assembler.assemble((a, b), (conductivity * ke, conductivity * fe))
    u = sparsemble.solve(a, b, fixed=(boundary, exact[boundary]))
    u.axpby(-1, exact[u.map.ids])
    error = u.norm(np.inf)
    if rank == 0:
        print(
            f"{a.shape[0]} unknowns on {a.device}, conductivity {conductivity}: largest error {error:.2e}"
        )
    assert error < H**2
