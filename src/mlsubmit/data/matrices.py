"""Staging a delimited file as a matrix: linked when it is clean, rewritten when it is not."""

from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import BinaryIO, NamedTuple

from mlsubmit.data import numbers, sidecar
from mlsubmit.data.delimited import Table
from mlsubmit.data.layout import Row

_CHUNK_BYTES = 1 << 20
_BATCH_CELLS = 1 << 15


class Clean(NamedTuple):
    rows: int
    has_points: bool


def stage(table: Table) -> sidecar.Sidecar:
    request, shape = table.request, table.layout
    rows = _rows_if_clean(table)
    if rows:
        request.target.symlink_to(table.file.path)
        header, separator = shape.names is not None, shape.delimiter
    else:
        rows = _rewrite(table)
        header, separator = bool(request.wants_header), request.separator
    return sidecar.of_matrix("csv", rows, len(shape.columns)) | {"header": header, "sep": separator}


def scan(stream: BinaryIO, delimiter: bytes, width: int) -> Clean | None:
    """Counts the remaining lines, provided that each holds exactly `width` plain numbers."""
    rows, has_points = 0, False
    while chunk := stream.read(_CHUNK_BYTES):
        chunk += stream.readline(_CHUNK_BYTES)
        if not chunk.endswith(b"\n") and stream.read(1):
            return None
        text = chunk.translate(numbers.TO_SHAPE).replace(b"\r\n", b"\n").removesuffix(b"\n")
        lines = text.split(b"\n")
        if set(map(bytes.count, lines, repeat(delimiter))) != {width - 1}:
            return None
        shapes = set(text.replace(b"\n", delimiter).split(delimiter))
        if not all(map(numbers.is_plain, shapes)):
            return None
        rows += len(lines)
        has_points = has_points or b"." in text
    return Clean(rows, has_points)


def _rows_if_clean(table: Table) -> int:
    """The number of rows, or 0 unless the runtime would read the file correctly as it is."""
    request, shape, settings = table.request, table.layout, table.request.settings
    header = shape.names is not None
    if not (
        table.encoding == "utf-8-sig"
        and not (table.file.gzipped or settings.footer or settings.na)
        and shape.above == int(header)
        and shape.columns == list(range(shape.width))
        and shape.delimiter in ",;\t"
        and request.wants_header in (None, header)
        and ("sep" not in request.read or request.separator == shape.delimiter)
    ):
        return 0
    delimiter = shape.delimiter.encode()
    with table.file.bytes("checking") as stream:
        # The runtime counts the delimiters in the header, quoted or not.
        first = stream.readline(_CHUNK_BYTES) if header else b"\n"
        if header and (first.count(delimiter) != shape.width - 1 or b"\r" in first[:-2]):
            return 0
        clean = scan(stream, delimiter, shape.width) if first.endswith(b"\n") else None
    if not clean or (clean.has_points and table.decimal != "."):
        return 0
    return clean.rows


def _rewrite(table: Table) -> int:
    request, width = table.request, len(table.layout.columns)
    cleaner = _Cleaner(table)
    rows = 0
    with request.target.open("w", encoding="utf-8", newline="") as out:
        if request.wants_header:
            out.write(request.separator.join(sidecar.default_names(width)) + "\n")
        for batch in batches(table.rows(final=True), width):
            cells = iter(cleaner.clean(batch))
            lines = map(request.separator.join, zip(*[cells] * width, strict=True))
            out.write("\n".join(lines) + "\n")
            rows += len(batch)
    request.warn_missing(cleaner.missing, cleaner.first_missing)
    return rows


def batches(rows: Iterator[Row], width: int) -> Iterator[list[Row]]:
    size = max(1, _BATCH_CELLS // width)
    while batch := list(islice(rows, size)):
        yield batch


class _Cleaner:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.request = table.request
        self.missing = 0
        self.first_missing = ""

    def clean(self, batch: list[Row]) -> list[str]:
        """The batch's cells, row after row, as the runtime spells them."""
        given = list(chain.from_iterable(cells for _, cells in batch))
        cells, suspects = self.table.spell_plain(given)
        na = self.request.settings.na
        for index in suspects:
            row, column = divmod(index, len(batch[0][1]))
            cell, line = given[index], batch[row][0]
            if numbers.is_missing(cell) or cell.strip() in na:
                cells[index] = self._missing(cell, line, column)
            else:
                cells[index] = self.table.spell(cell, line, column)
        return cells

    def _missing(self, cell: str, line: int, column: int) -> str:
        fill = self.request.read.get("default")
        if fill and not cell.strip():  # the script or the sidecar says what an empty cell means
            return fill
        if not self.missing:
            self.first_missing = f"line {line}, column {self.table.layout.columns[column] + 1}"
        self.missing += 1
        return "NaN"
