"""A model's JSON file, read and checked. docs/reference/fit.md describes it; fit.dml writes it."""

import copy
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.host import schema
from mlsubmit.host.schema import Entries, number
from mlsubmit.tables.table import Doubles

FORMAT, FORMAT_VERSION = "mlsubmit model", 2
CUTS = 127
CALENDAR = {
    "month": "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(),  # noqa: SIM905
    "weekday": "Mon Tue Wed Thu Fri Sat Sun".split(),  # noqa: SIM905
    "hour": [str(hour) for hour in range(24)],
}
# In the order of the list that each algorithm's DML takes.
_MATRICES = {
    **dict.fromkeys(("linreg", "logreg", "glm"), ("weights",)),
    "forest": ("positions", "cuts", "gains", "target", "roots", "nodes", "values"),
    "kmeans": ("scales", "centres"),
    "pca": ("scales", "centre", "components"),
}
_ROWS = ("gaps", "means", "deviations", "counts", "modes")
_MERGED = {"spellings": [str], "into": [int]}
_OF_A_CLASS = ("rows", "precision", "recall", "f1")
# What a file of version 1 lacks.
_SINCE_2 = {
    "reading": {},
    "exposure": None,
    "threshold": None,
    "positive": None,
    "merged_labels": None,
    "inference": {"reason": "older"},
    "cluster_sizes": None,
}
_INFERENCE = {
    "reason": str,
    "collinear": [number],
    "degrees_of_freedom": lambda count: number(count) and count > 0,
    "std_errors": [[number]],
}
_SHAPE = {
    "algorithm": lambda name: isinstance(name, str) and name in _MATRICES,
    "job": str,
    "versions": Entries(str),
    "settings": Entries((str, bool, number)),
    "target": (None, {"name": str, "type": str, "from_text": bool}),
    "labels": (None, [str]),
    "features": [{"name": str, "type": lambda kind: kind in ("number", "category", "date")}],
    "left_out": [{"name": str, "reason": str}],
    "rows": {"read": int, "without_target": int, "used": int},
    "reading": Entries(str),
    "exposure": (None, str),
    "threshold": (None, lambda share: number(share) and 0 < share < 1),
    "positive": (None, int),
    "merged_labels": (None, _MERGED),
    "inference": (None, Entries(object, _INFERENCE)),
    "cluster_sizes": (None, [number]),
    "metrics": Entries(Entries((number, None), {"classes": [[(number, None)]]})),
    "encoding": {"categories": [[str]], **{name: [number] for name in _ROWS}},
    "numbers": dict,
}


class Coded(NamedTuple):
    """A column of categories. A date has one for each `part` of the calendar."""

    feature: str
    part: str | None
    categories: list[str]
    # How many categories the columns before it have.
    start: int
    counts: Doubles
    # From 0: the category that fills a gap.
    mode: int
    # The category, from 0, of each other spelling that training has merged into one.
    merged: dict[str, int]

    @property
    def name(self) -> str:
        return f"{self.feature} ({self.part})" if self.part else self.feature

    @property
    def seen(self) -> list[int]:
        """The categories, from 0, that training rows had. Without any, the one that fills gaps."""
        return np.flatnonzero(self.counts).tolist() or [self.mode]


class Stored:
    def __init__(self, content: bytes, origin: object) -> None:
        self.content = content
        hint = "give the file that `mlsubmit fit --model` wrote, or fit the model again"
        try:
            fields = schema.loads(content)
            if not schema.fits(fields, {"format": lambda name: name == FORMAT, "version": int}):
                raise UsageError(f"{origin} is not a model", hint)
            if fields["version"] > FORMAT_VERSION:
                raise UsageError(f"{origin} was saved by a newer mlsubmit", "upgrade this one")
            self.fields = fields = _SINCE_2 | fields if fields["version"] == 1 else fields
            schema.require(fields, _SHAPE)
            # JSON can spell half of a character, which no table or ONNX file can hold.
            json.dumps(fields | {"numbers": None}, ensure_ascii=False).encode()
            self._read()
            self._check()
        except UsageError:
            raise
        except (ValueError, TypeError, OverflowError) as error:
            raise UsageError(f"the model {origin} is damaged: {error}", hint) from None

    def features(self, *kinds: str) -> list[str]:
        """The names of the features of these kinds, one kind after the other."""
        found = self.fields["features"]
        return [each["name"] for kind in kinds for each in found if each["type"] == kind]

    def owners(self) -> list[str]:
        """The feature of each column of numbers, and then of each coded column."""
        return [*self.numbers, *(coded.feature for coded in self.coded)]

    def _read(self) -> None:
        fields = self.fields
        self.algorithm: str = fields["algorithm"]
        self.target: str | None = fields["target"] and fields["target"]["name"]
        # The real columns are these, and then one for each category.
        self.numbers = self.features("number", "date")
        self.encoding = {name: np.array(fields["encoding"][name], float) for name in _ROWS}
        self.coded = self._coded()
        schema.require(fields["numbers"], dict.fromkeys(_MATRICES[self.algorithm], list))
        self.matrices = {
            name: np.array(fields["numbers"][name], float) for name in _MATRICES[self.algorithm]
        }
        # Settings of `--csv` that say how the training table was written.
        self.reading: dict[str, str] = fields["reading"]
        # As in dates.dml. Version 1 took all times in UTC.
        self.clocks = fields["encoding"].get("clocks", [1] * len(self.features("date")))
        self.exposure: str | None = fields["exposure"]
        self.inference: dict[str, Any] = fields["inference"] or {}
        errors = self.inference.get("std_errors")
        self.std_errors = None if errors is None else np.array(errors, float)

        self.spellings: list[str] = fields["labels"] or []
        self.labels = _typed(self.spellings, fields["target"]) if self.spellings else []
        self.merged_labels = _merged(fields["merged_labels"], len(self.labels))
        # The place of the positive label, or -1.
        self.positive: int = (fields["positive"] or 0) - 1
        if len(self.labels) == 2 and self.positive < 0:
            self.positive = self.label_order()[1]
        self.threshold: float | None = fields["threshold"]
        columns = sorted(fields["metrics"], key=lambda name: name == "baseline")
        self.metrics = {name: with_labels(fields["metrics"][name], self.labels) for name in columns}

    def _coded(self) -> list[Coded]:
        texts, listed = self.features("category"), self.fields["encoding"]["categories"]
        _require("categories", len(texts) == len(listed))
        _require("categories", all(len(set(each)) == len(each) for each in listed))
        columns: list[tuple[str, str | None, list[str]]] = [
            *((name, None, words or [""]) for name, words in zip(texts, listed, strict=True)),
            *((name, *part) for part in CALENDAR.items() for name in self.features("date")),
        ]
        _require("modes", len(self.encoding["modes"]) == len(columns))
        merged = self.fields["encoding"].get("merged", [])
        _require("merged", schema.fits(merged, [_MERGED]))
        found, start, merged = [], 0, iter(merged)
        for (name, part, words), mode in zip(columns, self.encoding["modes"], strict=True):
            _require("modes", mode in range(1, len(words) + 1))
            counts = self.encoding["counts"][start : start + len(words)]
            others = _merged(next(merged, None), len(words))
            found.append(Coded(name, part, words, start, counts, int(mode) - 1, others))
            start += len(words)
        _require("counts", len(self.encoding["counts"]) == start)
        return found

    def _check(self) -> None:
        names, found, classes = (
            self.features("number", "category", "date"),
            self.matrices,
            len(self.labels),
        )
        _require("features", 0 < len(names) == len(set(names)))
        _require("metrics", "train" in self.fields["metrics"])
        _require("target", (self.target is None) == (self.algorithm in ("kmeans", "pca")))
        may_classify, must = self.algorithm in ("logreg", "forest"), self.algorithm == "logreg"
        _require("labels", classes > 1 and may_classify if classes else not must)
        _require("labels", len(set(self.spellings)) == classes)
        _require("positive", (-1 if self.threshold is None else 0) <= self.positive < classes)
        _require("clocks", schema.fits(self.clocks, [lambda clock: clock in (0, 1, 2)]))
        _require("clocks", len(self.clocks) == len(self.features("date")))
        _require("exposure", self.exposure is None or self.algorithm == "glm")
        columns, categories = len(self.numbers) + len(self.coded), len(self.encoding["counts"])
        width, outputs = len(self.numbers) + categories, max(1, classes)
        _require("gaps", len(self.encoding["gaps"]) == columns)
        for name in ("means", "deviations"):
            _require(name, len(self.encoding[name]) == len(self.numbers))
        wanted = {
            "weights": (outputs, width + 1),
            **dict.fromkeys(("scales", "centre"), (1, width)),
            **dict.fromkeys(("centres", "components"), (None, width)),
            **{"positions": (1, categories), "cuts": (columns, CUTS), "gains": (1, columns)},
            **{"target": (1, 2), "roots": (1, None), "nodes": (None, 3), "values": (None, outputs)},
        }
        for name, matrix in found.items():
            _require(name, matrix.ndim == 2 and np.isfinite(matrix).all())
            pairs = zip(matrix.shape, wanted[name], strict=True)
            _require(name, all(size > 0 if must is None else size == must for size, must in pairs))
        _require("scales", (found.get("scales", np.ones(1)) > 0).all())
        errors, sizes = self.std_errors, self.fields["cluster_sizes"]
        _require("inference", errors is None or errors.shape == (max(1, classes - 1), width + 1))
        _require("inference", len(self.inference.get("collinear", ())) in (0, width + 1))
        _require("cluster_sizes", sizes is None or len(sizes) == len(found.get("centres", ())))
        if self.algorithm == "forest":
            _check_trees(found, columns)

    def linear_form(self) -> Doubles:
        """For all but a forest: a column of weights for each score, with the intercept last.

        The highest score of k-means is that of the nearest centre.
        """
        found = self.matrices
        if "weights" in found:
            return found["weights"].T
        scales = found["scales"]
        if self.algorithm == "pca":
            centre, axes, offsets = found["centre"], found["components"], np.zeros(1)
        else:
            centre = found["centres"].mean(axis=0, keepdims=True)
            axes = (found["centres"] - centre) / scales
            offsets = -(axes**2).sum(axis=1) / 2
        weights = (axes / scales).T
        return np.vstack([weights, offsets - centre @ weights])

    def missing_numbers(self) -> list[float]:
        """The numbers that stood for a missing value in training, such as -999."""
        words = map(str.strip, self.reading.get("na", "").split(","))
        return [float(word) for word in words if re.fullmatch(r"[+-]?[0-9]+(\.[0-9]+)?", word)]

    def label_order(self) -> list[int]:
        """The classes in the order in which predictions show them."""
        return sorted(range(len(self.labels)), key=self.labels.__getitem__)

    def prediction_columns(self) -> list[str]:
        if self.algorithm == "pca":
            return [f"pc_{n + 1}" for n in range(len(self.matrices["components"]))]
        names = ["prediction"]
        for label in sorted(self.labels):
            # The runtime drops a name's outer spaces and line breaks.
            name = re.sub(r"\s*[\r\n\x1f]\s*", " ", f"p_{label}").strip()
            while name in names:
                name += "_"
            names.append(name)
        return names

    def deciding(self, positive: object, threshold: object) -> "Stored":
        """This model with another positive label or threshold. None keeps its own."""
        if (positive, threshold) == (None, None):
            return self
        if not self.labels:
            message = "--positive and --threshold are for classes, which this model has not"
            raise UsageError(message, "leave them out")
        other = copy.copy(self)
        if positive is not None:
            other.positive = self._place_of(positive)
            other.threshold = self.threshold if other.positive == self.positive else None
        if threshold is not None:
            other.threshold = parse_threshold(threshold)
            if other.positive < 0:
                message = f"the model has {len(self.labels)} labels, and none is the positive one"
                raise UsageError(message, "add --positive LABEL to --threshold")
        return other

    def _place_of(self, label: object) -> int:
        spelled = self.merged_labels | {text: n for n, text in enumerate(self.spellings)}
        folded = {text.casefold().removesuffix(".0"): n for text, n in spelled.items()}
        place = spelled.get(str(label), folded.get(str(label).casefold().removesuffix(".0")))
        if place is None:
            known = f"give one of {', '.join(self.spellings[:20])}"
            hint = did_you_mean(str(label), self.spellings) or known
            raise UsageError(f"--positive {label} is no label of the model", hint)
        return place


def parse_threshold(given: object) -> float:
    try:
        if 0 < (threshold := float(str(given))) < 1:
            return threshold
    except ValueError:
        pass
    raise UsageError(f"--threshold cannot be {given}", "give a probability above 0 and below 1")


def with_labels(metrics: Mapping[str, Any], labels: Sequence[Any]) -> dict[str, Any]:
    """Metrics as metrics.dml gives them, with a named row in `classes` for each of `labels`."""
    if "classes" not in metrics:
        return dict(metrics)
    rows = sorted(zip(labels, metrics["classes"], strict=True), key=lambda pair: pair[0])
    named = [{"label": label, **dict(zip(_OF_A_CLASS, row, strict=True))} for label, row in rows]
    return {**metrics, "classes": named}


def _merged(entry: Mapping[str, Any] | None, count: int) -> dict[str, int]:
    if entry is None:
        return {}
    _require("merged", all(1 <= code <= count for code in entry["into"]))
    return {text: code - 1 for text, code in zip(entry["spellings"], entry["into"], strict=True)}


def _require(name: str, condition: object) -> None:
    if not condition:
        raise ValueError(f"its {name} cannot be right")


def _check_trees(found: dict[str, Doubles], columns: int) -> None:
    """Refuses damaged trees. Children stand below their parents, so every way down ends."""
    nodes, roots = found["nodes"], found["roots"]
    column, cut, jump = nodes.T
    _require("values", len(found["values"]) == len(nodes))
    _require("roots", ((roots >= 1) & (roots <= len(nodes)) & (roots % 1 == 0)).all())
    is_split = (column > 0) & (column <= columns) & (cut > 0) & (cut <= CUTS) & (jump > 0)
    is_split &= np.arange(len(nodes)) + jump + 1 < len(nodes)
    _require("nodes", (is_split | (nodes == 0).all(axis=1)).all() and (nodes % 1 == 0).all())


def _typed(spellings: list[str], target: dict[str, Any]) -> list[Any]:
    """Labels from a file of text become numbers only if those are spelled as the text was."""
    parsers: dict[str, Callable[[str], Any]] = {
        "integer": int,
        "double": float,
        "boolean": lambda text: {"true": True, "false": False}[text],
    }
    try:
        labels = [*map(parsers[target["type"]], spellings)]
    except (KeyError, ValueError):
        return list(spellings)
    is_exact = not target["from_text"] or [*map(str, labels)] == spellings
    fits = all(re.fullmatch(r".{1,18}", text) or target["type"] == "double" for text in spellings)
    return labels if is_exact and fits and len(set(labels)) == len(labels) else list(spellings)
