"""Decides, from a sample of a text file's cells, the rule for each of its columns."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mlsubmit.options import limits
from mlsubmit.tables import buffers, converting, grid, spelling
from mlsubmit.tables.grid import Grid
from mlsubmit.tables.options import Settings
from mlsubmit.tables.spelling import Rule
from mlsubmit.tables.table_spec import Rules

# What a cell shows. 1.234 is POINT_OR_GROUP. A SURE_COMMA, such as 1,05, cannot be a list.
_KINDS = NULL, WHOLE, POINT, COMMA, SURE_COMMA, POINT_OR_GROUP, COMMA_OR_GROUP, DATE, TEXT = range(
    9
)
_ORDERS = ("dmy", "mdy")


def first_bytes() -> int:
    """How many bytes of a file inference always reads."""
    return grid.CHUNK_BYTES // 8


def rules(
    sample: Iterable[Grid], width: int, delimiter: str, settings: Settings, wanted: Sequence[int]
) -> Rules:
    """Infers the rules. It reads on while a column is empty or a wanted one is ambiguous."""
    evidence, size = Evidence(width, delimiter, settings), 0
    for rows in sample:
        evidence.add(rows)
        size += len(rows.source)
        is_enough = size >= (grid.CHUNK_BYTES if evidence.lacks_values() else first_bytes())
        if size >= limits.SAMPLE.most or (is_enough and evidence.settles(wanted)):
            break
    return Rules.of(evidence.rules())


class Evidence:
    def __init__(self, width: int, delimiter: str, settings: Settings) -> None:
        self._width, self._settings = width, settings
        self._delimiter = delimiter if width > 1 or delimiter == ";" else "\t"
        self._counts = np.zeros((len(_KINDS), width), np.int64)
        self._units: dict[int, str] = {}
        # Of each column of dates that are not all ISO: the orders that fit every cell.
        self._orders: dict[int, set[str]] = {}

    def add(self, rows: Grid) -> None:
        cells = grid.bare(rows.cells_of(np.arange(self._width)))
        shapes = _shapes(cells).dictionary_encode()
        kinds, units = _classify(shapes.dictionary)
        which = buffers.view(shapes.indices, np.int32).reshape(-1, self._width)
        found = kinds[which]
        if self._settings.na:
            found[buffers.among(cells, self._settings.na).reshape(found.shape)] = NULL
        for kind in np.unique(kinds):
            self._counts[kind] += (found == kind).sum(axis=0)
        for unit in dict.fromkeys(units.values()):
            has_it = np.isin(which, [shape for shape, each in units.items() if each == unit])
            for column in np.flatnonzero(has_it.any(axis=0)).tolist():
                self._units.setdefault(column, unit)
        for column in np.flatnonzero(self._has_only_dates()).tolist():
            places = np.flatnonzero(found[:, column] == DATE) * self._width + column
            self._add_dates(column, buffers.take(cells, places).unique())

    def _has_only_dates(self) -> Any:
        return (self._counts[DATE] > 0) & (self._counts[DATE] == self._counts[NULL + 1 :].sum(0))

    def _add_dates(self, column: int, cells: Any) -> None:
        if buffers.matches(cells, f"{spelling.ISO_DATE}|{spelling.ISO_TIMESTAMP}").all():
            return
        fitting = {
            o for o in _ORDERS if not converting.dates(cells, Rule("date", order=o))[1].any()
        }
        if not converting.dates(cells, Rule("date"))[1].any():
            fitting.add("")  # the month has a name, or the year comes first
        self._orders[column] = self._orders.get(column, fitting) & fitting

    def lacks_values(self) -> bool:
        return not self._counts[NULL + 1 :].any(axis=0).all()

    def settles(self, columns: Sequence[int]) -> bool:
        found = self.rules()
        return not any(self._is_ambiguous(c, found[c]) for c in columns if c < self._width)

    def _is_ambiguous(self, column: int, rule: Rule) -> bool:
        if rule.type != "number":
            return rule.type == "date" and not rule.order and "" not in self._orders[column]
        if rule.decimal and rule.has_groups:
            return False
        counts = self._counts[:, column]
        return bool(counts[COMMA_OR_GROUP] or (counts[POINT_OR_GROUP] and not rule.decimal))

    def rules(self) -> list[Rule]:
        counts = self._counts
        is_text = counts[DATE:].sum(0) > counts[WHOLE:DATE].sum(0)
        in_file = {kind for kind in _KINDS if counts[kind, ~is_text].any()}
        commas = counts[COMMA] + counts[SURE_COMMA]
        own_marks = np.select([commas > counts[POINT], counts[POINT] > 0], [",", "."], "").tolist()
        facts = zip(own_marks, is_text.tolist(), (counts[POINT_OR_GROUP] > 0).tolist(), strict=True)
        found = []
        for column, (mark, has_text, has_points) in enumerate(facts):
            unit = self._units.get(column, "")
            mark = self._settings.decimal or mark
            rule = Rule(decimal=mark) if mark else self._as_in_file(in_file, unit, has_points)
            # In a comma-separated file, "1,2" is as likely a list as a number.
            may_be_list = self._delimiter == "," == rule.decimal and SURE_COMMA not in in_file
            is_told = self._settings.decimal or self._settings.default_decimal == ","
            is_list = may_be_list and commas[column] and not (unit or is_told)
            found.append(Rule("text" if has_text or is_list else "number", *rule[1:3], unit))
        has_only_dates = self._has_only_dates()
        for column in self._orders:
            if has_only_dates[column]:
                found[column] = self._date_rule(self._orders[column])
        return found

    def _as_in_file(self, in_file: set[int], unit: str, has_points: bool) -> Rule:
        """The rule for a column that does not show its decimal mark, from the other columns."""
        is_sure = SURE_COMMA in in_file or (COMMA in in_file and self._delimiter == ";")
        if self._settings.default_decimal and not in_file & {POINT, COMMA, SURE_COMMA}:
            return Rule(decimal=self._settings.default_decimal)
        if POINT in in_file:
            return Rule(decimal="" if is_sure else ".")
        if is_sure or COMMA in in_file:
            return Rule(decimal="," if is_sure or not has_points else "")
        if self._delimiter == ";":
            return Rule(decimal="")
        has_point = (self._delimiter == "," and POINT_OR_GROUP in in_file) or unit in ("$", "£")
        return Rule(has_groups=has_point)

    def _date_rule(self, orders: set[str]) -> Rule:
        told = self._settings.dates or (None if len(orders) == 1 else self._settings.default_dates)
        if told == "text" or not (told or orders):
            return Rule("text")
        if told:
            return Rule("date", order=told + "yy")
        return Rule("date", order=next(iter(orders)) if len(orders) == 1 else "")


def _shapes(cells: Any) -> Any:
    """The cells with 1 for each digit but a leading zero, so that few distinct ones are left."""
    offsets, content = buffers.spans(cells)
    is_digit = converting.is_digit(content)
    follows_digit = np.concatenate(([False], is_digit))
    follows_digit[offsets] = False
    is_kept = ~is_digit | ((content == ord("0")) & ~follows_digit[:-1])
    return buffers.strings(offsets, np.where(is_kept, content, np.uint8(ord("1"))))


def _classify(shapes: Any) -> tuple[Any, dict[int, str]]:
    """The kind of each cell, and the units of those that have one."""
    import pyarrow.compute as pc

    kinds, units = np.full(len(shapes), TEXT, np.uint8), {}
    kinds[buffers.among(pc.ascii_lower(shapes), spelling.NULL_WORDS)] = NULL
    kinds[buffers.matches(shapes, spelling.LIKE_A_DATE)] = DATE
    is_likely = buffers.matches(shapes, spelling.LIKE_A_NUMBER + r"|^[^a-zA-Z]*\p{Nd}[^a-zA-Z]*$")
    for place in np.flatnonzero(is_likely & (kinds == TEXT)).tolist():
        shape = shapes[place].as_py()
        if marks := spelling.decimal_marks(shape):
            kinds[place] = _kind_of_number(shape, marks)
            if unit := spelling.unit_of(shape):
                units[place] = unit
    return kinds, units


def _kind_of_number(shape: str, marks: str) -> int:
    if marks == ",":
        return SURE_COMMA if re.search(r",0[0-9]|\.", shape) else COMMA
    if marks == ".":
        return POINT
    return POINT_OR_GROUP if "." in shape else COMMA_OR_GROUP if "," in shape else WHOLE
