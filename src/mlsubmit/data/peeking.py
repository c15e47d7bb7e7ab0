"""How a table would be read, from its first rows."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mlsubmit.data import buffers, opening, picking
from mlsubmit.data.choices import Choices
from mlsubmit.data.frames import schema_of
from mlsubmit.data.inputs import Input, reading_of
from mlsubmit.data.numbers import MISSING
from mlsubmit.data.reading import Reading, Watcher
from mlsubmit.data.sinks import pick_of
from mlsubmit.data.table import GAP, Table, ahead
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
    types, rows = _first_rows(table, [c for c in columns if c not in stated], reading)
    found = [
        {"name": table.name(column), "type": types.get(column) or stated[column]}
        for column in columns
    ]
    return {"format": table.format, "rows": rows, "columns": found, "guesses": table.guesses}


def _first_rows(
    table: Table, columns: list[int], reading: Reading
) -> tuple[dict[int, str], int | None]:
    """The types of these columns, and the number of rows if that is known."""
    if not columns:
        return {}, table.stated_rows()
    pick, typed = (
        pick_of(table, columns, reading),
        pick_of(table, columns, replace(reading, kind="frame")),
    )
    rows, is_whole, forms = 0, True, dict[int, set[str]]()
    with closing(ahead(table.batches(sorted(set(columns))))) as batches:
        for batch in batches:
            if rows * len(columns) > _CELLS:
                is_whole = False
                break
            if not pick.is_frame:
                batch.cells(pick)
                typed.decimal = pick.decimal
            cells = batch.cells(typed)
            typed.seen[np.isnan(cells.numbers).any(axis=0)] |= GAP
            for index, texts in cells.texts.items():
                forms.setdefault(index, set()).update(_forms(texts))
            rows += len(batch)
    if not rows:
        raise reading.no_rows()
    if typed.decimal == "," and not reading.settings.decimal:
        table.guesses.append("The decimal mark is the comma.")
    names = [_TYPES[kind] for kind in schema_of(typed.seen, gaps_as_null=True)]
    for index, found in forms.items():
        names[index] = next((form for form in ("text", *_DATES) if form in found), "text")
    is_counted = is_whole and not table.is_cut
    return dict(zip(columns, names, strict=True)), rows if is_counted else table.stated_rows()


def _forms(texts: Any) -> list[str]:
    """Which of text, timestamp and date there are, apart from the words for a gap."""
    import pyarrow.compute as pc

    texts = texts.filter(pc.invert(pc.is_in(pc.ascii_lower(texts), buffers.texts(MISSING))))
    counts = {
        name: pc.match_substring_regex(texts, form).true_count for name, form in _DATES.items()
    }
    counts["text"] = len(texts) - texts.null_count - sum(counts.values())
    return [name for name, count in counts.items() if count]


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
