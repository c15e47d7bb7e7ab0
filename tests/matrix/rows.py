"""Each supported combination, fetched at run time into the user's cache folder."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mlsubmit-test-matrix")
PIP = [sys.executable, "-m", "pip", "--quiet", "download", "--no-deps"]


def once(name, make):
    """`make` fills an empty folder, which gets its name only when it is whole."""
    folder = CACHE / name
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            print(f"fetching {name}", file=sys.stderr)
            make(Path(scratch)).rename(folder)
    return folder


def systemds(version):
    def make(scratch):
        subprocess.run([*PIP, f"systemds=={version}", "-d", scratch], check=True)
        with zipfile.ZipFile(next(scratch.glob("*.whl"))) as wheel:
            wheel.extractall(scratch)
        return scratch / "systemds"

    return str(once(f"systemds-{version}", make))


def systemml():
    """In the layout of a source build."""

    def make(scratch):
        subprocess.run([*PIP, "systemml==1.2.0", "-d", scratch], check=True)
        with tarfile.open(next(scratch.glob("*.tar.gz"))) as archive:
            jar = next(name for name in archive.getnames() if name.endswith("/systemml-1.2.0.jar"))
            target = scratch / "home" / "target"
            target.mkdir(parents=True)
            (target / "SystemML.jar").write_bytes(archive.extractfile(jar).read())
        return target.parent

    return str(once("systemml-1.2.0", make))


def spark(version):
    """pyspark 2.4 cannot be built any more, but the deps folder of its source is a Spark home."""

    def make(scratch):
        # pip unpacks the source before it tries to build it, and --no-clean leaves it there.
        fetch = [*PIP, "--no-clean", "--no-build-isolation", f"pyspark=={version}", "-d", scratch]
        done = subprocess.run(
            fetch, env={**os.environ, "TMPDIR": str(scratch)}, capture_output=True
        )
        home = next(scratch.glob("pip-download-*/pyspark*/deps"), None)
        if home is None:
            sys.exit(f"pip could not fetch pyspark {version}:\n{done.stderr.decode()}")
        for script in (home / "bin").iterdir():
            script.chmod(0o755)
        return home

    return str(once(f"spark-{version}", make))


def java(major):
    prefix = CACHE / f"openjdk-{major}"
    if not (prefix / "bin" / "java").exists():
        if not shutil.which("micromamba"):
            sys.exit(f"this row needs micromamba, to install Java {major}")
        create = [
            "micromamba",
            "create",
            "-qy",
            "-p",
            prefix,
            "-c",
            "conda-forge",
            f"openjdk={major}",
        ]
        subprocess.run(create, check=True)
    return str((prefix / "bin" / "java").resolve().parents[1])


ROWS = {
    "systemds-3.4": dict,
    "systemds-3.3": lambda: {"SYSTEMDS_ROOT": systemds("3.3.0")},
    "systemds-3.2": lambda: {"SYSTEMDS_ROOT": systemds("3.2.0")},
    "systemml": lambda: {
        "SYSTEMML_HOME": systemml(),
        "SPARK_HOME": spark("2.4.8"),
        "JAVA_HOME": java(8),
    },
    "spark-4": lambda: {"SPARK_HOME": spark("4.3.0")},
    "java-21": lambda: {"JAVA_HOME": java(21)},
}
