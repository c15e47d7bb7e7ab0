"""The runtime's known defects, from defects.yaml, and our hooks in it, from hooks.yaml."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

TABLE = Path(__file__).with_name("defects.yaml")
# The runtime then takes the ways that it has for operands too large to broadcast.
NO_BROADCASTS = {"spark.memory.storageFraction": "1e-9"}

_REWRITE_RULES = ("RewriteAlgebraicSimplificationStatic", "RewriteAlgebraicSimplificationDynamic")
# The table gives five digits or more.
_TOLERANCE = 1e-4


class Patch(NamedTuple):
    """A change to each method of a class that has this name, or this name and parameter types."""

    # Without its package.
    type: str
    method: str
    # before, after or catch; or the name of a method or class whose calls the code replaces.
    where: str
    code: str


class Defect(NamedTuple):
    name: str
    group: str
    problem: str
    remedy: str
    script: str
    on_spark: bool
    # Of Spark, for the script.
    properties: dict[str, str]
    right: str | None
    error: str | None
    since: tuple[int, ...]
    patches: tuple[Patch, ...]

    def is_right(self, printed: str, failure: str | None) -> bool:
        """Judges a run of the script. `failure` is None if it succeeded."""
        if self.error or failure is not None:
            return bool(self.error) and str(self.error) in (failure or "")
        got, right = printed.split(), str(self.right).split()
        return len(got) == len(right) and all(map(_is_same_number, got, right))


def load() -> list[Defect]:
    import yaml  # only a first job, `doctor` and the docs need the table

    groups = yaml.safe_load(TABLE.read_bytes())
    return [
        Defect(
            name=name,
            group=group,
            problem=entry["problem"],
            remedy=entry["remedy"],
            script=entry["script"].strip(),
            on_spark="spark" in entry,
            properties=NO_BROADCASTS if entry.get("spark") == "shuffle" else {},
            right=str(entry["right"]) if "right" in entry else None,
            error=entry.get("error"),
            since=tuple(map(int, entry.get("since", "0").split("."))),
            patches=tuple(patch for each in entry["patches"] for patch in patches(each)),
        )
        for group, entries in groups.items()
        for name, entry in entries.items()
    ]


def hooks() -> dict[str, list[Patch]]:
    import yaml

    groups = yaml.safe_load(TABLE.with_name("hooks.yaml").read_bytes())
    return {name: [p for each in group for p in patches(each)] for name, group in groups.items()}


def patches(entry: Mapping[str, Any]) -> Iterator[Patch]:
    """A rewrite is looked for in both of the optimiser's sets of rules, and fits in one."""
    for rewrite in entry.get("skip", ()):
        code = f"if ({entry.get('when', 'true')}) return $hop;"
        yield from (Patch(rules, rewrite, "before", code) for rules in _REWRITE_RULES)
    if "in" in entry:
        type_name, _, method = entry["in"].partition(".")
        where = next((key for key in ("before", "after", "catch") if key in entry), None)
        yield Patch(type_name, method, where or entry["call"], entry[where or "with"])


def _is_same_number(got: str, right: str) -> bool:
    try:
        number = float(got.replace("\N{INFINITY}", "inf"))
    except ValueError:
        return False
    if math.isnan(float(right)):
        return math.isnan(number)
    return math.isclose(number, float(right), rel_tol=_TOLERANCE, abs_tol=1e-9)
