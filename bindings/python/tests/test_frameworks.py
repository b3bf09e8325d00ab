"""PyTorch, CuPy and JAX: their arrays in and out, their streams, and gradients."""

import gc
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from support import assert_same, bars, module, random_cells, random_values, summed

import sparsemble
from sparsemble import Assembler

CELLS, KE = random_cells(), random_values((40, 3, 3))
DENSE = summed(CELLS, KE, (12, 12))
# Long enough for the host to run far ahead of a stream.
PAUSE_CYCLES = 200_000_000


def test_importing_sparsemble_imports_no_framework() -> None:
    code = "import sys, sparsemble; assert not {'torch', 'cupy', 'jax', 'scipy', 'mpi4py'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_torch_in_and_out(device: str) -> None:
    torch = module("torch")
    cells, ke = torch.tensor(CELLS, dtype=torch.int16, device=device), torch.tensor(KE, device=device)
    assembler = Assembler(cells)
    a = assembler.matrix(ke.mT)
    exported = a.to_torch()
    assert str(exported.device) == str(a.device) == device
    assert_same(exported.to_dense().cpu(), DENSE.T)
    assembler.assemble(a, ke)
    product = a @ torch.ones(12, dtype=torch.float64, device=device)
    np.testing.assert_allclose(product.cpu().numpy(), DENSE.sum(1), atol=1e-13)
    assert_same(assembler.matrix((1j * ke).conj()), -1j * DENSE)
    with pytest.raises(TypeError, match="requires a gradient"):
        assembler.assemble(a, ke.requires_grad_())
    del a, assembler
    gc.collect()
    assert_same(exported.to_dense().cpu(), DENSE)


def test_cupy_in_and_out(gpu: str) -> None:
    cupy = module("cupy")
    assembler = Assembler(cupy.asarray(CELLS, dtype="int8"))
    a = assembler.matrix(cupy.asarray(KE).transpose(0, 2, 1))
    exported = a.to_cupy()
    assert str(a.device) == gpu
    assert_same(exported.toarray().get(), DENSE.T)
    assembler.assemble(a, cupy.asarray(KE[::-1].copy())[::-1])
    np.testing.assert_allclose((a @ cupy.ones(12)).get(), DENSE.sum(1), atol=1e-13)
    del a, assembler
    gc.collect()
    assert_same(exported.toarray().get(), DENSE)


def test_jax_in_and_out(device: str) -> None:
    jax = module("jax")
    place = jax.devices("cpu" if device == "cpu" else "gpu")[0]
    assembler = Assembler(jax.device_put(CELLS, place))
    a = assembler.matrix(jax.device_put(KE / 2, place) * 2)
    assert str(a.device) == device
    assert_same(a, DENSE)
    assert_same(jax.numpy.from_dlpack(a.values), a.values.to_numpy())
    product = a @ jax.device_put(np.ones(12), place)
    assert product.devices() == {place}
    np.testing.assert_allclose(product, DENSE.sum(1), atol=1e-13)


@pytest.mark.parametrize("given", ["no stream", "the same stream", "another stream"])
def test_calls_are_ordered_with_the_current_stream_of_torch(gpu: str, given: str) -> None:
    torch = module("torch")
    side, other, ke = torch.cuda.Stream(), torch.cuda.Stream(), torch.tensor(KE, device=gpu)
    stream = {"no stream": None, "the same stream": side, "another stream": other}[given]
    assembler = Assembler(CELLS, device=sparsemble.Device(gpu, stream=stream))
    a, late = assembler.matrix(ke), torch.zeros_like(ke)
    values, expected = a.values.to_torch(), a.values.to_numpy()
    a.fill(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(PAUSE_CYCLES)
        before = values.clone()
        late.copy_(ke)
        assembler.assemble(a, late)
        late.zero_()
        after = values.clone()
    torch.cuda.synchronize()
    assert_same(before.cpu(), 0 * expected)
    assert_same(after.cpu(), expected)


def test_the_current_stream_waits_for_a_busy_device(gpu: str) -> None:
    torch, cupy = module("torch"), module("cupy")
    busy, ke = torch.cuda.Stream(), cupy.asarray(KE)
    assembler = Assembler(CELLS, device=sparsemble.Device(gpu, stream=busy))
    a = assembler.matrix(ke)
    values, expected = a.values.to_cupy(), a.values.to_numpy()
    with cupy.cuda.Stream(non_blocking=True):
        # Loading a kernel and allocating may wait for the GPU, so both are done first.
        doubled, after = 2 * ke, values.copy()
        cupy.cuda.runtime.deviceSynchronize()
        with torch.cuda.stream(busy):
            torch.cuda._sleep(PAUSE_CYCLES)
        assembler.assemble(a, doubled)
        doubled.fill(0)
        after[...] = values
    cupy.cuda.runtime.deviceSynchronize()
    assert_same(after.get(), 2 * expected)


def test_a_jax_array_is_read_when_it_is_ready(gpu: str) -> None:
    jax = module("jax")
    assembler, ke = Assembler(CELLS, device=gpu), jax.device_put(KE, jax.devices("gpu")[0])
    a = assembler.matrix(0 * KE)

    @jax.jit  # type: ignore[untyped-decorator, unused-ignore]
    def slowly(ke: Any, ones: Any) -> Any:
        return ke * ((ones @ ones @ ones).min() > 0)

    ones = jax.numpy.ones((4096, 4096))
    slowly(0 * ke, ones).block_until_ready()
    assembler.assemble(a, slowly(ke, ones))
    assert_same(a, DENSE)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_gradcheck(device: str, dtype: str) -> None:
    torch = module("torch")
    assembler = Assembler([random_cells(2, 2, 4), random_cells(2, 3, 4)], device=device)
    for function, shapes in (
        (sparsemble.torch.values, [(2, 2, 2), (2, 3, 3)]),
        (sparsemble.torch.vector, [(2, 2), (2, 3)]),
    ):
        blocks = [torch.tensor(random_values(shape, dtype), device=device, requires_grad=True) for shape in shapes]

        def squared(*blocks: Any, function: Any = function) -> Any:
            return function(assembler, blocks) ** 2

        assert torch.autograd.gradcheck(squared, blocks, check_forward_ad=True)
        assert torch.autograd.gradgradcheck(squared, blocks, fast_mode=True)


def test_the_gradient_passes_through_a_sparse_tensor(device: str) -> None:
    torch = module("torch")
    (cells, ke), weights = bars(3), random_values((4, 4))
    ke = torch.tensor(ke, device=device, requires_grad=True)
    a = sparsemble.torch.matrix(Assembler(cells, device=device), ke)
    assert_same(a.detach().to_dense().cpu(), summed(*bars(3), (4, 4)))
    for mask in (summed(*bars(3), (4, 4)) != 0, np.tri(4)):
        dense, expected = (
            torch.tensor(weights * mask, device=device),
            (weights * mask)[cells[..., None], cells[:, None]],
        )
        for gradient in (dense.to_sparse_csr(), dense):
            assert_same(torch.autograd.grad(a, ke, gradient, retain_graph=True)[0].cpu(), expected)


def test_the_manual_runs() -> None:
    module("torch")
    pages = "".join((Path(__file__).parents[3] / page).read_text() for page in ["README.md", "docs/python.md"])
    blocks = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
    assert len(blocks) == 4
    exec("".join(blocks), {})  # noqa: S102
