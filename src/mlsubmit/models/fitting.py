"""Plans the job of `fit`: which columns are features, and of what kind."""

import json
import os
import re
from collections import Counter
from typing import Any, NamedTuple
from urllib.parse import quote

from mlsubmit.errors import UsageError
from mlsubmit.host.machine import default_driver_memory
from mlsubmit.models import algorithms
from mlsubmit.models.jobs import FOR_FIT, Options, names_for_messages
from mlsubmit.models.source import DATES, NUMBERS, Source
from mlsubmit.models.stored import FORMAT, FORMAT_VERSION, parse_threshold
from mlsubmit.options import kinds
from mlsubmit.options.layers import Layer
from mlsubmit.options.values import AUTO, column_word, size_bytes

_ID_NAME = r"(?i:(.*[ _.-])?(row_?)?(id|key|index|idx)|unnamed: \d+|id[ _].*)|.*[a-z]I[dD]"
_KINDS = ("number", "category", "date")
_MOST_FOLDS = 1000
_MOST_NARROW = 50  # columns of numbers, as in `design` of encoding.dml


class Request(NamedTuple):
    """The arguments of `fit` that are no job options."""

    algorithm: str
    target: object = None
    columns: object = None
    drop: object = None
    categorical: object = None
    weight: object = None
    cv: object = None
    cv_group: object = None
    cv_time: object = None
    exposure: object = None
    positive: object = None
    class_weight: object = None
    threshold: object = None
    model: object = None


def check(request: Request, options: Options) -> None:
    """Refuses what is wrong whatever the table holds."""
    algorithm = request.algorithm
    algorithms.check_name(algorithm)
    algorithms.check_settings(algorithm, options.spec.nvargs)
    if request.target is None and algorithm not in algorithms.WITHOUT_TARGET:
        raise UsageError(f"{algorithm} needs a column to predict", "add --target COLUMN")
    if request.target is not None and algorithm in algorithms.WITHOUT_TARGET:
        raise UsageError(f"{algorithm} has no target", "leave that column out with --drop")
    if request.cv_group is not None and request.cv_time is not None:
        raise UsageError("--cv-group and --cv-time exclude each other", "give one of them")
    if request.cv is None and (request.cv_group, request.cv_time) != (None, None):
        raise UsageError("--cv-group and --cv-time only shape the folds", "add --cv K")
    if request.cv is not None and not (
        re.fullmatch("[0-9]{1,9}", str(request.cv)) and 2 <= int(str(request.cv)) <= _MOST_FOLDS
    ):
        raise UsageError(f"--cv cannot be {request.cv}", f"give 2 to {_MOST_FOLDS} folds")
    _check_judging(request)
    if request.model is not None:
        path = kinds.Location().parse(request.model, options.base)
        if not path.lower().endswith(".json"):
            raise UsageError(f"--model {path}: a model is a JSON file", "end its name with .json")


def _check_judging(request: Request) -> None:
    takers = dict.fromkeys(("positive", "class_weight", "threshold"), ("logreg", "forest"))
    for name, known in (takers | {"exposure": ("glm",)}).items():
        if getattr(request, name) is not None and request.algorithm not in known:
            message = f"--{name.replace('_', '-')} does not go with {request.algorithm}"
            raise UsageError(message, f"leave it out, or use {' or '.join(known)}")
    if request.class_weight not in (None, "balanced"):
        raise UsageError(f"--class-weight cannot be {request.class_weight}", "give balanced")
    if request.positive is not None and not str(request.positive).strip():
        raise UsageError("--positive is empty", "give one of the target's labels")


def layers(request: Request, source: Source, options: Options) -> list[Layer]:
    roles = {
        "target": source.find_one("--target", request.target),
        "weight": source.find_one("--weight", request.weight),
        "exposure": source.find_one("--exposure", request.exposure),
        "group": source.find_one("--cv-group", request.cv_group),
        "time": source.find_one("--cv-time", request.cv_time),
    }
    features, left_out, insisted = _features(request, source, options, roles)
    of_kind = {kind: [p for p, k in features.items() if k == kind] for kind in _KINDS}
    texts = of_kind["category"] + [
        place
        for place in of_kind["number"]
        if source.types[place] == "integer"
        and re.fullmatch(_ID_NAME, source.names[place])
        and place not in insisted
    ]
    groups = {"numbers": of_kind["number"], "texts": texts, "dates": of_kind["date"]}
    target, exposure = roles["target"], roles["exposure"]
    threshold = None if request.threshold is None else parse_threshold(request.threshold)
    head = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "algorithm": request.algorithm,
        "versions": options.versions(),
        "target": None
        if target is None
        else {
            "name": source.names[target],
            "type": source.types[target],
            "from_text": source.is_text,
        },
        "features": [
            {"name": source.names[place], "type": kind}
            | ({"unit": source.units[place]} if source.units[place] else {})
            for place, kind in features.items()
        ],
        "left_out": [{"name": source.names[p], "reason": why} for p, why in left_out.items()],
        "reading": source.reading(features),
        "exposure": None if exposure is None else source.names[exposure],
        "class_weight": request.class_weight,
        "threshold": threshold,
    }
    nvargs = {
        "algorithm": request.algorithm,
        "head": "{" + ",".join(f'\n  "{key}": {json.dumps(each)}' for key, each in head.items()),
        "number_names": names_for_messages([source.names[place] for place in of_kind["number"]]),
        "text_names": names_for_messages([column_word(source.names[place]) for place in texts]),
        "categorical": len(of_kind["category"]),
        "doubted": " ".join(str(int(place not in insisted)) for place in texts) or "0",
        "has_codes": int(bool(of_kind["category"] or of_kind["date"])),
        "is_wide": int(len(of_kind["number"] + of_kind["date"]) > _MOST_NARROW),
        "cv": int(str(request.cv or 0)),
        "footer": options.spec.csv.get("footer", "unknown") if source.is_text else "impossible",
    }
    positive = None if request.positive is None else quote(str(request.positive), safe="")
    judging = {"positive": positive, "class_weight": request.class_weight, "threshold": threshold}
    nvargs |= {name: value for name, value in judging.items() if value is not None}
    if request.algorithm == "forest" and "threads" not in options.spec.nvargs:
        nvargs["threads"] = min(os.cpu_count() or 1, 8)
    heap = options.spec.driver_memory or options.spec.conf.get("spark.driver.memory")
    if request.algorithm == "forest" and "max_rows" not in options.spec.nvargs and heap != AUTO:
        nvargs["heap"] = float(size_bytes(heap or default_driver_memory()))
    own = source.bind(groups | _role_inputs(request.algorithm, source, options, roles))
    own |= {"script": algorithms.script("fit"), "nvargs": nvargs}
    return [
        Layer({"nvargs": {"job": "${job.id}"}}, options.base, lambda *_: "fit", expands=True),
        *options.with_own(
            f"fit-{request.algorithm}", own | {"outputs": {"model": request.model}}, FOR_FIT
        ),
    ]


def _features(
    request: Request, source: Source, options: Options, roles: dict[str, int | None]
) -> tuple[dict[int, str], dict[int, str], set[int]]:
    """The kind of each feature, why each other column is none, and those that the user named."""
    listed = options.spec.csv.get("columns") if request.columns is None else request.columns
    chosen, dropped = source.find("--columns", listed), source.find("--drop", request.drop)
    categorical = source.find("--categorical", request.categorical)
    left_out = dict.fromkeys(source.row_labels() - {*chosen, *categorical}, "it has no name")
    left_out |= dict.fromkeys(dropped, "--drop names it")
    for role, flag in (("weight", "--weight"), ("exposure", "--exposure"), ("group", "--cv-group")):
        if (place := roles[role]) is not None and place not in chosen:
            left_out[place] = f"it is the column of {flag}"
    left_out.pop(-1 if roles["target"] is None else roles["target"], None)
    features = {
        place: _kind(source, place, place in categorical)
        for place in chosen or range(source.width)
        if place not in left_out and place != roles["target"]
    }
    if not features:
        raise source.context.error("no column is left to learn from", "drop fewer columns")
    if others := set(categorical) - features.keys():
        place = min(others)
        message = f"--categorical names {source.names[place]!r}, which is no feature"
        raise source.context.error(message, "leave it out of that list")
    counts = Counter(source.names)
    for place in features:
        if counts[source.names[place]] > 1:
            message = f"several columns are named {source.names[place]!r}, and a model goes by name"
            raise source.context.error(message, "rename one of them")
    return features, left_out, set(categorical) | {p for p in chosen if features.get(p) == "number"}


def _kind(source: Source, place: int, is_categorical: bool) -> str:
    found, name = source.types[place], source.names[place]
    if source.ambiguities[place] and not is_categorical:
        settings = "--csv na=WORD, decimal= or dates= may help; " if source.is_text else ""
        hint = f"{settings}--categorical {column_word(name)} takes it as categories"
        raise source.context.error(f"column {name!r} {source.ambiguities[place]}", hint)
    if is_categorical or found == "text":
        return "category"
    if found not in (*NUMBERS, *DATES):
        message = f"column {name!r} holds {found}, which a model cannot use"
        hint = f"leave it out with {source.context.flag('drop', column_word(name))}"
        raise source.context.error(message, hint)
    return "date" if found in DATES else "number"


def _role_inputs(
    algorithm: str, source: Source, options: Options, roles: dict[str, int | None]
) -> dict[str, list[int]]:
    def require(role: str, types: tuple[str, ...], hint: str) -> None:
        if (place := roles[role]) is not None and source.types[place] not in types:
            fault = source.ambiguities[place] or f"holds {source.types[place]}"
            raise source.context.error(f"the {role} column {source.names[place]!r} {fault}", hint)

    require("weight", NUMBERS, "name a column of numbers")
    require("exposure", NUMBERS, "name a column of numbers")
    require("time", (*NUMBERS, *DATES), "name a column of numbers, or of dates like 2025-01-31")
    named: dict[str, Any] = dict(roles)
    if roles["time"] is not None and source.types[roles["time"]] in DATES:
        named["moment"] = named.pop("time")
    if roles["target"] is not None:
        found, task = source.types[roles["target"]], options.spec.nvargs.get("task")
        wanted = {"logreg": "classify", "forest": task.text if task else "auto"}.get(algorithm)
        if wanted == "auto" and source.ambiguities[roles["target"]]:
            require("target", NUMBERS, "correct the file, or give -nvargs task=classify")
        if wanted == "classify" or (wanted == "auto" and found not in NUMBERS[:-1]):
            named["labels"] = named.pop("target")
        elif wanted == "auto":
            named["labels"] = roles["target"]  # the script sees which it is
        else:
            require("target", NUMBERS, "for classes use logreg or forest")
    return {name: [place] for name, place in named.items() if place is not None}
