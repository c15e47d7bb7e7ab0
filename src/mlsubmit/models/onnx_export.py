"""A stored model as ONNX: an input for each feature, and an output for each column of `predict`."""

import re
from typing import Any

import numpy as np

from mlsubmit.errors import UsageError
from mlsubmit.models.onnx_graph import Graph, Tensor
from mlsubmit.models.stored import Coded, Stored

_DAYS_BEFORE_1970 = 719468  # from 1 March of the year 0


def to_onnx(model: Stored) -> bytes:
    kinds = {each["name"]: each["type"] for each in model.fields["features"]}
    if model.exposure is not None:
        kinds.setdefault(model.exposure, "number")
    names, prefix = model.prediction_columns(), "_"
    if clashes := kinds.keys() & set(names):
        name = min(clashes)
        message = f"the feature {name!r} has the name of one of the model's outputs"
        raise UsageError(message, "rename that column, and fit again")
    while any(name.startswith(prefix) for name in kinds):
        prefix += "_"
    graph = Graph(prefix)
    given = {n: graph.input(n, float if kind == "number" else str) for n, kind in kinds.items()}
    numbers, places = _encoded(model, given)
    scores = (_forest if model.algorithm == "forest" else _linear)(model, graph, numbers, places)

    if model.exposure is not None:
        scores *= given[model.exposure]

    if model.labels:
        order, first = model.label_order(), names.pop(0)
        ranked = scores = scores.op("Gather", np.array(order), axis=1)
        if model.threshold:  # as `chosen` in metrics.dml
            verdicts = scores.op("GreaterOrEqual", model.threshold).cast(float) * 3 - 1
            ranked = graph.op("Where", np.equal(order, model.positive), verdicts, scores)
        labels = np.array([model.labels[place] for place in order])
        graph.output(first, ranked.op("ArgMax", axis=1).look_up(labels), type(model.labels[0]))
    if model.algorithm == "kmeans":
        graph.output(names.pop(), scores.op("ArgMax", axis=1) + np.int64(1), int)
    for place, name in enumerate(names):
        graph.output(name, scores.op("Gather", np.int64(place), axis=1), float)
    return graph.serialized(model.algorithm, {"mlsubmit.job": model.fields["job"]})


def _encoded(model: Stored, given: dict[str, Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """As `fill` in encoding.dml: the numbers, and the place of each category among all."""
    clocks = zip(model.features("date"), model.clocks, strict=True)
    dates = {name: _calendar(given[name], is_utc=clock == 1) for name, clock in clocks}
    keeps_case = bool(model.fields["settings"].get("keep_case"))
    numbers = []
    for name, mean in zip(model.numbers, model.encoding["means"], strict=True):
        value = dates[name]["days"] if name in dates else given[name]
        for missing in () if name in dates else model.missing_numbers():
            value = value.op("Equal", np.float64(missing)).op("Where", mean, value)
        numbers.append(value.op("Equal", value).op("Where", value, mean))
    places = [
        _place_of_code(coded, dates[coded.feature][coded.part])
        if coded.part
        else _place_of_text(coded, given[coded.feature], keeps_case)
        for coded in model.coded
    ]
    return numbers, places


def _place_of_text(coded: Coded, text: Tensor, keeps_case: bool) -> Tensor:
    """ONNX cannot compute the keys of texts.dml, so the graph lists the likely spellings."""
    seen = coded.seen
    known = {coded.categories[place]: place for place in seen}
    known = {word: place for word, place in coded.merged.items() if place in seen} | known
    places: dict[str, set[int]] = {}
    for word, place in known.items():
        for other in _spellings(word, keeps_case):
            places.setdefault(other, set()).add(place)
    known = {word: min(found) for word, found in places.items() if len(found) == 1} | known
    return text.op(
        "LabelEncoder",
        keys_strings=[*known],
        values_int64s=[coded.start + place for place in known.values()],
        default_int64=coded.start + coded.mode,
    )


def _spellings(word: str, keeps_case: bool) -> list[str]:
    bare = word.strip()
    forms = [bare]
    if whole := re.fullmatch(r"([+-]?[0-9]+)(\.0+)?", bare):
        forms = [whole[1], f"{whole[1]}.0"]
    is_word = sum(map(str.isalpha, bare)) >= 3 and not re.search("[0-9]", bare)
    if bare.lower() in ("true", "false") or (is_word and not keeps_case):
        forms += [bare.lower(), bare.upper(), bare.title(), bare.capitalize()]
    return [layout.format(form) for form in forms for layout in ("{}", " {}", "{} ")]


def _place_of_code(coded: Coded, code: Tensor) -> Tensor:
    places = np.where(coded.counts > 0, np.arange(len(coded.counts)), coded.mode)
    known = code.op("Equal", code).op("Where", code, 0).cast(int)
    return known.look_up(coded.start + np.append(coded.mode, places))


def _linear(model: Stored, graph: Graph, numbers: list[Tensor], places: list[Tensor]) -> Tensor:
    weights, count = model.linear_form(), len(numbers)
    scores = graph.constant(weights[-1])
    if numbers:
        scores += graph.op("Concat", *numbers, axis=1).op("MatMul", weights[:count])
    of_categories = graph.constant(weights[count:-1]) if places else None
    for place in places:
        scores += place.shaped(-1).look_up(of_categories)
    if model.algorithm == "logreg":
        return scores.op("Softmax", axis=1)
    return scores.op("Exp") if model.algorithm == "glm" else scores


def _forest(model: Stored, graph: Graph, numbers: list[Tensor], places: list[Tensor]) -> Tensor:
    """As `mean_leaves` in trees.dml. ONNX's own tree operators work in single precision."""
    found = model.matrices
    positions = graph.constant(found["positions"][0]) if places else None
    cells = graph.op("Concat", *numbers, *(place.look_up(positions) for place in places), axis=1)
    column, cut, jump = found["nodes"].astype(np.int64).T
    thresholds = np.where(column > 0, found["cuts"][column - 1, cut - 1], np.inf)
    tables = map(
        graph.constant, (np.maximum(column - 1, 0), thresholds, np.arange(len(jump)) + jump)
    )
    columns, limits, lefts = tables
    level: Any = found["roots"][0].astype(np.int64) - 1
    zeros = cells.op("Gather", np.zeros(1, np.int64), axis=1).op("Greater", np.inf).cast(int)
    node: Tensor = zeros + level
    while len(level := level[jump[level] > 0]):
        x = cells.op("GatherElements", node.look_up(columns), axis=1)
        node = node.look_up(lefts) + x.op("Greater", node.look_up(limits)).cast(int)
        level = np.unique([level + jump[level], level + jump[level] + 1])
    sums = node.look_up(found["values"]).op("ReduceSum", np.array([1]), keepdims=0)
    if model.labels:
        return sums / sums.op("ReduceSum", np.array([1]))
    mean, unit = map(float, found["target"][0])
    return sums * (unit / found["roots"].size) + mean


def _calendar(text: Tensor, is_utc: bool) -> dict[str, Tensor]:
    """As `calendar` in dates.dml, with NaN for the empty text."""
    is_gap = text.op("Equal", "")
    seconds = _seconds(is_gap.op("Where", "1970-01-01", text).shaped(-1), is_utc).shaped(-1, 1)
    seconds = is_gap.op("Where", np.nan, seconds)
    whole = seconds // 86400
    of_era = (whole + _DAYS_BEFORE_1970) % 146097
    year = (of_era - of_era // 1460 + of_era // 36524 - of_era // 146096) // 365
    of_year = of_era - year * 365 - year // 4 + year // 100
    return {
        "days": seconds / 86400,
        "month": ((of_year * 5 + 2) // 153 + 2) % 12 + 1,
        "weekday": (whole + 3) % 7 + 1,
        "hour": seconds % 86400 // 3600 + 1,
    }


def _seconds(text: Tensor, is_utc: bool) -> Tensor:
    """As `seconds` in dates.dml, from 2025-01-31, which a time and an offset may follow."""
    year_text, month_text, rest = _pieces(text, "", "-", 3)
    day_text, clock = _pieces(_pieces(rest, "Z", "Z", 2)[0], "T", "T", 3)[:2]
    day_text, clock = _pieces(
        day_text.op("StringConcat", " ").op("StringConcat", clock), " 0", "", 3
    )[:2]
    clock, east = _pieces(clock, "+0+", "+", 3)[:2]
    clock, west = _pieces(clock, "-0-", "-", 3)[:2]
    month = month_text.cast(float)
    year = year_text.cast(float) + (month > 2) - 1
    days = year * 365 + year // 4 - year // 100 + year // 400 - _DAYS_BEFORE_1970
    days += ((month + 9) % 12 * 153 + 2) // 5 + day_text.cast(float) - 1
    written = days * 86400 + _time_of_day(clock)
    return written - _time_of_day(east) + _time_of_day(west) if is_utc else written


def _time_of_day(text: Tensor) -> Tensor:
    """In whole seconds, from 05:30:15.5, 05:30, 0530 or 05."""
    hours, minutes, seconds = (piece.cast(float) for piece in _pieces(text, ":0:0:", ":", 4)[:3])
    joined = (hours > 24) * (hours // 100 * 3600 + hours % 100 * 60 - hours * 3600)
    return hours * 3600 + joined + minutes * 60 + seconds // 1


def _pieces(text: Tensor, padding: str, delimiter: str, count: int) -> list[Tensor]:
    """The empty delimiter stands for runs of spaces, and then there may be no last piece."""
    padded = text.op("StringConcat", padding) if padding else text
    split = padded.op("StringSplit", delimiter=delimiter, maxsplit=count - 1)
    is_rest_wanted = not padding
    return [split.op("Gather", np.int64(n), axis=1) for n in range(count - (not is_rest_wanted))]
