"""Builds the library into the wheel. SPARSEMBLE_BUILD has options for cargo, such as `--features mpi`."""

import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Library(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if shutil.which("cargo") is None:
            raise RuntimeError("sparsemble is built with Rust, but cargo is not on the PATH; see https://rustup.rs")
        self.scratch = tempfile.TemporaryDirectory()
        is_editable = version == "editable"
        prefix = Path(self.root, "bindings/python/sparsemble/native") if is_editable else Path(self.scratch.name)
        options = shlex.split(os.environ.get("SPARSEMBLE_BUILD", ""))
        subprocess.run(["bash", Path(self.root, "scripts/install-c"), prefix, *options], check=True)
        if not is_editable:
            for name in ("lib/libsparsemble.so", "include/sparsemble.h"):
                build_data["force_include"][str((prefix / name).resolve())] = f"sparsemble/native/{name}"
        # The library is loaded with ctypes, so one wheel serves every version of Python.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
