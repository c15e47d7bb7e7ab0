"""A recorded job's options as a layer, to run it again."""

from pathlib import Path
from typing import Any

from mlsubmit.dml.script import STDIN_NAME
from mlsubmit.errors import UsageError
from mlsubmit.jobs.folder import JobFolder
from mlsubmit.jobs.record import Record
from mlsubmit.options.layers import Layer, expand
from mlsubmit.options.plain import IN_MEMORY
from mlsubmit.options.redaction import REDACTED, entries_to_guard
from mlsubmit.options.spec import OPTIONS, JobSpec

# How the first run was watched is no part of the job.
_NOT_REPEATED = ("detach", "verbose", "advise")


def recorded_layer(folder: JobFolder, record: Record, new_id: str, warnings: list[str]) -> Layer:
    """The script is read again from its place, so that a fix to it takes effect."""
    options = {
        k: v for k, v in record["options"].items() if k in OPTIONS and k not in _NOT_REPEATED
    }
    # This moves ${job.id} and ${job.dir} over to the new job.
    options = _replaced(options, record["id"], new_id)
    for pairs in (value for value in options.values() if isinstance(value, dict)):
        for key, template in record.get("secret_sources", {}).items():
            if pairs.get(key) == REDACTED:
                try:
                    pairs[key] = expand(template, {}, {})
                except UsageError:
                    continue
    location = record["script"]["location"]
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
    return Layer(options, Path(record["cwd"]), lambda name, key: f"job {folder.id}: {name}")


def check_complete(spec: JobSpec) -> None:
    """What a record does not keep has to be given again."""
    inputs = (("inputs", name, source) for name, source in spec.inputs.items())
    for name, key, value in (*entries_to_guard(spec), *inputs):
        if isinstance(value, str) and (REDACTED in value or value.endswith(IN_MEMORY)):
            why = "is secret" if REDACTED in value else "was given in memory"
            raise UsageError(
                f"{key} {why} and was not recorded", f"add {OPTIONS[name].flag} {key}=..."
            )
    if any(REDACTED in (value or "") for value in (spec.principal, spec.keytab)):
        raise UsageError(
            "the principal and keytab were not recorded", "add --principal and --keytab"
        )


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, old, new) for item in value]
    return value.replace(old, new) if isinstance(value, str) else value
