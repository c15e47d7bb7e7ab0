"""`diff`: what differs between two recorded jobs."""

import difflib
from collections.abc import Mapping
from typing import Any

from mlsubmit.api.job import Job, get_job
from mlsubmit.planning.facts import NOT_CHECKED

_SHOWN_APART = ("nvargs", "args", "inputs", "dml")


def diff(first: Job | str, second: Job | str) -> dict[str, Any]:
    """`jobs` has the two ids, and `script` the lines of a unified diff.

    `values`, `options`, `inputs`, `versions`, `metrics` and `outcome` each map the names that
    differ to both values, with None for one that a job lacks. `seconds` has both times.
    `unchecked` names the inputs of which it cannot be told whether they differ.
    """
    jobs = [each if isinstance(each, Job) else get_job(each) for each in (first, second)]
    records = [job.status() for job in jobs]
    sections = [_sections(record) for record in records]
    before, after = map(_script, jobs)
    inputs = {name for record in records for name in record["options"].get("inputs", {})}
    return {
        "jobs": [job.id for job in jobs],
        "script": [*difflib.unified_diff(before, after, jobs[0].id, jobs[1].id, n=1, lineterm="")],
        **{name: _differences(own, sections[1][name]) for name, own in sections[0].items()},
        "seconds": [round(job.elapsed, 3) for job in jobs],
        "unchecked": sorted(
            name for name in inputs if not all(_is_checked(r, name) for r in records)
        ),
    }


def _sections(record: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    options = {**record["options"], "script": record["script"]["location"]}
    values = {**dict(enumerate(options.get("args", ()), 1)), **options.get("nvargs", {})}
    places = {name: {"place": place} for name, place in options.get("inputs", {}).items()}
    others = {name: value for name, value in options.items() if name not in _SHOWN_APART}
    sizing = {key: value for key, value in (record["sizing"] or {}).items() if key != "reason"}
    return {
        "values": {str(name): value for name, value in values.items()},
        "options": _flat({**others, "auto": sizing}),
        "inputs": _flat({**places, **record["inputs"]}),
        "versions": record["versions"],
        "metrics": record["metrics"],
        "outcome": {key: record[key] for key in ("state", "returncode", "cause")},
    }


def _flat(nested: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        is_map = isinstance(value, Mapping)
        flat |= {f"{name}.{key}": item for key, item in value.items()} if is_map else {name: value}
    return flat


def _differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The entries that differ. 1, 1.0 and TRUE are different values to a script."""
    pairs = {name: [first.get(name), second.get(name)] for name in {**first, **second}}
    return {name: pair for name, pair in pairs.items() if repr(pair[0]) != repr(pair[1])}


def _script(job: Job) -> list[str]:
    copy = job._folder.script
    return copy.read_bytes().decode(errors="replace").splitlines() if copy.exists() else []


def _is_checked(record: Mapping[str, Any], name: str) -> bool:
    return bool(record["inputs"].get(name, {}).get("fingerprint", NOT_CHECKED) != NOT_CHECKED)
