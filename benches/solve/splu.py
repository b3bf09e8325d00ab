"""SciPy's `splu` and some solves, in microseconds. `direct.rs` runs this, and writes the files."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import mmread
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

solves, folder = int(sys.argv[1]), Path(sys.argv[2])
a = csc_array(mmread(folder / "A.mtx"))
a.eliminate_zeros()
b, expected = (mmread(folder / name).ravel() for name in ("b.mtx", "x.mtx"))


def microseconds(**options: Any) -> float:
    start = time.perf_counter()
    factors = splu(a, **options)
    for _ in range(solves):
        x = factors.solve(b)
    taken = time.perf_counter() - start
    assert np.linalg.norm(x - expected) <= 1e-8 * np.linalg.norm(expected), (
        "the solutions differ"
    )
    return 1e6 * taken


# SuperLU's manual advises these options for a positive definite matrix.
symmetric = {
    "permc_spec": "MMD_AT_PLUS_A",
    "diag_pivot_thresh": 0,
    "options": {"SymmetricMode": True},
}
print(
    json.dumps(
        {"splu": microseconds(), "splu in symmetric mode": microseconds(**symmetric)}
    )
)
