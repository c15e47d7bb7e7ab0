"""A recorded job's options as a layer, to run it again."""

import contextlib
from pathlib import Path
from typing import Any

from mlsubmit.dml.script import STDIN_NAME
from mlsubmit.errors import REDACTED, UsageError
from mlsubmit.options.layers import Layer, expand
from mlsubmit.options.redaction import IN_MEMORY, entries
from mlsubmit.options.spec import OPTIONS, JobSpec
from mlsubmit.run.folder import JobFolder
from mlsubmit.run.record import Record


def recorded_options(record: Record, new_id: str) -> dict[str, Any]:
    """A job's options, with each secret that can be read again from the environment."""
    repeated = {name for name, option in OPTIONS.items() if option.scope != "display"}
    options = {name: value for name, value in record.options.items() if name in repeated}
    # This moves ${job.id} and ${job.dir} over to the new job.
    options = _replaced(options, record.id, new_id)
    for pairs in options.values():
        if isinstance(pairs, dict):
            for key, template in record.secret_sources.items():
                if pairs.get(key) == REDACTED:
                    try:
                        pairs[key] = expand(template, {}, {})
                    except UsageError:
                        continue
    return dict(options)


def recorded_layer(folder: JobFolder, record: Record, new_id: str, warnings: list[str]) -> Layer:
    """A job's options as a layer. Its script is read again, so that a fix takes effect."""
    options = recorded_options(record, new_id)
    for name in record.doubles:
        with contextlib.suppress(LookupError, TypeError, ValueError):
            option, index = ("args", int(name) - 1) if name.isdecimal() else ("nvargs", name)
            options[option][index] = float(options[option][index])
    location = record.script.location
    if location == STDIN_NAME:
        options["script"] = str(folder.script)
    elif Path(location).is_absolute() and folder.script.exists():
        if not Path(location).exists():
            warnings.append(f"{location} is gone, so the recorded copy runs")
            options["script"] = str(folder.script)
        elif Path(location).read_bytes() != folder.script.read_bytes():
            warnings.append(
                f"{location} has changed since job {folder.id}; its copy is {folder.script}"
            )
    return Layer(options, Path(record.cwd), lambda name, key: f"job {folder.id}: {name}")


def check_complete(spec: JobSpec) -> None:
    """Refuses a rerun that lacks what a record does not keep, such as a secret."""
    for name, key, text in entries(spec):
        if REDACTED in text or (name == "inputs" and text.endswith(IN_MEMORY)):
            why = "is secret" if REDACTED in text else "was given in memory"
            flag, is_pair = OPTIONS[name].flag, isinstance(getattr(spec, name), dict)
            raise UsageError(
                f"{key if is_pair else flag} {why} and was not recorded",
                f"add {flag} {key}=..." if is_pair else f"give {flag} again",
            )


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, old, new) for item in value]
    return value.replace(old, new) if isinstance(value, str) else value
