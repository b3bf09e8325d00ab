"""The `hex` triplets to CSR with summing, by SciPy, CuPy or PyTorch.

The triplets and the output are those of `main.rs`. Each library gets its own
index type, ready in its own memory. `peak_mib` is beyond that input, includes
the result, and on the GPU counts live allocations, not what a pool holds back.
"""

import argparse
import json
import resource
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

MIB = 1 << 20
PERIOD = 7


@dataclass
class Peer:
    device: str
    # Converts, and waits for the device.
    convert: Callable[[], Any]
    # The bytes that a call adds at its peak.
    peak_of: Callable[[Callable[[], Any]], int]
    values_of: Callable[[Any], Any]


def triplets(xp: ModuleType, side: int) -> tuple[Any, Any, Any]:
    """Rows, columns and values by NumPy or CuPy, with no large temporaries."""
    span, points = xp.arange(side, dtype=xp.int32), side + 1
    first = (span[:, None, None] * points + span[:, None]) * points + span
    corners = [k % 2 + points * (k // 2 % 2 + points * (k // 4)) for k in range(8)]
    rows, columns = (xp.empty((side**3, 8, 8), dtype=xp.int32) for _ in range(2))
    steps = xp.asarray(corners, dtype=xp.int32)
    xp.add(first.reshape(-1, 1, 1), xp.tile(steps[:, None], (1, 8)), out=rows)
    xp.add(first.reshape(-1, 1, 1), xp.tile(steps, (8, 1)), out=columns)
    values = xp.empty((rows.size // PERIOD + 1, PERIOD), dtype=xp.float64)
    values[:] = xp.arange(1, PERIOD + 1)
    return rows.ravel(), columns.ravel(), values.ravel()[: rows.size]


def with_scipy(side: int, shape: tuple[int, int]) -> Peer:
    import numpy
    from scipy.sparse import coo_array

    rows, columns, values = triplets(numpy, side)

    def convert() -> Any:
        return coo_array((values, (rows, columns)), shape=shape).tocsr()

    def peak_of(call: Callable[[], Any]) -> int:
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        call()
        return 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)

    return Peer("host", convert, peak_of, lambda matrix: matrix.data)


def with_cupy(side: int, shape: tuple[int, int]) -> Peer:
    import cupy
    from cupyx.scipy.sparse import coo_matrix

    rows, columns, values = triplets(cupy, side)
    pool = cupy.get_default_memory_pool()

    def convert() -> Any:
        matrix = coo_matrix((values, (rows, columns)), shape=shape).tocsr()
        cupy.cuda.runtime.deviceSynchronize()
        return matrix

    def peak_of(call: Callable[[], Any]) -> int:
        used: list[int] = [pool.used_bytes()]

        def allocate(size: int) -> Any:
            memory = pool.malloc(size)
            used.append(pool.used_bytes())
            return memory

        with cupy.cuda.using_allocator(allocate):
            call()
        return max(used) - used[0]

    return Peer("cuda", convert, peak_of, lambda matrix: matrix.data)


def with_torch(side: int, shape: tuple[int, int]) -> Peer:
    import cupy
    import torch

    rows, columns, values = (torch.from_dlpack(a) for a in triplets(cupy, side))
    warnings.filterwarnings("ignore", "Sparse")
    indices = torch.stack([rows, columns]).long()

    def convert() -> Any:
        coo = torch.sparse_coo_tensor(indices, values, shape, check_invariants=False)
        matrix = coo.coalesce().to_sparse_csr()
        torch.cuda.synchronize()
        return matrix

    def peak_of(call: Callable[[], Any]) -> int:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return int(torch.cuda.max_memory_allocated() - before)

    return Peer("cuda", convert, peak_of, lambda matrix: matrix.values())


PEERS = {"scipy": with_scipy, "cupy": with_cupy, "torch": with_torch}


def checked_seconds(peer: Peer, side: int) -> float:
    start = time.perf_counter()
    matrix = peer.convert()
    seconds = time.perf_counter() - start
    values, (periods, rest) = peer.values_of(matrix), divmod(64 * side**3, PERIOD)
    total = periods * sum(range(PERIOD + 1)) + sum(range(rest + 1))
    if (len(values), float(values.sum())) != ((3 * side + 1) ** 3, total):
        raise SystemExit("the matrix is wrong")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--size", type=int, help="cells a side")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    side = options.size or (100 if options.peer == "scipy" else 200)

    peer = PEERS[options.peer](side, ((side + 1) ** 3, (side + 1) ** 3))
    peak = peer.peak_of(peer.convert)
    times = [checked_seconds(peer, side) for _ in range(options.repeats)]
    line = {
        "workload": "hex",
        "size": side,
        "device": peer.device,
        "threads": 1,
        "phase": "coo-to-csr",
        "implementation": options.peer,
        "ms": round(1e3 * statistics.median(times), 3),
        "peak_mib": -(-peak // MIB),
    }
    print(json.dumps(line))


if __name__ == "__main__":
    main()
