"""`fit`, `load_model` and `Model`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mlsubmit.api.job import Job
from mlsubmit.api.submission import JobFiles, keywords
from mlsubmit.errors import UsageError
from mlsubmit.host.streams import Capture
from mlsubmit.models import commands, fitting, jobs, summary
from mlsubmit.models.jobs import Options
from mlsubmit.models.stored import Stored
from mlsubmit.options.keywords import StrPath
from mlsubmit.report import page

Column = str | int
Columns = str | int | Sequence[str | int]


class Model:
    """What `fit` has learnt. `str(model)` says what became of each column.

    `predict` and `evaluate` each run a job, and take its options, such as `warm=True`.
    """

    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self.algorithm = stored.algorithm
        self.settings: dict[str, Any] = stored.fields["settings"]
        self.features: dict[str, str] = {f["name"]: f["type"] for f in stored.fields["features"]}
        self.target = stored.target
        self.labels: list[Any] = sorted(stored.labels)
        self.metrics: dict[str, dict[str, float]] = stored.fields["metrics"]
        self.job_id: str = stored.fields["job"]

    def __repr__(self) -> str:
        return f"<Model {self.algorithm} of {len(self.features)} features, from job {self.job_id}>"

    def __str__(self) -> str:
        return summary.of_model(self._stored)

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))

    def predict(
        self,
        data: object,
        *,
        keep: Columns | None = None,
        sheet: Column | None = None,
        **options: Any,
    ) -> Any:
        """A DataFrame with a row for each of `data`, and with its index if it has one."""
        found = self._apply(data, options, sheet=sheet, keep=keep, to=None).outputs["predictions"]
        if type(data).__module__.startswith("pandas"):
            found.index = data.index  # type: ignore[attr-defined]
        return found

    def evaluate(
        self,
        data: object,
        *,
        weight: Column | None = None,
        html: StrPath | None = None,
        sheet: Column | None = None,
        **options: Any,
    ) -> dict[str, float]:
        """The metrics on a table that has the target. `html` names a file for a report."""
        found = commands.evaluation_of(self._apply(data, options, sheet=sheet, weight=weight))
        if html is not None:
            from mlsubmit.models.evaluation_page import render

            page.save(Path(html), render(self._stored, found))
        return dict(found["metrics"])

    def save(self, path: StrPath) -> None:
        page.save(Path(path), self._stored.content)

    def export(self, path: StrPath) -> None:
        """Writes it as ONNX, with the encoding inside. It needs the extra `onnx`."""
        from mlsubmit.models.onnx_export import to_onnx

        page.save(Path(path), to_onnx(self._stored))

    def _apply(self, data: object, keywords: dict[str, Any], **given: object) -> Job:
        given |= {name: keywords.pop(name, None) for name in ("columns", "drop")}
        options, streams = _options(keywords), Capture()
        if options.spec.detach:
            raise UsageError("a result that is returned cannot be detached", "leave detach out")
        with commands.apply(self._stored, data, options, streams, **given) as submission:
            return jobs.run(submission, streams)


def fit(
    algorithm: str,
    data: object,
    *,
    target: Column | None = None,
    columns: Columns | None = None,
    drop: Columns | None = None,
    categorical: Columns | None = None,
    weight: Column | None = None,
    cv: int | None = None,
    cv_group: Column | None = None,
    cv_time: Column | None = None,
    model: StrPath | None = None,
    sheet: Column | None = None,
    **options: Any,
) -> Any:
    """Trains linreg, logreg, glm, forest, kmeans or pca on a table, and returns its `Model`.

    `data` is any input of `submit`, `nvargs` has the algorithm's settings, and `model` names a
    file to save it in. With `wait=False` it returns the `Job`, which `load_model` takes.
    """
    request = fitting.Request(
        algorithm, target, columns, drop, categorical, weight, cv, cv_group, cv_time, model
    )
    given, streams = _options(options), Capture()
    commands.refuse_replacing(model, data, given)
    with commands.fit(request, data, sheet, given, streams) as submission:
        job = jobs.run(submission, streams)
    return job if given.spec.detach else Model(commands.model_of(job, given))


def load_model(source: StrPath | Job, **options: Any) -> Model:
    """Opens a model from a file, a URI, or the job of a `fit`, which it waits for."""
    if isinstance(source, str | os.PathLike):
        return Model(commands.read_model(source, _options(options)))
    return Model(commands.model_of(source.wait(), _options(options)))


def _options(given: dict[str, Any]) -> Options:
    job: JobFiles = given.pop("job", None)
    profile, wait = given.pop("profile", None), given.pop("wait", True)
    return Options(keywords(given, wait), job, profile)
