"""A study's outcome: as a value, JSON, CSV, lines of text and an HTML page."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import accumulate
from pathlib import Path

from mlsubmit.errors import MlsubmitError
from mlsubmit.report import charts, page
from mlsubmit.report.charts import Axis, Point, Series
from mlsubmit.report.page import Content, Markup
from mlsubmit.tuning.space import Choice, Parameter, Value, as_text, describe
from mlsubmit.tuning.study import Study, Target
from mlsubmit.tuning.trials import Trial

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


def progress_line(done: int, total: int, trial: Trial, best: Trial | None) -> str:
    value = _value(trial)
    record = f"{best.value:.6g}" if best else "-"
    line = (
        f"[{done:>{len(str(total))}}/{total}] {value:>11} {'*' if trial is best else ' '} "
        f"best {record:<11} {trial.elapsed:5.1f} s  {describe(trial.params)}"
    )
    return f"{line}\n    {trial.cause.splitlines()[0]}" if trial.cause else line


def summary(result: StudyResult) -> str:
    failed = sum(trial.value is None for trial in result.trials)
    count = f"{len(result.trials)} run" + (f", {failed} failed" if failed else "")
    lines = []
    if result.best:
        params = result.best.params
        width = max(map(len, params))
        lines.append(f"Best {result.target}: {result.best.value:.10g} (trial {result.best.number})")
        lines += [f"  {name:<{width}} = {as_text(value)}" for name, value in params.items()]
        lines.append(f"Rerun:  {result.rerun}")
    lines.append(f"Trials: {count}{'; no untried point is left' if result.exhausted else ''}")
    return "\n".join([*lines, f"CSV:    {result.csv}", f"Report: {result.report}"])


def as_html(study: Study, result: StudyResult) -> str:
    goal = "maximize" if study.target.maximize else "minimize"
    tuner = f"gp ({study.tuner.method})" if study.tuner.name == "gp" else study.tuner.name
    best, trials = result.best, result.trials
    figures: list[tuple[str, Content]] = [
        (f"Best {result.target}", _value(best) if best else "none"),
        ("Best trial", best.number if best else "none"),
        ("Trials", len(trials)),
        ("Failed", sum(trial.value is None for trial in trials)),
        ("Time in trials", _duration(sum(trial.elapsed for trial in trials))),
    ]
    return page.page(
        f"Tuning {study.folder.name}",
        page.figures(figures),
        *(_findings(study, result, best) if best else [page.paragraph("No trial has succeeded.")]),
        page.section("Trials", _table(study, result)),
        subtitle=f"{goal} {result.target} with the {tuner} tuner · {study.path}",
    )


def _findings(study: Study, result: StudyResult, best: Trial) -> list[Markup]:
    rows = [(p.name, as_text(best.params[p.name]), _extent(p)) for p in study.space.parameters]
    plots = _Plots(study, result.trials, best)
    return [
        page.section(
            "Best parameters",
            page.table(("Parameter", "Value", "Searched"), rows),
            page.note("To run them again:"),
            page.code(result.rerun or ""),
        ),
        page.section("Convergence", plots.convergence(), plots.note),
        page.section("Parameters", page.grid(*map(plots.against, study.space.parameters))),
    ]


class _Plots:
    """Charts on one vertical axis. Failures and diverged trials stand at its worst end."""

    def __init__(self, study: Study, trials: Sequence[Trial], best: Trial) -> None:
        self.target, self.trials, self.best = study.target, trials, best
        loss = self.target.loss  # its own inverse
        losses = [loss(trial.value) for trial in trials if trial.value is not None]
        values = [loss(value) for value in losses]
        log = not self.target.maximize and 0 < 100 * min(values) < max(values)
        usual = sorted(losses)[(len(losses) - 1) * 3 // 4]
        reach = (usual - min(losses)) * (1e6 if log else 30)
        self.worst = loss(max(x for x in losses if not reach or x <= usual + reach))
        name = "seconds" if self.target.timed else self.target.name
        self.axis = Axis(f"{name} (log scale)" if log else name, log=log)
        edge = "bottom" if self.target.maximize else "top"
        self.note = None
        if any(self._kind(trial) in ("failed", "off the scale") for trial in trials):
            self.note = page.note(f"Trials that failed or are off the scale stand at the {edge}.")

    def convergence(self) -> Markup:
        known = [(t.number, t.value) for t in self.trials if t.value is not None]
        records = accumulate((v for _, v in known), max if self.target.maximize else min)
        steps = [Point(n, self._height(v)) for (n, _), v in zip(known, records, strict=True)]
        series = [Series("best so far", steps, "steps", charts.GREY)]
        series += self._dots(lambda trial: trial.number)
        return charts.plot(
            f"{self.target.name} by trial", Axis("trial", whole=True), self.axis, series
        )

    def against(self, parameter: Parameter) -> Markup:
        name = parameter.name
        if isinstance(parameter, Choice):
            values = parameter.values
            axis = Axis(name, categories=[as_text(value) for value in values])
            series = self._dots(lambda trial: values.index(trial.params[name]))
        else:
            label = f"{name} (log scale)" if parameter.log else name
            axis = Axis(label, parameter.log, parameter.whole)
            series = self._dots(lambda trial: float(trial.params[name]))
        return charts.plot(name, axis, self.axis, series, charts.HALF)

    def _dots(self, position: Callable[[Trial], float]) -> list[Series]:
        colours = {
            "trial": charts.BLUE,
            "off the scale": charts.AMBER,
            "failed": charts.RED,
            "best": charts.GREEN,
        }
        points: dict[str, list[Point]] = {kind: [] for kind in colours}
        for t in self.trials:
            tooltip = f"Trial {t.number}: {_value(t)}\n{describe(t.params)}"
            points[self._kind(t)].append(Point(position(t), self._height(t.value), tooltip))
        return [Series(kind, points[kind], "dots", colour) for kind, colour in colours.items()]

    def _kind(self, trial: Trial) -> str:
        if trial.value is None:
            return "failed"
        if trial is self.best:
            return "best"
        return "trial" if self._height(trial.value) == trial.value else "off the scale"

    def _height(self, value: float | None) -> float:
        return self.worst if value is None else min(value, self.worst, key=self.target.loss)


def _table(study: Study, result: StudyResult) -> Markup:
    names, trials = study.space.names, result.trials
    header = ["Trial", result.target, *names, "Seconds"]
    extras = {"Job": [t.job_id for t in trials], "Cause": [t.cause for t in trials]}
    extras = {title: cells for title, cells in extras.items() if any(cells)}
    rows: list[list[Content]] = [
        [
            t.number,
            _value(t),
            *(as_text(t.params[name]) for name in names),
            f"{t.elapsed:.2f}",
            *(cells[index] for cells in extras.values()),
        ]
        for index, t in enumerate(trials)
    ]
    best = trials.index(result.best) if result.best else None
    return page.table([*header, *extras], rows, right=range(len(header)), highlight=best)


def _value(trial: Trial) -> str:
    return "failed" if trial.value is None else f"{trial.value:.6g}"


def _extent(parameter: Parameter) -> str:
    if isinstance(parameter, Choice):
        return ", ".join(map(as_text, parameter.values))
    last = parameter.high - 1 if parameter.whole else parameter.high
    return f"{parameter.low:.10g} to {last:.10g}{', log scale' if parameter.log else ''}"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
