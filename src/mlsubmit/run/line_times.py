"""With -stats: the time on each line of the user's own files."""

from collections.abc import Mapping, Sequence
from typing import Any

from mlsubmit.dml.places import OwnFiles, short_place, source_of
from mlsubmit.planning.plan import LaunchPlan

_MOST_LINES = 1000


def slowest(told: Sequence[Sequence[Any]], plan: LaunchPlan | None) -> list[dict[str, Any]]:
    """From the driver's key, line, nanoseconds and count, which it gives for each inlined copy."""
    files = plan.files if plan else ()
    own, shown = OwnFiles({f.key: f.text for f in files}), {f.key: f.shown for f in files}
    totals: dict[tuple[str, int], tuple[int, int]] = {}
    for key, line, nanoseconds, count in told:
        before = totals.get((key, line), (0, 0))
        totals[key, line] = before[0] + nanoseconds, before[1] + count
    lines: list[dict[str, Any]] = [
        {"file": shown.get(key, key), "line": line, "seconds": round(time / 1e9, 6), "count": count}
        for (key, line), (time, count) in totals.items()
        if not own.is_added((key, line))
    ]
    return sorted(lines, key=lambda each: -each["seconds"])[:_MOST_LINES]


def report(lines: Sequence[Mapping[str, Any]], texts: Mapping[str, str], uses_spark: bool) -> str:
    places = [*map(short_place, lines)]
    width = max(map(len, places))
    rows = [
        f" {each['seconds']:8.3f} {each['count']:9d}  {at:{width}}  {source_of(each, texts):.60}"
        for each, at in zip(lines, places, strict=True)
    ]
    lazy = "Spark computes late: its work counts for the line that first needs the result."
    head = ["Slowest lines:", "  Time(s)     Count  Line"]
    return "\n".join([*head, *map(str.rstrip, rows), *([lazy] if uses_spark else []), ""])
