"""A study's trials on disk: one small JSON file each, which appears whole or not at all."""

import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from mlsubmit.errors import MlsubmitWarning, SetupError, UsageError
from mlsubmit.host import shapes
from mlsubmit.tuning.space import Params

FORMAT = 1
_FIELDS = {
    "number": lambda number: isinstance(number, int) and 0 <= number < 10**9,
    "params": dict,
    "value": (None, shapes.number),
    "elapsed": shapes.number,
    **dict.fromkeys(("cause", "job_id"), (str, None)),
    **dict.fromkeys(("target", "setup"), str),
}


@dataclass(frozen=True)
class Trial:
    """One finished run. It failed if `value` is None, and `cause` then says why."""

    number: int
    params: Params
    value: float | None
    elapsed: float
    cause: str | None = None
    job_id: str | None = None

    @property
    def state(self) -> str:
        return "FAILED" if self.value is None else "SUCCEEDED"


@dataclass(frozen=True)
class Entry:
    """A trial with its context: what was measured, and a digest of what was run."""

    trial: Trial
    target: str
    setup: str


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._trials = folder / "trials"
        self._last = 0

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps a second tuner out. The lock dies with its process, so it is never stale."""
        import fcntl

        with self._writing():
            self._trials.mkdir(parents=True, exist_ok=True)
            lock = (self.folder / ".lock").open("a")
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(
                    f"another process is running the study in {self.folder}",
                    "wait for it; to run several trials at once, use --parallel",
                ) from None
            except OSError as error:
                warnings.warn(f"cannot lock {self.folder}: {error.strerror}", MlsubmitWarning, 1)
            numbers = (path.name.partition(".")[0] for path in self._trials.iterdir())
            self._last = max((int(number) for number in numbers if number.isdecimal()), default=0)
            yield

    def load(self) -> list[Entry]:
        """Every trial, by number. A damaged file costs a warning and that trial."""
        entries = []
        for path in self._trials.glob("[0-9]*.json"):
            try:
                entries.append(_parse(path))
            except (OSError, ValueError) as error:
                warnings.warn(f"skipped the damaged trial {path}: {error}", MlsubmitWarning, 1)
        return sorted(entries, key=lambda entry: entry.trial.number)

    def begin(self) -> int:
        """A new trial's number, with its folder made. A lost trial's number is not used again."""
        self._last += 1
        with self._writing():
            self.folder_of(self._last).mkdir()
        return self._last

    def folder_of(self, number: int) -> Path:
        return self._trials / f"{number:04}"

    def save(self, entry: Entry) -> None:
        record = {"format": FORMAT, "target": entry.target, "setup": entry.setup}
        path = self.folder_of(entry.trial.number).with_suffix(".json")
        self.write(path, json.dumps(record | asdict(entry.trial), indent=1) + "\n")

    def write(self, path: Path, text: str) -> None:
        draft = path.with_name(f".{path.name}.draft")
        with self._writing():
            with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SetupError(
                f"cannot write to {self.folder}: {error.strerror}",
                "free some space, or set summary_base_dir to a folder that you can write to",
            ) from None


def _parse(path: Path) -> Entry:
    record = shapes.loads(path.read_bytes())
    shapes.require(record, {"format": int})
    if record["format"] > FORMAT:
        raise SetupError(f"{path} was written by a newer mlsubmit", "upgrade mlsubmit")
    shapes.require(record, _FIELDS)
    trial = Trial(**{field.name: record[field.name] for field in fields(Trial)})
    return Entry(trial, record["target"], record["setup"])
