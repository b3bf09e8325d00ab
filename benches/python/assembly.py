"""Times assembly from Python on a box of hexahedra, beside what Python users do today.

    python benches/python/assembly.py host|cuda [--side N] [--json] [--rust PROGRAM]

On the host that is SciPy's COO to CSR, both on one core; on a GPU it is PyTorch's `unique` and
`index_add_`. PROGRAM is the `refill-rust` of `scripts/bench-bindings build`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import sparsemble

parser = argparse.ArgumentParser(
    description=__doc__, formatter_class=argparse.RawTextHelpFormatter
)
parser.add_argument("device", choices=["host", "cuda"])
parser.add_argument(
    "--side",
    type=int,
    help="cells along a side; by default 100 on the host and 200 on a GPU",
)
parser.add_argument("--json", action="store_true")
parser.add_argument("--rust", metavar="PROGRAM")
options = parser.parse_args()
side = options.side or (100 if options.device == "host" else 200)
device = sparsemble.Device(options.device, threads=1)


def report(phase: str, implementation: str, ms: float, **more: Any) -> None:
    if options.json:
        line = {
            "workload": "hex",
            "device": options.device,
            "ranks": 1,
            "threads": 1,
            "phase": phase,
        }
        print(
            json.dumps(
                line
                | {"implementation": implementation, "ms": ms, "side": side, **more}
            ),
            flush=True,
        )
    else:
        print(
            f"{phase:9}{implementation:19}{ms:11.4f} ms",
            *(f"{key}={value}" for key, value in more.items()),
        )


def times(work: Callable[[], object], repeats: int) -> list[float]:
    """In milliseconds, after a warm-up."""
    taken = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        result = work()
        device.synchronize()
        if device.gpu is not None:
            sys.modules["torch"].cuda.synchronize()
        taken.append(1e3 * (time.perf_counter() - start))
        del result
    return taken[1:]


def median(work: Callable[[], object], repeats: int = 10) -> float:
    return statistics.median(times(work, repeats))


def hexahedra(side: int) -> Any:
    nodes = np.arange((side + 1) ** 3).reshape([side + 1] * 3)
    return nodes[:-1, :-1, :-1].reshape(-1, 1) + nodes[:2, :2, :2].ravel()


def ours(cells: Any, ke: Any) -> sparsemble.Matrix:
    before = device.memory_use()[0]
    setup = median(lambda: sparsemble.Assembler(cells, device=device), 5)
    memory = (
        {} if device.gpu is None else {"peak_bytes": device.memory_use()[1] - before}
    )
    report("setup", "sparsemble", setup, **memory)
    assembler = sparsemble.Assembler(cells, device=device)
    a = assembler.matrix()
    refills = times(lambda: assembler.assemble(a, ke), 20)
    report("refill", "sparsemble", statistics.median(refills), best_ms=min(refills))
    if options.rust:
        best = float(
            subprocess.check_output(
                [options.rust, str(side), options.device, "/dev/null"]
            )
        )
        report("refill", "sparsemble-rust", best, best_ms=best)
    return a


def cost_of_a_call(library: str, ke: Any) -> None:
    """A refill of one cell, with the time of the library's own part."""
    assembler = sparsemble.Assembler(hexahedra(1), device=device)
    a = assembler.matrix(ke)

    def calls() -> None:
        for _ in range(1000):
            assembler.assemble(a, ke)

    report("call", "sparsemble", median(calls) / 1000, arrays=library)


def on_host() -> None:
    from scipy.sparse import coo_array

    cells = hexahedra(side).astype(np.int32)
    ke = (1 / (1 + np.arange(8 * cells.size) % 1009)).reshape(-1, 8, 8)
    a = ours(cells, ke)
    coordinates = np.repeat(cells, 8, axis=1).ravel(), np.tile(cells, 8).ravel()

    def convert() -> Any:
        return coo_array((ke.ravel(), coordinates), shape=a.shape).tocsr()

    report("refill", "scipy-coo", median(convert, 3))
    np.testing.assert_allclose(convert().data, a.values, rtol=1e-13)
    cost_of_a_call("numpy", ke[:1])


def on_gpu() -> None:
    import cupy
    import torch

    cells = torch.from_numpy(hexahedra(side)).cuda()
    ke = (
        1 / (1 + torch.arange(8 * cells.numel(), device="cuda") % 1009).double()
    ).reshape(-1, 8, 8)
    a = ours(cells, ke)

    def find_positions() -> Any:
        keys = cells[:, :, None] * a.shape[1] + cells[:, None, :]
        return torch.unique(keys.ravel(), return_inverse=True)[1]

    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    setup = median(find_positions, 3)
    report(
        "setup",
        "torch-unique",
        setup,
        peak_bytes=torch.cuda.max_memory_allocated() - before,
    )
    positions, values = find_positions(), ke.new_zeros(a.nnz)
    report(
        "refill",
        "torch-index-add",
        median(lambda: values.zero_().index_add_(0, positions, ke.ravel())),
    )
    assert torch.allclose(values, a.values.to_torch(), rtol=1e-13, atol=0)

    assembled = sparsemble.torch.values(
        sparsemble.Assembler(cells, device=device), ke.requires_grad_()
    )

    def gradient() -> Any:
        return torch.autograd.grad(assembled, ke, values, retain_graph=True)[0]

    report("gradient", "sparsemble", median(gradient))
    report(
        "gradient",
        "torch-index-select",
        median(lambda: values.index_select(0, positions)),
    )
    assert torch.equal(gradient().ravel(), values[positions])
    cost_of_a_call("torch", ke.detach()[:1])
    cost_of_a_call("cupy", cupy.ones((1, 8, 8)))


if options.device == "host":
    on_host()
else:
    on_gpu()
