"""How a table would be read, from its first rows."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlsubmit.errors import UsageError
from mlsubmit.host.cancel import Cancel
from mlsubmit.tables import buffers, column_stats, projection, sources, spelling
from mlsubmit.tables.context import Progress, ReadContext
from mlsubmit.tables.frames import schema_of
from mlsubmit.tables.inputs import Input, context_of
from mlsubmit.tables.options import Choices
from mlsubmit.tables.projection import project
from mlsubmit.tables.table import DOUBLE, LONG, NULL, TEXT, Batch, Projection, Table, ahead

_CELLS = 1 << 20  # that are read at most, to the end of a batch
_MOST_COLUMNS = 1_000_000
_TYPES = {"STRING": "text", "DOUBLE": "double", "INT": "integer", "BOOLEAN": "boolean"}
_DATES = {"timestamp": spelling.ISO_TIMESTAMP, "date": spelling.ISO_DATE}
_NUMBERS = ("double", "integer", "boolean")
_ANY_NUMBER = r"^[$€£¥]? ?[+-]?\d+([.,]\d+)*([eE][+-]?\d+)? ?[%€]?$"


def peek(
    source: Any,
    origin: str | None,
    choices: Choices,
    folder: Path,
    open_table: Callable[[Any, ReadContext], Table] = sources.open_table,
    *,
    only_types: bool = False,
    with_stats: bool = False,
) -> dict[str, Any]:
    """`choices` are for an input with the name "". The table is a matrix if it can be one.

    With `only_types`, an ambiguous column is not refused, since the job may not want it.
    `with_stats` reads all the rows.
    """

    def attempt(kind: str) -> dict[str, Any]:
        warnings: list[str] = []
        progress = Progress(Cancel(), warnings.append)
        context = context_of("", Input(source, {}, origin), choices, folder / "scratch", progress)
        context = replace(context, kind=kind, head_only=True)
        with context.explained():
            found = _look(open_table(source, context), choices, context, only_types)
            if with_stats:
                whole = replace(context, kind="frame", head_only=False)
                found["rows"], stats = column_stats.of_table(
                    open_table(source, whole), choices, whole
                )
                found["columns"] = [a | b for a, b in zip(found["columns"], stats, strict=True)]
        progress.flush()
        said = (_sentence(each.removeprefix(f"{context.subject}: ")) for each in warnings)
        return found | {"guesses": [*found["guesses"], *said]}

    try:
        return attempt("matrix")
    except UsageError:
        return attempt("frame")


def _look(table: Table, choices: Choices, context: ReadContext, only_types: bool) -> dict[str, Any]:
    context = sources.check_settings(table, choices, context)
    columns = projection.chosen(table, context)
    if len(columns) > _MOST_COLUMNS:
        hint = f"choose some with {context.flag('columns', '1-100')}"
        raise context.error(
            f"it has {table.rows} rows and {len(columns)} columns, too many to list", hint
        )
    stated = dict(enumerate(table.stated_types() or ())) or table.types
    if context.kind == "matrix" and any(stated.get(c, "double") not in _NUMBERS for c in columns):
        raise context.error("it is no matrix", None)
    table.infer(() if only_types else columns)
    inferred = table.spec
    if only_types:
        table.spec = inferred.settled()
    seen, rows = _first_rows(table, [c for c in columns if c not in stated], context)
    for column, each in seen.items():
        each |= inferred.describe_column(column, each["type"])
    found = [{"name": table.name(c)} | (seen.get(c) or {"type": stated[c]}) for c in columns]
    ambiguities = [f"Column {each['name']!r} {each['doubt']}." for each in found if "doubt" in each]
    guesses = [*table.guesses, *ambiguities]
    return {
        "format": table.format,
        "rows": rows,
        "dialect": table.spec.describe_dialect(),
        "columns": found,
        "guesses": guesses,
    }


def _first_rows(
    table: Table, columns: list[int], context: ReadContext
) -> tuple[dict[int, dict[str, str]], int | None]:
    """Each column's type and any ambiguity about it, and the number of rows if that is known."""
    if not columns:
        return {}, table.stated_rows()
    projection, typed = (
        project(table, columns, context),
        project(table, columns, replace(context, kind="frame")),
    )
    rows, is_whole, forms, ambiguities = 0, True, dict[int, set[str]](), dict[int, str]()
    with closing(ahead(table.batches(sorted(set(columns))))) as batches:
        for batch in batches:
            if rows * len(columns) > _CELLS:
                is_whole = False
                break
            unsettled = np.arange(len(columns))
            if not projection.is_frame:
                batch.cells(projection)
                unsettled = np.flatnonzero(typed.seen & (DOUBLE | TEXT) != DOUBLE)
            for index, texts in _see_types(batch, typed, unsettled).items():
                filled = _without_nulls(texts)
                forms.setdefault(index, set()).update(_forms(filled))
                ambiguities[index] = ambiguities.get(index) or _ambiguity(filled)
            rows += len(batch)
    if not rows:
        raise context.no_rows()
    if not context.settings.decimal and any(r.decimal == "," for r, _ in projection.rules.groups()):
        table.guesses.append("The decimal mark is the comma.")
    seen = dict(zip(columns, _described(typed, forms, ambiguities), strict=True))
    return seen, rows if is_whole and not table.is_cut else table.stated_rows()


def _described(
    typed: Projection, forms: dict[int, set[str]], ambiguities: dict[int, str]
) -> list[dict[str, str]]:
    kinds = schema_of(typed.seen & ~np.uint8(NULL), missing_as_null=True)
    columns = [{"type": _TYPES[kind]} for kind in kinds]
    for index, found in forms.items():
        if typed.seen[index] & LONG:
            columns[index]["type"] = "double" if typed.seen[index] & DOUBLE else "integer"
            continue
        columns[index]["type"] = next((form for form in ("text", *_DATES) if form in found), "text")
        if ambiguities[index]:
            columns[index]["doubt"] = ambiguities[index]
    return columns


def _see_types(batch: Batch, typed: Projection, indices: NDArray[np.intp]) -> dict[int, Any]:
    """Adds to `typed.seen` for some of its columns, and gives those that are text."""
    if not len(indices):
        return {}
    some = typed.select(indices)
    cells = batch.cells(some)
    some.seen[np.isnan(cells.numbers).any(axis=0)] |= NULL
    typed.seen[indices] = some.seen
    return {int(indices[index]): texts for index, texts in cells.texts.items()}


def _without_nulls(texts: Any) -> Any:
    import pyarrow.compute as pc

    is_null = pc.is_in(pc.ascii_lower(texts), buffers.texts(spelling.NULL_WORDS))
    return texts.filter(pc.invert(is_null)).drop_null()


def _ambiguity(texts: Any) -> str:
    """Why a column that mostly looks like numbers or dates is text all the same."""
    import pyarrow.compute as pc

    for what, alike, usable in (
        ("numbers", _ANY_NUMBER, r"^[+-]?\d+(\.\d+)*([eE][+-]?\d+)?$"),
        ("dates", spelling.LIKE_A_DATE, "|".join(_DATES.values())),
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
