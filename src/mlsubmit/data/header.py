"""Telling titles, the header and the data apart in the first rows of a table."""

import re
from collections import Counter
from itertools import pairwise

from mlsubmit.data import spelling
from mlsubmit.data.dialect import Row
from mlsubmit.data.reading import Reading

_MOST_TITLES = 50
_MOST_COLUMNS = 200  # that are looked at
# Text that is more like a value gone wrong than like a name: <0.1, 12 kg, #DIV/0!.
_BAD_VALUE = re.compile(r"[<>=~≤≥≈]* ?[(+-]?[$€£¥]? ?[+-]?\.?\d|#[A-Z/0]+[!?]|.*\s\d+[.,]\d")
_UNIT = re.compile(
    r"[(\[].{1,15}[)\]]|(in )?(([%‰$€£¥]|°[CF]?|EUR|USD|GBP|CHF"
    r"|[kMGµμmcdn]?(m|g|s|l|L|W|Wh|V|A|Pa|Hz|J|N|B|mol)[23²³]?"
    r"|h|min|t|ft|sq ?ft|mi|lbs?|K|ha|ppm|psi|bar|rpm|mph|kcal|pcs|days?|years?)([/ ]|$)){1,3}"
)
_YEAR = re.compile("(19|20)[0-9][0-9]")


class Head:
    """The first rows of a file that are not blank."""

    def __init__(self, rows: list[Row], reading: Reading) -> None:
        self.rows = rows
        self.reading = reading
        self.is_frame = reading.kind == "frame"
        widths = Counter(len(cells) for _, cells in reversed(rows[len(rows) // 2 :]))
        self.width = widths.most_common(1)[0][0]

    def divide(self) -> tuple[Row | None, list[Row]]:
        """The header, if there is one, and the rows of data."""
        settings, rows = self.reading.settings, self.rows
        if commented := self._below_comments():
            return commented
        start = 0 if settings.skip is not None else self._titles()
        first, rest = rows[start], rows[start + 1 :]
        has_header = self._is_header(first, rest) if settings.header is None else settings.header
        if has_header:
            has_units = settings.skip is None and self.is_frame and self._has_units(rest)
            if has_units:
                self._warn_of_units(rest[0][0], rest[0][0])
            return self._names(start), rest[has_units:]
        if start and self._could_be_data(rows[start - 1][1]) and not self._is_set_off(start):
            line = rows[start - 1][0]
            hint = f"give {self.reading.option(f'skip={line}')} or {self.reading.option('skip=0')}"
            raise self.reading.error("this may be a title or a row of data", hint, line)
        self._warn_of_titles(start, has_header=False)
        return None, rows[start:]

    def _has_units(self, rest: list[Row]) -> bool:
        """Whether the row below the names has words above all the columns of numbers."""
        below = [cells for _, cells in rest[1:100] if len(cells) == self.width]
        if not below or len(rest[0][1]) != self.width:
            return False
        counts = (
            self._count([row[i] for row in below]) for i in range(min(self.width, _MOST_COLUMNS))
        )
        above = [
            rest[0][1][i].strip()
            for i, (numeric, text) in enumerate(counts)
            if numeric and not text
        ]
        words = {cell for cell in above if not spelling.is_null(cell)}
        if self._count(above)[0] or not self._count(above)[1] or _are_bad_values(above):
            return False
        return any(map(_UNIT.fullmatch, words)) or len(words) == len(above) > 1

    def _warn_of_units(self, first: int, last: int) -> None:
        option = self.reading.option(f"skip={last - 1}")
        lines = f"line {first}" if first == last else f"line {first} to {last}"
        self.reading.warn(
            f"{lines} was skipped as a second row of text, such as units; "
            f"{option} takes the names from line {last}"
        )

    def _is_set_off(self, count: int) -> bool:
        """Whether a blank line follows the first `count` rows."""
        return count > 0 and self.rows[count - 1][0] + 1 < self.rows[count][0]

    def _below_comments(self) -> tuple[Row | None, list[Row]] | None:
        """numpy's savetxt writes `# a b` above the numbers."""
        count = next((i for i, (_, cells) in enumerate(self.rows) if cells[0][:1] != "#"), 0)
        if not count or self.reading.settings.header is False:
            return None
        (line, last), below = self.rows[count - 1], self.rows[count][1]
        if len(last) == self.width or self._count(below)[1] or not re.match(r"#( |$)", last[0]):
            return None
        is_header = last[0] == "#" and len(last) == self.width + 1
        if not is_header and self.reading.settings.header:
            return None
        return (line, last[1:]) if is_header else None, self.rows[count:]

    def _names(self, last: int) -> Row:
        """Of full rows of text that follow each other, the first has the names: then units."""
        rows, first = self.rows, last
        while first and rows[first - 1][0] + 1 == rows[first][0]:
            cells = rows[first - 1][1]
            if len(cells) != self.width or self._count(cells[1:] or cells) != self._all_text:
                break
            first -= 1
        asked = {item.text for items in self.reading.selection for item in items}
        if asked & set(map(str.strip, rows[last][1])) - set(map(str.strip, rows[first][1])):
            first = last
        if first < last:
            if self.width == 1 and not _UNIT.fullmatch(word := rows[last][1][0].strip()):
                option = self.reading.option(f"skip={rows[last][0] - 1}")
                hint = f"give {option} if it is the name, or {self.reading.option(f'na={word}')}"
                raise self.reading.error(f"{word!r} may be a name or a value", hint, rows[last][0])
            self._warn_of_units(rows[first + 1][0], rows[last][0])
        self._warn_of_titles(first, has_header=True)
        return rows[first]

    @property
    def _all_text(self) -> tuple[int, int]:
        return 0, min(max(1, self.width - 1), _MOST_COLUMNS)

    def _warn_of_titles(self, count: int, has_header: bool) -> None:
        """Of those that could be something else."""
        lost = [
            str(line)
            for line, cells in self.rows[:count]
            if _filled(cells) == len(cells) == self.width
            or (self.is_frame and not has_header)
            or (self._could_be_data(cells) and not self._is_set_off(count))
        ]
        if lost:
            option = self.reading.option("skip=N")
            lines = f"line {lost[0]} was" if len(lost) == 1 else f"lines {', '.join(lost)} were"
            self.reading.warn(f"{lines} skipped as a title; {option} sets the start")

    def _could_be_data(self, cells: list[str]) -> bool:
        """Whether the row is as wide as the others, with its text above other text."""
        if len(cells) != self.width:
            return False
        body = [row for _, row in self.rows[len(self.rows) // 2 :][:50] if len(row) == self.width]
        texts = [i for i, cell in enumerate(cells[:_MOST_COLUMNS]) if self._count([cell])[1]]
        return _are_bad_values([cells[i] for i in texts]) or all(
            self._count([row[i] for row in body])[1] for i in texts
        )

    def _count(self, cells: list[str]) -> tuple[int, int]:
        """How many cells are numbers, and how many are text."""
        na = self.reading.settings.na
        filled = [c for c in cells[:_MOST_COLUMNS] if not (spelling.is_null(c) or c.strip() in na)]
        numeric = sum(bool(spelling.decimal_marks(cell)) for cell in filled)
        return numeric, len(filled) - numeric

    def _titles(self) -> int:
        """How many rows stand above the last row of names, or above the data."""
        head = [cells for _, cells in self.rows[:_MOST_TITLES]]
        counts = [self._count(cells) for cells in head]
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
        names = [i for i in names if not _are_bad_values(head[i])] or names[: self.width > 1]
        if names and not (text_in_data and counts[names[0]][1] == text_in_data):
            # Text columns hide a row of text in the data, so there the first candidate counts.
            return names[0] if text_in_data or self.is_frame else names[-1]
        start = next((i for i in range(len(head)) if not is_title(i)), 0)
        if start and _filled(head[start - 1]) > 1 and self._is_data(head[start]):
            return start - 1  # a header or a row of the wrong width, which is reported later
        if start and len(head[start - 1]) == self.width > 2 and counts[start - 1][0]:
            return start - 1
        return start

    def _is_data(self, cells: list[str]) -> bool:
        return self._count(cells)[0] > 0 and not (_is_counting(cells) or len(_years(cells)) > 1)

    def _is_header(self, first: Row, rest: list[Row]) -> bool:
        line, cells = first
        below = [row for _, row in rest[:100]]
        numeric, text = self._count(cells)
        expected = self.reading.wants_header
        unnamed = len(cells) > 1 and not cells[0].strip()
        if unnamed and rest and _is_counting(cells[1:]) and are_labels(rest):
            return True  # pandas' names for the columns of an array, after its index
        # Text above a column of numbers is what tells a header from a row.
        texts = [i for i, cell in enumerate(cells[:_MOST_COLUMNS]) if self._count([cell])[1]]
        columns = {i: self._count([row[i] for row in below if i < len(row)]) for i in texts}
        odd = [i for i, (n, t) in columns.items() if n > t or (not self.is_frame and not t)]
        if text and not numeric and (odd or not self.is_frame):
            if not _are_bad_values(cells):
                return True
        elif not odd and (numeric or not text):
            if expected is False or not _may_be_names(cells, below, numeric):
                if not expected:
                    return False
            elif expected or (text and len(_years(cells)) > 1):
                return True
        elif self.is_frame and expected is not None:
            return expected
        elif not numeric and not any(
            row[i] == cells[i] for row in below for i in texts if i < len(row)
        ):
            option = self.reading.option("header=no")
            self.reading.warn(
                f"every column is text; line {line} was taken as names, and {option} changes that"
            )
            return True
        column = odd[0] if odd else 0
        hint = f"give {self.reading.option('header=yes')} or {self.reading.option('header=no')}"
        message = f"{cells[column].strip()!r} may be a column name or a value"
        raise self.reading.error(message, hint, line, column + 1)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _are_bad_values(cells: list[str]) -> bool:
    filled = (cell.strip() for cell in cells[:_MOST_COLUMNS] if not spelling.is_null(cell))
    return all(map(_BAD_VALUE.match, filled))


def _years(cells: list[str]) -> list[int]:
    """The places of the cells that are years, if those run up or down."""
    places = [i for i, cell in enumerate(cells[:_MOST_COLUMNS]) if _YEAR.fullmatch(cell.strip())]
    steps = [int(cells[b]) - int(cells[a]) for a, b in pairwise(places)]
    return places if all(0 < s <= 25 for s in steps) or all(-25 <= s < 0 for s in steps) else []


def _is_counting(cells: list[str]) -> bool:
    """Whether the cells count up from 0, as pandas names columns, or are years in a row."""
    first = cells[0].strip()
    start = int(first) if first == "0" or _YEAR.fullmatch(first) else None
    return start is not None and all(c.strip() == str(start + i) for i, c in enumerate(cells))


def _are_fractions(rows: list[list[str]]) -> bool:
    return len(rows) > 1 and not any(cell.strip().isdigit() for row in rows for cell in row)


def _may_be_names(cells: list[str], below: list[list[str]], numeric: int) -> bool:
    """Years and pandas' 0, 1, 2 can be names, though nothing but their values shows it."""
    years = _years(cells)
    under = [row[i].strip() for row in below for i in years if i < len(row)]
    if len(years) == numeric > 0 and under and not any(map(_YEAR.fullmatch, under)):
        return len(years) > 1 or len(cells) == len(below[0]) == 1
    counts = bool(below) and cells not in below and cells[0].strip() == "0" and _is_counting(cells)
    return counts and (len(cells) > 1 or _are_fractions(below))


def are_labels(data: list[Row]) -> bool:
    """Whether the first column gives each row a whole number or a text of its own."""
    labels = [cells[0].strip() for _, cells in data]
    is_alike = all(map(str.isdigit, labels)) or not any(map(spelling.decimal_marks, labels))
    return is_alike and all(labels) and len(set(labels)) == len(labels)


def is_labelled(data: list[Row]) -> bool:
    """Whether the first column numbers the rows."""
    labels = [cells[0].strip() for _, cells in data]
    return any(labels == [str(start + i) for i in range(len(labels))] for start in (0, 1))
