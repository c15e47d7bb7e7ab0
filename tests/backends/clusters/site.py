"""A running test cluster, seen as its user and as its administrator."""

import getpass
import json
import os
import subprocess
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from tests.cluster import kubernetes, standalone, yarn
from tests.cluster.daemons import Daemons, descendants, state_root
from tests.support import eventually, start, write

EXECUTOR = "ExecutorBackend"
DRIVER = "mlsubmit.driver.ClusterDriver"
_STATES = {"Pending": "NEW", "Running": "RUNNING", "Succeeded": "FINISHED", "Failed": "FAILED"}


def on_clusters(*kinds: str, in_ci: str = ""):
    """All but one are left to `.ci/run all`. Without names, every cluster manager."""
    kinds = kinds or ("standalone", "yarn", "kubernetes --s3")
    cases = [pytest.param(k, marks=[pytest.mark.extended] * (k != in_ci)) for k in kinds]
    return pytest.mark.parametrize("kind", cases, indirect=True)


def words_of(pid: int, file: str) -> list[str]:
    """A process's `cmdline` or `environ`; nothing once it has ended."""
    try:
        return os.fsdecode(Path(f"/proc/{pid}/{file}").read_bytes()).split("\0")
    except OSError:
        return []


class Gate:
    """A place in a script where it waits, without using a core, until the test lets it go."""

    def __init__(self, path: Path) -> None:
        self.path = path
        os.mkfifo(path)
        path.chmod(0o644)
        # A scalar is read when its statement runs, and a loop keeps it apart from earlier ones.
        self.dml = (
            "while (FALSE) {}\n"
            f'gate = read("file:{path}", data_type="scalar", value_type="int")\n'
            'if (gate != 1) stop("the gate is broken")\n'
        )

    def open(self) -> None:
        descriptor = eventually(self._writer)
        os.write(descriptor, b"1\n")
        os.close(descriptor)

    def _writer(self) -> int | None:
        try:
            return os.open(self.path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None


class Site:
    def __init__(self, kind: str, variables: dict[str, str], folder: Path) -> None:
        self.kind = kind
        self.master = variables["MLSUBMIT_TEST_MASTER"]
        self.folder = folder
        self.env = {**os.environ, **variables}
        self.daemons = Daemons(state_root() / kind)
        self.started: list[subprocess.Popen] = []

    def write(self, name: str, text: str) -> str:
        write(self.folder / name, text)
        return name

    def start(self, *words: str, **streams) -> subprocess.Popen:
        process = start(*words, env=self.env, cwd=self.folder, **streams)
        self.started.append(process)
        return process

    def run(self, *words: str) -> subprocess.CompletedProcess:
        process = self.start(*words)
        out, err = process.communicate(timeout=300)
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def gate(self) -> Gate:
        """In a place that a pod's user can reach."""
        folder = Path(tempfile.mkdtemp(dir=self.daemons.folder))
        folder.chmod(0o711)
        return Gate(folder / "gate")

    def on(self, mode: str) -> list[str]:
        return ["--master", self.master, "--deploy-mode", mode]

    def status(self, job: str = "last") -> dict:
        shown = self.run("status", job, "--json")
        assert shown.stdout, shown.stderr
        return json.loads(shown.stdout)

    def applications(self) -> dict[str, dict]:
        """The manager's own view. On standalone it has drivers as well."""
        if self.kind == "kubernetes":
            return {
                pod["metadata"]["labels"]["spark-app-selector"]: {"state": _STATES[phase]}
                # A driver's pod speaks for its executors.
                for pod in sorted(
                    self.pods(), key=lambda pod: "ownerReferences" not in pod["metadata"]
                )
                for phase in [pod["status"]["phase"]]
            }
        ui = self.env["MLSUBMIT_TEST_UI"]
        if self.kind == "yarn":
            return {app["id"]: app for app in yarn.applications(ui)}
        state = standalone.master_state(ui)
        lists = ("activeapps", "completedapps", "activedrivers", "completeddrivers")
        return {entry["id"]: entry for name in lists for entry in state[name]}

    def kubectl(self, method: str, path: str, body: dict | None = None) -> dict:
        namespace = f"/api/v1/namespaces/{kubernetes.NAMESPACE}"
        return kubernetes.api(self.daemons.folder / "admin", method, f"{namespace}/{path}", body)

    def pods(self, selector: str = "") -> list[dict]:
        return self.kubectl("GET", f"pods?labelSelector={selector}")["items"]

    def active(self) -> list[str]:
        ended = ("FINISHED", "FAILED", "KILLED", "ERROR")
        return [key for key, app in self.applications().items() if app["state"] not in ended]

    def jvms(self, main_class: str) -> list[int]:
        """Drivers or executors that this cluster's own node has started."""
        node = self.daemons.pid("worker" if self.kind == "standalone" else "node")
        commands = {pid: words_of(pid, "cmdline") for pid in descendants(node)}
        return [
            pid
            for pid, words in commands.items()
            if words
            and words[0].endswith("java")
            and any(word.endswith(main_class) for word in words)
        ]

    def hdfs(self, operation: str, path: str, content: bytes | None = None, **query: str) -> bytes:
        """WebHDFS, as the cluster's owner."""
        query = urllib.parse.urlencode({"op": operation, "user.name": getpass.getuser(), **query})
        url = f"{self.env['MLSUBMIT_TEST_WEBHDFS']}{path}?{query}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        if content is not None:
            with direct.open(
                urllib.request.Request(f"{url}&noredirect=true", method="PUT")
            ) as reply:
                url = urllib.request.Request(json.load(reply)["Location"], content, method="PUT")
        with direct.open(url) as reply:
            return reply.read()

    def hdfs_files(self, folder: str) -> dict[str, dict]:
        """Every file below `folder`, by path."""
        found = {}
        for entry in json.loads(self.hdfs("LISTSTATUS", folder))["FileStatuses"]["FileStatus"]:
            path = f"{folder}/{entry['pathSuffix']}"
            found |= self.hdfs_files(path) if entry["type"] == "DIRECTORY" else {path: entry}
        return found
