"""Staging a table as a frame: in binary blocks, or in the runtime's own dialect of CSV."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsubmit.tables import buffers, frameblocks, printing, sidecar
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.sidecar import STAND_INS
from mlsubmit.tables.sinks import Sink
from mlsubmit.tables.table import BOOLEAN, DOUBLE, INTEGER, NULL, TEXT, WORD, Batch, Cells, Table

_UNIT = "\x1f"  # between the cells of the driver's own CSV
_SYMBOL_START = 0xE2  # the first byte of each symbol of STAND_INS


class FrameSink(Sink):
    """Takes the types from the first batch. If a later one has others, the rest of that pass only
    gathers types, and a second pass writes."""

    def start(self, out: BinaryIO) -> None:
        super().start(out)
        self._types: list[str] = []
        self._is_stale = False
        self._breaks = 0
        encoding = self.table.encoding
        self._encoding = encoding and [encoding[column] for column in self.columns]
        for index, name in enumerate(self.context.declared_types(len(self.columns))):
            self.projection.seen[index] |= TEXT * (name.strip().lower() == "string")

    def add(self, batch: Batch) -> None:
        cells = batch.cells(self.projection)
        self.projection.seen[np.isnan(cells.numbers).any(axis=0)] |= NULL
        types = schema_of(self.projection.seen, self.form.missing_as_null)
        is_text = np.array(types) == "STRING"
        if is_text.sum() > len(cells.texts):
            self.projection.seen[is_text] |= TEXT
            cells = batch.cells(self.projection)
        if not self._types:
            self._types = types
            self._begin()
        self._is_stale |= types != self._types
        if not self._is_stale:
            self.count_nulls(batch, cells)
            self._write(Cells(cells.numbers, {i: self._escaped(t) for i, t in cells.texts.items()}))
        self.rows += len(batch)

    def finish(self) -> sidecar.Sidecar | None:
        if self._is_stale:
            return None
        self.warn_of_nulls()
        types, has_nulls = self._types, self.projection.seen & (NULL | TEXT) == NULL
        if self.form.missing_as_null and self.form.format == "csv":  # where only a text can be null
            types = np.where(has_nulls, "STRING", types).tolist()
        if self.form.missing_as_null and self.form.package.endswith("sysml") and has_nulls.any():
            self.context.warn(
                "SystemML counts a missing value among numbers as 0 in a mean and in as.matrix"
            )
        if self._breaks:
            self.context.notice("line_breaks", count=self._breaks)
        fields = {"data_type": "frame", "format": self.form.format, "schema": ",".join(types)}
        dialect = {"header": self._has_header, "sep": self.form.separator}
        shape = {"rows": self.rows, "cols": len(self.columns)}
        given = [self.table.given_name(column) for column in self.columns]
        if given == sidecar.default_names(len(given)):
            fields |= sidecar.NAMED
        return fields | shape | (dialect if self.form.format == "csv" else {})

    @property
    def _has_header(self) -> bool:
        is_named = bool(self.table.names or self.table.aliases)
        return is_named if self.form.header is None else self.form.header

    def _begin(self) -> None:
        is_csv = self.form.format == "csv"
        names = sidecar.default_names(len(self.columns))
        if self._has_header or not is_csv:
            separator = self.form.separator if is_csv else _UNIT
            names = list(runtime_names(self.table, self.columns, self.context, separator))
        if self.form.format == "binary":
            columns = frameblocks.Columns(names, self._types, self._encoding)
            self._writer = frameblocks.Writer(self.out, columns, self.form.missing_as_null)
            return
        head = [names] if self._has_header else []
        for cells in head + (printing.encoding_lines(self._encoding) if self._encoding else []):
            self.out.write(self.form.separator.join(cells).encode(errors="replace") + b"\n")

    def _escaped(self, texts: Any) -> Any:
        """Quotes texts as in a CSV, since the runtime writes a frame's texts as they are."""
        if self._encoding:  # these are the runtime's own texts
            return texts
        content = buffers.spans(texts)[1]
        if len(content) and content.min() < ord(" "):
            self._breaks += pc.match_substring_regex(texts, "[\r\n]").true_count
        texts = printing.quoted(
            texts, rf"^[\x00- ]|[\x00- ]$|{printing.special(self.form.separator)}"
        )
        if self._breaks or content.max(initial=0) >= _SYMBOL_START:
            for character, stand_in in STAND_INS:
                texts = pc.replace_substring(texts, character, stand_in)
        return texts

    def _write(self, cells: Cells) -> None:
        if self.form.format == "csv":
            self._write_csv(cells)
        elif all(map(frameblocks.can_hold, cells.texts.values())):
            self._writer.add(cells)
        elif self.context.format:
            message = "a text is longer than the 65,535 bytes that the binary format holds"
            raise self.context.error(message, "drop format= from the script's read()")
        else:
            self.form, self._is_stale = self.form._replace(format="csv"), True

    def _write_csv(self, cells: Cells) -> None:
        columns = [
            cells.texts[index]
            if kind == "STRING"
            else _spelled(cells.numbers[:, index], kind, self.form.missing_as_null)
            for index, kind in enumerate(self._types)
        ]
        if self.form.separator.isspace() and len(columns) > 1:
            empty = np.diff(buffers.spans(columns[0].fill_null(buffers.text("")))[0]) == 0
            if empty.any():
                row = self.rows + int(empty.argmax()) + 1
                message = f"row {row} begins with an empty cell, which the runtime would drop"
                raise self.context.error(message, "drop sep= from the script's read()")
        lines = printing.side_by_side(columns, self.form.separator)
        # The runtime trims the space; without it, it trips over an empty line or a #.
        self.out.writelines(printing.ended(pc.replace_substring_regex(lines, "^(#|$)", r" \1")))


def runtime_names(
    table: Table, columns: Sequence[int], context: ReadContext, separator: str = _UNIT
) -> Iterator[str]:
    unsafe = re.compile(rf"\s*([\r\n]|{re.escape(separator)})\s*")
    for index, column in enumerate(columns):
        name = table.given_name(column)
        safe = unsafe.sub(" ", name).strip()[:10_000]
        if safe != name.strip():
            context.warn(f"the runtime cannot read the column name {name!r}; it is now {safe!r}")
        yield safe or f"C{index + 1}"


def schema_of(seen: Any, missing_as_null: bool) -> list[str]:
    """The narrowest of the runtime's types that holds all that was seen in each column."""
    kinds, has_nulls = seen & ~np.uint8(NULL), seen & NULL > 0
    choices = {
        "STRING": (kinds & TEXT > 0) | ((kinds & WORD > 0) & (kinds != WORD)),
        "DOUBLE": (kinds & DOUBLE > 0) | (kinds == 0) | (has_nulls & (not missing_as_null)),
        "INT": (kinds & INTEGER > 0) | has_nulls,
        "BOOLEAN": kinds & (BOOLEAN | WORD) > 0,
    }
    return list(np.select(list(choices.values()), list(choices), "DOUBLE").tolist())


def _spelled(values: Any, kind: str, missing_as_null: bool) -> Any:
    known = ~np.isnan(values)
    if kind == "DOUBLE":
        texts = printing.spell(values)
        return buffers.only(texts, known) if missing_as_null else texts
    whole = np.where(known, values, 0).astype(bool if kind == "BOOLEAN" else np.int64)
    return buffers.from_numpy(whole, known).cast(pa.string())
