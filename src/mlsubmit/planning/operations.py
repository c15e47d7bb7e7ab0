"""A compiled script's operations, from what Operations.java says of each."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mlsubmit.dml.places import OwnFiles, builtin_name, known
from mlsubmit.planning.plan import LaunchPlan

_AGGREGATES = {"+": "sum", "sq+": "sum of squares", "*": "prod", "maxindex": "rowIndexMax"}
_ALONG = {"RC": "", "R": " of each row", "C": " of each column"}
_NAMES = {
    **{"ba(+*)": "%*%", "r(r')": "t", "rix": "indexing", "lix": "assignment to a part"},
    **{"r(rdiag)": "diag", "r(rshape)": "matrix", "r(sort)": "order", "t(ctable)": "table"},
    **{"dg(sinit)": "matrix", "RMEMPTY": "removeEmpty"},
}
_PLACES = {"CP": "driver", "CP_FILE": "driver", "GPU": "driver", "SPARK": "spark"}


class Operation(NamedTuple):
    """One compiled operation. None stands for what is unknown until run time."""

    file: str
    line: int | None
    name: str
    rows: int | None
    columns: int | None
    # For its inputs, its result and what it needs in between.
    memory_bytes: int | None
    where: str | None
    result_bytes: int | None
    in_parfor: bool
    # Whether it only reads or sets a variable, whose name it then has.
    is_transfer: bool

    def public(self) -> dict[str, Any]:
        return dict(list(self._asdict().items())[:7])


def operations_of(told: Sequence[Mapping[str, Any]], plan: LaunchPlan) -> list[Operation]:
    own = OwnFiles({file.key: file.text for file in plan.files} or {plan.location: ""})
    shown = {file.key: file.shown for file in plan.files}
    return [_operation(each, own, shown, plan.location) for each in told]


def _operation(
    told: Mapping[str, Any], own: OwnFiles, shown: Mapping[str, str], script: str
) -> Operation:
    """What happens inside a builtin is put on the line of the user's that calls it."""
    places, name, memory = known(told["places"]), _name(told["operator"]), told["memory_bytes"]
    if min(told["rows"], told["columns"]) < 0 and told["runs_on"] == "SPARK":
        # This is only a bound, and the runtime will choose again by the true size.
        memory = None
    key, line = place = own.innermost(places) or (places[-1] if places else (script, None))
    if places and places[-1] != place:
        name += f" in {builtin_name(places[-1][0])}()"
    return Operation(
        file=shown.get(key, key),
        line=line,
        name=name,
        rows=told["rows"] if told["rows"] >= 0 else None,
        columns=told["columns"] if told["columns"] >= 0 else None,
        memory_bytes=memory,
        where=None if memory is None else _PLACES.get(told["runs_on"]),
        result_bytes=told["result_bytes"],
        in_parfor=told["in_parfor"],
        is_transfer=told["operator"].startswith(("TRead", "TWrite")),
    )


def _name(operator: str) -> str:
    """The name in DML for an operator such as b(+), ua(meanC), dg(rand) or PRead X."""
    if operator in _NAMES:
        return _NAMES[operator]
    if found := re.fullmatch(r"ua\((.+?)(RC|R|C)\)", operator):
        return _AGGREGATES.get(found[1], found[1]) + _ALONG[found[2]]
    if found := re.fullmatch(r"T(?:Read|Write) (.+)", operator):
        return found[1]
    if found := re.match(r"P(Read|Write)", operator):
        return found[1].lower()
    return re.sub(r"^[a-z]{1,2}\((.+)\)$", r"\1", operator).lower()
