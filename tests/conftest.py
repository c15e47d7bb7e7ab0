"""Every test gets its own records, configuration, temp folder and working directory."""

import contextlib
import ctypes.util
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from hypothesis import settings

from mlsubmit.backends.pool import Pool
from mlsubmit.host import folders
from mlsubmit.host.installation import find_installation
from mlsubmit.jvm import archive, corrections, probe
from tests.cluster import control
from tests.cluster.daemons import state_root
from tests.support import write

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
    computes = request.path.parent.name in ("advice", "speed") or "agreement" in request.path.name
    if request.node.get_closest_marker("jvm") and not computes:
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


class Clusters:
    """Keeps one cluster up at a time, since idle ones would slow the rest on a small machine."""

    def __init__(self) -> None:
        self._kind: str | None = None

    def use(self, words: list[str]) -> dict[str, str]:
        if self._kind != words[0]:
            self.stop()
            # One that was started by hand stays up, which makes reruns quick.
            self._kind = None if (state_root() / words[0] / "ready.json").exists() else words[0]
        return control.start(words)

    def stop(self) -> None:
        if self._kind:
            control.stop(self._kind)


@pytest.fixture(scope="session")
def clusters() -> Iterator[Clusters]:
    running = Clusters()
    yield running
    running.stop()


@pytest.fixture(scope="session")
def standin_home(tmp_path_factory):
    """A JAVA_HOME whose java is tests/standin.py, and a cache in which it has passed the probe."""
    home = tmp_path_factory.mktemp("standin")
    write(home / "release", f'JAVA_VERSION="{find_installation(None, None).java.version}"\n')
    program = Path(__file__).with_name("standin.py").read_text()
    write(home / "bin/java", f"#!{sys.executable} -IS\n{program}").chmod(0o755)
    variables = {"JAVA_HOME": str(home), "MLSUBMIT_CACHE": str(home / "cache")}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        patch.setattr(probe, "_probe", lambda *given: write(home / "findings", "[[], []]"))
        patch.setattr(corrections, "build", lambda *given: write(home / "runtime.jar", "stand-in"))
        installation = find_installation(None, None)
        probe.findings(installation)
        # After one failure no job tries again to build the class archive.
        with contextlib.suppress(OSError):
            archive.build(installation)
    return variables


@pytest.fixture
def standin(standin_home, monkeypatch):
    """Jobs on a local master run the stand-in driver, which takes the place of plain java."""
    for name, value in standin_home.items():
        monkeypatch.setenv(name, value)


def pytest_runtest_setup(item):
    """A missing program skips its tests on a contributor's machine, and fails them in CI."""
    for name in (name for mark in item.iter_markers("needs") for name in mark.args):
        found = ctypes.util.find_library(name) if name == "openblas" else shutil.which(name)
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
