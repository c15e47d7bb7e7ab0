"""The web page of `evaluate --html` and `inspect --html`."""

from typing import Any

import numpy as np

from mlsubmit.models import summary, terms
from mlsubmit.models.evaluation import Evaluation
from mlsubmit.models.stored import Stored
from mlsubmit.report import charts, page
from mlsubmit.report.charts import GREY, HALF, Axis, Interval, Point, Series
from mlsubmit.report.page import Markup

_MOST_DRAWN = 40


def render(model: Stored, found: Evaluation | None) -> str:
    """Without `found`, the metrics are those of the training."""
    sections = [_metrics(model, found.columns() if found else model.metrics)]
    if found and found.importance:
        sections.append(_importance(found))
    sections.append(_terms(model))
    if found:
        sections += _of_classes(model, found) if model.labels else _of_sample(model, found)
    return page.page(
        model.algorithm + (f" for {model.target}" if model.target is not None else ""),
        *sections,
        subtitle=f"Fitted on {model.fields['rows']['used']:,} rows by job {model.fields['job']}",
    )


def _table(rows: list[list[str]], left: int = 1) -> Markup:
    """The first row is the header, and all but the first `left` columns are numbers."""
    return page.table(rows[0], rows[1:], right=range(left, len(rows[0])))


def _metrics(model: Stored, columns: dict[str, dict[str, Any]]) -> Markup:
    tables = map(_table, summary.metric_tables(columns))
    return page.section("Metrics", *tables, *map(page.note, summary.metric_notes(model, columns)))


def _importance(found: Evaluation) -> Markup:
    rows = [
        Interval(name, mean, mean - std, mean + std)
        for name, mean, std in found.importance[:_MOST_DRAWN]
        if mean is not None and std is not None
    ]
    title = "Mean and standard deviation"
    return page.section(
        "Permutation importance",
        page.note(summary.importance_heading(found)),
        charts.intervals(title, Axis(f"loss of {found.report['metric']}"), rows),
    )


def _terms(model: Stored) -> Markup:
    if model.algorithm == "forest":
        bars = [charts.Bar(*pair) for pair in terms.gains(model).items()][:_MOST_DRAWN]
        return page.section("Features", charts.bars(terms.meaning(model), bars))
    rows = summary.term_table(model)
    if "weights" not in model.matrices:
        return page.section(terms.meaning(model), _table(rows))
    notes = map(page.note, summary.term_notes(model))
    left = rows[0].index("coefficient")
    return page.section(terms.meaning(model), _intervals(model), *notes, _table(rows, left))


def _intervals(model: Stored) -> Markup:
    """The largest terms. One axis serves them all if a number moves by its deviation."""
    deviations = dict(zip(model.numbers, model.encoding["deviations"].tolist(), strict=True))
    rows = []
    for term in terms.terms(model):
        if term.category is not None or term.feature in deviations:
            unit = deviations[term.feature] if term.category is None else 1
            name = summary.term_name(term) + (f": {term.label}" if len(model.labels) > 2 else "")
            ends = (term.coefficient, term.low, term.high)
            rows.append(Interval(name, *(unit * end for end in ends if end is not None)))
    rows.sort(key=lambda row: -abs(row.value))
    title = "Coefficients" + ("" if terms.why_no_errors(model) else ", with 95% intervals")
    axis = Axis("for a category, or for one standard deviation of a number")
    return charts.intervals(title, axis, rows[:_MOST_DRAWN])


def _of_classes(model: Stored, found: Evaluation) -> list[Markup]:
    report, labels = found.report, [str(label) for label in sorted(model.labels)]
    actual = labels + (["(never seen in training)"] if report["unseen_labels"] else [])
    rows = [[label, *counts] for label, counts in zip(actual, report["confusion"], strict=False)]
    totals = np.sum(report["confusion"], axis=1)
    roc, precision, calibration = list[Series](), list[Series](), list[Series]()
    for curve in report["curves"]:
        place = curve["class"] - 1
        if len(labels) == 2 and model.label_order()[place] != model.positive:
            continue
        odds = totals.sum() / totals[place] - 1
        lines = (
            [Point(x, y) for x, y in curve["roc"]],
            [Point(y, y / (y + x * odds)) for x, y in curve["roc"] if y],
            [Point(p / rows, y / rows) for rows, p, y in curve["calibration"] if rows],
        )
        for chart, points in zip((roc, precision, calibration), lines, strict=True):
            chart.append(Series(labels[place], points, "line", len(chart)))

    def plot(title: str, x: str, y: str, series: list[Series]) -> Markup:
        if len(series) == 1:
            title += f" of {series[0].name}"
        return charts.plot(title, Axis(x, reaches=(0, 1)), Axis(y, reaches=(0, 1)), series, HALF)

    ideal = Series("ideal", [Point(0, 0), Point(1, 1)], "line", GREY)
    plots = (
        plot("Precision against recall", "recall", "precision", precision),
        plot("ROC curve", "false positive rate", "true positive rate", roc),
        plot("Calibration", "predicted probability", "observed share", [*calibration, ideal]),
    )
    return [
        page.section(
            "Confusion matrix",
            page.note("A row for each true label, and a column for each predicted one."),
            page.table(["", *labels], rows),
        ),
        page.section("Probabilities", page.grid(*plots)),
    ]


def _of_sample(model: Stored, found: Evaluation) -> list[Markup]:
    def plot(x: str, y: str, xs: Any, ys: Any) -> Markup:
        points = [Point(float(a), float(b)) for a, b in zip(xs, ys, strict=True)]
        return charts.plot(f"{y} against {x}", Axis(x), Axis(y), [Series("rows", points)], HALF)

    actual, first, *others = np.array(found.report["sample"], float)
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
