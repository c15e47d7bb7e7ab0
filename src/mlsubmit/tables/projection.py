"""Which of a table's columns `--columns`, `--drop` and `--keep` mean."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from mlsubmit.errors import did_you_mean
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.options import Item
from mlsubmit.tables.spelling import Rule
from mlsubmit.tables.table import TEXT, Projection, Table
from mlsubmit.tables.table_spec import Rules

_SPAN = re.compile(r"([0-9]{1,9})(-([0-9]{0,9}))?")


def chosen(table: Table, context: ReadContext) -> Sequence[int]:
    wanted, unwanted = context.selection
    dropped = set(find(table, unwanted, context))
    columns: Sequence[int]
    if wanted:
        columns = [column for column in find(table, wanted, context) if column not in dropped]
    else:
        dropped |= {c for c in table.spare.keys() - dropped if _is_left_out(table, c, context)}
        # A range where that will do, since a sparse matrix may have too many columns to list.
        columns = range(table.width - len(dropped))
        if dropped and min(dropped) < len(columns):
            columns = [column for column in range(table.width) if column not in dropped]
    if not columns:
        raise context.error("no column is left", "drop fewer columns")
    return columns


def _is_left_out(table: Table, column: int, context: ReadContext) -> bool:
    spare = table.spare[column]
    if spare.in_frames and context.kind == "frame":
        return False
    drop, keep = context.flag("drop", column + 1), context.flag("columns", "1-")
    if not spare.is_certain:
        raise context.error(str(spare.reason), f"{drop} leaves it out and {keep} keeps it")
    if spare.reason:
        context.warn(f"{spare.reason} and was left out; {keep} keeps it")
    return True


def find(table: Table, items: Sequence[Item], context: ReadContext) -> list[int]:
    if not items:
        return []
    places = {alias: [column] for alias, column in table.aliases.items()}
    for column, name in enumerate(table.names or ()):
        places.setdefault(name or table.name(column), []).append(column)
    if table.names and table.names[0].startswith("#"):  # numpy's savetxt comments its header out
        places.setdefault(table.names[0].lstrip("# "), [0])
    found: list[int] = []
    for item in items:
        named = places.get(item.text) or _default(item.text, table)
        numbered = range(0) if item.quoted else _numbered(item.text, table.width)
        if not (named or numbered):
            named = places.get(only_alike(item.text, places) or "", [])
        if numbered and named and list(numbered) != named:
            context.warn(
                f"{item.text} was taken as a position; for the column of that name, "
                f"write it in double quotes: '\"{item.text}\"'"
            )
        elif not numbered and len(named) > 1:
            hint = (
                f"give the number of the one that you mean: {', '.join(str(c + 1) for c in named)}"
            )
            raise context.error(f"{len(named)} columns are named {item.text!r}", hint)
        elif not (numbered or named):
            raise context.error(f"there is no column {item.text!r}", _nearest(item.text, table))
        found += numbered or named[:1]
    return found


def only_alike(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that differs from it only in case and outer spaces."""
    found = {each for each in names if each.strip().casefold() == name.strip().casefold()}
    return found.pop() if len(found) == 1 else None


def _numbered(text: str, width: int) -> range:
    span = _SPAN.fullmatch(text)
    first = int(span[1]) if span else 0
    last = int(span[3] or width) if span and span[2] else first
    return range(first - 1, last) if 1 <= first <= last <= width else range(0)


def _default(text: str, table: Table) -> list[int]:
    """The column that a name such as C2 means in a table without names."""
    is_default = not table.names and re.fullmatch("C[0-9]+", text)
    return list(_numbered(text[1:], table.width)) if is_default else []


def _nearest(text: str, table: Table) -> str:
    numbers = f"numbered 1 to {table.width}"
    if not table.names:
        return did_you_mean(text, table.aliases) or f"the columns have no names, and are {numbers}"
    some = ", ".join(table.names[:12]) + (", ..." if table.width > 12 else "")
    return did_you_mean(text, table.names) or f"the columns are {some}, {numbers}"


def project(table: Table, columns: Sequence[int], context: ReadContext) -> Projection:
    places = np.array(columns, np.intp)
    if table.spec.rules is None:
        rules = Rules([Rule()], np.zeros(len(places), np.intp))
    else:
        rules = _as_wanted(table.spec.rules.select(places), context, is_saved=bool(table.encoding))
    is_text = np.array([rule.type != "number" for rule in rules.distinct])[rules.numbers]
    seen = is_text.astype(np.uint8) * np.uint8(TEXT)
    return Projection(context, places, lambda index: table.name(columns[index]), seen, rules)


def _as_wanted(rules: Rules, context: ReadContext, is_saved: bool) -> Rules:
    """The rules for one input: numbers for a matrix, and text where schema= says so."""
    if context.kind != "frame":
        return rules._replace(distinct=[rule._replace(type="number") for rule in rules.distinct])
    numbers = np.full_like(rules.numbers, len(rules.distinct)) if is_saved else rules.numbers.copy()
    for index, name in enumerate(context.declared_types(len(numbers))):
        if name.strip().lower() == "string":
            numbers[index] = len(rules.distinct)
    return Rules([*rules.distinct, Rule("text")], numbers)
