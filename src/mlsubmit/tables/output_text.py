"""The runtime's text formats. Its CSV quotes nothing, so it is split rather than parsed."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from mlsubmit.tables import buffers, sidecar
from mlsubmit.tables.table import Doubles, Entries

_CHUNK_BYTES = 1 << 22
_UNIT = "\x1f"  # the separator of the driver's own CSV
_WIDER = {"int": "double", "double": "string"}


class SavedText:
    def __init__(self, saved: sidecar.Dataset) -> None:
        self._saved = saved
        self._separator = str(saved.fields.get("sep", ","))
        self.names: list[str] | None = None
        self.encoding: list[tuple[str | None, int]] | None = None
        if saved.kind == "frame":
            given = str(saved.fields.get("schema", "")).split(",") + [""] * saved.cols
            self._types = [sidecar.simple_type(kind) for kind in given[: saved.cols]]
            if saved.format == "csv":
                self._read_head()

    def _lines(self) -> Iterator[Any]:
        for part in sidecar.parts(self._saved.path):
            with xopen(part, "rb", threads=0) as stream:
                while chunk := stream.read(_CHUNK_BYTES) + stream.readline():
                    chunk = chunk if chunk.isascii() else chunk.decode(errors="replace").encode()
                    yield buffers.lines(chunk if chunk.endswith(b"\n") else chunk + b"\n")

    def _split(self, lines: Any) -> Any:
        """Splits lines into cells. A quote counts only where it encloses a whole cell."""
        if self._separator == _UNIT or not buffers.flags(pc.match_substring(lines, '"')).any():
            return pc.split_pattern(lines, self._separator)
        mark = "".join(rf"\x{{{ord(character):x}}}" for character in self._separator)
        closed = pc.binary_join_element_wise(lines, buffers.text(""), buffers.text(self._separator))
        cells = pc.replace_substring_regex(
            closed, rf'(?s)("(?:[^"]|"")*"|.*?){mark}', rf"\1{_UNIT}"
        )
        return pc.split_pattern(pc.utf8_slice_codeunits(cells, 0, -1), _UNIT)

    def _read_head(self) -> None:
        saved = self._saved
        lines = next(self._lines(), buffers.texts([]))[:3]
        head = self._split(lines).to_pylist() if len(lines) else []
        notes = {cells[0]: cells[1:] for cells in head if cells[0] in sidecar.FRAME_MARKERS}
        if len(notes) == len(sidecar.FRAME_MARKERS):
            fills, counts = (notes[marker] for marker in sidecar.FRAME_MARKERS)
            known = [None if fill in ("", "null") else fill for fill in fills]
            if len(counts) == saved.cols and (any(known) or max(map(int, counts)) > 0):
                self.encoding = list(zip(known, map(int, counts), strict=True))
        if head and sidecar.has_header(saved.fields):
            names = head[0]
            # The driver's own note, where the runtime has lost them on the way to CSV.
            if (noted := saved.path.with_name(f"{saved.path.name}.names")).exists():
                names = noted.read_text("utf-8", "replace").split(self._separator)
            is_named = sidecar.NAMED.items() <= saved.fields.items()
            if len(names) == saved.cols and (
                is_named or names != sidecar.default_names(saved.cols)
            ):
                self.names = _unquoted(buffers.texts(names)).to_pylist()

    def _cells(self) -> Iterator[Any]:
        """The cells of a CSV, row after row."""
        saved, rows = self._saved, 0
        skip = sidecar.has_header(saved.fields)
        for lines in self._lines():
            lines, skip = lines[skip:], False
            if saved.kind == "frame":
                notes = pc.or_(*(pc.starts_with(lines, mark) for mark in sidecar.FRAME_MARKERS))
                lines = lines.filter(pc.invert(notes)) if notes.true_count else lines
            if not len(lines):
                continue
            split = self._split(lines)
            is_ragged = np.diff(buffers.view(split.offsets, np.int32)) != saved.cols
            if is_ragged.any():
                row = int(is_ragged.argmax())
                fault = (
                    ": a text holds the separator or a line break" if saved.kind == "frame" else ""
                )
                raise ValueError(f"row {rows + row + 1} does not have {saved.cols} cells{fault}")
            rows += len(lines)
            if rows <= saved.rows:
                yield split.flatten()
        if rows != saved.rows:
            fault = ": a text holds a line break" if saved.kind == "frame" else ""
            raise ValueError(f"its {saved.rows} rows take {rows} lines{fault}")

    def bands(self) -> Iterator[Doubles]:
        if self._saved.kind == "frame":
            yield from (np.stack([*map(buffers.doubles, each)], axis=1) for each in self.columns())
            return
        for cells in self._cells():
            cells = pc.ascii_trim_whitespace(cells)
            is_zero = pc.equal(cells, buffers.text(""))  # as sparse=TRUE leaves it
            values = buffers.doubles(pc.if_else(is_zero, buffers.text("0"), cells))
            yield values.reshape(-1, self._saved.cols)

    def columns(self) -> Iterator[list[Any]]:
        """Of a frame. The runtime's schema can lag behind the values, as after Spark has merged
        blocks, so a column's type may widen from one batch to the next."""
        width = self._saved.cols
        for cells in self._cells() if self._saved.format == "csv" else self._frame_of_triples():
            cells = buffers.only(cells, np.diff(buffers.spans(cells)[0]) > 0)
            rows = np.arange(0, len(cells), width)
            yield [self._typed(buffers.take(cells, rows + index), index) for index in range(width)]

    def empty_columns(self) -> list[Any]:
        return [self._typed(buffers.texts([]), index) for index in range(self._saved.cols)]

    def _typed(self, cells: Any, index: int) -> Any:
        kind = self._types[index]
        if kind == "string":
            if self.encoding:  # these go back to the runtime as they are
                return cells
            for character, stand_in in reversed(sidecar.STAND_INS):
                cells = pc.replace_substring(cells, stand_in, character)
            cells = _unquoted(cells)
            return buffers.only(cells, np.diff(buffers.spans(cells)[0]) > 0)
        if kind == "boolean":
            is_true = buffers.matches(cells, r"(?i)^\s*(true|1|1\.0)\s*$")
            return buffers.from_numpy(is_true, buffers.present(cells))
        try:
            return cells.cast(pa.int64() if kind == "int" else pa.float64())
        except pa.ArrowInvalid:
            self._types[index] = _WIDER[kind]
            return self._typed(cells, index)

    def _triple_lines(self) -> Iterator[Any]:
        for lines in self._lines():
            lines = lines.filter(pc.match_substring_regex(lines, r"^\s*[^%\s]"))
            if len(lines):
                yield lines

    def market_size(self) -> tuple[int, int]:
        first = next(self._triple_lines(), buffers.texts(["0 0"]))[0].as_py()
        rows, cols = map(int, first.split()[:2])
        return rows, cols

    def triples(self) -> Iterator[Entries]:
        skip = self._saved.format == "mm"
        for lines in self._triple_lines():
            lines, skip = lines[skip:], False
            fields = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)).flatten()
            i, j, values = buffers.doubles(fields).reshape(len(lines), 3).T
            known = i != 0  # "0 0 0" stands for an empty matrix
            yield Entries(0, 0, *self._places(i[known], j[known]), values[known])

    def _places(self, i: Doubles, j: Doubles) -> tuple[Any, Any]:
        rows, cols = self._saved.rows, self._saved.cols
        if not ((i >= 1) & (i <= rows) & (j >= 1) & (j <= cols)).all():
            raise ValueError(f"a cell lies outside its {rows} x {cols}")
        return i.astype(np.int64) - 1, j.astype(np.int64) - 1

    def _frame_of_triples(self) -> Iterator[Any]:
        saved = self._saved
        lines = pa.concat_arrays(list(chain([buffers.texts([])], self._lines())))
        fields = pc.split_pattern(lines, " ", max_splits=2).flatten()
        if len(fields) != 3 * len(lines):
            raise ValueError("a text holds a line break")
        i, j, texts = (buffers.take(fields, np.arange(n, len(fields), 3)) for n in range(3))
        known = np.flatnonzero(buffers.doubles(i) > 0)  # the others hold metadata
        rows, cols = self._places(buffers.doubles(i)[known], buffers.doubles(j)[known])
        absent = [len(texts) + (kind != "string") for kind in self._types]
        chosen = np.tile(absent, (saved.rows, 1))
        chosen[rows, cols] = known
        if saved.rows:
            yield buffers.take(pa.concat_arrays([texts, buffers.texts(["", "0"])]), chosen.ravel())


def _unquoted(texts: Any) -> Any:
    is_quoted = pc.match_substring_regex(texts, r'^"([^"]|"")*"$')
    if not is_quoted.true_count:
        return texts
    bare = pc.replace_substring(pc.utf8_slice_codeunits(texts, 1, -1), '""', '"')
    return pc.if_else(is_quoted, bare, texts)
