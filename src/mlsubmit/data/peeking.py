"""How a table would be read, from its first rows."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlsubmit.data import buffers, opening, picking
from mlsubmit.data.choices import Choices
from mlsubmit.data.frames import schema_of
from mlsubmit.data.inputs import Input, reading_of
from mlsubmit.data.numbers import MISSING
from mlsubmit.data.reading import Reading, Watcher
from mlsubmit.data.sinks import pick_of
from mlsubmit.data.table import DOUBLE, GAP, TEXT, Batch, Pick, Table, ahead
from mlsubmit.errors import UsageError
from mlsubmit.host.cancel import Cancel

_CELLS = 1 << 20  # that are read at most, to the end of a batch
_MOST_COLUMNS = 1_000_000
_TYPES = {"STRING": "text", "DOUBLE": "double", "INT": "integer", "BOOLEAN": "boolean"}
_DAY = r"^\d{4}-\d\d-\d\d"
_DATES = {
    "timestamp": rf"{_DAY}[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?$",
    "date": f"{_DAY}$",
}
_NUMBERS = ("double", "integer", "boolean")
_ANY_NUMBER = r"^[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?$"
_ANY_DATE = (
    r"^(\d{1,2}[ ./-](\d{1,2}|\pL{3,9})[ ./-](\d\d){1,2}|\d{4}[./-]\d{1,2}[./-]\d{1,2}"
    r"|\pL{3,9} \d{1,2},? \d{4})([T ]\d.*)?$"
)


def peek(
    source: Any,
    origin: str | None,
    choices: Choices,
    folder: Path,
    open_table: Callable[[Any, Reading], Table] = opening.open_table,
) -> dict[str, Any]:
    """`choices` are for an input with the name "". The table is a matrix if it can be one."""

    def attempt(kind: str) -> dict[str, Any]:
        warnings: list[str] = []
        watcher = Watcher(Cancel(), warnings.append)
        reading = reading_of("", Input(source, {}, origin), choices, folder / "scratch", watcher)
        reading = replace(reading, kind=kind, head_only=True)
        with reading.explained():
            found = _look(open_table(source, reading), choices, reading)
        watcher.flush()
        said = (_sentence(each.removeprefix(f"{reading.subject}: ")) for each in warnings)
        return found | {"guesses": [*found["guesses"], *said]}

    try:
        return attempt("matrix")
    except UsageError:
        return attempt("frame")


def _look(table: Table, choices: Choices, reading: Reading) -> dict[str, Any]:
    reading = opening.check_settings(table, choices, reading)
    columns = picking.chosen(table, reading)
    if len(columns) > _MOST_COLUMNS:
        hint = f"choose some with {reading.flag('columns', '1-100')}"
        raise reading.error(
            f"it has {table.rows} rows and {len(columns)} columns, too many to list", hint
        )
    stated = dict(enumerate(table.stated_types() or ())) or table.types
    if reading.kind == "matrix" and any(stated.get(c, "double") not in _NUMBERS for c in columns):
        raise reading.error("it is no matrix", None)
    seen, rows = _first_rows(table, [c for c in columns if c not in stated], reading)
    found = [{"name": table.name(c)} | (seen.get(c) or {"type": stated[c]}) for c in columns]
    doubts = [f"Column {each['name']!r} {each['doubt']}." for each in found if "doubt" in each]
    guesses = [*table.guesses, *doubts]
    return {"format": table.format, "rows": rows, "columns": found, "guesses": guesses}


def _first_rows(
    table: Table, columns: list[int], reading: Reading
) -> tuple[dict[int, dict[str, str]], int | None]:
    """Each column's type and any doubt about it, and the number of rows if that is known."""
    if not columns:
        return {}, table.stated_rows()
    pick, typed = (
        pick_of(table, columns, reading),
        pick_of(table, columns, replace(reading, kind="frame")),
    )
    rows, is_whole, forms, doubts = 0, True, dict[int, set[str]](), dict[int, str]()
    with closing(ahead(table.batches(sorted(set(columns))))) as batches:
        for batch in batches:
            if rows * len(columns) > _CELLS:
                is_whole = False
                break
            unsettled = np.arange(len(columns))
            if not pick.is_frame:
                batch.cells(pick)
                typed.decimal = pick.decimal
                unsettled = np.flatnonzero(typed.seen & (DOUBLE | TEXT) != DOUBLE)
            for index, texts in _see_types(batch, typed, unsettled).items():
                filled = _without_gaps(texts)
                forms.setdefault(index, set()).update(_forms(filled))
                doubts[index] = doubts.get(index) or _doubt(filled)
            rows += len(batch)
    if not rows:
        raise reading.no_rows()
    if typed.decimal == "," and not reading.settings.decimal:
        table.guesses.append("The decimal mark is the comma.")
    names = [_TYPES[kind] for kind in schema_of(typed.seen, gaps_as_null=True)]
    for index, found in forms.items():
        names[index] = next((form for form in ("text", *_DATES) if form in found), "text")
    seen = {column: {"type": name} for column, name in zip(columns, names, strict=True)}
    for index in (index for index, doubt in doubts.items() if doubt):
        seen[columns[index]]["doubt"] = doubts[index]
    return seen, rows if is_whole and not table.is_cut else table.stated_rows()


def _see_types(batch: Batch, typed: Pick, indices: NDArray[np.intp]) -> dict[int, Any]:
    """Adds to `typed.seen` for some of its columns, and gives those that are text."""
    if not len(indices):
        return {}
    some = replace(typed, columns=typed.columns[indices], seen=typed.seen[indices])
    some.name = lambda index: typed.name(int(indices[index]))
    cells = batch.cells(some)
    some.seen[np.isnan(cells.numbers).any(axis=0)] |= GAP
    typed.seen[indices], typed.decimal = some.seen, some.decimal
    return {int(indices[index]): texts for index, texts in cells.texts.items()}


def _without_gaps(texts: Any) -> Any:
    import pyarrow.compute as pc

    is_gap = pc.is_in(pc.ascii_lower(texts), buffers.texts(MISSING))
    return texts.filter(pc.invert(is_gap)).drop_null()


def _doubt(texts: Any) -> str:
    """Why a column that mostly looks like numbers or dates is text all the same."""
    import pyarrow.compute as pc

    for what, alike, usable in (
        ("numbers", _ANY_NUMBER, _ANY_NUMBER),
        ("dates", _ANY_DATE, "|".join(_DATES.values())),
    ):
        if pc.match_substring_regex(texts, alike).true_count >= 0.75 * len(texts):
            odd = texts.filter(pc.invert(pc.match_substring_regex(texts, usable)))
            if len(odd):
                form = "a number" if what == "numbers" else "a date like 2025-01-31"
                return f"looks like {what}, but is text, as {odd[0].as_py()[:40]!r} is not {form}"
    return ""


def _forms(texts: Any) -> list[str]:
    """Which of text, timestamp and date there are."""
    import pyarrow.compute as pc

    counts = {
        name: pc.match_substring_regex(texts, form).true_count for name, form in _DATES.items()
    }
    counts["text"] = len(texts) - sum(counts.values())
    return [name for name, count in counts.items() if count]


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
