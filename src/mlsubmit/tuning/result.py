"""A study's outcome, as a value, as JSON and as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from mlsubmit.errors import MlsubmitError
from mlsubmit.tuning.space import Value, as_text
from mlsubmit.tuning.store import Trial
from mlsubmit.tuning.target import Target

_CSV_COLUMNS = ("trial", "state", "value", "elapsed", "job_id", "cause")


@dataclass(frozen=True)
class StudyResult:
    """The whole study so far. `exhausted` says that it ran out of untried points."""

    target: str
    best: Trial | None
    trials: tuple[Trial, ...] = field(repr=False)
    rerun: str | None
    csv: Path
    report: Path
    exhausted: bool

    def to_json(self) -> dict[str, object]:
        return {
            "best": _as_json(self.best) if self.best else None,
            "trials": [_as_json(trial) for trial in self.trials],
            "rerun": self.rerun,
            "csv": str(self.csv),
            "report": str(self.report),
            "exhausted": self.exhausted,
        }


class StudyFailed(MlsubmitError):
    """Too many trials failed in a row, or none has succeeded. `result` holds what there is."""

    result: StudyResult


def best_of(trials: Iterable[Trial], target: Target) -> Trial | None:
    """The earliest of the best."""
    ranked = ((target.loss(t.value), t.number, t) for t in trials if t.value is not None)
    return min(ranked, key=lambda entry: entry[:2], default=(0, 0, None))[2]


def as_csv(trials: Iterable[Trial], names: Sequence[str]) -> str:
    columns = [f"params.{name}" if name in _CSV_COLUMNS else name for name in names]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, [*_CSV_COLUMNS[:3], *columns, *_CSV_COLUMNS[3:]]))
    for t in trials:
        params = [t.params[name] for name in names]
        row = [t.number, t.state, t.value, *params, t.elapsed, t.job_id, t.cause]
        writer.writerow(map(_cell, row))
    return text.getvalue()


def _as_json(trial: Trial) -> dict[str, object]:
    return asdict(trial) | {"state": trial.state}


def _cell(value: Value | None) -> str:
    # A spreadsheet would take such text for a formula.
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return "" if value is None else as_text(value)
