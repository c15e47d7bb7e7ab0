"""Precedence: layers of options, lowest first, become one `JobSpec`."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options import limits
from mlsubmit.options.spec import GPU_OPTIONS, OPTIONS, JobSpec
from mlsubmit.options.values import Bare
from mlsubmit.options.wording import Wording

_BY_SPARK_KEY = {option.spark_key: option for option in OPTIONS.values() if option.spark_key}


class Layer(NamedTuple):
    """Unparsed options from one source. Relative paths start at `base`."""

    values: Mapping[str, object]
    base: Path
    # Where an option (or one key of a map) was written: a flag, a keyword, or file:line.
    place: Callable[[str, str | None], str]
    # Only files may hold ${...}: text on a command line or in Python arrives as it is.
    expands: bool = False
    # Of a command that builds its job from these options.
    wording: Wording | None = None


class Resolved(NamedTuple):
    spec: JobSpec
    # The place of each option, and of each `option.key` in a map.
    origins: dict[str, str]
    # Text that came from ${env:...}, with the template that gave it.
    templates: dict[str, str]


def keyword_layer(keywords: Mapping[str, object], base: Path) -> Layer:
    for name in keywords:
        if name not in OPTIONS:
            hint = did_you_mean(name, [*OPTIONS, "check", "wait", "job", "profile"])
            raise UsageError(f"unknown option {name}", hint or "see docs/reference/cli.md")
    given = {name: value for name, value in keywords.items() if value is not None}
    return Layer(given, base, lambda name, key: name)


def resolve(layers: Sequence[Layer], variables: Mapping[str, str]) -> Resolved:
    """Merges layers: maps by key, and all else whole. `variables` has job.id and job.dir."""
    merged: dict[str, Any] = {}
    origins: dict[str, str] = {}
    templates: dict[str, str] = {}
    for layer in layers:
        parsed = _parse(layer, variables, templates)
        if "gpu" in parsed and parsed["gpu"] is None:
            # --no-gpu would do nothing beside a lower layer's options that imply -gpu.
            merged = {name: value for name, value in merged.items() if name not in GPU_OPTIONS}
        for name, value in parsed.items():
            merged[name] = (
                OPTIONS[name].kind.merge(merged[name], value) if name in merged else value
            )
            written_as = name if name in layer.values else "conf"
            origins[name] = layer.place(written_as, None)
            if isinstance(value, dict):
                origins.update({f"{name}.{key}": layer.place(name, key) for key in value})
    return Resolved(JobSpec(**merged), origins, templates)


def _parse(layer: Layer, variables: Mapping[str, str], templates: dict[str, str]) -> dict[str, Any]:
    def parse(name: str, value: object, written_as: str, key: str | None = None) -> Any:
        try:
            expanded = expand(value, variables, templates) if layer.expands else value
            return OPTIONS[name].kind.parse(expanded, layer.base)
        except UsageError as error:
            place = layer.place(written_as, key)
            prefix = f"{place}: {name}" if layer.expands else place
            raise UsageError(f"{prefix}: {error.message}", error.hint) from None

    parsed = {}
    for name, value in layer.values.items():
        if isinstance(value, Mapping):
            limits.OPTION_ENTRIES.check(len(value), layer.place(name, None))
            # Each entry alone first, so that an error has that entry's own line.
            for key, item in value.items():
                parse(name, {key: item}, name, key)
        parsed[name] = parse(name, value, name)
    # spark.master in `conf` is the option `master`, so that layers of either kind compare.
    for key in _BY_SPARK_KEY.keys() & parsed.get("conf", {}).keys():
        name = _BY_SPARK_KEY[key].name
        parsed.setdefault(name, parse(name, parsed["conf"].pop(key), "conf", key))
    return parsed


def expand(value: object, variables: Mapping[str, str], templates: dict[str, str]) -> object:
    """Fills in ${env:NAME}, ${job.id} and ${job.dir}. `$${` is a literal `${`."""
    if isinstance(value, Mapping):
        return {key: expand(item, variables, templates) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, variables, templates) for item in value]
    if not isinstance(value, str) or "${" not in value:
        return value
    text = re.sub(r"\$\$\{|\$\{([^}]*)\}", lambda match: _lookup(match[1], variables), value)
    if "${env:" in value:
        templates[text] = str(value)
    return Bare(text) if isinstance(value, Bare) else text


def _lookup(name: str | None, variables: Mapping[str, str]) -> str:
    if name is None:
        return "${"
    if name in variables:
        return variables[name]
    if not name.startswith("env:"):
        raise UsageError(
            f"unknown variable ${{{name}}}",
            "use ${env:NAME}, ${job.id} or ${job.dir}; write $${ for a literal ${",
        )
    if name[4:] not in os.environ:
        raise UsageError(f"the environment variable {name[4:]} is not set", "export it first")
    return os.environ[name[4:]]
