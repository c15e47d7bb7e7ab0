"""Which delimiter the head of a text file has."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from mlsubmit.data import spelling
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
    elif best == ",":  # unless its commas only stand in numbers, as in 24.03.2024;1,5
        bodies = {each: found[each][len(found[each]) // 2 :] for each in "\t;|"}
        likely = (c for c, body in bodies.items() if _is_regular(body) and _explains_commas(body))
        best = next(likely, ",")
    has_names = _is_regular(found[","]) and not spelling.decimal_marks(",".join(found[","][0]))
    splits = any(len(cells) > 1 for cells in found[","])
    is_open = best == "," and not has_names
    if is_open and _has_decimal_commas(list(rows(lines, skip, ";")), splits, reading):
        return ";"
    if is_open and splits and _has_groups(found[","]):
        one, two = (reading.option(setting) for setting in ("delimiter=tab", "skip=1"))
        message = f"{','.join(found[','][-1])!r} may be one number or several"
        raise reading.error(message, f"give {one} for one, or {two} for several")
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
    is_explained = _explains_commas(body) or f'{other}"' in "".join(lines[:_ROWS])
    if is_explained or other == "|":
        return other if is_explained else ","
    ways = (reading.option(f"delimiter={NAMES[each]}") for each in (",", other))
    message = f"commas and {NAMES[other]}s would both split it into even rows"
    raise reading.error(message, "give {} or {}".format(*ways))


def _has_spaces(head: list[list[str]], lines: list[str], reading: Reading) -> bool:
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
    one, many = reading.option("delimiter=semicolon"), reading.option("delimiter=space")
    message = f"{' '.join(body[0])!r} may be one number or several"
    raise reading.error(message, f"give {one} for one, or {many} for several")


def _is_uneven(body: list[list[str]]) -> bool:
    return any(len(cells) == 1 or "," in cells[-1] for cells in body)


def _has_decimal_commas(head: list[Row], may_be_two: bool, reading: Reading) -> bool:
    """Whether this is one column with decimal commas, which has no semicolon to show it."""
    if not head or reading.settings.decimal == "." or any(len(cells) > 1 for _, cells in head):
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
    if reading.settings.decimal or not may_be_two:
        return bool(reading.settings.decimal or first)
    two_columns, one = reading.option("delimiter=comma"), reading.option("decimal=comma")
    padded = next(((n, cell) for n, cell in values if re.search(",0[0-9]", cell)), None)
    is_uneven = not all("," in cell for _, cell in values)
    # Below one name, 1,05 or a whole number shows decimals. Without a name, they raise the doubt.
    if not (padded or is_uneven) if first else padded:
        line, cell = padded or values[0]
        message = f"{cell!r} may be one number or two"
        raise reading.error(message, f"give {one} or {two_columns}", line, 1)
    return first > 0
