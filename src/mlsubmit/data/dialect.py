"""Which delimiter the head of a text file has."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from mlsubmit.data import numbers
from mlsubmit.data.reading import Reading

if TYPE_CHECKING:
    from _csv import Reader

Row = tuple[int, list[str]]  # the line on which it ends, and its cells

NAMES = {"\t": "tab", ";": "semicolon", "|": "'|'", ",": "comma", " ": "space"}
_ROWS = 100  # that are looked at


def split(lines: Iterable[str], delimiter: str) -> "Reader":
    if delimiter == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def rows(lines: list[str], skip: int, delimiter: str) -> Iterator[Row]:
    """Those that are not blank."""
    reader = split(lines[skip:], delimiter)
    try:
        yield from ((skip + reader.line_num, cells) for cells in reader if "".join(cells).strip())
    except csv.Error:
        return  # reported with its line when the whole file is read


def delimiter(lines: list[str], skip: int, reading: Reading) -> str:
    """The one that gives the most rows of one width, and then the most numbers."""
    found = {each: [cells for _, cells in islice(rows(lines, skip, each), _ROWS)] for each in NAMES}
    scores: dict[str, tuple[bool, bool, float]] = {}
    for candidate, head in found.items():
        body = head[len(head) // 2 :]
        if not any(len(cells) > 1 for cells in body):
            continue
        numeric = _numeric_share(body)
        even = Counter(map(len, body)).most_common(1)[0]
        regular = even[0] > 1 and even[1] > len(body) / 2
        if candidate == " " and not _has_spaces(head, lines[skip:], reading):
            continue
        if regular or candidate == "," or numeric == 1:
            scores[candidate] = (regular, numeric == 1, numeric)
    # On a tie the first wins: commas and spaces also occur inside numbers.
    best = max(scores, key=scores.__getitem__, default=",")
    rivals = [best] if best != "," else [each for each in "\t;|" if _is_regular(found[each])]
    if rivals and _is_regular(found[","]):
        best = _or_comma(rivals[0], found[rivals[0]], lines[skip:], reading)
    if best == "," and _has_decimal_commas(list(rows(lines, skip, ";")), reading):
        return ";"
    return best


def _numeric_share(body: list[list[str]]) -> float:
    cells = [cell for row in body for cell in row[:20]]
    return sum(bool(numbers.marks(c)) or numbers.is_missing(c) for c in cells) / len(cells)


def _is_regular(head: list[list[str]]) -> bool:
    return len(set(map(len, head))) == 1 and len(head[0]) > 1


def _or_comma(other: str, head: list[list[str]], lines: list[str], reading: Reading) -> str:
    """The file is regular with commas from its first line on. That stands, unless its commas
    all have another explanation."""
    body = head[len(head) > 1 :]
    all_numbers = _numeric_share(body) == 1
    if not _is_regular(head):
        is_title = ", " in head[0][0] or other == " "
        return other if all_numbers and is_title else ","
    if all_numbers and other != "|":
        return other
    with_commas = (cell for row in body for cell in row[:20] if re.search(",(?! )", cell))
    is_explained = all(map(numbers.marks, with_commas)) or f'{other}"' in "".join(lines[:_ROWS])
    taken, left = (other, ",") if is_explained else (",", other)
    option = reading.option(f"delimiter={NAMES[left]}")
    reading.warn(f"split at each {NAMES[taken]}; {option} would give even rows too")
    return taken


def _has_spaces(head: list[list[str]], lines: list[str], reading: Reading) -> bool:
    """Whether spaces separate the cells. They also stand in text, and group thousands."""
    body = head[len(head) // 2 :]
    if _numeric_share(body) < 1:  # then only with each text in quotes, as R writes
        last = [line for line in lines[:_ROWS] if line.strip()][-len(body) :]
        bare = [re.sub(r'(?<!\S)"[^"]*"(?!\S)', "0", line).split() for line in last]
        return _is_regular(body) and _numeric_share(bare) == 1
    if not all(numbers.marks(" ".join(cells)) for cells in head[1:] or head):
        return not (all(numbers.marks(" ".join(cells)) for cells in body) and _is_uneven(body))
    if _is_uneven(head[1:] or head) or (len(head[0]) == 1 and numbers.marks(head[0][0])):
        return False
    is_one = len(head[0]) == 1
    one, many = reading.option("delimiter=semicolon"), reading.option("delimiter=space")
    ways = [f"one number ({one})", f"several ({many})"][:: 1 if is_one else -1]
    reading.warn(f"{' '.join(body[0])!r} was read as {ways[0]}, not as {ways[1]}")
    return not is_one


def _is_uneven(body: list[list[str]]) -> bool:
    return any(len(cells) == 1 or "," in cells[-1] for cells in body)


def _has_decimal_commas(head: list[Row], reading: Reading) -> bool:
    """Whether this is one column with decimal commas, which has no semicolon to show it."""
    if not head or reading.settings.decimal == "." or any(len(cells) > 1 for _, cells in head):
        return False
    if head[-1][1][0].count(",") > 1:
        return False
    cells = [(line, row[0].strip()) for line, row in head]
    first = next((i for i, (_, cell) in enumerate(cells) if "," in numbers.marks(cell)), None)
    values = [(n, cell) for n, cell in cells[first:] if not numbers.is_missing(cell)]
    if first is None or not all("," in numbers.marks(cell) for _, cell in values):
        return False
    if not any("," in cell for _, cell in values) or (first and "," in cells[first - 1][1]):
        return False
    if reading.settings.decimal:
        return True
    two_columns, one = reading.option("delimiter=comma"), reading.option("decimal=comma")
    padded = next(((n, cell) for n, cell in values if re.search(",0[0-9]", cell)), None)
    if first and (not padded or reading.kind == "frame"):
        reading.warn(f"read as one column with decimal commas ({one}), not as two ({two_columns})")
    if not first and padded:
        message = f"{padded[1]!r} may be one number or two"
        raise reading.error(message, f"give {one} or {two_columns}", padded[0], 1)
    return first > 0
