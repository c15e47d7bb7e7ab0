"""A CSV or TSV file, read as batches of rows of one width."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from mlsubmit.data import buffers, diagnostics, dialect, grid, inference, layout, spelling
from mlsubmit.data.columnwise import Columnwise
from mlsubmit.data.grid import Grid
from mlsubmit.data.table import Batch, Rules, Spare, Table
from mlsubmit.data.textbatch import TextBatch, numbers
from mlsubmit.data.unpacking import File, lines_of

_SAMPLE_CHARACTERS = 1 << 18
_SAMPLE_LINES = 1000
_FEWEST_LINES = 8


class Delimited(Table):
    is_text = True

    def __init__(self, file: File) -> None:
        super().__init__(file.reading)
        self.file = file
        self.layout = shape = layout.find(self._first_lines(), self.reading)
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

    def _first_lines(self) -> list[str]:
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

    def infer(self, wanted: Sequence[int]) -> None:
        self.find_totals()
        self.rules = self.rules_from(self.sample(), wanted)

    def sample(self) -> Iterator[Grid]:
        """The rows from the top, for inference."""
        return self._rows(self._split(grid.CHUNK_BYTES), range(self.width), [])

    def rules_from(self, sample: Iterable[Grid], wanted: Sequence[int]) -> Rules:
        settings = self.reading.settings
        return inference.rules(sample, self.width, self.layout.delimiter, settings, wanted)

    def find_totals(self) -> None:
        """Leaves out the last row of a small file, if it is marked as totals and the sums agree."""
        if self.file.size > grid.CHUNK_BYTES or not self.checks_totals:
            return
        grids = [*islice(self._filled(self._split(grid.CHUNK_BYTES), []), 2)]
        if len(grids) != 1 or len(rows := grids[0]) < 3:
            return
        above, last = rows[:-1], rows[-1:]
        is_blank = ~grid.has_text(last.pick(np.arange(self.width)))
        if not (_totals_label([rows]) or (self.names and is_blank.any())):
            return
        rules = self.rules_from([above], ())
        is_text = np.array([rule.type != "number" for rule in rules.distinct])[rules.numbers]
        values = numbers(
            grid.bare(rows.pick(np.arange(self.width))), rules, self.reading.settings.na, is_text
        ).values
        sums, totals = np.nansum(values[:-1], axis=0), values[-1]
        is_sum = np.isclose(totals, sums, rtol=1e-3, atol=0) & (sums != 0)
        is_marked = is_blank[is_text].any() and len(above) > 4 and is_sum[~np.isnan(totals)].all()
        if is_sum.any() and (_totals_label([rows]) or is_marked):
            self.layout = self.layout._replace(totals_line=int(last.lines[0]))
            self.reading.warn(
                f"line {last.lines[0]} holds the totals of the rows above and was left out; "
                f"{self.reading.option('footer=0')} keeps it"
            )

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        empty_rows: list[tuple[int, int]] = []
        latest: deque[Grid] = deque(maxlen=2)
        for rows in self._grids(columns, empty_rows):
            latest.append(rows)
            yield TextBatch(self, rows)
        self._refuse_totals(latest)
        if empty_rows:
            count, place = sum(count for _, count in empty_rows), f"line {empty_rows[0][0]}"
            self.reading.notice("empty_rows", count=count, place=place)

    @property
    def checks_totals(self) -> bool:
        is_settled = self.reading.settings.footer is not None or self.layout.totals_line
        return self.width > 1 and not (is_settled or self.encoding)

    def _refuse_totals(self, latest: Sequence[Grid]) -> None:
        if latest and self.checks_totals and (label := _totals_label(latest)):
            place = latest[-1].lines[-1], 0
            raise self.reading.refusal("totals_row", place, cell=diagnostics.shown(label))

    def estimated_rows(self) -> int:
        return self.file.estimated_lines() - self.layout.above

    def head_batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        return (TextBatch(self, each) for each in self._grids(columns, []))

    def _grids(self, columns: Sequence[int], empty_rows: list[tuple[int, int]]) -> Iterator[Grid]:
        size = grid.CHUNK_BYTES
        # A frame is written a column at a time, which only pays with some rows in each batch.
        if self.reading.kind == "frame":
            size = max(size, min(self.width * 200, 2 * size))
        return self._rows(self._split(size, self.columnwise.read), columns, empty_rows)

    def _split(self, size: int, read_columns: grid.ReadColumns | None = None) -> Iterator[Grid]:
        shape = self.layout
        chunks = self.file.chunks(size, shape.above)
        return grid.split(chunks, shape.delimiter, shape.above + 1, self.reading, read_columns)

    def _rows(
        self, grids: Iterator[Grid], columns: Sequence[int], empty_rows: list[tuple[int, int]]
    ) -> Iterator[Grid]:
        """Those of the data, with their widths checked."""
        shape, reading = self.layout, self.reading
        unused = [] if reading.selection.columns else sorted(set(shape.unused) - set(columns))
        footer = reading.settings.footer or bool(shape.totals_line)
        for each in _all_but_last(self._filled(grids, empty_rows), footer):
            if len(each):
                self._check_widths(each, unused)
                yield each

    def _filled(self, grids: Iterator[Grid], empty_rows: list[tuple[int, int]]) -> Iterator[Grid]:
        """Adds to `empty_rows` the first line and the number of those that a grid has lost."""
        choice = self.layout.empty_rows
        for rows in _without_blank_end(grids) if self.width == 1 and not self.encoding else grids:
            filled = _is_row(rows, self.width)
            empty = ~filled & ((rows.widths > 1) | (self.width == 1))
            if empty.any() and not choice:
                line = int(rows.lines[empty.argmax()])
                if self.width == 1:
                    raise self.reading.refusal("blank_line", (line, 0))
                empty_rows.append((line, int(empty.sum())))
            yield rows if filled.all() else rows[filled | empty if choice == "keep" else filled]

    def _check_widths(self, rows: Grid, unused: list[int]) -> None:
        shape, reading = self.layout, self.reading
        needed = shape.needed
        uneven = rows[(rows.widths < needed) | (rows.widths > shape.width)]
        if len(uneven):
            is_short = uneven.widths < needed
            wrong = uneven[np.where(is_short, uneven.filled(), uneven.filled(self.width))]
            if len(wrong):
                count = int(wrong.widths[0])
                place = wrong.lines[0], min(count, needed) + 1
                raise reading.refusal(
                    "ragged_row", place, count=count, first=shape.first, needed=needed
                )
        if unused and (has_value := grid.has_text(rows.pick(unused))).any():
            row, column = divmod(int(has_value.argmax()), len(unused))
            raise reading.refusal("stray_value", (rows.lines[row], unused[column] + 1))


def _totals_label(grids: Sequence[Grid]) -> str | None:
    """The word for totals with which the last row begins, unless others have such a word too."""
    last = grids[-1][-1:]
    cells = grid.bare(last.pick(np.arange(max(1, last.widths[0]))))
    column = int(grid.has_text(cells).argmax())
    label: str = cells[column].as_py() or ""
    if label.lower() not in spelling.TOTALS_LABELS or sum(map(len, grids)) < 3:
        return None
    others = (pc.utf8_lower(grid.bare(rows.pick([column]))) for rows in grids)
    count = sum(buffers.among(each, spelling.TOTALS_LABELS).sum() for each in others)
    return label if count == 1 else None


def _is_row(rows: Grid, width: int) -> buffers.Flags:
    """A line of "" and bare delimiters is a row of nulls, as `--out` writes it."""
    filled = rows.filled() | ((rows.widths > 1) & (width == 1))
    if not filled.all() and b'"' in rows.source:
        lines = buffers.texts(rows.source.splitlines())
        filled |= buffers.matches(lines, r'^\s*"\s*"[^"]*$')[rows.lines - rows.first_line]
    return filled


def _without_blank_end(grids: Iterable[Grid]) -> Iterator[Grid]:
    held: list[Grid] = []
    for rows in grids:
        filled = np.flatnonzero(_is_row(rows, 1))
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
