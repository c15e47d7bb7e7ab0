"""Checks stored JSON when it is read, so that no later line trips over a damaged file.

`to_json` and `from_json` carry named tuples, by their annotations. `Annotated` adds a shape.
A shape is a type, a test, a tuple of alternatives, a list of one shape, a dict of the keys that
must be there, or `Entries`. A schema library would take longer to import than `list` to run.
"""

import json
import sys
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

_Value = TypeVar("_Value")


class Entries:
    """A mapping with no required key: `known` ones have their own shapes, the rest `others`."""

    def __init__(self, others: object, known: Mapping[str, object] | None = None) -> None:
        self.others = others
        self.known = known or {}


def number(value: object) -> bool:
    """Whether it is a finite number that a float can hold."""
    return isinstance(value, int | float) and abs(value) <= sys.float_info.max


def loads(content: bytes) -> Any:
    """Parses JSON, and raises `ValueError` for all that is none."""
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


def to_json(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if hasattr(value, "_fields"):
        return dict(zip(value._fields, map(to_json, value), strict=True))
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def from_json(kind: type[_Value], value: Any) -> _Value:
    """Builds a named tuple. A `ValueError` names the first field that is not of its type."""
    require(value, {})
    fields = {}
    for name, hint in kind.__annotations__.items():
        if name in value:
            try:
                fields[name] = _typed(hint, value[name])
            except ValueError:
                raise ValueError(f"{name} is damaged") from None
        elif name not in kind._field_defaults:  # type: ignore[attr-defined]
            raise ValueError(f"{name} is missing")
    return kind(**fields)


def _typed(hint: Any, value: Any) -> Any:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is None:
        return _plain(hint, value)
    if origin is Annotated:
        is_shape = isinstance(parts[1], Entries) or callable(parts[1])
        if not is_shape or fits(value, parts[1]):
            return _typed(parts[0], value)
    if origin in (Union, UnionType):
        return _typed(NoneType if value is None and NoneType in parts else parts[0], value)
    if origin is Literal and value in parts:
        return value
    if origin in (tuple, list) and isinstance(value, list):
        return origin(_typed(parts[0], item) for item in value)
    if origin in (dict, Mapping) and isinstance(value, dict):
        return {key: _typed(parts[1], item) for key, item in value.items()}
    raise ValueError(hint)


def _plain(hint: Any, value: Any) -> Any:
    if hint in (Any, object) or type(value) is hint or (hint is float and number(value)):
        return value
    if hasattr(hint, "_fields"):
        return from_json(hint, value)
    if isinstance(value, str) and issubclass(hint, Path | Enum):
        return hint(value)
    raise ValueError(hint)
