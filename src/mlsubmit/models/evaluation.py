"""What a job of `evaluate` or `inspect` has found."""

import json
from typing import Any, NamedTuple

import numpy as np

from mlsubmit.api.job import Job
from mlsubmit.models.stored import Stored, with_labels


class Importance(NamedTuple):
    """By how much a metric gets worse when a feature is shuffled."""

    feature: str
    mean: float | None
    std: float | None


class Evaluation(NamedTuple):
    # With "baseline", for a model that has a target.
    metrics: dict[str, Any]
    # The largest first. Only `inspect` has any.
    importance: list[Importance]
    # The whole report of apply.dml, whose classes are in the order of showing.
    report: dict[str, Any]

    def columns(self) -> dict[str, dict[str, Any]]:
        """The metrics beside the baseline, as a model has those of its training."""
        own = {name: value for name, value in self.metrics.items() if name != "baseline"}
        return {"model": own} | {k: v for k, v in self.metrics.items() if k == "baseline"}


def evaluation_of(job: Job, model: Stored) -> Evaluation:
    report, labels = json.loads(job.outputs["report"]), sorted(model.labels)
    metrics = with_labels(report["metrics"], labels)
    if "baseline" in report:
        metrics["baseline"] = with_labels(report["baseline"], labels)
    features = model.features("number", "category", "date")
    importance = [
        Importance(name, None, None)
        if None in rises
        else Importance(name, float(np.mean(rises)), float(np.std(rises)))
        for name, rises in zip(features, report.get("importance", ()), strict=False)
    ]
    return Evaluation(metrics, sorted(importance, key=lambda each: -(each.mean or 0)), report)
