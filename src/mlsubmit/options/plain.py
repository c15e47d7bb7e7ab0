"""A `JobSpec` as JSON without its secrets, for records and `mlsubmit config`."""

from collections.abc import Mapping
from typing import Any

from mlsubmit.options.redaction import REDACTED, Secrets, entries_to_guard
from mlsubmit.options.spec import JobSpec
from mlsubmit.options.values import Argument

IN_MEMORY = "(in memory)"
_NEVER_SHOWN = ("principal", "keytab")


def to_json(spec: JobSpec, secrets: Secrets) -> dict[str, Any]:
    """The options that differ from their defaults."""
    options: dict[str, Any] = {}
    for name, value in spec._asdict().items():
        if isinstance(value, Mapping):
            if value:
                options[name] = {key: _entry(name, item) for key, item in value.items()}
        elif value != JobSpec._field_defaults[name]:
            options[name] = REDACTED if name in _NEVER_SHOWN else _value(value)
    for name, key, text in entries_to_guard(spec):
        if secrets.hides(key, text):
            options[name][key] = REDACTED
    return options


def _entry(name: str, value: object) -> object:
    return IN_MEMORY if name == "inputs" and not isinstance(value, str) else _value(value)


def _value(value: object) -> object:
    if isinstance(value, Argument):
        return value.to_json()
    return [_value(item) for item in value] if isinstance(value, tuple) else value
