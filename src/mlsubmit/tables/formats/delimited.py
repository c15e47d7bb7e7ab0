"""A CSV or TSV file as batches of numbers and text, by the rules of its columns."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow.compute as pc

from mlsubmit.errors import UsageError
from mlsubmit.tables import (
    buffers,
    converting,
    dialect,
    grid,
    inference,
    scan_diagnostics,
    spelling,
)
from mlsubmit.tables.buffers import Flags
from mlsubmit.tables.converting import Numbers
from mlsubmit.tables.grid import Columnwise, Grid, Indices
from mlsubmit.tables.input_file import File, lines_of
from mlsubmit.tables.table import (
    DOUBLE,
    EXACT_INTEGERS,
    INTEGER,
    LONG,
    TEXT,
    WORD,
    Batch,
    Cells,
    Doubles,
    Projection,
    Table,
)
from mlsubmit.tables.table_spec import Rules, Spare, TableSpec

_SAMPLE_CHARACTERS = 1 << 18
_SAMPLE_LINES = 1000
_FEWEST_LINES = 8


class Delimited(Table):
    is_text = True

    def __init__(self, file: File) -> None:
        super().__init__(file.context)
        self.file = file
        self.dialect = shape = dialect.find(self._first_lines(), self.context)
        self.format = "tsv" if shape.delimiter == "\t" else "csv"
        self.width, self.names, self.encoding = shape.width, shape.names, shape.encoding
        self.columnwise = Columnwise(shape.width, shape.delimiter)
        self.reports_nulls = not shape.encoding
        for column in shape.unused:
            self.spare[column] = Spare(None if shape.names else f"column {column + 1} is empty")
        if shape.labels:
            self.spare[0] = shape.labels
        self.guesses = list(self._guesses())

    def _guesses(self) -> Iterator[str]:
        settings, shape = self.context.settings, self.dialect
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
        settings = self.context.settings
        with self.file.text() as stream:
            source = lines_of(stream, self.context)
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
        rules = self.rules_from(self.sample(), wanted)
        self.spec = TableSpec(self.format, self.file.encoding, self.dialect, rules)

    def sample(self) -> Iterator[Grid]:
        """The rows from the top, for inference."""
        return self._rows(self._split(inference.first_bytes()), range(self.width), [])

    def rules_from(self, sample: Iterable[Grid], wanted: Sequence[int]) -> Rules:
        settings = self.context.settings
        return inference.rules(sample, self.width, self.dialect.delimiter, settings, wanted)

    def find_totals(self) -> None:
        """Leaves out the last row of a small file, if it is marked as totals and the sums agree."""
        if self.file.size > grid.CHUNK_BYTES or not self.checks_totals:
            return
        grids = [*islice(self._filled(self._split(grid.CHUNK_BYTES), []), 2)]
        if len(grids) != 1 or len(rows := grids[0]) < 3:
            return
        cells, has_label = grid.bare(rows.cells_of(np.arange(self.width))), _totals_label([rows])
        is_filled = grid.has_text(cells).reshape(-1, self.width)
        lacks_label = is_filled[:-1].all(axis=0) & ~is_filled[-1]
        if not (has_label or (self.names and len(rows) > 5 and lacks_label.any())):
            return
        rules = self.rules_from([rows[:-1]], ())
        is_text = np.array([rule.type != "number" for rule in rules.distinct])[rules.numbers]
        values = numbers(cells, rules, self.context.settings.na, is_text).values
        above, totals = np.nan_to_num(values[:-1]), values[-1]
        is_sum = np.isclose(totals, above.sum(axis=0), rtol=1e-3, atol=0) & (totals != 0)
        is_sum &= np.count_nonzero(above, axis=0) > (1 if has_label else 4)
        is_marked = has_label or (lacks_label[is_text].any() and is_sum[~np.isnan(totals)].all())
        if is_sum.any() and is_marked:
            self.dialect = self.dialect._replace(totals_line=int(rows.lines[-1]))
            self.context.warn(
                f"line {rows.lines[-1]} holds the totals of the rows above and was left out; "
                f"{self.context.option('footer=0')} keeps it"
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
            self.context.notice("empty_rows", count=count, place=place)

    @property
    def checks_totals(self) -> bool:
        is_settled = self.context.settings.footer is not None or self.dialect.totals_line
        return self.width > 1 and not (is_settled or self.encoding)

    def _refuse_totals(self, latest: Sequence[Grid]) -> None:
        if latest and self.checks_totals and (label := _totals_label(latest)):
            place = latest[-1].lines[-1], 0
            raise self.context.refusal("totals_row", place, cell=scan_diagnostics.shown(label))

    def estimated_rows(self) -> int:
        return self.file.estimated_lines() - self.dialect.above

    def head_batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        return (TextBatch(self, each) for each in self._grids(columns, []))

    def _grids(self, columns: Sequence[int], empty_rows: list[tuple[int, int]]) -> Iterator[Grid]:
        size = grid.CHUNK_BYTES
        # A frame is written a column at a time, which only pays with some rows in each batch.
        if self.context.kind == "frame":
            size = max(size, min(self.width * 200, 2 * size))
        return self._rows(self._split(size, self.columnwise.read), columns, empty_rows)

    def _split(self, size: int, read_columns: grid.ReadColumns | None = None) -> Iterator[Grid]:
        shape = self.dialect
        # Two chunks are split the slow way before `Columnwise` has learnt from the first.
        is_long = read_columns and self.file.size > 4 * size
        chunks = self.file.chunks(size, shape.above, [size // 32 + 1] * 2 if is_long else ())
        return grid.split(chunks, shape.delimiter, shape.above + 1, self.context, read_columns)

    def _rows(
        self, grids: Iterator[Grid], columns: Sequence[int], empty_rows: list[tuple[int, int]]
    ) -> Iterator[Grid]:
        """The rows of data, without the footer and with their widths checked."""
        shape, context = self.dialect, self.context
        unused = [] if context.selection.columns else sorted(set(shape.unused) - set(columns))
        footer = context.settings.footer or bool(shape.totals_line)
        for each in _all_but_last(self._filled(grids, empty_rows), footer):
            if len(each):
                self._check_widths(each, unused)
                yield each

    def _filled(self, grids: Iterator[Grid], empty_rows: list[tuple[int, int]]) -> Iterator[Grid]:
        """Drops empty rows, and adds their first line and their number to `empty_rows`."""
        choice = self.dialect.empty_rows
        for rows in _without_blank_end(grids) if self.width == 1 and not self.encoding else grids:
            filled = _is_row(rows, self.width)
            empty = ~filled & ((rows.widths > 1) | (self.width == 1))
            if empty.any() and not choice:
                line = int(rows.lines[empty.argmax()])
                if self.width == 1:
                    raise self.context.refusal("blank_line", (line, 0))
                empty_rows.append((line, int(empty.sum())))
            yield rows if filled.all() else rows[filled | empty if choice == "keep" else filled]

    def _check_widths(self, rows: Grid, unused: list[int]) -> None:
        shape, context = self.dialect, self.context
        needed = shape.needed
        uneven = rows[(rows.widths < needed) | (rows.widths > shape.width)]
        if len(uneven):
            is_short = uneven.widths < needed
            wrong = uneven[np.where(is_short, uneven.filled(), uneven.filled(self.width))]
            if len(wrong):
                count = int(wrong.widths[0])
                place = wrong.lines[0], min(count, needed) + 1
                raise context.refusal(
                    "ragged_row", place, count=count, first=shape.first, needed=needed
                )
        if unused and (has_value := grid.has_text(rows.cells_of(unused))).any():
            row, column = divmod(int(has_value.argmax()), len(unused))
            raise context.refusal("stray_value", (rows.lines[row], unused[column] + 1))


def _totals_label(grids: Sequence[Grid]) -> str | None:
    """The word for totals with which the last row begins, unless others have such a word too."""
    last = grids[-1][-1:]
    cells = grid.bare(last.cells_of(np.arange(max(1, last.widths[0]))))
    column = int(grid.has_text(cells).argmax())
    label: str = cells[column].as_py() or ""
    if label.lower() not in spelling.TOTALS_LABELS or sum(map(len, grids)) < 3:
        return None
    others = (pc.utf8_lower(grid.bare(rows.cells_of([column]))) for rows in grids)
    count = sum(buffers.among(each, spelling.TOTALS_LABELS).sum() for each in others)
    return label if count == 1 else None


def _is_row(rows: Grid, width: int) -> buffers.Flags:
    """Flags the rows that are not blank. "" and bare delimiters are a row of nulls."""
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


class TextBatch:
    def __init__(self, table: Delimited, rows: Grid) -> None:
        self.table = table
        self.rows = rows
        self._null_words = table.context.settings.na

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, row: int, column: int) -> str:
        return f"line {self.rows.lines[row]}, column {column + 1}"

    def key(self, column: int) -> Any:
        self.table.columnwise.note([column], as_numbers=False)
        return grid.texts(self.rows.cells_of([column]), ())

    def _takes_plain_numbers(self, projection: Projection) -> bool:
        """Whether Arrow's own number parser gives what the rules and null words would."""
        if projection.is_frame or any(map(spelling.decimal_marks, self._null_words)):
            return False
        marks = {spelling.conversion(rule).plain_mark for rule, _ in projection.rules.groups()}
        return marks == {"."} or (marks == {""} and b"." not in self.rows.source)

    def cells(self, projection: Projection) -> Cells:
        are_plain = self._takes_plain_numbers(projection)
        if are_plain and (plain := self.rows.plain_numbers(projection.columns)) is not None:
            return Cells(plain, {}, is_whole=True)
        self.table.columnwise.note(projection.columns, as_numbers=are_plain)
        written = _picked(self.rows, projection.columns)
        cells = grid.bare(written)
        return (
            self._frame(written, cells, projection)
            if projection.is_frame
            else self._matrix(cells, projection)
        )

    def _matrix(self, cells: Any, projection: Projection) -> Cells:
        found = numbers(cells, projection.rules, self._null_words)
        if found.is_invalid.any():
            raise self._refusal(cells, found.is_invalid, projection)
        values = found.values.ravel()
        if max(np.fmax.reduce(values), -np.fmin.reduce(values)) >= EXACT_INTEGERS:
            _warn_of_rounding(cells, values, projection)
        if fill := projection.context.read.get("default"):  # from the script or the sidecar
            with projection.context.decoding("numbers", "give a number for default="):
                values = np.where(np.diff(buffers.spans(cells)[0]), values, float(fill))
        return Cells(values.reshape(found.values.shape), {})

    def _refusal(self, cells: Any, is_invalid: Flags, projection: Projection) -> UsageError:
        row, index = divmod(int(is_invalid.argmax()), len(projection.columns))
        cell, rule = (
            cells[row * len(projection.columns) + index].as_py(),
            projection.rules.of_column(index),
        )
        _, is_refused, code = spelling.rewritten(cell, rule).partition(spelling.REFUSED)
        if not is_refused or spelling.REFUSED in cell:
            code = f"not_a_{rule.type}"
        texts = [i for i in np.flatnonzero(is_invalid.mean(axis=0) > 0.5).tolist() if i != index]
        return projection.context.refusal(
            code,
            (self.rows.lines[row], projection.columns[index] + 1),
            cell=scan_diagnostics.shown(cell),
            column=scan_diagnostics.shown(projection.name(index)),
            drop=projection.drop(index, *texts),
        )

    def _frame(self, written: Any, cells: Any, projection: Projection) -> Cells:
        found = numbers(
            cells, projection.rules, self._null_words, skipped=projection.seen & TEXT > 0
        )
        self._note_text(cells, found, projection)
        if (is_ambiguous := found.is_refused & (projection.seen & TEXT == 0)).any():
            raise self._refusal(cells, is_ambiguous, projection)
        self._note_numbers(cells, found, projection)
        values = found.values if found.values.flags.writeable else found.values.copy()
        texts = {}
        for index in np.flatnonzero(projection.seen & TEXT).tolist():
            values[:, index] = 0
            texts[index] = self._texts(written, cells, index, projection)
        return Cells(values, texts)

    def _texts(self, written: Any, cells: Any, index: int, projection: Projection) -> Any:
        """One column as text. Only an empty cell is null there, since NA may be Namibia."""
        own = buffers.take(written, np.arange(len(self)) * len(projection.columns) + index)
        is_quoted_text, trims = self.table.dialect.has_bare_nulls, self.table.context.settings.trim
        texts = grid.texts(own, self._null_words, is_quoted_text, trims)
        if (rule := projection.rules.of_column(index)).type != "date":
            return texts
        is_invalid = np.zeros((len(self), len(projection.columns)), bool)
        texts, is_invalid[:, index] = converting.dates(texts, rule)
        if is_invalid.any():
            raise self._refusal(cells, is_invalid, projection)
        return texts

    def _note_text(self, cells: Any, found: Numbers, projection: Projection) -> None:
        """Marks a column as text if it has a word, or a number that would lose something."""
        width, is_text = len(projection.columns), found.is_invalid & ~found.is_refused
        for index in _columns_of(is_text).tolist():
            row = int(is_text[:, index].argmax())
            if (
                projection.seen[index] & (INTEGER | DOUBLE)
                or not np.isnan(found.values[:, index]).all()
            ):
                projection.context.notice(
                    "late_text",
                    column=scan_diagnostics.shown(projection.name(index)),
                    cell=scan_diagnostics.shown(cells[row * width + index].as_py()),
                    place=f"line {self.rows.lines[row]}",
                )
        is_code, is_long = converting.codes(cells, found.values.ravel())
        texts = _columns_of(is_text | is_code.reshape(-1, width))
        projection.seen[np.setdiff1d(_columns_of(is_long.reshape(-1, width)), texts)] |= TEXT | LONG
        projection.seen[texts] |= TEXT

    def _note_numbers(self, cells: Any, found: Numbers, projection: Projection) -> None:
        values, is_boolean = found.values, found.is_boolean
        projection.seen[_columns_of(is_boolean)] |= WORD
        open_ = np.flatnonzero(projection.seen & (TEXT | DOUBLE) == 0)
        if len(open_):
            lengths = np.diff(buffers.spans(cells)[0]).reshape(values.shape)[:, open_]
            is_number = ~np.isnan(values[:, open_]) & ~is_boolean[:, open_]
            is_whole = converting.integers(lengths, values[:, open_])
            projection.seen[open_[(is_number & is_whole).any(axis=0)]] |= INTEGER
            projection.seen[open_[(is_number & ~is_whole).any(axis=0)]] |= DOUBLE
        # true and false beside numbers are text
        projection.seen[
            (projection.seen & WORD > 0) & (projection.seen & (INTEGER | DOUBLE) > 0)
        ] |= TEXT


def numbers(
    cells: Any, rules: Rules, null_words: tuple[str, ...], skipped: Flags | None = None
) -> Numbers:
    """Converts cells, given row after row, by their columns' rules. `skipped` ones are null."""
    width = len(rules.numbers)
    groups = [(r, c if skipped is None else c[~skipped[c]]) for r, c in rules.groups()]
    if len(groups[0][1]) == width:
        whole = converting.numbers(cells, groups[0][0], null_words)
        return Numbers._make(each.reshape(-1, width) for each in whole)
    found = Numbers.nulls((len(cells) // width, width))
    for rule, columns in (group for group in groups if len(group[1])):
        some = buffers.take(cells, (np.arange(0, len(cells), width)[:, None] + columns).ravel())
        for table, part in zip(found, converting.numbers(some, rule, null_words), strict=True):
            table[:, columns] = part.reshape(-1, len(columns))
    return found


def _columns_of(found: Flags) -> Indices:
    return np.flatnonzero(found.any(axis=0) if found.any() else [])


def _picked(rows: Grid, columns: Indices) -> Any:
    """The cells of these columns in this order, row after row."""
    if (np.diff(columns) > 0).all():
        return rows.cells_of(columns)
    distinct, order = np.unique(columns, return_inverse=True)
    places = np.arange(len(rows))[:, None] * len(distinct) + order
    return buffers.take(rows.cells_of(distinct), places.ravel())


def _warn_of_rounding(cells: Any, values: Doubles, projection: Projection) -> None:
    large = np.flatnonzero(np.abs(values) >= EXACT_INTEGERS)
    large = large[buffers.matches(buffers.take(cells, large), "^[+-]?[0-9]{1,300}$")]
    for cell in large[:1000].tolist():
        if int(cells[cell].as_py()) != int(values[cell]):
            return projection.warn_rounded(cell % len(projection.columns))
    return None
