"""SciPy's `splu` and some solves, in microseconds. `direct.rs` runs this, and writes the files."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from scipy.io import mmread
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

solves, ours, folder = int(sys.argv[1]), float(sys.argv[2]), Path(sys.argv[3])
a = csc_array(mmread(folder / "A.mtx"))
a.eliminate_zeros()
b, expected = (mmread(folder / name).ravel() for name in ("b.mtx", "x.mtx"))


def report(what: str, **options: Any) -> None:
    start = time.perf_counter()
    factors = splu(a, **options)
    for _ in range(solves):
        x = factors.solve(b)
    taken = 1e6 * (time.perf_counter() - start)
    assert np.linalg.norm(x - expected) <= 1e-8 * np.linalg.norm(expected), (
        "the solutions differ"
    )
    line = {
        "problem": "bracket",
        "what": what,
        "microseconds": taken,
        "ours_over_theirs": ours / taken,
    }
    print(json.dumps(line | {"scipy": scipy.__version__}), flush=True)


report("splu")
# These options suit a positive definite matrix.
report(
    "splu in symmetric mode",
    permc_spec="MMD_AT_PLUS_A",
    diag_pivot_thresh=0,
    options={"SymmetricMode": True},
)
