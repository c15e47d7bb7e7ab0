"""Each supported combination beside the default, fetched into the user's cache folder."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

from tests.support import ROOT

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mlsubmit-test-matrix")
SPARK_4 = "4.3.0"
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


def pyspark(version):
    """Variables with which this package is found in place of the venv's own."""

    def make(scratch):
        install = [
            *PIP[:-2],
            "install",
            "--no-warn-conflicts",
            "--target",
            scratch / "site",
            f"pyspark=={version}",
        ]
        subprocess.run(install, check=True)
        return scratch / "site"

    folders = once(f"pyspark-{version}", make), os.environ.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(map(str, filter(None, folders)))}


def conda(package, version, program):
    """The path of a program from conda-forge."""
    prefix = CACHE / f"{package}-{version}"
    if not (prefix / "bin" / program).exists():
        if not shutil.which("micromamba"):
            sys.exit(f"this row needs micromamba, to install {package} {version}")
        create = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge"]
        subprocess.run([*create, f"{package}={version}"], check=True)
    return prefix / "bin" / program


def java(major):
    return str(conda("openjdk", major, "java").resolve().parents[1])


def python(*, oldest):
    """A Python that we declare, with this clone installed as a wheel. The oldest also gets the
    oldest release of each dependency that we allow."""
    project = (ROOT / "pyproject.toml").read_text()
    version = re.findall(r'"Programming Language :: Python :: (3\.\d+)"', project)[
        0 if oldest else -1
    ]
    venv = CACHE / f"venv-{version}"
    if not venv.exists():
        subprocess.run([conda("python", version, "python"), "-m", "venv", venv], check=True)
    bound = r'"((?!nvidia-cu)[\w.-]+)>=([\d.]+)(?![\d.]*; python_version >)'
    minimums = re.findall(bound, project) if oldest else []
    (venv / "oldest.txt").write_text("".join(f"{name}=={low}\n" for name, low in minimums))
    install = [venv / "bin/pip", "install", "--quiet", "-c", venv / "oldest.txt"]
    subprocess.run([*install, f"{ROOT}[dev]", "pyspark==3.5.*"], check=True)
    return str(venv / "bin/python")


class Row(NamedTuple):
    env: dict
    # Words for pytest.
    tests: tuple
    python: str = sys.executable


DRIVER = tuple(f"tests/jvm/test_{name}.py" for name in ("build", "probe", "protocol"))
BEHAVIOUR = (
    "tests/cli",
    "tests/api/test_submit.py",
    "tests/tables",
    *DRIVER,
    "tests/conformance/test_defects.py",
)
BLAS = (
    "tests/jvm/test_blas.py",
    "tests/jvm/test_blas_choice.py::test_native_blas_agrees_with_java",
)
# All else whose outcome could depend on Python or on a library of ours.
PYTHON = (
    *("tests/options", "tests/faults", "tests/tuning", "tests/report", "tests/backends/clusters"),
    *(
        "tests/host/gpu/test_selection.py",
        "tests/host/gpu/test_leases.py",
        "tests/run/test_lifecycle.py",
    ),
    *("tests/advice/test_event_logs.py", "tests/dml", "tests/host/test_finding.py"),
    "--ignore=tests/backends/clusters/test_models.py",  # onnxruntime lags behind Python
)
LOCAL = (*BEHAVIOUR, "--ignore=tests/tables/remote")
MODELS = ("tests/models", "--ignore=tests/models/test_builtins.py")
LAKEHOUSE = "tests/tables/remote/test_lakehouse.py"
ON_SPARK_4 = ("tests/conformance", "tests/models", f"--ignore={LAKEHOUSE}")
ON_CLUSTERS = ("-m", "cluster", "-n", "0", "--ignore=tests/backends/clusters/test_spark_4.py")

ROWS = {
    "systemds-3.3": lambda: Row({"SYSTEMDS_ROOT": systemds("3.3.0")}, LOCAL + BLAS + MODELS),
    "oldest": lambda: Row({}, LOCAL + BLAS + MODELS + PYTHON, python(oldest=True)),
    "newest": lambda: Row({"JAVA_HOME": java(21)}, LOCAL + BLAS + PYTHON, python(oldest=False)),
    "spark-4": lambda: Row(pyspark(SPARK_4), (*BEHAVIOUR, *BLAS, *ON_SPARK_4)),
    "spark-4-clusters": lambda: Row(pyspark(SPARK_4), ON_CLUSTERS),
    # Delta Lake and Iceberg have no library for the newest Spark.
    "spark-4-lakehouse": lambda: Row(pyspark("4.1.4"), (LAKEHOUSE, "-m", "jvm", "-n", "0")),
    "systemml": lambda: Row(
        {"SYSTEMML_HOME": systemml(), "SPARK_HOME": spark("2.4.8"), "JAVA_HOME": java(8)},
        (*LOCAL, "tests/matrix/systemml.py", "-m", "not systemds"),
    ),
}
