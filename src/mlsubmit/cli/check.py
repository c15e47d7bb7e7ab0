"""`mlsubmit check`. Like a run it does without click, so that an editor can call it."""

from collections.abc import Mapping, Sequence
from typing import Any

from mlsubmit.api.checking import ScriptError, check_job
from mlsubmit.cli.flags import parse_flags
from mlsubmit.cli.output import print_json, print_lines, print_table
from mlsubmit.errors import UsageError
from mlsubmit.host.folders import working_folder
from mlsubmit.host.streams import Terminal
from mlsubmit.options.values import shown_bytes

_MOST_LINES = 10


def check(words: Sequence[str]) -> int:
    flags = parse_flags(words)
    controls = flags.controls
    if controls.get("help"):
        from mlsubmit.cli.group import show_help

        return show_help("check")
    if controls.get("dry_run"):
        raise UsageError("check runs nothing in any case", "drop --dry-run")
    top = flags.layer(working_folder())
    try:
        report = check_job(top, controls.get("job"), controls.get("profile"), Terminal())
    except ScriptError as error:
        if controls.get("json"):
            print_json({"error": error.details})
        raise
    if controls.get("json"):
        print_json(report)
    else:
        _show(report)
    return 0


def _show(report: Mapping[str, Any]) -> None:
    print_lines(
        f"input {name}: {'about ' * each['estimated']}{_shape(each)}"
        + ", estimated from its first rows" * each["estimated"]
        for name, each in report["inputs"].items()
    )
    costliest: dict[str, Any] = {}
    for each in report["operations"]:
        if each["memory_bytes"] is not None:
            costliest.setdefault(_place(each), each)
    rows = [
        (place, e["name"], _shape(e), shown_bytes(e["memory_bytes"]), e["where"], e["source"])
        for place, e in list(costliest.items())[:_MOST_LINES]
    ]
    if rows:
        print_table([("LINE", "OPERATION", "RESULT", "MEMORY", "WHERE", "SOURCE"), *rows])
    unknown = [each for each in report["operations"] if each["memory_bytes"] is None]
    unknown.sort(key=lambda each: (each["file"], each["line"] or 0))
    if places := list(dict.fromkeys(map(_place, unknown))):
        more = f" and {len(places) - _MOST_LINES} more lines" if len(places) > _MOST_LINES else ""
        print_lines([f"unknown until run time: sizes at {', '.join(places[:_MOST_LINES])}{more}"])
    print_lines([f"--driver-memory auto: {report['driver_memory']} ({report['reason']})"])


def _place(operation: Mapping[str, Any]) -> str:
    return f"{operation['file'].rpartition('/')[2]}:{operation['line'] or '?'}"


def _shape(shaped: Mapping[str, Any]) -> str:
    sizes = shaped["rows"], shaped["columns"]
    return " x ".join("?" if size is None else f"{size:,}" for size in sizes)
