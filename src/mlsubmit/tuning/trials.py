"""A study's trials: what runs one, and their files, which appear whole or not at all."""

import hashlib
import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Protocol

from mlsubmit.errors import MlsubmitWarning, SetupError, UsageError
from mlsubmit.host import locks, schema
from mlsubmit.host.files import SHARED, write_atomically
from mlsubmit.tuning.space import Params
from mlsubmit.tuning.study import NoValue, Target

FORMAT = 1
_FIELDS = {
    "number": lambda number: isinstance(number, int) and 0 <= number < 10**9,
    "params": dict,
    "value": (None, schema.number),
    "elapsed": schema.number,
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
        path = self.folder / ".lock"
        with self._writing():
            self._trials.mkdir(parents=True, exist_ok=True)
            path.touch(SHARED)  # colleagues may share a study
        with ExitStack() as held:
            try:
                if (lock := locks.try_lock(path)) is None:
                    raise UsageError(
                        f"another process is running the study in {self.folder}",
                        "wait for it; to run several trials at once, use --parallel",
                    )
                held.callback(locks.unlock, lock)
            except OSError as error:
                warnings.warn(f"cannot lock {self.folder}: {error.strerror}", MlsubmitWarning, 1)
            numbers = (each.name.partition(".")[0] for each in self._trials.iterdir())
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
        with self._writing():
            write_atomically(path, text.encode(errors="replace"), SHARED)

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
    record = schema.loads(path.read_bytes())
    schema.require(record, {"format": int})
    if record["format"] > FORMAT:
        raise SetupError(f"{path} was written by a newer mlsubmit", "upgrade mlsubmit")
    schema.require(record, _FIELDS)
    trial = Trial(**{field.name: record[field.name] for field in fields(Trial)})
    return Entry(trial, record["target"], record["setup"])


class Runner(Protocol):
    # Two `digest`s with a - between: of the study's options, and of all that decides a result.
    setup: str

    def run(self, number: int, params: Params, folder: Path) -> Trial:
        """Runs one trial; several threads may call at once. Raising ends the study."""

    def wind_down(self) -> None:
        """No more trials will be added: frees executors and GPUs for those still waiting."""

    def close(self) -> None:
        """Ends running trials and refuses new ones. Idempotent, and safe from any thread."""

    def rerun_command(self, trial: Trial) -> str:
        """A line for the user's shell that runs the trial's parameters again."""


def digest(*parts: object) -> str:
    """Too short to give away a secret among the parts."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:4]


def is_same_work(stored: str, setup: str) -> bool:
    """A trial of format 1 may have only the first digest."""
    options, _, work = setup.partition("-")
    return stored == options or stored.partition("-")[2] == work


def measure(
    target: Target, stdout: Iterable[str], elapsed: float
) -> tuple[float, None] | tuple[None, str]:
    """The (value, cause of failure) of a run that ended well."""
    try:
        return round(elapsed, 3) if target.timed else target.read(stdout), None
    except NoValue as problem:
        return None, str(problem)
