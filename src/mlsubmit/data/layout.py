"""Where the table is in a delimited file. `find` needs only the file's first lines."""

import csv
import re
from itertools import islice, pairwise
from typing import NamedTuple

from mlsubmit.data import dialect, sidecar, spelling
from mlsubmit.data.dialect import Row
from mlsubmit.data.header import Head, are_labels, is_labelled
from mlsubmit.data.reading import Reading
from mlsubmit.data.table import Spare
from mlsubmit.options import limits


class Layout(NamedTuple):
    delimiter: str
    above: int  # lines before the first row of data
    width: int  # cells in a row
    names: list[str] | None
    header_line: int = 0
    unused: tuple[int, ...] = ()  # nameless columns at the edges, which are empty so far
    labels: Spare | None = None  # the first column, if it may only label the rows
    encoding: list[tuple[str | None, int]] | None = None  # as `Table.encoding`
    # Whether some null has no quotes. Then "NA" in quotes is text.
    has_bare_nulls: bool = False
    empty_rows: str | None = None  # keep or skip, where that is known
    totals_line: int = 0  # on which a last row begins that is no data

    @property
    def first(self) -> str:
        """The row that sets the width."""
        return "header" if self.names else "first row"

    @property
    def needed(self) -> int:
        """A row may lack the empty cells at its end."""
        return next(n for n in range(self.width, -1, -1) if n - 1 not in self.unused)


def find(lines: list[str], reading: Reading) -> Layout:
    skip, delimiter = reading.settings.skip or 0, reading.settings.delimiter
    if excel := re.fullmatch(r'"?sep=([^\w"\r\n])"?\s*', lines[0] if lines else ""):
        skip, delimiter = max(skip, 1), delimiter or excel[1]
    if saved := _saved_encoding(lines, reading):
        return saved
    delimiter = delimiter or dialect.delimiter(lines, skip, reading)
    rows = list(dialect.rows(lines, skip, delimiter))
    is_short = _lacks_first_name(rows, lines, delimiter) and reading.settings.header is not False
    if is_short:
        header: Row | None = (rows[0][0], ["", *rows[0][1]])
        data = rows[1:]
    else:
        header, data = Head(rows, reading).divide() if rows else (None, [])
    if not data:
        _refuse_long_cell(lines[skip:], delimiter, reading)
        raise reading.no_rows()
    names = [name.strip() for name in header[1]] if header else None
    width = len(names or data[0][1])
    unused = _unused(names, data)
    has_labels = names and not names[0] and all(names[1:2]) and width - len(unused) > 1
    labels = _labels(data, is_short, reading) if has_labels and 0 not in unused else None
    # A row can span lines, and a row of bare delimiters below the header may be data.
    above = max((line for line, _ in rows if line < data[0][0]), default=skip)
    found = Layout(delimiter, above, width, names, header[0] if header else 0, unused, labels)
    mark, text = re.escape(delimiter), "".join(lines[above:])
    bare_null = rf"(?m)(^|{mark})(NA)?{mark}|(^NA|{mark}(NA)?)\r?$"
    is_double_spaced = width == 1 and {b[0] - a[0] for a, b in pairwise(rows)} == {2} and rows[2:]
    return found._replace(
        has_bare_nulls='"' in text and bool(re.search(bare_null, text)),
        empty_rows=reading.settings.empty_rows or ("skip" if is_double_spaced else None),
    )


def _refuse_long_cell(lines: list[str], delimiter: str, reading: Reading) -> None:
    try:
        list(dialect.split(lines, delimiter))
    except csv.Error as error:
        if "field limit" in str(error):
            message = f"a cell has more than {limits.CELL.amount}"
            raise reading.error(message, limits.CELL.hint) from None


def _saved_encoding(lines: list[str], reading: Reading) -> Layout | None:
    """`transformencode`'s metadata has two lines of its own, as the runtime and `--out` write."""
    marker = sidecar.FRAME_MARKERS[0]
    at = next((i for i, line in enumerate(lines[:2]) if line.startswith(marker)), None)
    if at is None or reading.kind != "frame":
        return None
    delimiter = lines[at][len(marker) :][:1].strip("\r\n") or ","
    head = list(islice(dialect.rows(lines, 0, delimiter), at + 2))
    try:
        fills, counts = (cells[1:] for _, cells in head[at:])
        known = [None if fill in ("", "null") else fill for fill in fills]
        encoding = list(zip(known, map(_count, counts), strict=True))
        if not encoding or (at and len(head[0][1]) != len(encoding)):
            raise ValueError
    except ValueError:
        hint = "write the metadata frame again, and do not edit it"
        raise reading.error("its #Meta lines are damaged", hint, at + 1) from None
    names = head[0][1] if at else None
    return Layout(
        delimiter, head[-1][0], len(encoding), names, at, encoding=encoding, empty_rows="keep"
    )


def _count(text: str) -> int:
    if not -1 <= int(text) < 2**31:
        raise ValueError(text)
    return int(text)


def _lacks_first_name(rows: list[Row], lines: list[str], delimiter: str) -> bool:
    """R's write.table leaves the header one short, with no name above the row labels."""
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


def _labels(data: list[Row], is_short: bool, reading: Reading) -> Spare:
    """pandas and R save row labels as a first column with no name."""
    if is_short and reading.kind == "frame":
        reading.warn("the header is one name short, so column 1 was taken as row labels")
    if is_labelled(data):
        return Spare("column 1 only numbers the rows", in_frames=True)
    if is_short or are_labels(data):
        return Spare("column 1 has no name in the header, so it labels the rows", in_frames=True)
    return Spare("the first column has no name, so it may hold row labels", True, is_certain=False)
