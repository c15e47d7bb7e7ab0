"""Finds SystemDS or SystemML, and tells which it is from what its JAR holds."""

import contextlib
import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from mlsubmit import __version__
from mlsubmit.errors import SetupError
from mlsubmit.host import folders
from mlsubmit.host.files import (
    cache_key,
    identity,
    write_atomically,
)
from mlsubmit.host.spark import package_folder

_PACKAGES = ("org.apache.sysds", "org.apache.sysml")
# A source build, a wheel or binary distribution, and SystemML's wheel.
_JAR_FOLDERS = ("target", ".", "lib", "systemml-java")
_JAR_NAME = r"system(ds|ml)(-\d[\d.]*(-incubating)?(-snapshot|-rc\d+)?)?\.jar"
# What the runtime needs on executors and Spark does not bring.
_EXECUTOR_LIBRARIES = ("netty-3.", "fastdoubleparser-", "protobuf-java-3", "delta-")
_CLASS_VERSION_OFFSET = 44


class Runtime(NamedTuple):
    home: Path
    jar: Path
    found_by: str
    package: str
    version: str
    least_java: int
    settings: list[str]
    scripts: list[str]

    @property
    def is_systemml(self) -> bool:
        return self.package.endswith("sysml")

    @property
    def release(self) -> tuple[int, ...]:
        """Major and minor. A build that does not say is taken for a recent one."""
        found = re.match(r"(\d+)\.(\d+)", self.version)
        return (int(found[1]), int(found[2])) if found else (1, 2) if self.is_systemml else (99, 0)

    @property
    def product(self) -> str:
        return "SystemML" if self.is_systemml else "SystemDS"

    @property
    def prefix(self) -> str:
        """How the names of its settings begin."""
        return self.package.rpartition(".")[2]

    def libraries(self, prefixes: tuple[str, ...] = ("",)) -> list[Path]:
        folder = self.jar.parent if self.jar.parent.name == "lib" else self.jar.parent / "lib"
        # A Path for each of eighty files would cost a warm job two milliseconds.
        names = os.listdir(folder) if os.access(folder, os.R_OK) and folder.is_dir() else []  # noqa: PTH208
        jars = [folder / n for n in sorted(names) if n.startswith(prefixes) and n.endswith(".jar")]
        return [jar for jar in jars if jar != self.jar]

    def executor_jars(self) -> list[Path]:
        return self.libraries(_EXECUTOR_LIBRARIES)

    def gpu_jars(self) -> list[Path]:
        """JCuda as a source build has it, or else the extra JAR that holds it."""
        jars = [*self.libraries(), *self.jar.parent.glob("*-extra.jar")]
        loose = [jar for jar in jars if jar.name.startswith("jcu")]
        return loose or [jar for jar in jars if jar.name.endswith("-extra.jar")][:1]


def find_runtime(chosen: str | None) -> Runtime:
    """Looks in --runtime-home, SYSTEMDS_ROOT, SYSTEMML_HOME, then the installed package."""
    if chosen:
        return _inspect(Path(chosen), "--runtime-home")
    for variable in ("SYSTEMDS_ROOT", "SYSTEMML_HOME"):
        if value := os.environ.get(variable):
            return _inspect(Path(value).absolute(), variable)
    for name in ("systemds", "systemml"):
        if package := package_folder(name):
            return _inspect(package, f"the {name} package")
    raise SetupError("SystemDS was not found", "run `pip install systemds`, or set SYSTEMDS_ROOT")


def _inspect(folder: Path, found_by: str) -> Runtime:
    for jar in _candidates(folder):
        if facts := _facts(jar):
            return Runtime(folder.parent if jar == folder else folder, jar, found_by, **facts)
    raise SetupError(
        f"{found_by} is {folder}, which holds no readable SystemDS or SystemML JAR",
        "point it at a built source tree, a binary distribution or a wheel's folder, or unset it",
    )


def _candidates(folder: Path) -> list[Path]:
    if os.path.isfile(folder):  # noqa: PTH113 (Path's raises where it may not look)
        return [folder]
    for place in (folder / name for name in _JAR_FOLDERS):
        with contextlib.suppress(OSError):
            names = [name for name in os.listdir(place) if re.fullmatch(_JAR_NAME, name.lower())]  # noqa: PTH208
            if names:
                return [place / name for name in sorted(names)]
    return []


def _facts(jar: Path) -> dict[str, Any] | None:
    """What the JAR holds. Cached, as listing it would cost more than the rest of a dry run."""
    try:
        key = cache_key(__version__, identity(jar))
    except OSError:
        return None
    cached = folders.cache_folder() / f"runtime-{key}.json"
    with contextlib.suppress(OSError, ValueError):
        facts = json.loads(cached.read_bytes())
        if isinstance(facts, dict) and tuple(facts) == Runtime._fields[3:]:
            return facts
    fresh = _read_facts(jar)
    with contextlib.suppress(OSError):
        write_atomically(cached, json.dumps(fresh).encode())
    return fresh


def _read_facts(jar: Path) -> dict[str, Any] | None:
    import zipfile

    try:
        with zipfile.ZipFile(jar) as archive:
            names = set(archive.namelist())
            package = next(p for p in _PACKAGES if _class_entry(p, "api/DMLScript") in names)
            config = archive.read(_class_entry(package, "conf/DMLConfig"))
            described = [
                n for n in names if re.fullmatch(r"META-INF/.*/system../pom.properties", n)
            ]
            text = b"\n".join(map(archive.read, ["META-INF/MANIFEST.MF", *described]))
    except (OSError, zipfile.BadZipFile, StopIteration, KeyError):
        return None
    version = re.search(rb"^(?:Implementation-Version: |version=)(\S+)", text, re.MULTILINE)
    # A constant is its length and its text, which is how a name is cut from what follows it.
    constants = re.findall(rb"\x01\x00(.)(sys(?:ds|ml)\.[\w.]+)", config, re.DOTALL)
    return {
        "package": package,
        "version": version[1].decode() if version else "unknown",
        "least_java": max(8, int.from_bytes(config[6:8], "big") - _CLASS_VERSION_OFFSET),
        "settings": sorted({name[: length[0]].decode() for length, name in constants}),
        "scripts": sorted(
            n for n in names if re.fullmatch(r"scripts/(algorithms|datagen|utils)/.*\.dml", n)
        ),
    }


def _class_entry(package: str, name: str) -> str:
    return f"{package.replace('.', '/')}/{name}.class"
