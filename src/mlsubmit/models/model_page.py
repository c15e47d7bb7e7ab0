"""The page of `evaluate --html`."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsubmit.models.stored import Stored
from mlsubmit.report import charts, page
from mlsubmit.report.charts import HALF, Axis, Point, Series
from mlsubmit.report.page import Markup

_MOST_BARS, _MOST_ROWS = 40, 200


def render(model: Stored, found: Mapping[str, Any]) -> str:
    """`found` is the report of apply.dml."""
    metrics = [(k, "undefined" if v is None else v) for k, v in found["metrics"].items()]
    title = model.algorithm + (f" for {model.target}" if model.target is not None else "")
    return page.page(
        f"Evaluation of {title}",
        page.figures(metrics[:12]),
        *(_of_classes(model, found) if model.labels else _of_sample(model, found["sample"])),
        _weights(model),
        subtitle=f"Fitted on {model.fields['rows']['used']:,} rows by job {model.fields['job']}",
    )


def _of_classes(model: Stored, found: Mapping[str, Any]) -> list[Markup]:
    labels = [str(model.labels[place]) for place in model.label_order()]
    actual = labels + (["(never seen in training)"] if found["unseen_labels"] else [])
    rows = [[label, *counts] for label, counts in zip(actual, found["confusion"], strict=False)]
    curves = [
        Series(label, [Point(x, y) for x, y in points], "line", colour)
        for colour, (label, points) in enumerate(zip(labels, found["roc"][1:], strict=False))
        if points
    ]
    axes = Axis("false positive rate"), Axis("true positive rate")
    return [
        page.section(
            "Confusion matrix",
            page.note("A row for each true label, and a column for each predicted one."),
            page.table(["", *labels], rows),
        ),
        page.section("ROC curve", charts.plot("Each class against the rest", *axes, curves)),
    ]


def _of_sample(model: Stored, sample: list[list[float]]) -> list[Markup]:
    def plot(x: str, y: str, xs: Any, ys: Any) -> Markup:
        points = [Point(float(a), float(b)) for a, b in zip(xs, ys, strict=True)]
        return charts.plot(f"{y} against {x}", Axis(x), Axis(y), [Series("rows", points)], HALF)

    actual, first, *others = np.array(sample, float)
    note = page.note(f"{len(actual):,} rows, evenly spaced.")
    if model.algorithm == "kmeans":
        return [
            page.section("Clusters", note, plot("cluster", "distance", first, others[0] ** 0.5))
        ]
    if model.algorithm == "pca":
        second = "pc_2" if len(model.matrices["components"]) > 1 else "squared distance"
        return [page.section("Components", note, plot("pc_1", second, first, others[0]))]
    plots = (
        plot("predicted", "residual", first, actual - first),
        plot("predicted", "actual", first, actual),
    )
    return [page.section("Residuals", note, page.grid(*plots))]


def _weights(model: Stored) -> Markup:
    owners = [*model.numbers, *(coded.feature for coded in model.coded)]
    totals: Counter[str] = Counter()
    if model.algorithm == "forest":
        title, details = "Share of the gain of all splits", []
        for name, gain in zip(owners, model.matrices["gains"][0], strict=True):
            totals[name] += gain
    else:
        title = "Standard deviation of what it adds to a score, over the training rows"
        weights = model.linear_form()
        for name, variance in zip(owners, _variances(model, weights), strict=True):
            totals[name] = (totals[name] ** 2 + variance) ** 0.5
        details = [_coefficients(model, weights)] if "weights" in model.matrices else []
    bars = [charts.Bar(name, float(value)) for name, value in totals.most_common(_MOST_BARS)]
    return page.section("Each feature's weight", charts.bars(title, bars), *details)


def _variances(model: Stored, weights: Any) -> list[float]:
    count = len(model.numbers)
    found = ((weights[:count] * model.encoding["deviations"][:, None]) ** 2).mean(axis=1).tolist()
    for coded in model.coded:
        own = weights[count + coded.start :][: len(coded.categories)]
        shares = coded.counts / (coded.counts.sum() or 1)
        found.append((shares @ (own - shares @ own) ** 2).mean())
    return list(found)


def _coefficients(model: Stored, weights: Any) -> Markup:
    names = model.numbers + [f"{c.name} = {word}" for c in model.coded for word in c.categories]
    order = model.label_order() or [0]
    heads = [str(model.labels[place]) for place in order] if model.labels else ["coefficient"]
    named = [*zip(names[:_MOST_ROWS], weights, strict=False), ("(intercept)", weights[-1])]
    return page.table(["", *heads], [[name, *row[order].tolist()] for name, row in named])
