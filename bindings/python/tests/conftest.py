"""Fixtures. A test is skipped if its package or GPU is absent, unless SPARSEMBLE_REQUIRE names that."""

import os

import pytest
from support import gpu_is_present, need

# By default JAX takes most of the GPU's memory, and rounds to single precision.
os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", JAX_ENABLE_X64="1")


@pytest.fixture
def gpu() -> str:
    need("gpu", gpu_is_present())
    return "cuda:0"


@pytest.fixture(params=["host", "gpu"])
def device(request: pytest.FixtureRequest) -> str:
    return "cpu" if request.param == "host" else str(request.getfixturevalue("gpu"))
