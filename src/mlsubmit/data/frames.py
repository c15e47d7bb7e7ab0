"""Staging a table that may hold text as a frame, in the runtime's own dialect of CSV."""

import re
from collections.abc import Iterable, Iterator, Sequence

from mlsubmit.data import numbers, sidecar
from mlsubmit.data.delimited import Table
from mlsubmit.data.layout import Row
from mlsubmit.data.matrices import batches
from mlsubmit.data.request import Request
from mlsubmit.data.sidecar import STAND_INS

_HIDE_BREAKS = str.maketrans(*STAND_INS)
_TO_ONES = bytes.maketrans(b"023456789", b"111111111")
_LEADING_ZERO = re.compile(r"\0\s*0[0-9]")
_INTEGER = re.compile(r"[+-]?[0-9]{1,15}")
_CODE = re.compile(r"0[0-9]+|[+-]?[0-9]{16,}")  # a number would lose its zeros or its last digits


def stage(table: Table) -> sidecar.Sidecar:
    schema = _schema(table)
    return write(table.request, table.layout.names, schema, _rows(table, schema))


def write(
    request: Request,
    names: Sequence[str] | None,
    schema: Sequence[str],
    rows: Iterable[Sequence[str]],
) -> sidecar.Sidecar:
    """Writes `rows` of spelled cells; "" is a missing text."""
    separator = request.separator
    header = names is not None if request.wants_header is None else request.wants_header
    special = re.compile(rf'^[\0- ]|[\0- ]$|["\r\n]|{re.escape(separator)}')
    texts = [i for i, kind in enumerate(schema) if kind == "STRING"]
    total = breaks = 0
    with request.target.open("w", encoding="utf-8", errors="backslashreplace", newline="") as out:
        if header:
            out.write(separator.join(_names(names or [""] * len(schema), request)) + "\n")
        for row in rows:
            cells = list(row)
            for i in (i for i in texts if special.search(cells[i])):
                if "\n" in cells[i] or "\r" in cells[i]:
                    cells[i], breaks = cells[i].translate(_HIDE_BREAKS), breaks + 1
                cells[i] = '"' + cells[i].replace('"', '""') + '"'
            if separator.isspace() and len(cells) > 1 and not cells[0]:
                message = f"row {total + 1} begins with an empty cell, which the runtime would drop"
                raise request.error(message, "drop sep= from the script's read()")
            line = separator.join(cells)
            # The runtime trims the space; without it, it trips over an empty line or a #.
            out.write(f" {line}\n" if line[:1] in "#" else f"{line}\n")
            total += 1
    if breaks:
        request.warn(f"the script sees the line breaks in {breaks} cell(s) as {STAND_INS[1][0]}")
    fields = {"data_type": "frame", "format": "csv", "schema": ",".join(schema)}
    return fields | {"rows": total, "cols": len(schema), "header": header, "sep": separator}


def _names(names: Sequence[str], request: Request) -> Iterator[str]:
    unsafe = re.compile(rf"\s*([\r\n]|{re.escape(request.separator)})\s*")
    for i, name in enumerate(names):
        safe = unsafe.sub(" ", name).strip()
        if safe != name.strip():
            request.warn(f"the runtime cannot read the column name {name!r}; it is now {safe!r}")
        yield safe or f"C{i + 1}"


def _is_missing(cell: str, request: Request) -> bool:
    return numbers.is_missing(cell) or cell.strip() in request.settings.na


def _schema(table: Table) -> list[str]:
    width = len(table.layout.columns)
    seen: list[set[str]] = [set() for _ in range(width)]
    for batch in batches(table.rows(final=False), width):
        for i, column in enumerate(zip(*(row for _, row in batch), strict=True)):
            if "STRING" not in seen[i]:
                seen[i].update(_kinds(column, table.request))
                if "STRING" in seen[i]:
                    _warn_of_stray_text(table, batch, i)
    schema = []
    for kinds in seen:
        if len(kinds) == 1 and "missing" not in kinds:
            schema.append(kinds.pop())
        else:
            schema.append("STRING" if kinds & {"STRING", "BOOLEAN"} else "DOUBLE")
    return schema


def _kinds(column: Sequence[str], request: Request) -> set[str]:
    text = "\0".join(column)
    if text.count("\0") >= len(column):
        return {"STRING"}
    if not request.settings.na and not _LEADING_ZERO.search("\0" + text):
        column = text.encode().translate(_TO_ONES).decode().split("\0")  # far fewer to look at
    return {_kind(cell.strip(), request) for cell in set(column)}


def _warn_of_stray_text(table: Table, batch: list[Row], i: int) -> None:
    """A row of units or a typing error turns a whole column of numbers into text."""
    kinds = {row[i]: _kind(row[i].strip(), table.request) for _, row in batch}
    texts = [(line, row[i]) for line, row in batch if kinds[row[i]] == "STRING"]
    numeric = sum(kinds[row[i]] in ("INT", "DOUBLE") for _, row in batch)
    if texts and numeric > 2 * len(texts) and not numbers.marks(texts[0][1]):
        line, cell = texts[0]
        column = table.layout.columns[i] + 1
        table.request.warn(f"column {column} is read as text because of {cell!r} at line {line}")


def _kind(cell: str, request: Request) -> str:
    if _is_missing(cell, request):
        return "missing"
    if cell.lower() in ("true", "false"):
        return "BOOLEAN"
    if _CODE.fullmatch(cell):
        return "STRING"
    if _INTEGER.fullmatch(cell):
        return "INT"
    return "DOUBLE" if numbers.PLAIN.fullmatch(cell) or numbers.marks(cell) else "STRING"


def _rows(table: Table, schema: list[str]) -> Iterator[Sequence[str]]:
    missing, first = 0, ""
    table.numeric = [kind == "DOUBLE" for kind in schema]
    for batch in batches(table.rows(final=True), len(schema)):
        gaps: list[tuple[int, int]] = []
        yield from zip(*[_column(table, batch, i, gaps) for i in range(len(schema))], strict=True)
        if gaps and not missing:
            first = "line {}, column {}".format(*min(gaps))
        missing += len(gaps)
    table.request.warn_missing(missing, first)


def _column(table: Table, batch: list[Row], i: int, gaps: list[tuple[int, int]]) -> list[str]:
    """One column of the batch, spelled. Adds the line and column of each missing cell to `gaps`."""
    given = [row[i].strip() for _, row in batch]
    numeric, absent = table.numeric[i], {"", *table.request.settings.na}
    if numeric:
        cells, suspects = table.spell_plain(given)
    else:  # in a column of text, NA may be Namibia
        cells, suspects = given, [n for n, cell in enumerate(given) if cell in absent]
    for n in suspects:
        if given[n] in absent or numbers.is_missing(given[n]):
            cells[n] = "NaN" if numeric else ""
            gaps.append((batch[n][0], table.layout.columns[i] + 1))
        else:
            cells[n] = table.spell(given[n], batch[n][0], i)
    return cells
