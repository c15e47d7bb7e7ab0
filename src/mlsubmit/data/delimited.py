"""A CSV or TSV file, read as batches of rows of one width."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from mlsubmit.data import buffers, dialect, grid, layout
from mlsubmit.data.columnwise import Columnwise
from mlsubmit.data.grid import Grid
from mlsubmit.data.table import Batch, Spare, Table
from mlsubmit.data.textbatch import TextBatch
from mlsubmit.data.unpacking import File, lines_of

_SAMPLE_CHARACTERS = 1 << 18
_SAMPLE_LINES = 1000
_FEWEST_LINES = 8


class Delimited(Table):
    is_text = True

    def __init__(self, file: File) -> None:
        super().__init__(file.reading)
        self.file = file
        self.layout = shape = layout.find(self._sample(), self.reading)
        self.format = "tsv" if shape.delimiter == "\t" else "csv"
        self.width, self.names, self.encoding = shape.width, shape.names, shape.encoding
        self.columnwise = Columnwise(shape.width, shape.delimiter)
        self.reports_gaps = not shape.encoding
        for column in shape.unused:
            self.spare[column] = Spare(None if shape.names else f"column {column + 1} is empty")
        if shape.labels:
            self.spare[0] = shape.labels
        self.guesses = list(self._guesses())

    def _guesses(self) -> Iterator[str]:
        settings, shape = self.reading.settings, self.layout
        if not settings.encoding and self.file.encoding not in ("utf-8", "utf-8-sig"):
            yield f"The text is in {self.file.encoding}."
        if not settings.delimiter and shape.width > 1:
            yield f"The delimiter is {dialect.NAMES.get(shape.delimiter, shape.delimiter)}."
        if settings.header is None:
            yield (
                f"Line {shape.header_line} has the names." if shape.names else "There is no header."
            )
        if settings.skip is None and shape.above > bool(shape.names):
            yield f"The data begins below line {shape.above}."

    def _sample(self) -> list[str]:
        settings = self.reading.settings
        with self.file.text() as stream:
            source = lines_of(stream, self.reading)
            lines = ["\n" for _ in islice(source, settings.skip or 0)]
            size = 0
            for taken, line in enumerate(source, 1):
                lines.append(line)
                size += len(line)
                if taken >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and taken >= _FEWEST_LINES):
                    return lines
        filled = [i for i, line in enumerate(lines) if line.strip(" \t\r\n,;")]
        footer = filled[-settings.footer :] if settings.footer else []
        return lines[: footer[0]] if footer else lines

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        empty_rows: list[tuple[int, int]] = []
        for each in self.grids(columns, empty_rows):
            yield TextBatch(self, each)
        if empty_rows:
            self.reading.warn(
                f"{sum(count for _, count in empty_rows)} empty row(s) skipped, the first at line "
                f"{empty_rows[0][0]}; {self.reading.option('empty_rows=keep')} reads them as "
                "missing values"
            )

    def estimated_rows(self) -> int:
        return self.file.estimated_lines() - self.layout.above

    def head_batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        return (TextBatch(self, each) for each in self.grids(columns, []))

    def grids(self, columns: Sequence[int], empty_rows: list[tuple[int, int]]) -> Iterator[Grid]:
        """Adds to `empty_rows` the first line and the number of those that a grid has lost."""
        size = grid.CHUNK_BYTES
        # A frame is written a column at a time, which only pays with some rows in each batch.
        if self.reading.kind == "frame":
            size = max(size, min(self.width * 200, 2 * size))
        return self._checked(self._split(size, self.columnwise.read), columns, empty_rows)

    def small_grids(self) -> Iterator[Grid]:
        """For a search that seldom gets past the first rows."""
        return self._checked(self._split(grid.CHUNK_BYTES // 16), self.layout.unused, [])

    def _split(self, size: int, read_columns: grid.ReadColumns | None = None) -> Iterator[Grid]:
        shape = self.layout
        chunks = self.file.chunks(size, shape.above)
        return grid.split(chunks, shape.delimiter, shape.above + 1, self.reading, read_columns)

    def _checked(
        self, grids: Iterator[Grid], columns: Sequence[int], empty_rows: list[tuple[int, int]]
    ) -> Iterator[Grid]:
        shape, reading = self.layout, self.reading
        if shape.width == 1 and not shape.encoding:
            grids = _without_blank_end(grids)
        grids = (self._without_blanks(each, empty_rows) for each in grids)
        unused = [] if reading.selection.columns else sorted(set(shape.unused) - set(columns))
        for each in _all_but_last(grids, reading.settings.footer):
            if len(each):
                self._check_widths(each, unused)
                yield each

    def _without_blanks(self, rows: Grid, empty_rows: list[tuple[int, int]]) -> Grid:
        """Drops blank lines. Those that may stand for a row of missing values are counted."""
        choice = "keep" if self.encoding else self.reading.settings.empty_rows
        filled = _is_row(rows) if self.width == 1 else rows.filled()
        if filled.all():
            return rows
        empty = ~filled & ((rows.widths > 1) | (self.width == 1))
        if empty.any() and not choice:
            empty_rows.append((int(rows.lines[empty.argmax()]), int(empty.sum())))
        return rows[filled | empty if choice == "keep" else filled]

    def _check_widths(self, rows: Grid, unused: list[int]) -> None:
        shape, reading = self.layout, self.reading
        needed = shape.needed
        uneven = rows[(rows.widths < needed) | (rows.widths > shape.width)]
        if len(uneven):
            wrong = uneven[
                np.where(uneven.widths < needed, uneven.filled(), uneven.filled(self.width))
            ]
            for line, count in zip(wrong.lines[:1], wrong.widths, strict=False):
                source = "the header has" if shape.names else "the first row has"
                message = f"the row has {count} cell(s), but {source} {needed}"
                hint = (
                    f"correct the row; for lines that are not data give {reading.option('skip=N')} "
                    f"or {reading.option('footer=N')}, and for another delimiter "
                    f"{reading.option('delimiter=CHAR')}"
                )
                raise reading.error(message, hint, line, min(count, needed) + 1)
        for stray in np.flatnonzero(grid.has_text(rows.pick(unused)))[:1] if unused else ():
            row, column = divmod(stray, len(unused))
            hint = f"correct the row, or choose the columns with {reading.flag('columns', '1-')}"
            message = "a value in a column that began empty"
            raise reading.error(message, hint, rows.lines[row], unused[column] + 1)


def _is_row(rows: Grid) -> buffers.Flags:
    """In a single column, "" is a missing value and a blank line is none."""
    filled = rows.filled() | (rows.widths > 1)
    if not filled.all() and b'"' in rows.source:
        lines = buffers.texts(rows.source.splitlines())
        filled |= grid.has_text(lines)[rows.lines - rows.first_line]
    return filled


def _without_blank_end(grids: Iterable[Grid]) -> Iterator[Grid]:
    held: list[Grid] = []
    for rows in grids:
        filled = np.flatnonzero(_is_row(rows))
        end = int(filled[-1]) + 1 if len(filled) else 0
        if end:
            yield from (*held, rows[:end])
            held.clear()
        held.append(rows[end:])


def _all_but_last(grids: Iterable[Grid], count: int) -> Iterator[Grid]:
    held: deque[Grid] = deque()
    total = 0
    for rows in grids:
        held.append(rows)
        total += len(rows)
        while held and total - len(held[0]) >= count:
            total -= len(held[0])
            yield held.popleft()
    if held and total > count:
        yield held[0][: total - count]
