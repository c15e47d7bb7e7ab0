"""The rules' thresholds and wording: rules.yaml, with a user's file laid over it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options import yamlfile
from mlsubmit.options.yamlfile import Table, Text

BUILT_IN = Path(__file__).with_name("rules.yaml")

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_ABOVE = {"growth": 1, "disk_megabytes_per_second": 0, "min_slowdown": 1}


@dataclass(frozen=True)
class Rule:
    problem: str
    description: str
    evidence: str
    thresholds: dict[str, float]
    solutions: dict[str, str]


@dataclass(frozen=True)
class Rulebook:
    rules: dict[str, Rule]
    report: dict[str, str]

    def thresholds(self, rule: str) -> dict[str, float]:
        return self.rules[rule].thresholds

    def say(self, key: str, /, **values: object) -> str:
        return fill(self.report[key], values)


def load(overrides: Path | None = None) -> Rulebook:
    """Raises `UsageError`, with file and line, for a key or value that does not fit."""
    built_in = yamlfile.load(BUILT_IN)
    given = yamlfile.load(overrides) if overrides else built_in
    given.check_version()
    book = _merge(built_in, given, section="")
    return Rulebook({name: Rule(**rule) for name, rule in book["rules"].items()}, book["report"])


def fill(wording: str, values: dict[str, Any]) -> str:
    """Replaces each {name}. Unlike `str.format`, it leaves other braces alone."""
    return _PLACEHOLDER.sub(lambda match: str(values[match[1]]), wording)


def _merge(defaults: Table, given: Table, section: str) -> dict[str, Any]:
    thresholds = defaults.mapping("thresholds", "{}", optional=True)
    for key in thresholds:
        if key in given:
            raise given.error(key, f"unknown key {key}", "it belongs under `thresholds:`")
    given.check_keys(defaults)
    merged: dict[str, Any] = {}
    for key, default in defaults.items():
        if isinstance(default, Table):
            part = given.mapping(key, f"{{{next(iter(default))}: ...}}", optional=True)
            merged[str(key)] = _merge(default, part, section=key)
            continue
        assert isinstance(default, Text)
        convert = _threshold if section == "thresholds" else _wording
        value = given.scalar(key, default) if key in given else default
        merged[str(key)] = convert(key, value, default)
    return merged


def _threshold(key: str, value: Text, default: Text) -> float:
    number, hint = float(value.number(default)), f"write it like {default}"
    if not 0 <= number < 1e15:
        raise UsageError(f"{value.where}: {key} cannot be {value}", hint)
    if key.endswith("share") and number > 1:
        raise UsageError(f"{value.where}: {key} is a fraction between 0 and 1", hint)
    if number <= _ABOVE.get(key, -1):
        raise UsageError(f"{value.where}: {key} must be above {_ABOVE[key]}", hint)
    return number


def _wording(key: str, value: Text, default: Text) -> str:
    known = _PLACEHOLDER.findall(default)
    for name in _PLACEHOLDER.findall(value):
        if name not in known:
            hint = did_you_mean(name, known) or f"the names here are: {', '.join(known) or 'none'}"
            raise UsageError(f"{value.where}: unknown name {{{name}}} in {key}", hint)
    return value.strip()
