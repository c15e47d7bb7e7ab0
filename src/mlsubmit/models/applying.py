"""Plans the jobs of `predict`, `evaluate` and `inspect`, which hand a model to apply.dml."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.models import algorithms
from mlsubmit.models.jobs import FOR_APPLYING, Options, names_for_messages
from mlsubmit.models.source import Source
from mlsubmit.models.stored import Stored
from mlsubmit.options.layers import Layer
from mlsubmit.tables import buffers, projection

_RUNTIME_TYPES = {str: "STRING", int: "INT64", float: "FP64", bool: "BOOLEAN"}
_KINDS = {"numbers": "number", "texts": "category", "dates": "date"}
_MOST_NAMED = 20


def for_predict(
    model: Stored, source: Source, options: Options, keep: object, to: object
) -> list[Layer]:
    own = _own(model, source, options, {})
    names, first = model.prediction_columns(), int if model.algorithm == "kmeans" else float
    spelled = [model.spellings[place] for place in model.label_order()]
    columns = [buffers.from_numpy(np.zeros(max(1, len(spelled))))] * len(names)
    if spelled:
        columns[0], first = buffers.texts(spelled), type(model.labels[0])
    types = [[_RUNTIME_TYPES[kind]] for kind in (first, *[float] * (len(names) - 1))]
    own["inputs"] |= {"names": pa.table(columns, names), "types": _frame(types)}
    own["outputs"] = {"predictions": to}
    own["nvargs"]["first_name"] = names[0]
    if kept := source.find("--keep", keep):
        carrier = next(iter(own["columns"]))
        own["keep"] = {"predictions": f"{carrier}.{source.listed(kept)}"}
    return options.with_own("predict", own, FOR_APPLYING)


def for_evaluate(
    model: Stored, source: Source, options: Options, weight: object, metric: str | None
) -> list[Layer]:
    """With a `metric`, the job also finds the permutation importance by it."""
    roles = {}
    if (place := source.find_one("--weight", weight)) is not None:
        roles["weight"] = [place]
    if model.target is not None:
        roles["labels" if model.labels else "target"] = _places(source, [model.target], "target")
    own = _own(model, source, options, roles)
    if model.labels:
        spelled = [model.spellings[place] for place in model.label_order()]
        own["inputs"]["known_labels"] = _frame([spelled])
    if metric:
        features = {name: n for n, name in enumerate(model.features(*_KINDS.values()), 1)}
        own["inputs"]["owners"] = np.array([features[name] for name in model.owners()], float)
        own["nvargs"]["metric"] = metric
    name = "inspect" if metric else "evaluate"
    return options.with_own(name, own | {"outputs": ["report"]}, FOR_APPLYING)


def importance_metric(model: Stored, given: object) -> str:
    """By default, that of scikit-learn's `score` for such a model."""
    if model.target is None:
        raise UsageError(f"{model.algorithm} has no target, so no importance", "give no table")
    for_numbers = ("d2", "r2") if model.algorithm == "glm" else ("r2",)
    known = ("accuracy", "log_loss") if model.labels else for_numbers
    if given not in (None, *known):
        raise UsageError(f"--metric cannot be {given} here", f"give {' or '.join(known)}")
    return str(given or known[0])


def check(options: Options) -> None:
    if options.spec.nvargs:
        name = min(options.spec.nvargs)
        raise UsageError(f"-nvargs {name} has no effect on a fitted model", "leave it out")
    if "columns" in options.spec.csv:
        raise UsageError("a model takes its columns by name", "leave --csv columns out")
    options.versions()


def check_choice(model: Stored, source: Source, columns: object, drop: object) -> None:
    """Refuses --columns or --drop that leave out a column that the model needs."""
    chosen = source.find("--columns", columns) or range(source.width)
    left = {source.names[place] for place in set(chosen) - set(source.find("--drop", drop))}
    if lost := set(source.names).intersection(model.features("number", "category", "date")) - left:
        name = min(lost)
        message = f"the model needs the column {name!r}, which --columns or --drop leaves out"
        raise UsageError(message, "give neither: columns that the model does not use are ignored")


def _own(
    model: Stored, source: Source, options: Options, roles: Mapping[str, Sequence[int]]
) -> dict[str, Any]:
    _places(source, model.features("number", "category", "date"))
    groups = {name: _places(source, model.features(kind)) for name, kind in _KINDS.items()}
    _check_units(model, source, groups["numbers"])
    if model.exposure is not None:
        groups["exposure"] = _places(source, [model.exposure], "exposure")
    known = [each.categories for each in model.coded if each.part is None]
    words = {word for listed in (*known, model.spellings) for word in listed}
    own = source.bind({**groups, **roles}, words, model.reading)
    if "na" not in options.spec.csv and (missing := model.missing_numbers()):
        own["inputs"]["missing"] = np.array(missing)
    matrices = _matrices(model)
    own["inputs"] |= {
        "cells": np.concatenate([matrix.ravel() for matrix in matrices]),
        "shapes": np.array([matrix.shape for matrix in matrices], float),
        **({"known": _frame(known)} if known else {}),
    }
    settings, order = model.fields["settings"], model.label_order()
    own["script"] = algorithms.script("apply")
    own["nvargs"] = {
        "algorithm": model.algorithm,
        "classes": len(model.labels),
        "number_names": names_for_messages(model.features("number")),
        "code_names": names_for_messages([each.name for each in model.coded]),
        "date_names": names_for_messages(model.features("date")),
        "positive": order.index(model.positive) + 1 if model.positive in order else 0,
        "threshold": model.threshold or 0.0,
        **{name: settings[name] for name in ("family", "keep_case") if name in settings},
    }
    return own


def _check_units(model: Stored, source: Source, places: Sequence[int]) -> None:
    learnt = (each for each in model.fields["features"] if each["type"] == "number")
    for feature, place in zip(learnt, places, strict=True):
        then, now = feature.get("unit"), source.units[place]
        if then and now and then != now:
            message = f"column {feature['name']!r} is in {now}, and the model has learnt {then}"
            raise source.context.error(message, "convert it, or save it without the unit")


def _places(source: Source, names: Sequence[str], role: str = "column") -> list[int]:
    places: dict[str, list[int]] = {}
    for place, name in enumerate(source.names):
        places.setdefault(name, []).append(place)
    for name in {*names} - places.keys():
        if alike := projection.only_alike(name, {*source.names} - {*names}):
            places[name] = places[alike]
    if missing := [name for name in names if name not in places]:
        listed = ", ".join(map(repr, missing[:_MOST_NAMED])) + (
            ", ..." if len(missing) > _MOST_NAMED else ""
        )
        others = places.keys() - set(names)
        hint = did_you_mean(missing[0], others) or "`mlsubmit peek` shows the names that it has"
        message = f"the model's {role}{'s' if len(missing) > 1 else ''} {listed} cannot be found"
        raise source.context.error(message, hint)
    for name in names:
        if len(places[name]) > 1:
            raise source.context.error(f"several columns are named {name!r}", "rename all but one")
    return [places[name][0] for name in names]


def _matrices(model: Stored) -> list[Any]:
    """The model's matrices in the order of apply.dml, with the classes in that of showing."""
    found, order = dict(model.matrices), model.label_order()
    if order and "weights" in found:
        found["weights"] = found["weights"][order]
    elif order:
        found["values"] = found["values"][:, order]
    sizes = np.array([len(each.categories) for each in model.coded], float)
    rows = (sizes, *(model.encoding[name] for name in ("means", "deviations", "counts", "modes")))
    return [*(row[None, :] for row in (*rows, np.array(model.clocks, float))), *found.values()]


def _frame(columns: Sequence[Sequence[str]]) -> Any:
    """Columns of text. A short one is filled up with nulls."""
    rows = max(map(len, columns))
    arrays = [
        pa.concat_arrays([buffers.texts(each), pa.nulls(rows - len(each), pa.string())])
        for each in columns
    ]
    return pa.table(arrays, [f"C{number + 1}" for number in range(len(arrays))])
