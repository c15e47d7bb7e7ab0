"""Every test gets its own records, configuration, temp folder and working directory."""

import ctypes.util
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from mlsubmit.host import folders
from mlsubmit.launch.pool import Pool

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# Under nohup, the launchers that tests start would inherit an ignored SIGHUP. A handler is not
# inherited.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

# Shared, so that the driver and the class archive are built once.
CACHE = Path(__file__).parents[1] / ".cache" / "tests"
_INHERITED = (
    "MLSUBMIT_HOME",
    "MLSUBMIT_PROFILE",
    "HADOOP_CONF_DIR",
    "YARN_CONF_DIR",
    "SPARK_CONF_DIR",
)


def isolate(patch, folder):
    for name in _INHERITED:
        patch.delenv(name, raising=False)
    patch.setenv("XDG_STATE_HOME", str(folder / "state"))
    patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    patch.setenv("MLSUBMIT_CACHE", str(CACHE))


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    """For fixtures that outlive one test."""
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("home")
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        warm = folders.warm_folder()
        yield folder
        for slot in Pool(warm, len(Pool.shared().slots)).running():
            slot.stop()


@pytest.fixture(autouse=True)
def short_lived_jvms(request, monkeypatch):
    """Without the optimising compiler a short job takes half the CPU time."""
    runs_short_jobs = request.path.parent.name in ("launcher", "faults", "tuning")
    if request.node.get_closest_marker("jvm") and runs_short_jobs:
        monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working directory."""
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def tempdir(monkeypatch):
    """An empty TMPDIR, to see what a job leaves in it."""
    folder = Path(tempfile.mkdtemp(prefix="mlsubmit-test-", dir=os.environ.get("TMPDIR")))
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    shutil.rmtree(folder)


def pytest_runtest_setup(item):
    """A missing program skips its tests on a contributor's machine, and fails them in CI."""
    for name in (name for mark in item.iter_markers("needs") for name in mark.args):
        found = ctypes.util.find_library(name) if name == "openblas" else shutil.which(name)
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
