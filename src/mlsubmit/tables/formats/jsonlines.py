"""JSON Lines: an object on each line, whose keys are the columns."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json
from pyarrow import types

from mlsubmit.tables import buffers, printing
from mlsubmit.tables.arrow import ArrowBatch, ArrowTable
from mlsubmit.tables.input_file import File, scratch_file
from mlsubmit.tables.results import Result
from mlsubmit.tables.table import Batch

_CHUNK_BYTES = 1 << 22
# Python and Spark write these, though JSON has no such words. A string is passed over.
_NOT_FINITE = re.compile(rb'"(?:[^"\\\n]|\\.)*"|NaN|Infinity')
_STAND_INS = {b"NaN": b"null", b"Infinity": repr(sys.float_info.max).encode()}


class JsonLines(ArrowTable):
    """A table of JSON objects. Parsed chunks wait in a file, since any line may add a key."""

    format = "jsonl"

    def __init__(self, file: File) -> None:
        context = self.context = file.context
        self.file = file
        self._spool = scratch_file(context)
        self._starts: list[int] = []
        self._texts: list[str] = []  # keys whose values pyarrow would take for timestamps
        fields: dict[str, Any] = {}
        line, rows = 1, 0
        with pa.OSFile(str(self._spool), "w") as out:
            for chunk in islice(file.chunks(_CHUNK_BYTES), 2 if context.head_only else None):
                table = self._parse(chunk, line)
                fields |= {field.name: field.type for field in table.schema}
                self._starts.append(out.tell())
                with pa.ipc.new_stream(out, table.schema) as writer:
                    writer.write_table(table)
                line, rows = line + chunk.count(b"\n"), rows + len(table)
                context.tick(f"{rows:,} rows")
        super().__init__(pa.schema(fields), context)
        self.is_cut = context.head_only and len(self._starts) > 1
        self.rows = None if self.is_cut else rows

    def estimated_rows(self) -> int:
        return self.file.estimated_lines()

    def _parse(self, chunk: bytes, line: int) -> Any:
        whole = arrow_json.ReadOptions(block_size=3 * len(chunk) + 1, use_threads=False)
        explicit = pa.schema(dict.fromkeys(self._texts, pa.string()))
        options = arrow_json.ParseOptions(explicit_schema=explicit)
        strict = chunk
        if b"NaN" in chunk or b"Infinity" in chunk:
            strict = _NOT_FINITE.sub(lambda found: _STAND_INS.get(found[0], found[0]), chunk)
        try:
            table = arrow_json.read_json(pa.BufferReader(strict), whole, options)
        except pa.ArrowInvalid as error:
            fault, _, row = str(error).removeprefix("JSON parse error: ").partition(" in row ")
            place = _line_of(row, chunk, line), 0
            raise self.context.refusal("not_json", place, reason=fault) from None
        with self.context.decoding("JSON Lines", self.context.template("not_json").remedy):
            table.validate(full=True)
        if dates := [field.name for field in table.schema if types.is_timestamp(field.type)]:
            self._texts += dates
            return self._parse(chunk, line).select(table.column_names)
        if b"Infinity" in chunk:
            return pa.table([*map(_with_infinities, table.columns)], names=table.column_names)
        return table

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        top = 0
        with pa.OSFile(str(self._spool)) as spool:
            for start in self._starts:
                spool.seek(start)
                for batch in pa.ipc.open_stream(spool):
                    found = dict(zip(batch.schema.names, batch.columns, strict=True))
                    names = self.names or []
                    arrays = {c: found.get(names[c], pa.nulls(len(batch))) for c in columns}
                    yield ArrowBatch(arrays, len(batch), top, self)
                    top += len(batch)


def _line_of(row: str, chunk: bytes, first: int) -> int:
    """The line of a parse error. pyarrow names the row for a wrong type, not for bad syntax."""
    filled = [(n, text) for n, text in enumerate(chunk.splitlines(), first) if text.strip()]
    if row.isdigit() and int(row) < len(filled):
        return filled[int(row)][0]
    for number, text in filled:
        try:
            json.loads(text)
        except (ValueError, RecursionError):
            return number
    return 0


def _with_infinities(column: Any) -> Any:
    if not types.is_floating(column.type):
        return column
    values = buffers.doubles(column.combine_chunks())
    is_limit = np.abs(values) == sys.float_info.max
    return buffers.from_numpy(np.where(is_limit, np.copysign(np.inf, values), values))


def write(result: Result, out: BinaryIO) -> None:
    result.warn_of_lost_encoding()
    for batch in result.batches():
        pieces: list[Any] = []
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            key = ("," if pieces else "{") + json.dumps(name, ensure_ascii=False) + ":"
            pieces += [buffers.text(key), _values(column).fill_null(buffers.text("null"))]
        lines = pc.binary_join_element_wise(*pieces, buffers.text("}"), buffers.text(""))
        out.writelines(printing.ended(lines))


def _values(column: Any) -> Any:
    kind = column.type
    if types.is_floating(kind):
        values = buffers.doubles(column)
        return buffers.only(printing.spell(values, points=True), ~np.isnan(values))
    if types.is_integer(kind) or types.is_boolean(kind) or types.is_decimal(kind):
        return column.cast(pa.string())
    texts = printing.spell_column(column)
    if types.is_nested(kind):
        return texts
    for special in sorted(set(re.findall(rb'[\\"\0-\x1f]', buffers.joined(texts))), reverse=True):
        texts = pc.replace_substring(texts, special, json.dumps(special.decode())[1:-1])
    quote = buffers.text('"')
    return pc.binary_join_element_wise(quote, texts, quote, buffers.text(""))


def write_document(result: Result, out: BinaryIO) -> None:
    """Writes .json: a text as the script made it, and a table in lines as Spark does."""
    value = result.scalar() if result.kind == "scalar" and not result.is_named else None
    if isinstance(value, str):
        out.write(value.encode())
    else:
        write(result, out)
