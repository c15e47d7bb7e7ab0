"""What a run tells its supervisor, and how a driver's frames become that."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mlsubmit.host.files import make_private
from mlsubmit.jvm.protocol import Decoder


class Started(NamedTuple):
    """The attempt has its GPUs, if any, and is starting."""

    gpus: tuple[str, ...] = ()


class Output(NamedTuple):
    # What the script prints, the JVM's log, the runtime's plans and statistics, the text of a
    # script that only the driver could read, or a warning for the user.
    kind: Literal["out", "log", "report", "stats", "script", "warning"]
    data: bytes


class AppState(NamedTuple):
    """The cluster manager's word. UNKNOWN with a reason means that it cannot be asked; without,
    that it has no such application, or none whose end it can judge."""

    state: Literal["UNKNOWN", "PENDING", "RUNNING", "SUCCEEDED", "FAILED", "KILLED"] = "UNKNOWN"
    app_id: str | None = None
    url: str | None = None
    reason: str | None = None
    # Whether another attempt could fare better: a lost node, preemption, a killed driver.
    transient: bool = False
    # Whether the driver never got as far as the script: its JVM or its image is at fault.
    is_setup_fault: bool = False
    # Whether the manager has only lost touch with the driver's node, where it may still be running.
    may_run_on: bool = False

    @property
    def is_final(self) -> bool:
        return self.state in ("SUCCEEDED", "FAILED", "KILLED")


class Site(NamedTuple):
    """Where the script has failed."""

    # A file's key, a line and a column: of each call that led there, and then its own.
    places: Sequence[tuple[str, int, int]]
    # Each matrix or frame that the operation took: the variable, its rows and its columns.
    operands: Sequence[tuple[str, int, int]]
    # All that the last of the user's own lines can see. Variables.java describes the values.
    variables: Mapping[str, Sequence[Any]] = {}


class Outcome(NamedTuple):
    """How the script ended, as the driver reports it."""

    ok: bool
    # How far it had come, and each exception's class and message, outermost first.
    stage: str = "script"
    causes: Sequence[tuple[str, str]] = ()
    app_id: str | None = None
    stats: Mapping[str, Any] = {}
    # The runtime's block of statistics, as it printed it.
    statistics: str = ""
    # The exit code, the cause and the hint, where the driver knows them.
    refusal: tuple[int, str, str | None] | None = None
    site: Site | None = None
    # The names of the runtime's functions, after it has found an unknown one.
    functions: Sequence[str] = ()
    # Of a check. planning/operations.py reads them.
    operations: Sequence[Mapping[str, Any]] = ()
    # What a remote driver has written on its node's disk: each path, size and time.
    node_files: Sequence[tuple[str, int, int]] = ()
    # With -stats: a file's key, a line, its nanoseconds and its count.
    lines: Sequence[tuple[str, int, int, int]] = ()


class Exited(NamedTuple):
    # Negative for a signal. None where nobody here has seen the driver exit.
    returncode: int | None
    # False if something of the attempt may be left, for `kill` to end.
    is_over: bool


Event = Started | Output | AppState | Outcome | Exited


class FrameReader:
    """Turns a driver's stream into events, and saves the outputs in it in `downloads`."""

    def __init__(self, downloads: Path) -> None:
        self.has_started = False
        self.outcome: Outcome | None = None
        self.answers: list[dict[str, Any]] = []
        self._decoder = Decoder()
        self._downloads = downloads
        self._download: Path | None = None
        self._statistics = ""

    def feed(self, chunk: bytes) -> Iterator[Output | Outcome]:
        for kind, payload in self._decoder.feed(chunk):
            match kind:
                case "start":
                    self.has_started = True
                case "out" | "log" | "report" | "script" | "warning":
                    yield Output(kind, payload)
                case "stats":
                    self._statistics += payload.decode(errors="replace")
                    yield Output(kind, payload.rstrip() + b"\n")
                case "answer":
                    self.answers.append(json.loads(payload))
                case "file":
                    self._begin_download(payload.decode())
                case "data" if self._download:
                    with self._download.open("ab") as file:
                        file.write(payload)
                case "outcome":
                    told = json.loads(payload)
                    causes = [(name, message) for name, message in told["causes"]]
                    fields = told["ok"], told["stage"], causes, told["app_id"], told["stats"]
                    site = _site(told["site"]) if told.get("site") else None
                    lists = ("functions", "operations", "node_files", "lines")
                    more = (told.get(name) or () for name in lists)
                    self.outcome = Outcome(
                        *fields, self._statistics, told.get("refusal"), site, *more
                    )
                    yield self.outcome

    def _begin_download(self, name: str) -> None:
        parts = [part for part in name.split("/") if part not in ("", ".", "..")]
        self._download = self._downloads.joinpath(*parts)
        make_private(self._download.parent)
        self._download.write_bytes(b"")


def _site(told: Mapping[str, Any]) -> Site:
    return Site(told["places"], told["operands"], told.get("variables", {}))
