"""Rows of a delimited file as numbers and text: the decimal mark, the types and the refusals."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc

from mlsubmit.data import buffers, numbers, parsing
from mlsubmit.data.buffers import Flags
from mlsubmit.data.grid import Grid, Indices
from mlsubmit.data.table import DOUBLE, EXACT_INTEGERS, INTEGER, TEXT, WORD, Cells, Doubles, Pick
from mlsubmit.errors import UsageError

if TYPE_CHECKING:
    from mlsubmit.data.delimited import Delimited

_DECIMAL_EVIDENCE = 10_000  # cells
_TRIAL_ROWS = 100


class TextBatch:
    def __init__(self, table: "Delimited", rows: Grid) -> None:
        self.table = table
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, row: int, column: int) -> str:
        return f"line {self.rows.lines[row]}, column {column + 1}"

    def key(self, column: int) -> Any:
        self.table.columnwise.note([column], as_numbers=False)
        return _without_gaps(_picked(self.rows, np.array([column])), ())

    def _takes_plain_numbers(self, pick: Pick) -> bool:
        """Not where a number such as -999 stands for a gap."""
        if pick.is_frame or any(map(numbers.marks, self.table.reading.settings.na)):
            return False
        return pick.decimal == "." or (pick.decimal is None and b"." not in self.rows.source)

    def cells(self, pick: Pick) -> Cells:
        plain = self.rows.plain_numbers(pick.columns) if self._takes_plain_numbers(pick) else None
        if plain is not None:
            return Cells(plain, {})
        found = self._from_text(pick)
        self.table.columnwise.note(pick.columns, as_numbers=self._takes_plain_numbers(pick))
        return found

    def _from_text(self, pick: Pick) -> Cells:
        cells, shape = _picked(self.rows, pick.columns), (len(self), len(pick.columns))
        if pick.is_frame:
            return self._typed(cells, pick)
        found = self._parse(cells, pick, None)
        if found.bad.any():
            raise self._refusal(cells, found.bad.reshape(shape), pick)
        values = found.values
        if max(np.fmax.reduce(values), -np.fmin.reduce(values)) >= EXACT_INTEGERS:
            _warn_of_rounding(cells, values, pick)
        if fill := pick.reading.read.get("default"):  # from the script or the sidecar
            with pick.reading.decoding("numbers", "give a number for default="):
                values = np.where(np.diff(buffers.spans(cells)[0]), values, float(fill))
        return Cells(values.reshape(shape), {})

    def _parse(self, cells: Any, pick: Pick, skip: Flags | None) -> parsing.Parsed:
        if pick.decimal is None and _has_marks(
            cells if skip is None else buffers.only(cells, ~skip)
        ):
            pick.decimal = _decimal(self.table, pick)
        return parsing.parse(cells, pick.decimal or ".", self.table.reading.settings.na, skip)

    def _refusal(self, cells: Any, bad: Flags, pick: Pick) -> UsageError:
        cell = int(bad.argmax())
        row, index = divmod(cell, len(pick.columns))
        reading, text = pick.reading, cells[cell].as_py()
        if numbers.marks(text):
            message = f"{text[:40]!r} does not use the decimal mark {pick.decimal!r} as others do"
            hint = f"correct the cell, or give {reading.option('decimal=point or comma')}"
        else:
            named = f" (column {pick.name(index)!r})" if self.table.names else ""
            message = f"{text[:40]!r} is not a number{named}"
            texts = [i for i in np.flatnonzero(bad.mean(axis=0) > 0.5).tolist() if i != index]
            hint = (
                f"{pick.drop(index, *texts)} leaves out the text, {reading.option('na=WORD')} "
                f"makes a word a missing value and {reading.option('footer=N')} drops last rows; "
                f'a script takes text with read(${reading.name}, data_type="frame")'
            )
        return reading.error(message, hint, self.rows.lines[row], pick.columns[index] + 1)

    def _typed(self, cells: Any, pick: Pick) -> Cells:
        rows, width, na = len(self), len(pick.columns), self.table.reading.settings.na
        if self.table.encoding:
            pick.seen |= TEXT
        elif not (pick.seen & ~np.uint8(TEXT)).any():
            # Before the decimal mark is looked for, since text has points and commas too.
            trial = cells[: _TRIAL_ROWS * width]
            point, comma = (parsing.parse(trial, mark, na) for mark in ".,")
            values = np.fmax(point.values, comma.values)
            self._note_text(trial, point.bad & comma.bad, values, pick)
        is_text = pick.seen & TEXT > 0
        found = self._parse(cells, pick, np.tile(is_text, rows) if is_text.any() else None)
        self._note_text(cells, found.bad, found.values, pick)
        values = found.values.reshape(rows, width)
        self._note_numbers(cells, values, found.word.reshape(rows, width), pick)
        worded = pick.seen & WORD > 0
        if worded.any():  # true and false beside numbers or gaps are text
            pick.seen[worded & ((pick.seen != WORD) | np.isnan(values).any(axis=0))] |= TEXT
        texts = {}
        for index in np.flatnonzero(pick.seen & TEXT).tolist():
            values = values if values.flags.writeable else values.copy()
            values[:, index] = 0
            texts[index] = _without_gaps(buffers.take(cells, np.arange(rows) * width + index), na)
        return Cells(values, texts)

    def _note_text(self, cells: Any, bad: Flags, values: Doubles, pick: Pick) -> None:
        width = len(pick.columns)
        bad = bad.reshape(-1, width)
        for index in _columns_of(bad).tolist():
            if pick.seen[index] & TEXT:
                continue
            row = int(bad[:, index].argmax())
            cell, line = cells[row * width + index].as_py(), self.rows.lines[row]
            numeric = np.count_nonzero(~np.isnan(values[index::width]))
            # A row of units or a typing error turns a whole column of numbers into text.
            if numbers.marks(cell) or pick.seen[index] or numeric > bad[:, index].sum():
                other = "point" if pick.decimal == "," else "comma"
                setting = f"decimal={other}" if numbers.marks(cell) else "na=WORD"
                pick.reading.warn(
                    f"column {pick.columns[index] + 1} is read as text because of {cell[:40]!r} "
                    f"at line {line}; {pick.reading.option(setting)} may change that"
                )
            pick.seen[index] |= TEXT
        pick.seen[_columns_of(parsing.codes(cells, values).reshape(-1, width))] |= TEXT

    def _note_numbers(self, cells: Any, values: Doubles, word: Flags, pick: Pick) -> None:
        pick.seen[_columns_of(word)] |= WORD
        open_ = np.flatnonzero(pick.seen & (TEXT | DOUBLE) == 0)
        if len(open_):
            lengths = np.diff(buffers.spans(cells)[0]).reshape(values.shape)[:, open_]
            is_number = ~np.isnan(values[:, open_]) & ~word[:, open_]
            is_whole = parsing.integers(lengths, values[:, open_])
            pick.seen[open_[(is_number & is_whole).any(axis=0)]] |= INTEGER
            pick.seen[open_[(is_number & ~is_whole).any(axis=0)]] |= DOUBLE


def _columns_of(found: Flags) -> Indices:
    return np.flatnonzero(found.any(axis=0) if found.any() else [])


def _picked(rows: Grid, columns: Indices) -> Any:
    """The cells of these columns in this order, row after row, without spaces around them."""
    if (np.diff(columns) > 0).all():
        cells = rows.pick(columns)
    else:
        distinct, order = np.unique(columns, return_inverse=True)
        places = np.arange(len(rows))[:, None] * len(distinct) + order
        cells = buffers.take(rows.pick(distinct), places.ravel())
    offsets, content = buffers.spans(cells)
    if len(content) and content.min() <= ord(" "):
        edges = (content.take(at, mode="clip") for at in (offsets[:-1], offsets[1:] - 1))
        if any(edge.min() <= ord(" ") for edge in edges):
            return pc.ascii_trim_whitespace(cells)
    return cells


def _without_gaps(cells: Any, na: tuple[str, ...]) -> Any:
    """In a column of text only an empty cell is missing: NA may be Namibia."""
    cells = pc.utf8_trim_whitespace(cells)
    return buffers.only(cells, ~buffers.among(cells, ("", *na)))


def _has_marks(cells: Any) -> bool:
    offsets, content = buffers.spans(cells)
    marks = np.flatnonzero((content == ord(".")) | (content == ord(",")))
    owners = np.searchsorted(offsets, marks[marks < offsets[-1]], side="right") - 1
    return bool(buffers.present(cells)[owners].any())


def _warn_of_rounding(cells: Any, values: Doubles, pick: Pick) -> None:
    large = np.flatnonzero(np.abs(values) >= EXACT_INTEGERS)
    large = large[buffers.matches(buffers.take(cells, large), "^[+-]?[0-9]{1,300}$")]
    for cell in large[:1000].tolist():
        if int(cells[cell].as_py()) != int(values[cell]):
            return pick.warn_rounded(cell % len(pick.columns))
    return None


def _decimal(table: "Delimited", pick: Pick) -> str:
    """The decimal mark, as shown by the first number that can be read only one way."""
    reading, delimiter = pick.reading, table.layout.delimiter
    if table.reading.settings.decimal:
        return table.reading.settings.decimal
    point, comma = (reading.option(f"decimal={mark}") for mark in ("point", "comma"))
    doubts: dict[str, tuple[str, int, int]] = {}
    for cell, line, column in islice(_marked_cells(table, pick), _DECIMAL_EVIDENCE):
        marks = numbers.marks(cell)
        if marks == "," and pick.is_frame and delimiter != ";":  # "1,2" may be a list
            if delimiter == "," and table.width > 1:
                return "."
            reading.warn(f"{cell!r} at line {line} was read as a number; {point} keeps it as text")
        if len(marks) == 1 or (marks and delimiter == "," and "." in cell):
            return marks[0]
        if marks:
            doubts.setdefault("." if "." in cell else ",", (cell, line, column))
    usual, unusual = ",." if delimiter == ";" else ".,"
    if unusual in doubts:
        cell, line, column = doubts[unusual]
        message = f"{cell!r} may have a decimal mark or a thousands separator"
        raise reading.error(message, f"give {point} or {comma}", line, column)
    if "," in doubts:
        cell, line, _ = doubts[","]
        reading.warn(
            f"{cell!r} at line {line} was read with a decimal comma; "
            f"if the comma separates thousands, give {point}"
        )
    return usual


def _marked_cells(table: "Delimited", pick: Pick) -> Iterator[tuple[str, int, int]]:
    """Reads ahead from the top of the file, which seldom takes more than its first rows."""
    columns = pick.columns[pick.seen & TEXT == 0]
    for rows in table.small_grids():
        pick.reading.tick("looking for the decimal mark")
        for part in (rows[:10], rows[10:]):
            cells = _picked(part, columns) if len(part) else buffers.texts([])
            for cell in np.flatnonzero(buffers.matches(cells, "[.,]")):
                row, index = divmod(int(cell), len(columns))
                yield cells[cell].as_py(), int(part.lines[row]), int(columns[index]) + 1
