"""Checks stored JSON when it is read, so that no later line trips over a damaged file.

A shape is a type, a test, a tuple of alternatives, a list of one shape, a dict of the keys that
must be there, or `Entries`. A schema library would take longer to import than `list` to run.
"""

import json
import sys
from collections.abc import Mapping
from typing import Any


class Entries:
    """A mapping with no required key: `known` ones have their own shapes, the rest `others`."""

    def __init__(self, others: object, known: Mapping[str, object] | None = None) -> None:
        self.others = others
        self.known = known or {}


def number(value: object) -> bool:
    """Neither NaN, nor infinite, nor an integer that no float holds."""
    return isinstance(value, int | float) and abs(value) <= sys.float_info.max


def loads(content: bytes) -> Any:
    """Raises `ValueError` for all that is not JSON."""
    try:
        return json.loads(content)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def require(value: Any, fields: Mapping[str, object]) -> None:
    """Raises a `ValueError` that names the first field that does not have its shape."""
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    for key, shape in fields.items():
        if key not in value or not fits(value[key], shape):
            raise ValueError(f"{key} is {'damaged' if key in value else 'missing'}")


def fits(value: Any, shape: Any) -> bool:
    if shape is None:
        return value is None
    if isinstance(shape, type):
        return isinstance(value, shape)
    if callable(shape):
        return bool(shape(value))
    if isinstance(shape, tuple):
        return any(fits(value, one) for one in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(fits(item, shape[0]) for item in value)
    if not isinstance(value, dict):
        return False
    if isinstance(shape, Entries):
        return all(fits(item, shape.known.get(key, shape.others)) for key, item in value.items())
    return all(key in value and fits(value[key], one) for key, one in shape.items())
