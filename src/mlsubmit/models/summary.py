"""A model for people: what became of each column, how good it is, and what matters in it."""

from collections.abc import Mapping, Sequence
from typing import Any

from mlsubmit.models import terms
from mlsubmit.models.evaluation import Evaluation
from mlsubmit.models.stored import Stored
from mlsubmit.report.page import number

_MOST_LINES, _MOST_LABELS, _MOST_MERGED = 60, 10, 3
Columns = Mapping[str, Mapping[str, Any]]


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
            what += _merges(coded.merged, coded.categories)
            fill = f"the most frequent, {coded.categories[coded.mode]!r}"
            found[coded.feature] = _with_gaps(what, gaps[place], fill)
    features, others = model.fields["features"], model.fields["left_out"]
    return [
        *({**each, "treatment": found[each["name"]]} for each in features),
        *({"name": e["name"], "type": "left out", "treatment": e["reason"]} for e in others),
    ]


def heading(model: Stored) -> str:
    text = f"{model.algorithm} on {model.fields['rows']['used']:,} rows"
    if model.target is not None:
        labels = [str(label) for label in sorted(model.labels)]
        shown = ", ".join(labels[:_MOST_LABELS]) + (", ..." if len(labels) > _MOST_LABELS else "")
        text += f", to predict {model.target}" + (f" ({shown})" if labels else "")
    return text + _merges(model.merged_labels, model.spellings)


def of_model(model: Stored) -> str:
    rows, columns, lines = model.fields["rows"], treatments(model), [heading(model)]
    weightless = rows["read"] - rows["used"] - rows["without_target"]
    for count, lack in ((rows["without_target"], "a target"), (weightless, "weight")):
        lines += [f"{count:,} row(s) without {lack} were left out"] if count else []
    lines += ["", *_aligned([[*each.values()] for each in columns[:_MOST_LINES]])]
    if len(columns) > _MOST_LINES:
        lines.append(f"  and {len(columns) - _MOST_LINES:,} more, which --json lists")
    if model.merged_labels or any(coded.merged for coded in model.coded):
        lines.append("  -nvargs keep_case=TRUE keeps apart what differs in letter case")
    return "\n".join([*lines, "", of_metrics(model, model.metrics)])


def of_metrics(model: Stored, columns: Columns) -> str:
    tables = ("\n".join(_aligned(rows)) for rows in metric_tables(columns))
    notes = "\n".join(f"  {_printable(note)}" for note in metric_notes(model, columns))
    return "\n\n".join(filter(None, (*tables, notes)))


def metric_tables(columns: Columns) -> list[list[list[str]]]:
    """The metrics side by side, and those of each class, from held-out rows if there are any."""
    names = [name for name in next(iter(columns.values())) if name != "classes"]
    rows = [[name, *(_shown(each.get(name)) for each in columns.values())] for name in names]
    tables = [[["", *columns], *rows]]
    source = "cv" if "cv" in columns else next(iter(columns))
    if classes := columns[source].get("classes"):
        head = ["label" if source == "model" else f"label ({source})", *[*classes[0]][1:]]
        rows = [[str(label), *map(_shown, rest)] for label, *rest in map(dict.values, classes)]
        tables.append([head, *rows[:_MOST_LINES]])
    return tables


def metric_notes(model: Stored, columns: Columns) -> list[str]:
    notes = ["f1 and auc are means over the classes."] if model.labels else []
    if model.positive >= 0 and "precision" in next(iter(columns.values())):
        label = model.labels[model.positive]
        rule = f", predicted from a probability of {model.threshold:g}" if model.threshold else ""
        notes.append(f"precision, recall and average_precision are those of {label!r}{rule}.")
    if "baseline" in columns:
        constant = (
            "most frequent class" if model.labels else "mean rate" if model.exposure else "mean"
        )
        notes.append(f"The baseline always predicts the {constant}.")
    return notes


def of_inspection(model: Stored, found: Evaluation | None) -> str:
    lines = [heading(model), "", _printable(terms.meaning(model))]
    if model.algorithm == "forest":
        lines += _aligned([[name, number(gain)] for name, gain in terms.gains(model).items()])
    else:
        lines += _aligned(term_table(model))
    lines += [f"  {_printable(note)}" for note in term_notes(model)]
    if found:
        rows = [[name, *map(_shown, values)] for name, *values in found.importance]
        lines += ["", importance_heading(found), *_aligned([["", "mean", "std"], *rows])]
        lines += ["", of_metrics(model, found.columns())]
    return "\n".join(lines)


def term_table(model: Stored) -> list[list[str]]:
    """A row for each term, or for kmeans and pca a column for each cluster or component."""
    found = terms.terms(model)
    if "weights" not in model.matrices:
        by_name: dict[str, list[str]] = {}
        for term in found:
            by_name.setdefault(term_name(term), []).append(number(term.coefficient))
        head = ["", *dict.fromkeys(str(term.label) for term in found)]
        sizes = model.fields["cluster_sizes"]
        rows = [[name, *values] for name, values in by_name.items()]
        return [head, *([["(rows)", *map(number, sizes)]] if sizes else []), *rows]
    keys = ["coefficient"] if terms.why_no_errors(model) else terms.Term._fields[3:8]
    rows = [["label", "term", *keys]]
    for term in found:
        values = (getattr(term, key) for key in keys)
        rows.append([str(term.label), term_name(term), *(_shown(v, "") for v in values)])
    return rows if len(model.labels) > 2 else [row[1:] for row in rows]


def term_name(term: terms.Term) -> str:
    name = term.feature if term.category is None else f"{term.feature} = {term.category}"
    return name if term.reference is None else f"{name} (against {term.reference})"


def term_notes(model: Stored) -> list[str]:
    if reason := terms.why_no_errors(model):
        return [f"There are no standard errors, since {reason}."]
    if model.algorithm == "forest":
        return ["The gain favours columns with many values; permutation importance does not."]
    return ["low and high bound the 95% interval."] if "weights" in model.matrices else []


def importance_heading(found: Evaluation) -> str:
    metric, rows = found.report["metric"], found.report["shuffled_rows"]
    return f"How much worse {metric} gets when a feature is shuffled, 5 times in {rows:,} rows"


def _merges(merged: Mapping[str, int], names: Sequence[str]) -> str:
    pairs = [f"{text!r} as {names[place]!r}" for text, place in merged.items()]
    more = f" and {len(pairs) - _MOST_MERGED:,} more" if len(pairs) > _MOST_MERGED else ""
    return f", with {', '.join(pairs[:_MOST_MERGED])}{more}" if pairs else ""


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _shown(value: float | None, lacking: str = "undefined") -> str:
    return lacking if value is None else number(value)


def _with_gaps(what: str, count: int, fill: str) -> str:
    missing = f"{count:,} missing value{'s' if count > 1 else ''}"
    return f"{what}; {missing} filled with {fill}" if count else what


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[*map(_printable, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in cells]
