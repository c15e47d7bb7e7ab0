"""Rows of a delimited file as numbers and text, by the rules of their columns."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mlsubmit.data import buffers, converting, diagnostics, grid, spelling
from mlsubmit.data.buffers import Flags
from mlsubmit.data.converting import Numbers
from mlsubmit.data.grid import Grid, Indices
from mlsubmit.data.table import (
    DOUBLE,
    EXACT_INTEGERS,
    INTEGER,
    LONG,
    TEXT,
    WORD,
    Cells,
    Doubles,
    Pick,
    Rules,
)
from mlsubmit.errors import UsageError

if TYPE_CHECKING:
    from mlsubmit.data.delimited import Delimited


class TextBatch:
    def __init__(self, table: "Delimited", rows: Grid) -> None:
        self.table = table
        self.rows = rows
        self._null_words = table.reading.settings.na

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, row: int, column: int) -> str:
        return f"line {self.rows.lines[row]}, column {column + 1}"

    def key(self, column: int) -> Any:
        self.table.columnwise.note([column], as_numbers=False)
        return grid.texts(self.rows.pick([column]), ())

    def _takes_plain_numbers(self, pick: Pick) -> bool:
        """Not where a number such as -999 stands for a null."""
        if pick.is_frame or any(map(spelling.decimal_marks, self._null_words)):
            return False
        marks = {spelling.conversion(rule).plain_mark for rule, _ in pick.rules.groups()}
        return marks == {"."} or (marks == {""} and b"." not in self.rows.source)

    def cells(self, pick: Pick) -> Cells:
        are_plain = self._takes_plain_numbers(pick)
        if are_plain and (plain := self.rows.plain_numbers(pick.columns)) is not None:
            return Cells(plain, {})
        self.table.columnwise.note(pick.columns, as_numbers=are_plain)
        written = _picked(self.rows, pick.columns)
        cells = grid.bare(written)
        return self._frame(written, cells, pick) if pick.is_frame else self._matrix(cells, pick)

    def _matrix(self, cells: Any, pick: Pick) -> Cells:
        found = numbers(cells, pick.rules, self._null_words)
        if found.is_invalid.any():
            raise self._refusal(cells, found.is_invalid, pick)
        values = found.values.ravel()
        if max(np.fmax.reduce(values), -np.fmin.reduce(values)) >= EXACT_INTEGERS:
            _warn_of_rounding(cells, values, pick)
        if fill := pick.reading.read.get("default"):  # from the script or the sidecar
            with pick.reading.decoding("numbers", "give a number for default="):
                values = np.where(np.diff(buffers.spans(cells)[0]), values, float(fill))
        return Cells(values.reshape(found.values.shape), {})

    def _refusal(self, cells: Any, is_invalid: Flags, pick: Pick) -> UsageError:
        row, index = divmod(int(is_invalid.argmax()), len(pick.columns))
        cell, rule = cells[row * len(pick.columns) + index].as_py(), pick.rules.of_column(index)
        _, is_refused, code = spelling.rewritten(cell, rule).partition(spelling.REFUSED)
        if not is_refused or spelling.REFUSED in cell:
            code = f"not_a_{rule.type}"
        texts = [i for i in np.flatnonzero(is_invalid.mean(axis=0) > 0.5).tolist() if i != index]
        return pick.reading.refusal(
            code,
            (self.rows.lines[row], pick.columns[index] + 1),
            cell=diagnostics.shown(cell),
            column=diagnostics.shown(pick.name(index)),
            drop=pick.drop(index, *texts),
        )

    def _frame(self, written: Any, cells: Any, pick: Pick) -> Cells:
        found = numbers(cells, pick.rules, self._null_words, skipped=pick.seen & TEXT > 0)
        self._note_text(cells, found, pick)
        if (is_ambiguous := found.is_refused & (pick.seen & TEXT == 0)).any():
            raise self._refusal(cells, is_ambiguous, pick)
        self._note_numbers(cells, found, pick)
        values = found.values if found.values.flags.writeable else found.values.copy()
        texts = {}
        for index in np.flatnonzero(pick.seen & TEXT).tolist():
            values[:, index] = 0
            texts[index] = self._texts(written, cells, index, pick)
        return Cells(values, texts)

    def _texts(self, written: Any, cells: Any, index: int, pick: Pick) -> Any:
        """In a column of text only an empty cell is null: NA may be Namibia."""
        own = buffers.take(written, np.arange(len(self)) * len(pick.columns) + index)
        is_quoted_text, trims = self.table.layout.has_bare_nulls, self.table.reading.settings.trim
        texts = grid.texts(own, self._null_words, is_quoted_text, trims)
        if (rule := pick.rules.of_column(index)).type != "date":
            return texts
        is_invalid = np.zeros((len(self), len(pick.columns)), bool)
        texts, is_invalid[:, index] = converting.dates(texts, rule)
        if is_invalid.any():
            raise self._refusal(cells, is_invalid, pick)
        return texts

    def _note_text(self, cells: Any, found: Numbers, pick: Pick) -> None:
        """One word, or one number that would lose something, turns a whole column into text."""
        width, is_text = len(pick.columns), found.is_invalid & ~found.is_refused
        for index in _columns_of(is_text).tolist():
            row = int(is_text[:, index].argmax())
            if pick.seen[index] & (INTEGER | DOUBLE) or not np.isnan(found.values[:, index]).all():
                pick.reading.notice(
                    "late_text",
                    column=diagnostics.shown(pick.name(index)),
                    cell=diagnostics.shown(cells[row * width + index].as_py()),
                    place=f"line {self.rows.lines[row]}",
                )
            pick.seen[index] = pick.seen[index] & ~np.uint8(LONG) | TEXT
        is_code, is_long = converting.codes(cells, found.values.ravel())
        codes = _columns_of(is_code.reshape(-1, width))
        pick.seen[np.setdiff1d(_columns_of(is_long.reshape(-1, width)), codes)] |= TEXT | LONG
        pick.seen[codes] |= TEXT

    def _note_numbers(self, cells: Any, found: Numbers, pick: Pick) -> None:
        values, is_boolean = found.values, found.is_boolean
        pick.seen[_columns_of(is_boolean)] |= WORD
        open_ = np.flatnonzero(pick.seen & (TEXT | DOUBLE) == 0)
        if len(open_):
            lengths = np.diff(buffers.spans(cells)[0]).reshape(values.shape)[:, open_]
            is_number = ~np.isnan(values[:, open_]) & ~is_boolean[:, open_]
            is_whole = converting.integers(lengths, values[:, open_])
            pick.seen[open_[(is_number & is_whole).any(axis=0)]] |= INTEGER
            pick.seen[open_[(is_number & ~is_whole).any(axis=0)]] |= DOUBLE
        # true and false beside numbers are text
        pick.seen[(pick.seen & WORD > 0) & (pick.seen & (INTEGER | DOUBLE) > 0)] |= TEXT


def numbers(
    cells: Any, rules: Rules, null_words: tuple[str, ...], skipped: Flags | None = None
) -> Numbers:
    """Rows by columns, of cells that come row after row. `skipped` columns come out as null."""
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
        return rows.pick(columns)
    distinct, order = np.unique(columns, return_inverse=True)
    places = np.arange(len(rows))[:, None] * len(distinct) + order
    return buffers.take(rows.pick(distinct), places.ravel())


def _warn_of_rounding(cells: Any, values: Doubles, pick: Pick) -> None:
    large = np.flatnonzero(np.abs(values) >= EXACT_INTEGERS)
    large = large[buffers.matches(buffers.take(cells, large), "^[+-]?[0-9]{1,300}$")]
    for cell in large[:1000].tolist():
        if int(cells[cell].as_py()) != int(values[cell]):
            return pick.warn_rounded(cell % len(pick.columns))
    return None
