"""Typed Arrow columns as numbers and text."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from mlsubmit.host.schema import loads
from mlsubmit.tables import buffers, scan_diagnostics
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.table import (
    BOOLEAN,
    DOUBLE,
    ENCODING_KEY,
    EXACT_INTEGERS,
    INTEGER,
    LONG,
    TEXT,
    Batch,
    Cells,
    Projection,
    Table,
    batch_rows,
)
from mlsubmit.tables.table_spec import Spare

# More significant digits than a double gives back.
_LONG_DECIMAL = r"^[^eE]*[1-9](\.?[0-9]){14,}\.?[1-9]"


class ArrowTable(Table):
    def __init__(self, schema: Any, context: ReadContext) -> None:
        super().__init__(context)
        self.schema = schema
        if not len(schema):
            raise context.error("there are no columns", "check the step that made it")
        with context.decoding("a table"):
            self.names, self.width, notes = schema.names, len(schema), schema.metadata or {}
            self.types = {i: describe(t) for i, t in enumerate(schema.types) if _is_other(t)}
            if saved := notes.get(ENCODING_KEY.encode()):
                self.take_encoding(loads(saved))
            index = json.loads(notes.get(b"pandas", "{}")).get("index_columns", ())
            for name in index:
                if name in schema.names:
                    reason = f"column {name!r} is the index of a pandas frame"
                    self.spare[schema.names.index(name)] = Spare(reason, in_frames=True)

    def sliced(self, batches: Iterable[Any], held: Sequence[int]) -> Iterator[Batch]:
        """Cuts record batches, which have the table's columns `held`, into batches of our size."""
        top, step = 0, batch_rows(len(held))
        for whole in batches:
            whole.validate(full=self.format == "arrow")  # whose offsets nothing else has checked
            for start in range(0, len(whole), step):
                part = whole.slice(start, step)
                yield ArrowBatch(dict(zip(held, part.columns, strict=True)), len(part), top, self)
                top += len(part)


class ArrowBatch:
    def __init__(self, arrays: Mapping[int, Any], rows: int, top: int, table: Table) -> None:
        self.arrays = arrays
        self.rows = rows
        self.top = top
        self.table = table

    def __len__(self) -> int:
        return self.rows

    def place(self, row: int, column: int) -> str:
        return f"row {self.top + row + 1}, column {self.table.name(column)!r}"

    def key(self, column: int) -> Any:
        return plain(self.arrays[column])

    def cells(self, projection: Projection) -> Cells:
        if not (projection.is_frame or self.top):  # to name them all at once
            self._refuse_text(projection)
        by_column, texts = np.empty((len(projection.columns), self.rows)), {}
        for index, column in enumerate(projection.columns.tolist()):
            array = plain(self.arrays[column])
            if projection.is_frame and column in self.table.in_frames:
                array = self.table.in_frames[column].slice(self.top, self.rows)
            kind = (
                TEXT
                if projection.seen[index] & TEXT
                else _convert(array, by_column[index], index, projection)
            )
            if kind & TEXT:
                by_column[index], texts[index] = 0, _text(array, index, projection)
            projection.seen[index] |= kind
        return Cells(by_column.T, texts)

    def _refuse_text(self, projection: Projection) -> None:
        arrays = enumerate(self.arrays[column] for column in projection.columns.tolist())
        found = {i: describe(plain(each).type) for i, each in arrays if each.null_count < len(each)}
        wrong = [index for index, what in found.items() if what not in ("numbers", "decimal")]
        if wrong:
            raise projection.no_numbers(wrong[0], found[wrong[0]], wrong[1:])


def plain(array: Any) -> Any:
    """The array without dictionary or other encodings that only change how it is stored."""
    if types.is_dictionary(array.type):
        return plain(array.dictionary).take(array.indices)
    if types.is_run_end_encoded(array.type):
        import pyarrow.compute as pc

        return plain(pc.run_end_decode(array))
    if types.is_large_string(array.type) or types.is_string_view(array.type):
        return array.cast(pa.string())
    return array


def _convert(array: Any, out: Any, index: int, projection: Projection) -> int:
    """Writes the numbers to `out` and returns their kind, or TEXT."""
    kind = array.type
    if array.null_count == len(array) and not (projection.is_frame and types.is_string(kind)):
        out[:] = np.nan
        return 0
    if types.is_decimal(kind):
        array = array.cast(pa.string())  # the direct cast may be off in the last bit
        if projection.is_frame and buffers.matches(array, _LONG_DECIMAL).any():
            return _passed_as_text(index, projection)
    elif not (types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind)):
        if projection.is_frame:
            return TEXT
        raise projection.no_numbers(index, describe(kind))
    out[:] = buffers.doubles(array)
    if types.is_integer(kind) or (types.is_decimal(kind) and kind.scale <= 0):
        if max(np.fmax.reduce(out), -np.fmin.reduce(out)) >= EXACT_INTEGERS:
            if projection.is_frame:
                return _passed_as_text(index, projection)
            projection.warn_rounded(index)
        return INTEGER
    return BOOLEAN if types.is_boolean(kind) else DOUBLE


def _passed_as_text(index: int, projection: Projection) -> int:
    projection.context.notice(
        "passed_as_text", column=scan_diagnostics.shown(projection.name(index))
    )
    return TEXT | LONG


def _text(array: Any, index: int, projection: Projection) -> Any:
    try:
        return as_text(array)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise projection.no_numbers(index, describe(array.type)) from None


def as_text(array: Any) -> Any:
    """Casts a column to strings. Raises for lists, structs and bytes that are no UTF-8."""
    import pyarrow.compute as pc

    if types.is_duration(array.type):
        unit, space = buffers.text(array.type.unit), buffers.text(" ")
        return pc.binary_join_element_wise(array.cast(pa.string()), unit, space)
    texts = array.cast(pa.string())
    if types.is_timestamp(array.type) or types.is_time(array.type):
        return pc.replace_substring_regex(texts, r"\.0+(\D|$)", r"\1")
    return texts


def _is_other(kind: Any) -> bool:
    return describe(kind) not in ("text", "numbers")


def describe(kind: Any) -> str:
    if types.is_dictionary(kind):
        return describe(kind.value_type)
    tests = {
        "text": (types.is_string, types.is_large_string, types.is_string_view),
        "numbers": (types.is_integer, types.is_floating, types.is_boolean, types.is_null),
        "decimal": (types.is_decimal,),
        "date": (types.is_date,),
        "timestamp": (types.is_timestamp,),
    }
    return next((name for name, each in tests.items() if any(t(kind) for t in each)), str(kind))
