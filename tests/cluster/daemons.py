"""A test cluster's state folder, and the background processes that are recorded in it."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

LOOPBACK = "127.0.0.1"
# Short-lived JVMs on few cores spend more on the optimising compiler than they get back.
LIGHT_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]


class ClusterError(Exception):
    """A test cluster could not be started."""


def state_root() -> Path:
    default = Path(tempfile.gettempdir(), f"mlsubmit-test-clusters-{os.getuid()}")
    return Path(os.environ.get("MLSUBMIT_TEST_STATE") or default).absolute()


def spark_home() -> Path:
    if os.environ.get("SPARK_HOME"):
        return Path(os.environ["SPARK_HOME"])
    spec = find_spec("pyspark")
    if spec is None or spec.origin is None:
        raise ClusterError(f"{sys.executable} has no pyspark: activate the venv or set SPARK_HOME")
    return Path(spec.origin).parent


def java_home() -> Path:
    if os.environ.get("JAVA_HOME"):
        return Path(os.environ["JAVA_HOME"])
    java = shutil.which("java")
    if java is None:
        raise ClusterError("no java on PATH: install Java 17 or set JAVA_HOME")
    return Path(java).resolve().parent.parent


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        servers = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def write_spark_conf(folder: Path, extra: dict[str, str], *, on_loopback: bool = True) -> Path:
    """Write the site configuration that keeps a job on loopback and small enough for 2 cores."""
    light = " ".join(LIGHT_JVM)
    defaults = {
        "spark.driver.memory": "512m",
        "spark.executor.memory": "512m",
        "spark.driver.extraJavaOptions": light,
        "spark.executor.extraJavaOptions": light,
        "spark.ui.enabled": "false",
        **extra,
    }
    conf = folder / "spark-conf"
    conf.mkdir()
    (conf / "spark-defaults.conf").write_text("".join(f"{k} {v}\n" for k, v in defaults.items()))
    address = f"export SPARK_LOCAL_IP={LOOPBACK}\n" if on_loopback else ""
    (conf / "spark-env.sh").write_text(
        f"{address}export SPARK_SUBMIT_OPTS=-XX:TieredStopAtLevel=1\n"
    )
    return conf


def _started_at(pid: int) -> str:
    """When a live process began, or '' for none. It tells a daemon from a reuse of its pid."""
    shown = subprocess.run(
        ["ps", "-o", "stat=,lstart=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return "" if not shown or shown.startswith("Z") else shown.split(None, 1)[1]


def descendants(pid: int) -> Iterator[int]:
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
    pairs = [tuple(map(int, row.split())) for row in table.splitlines()]
    parents = [pid]
    while parents:
        parents = [child for child, parent in pairs if parent in parents]
        yield from parents


class Daemons:
    """The processes of one cluster. All that is known of them is on disk, in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def start(self, name: str, argv: list[str], env: dict[str, str] | None = None) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            pid = subprocess.Popen(
                argv,
                env={**os.environ, **(env or {})},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ).pid
        entry = {"pid": pid, "started": _started_at(pid), "argv": argv, "env": env}
        (self.folder / f"{name}.daemon").write_text(json.dumps(entry))

    def restart(self, name: str) -> None:
        self.kill(name)
        entry = self._entry(name)
        self.start(name, entry["argv"], entry["env"])

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.daemon"))

    def pid(self, name: str) -> int | None:
        """The daemon's process id, while it lives."""
        entry = self._entry(name)
        alive = entry["started"] and _started_at(entry["pid"]) == entry["started"]
        return entry["pid"] if alive else None

    def kill(self, name: str) -> None:
        """End a daemon and its containers, which have process groups of their own."""
        pid = self.pid(name)
        if pid is None:
            return
        os.kill(pid, signal.SIGSTOP)  # so that it starts nothing while its children are listed
        for victim in [*descendants(pid), pid]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
        while self.pid(name):
            time.sleep(0.05)

    def wait_until(self, ready: Callable[[], object], seconds: float = 240) -> None:
        """Poll `ready`, for which a refused connection means 'not yet'."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                if ready():
                    return
            for name in self.names():
                if self.pid(name) is None:
                    log = (self.folder / f"{name}.log").read_text(errors="replace")
                    raise ClusterError(f"{name} ended; its log ends:\n{log[-4000:]}")
            time.sleep(0.25)
        raise ClusterError(f"not ready after {seconds:.0f} s; the logs are in {self.folder}")

    def _entry(self, name: str) -> dict:
        return json.loads((self.folder / f"{name}.daemon").read_text())
