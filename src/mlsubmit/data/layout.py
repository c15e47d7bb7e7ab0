"""Where the table is in a delimited file: delimiter, title lines, header and columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from mlsubmit.data import numbers
from mlsubmit.data.request import Request
from mlsubmit.errors import did_you_mean
from mlsubmit.options import limits

if TYPE_CHECKING:
    from _csv import Reader

Row = tuple[int, list[str]]  # the line on which it ends, and its cells

_DELIMITERS = "\t;|, "  # on a tie the first wins: commas and spaces also occur inside numbers
_MOST_TITLES = 50
_MOST_COLUMNS = 200  # that are looked at to find the header
# In a file of one column, nothing else tells a name from a first value that went wrong.
_BAD_VALUE = re.compile(r"[$€£]?[+-]?\d|#[A-Z/0]+[!?]|.*\s\d+[.,]\d")


class Layout(NamedTuple):
    delimiter: str
    above: int  # lines before the first row of data
    width: int  # cells in a row
    columns: list[int]  # the cells that are wanted
    names: list[str] | None  # of those cells
    unused: list[int]  # nameless edge cells, which must stay empty


def split(lines: Iterable[str], delimiter: str) -> "Reader":
    if delimiter == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def refuse_long_cell(error: csv.Error, request: Request, line: int) -> None:
    if "field limit" in str(error):
        raise request.error(f"a cell has more than {limits.CELL.amount}", limits.CELL.hint, line)


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def find(lines: list[str], request: Request) -> Layout:
    """The layout of a file that starts with `lines`."""
    skip, delimiter = request.settings.skip or 0, request.settings.delimiter
    if excel := re.fullmatch(r'"?sep=(.)"?\s*', lines[0] if lines else ""):
        skip, delimiter = max(skip, 1), delimiter or excel[1]
    delimiter = delimiter or _delimiter(lines, skip, request)
    rows = list(_rows(lines, skip, delimiter))
    header, data = _Sample(rows, request).divide() if rows else (None, [])
    if not data:
        try:
            list(split(lines[skip:], delimiter))
        except csv.Error as error:
            refuse_long_cell(error, request, 0)
        raise request.error("there are no rows of data", "check the step that made the file")
    width = len((header or data[0])[1])
    names = [name.strip() for name in header[1]] if header else None
    unused = _unused(names, data, request)
    columns = sorted(set(range(width)) - set(unused))
    if request.settings.columns:
        columns, unused = _chosen(names, width, request), []
    elif names and not names[columns[0]] and len(columns) > 1 and all(names[1:2]):
        columns = _without_row_labels(columns, data, request)
    # A row can span lines, and a row of bare delimiters below the header may be data.
    before = [line for line, cells in rows if line < data[0][0]]
    above = max(before, default=skip)
    return Layout(delimiter, above, width, columns, names and [names[i] for i in columns], unused)


def _rows(lines: list[str], skip: int, delimiter: str) -> Iterator[Row]:
    reader = split(lines[skip:], delimiter)
    try:
        yield from ((skip + reader.line_num, cells) for cells in reader if not is_blank(cells))
    except csv.Error:
        return  # reported with its line when the whole file is read


def _delimiter(lines: list[str], skip: int, request: Request) -> str:
    """The delimiter that gives the most rows of one width, and then the most numbers."""
    scores: dict[str, tuple[bool, bool, float]] = {}
    for candidate in _DELIMITERS:
        rows = [cells for _, cells in islice(_rows(lines, skip, candidate), 2 * _MOST_TITLES)]
        body = rows[len(rows) // 2 :]
        if not any(len(cells) > 1 for cells in body):
            continue
        cells = [cell for row in body for cell in row[:20]]
        numeric = sum(bool(numbers.marks(c)) or numbers.is_missing(c) for c in cells) / len(cells)
        even = Counter(map(len, body)).most_common(1)[0]
        regular = even[0] > 1 and even[1] > len(body) / 2
        if candidate == " " and (numeric < 1 or _is_one_column(body)):
            continue
        if regular or candidate == "," or numeric == 1:
            scores[candidate] = (regular, numeric == 1, numeric)
    best = max(scores, key=scores.__getitem__, default=",")
    if best == "," and _has_decimal_commas(list(_rows(lines, skip, ";")), request):
        return ";"
    return best


def _is_one_column(rows: list[list[str]]) -> bool:
    """Whether the spaces may only group thousands, as in 1 234,5."""
    grouped = all(numbers.marks(" ".join(cells)) for cells in rows)
    return grouped and any(len(cells) == 1 or "," in cells[-1] for cells in rows)


def _has_decimal_commas(rows: list[Row], request: Request) -> bool:
    """Whether this is one column with decimal commas, which has no semicolon to show it."""
    if not rows or request.settings.decimal == "." or any(len(cells) > 1 for _, cells in rows):
        return False
    if rows[-1][1][0].count(",") > 1:
        return False
    cells = [(line, row[0].strip()) for line, row in rows]
    first = next((i for i, (_, cell) in enumerate(cells) if "," in numbers.marks(cell)), None)
    values = [(n, cell) for n, cell in cells[first:] if not numbers.is_missing(cell)]
    if first is None or not all("," in numbers.marks(cell) for _, cell in values):
        return False
    if not any("," in cell for _, cell in values) or (first and "," in cells[first - 1][1]):
        return False
    if request.settings.decimal:
        return True
    two_columns, one = request.option("delimiter=comma"), request.option("decimal=comma")
    padded = next(((n, cell) for n, cell in values if re.search(",0[0-9]", cell)), None)
    if first and not padded:
        request.warn(f"read as one column with decimal commas ({one}), not as two ({two_columns})")
    if not first and padded:
        message = f"{padded[1]!r} may be one number or two"
        raise request.error(message, f"give {one} or {two_columns}", padded[0], 1)
    return first > 0


class _Sample:
    """The first rows of a file that are not blank."""

    def __init__(self, rows: list[Row], request: Request) -> None:
        self.rows = rows
        self.request = request
        widths = Counter(len(cells) for _, cells in reversed(rows[len(rows) // 2 :]))
        self.width = widths.most_common(1)[0][0]

    def divide(self) -> tuple[Row | None, list[Row]]:
        """The header, if there is one, and the rows of data."""
        settings, rows = self.request.settings, self.rows
        start = 0 if settings.skip is not None else self._titles()
        first, rest = rows[start], rows[start + 1 :]
        lost = [line for line, cells in rows[:start] if _filled(cells) == self.width]
        if lost:
            option = self.request.option("skip=N")
            self.request.warn(f"line {lost[-1]} was skipped as a title; {option} sets the start")
        has_header = self._is_header(first, rest) if settings.header is None else settings.header
        return (first, rest) if has_header else (None, rows[start:])

    def _count(self, cells: list[str]) -> tuple[int, int]:
        """How many cells are numbers, and how many are text."""
        na = self.request.settings.na
        filled = [cell for cell in cells if not numbers.is_missing(cell) and cell.strip() not in na]
        numeric = sum(bool(numbers.marks(cell)) for cell in filled)
        return numeric, len(filled) - numeric

    def _titles(self) -> int:
        """How many rows stand above the table."""
        head = [cells for _, cells in self.rows[:_MOST_TITLES]]
        counts = [self._count(cells[:_MOST_COLUMNS]) for cells in head]
        typical = max(_filled(cells) for _, cells in self.rows[len(self.rows) // 2 :][:50])
        text_in_data = min(text for _, text in counts[len(counts) // 2 :])
        data = next((i for i, (n, text) in enumerate(counts) if n and text <= text_in_data), 0)

        def is_title(i: int) -> bool:
            narrow = len(head[i]) != self.width or _filled(head[i]) <= max(1, typical // 2)
            indexed = len(head[i]) == self.width == 2 and not head[i][0].strip()  # pandas' Series
            return counts[i][1] > 0 and narrow and typical > 1 and not indexed

        names = [
            i
            for i in range(data)
            if not counts[i][0] and counts[i][1] > (1 if typical > 1 else 0) and not is_title(i)
        ]
        if self.width == 1:
            names = [i for i in names if not _BAD_VALUE.match(head[i][0].strip())]
        if names and not (text_in_data and counts[names[0]][1] == text_in_data):
            # Text columns hide a row of text in the data, so there the first candidate counts.
            return names[0] if text_in_data or self.request.kind == "frame" else names[-1]
        start = next((i for i in range(len(head)) if not is_title(i)), 0)
        if start and _filled(head[start - 1]) > 1 and self._is_data(head[start]):
            return start - 1  # a header or a row of the wrong width, which is reported later
        if start and len(head[start - 1]) == self.width > 2 and counts[start - 1][0]:
            return start - 1
        return start

    def _is_data(self, cells: list[str]) -> bool:
        return self._count(cells)[0] > 0 and not _is_counting(cells)

    def _is_header(self, first: Row, rest: list[Row]) -> bool:
        line, cells = first
        below = [row for _, row in rest[:100]]
        numeric, text = self._count(cells)
        frame = self.request.kind == "frame"
        expected = self.request.wants_header
        if len(cells) > 1 and not cells[0].strip() and _is_counting(cells[1:]) and _labelled(rest):
            return True  # pandas' names for the columns of an array, after its index
        # Text above a column of numbers is what tells a header from a row.
        texts = [i for i, cell in enumerate(cells) if self._count([cell])[1]][:_MOST_COLUMNS]
        columns = {i: self._count([row[i] for row in below if i < len(row)]) for i in texts}
        odd = [i for i, (n, t) in columns.items() if n > t or (not frame and not t)]
        if text and not numeric and (odd or not frame):
            if len(cells) > 1 or not _BAD_VALUE.match(cells[0].strip()):
                return True
        elif not odd and (numeric or not text):
            if not (expected or _looks_like_names(cells, below)):
                return False
        elif frame and expected is not None:
            return expected
        elif not numeric:
            option = self.request.option("header=yes or no")
            self.request.warn(f"every column is text; line {line} was taken as names ({option})")
            return True
        column = odd[0] if odd else 0
        hint = f"give {self.request.option('header=yes')} or {self.request.option('header=no')}"
        message = f"{cells[column].strip()!r} may be a column name or a value"
        raise self.request.error(message, hint, line, column + 1)


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_counting(cells: list[str]) -> bool:
    """Whether the cells count up from 0, as pandas names columns, or are years in a row."""
    first = cells[0].strip()
    start = int(first) if re.fullmatch("0|(19|20)[0-9][0-9]", first) else None
    return start is not None and all(c.strip() == str(start + i) for i, c in enumerate(cells))


def _looks_like_names(cells: list[str], below: list[list[str]]) -> bool:
    fractions = all(not cell.strip().isdigit() for row in below for cell in row)
    return len(cells) > 2 and len(below) > 1 and fractions and _is_counting(cells)


def _labelled(data: list[Row]) -> bool:
    labels = [cells[0].strip() for _, cells in data]
    return any(labels == [str(start + i) for i in range(len(labels))] for start in (0, 1))


def _unused(names: list[str] | None, data: list[Row], request: Request) -> list[int]:
    """Columns at the edges with no name and no value, as a trailing delimiter makes them."""
    rows = [cells for _, cells in data] + ([names] if names else [])
    used = {i for cells in rows for i, cell in enumerate(cells) if cell.strip()}
    unused = [*range(min(used)), *range(max(used) + 1, max(map(len, rows)))]
    if unused and not names and not request.settings.columns:
        option = request.option("columns=1-")
        request.warn(f"column {unused[0] + 1} is empty and was left out; {option} keeps it")
    return unused


def _without_row_labels(columns: list[int], data: list[Row], request: Request) -> list[int]:
    """pandas and R save row labels as a first column with no name."""
    drop, keep = request.option("columns=2-"), request.option("columns=1-")
    if request.kind == "frame":
        return columns
    if not _labelled(data):
        message = "the first column has no name, so it may hold row labels"
        raise request.error(message, f"{drop} leaves it out and {keep} keeps it", data[0][0], 1)
    request.warn(f"column 1 only numbers the rows and was left out; {keep} keeps it")
    return columns[1:]


def _chosen(names: list[str] | None, width: int, request: Request) -> list[int]:
    chosen: list[int] = []
    for item in request.settings.columns or ():
        span = re.fullmatch(r"([0-9]{1,9})(-([0-9]{0,9}))?", item)
        first = int(span[1]) if span else 0
        last = int(span[3] or width) if span and span[2] else first
        if 1 <= first <= last <= width:
            chosen += range(first - 1, last)
        elif names and item in names:
            chosen.append(names.index(item))
        else:
            hint = did_you_mean(item, names or ()) or f"the columns are numbered 1 to {width}"
            raise request.error(f"there is no column {item!r}", hint)
    return chosen
