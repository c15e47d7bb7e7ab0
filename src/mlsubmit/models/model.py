"""`fit`, `load_model` and `Model`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mlsubmit.api.job import Job
from mlsubmit.api.submission import JobFiles, keywords
from mlsubmit.errors import UsageError
from mlsubmit.host.streams import Capture
from mlsubmit.models import commands, fitting, jobs, summary, terms
from mlsubmit.models.evaluation import Importance, evaluation_of
from mlsubmit.models.jobs import Options
from mlsubmit.models.stored import Stored
from mlsubmit.options.keywords import StrPath
from mlsubmit.report import page

Column = str | int
Label = str | int | float | bool
Columns = str | int | Sequence[str | int]


class Model:
    """What `fit` has learnt. `str(model)` says what became of each column.

    `predict`, `evaluate` and `importance` each run a job, and take its options, such as
    `warm=True`. A `positive` label or a `threshold` replaces the model's own.
    """

    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self.algorithm = stored.algorithm
        self.settings: dict[str, Any] = stored.fields["settings"]
        self.features: dict[str, str] = {f["name"]: f["type"] for f in stored.fields["features"]}
        self.target = stored.target
        self.labels: list[Any] = sorted(stored.labels)
        self.positive: Any = stored.labels[stored.positive] if stored.positive >= 0 else None
        self.threshold = stored.threshold
        self.metrics = stored.metrics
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
        positive: Label | None = None,
        threshold: float | None = None,
        **options: Any,
    ) -> Any:
        """A DataFrame with a row for each of `data`, and with its index if it has one."""
        model = self._stored.deciding(positive, threshold)
        job = _apply(model, data, options, sheet=sheet, keep=keep, to=None)
        found = job.outputs["predictions"]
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
        positive: Label | None = None,
        threshold: float | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """The metrics on a table that has the target. `html` names a file for a report."""
        model = self._stored.deciding(positive, threshold)
        found = evaluation_of(_apply(model, data, options, sheet=sheet, weight=weight), model)
        if html is not None:
            from mlsubmit.models.model_page import render

            page.save(Path(html), render(model, found))
        return found.metrics

    def terms(self, *, positive: Label | None = None) -> Any:
        """A DataFrame of coefficients, cluster centres or loadings, in the columns' own units.

        Where `std_error` is not valid, `attrs["no_std_errors"]` says why.
        """
        import pandas as pd

        model = self._stored.deciding(positive, None)
        found = pd.DataFrame(terms.terms(model), columns=terms.Term._fields)
        found = found.astype(dict.fromkeys(("std_error", "low", "high", "p_value"), float))
        found.attrs = terms.facts(model)
        return found

    def importance(
        self,
        data: object,
        *,
        metric: str | None = None,
        weight: Column | None = None,
        sheet: Column | None = None,
        **options: Any,
    ) -> Any:
        """A DataFrame of how much `metric` suffers when each feature is shuffled, worst first."""
        import pandas as pd

        job = _apply(self._stored, data, options, sheet=sheet, weight=weight, metric=metric)
        rows = evaluation_of(job, self._stored).importance
        return pd.DataFrame(rows, columns=Importance._fields)

    def save(self, path: StrPath) -> None:
        page.save(Path(path), self._stored.content)

    def export(
        self, path: StrPath, *, positive: Label | None = None, threshold: float | None = None
    ) -> None:
        """Writes it as ONNX, with the encoding inside. It needs the extra `onnx`."""
        from mlsubmit.models.onnx_export import to_onnx

        page.save(Path(path), to_onnx(self._stored.deciding(positive, threshold)))


def _apply(model: Stored, data: object, keywords: dict[str, Any], **given: object) -> Job:
    given |= {name: keywords.pop(name, None) for name in ("columns", "drop")}
    options, streams = _options(keywords), Capture()
    if options.spec.detach:
        raise UsageError("a result that is returned cannot be detached", "leave detach out")
    with commands.apply(model, data, options, streams, **given) as submission:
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
    exposure: Column | None = None,
    positive: Label | None = None,
    class_weight: str | None = None,
    threshold: float | None = None,
    model: StrPath | None = None,
    sheet: Column | None = None,
    **options: Any,
) -> Any:
    """Trains linreg, logreg, glm, forest, kmeans or pca on a table, and returns its `Model`.

    `data` is any input of `submit`, `nvargs` has the algorithm's settings, and `model` names a
    file to save it in. With `wait=False` it returns the `Job`, which `load_model` takes.
    """
    request = fitting.Request(
        *(algorithm, target, columns, drop, categorical, weight, cv, cv_group, cv_time),
        *(exposure, positive, class_weight, threshold, model),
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
