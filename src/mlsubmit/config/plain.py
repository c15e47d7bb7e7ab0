"""A `JobSpec` as JSON without its secrets, for records and `mlsubmit config`."""

from collections.abc import Mapping
from typing import Any

from mlsubmit.redaction import REDACTED, Secrets
from mlsubmit.spec import JobSpec
from mlsubmit.values import Argument

IN_MEMORY = "(in memory)"
_NEVER_SHOWN = ("principal", "keytab")
_MAY_HOLD_SECRETS = ("conf", "env", "nvargs", "set")


def to_json(spec: JobSpec, secrets: Secrets) -> dict[str, Any]:
    """The options that differ from their defaults."""
    options: dict[str, Any] = {}
    for name, value in spec._asdict().items():
        if isinstance(value, Mapping):
            if value:
                options[name] = {key: _entry(name, key, value[key], secrets) for key in value}
        elif value != JobSpec._field_defaults[name]:
            options[name] = REDACTED if name in _NEVER_SHOWN else _value(value)
    return options


def _entry(name: str, key: str, value: object, secrets: Secrets) -> object:
    text = value.text if isinstance(value, Argument) else value
    if name in _MAY_HOLD_SECRETS and isinstance(text, str) and secrets.hides(key, text):
        return REDACTED
    if name == "inputs" and not isinstance(value, str):
        return IN_MEMORY
    return _value(value)


def _value(value: object) -> object:
    if isinstance(value, Argument):
        return value.to_json()
    return [_value(item) for item in value] if isinstance(value, tuple) else value
