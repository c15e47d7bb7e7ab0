"""Finds a native BLAS for the local driver."""

import contextlib
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host import folders, processes
from mlsubmit.host.files import (
    cache_key,
    identity,
    make_private,
    write_atomically,
)

# The name that the runtime asks for, and the names that packages install.
_FILES = {
    "openblas": ("libopenblas.so", ("libopenblas.so.0", "libopenblaso.so.0", "libopenblas.so")),
    "mkl": ("libmkl_rt.so", ("libmkl_rt.so", "libmkl_rt.so.2")),
}
_SYSTEM_FOLDERS = (
    "/usr/lib/x86_64-linux-gnu/openblas-openmp",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/lib",
    "/opt/intel/oneapi/mkl/latest/lib",
)
_SECONDS_TO_TRY = 60
HOW_TO_GET = {
    "openblas": "install it with `sudo apt-get install libopenblas0-openmp` "
    "or `sudo dnf install openblas-openmp`",
    "mkl": "install it with `sudo apt-get install intel-mkl`, or add its folder to LD_LIBRARY_PATH",
}


class Blas(NamedTuple):
    name: str
    library: Path

    @property
    def link(self) -> Path:
        """The symlink with the one file name that the runtime loads, which most packages lack."""
        folder = folders.cache_folder() / f"blas-{cache_key(str(self.library))}"
        return folder / _FILES[self.name][0]

    def ensure_link(self) -> Path:
        if self.link.resolve() != self.library:
            draft = make_private(self.link.parent) / os.urandom(4).hex()
            draft.symlink_to(self.library)
            draft.replace(self.link)
        return self.link


def require_blas(name: str) -> Blas:
    if not _has_runtime_bindings():
        raise SetupError(
            f"the runtime has {name} bindings for x86-64 Linux only", "use --blas java"
        )
    if blas := _find(name):
        return blas
    raise SetupError(f"--blas {name}: {_FILES[name][1][0]} was not found", HOW_TO_GET[name])


def automatic_blas() -> tuple[Blas | None, str]:
    """The library that `--blas auto` may use, and why or why not."""
    if not _has_runtime_bindings():
        return None, "the runtime has native bindings for x86-64 Linux only"
    blas = _find("openblas")
    if blas is None:
        return None, f"OpenBLAS was not found; {HOW_TO_GET['openblas']}"
    objection = _objection(blas.library)
    return (None, f"{blas.library} {objection}") if objection else (blas, str(blas.library))


def _has_runtime_bindings() -> bool:
    return sys.platform == "linux" and os.uname().machine == "x86_64"


def _find(name: str) -> Blas | None:
    chosen = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    for folder in (*chosen, *_SYSTEM_FOLDERS, f"{sys.prefix}/lib"):
        for file in _FILES[name][1]:
            if os.access(f"{folder}/{file}", os.R_OK):
                return Blas(name, Path(folder, file).resolve())
    return None


def _objection(library: Path) -> str:
    """Why a library is unfit, if it is. It is tried in a process of its own, as it may crash."""
    key = cache_key(identity(library), os.uname(), os.environ.get("OPENBLAS_CORETYPE"))
    cached = folders.cache_folder() / f"blas-{key}.json"
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        return str(json.loads(cached.read_bytes())["objection"])
    trial = [sys.executable, "-I", "-S", str(Path(__file__).with_name("blas_trial.py"))]
    try:
        tried = processes.run([*trial, library], timeout=_SECONDS_TO_TRY)
    except OSError as error:
        return f"could not be tried: {error.strerror}"
    objection = os.fsdecode(tried.stdout).strip() if tried.returncode == 0 else "does not load"
    with contextlib.suppress(OSError):
        write_atomically(cached, json.dumps({"objection": objection}).encode())
    return objection
