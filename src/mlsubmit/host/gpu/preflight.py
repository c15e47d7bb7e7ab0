"""Check, before a JVM starts, that the driver and the CUDA libraries behind JCuda will load.

The system's loader is asked about the very natives that JCuda will unpack, so the answer covers
the libraries' own dependencies and holds for any version of JCuda.
"""

import os
import platform
import re
import sys
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host import processes
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.gpu import nvml

_DRIVER_LIBRARY = "libcuda.so.1"
_CUDA_OF_GPU_EXTRA = 12
_LDD_SECONDS = 120
# The PTX compiler is left out: it is large, links to no CUDA library and is never loaded.
_NATIVE = re.compile(r"lib/libJ(?!NvPTX)\w+-(?P<cuda>\d+)[\w.]*-linux-(?P<machine>\w+)\.so")


class Resolution(NamedTuple):
    """What the loader makes of the natives."""

    folders: list[Path]  # to go first on LD_LIBRARY_PATH
    missing: list[str]


def check(
    jcuda_jars: Sequence[Path], env: Mapping[str, str], cancel: Cancel | None = None
) -> list[Path]:
    """The folders to put first on LD_LIBRARY_PATH. Raises SetupError with all that is missing."""
    with tempfile.TemporaryDirectory(prefix="mlsubmit-jcuda-") as folder:
        natives, cuda = unpack_natives(jcuda_jars, Path(folder))
        found = resolve(natives, env, cancel)
    problems = [*_driver_problems(cuda, found.missing), *_library_problems(cuda, found.missing)]
    if problems:
        raise SetupError(
            f"-gpu cannot run here: {'; '.join(problem.message for problem in problems)}",
            "; then ".join(problem.hint for problem in problems if problem.hint),
        )
    return found.folders


def unpack_natives(jars: Sequence[Path], folder: Path) -> tuple[list[Path], int]:
    """JCuda's natives for this processor, and the major version of CUDA that they need."""
    machine = {"ppc64le": "ppc_64"}.get(platform.machine(), platform.machine())
    natives: dict[Path, int] = {}
    for jar in jars:
        try:
            with zipfile.ZipFile(jar) as archive:
                for name in archive.namelist():
                    if (match := _NATIVE.fullmatch(name)) and match["machine"] == machine:
                        natives[Path(archive.extract(name, folder))] = int(match["cuda"])
        except (OSError, zipfile.BadZipFile) as error:
            raise SetupError(
                f"cannot unpack JCuda from {jar}: {error}",
                f"reinstall the runtime, or make room in {folder.parent}",
            ) from None
    if not natives or sys.platform != "linux":
        raise SetupError(
            f"-gpu needs JCuda, and this runtime has none for {platform.system()} {machine}",
            "use Linux on x86_64, with the systemds wheel or a build that has target/lib/jcu*.jar",
        )
    return list(natives), max(natives.values())


def resolve(
    natives: Sequence[Path], env: Mapping[str, str], cancel: Cancel | None = None
) -> Resolution:
    """Find the natives' libraries. An environment that already has them all is left alone."""
    _, missing = _ask_loader(natives, [], env, cancel)
    if set(missing) <= {_DRIVER_LIBRARY} or not (offered := _library_folders(env)):
        return Resolution([], missing)
    used, missing = _ask_loader(natives, offered, env, cancel)
    return Resolution([folder for folder in offered if folder in used], missing)


def _library_folders(env: Mapping[str, str]) -> list[Path]:
    """NVIDIA's wheels, then toolkits that the loader was not told about."""
    wheels = [lib for entry in sys.path for lib in sorted(Path(entry).glob("nvidia/*/lib"))]
    # CUDA 13's wheels share nvidia/cu13, and its cuSPARSE has the same file name as CUDA 12's.
    wheels.sort(key=lambda lib: lib.parent.name.removeprefix("cu").isdigit())
    toolkits = [
        Path(root, lib)
        for root, lib in [
            (env.get("CUDA_HOME"), "lib64"),
            (env.get("CONDA_PREFIX"), "lib"),
            ("/usr/local/cuda", "lib64"),
        ]
        if root
    ]
    return list(dict.fromkeys(path.absolute() for path in wheels + toolkits if path.is_dir()))


def _ask_loader(
    natives: Sequence[Path], folders: Sequence[Path], env: Mapping[str, str], cancel: Cancel | None
) -> tuple[set[Path], list[str]]:
    """The folders that NVIDIA's libraries came from, and the libraries that were not found."""
    search_path = ":".join(filter(None, [*map(str, folders), env.get("LD_LIBRARY_PATH")]))
    try:
        env = {**env, "LD_LIBRARY_PATH": search_path, "LC_ALL": "C"}
        answer = processes.run(["ldd", *natives], timeout=_LDD_SECONDS, env=env, cancel=cancel)
    except TimeoutError:
        raise SetupError(
            f"ldd did not finish checking the CUDA libraries in {_LDD_SECONDS} s",
            "look for a folder on LD_LIBRARY_PATH whose file system does not answer",
        ) from None
    except OSError as error:
        raise SetupError(
            f"cannot run ldd to check the CUDA libraries: {error.strerror}",
            "put it on PATH; it comes with glibc",
        ) from None
    listing = os.fsdecode(answer.stdout + answer.stderr)
    if answer.returncode:
        complaints = [line.strip() for line in listing.splitlines() if re.search(": .|not a", line)]
        refusals = [line for line in complaints if "execution permission" not in line]
        raise SetupError(
            f"the loader refuses JCuda's libraries: {(refusals or ['no reason given'])[0]}",
            "reinstall the library that it names; the temp folder must not be mounted noexec",
        )
    used = {Path(path).parent for path in re.findall(r"\tlib(?:cu|nv)\S+ => (/.*) \(0x", listing)}
    absent = re.findall(r"^\t(\S+) => not found", listing, re.MULTILINE)
    outdated = re.findall(r"([^/\s]+): version `(\S+)' not found", listing)
    return used, sorted({*absent, *(f"{name} with version {tag}" for name, tag in outdated)})


def _driver_problems(cuda: int, missing: Sequence[str]) -> list[SetupError]:
    try:
        driver = nvml.read_driver()
    except nvml.NoDriver as error:
        also = f", and {_DRIVER_LIBRARY} is missing" if _DRIVER_LIBRARY in missing else ""
        return [SetupError(error.message + also, error.hint)]
    if driver.cuda_major < cuda:
        message = (
            f"NVIDIA driver {driver.version} serves CUDA {driver.cuda_major}, "
            f"but this runtime needs CUDA {cuda}"
        )
        return [SetupError(message, "upgrade the driver")]
    if _DRIVER_LIBRARY in missing:
        hint = (
            "add its folder to LD_LIBRARY_PATH; in a container, set "
            "NVIDIA_DRIVER_CAPABILITIES=compute,utility"
        )
        return [SetupError(f"the driver's {_DRIVER_LIBRARY} is missing", hint)]
    return []


def _library_problems(cuda: int, missing: Sequence[str]) -> list[SetupError]:
    libraries = [name for name in missing if name != _DRIVER_LIBRARY]
    if not libraries:
        return []
    hint = f"add the folders of CUDA {cuda} and its cuDNN to LD_LIBRARY_PATH"
    if cuda == _CUDA_OF_GPU_EXTRA:
        hint = f"run pip install 'mlsubmit[gpu]', or {hint}"
    return [SetupError(f"these libraries are missing: {', '.join(libraries)}", hint)]
