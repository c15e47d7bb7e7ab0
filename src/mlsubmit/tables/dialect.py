"""Where the table is in a delimited file: its delimiter, its titles and its header.

`find` needs only the file's first lines. Where they allow two likely readings, it refuses.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from mlsubmit.options import limits
from mlsubmit.tables import sidecar, spelling
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.table_spec import Dialect, Spare

if TYPE_CHECKING:
    from _csv import Reader

Row = tuple[int, list[str]]  # the line on which it ends, and its cells

NAMES = {"\t": "tab", ";": "semicolon", "|": "'|'", ",": "comma", " ": "space"}
_ROWS = 100  # that are looked at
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


def find(lines: list[str], context: ReadContext) -> Dialect:
    skip, delimiter = context.settings.skip or 0, context.settings.delimiter
    if excel := re.fullmatch(r'"?sep=([^\w"\r\n])"?\s*', lines[0] if lines else ""):
        skip, delimiter = max(skip, 1), delimiter or excel[1]
    if saved := _saved_encoding(lines, context):
        return saved
    delimiter = delimiter or find_delimiter(lines, skip, context)
    rows = list(_rows(lines, skip, delimiter))
    is_short = _lacks_first_name(rows, lines, delimiter) and context.settings.header is not False
    if is_short:
        header: Row | None = (rows[0][0], ["", *rows[0][1]])
        data = rows[1:]
    else:
        header, data = Head(rows, context).divide() if rows else (None, [])
    if not data:
        _refuse_long_cell(lines[skip:], delimiter, context)
        raise context.no_rows()
    names = [name.strip() for name in header[1]] if header else None
    width = len(names or data[0][1])
    unused = _unused(names, data)
    has_labels = names and not names[0] and all(names[1:2]) and width - len(unused) > 1
    labels = _labels(data, is_short, context) if has_labels and 0 not in unused else None
    # A row can span lines, and a row of bare delimiters below the header may be data.
    above = max((line for line, _ in rows if line < data[0][0]), default=skip)
    found = Dialect(delimiter, above, width, names, header[0] if header else 0, unused, labels)
    mark, text = re.escape(delimiter), "".join(lines[above:])
    bare_null = rf"(?m)(^|{mark})(NA)?{mark}|(^NA|{mark}(NA)?)\r?$"
    is_double_spaced = width == 1 and {b[0] - a[0] for a, b in pairwise(rows)} == {2} and rows[2:]
    return found._replace(
        has_bare_nulls='"' in text and bool(re.search(bare_null, text)),
        empty_rows=context.settings.empty_rows or ("skip" if is_double_spaced else None),
    )


def _refuse_long_cell(lines: list[str], delimiter: str, context: ReadContext) -> None:
    try:
        list(_split(lines, delimiter))
    except csv.Error as error:
        if "field limit" in str(error):
            message = f"a cell has more than {limits.CELL.amount}"
            raise context.error(message, limits.CELL.hint) from None


def _saved_encoding(lines: list[str], context: ReadContext) -> Dialect | None:
    """The dialect of `transformencode`'s metadata, if the file has its two #Meta lines."""
    marker = sidecar.FRAME_MARKERS[0]
    at = next((i for i, line in enumerate(lines[:2]) if line.startswith(marker)), None)
    if at is None or context.kind != "frame":
        return None
    delimiter = lines[at][len(marker) :][:1].strip("\r\n") or ","
    head = list(islice(_rows(lines, 0, delimiter), at + 2))
    try:
        fills, counts = (cells[1:] for _, cells in head[at:])
        known = [None if fill in ("", "null") else fill for fill in fills]
        encoding = list(zip(known, map(_count, counts), strict=True))
        if not encoding or (at and len(head[0][1]) != len(encoding)):
            raise ValueError
    except ValueError:
        hint = "write the metadata frame again, and do not edit it"
        raise context.error("its #Meta lines are damaged", hint, at + 1) from None
    names = head[0][1] if at else None
    return Dialect(
        delimiter, head[-1][0], len(encoding), names, at, encoding=encoding, empty_rows="keep"
    )


def _count(text: str) -> int:
    if not -1 <= int(text) < 2**31:
        raise ValueError(text)
    return int(text)


def _lacks_first_name(rows: list[Row], lines: list[str], delimiter: str) -> bool:
    """Whether the header has no name above the row labels, as from R's write.table."""
    if len(rows) < 2 or any(len(cells) != len(rows[0][1]) + 1 for _, cells in rows[1:]):
        return False
    names, data = rows[0][1], rows[1:]
    if any(map(spelling.decimal_marks, names[:50])) or not any(
        cells[-1].strip() for _, cells in data
    ):
        return False
    starts = [lines[line - 1] for line, _ in rows[:2]]
    if all(line.startswith('"') for line in starts) and not starts[1].rstrip().endswith('"'):
        return True
    is_text = delimiter in " \t" and not any(spelling.decimal_marks(cells[0]) for _, cells in data)
    is_name = starts[0].startswith('"') if len(names) == 1 else not names[0].startswith("#")
    return is_name and (is_labelled(data) or is_text)


def _unused(names: list[str] | None, data: list[Row]) -> tuple[int, ...]:
    """Columns at the edges with no name and no value, as a trailing delimiter makes them."""
    rows = [cells for _, cells in data] + ([names] if names else [])
    width = len(names or rows[0])

    def is_used(column: int) -> bool:
        return any(column < len(cells) and cells[column].strip() for cells in rows)

    first = next(filter(is_used, range(width)), 0)
    last = next(filter(is_used, reversed(range(width))), width - 1)
    return (*range(first), *range(last + 1, width))


def _labels(data: list[Row], is_short: bool, context: ReadContext) -> Spare:
    """What to do with a nameless first column, in which pandas and R save row labels."""
    if is_short and context.kind == "frame":
        context.warn("the header is one name short, so column 1 was taken as row labels")
    if is_labelled(data):
        return Spare("column 1 only numbers the rows", in_frames=True)
    if is_short or are_labels(data):
        return Spare("column 1 has no name in the header, so it labels the rows", in_frames=True)
    return Spare("the first column has no name, so it may hold row labels", True, is_certain=False)


def _split(lines: Iterable[str], delimiter: str) -> "Reader":
    if delimiter == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _rows(lines: list[str], skip: int, delimiter: str) -> Iterator[Row]:
    """Splits the lines into cells, and leaves out blank rows."""
    reader = _split(lines[skip:], delimiter)
    try:
        yield from ((skip + reader.line_num, cells) for cells in reader if "".join(cells).strip())
    except csv.Error:
        return  # reported with its line when the whole file is read


def find_delimiter(lines: list[str], skip: int, context: ReadContext) -> str:
    """The delimiter that gives the most rows of one width, and then the most numbers."""
    found = {
        each: [cells for _, cells in islice(_rows(lines, skip, each), _ROWS)] for each in NAMES
    }
    scores: dict[str, tuple[bool, bool, float]] = {}
    for candidate, head in found.items():
        body = head[len(head) // 2 :]
        if not any(len(cells) > 1 for cells in body):
            continue
        numeric = _numeric_share(body)
        even = Counter(map(len, body)).most_common(1)[0]
        regular = even[0] > 1 and even[1] > len(body) / 2
        if candidate == " " and not _has_spaces(head, lines[skip:], context):
            continue
        if regular or candidate == "," or numeric == 1:
            scores[candidate] = (regular, numeric == 1, numeric)
    # On a tie the first wins: commas and spaces also occur inside numbers.
    best = max(scores, key=scores.__getitem__, default=",")
    rivals = [best] if best != "," else [each for each in "\t;|" if _is_regular(found[each])]
    if rivals and _is_regular(found[","]):
        best = _or_comma(rivals[0], found[rivals[0]], lines[skip:], context)
    elif best == ",":  # unless its commas only stand in numbers, as in 24.03.2024;1,5
        bodies = {each: found[each][len(found[each]) // 2 :] for each in "\t;|"}
        likely = (c for c, body in bodies.items() if _is_regular(body) and _explains_commas(body))
        best = next(likely, ",")
    has_names = _is_regular(found[","]) and not spelling.decimal_marks(",".join(found[","][0]))
    splits = any(len(cells) > 1 for cells in found[","])
    is_open = best == "," and not has_names
    if is_open and _has_decimal_commas(list(_rows(lines, skip, ";")), splits, context):
        return ";"
    if is_open and splits and _has_groups(found[","]):
        one, two = (context.option(setting) for setting in ("delimiter=tab", "skip=1"))
        message = f"{','.join(found[','][-1])!r} may be one number or several"
        raise context.error(message, f"give {one} for one, or {two} for several")
    return best


def _has_groups(head: list[list[str]]) -> bool:
    """Whether one name stands above lines such as 1,234.5."""
    lines = (",".join(cells) for cells in head[1:])
    return len(head[0]) == 1 and all("." in spelling.decimal_marks(line) for line in lines)


def _numeric_share(body: list[list[str]]) -> float:
    cells = [cell for row in body for cell in row[:20]]
    return sum(bool(spelling.decimal_marks(c)) or spelling.is_null(c) for c in cells) / len(cells)


def _is_regular(head: list[list[str]]) -> bool:
    return len(set(map(len, head))) == 1 and len(head[0]) > 1


def _explains_commas(body: list[list[str]]) -> bool:
    """Whether each comma stands in a number, or before a space as in prose."""
    with_commas = (cell for row in body for cell in row[:20] if re.search(",(?! )", cell))
    return all(map(spelling.decimal_marks, with_commas))


def _or_comma(other: str, head: list[list[str]], lines: list[str], context: ReadContext) -> str:
    """The file is regular with commas from its first line on. That stands, unless its commas
    all have another explanation."""
    body = head[len(head) > 1 :]
    all_numbers = _numeric_share(body) == 1
    if not _is_regular(head):
        is_title = ", " in head[0][0] or other == " "
        return other if all_numbers and is_title else ","
    if all_numbers and other != "|":
        return other
    is_explained = _explains_commas(body) or f'{other}"' in "".join(lines[:_ROWS])
    if is_explained or other == "|":
        return other if is_explained else ","
    ways = (context.option(f"delimiter={NAMES[each]}") for each in (",", other))
    message = f"commas and {NAMES[other]}s would both split it into even rows"
    raise context.error(message, "give {} or {}".format(*ways))


def _has_spaces(head: list[list[str]], lines: list[str], context: ReadContext) -> bool:
    """Whether spaces separate the cells. They also stand in text, and group thousands."""
    body = head[len(head) // 2 :]
    if _numeric_share(body) < 1:  # then only with each text in quotes, as R writes
        last = [line for line in lines[:_ROWS] if line.strip()][-len(body) :]
        bare = [re.sub(r'(?<!\S)"[^"]*"(?!\S)', "0", line).split() for line in last]
        return _is_regular(body) and _numeric_share(bare) == 1
    if not all(spelling.decimal_marks(" ".join(cells)) for cells in head[1:] or head):
        return not (
            all(spelling.decimal_marks(" ".join(cells)) for cells in body) and _is_uneven(body)
        )
    if _is_uneven(head[1:] or head) or (len(head[0]) == 1 and spelling.decimal_marks(head[0][0])):
        return False
    # One name, or a group such as 050, shows one number. Many rows with no such group show several.
    if len(head[0]) == 1 or any(re.match("0[0-9]", cell) for row in body for cell in row[1:]):
        return False
    if len(head) == _ROWS:
        return True
    one, many = context.option("delimiter=semicolon"), context.option("delimiter=space")
    message = f"{' '.join(body[0])!r} may be one number or several"
    raise context.error(message, f"give {one} for one, or {many} for several")


def _is_uneven(body: list[list[str]]) -> bool:
    return any(len(cells) == 1 or "," in cells[-1] for cells in body)


def _has_decimal_commas(head: list[Row], may_be_two: bool, context: ReadContext) -> bool:
    """Whether this is one column with decimal commas, which has no semicolon to show it."""
    if not head or context.settings.decimal == "." or any(len(cells) > 1 for _, cells in head):
        return False
    if head[-1][1][0].count(",") > 1:
        return False
    cells = [(line, row[0].strip()) for line, row in head]
    first = next(
        (i for i, (_, cell) in enumerate(cells) if "," in spelling.decimal_marks(cell)), None
    )
    values = [(n, cell) for n, cell in cells[first:] if not spelling.is_null(cell)]
    if first is None or not all("," in spelling.decimal_marks(cell) for _, cell in values):
        return False
    if not any("," in cell for _, cell in values) or (first and "," in cells[first - 1][1]):
        return False
    if context.settings.decimal or not may_be_two:
        return bool(context.settings.decimal or first)
    two_columns, one = context.option("delimiter=comma"), context.option("decimal=comma")
    padded = next(((n, cell) for n, cell in values if re.search(",0[0-9]", cell)), None)
    is_uneven = not all("," in cell for _, cell in values)
    # Below one name, 1,05 or a whole number shows decimals. Without a name, they raise the doubt.
    if not (padded or is_uneven) if first else padded:
        line, cell = padded or values[0]
        message = f"{cell!r} may be one number or two"
        raise context.error(message, f"give {one} or {two_columns}", line, 1)
    return first > 0


class Head:
    """The first rows of a file that are not blank."""

    def __init__(self, rows: list[Row], context: ReadContext) -> None:
        self.rows = rows
        self.context = context
        self.is_frame = context.kind == "frame"
        widths = Counter(len(cells) for _, cells in reversed(rows[len(rows) // 2 :]))
        self.width = widths.most_common(1)[0][0]

    def divide(self) -> tuple[Row | None, list[Row]]:
        """The header, if there is one, and the rows of data."""
        settings, rows = self.context.settings, self.rows
        if commented := self._below_comments():
            return commented
        start = 0 if settings.skip is not None else self._titles()
        first, rest = rows[start], rows[start + 1 :]
        has_header = self._is_header(first, rest) if settings.header is None else settings.header
        if has_header:
            has_units = settings.skip is None and self._has_units(rest)
            if has_units:
                self._warn_of_units(rest[0][0], rest[0][0])
            return self._names(start), rest[has_units:]
        if start and self._could_be_data(rows[start - 1][1]) and not self._is_set_off(start):
            line = rows[start - 1][0]
            hint = f"give {self.context.option(f'skip={line}')} or {self.context.option('skip=0')}"
            raise self.context.error("this may be a title or a row of data", hint, line)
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
        option = self.context.option(f"skip={last - 1}")
        lines = f"line {first}" if first == last else f"line {first} to {last}"
        self.context.warn(
            f"{lines} was skipped as a second row of text, such as units; "
            f"{option} takes the names from line {last}"
        )

    def _is_set_off(self, count: int) -> bool:
        """Whether a blank line follows the first `count` rows."""
        return count > 0 and self.rows[count - 1][0] + 1 < self.rows[count][0]

    def _below_comments(self) -> tuple[Row | None, list[Row]] | None:
        """The header and the data, if the file begins with numpy's comment `# a b`."""
        count = next((i for i, (_, cells) in enumerate(self.rows) if cells[0][:1] != "#"), 0)
        if not count or self.context.settings.header is False:
            return None
        (line, last), below = self.rows[count - 1], self.rows[count][1]
        if len(last) == self.width or self._count(below)[1] or not re.match(r"#( |$)", last[0]):
            return None
        is_header = last[0] == "#" and len(last) == self.width + 1
        if not is_header and self.context.settings.header:
            return None
        return (line, last[1:]) if is_header else None, self.rows[count:]

    def _names(self, last: int) -> Row:
        """The header. Of several rows of text in a row it is the first, and units follow."""
        rows, first = self.rows, last
        while first and rows[first - 1][0] + 1 == rows[first][0]:
            cells = rows[first - 1][1]
            if len(cells) != self.width or self._count(cells[1:] or cells) != self._all_text:
                break
            first -= 1
        asked = {item.text for items in self.context.selection for item in items}
        if asked & set(map(str.strip, rows[last][1])) - set(map(str.strip, rows[first][1])):
            first = last
        if first < last:
            if self.width == 1 and not _UNIT.fullmatch(word := rows[last][1][0].strip()):
                option = self.context.option(f"skip={rows[last][0] - 1}")
                hint = f"give {option} if it is the name, or {self.context.option(f'na={word}')}"
                raise self.context.error(f"{word!r} may be a name or a value", hint, rows[last][0])
            self._warn_of_units(rows[first + 1][0], rows[last][0])
        self._warn_of_titles(first, has_header=True)
        return rows[first]

    @property
    def _all_text(self) -> tuple[int, int]:
        return 0, min(max(1, self.width - 1), _MOST_COLUMNS)

    def _warn_of_titles(self, count: int, has_header: bool) -> None:
        """Warns of the skipped title lines that could be something else."""
        lost = [
            str(line)
            for line, cells in self.rows[:count]
            if _filled(cells) == len(cells) == self.width
            or (self.is_frame and not has_header)
            or (self._could_be_data(cells) and not self._is_set_off(count))
        ]
        if lost:
            option = self.context.option("skip=N")
            lines = f"line {lost[0]} was" if len(lost) == 1 else f"lines {', '.join(lost)} were"
            self.context.warn(f"{lines} skipped as a title; {option} sets the start")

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
        na = self.context.settings.na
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
        expected = self.context.wants_header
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
            option = self.context.option("header=no")
            self.context.warn(
                f"every column is text; line {line} was taken as names, and {option} changes that"
            )
            return True
        column = odd[0] if odd else 0
        hint = f"give {self.context.option('header=yes')} or {self.context.option('header=no')}"
        message = f"{cells[column].strip()!r} may be a column name or a value"
        raise self.context.error(message, hint, line, column + 1)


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
    """Whether a first row of numbers may be a header: years, or pandas' 0, 1, 2."""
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
