"""How a table would be read, from its first rows."""

import os
import tempfile
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mlsubmit.data import opening, selection
from mlsubmit.data.choices import Choices
from mlsubmit.data.frames import schema_of
from mlsubmit.data.inputs import Input, reading_of
from mlsubmit.data.reading import Reading, Watcher
from mlsubmit.data.sinks import pick_of
from mlsubmit.data.table import GAP, Table, ahead
from mlsubmit.errors import UsageError
from mlsubmit.host.cancel import Cancel

_CELLS = 1 << 20  # that are read at most, to the end of a batch
_MOST_COLUMNS = 1_000_000
_TYPES = {"STRING": "text", "DOUBLE": "double", "INT": "integer", "BOOLEAN": "boolean"}


@dataclass(frozen=True)
class Column:
    name: str
    type: str


@dataclass(frozen=True)
class Peek:
    """`rows` is None if counting them would read everything; types are those of the first rows."""

    format: str
    rows: int | None
    columns: list[Column]
    guesses: list[str]


def peek(source: Any, choices: Choices, origin: str | None = None) -> Peek:
    """`choices` are for an input with the name ""."""
    given = Input(source, {}, origin)
    source = str(Path(source).absolute()) if isinstance(source, str | os.PathLike) else source
    with tempfile.TemporaryDirectory(prefix="mlsubmit-peek-") as folder:

        def attempt(kind: str) -> Peek:
            warnings: list[str] = []
            reading = reading_of(
                "", given, choices, Path(folder, "x"), Watcher(Cancel(), warnings.append)
            )
            with reading.explained():
                found = _look(source, choices, replace(reading, kind=kind, head_only=True))
            said = (_sentence(each.removeprefix(f"{reading.subject}: ")) for each in warnings)
            return replace(found, guesses=[*found.guesses, *said])

        try:
            return attempt("matrix")
        except UsageError:
            return attempt("frame")


def _look(source: Any, choices: Choices, reading: Reading) -> Peek:
    table = opening.open_table(source, reading)
    reading = opening.check_settings(table, choices, reading)
    columns = selection.chosen(table, reading)
    if len(columns) > _MOST_COLUMNS:
        hint = f"choose some with {reading.flag('columns', '1-100')}"
        raise reading.error(
            f"it has {table.rows} rows and {len(columns)} columns, too many to list", hint
        )
    known = [column for column in columns if column not in table.types]
    if reading.kind == "matrix" and len(known) < len(columns):
        raise reading.error("it is no matrix", None)
    types, rows = _first_rows(table, known, reading)
    found = [
        Column(table.name(column), types.get(column) or table.types[column]) for column in columns
    ]
    return Peek(table.format, rows, found, table.guesses)


def _first_rows(
    table: Table, columns: list[int], reading: Reading
) -> tuple[dict[int, str], int | None]:
    """The types of these columns, and the number of rows if that is known."""
    if not columns:
        return {}, table.rows
    pick, typed = (
        pick_of(table, columns, reading),
        pick_of(table, columns, replace(reading, kind="frame")),
    )
    rows, is_whole = 0, True
    with closing(ahead(table.batches(sorted(set(columns))))) as batches:
        for batch in batches:
            if rows * len(columns) > _CELLS:
                is_whole = False
                break
            if not pick.is_frame:
                batch.cells(pick)
                typed.decimal = pick.decimal
            typed.seen[np.isnan(batch.cells(typed).numbers).any(axis=0)] |= GAP
            rows += len(batch)
    if not rows:
        raise reading.no_rows()
    if typed.decimal == "," and not reading.settings.decimal:
        table.guesses.append("The decimal mark is the comma.")
    names = [_TYPES[kind] for kind in schema_of(typed.seen, True, True)]
    return dict(zip(columns, names, strict=True)), rows if is_whole else table.rows


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
