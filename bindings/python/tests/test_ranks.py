"""Several ranks, with mpi4py and petsc4py."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from support import need

from sparsemble._c import lib


def mpirun(ranks: int, *arguments: str) -> subprocess.CompletedProcess[str]:
    # Importing mpi4py.MPI here would start MPI in this process, which mpirun then refuses.
    need("mpi4py", importlib.util.find_spec("mpi4py") is not None)
    settings = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    command = ["mpirun", "-n", str(ranks), sys.executable, str(Path(__file__).with_name("ranks.py")), *arguments]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=300, check=False)


def test_ranks_get_the_same_bits_and_each_others_exceptions(device: str) -> None:
    run = mpirun(3, device, *(["same_bits", "exceptions", "another_mpi"] if lib.mpi_library() else ["no_mpi"]))
    assert run.returncode == 0, run.stderr


def test_petsc_solves_the_exported_system() -> None:
    need("petsc4py", importlib.util.find_spec("petsc4py") is not None)
    run = mpirun(3 if lib.mpi_library() else 1, "cpu", "petsc")
    assert run.returncode == 0, run.stderr


def test_an_uncaught_exception_ends_all_ranks() -> None:
    need("mpi-build", lib.mpi_library() is not None)
    run = mpirun(2, "cpu", "uncaught")
    assert run.returncode != 0 and "ZeroDivisionError" in run.stderr
