"""Reading what a script's write() left: CSV, triples, Matrix Market or binary blocks.

Uses no numpy, whose import would be a tenth of a small job's time.
"""

import errno
import re
import shutil
import struct
import sys
from array import array
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from mlsubmit.data import blocks, sidecar

Cell = str | int | float | bool | None

_SHOW_BREAKS = str.maketrans(sidecar.STAND_INS[1], sidecar.STAND_INS[0])
_FLOATS = ("double", "fp64", "fp32")
_INTEGERS = ("int", "int64", "int32", "uint8", "uint4")


class Written:
    """Its methods raise ValueError or NotImplementedError for data that cannot be read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # The runtime gives Matrix Market no sidecar.
        self._fields = sidecar.read(path) if sidecar.path_of(path).exists() else {"format": "mm"}
        self.kind = str(self._fields.get("data_type", "matrix"))
        self._format = str(self._fields.get("format"))
        self.rows, self.cols = (int(self._fields.get(key, 0)) for key in ("rows", "cols"))
        if self._format == "mm":
            self.rows, self.cols = map(int, next(self._triples(), "0 0 0").split()[:2])
        kinds = str(self._fields.get("schema", "")).lower().split(",")
        typed = self.cols if self.kind == "frame" else 0
        self.schema = [_simple(kind) for kind in (kinds + [""] * typed)[:typed]]

    def _lines(self) -> Iterator[str]:
        for part in sidecar.parts(self.path):
            with part.open(encoding="utf-8", errors="replace", newline="\n") as stream:
                yield from stream

    def _triples(self) -> Iterator[str]:
        return (line for line in self._lines() if line.strip() and not line.startswith("%"))

    def scalar(self) -> Cell:
        text, kind = "".join(self._lines()), _simple(str(self._fields.get("value_type")))
        return text if kind == "string" else _typed(text, kind)

    def write_doubles(self, out: BinaryIO) -> None:
        """Appends the matrix to a seekable file as native doubles, row after row."""
        start, size = out.tell(), 8 * self.rows * self.cols
        if size > shutil.disk_usage(out.name).free:
            raise OSError(errno.ENOSPC, f"no space for a dense {self.rows} x {self.cols} matrix")
        at = 0
        for cell, values in self._runs():
            if cell != at:
                out.seek(start + 8 * cell)
            out.write(values)
            at = cell + len(values)
        out.truncate(start + size)

    def _runs(self) -> Iterator[tuple[int, "array[float]"]]:
        """The number of a cell, and the values from there on. Cells in no run are zero."""
        if self.kind == "frame":
            for row, cells in enumerate(self.frame_rows()):
                yield row * self.cols, array("d", (float("nan" if c is None else c) for c in cells))
        elif self._format == "binary":
            yield from self._block_runs()
        elif self._format == "csv":
            separator = str(self._fields.get("sep", ","))
            lines = islice(self._lines(), sidecar.has_header(self._fields), None)
            for row, line in enumerate(lines):
                texts = line.rstrip("\r\n").split(separator)
                if len(texts) != self.cols or row >= self.rows:
                    raise ValueError(f"row {row + 1} does not fit its {self.rows} x {self.cols}")
                yield row * self.cols, array("d", [float(text or 0) for text in texts])
        elif self._format in ("text", "mm"):
            for line in islice(self._triples(), self._format == "mm", None):
                i, j, value = line.split()
                if i != "0":  # "0 0 0" stands for an empty matrix
                    row, col = self._inside(int(i) - 1, int(j) - 1)
                    yield row * self.cols + col, array("d", [float(value)])
        else:
            raise NotImplementedError(f"it is in the format {self._format}")

    def _block_runs(self) -> Iterator[tuple[int, "array[float]"]]:
        size = int(self._fields.get("rows_in_block", blocks.SIZE))
        for part in sidecar.parts(self.path):
            for block in blocks.read(part, size):
                for row, col, raw in blocks.runs(block, whole=block.cols == self.cols):
                    values = array("d", raw)
                    if sys.byteorder == "little":
                        values.byteswap()
                    top, left = self._inside(block.top + row, block.left + col)
                    yield top * self.cols + left, values

    def _inside(self, row: int, col: int) -> tuple[int, int]:
        if not (0 <= row < self.rows and 0 <= col < self.cols):
            raise ValueError(f"cell {row + 1}, {col + 1} is outside its {self.rows} x {self.cols}")
        return row, col

    def frame_names(self) -> list[str] | None:
        if self._format != "csv" or not sidecar.has_header(self._fields):
            return None
        names = next(self._csv_rows(), [])
        # The driver's own note, where the runtime has lost them on the way to CSV.
        if (saved := self.path.with_name(f"{self.path.name}.names")).exists():
            names = _cells(saved.read_text("utf-8", "replace"), str(self._fields.get("sep")))
        is_named = len(names) == self.cols and names != sidecar.default_names(self.cols)
        return names if is_named else None

    def _csv_rows(self) -> Iterator[list[str]]:
        separator = str(self._fields.get("sep", ","))
        for line in self._lines():
            if not line.startswith(sidecar.FRAME_MARKERS):
                yield _cells(line.removesuffix("\n"), separator)

    def frame_rows(self) -> Iterator[list[Cell]]:
        if self._format == "csv":
            rows = islice(self._csv_rows(), sidecar.has_header(self._fields), None)
        elif self._format == "text":
            rows = islice(self._frame_from_triples(), None)
        else:
            raise NotImplementedError(f"it is a frame in the format {self._format}")
        number = 0
        for number, cells in enumerate(rows, 1):
            if len(cells) != self.cols:
                raise ValueError(f"text in row {number} holds the separator or a line break")
            yield [_typed(cell, kind) for cell, kind in zip(cells, self.schema, strict=True)]
        if number != self.rows:
            raise ValueError(f"its {self.rows} rows take {number} lines: a text holds a line break")

    def _frame_from_triples(self) -> list[list[str]]:
        absent = ["" if kind == "string" else "0" for kind in self.schema]
        rows = [absent.copy() for _ in range(self.rows)]
        for line in self._lines():
            i, j, text = line.removesuffix("\n").split(" ", 2)
            if int(i) > 0:  # the others hold metadata
                quoted = len(text) > 1 and text[0] == text[-1] == '"'
                row, col = self._inside(int(i) - 1, int(j) - 1)
                rows[row][col] = text[1:-1].replace('""', '"') if quoted else text
        return rows


def npy_header(rows: int, cols: int) -> bytes:
    order = "<" if sys.byteorder == "little" else ">"
    text = f"{{'descr': '{order}f8', 'fortran_order': False, 'shape': ({rows}, {cols}), }}"
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", 118) + text.ljust(117).encode() + b"\n"


def _cells(line: str, separator: str) -> list[str]:
    """The runtime quotes nothing, so a quote counts only where it encloses a whole cell."""
    if '"' not in line:
        return line.split(separator)
    mark = re.escape(separator)
    found = re.findall(rf'(?s)(?:"([^"]*(?:""[^"]*)*)"|(.*?)){mark}', line + separator)
    return [quoted.replace('""', '"') or plain for quoted, plain in found]


def _simple(value_type: str) -> str:
    if value_type in _FLOATS or value_type in _INTEGERS:
        return "double" if value_type in _FLOATS else "int"
    return "boolean" if value_type == "boolean" else "string"


def _typed(text: str, kind: str) -> Cell:
    if not text or kind == "string":
        return text.translate(_SHOW_BREAKS) or None
    if kind == "boolean":
        return text.strip().lower() in ("true", "1", "1.0")
    # The runtime's schema can lag behind the values, as after Spark has merged blocks.
    for convert in (int, float) if kind == "int" else (float,):
        try:
            return convert(text)
        except ValueError:
            continue
    return text
