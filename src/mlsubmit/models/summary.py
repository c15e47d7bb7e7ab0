"""What `fit` did to each column, and how good the model is, for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from mlsubmit.models.stored import Stored
from mlsubmit.report.page import number

_MOST_LINES, _MOST_LABELS = 60, 10


def treatments(model: Stored) -> list[dict[str, str]]:
    """Each column's `name`, its `type` and its `treatment`."""
    found, gaps = {}, [int(count) for count in model.encoding["gaps"]]
    means, deviations = model.encoding["means"], model.encoding["deviations"]
    dates = set(model.features("date"))
    for place, name in enumerate(model.numbers):
        what = "as a time, a month, a weekday and an hour" if name in dates else "used as it is"
        what = what if deviations[place] else "constant, so of no use"
        fill = "the mean" if name in dates else f"the mean, {number(float(means[place]))}"
        found[name] = _with_gaps(what, gaps[place], fill)
    for place, coded in enumerate(model.coded, len(model.numbers)):
        if coded.part is None:
            count = int((coded.counts > 0).sum())
            what = f"encoded as {count:,} {'category' if count == 1 else 'categories'}"
            fill = f"the commonest, {coded.categories[coded.mode]!r}"
            found[coded.feature] = _with_gaps(what, gaps[place], fill)
    features, others = model.fields["features"], model.fields["left_out"]
    return [
        *({**each, "treatment": found[each["name"]]} for each in features),
        *({"name": e["name"], "type": "left out", "treatment": e["reason"]} for e in others),
    ]


def of_model(model: Stored) -> str:
    rows, columns = model.fields["rows"], treatments(model)
    lines = [f"{model.algorithm} on {rows['used']:,} rows"]
    if model.target is not None:
        labels = [str(label) for label in sorted(model.labels)]
        shown = ", ".join(labels[:_MOST_LABELS]) + (", ..." if len(labels) > _MOST_LABELS else "")
        lines[0] += f", to predict {model.target}" + (f" ({shown})" if labels else "")
    weightless = rows["read"] - rows["used"] - rows["without_target"]
    for count, lack in ((rows["without_target"], "a target"), (weightless, "weight")):
        lines += [f"{count:,} row(s) without {lack} were left out"] if count else []
    lines += ["", *_aligned([[*each.values()] for each in columns[:_MOST_LINES]])]
    if len(columns) > _MOST_LINES:
        lines.append(f"  and {len(columns) - _MOST_LINES:,} more, which --json lists")
    return "\n".join([*lines, "", of_metrics(model.fields["metrics"])])


def of_metrics(columns: Mapping[str, Mapping[str, Any]]) -> str:
    names = next(iter(columns.values()))
    rows = [[name, *(_shown(each.get(name)) for each in columns.values())] for name in names]
    return "\n".join(_aligned(([["", *columns]] if len(columns) > 1 else []) + rows))


def _shown(value: float | None) -> str:
    return "undefined" if value is None else number(value)


def _with_gaps(what: str, count: int, fill: str) -> str:
    return f"{what}; {count:,} gap{'s' if count > 1 else ''} filled with {fill}" if count else what


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in cells]
