"""Reads the `parameters:` of a study file."""

import math
import re

from mlsubmit.errors import UsageError
from mlsubmit.options import limits
from mlsubmit.options.values import PLAIN_NUMBER
from mlsubmit.options.yamlfile import Table, Text
from mlsubmit.tuning.space import Choice, Parameter, Range, Space, Value

_EXAMPLE = "{bounds: [1e-6, 10], type: float, scale: log}"
_LARGEST_INTEGER = 2**53
_LARGEST_FLOAT = 1e150


def read_space(parameters: Table) -> Space:
    limits.STUDY_PARAMETERS.check(len(parameters), f"{parameters.where}: the study")
    return Space(
        tuple(_parameter(str(name), parameters.mapping(name, _EXAMPLE)) for name in parameters)
    )


def _parameter(name: str, table: Table) -> Parameter:
    table.check_keys(("bounds", "choice", "type", "scale", "source"))
    table.word("source", ("user_defined", "system_defined"), "user_defined")
    whole = table.word("type", ("int", "float"), "float") == "int"
    log = table.word("scale", ("linear", "log"), "linear") == "log"
    if ("bounds" in table) == ("choice" in table):
        raise UsageError(
            f"{table.where}: {name} needs either bounds or choice",
            f"for example {_EXAMPLE} or {{choice: [cg, ds]}}",
        )
    if "choice" in table:
        return _choice(name, table)
    if "type" not in table:
        raise UsageError(f"{table.where}: {name} has no type", "add `type: int` or `type: float`")
    return _range(name, table, whole, log)


def _range(name: str, table: Table, whole: bool, log: bool) -> Range:
    where = table.place("bounds")
    bounds = table.scalars("bounds", "[0, 1]")
    if len(bounds) != 2:
        raise UsageError(
            f"{where}: {name} has {len(bounds)} bounds, not 2",
            "write [lowest, limit], with no comma inside a number",
        )
    low, high = (bound.number() for bound in bounds)
    low, high = (math.ceil(low), math.ceil(high)) if whole else (float(low), float(high))
    if low >= high:
        raise UsageError(
            f"{where}: no {'integer' if whole else 'number'} lies within the bounds of {name}",
            "the lower bound comes first and the upper one is exclusive; "
            "for a single value use `choice: [VALUE]`",
        )
    if log and low <= 0:
        raise UsageError(
            f"{where}: the log scale of {name} needs a lower bound above 0",
            f"start at {1 if whole else 1e-6}, or remove `scale: log`",
        )
    too_wide = max(-low, high) > (_LARGEST_INTEGER if whole else _LARGEST_FLOAT)
    if too_wide or (log and low < 1 / _LARGEST_FLOAT):
        raise UsageError(f"{where}: the bounds of {name} are too wide to search", "narrow them")
    return Range(name, low, high, whole, log)


def _choice(name: str, table: Table) -> Choice:
    values: dict[Value, None] = {}
    for given in table.scalars("choice", "[cg, ds]"):
        value = _typed(given)
        if value in values:
            raise UsageError(f"{given.where}: {name} has the choice {given} twice", "remove one")
        values[value] = None
    has_text = any(isinstance(value, str) for value in values)
    return Choice(name, tuple(values if has_text else sorted(values)))


def _typed(given: Text) -> Value:
    if not given.quoted and re.fullmatch(PLAIN_NUMBER, given):
        return given.number()
    if not given.quoted and given.lower() in ("true", "false"):
        return given.lower() == "true"
    return str(given)
