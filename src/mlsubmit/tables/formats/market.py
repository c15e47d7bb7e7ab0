"""Matrix Market files. scipy's reader would take 1,5 as 1, and names no column."""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from mlsubmit.errors import UsageError
from mlsubmit.tables import converting, grid, printing
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.input_file import File, lines_of
from mlsubmit.tables.results import Result
from mlsubmit.tables.table import Doubles, Table

_BANNER = re.compile(
    r"%+ ?matrixmarket\s+(matrix|vector)\s+(coordinate|array)\s+"
    r"(real|double|float|integer|unsigned-integer|pattern)\s+"
    r"(general|symmetric|hermitian|skew-symmetric)"
)
_WHOLE_IN_A_CHECK = 1 << 20


class _Head(NamedTuple):
    lines: int
    rows: int
    cols: int
    entries: int | None  # Spark's writer gives -1
    fields: int  # on each line
    mirror: int  # what a cell is multiplied by across the diagonal


def _refusal(context: ReadContext, fault: str, line: int = 0, column: int = 0) -> UsageError:
    message = f"cannot be read as Matrix Market: {fault}"
    return context.error(message, "correct the file or export it again", line, column)


def read(file: File) -> Table:
    from mlsubmit.tables.formats import arrays, sparse

    context, head = file.context, _head(file)
    if context.is_check and file.size > _WHOLE_IN_A_CHECK and head.entries:
        return _stand_in(head, context)
    found = np.concatenate([np.empty((0, head.fields)), *_entries(file, head)])
    if head.entries not in (None, len(found)):
        raise _refusal(context, f"it promises {head.entries} entries, but has {len(found)}")
    if head.fields == 1:
        table = arrays.Dense(_dense(found[:, 0], head), context)
        table.format = "mtx"
        return table
    i, j = (found[:, axis].astype(np.int32) - 1 for axis in (0, 1))
    values = found[:, 2] if head.fields == 3 else np.ones(len(found))
    if head.mirror:
        off = i != j
        i, j = np.concatenate((i, j[off])), np.concatenate((j, i[off]))
        values = np.concatenate((values, head.mirror * values[off]))
    return sparse.Sparse(sparse.of_entries(head.rows, head.cols, i, j, values), context, "mtx")


def _stand_in(head: _Head, context: ReadContext) -> Table:
    """One cell, which stands for as many as the head announces."""
    from mlsubmit.tables.formats import sparse

    table = sparse.Sparse(sparse.of_entries(head.rows, head.cols, [0], [0], [1.0]), context, "mtx")
    table.share = 1 / ((head.entries or 1) * (2 if head.mirror else 1))
    return table


def _head(file: File) -> _Head:
    from mlsubmit.tables.formats.sparse import MOST_ROWS

    context = file.context
    with file.text() as text:
        lines = ((n, line.strip()) for n, line in enumerate(lines_of(text, context), 1))
        filled = ((n, line) for n, line in lines if line)
        number, first = next(filled, (1, ""))
        banner = _BANNER.match(first.lower())
        if not banner or banner[1] == "vector" or banner.group(2, 3) == ("array", "pattern"):
            raise _refusal(context, f"{first[:80]!r} announces no real matrix", number)
        number, sizes = next(((n, line) for n, line in filled if line[0] != "%"), (0, ""))
    is_dense = banner[2] == "array"
    found = re.fullmatch(r"([0-9]{1,10})\s+([0-9]{1,10})(?:\s+(-1|[0-9]{1,18}))?", sizes)
    if not found or is_dense != (found[3] is None):
        raise _refusal(context, "the line that gives the size is missing", number)
    rows, cols = int(found[1]), int(found[2])
    mirror = {"general": 0, "skew-symmetric": -1}.get(banner[4], 1)
    if max(rows, cols) > MOST_ROWS or (mirror and rows != cols):
        raise _refusal(context, f"a {banner[4]} matrix cannot be {rows} x {cols}", number)
    if is_dense:
        count = rows * (rows + mirror) // 2 if mirror else rows * cols
        return _Head(number, rows, cols, count, 1, mirror)
    stated = None if found[3] == "-1" else int(found[3])
    return _Head(number, rows, cols, stated, 2 if banner[3] == "pattern" else 3, mirror)


def spaced(file: File, comment: bytes, skip: int = 0) -> Iterator[bytes]:
    """Chunks of a file in which any blanks separate the fields, without its comments."""
    for chunk in file.chunks(grid.CHUNK_BYTES, skip):
        file.context.tick("entries")
        bare = re.sub(comment + rb"[^\r\n]*", b"", chunk) if comment in chunk else chunk
        yield bare.replace(b"\t", b" ")


def _entries(file: File, head: _Head) -> Iterator[Doubles]:
    context = file.context
    for rows in grid.split(spaced(file, b"%", head.lines), " ", head.lines + 1, context):
        rows = rows[rows.widths > 0]
        if (is_ragged := rows.widths != head.fields).any():
            row = int(is_ragged.argmax())
            fault = f"the line has {rows.widths[row]} field(s), not {head.fields}"
            raise _refusal(context, fault, rows.lines[row])
        if not len(rows):
            continue
        cells = rows.cells_of(range(head.fields))
        values, wrong = converting.strict(cells, head.fields)
        if head.fields > 1:
            places = values[:, :2]
            is_inside = (places >= 1) & (places <= (head.rows, head.cols))
            wrong[:, :2] |= ~is_inside | (places != np.floor(places))
        if wrong.any():
            row, field = np.argwhere(wrong)[0]
            is_index = head.fields > 1 and field < 2
            wanted = f"index from 1 to {head[1 + field]}" if is_index else "number"
            fault = f"{cells[row * head.fields + field].as_py()[:40]!r} is no {wanted}"
            raise _refusal(context, fault, rows.lines[row], field + 1)
        yield values


def _dense(values: Doubles, head: _Head) -> Doubles:
    """The matrix, from values in column order; of a symmetric one, the lower triangle."""
    if not head.mirror:
        return values.reshape(head.cols, head.rows).T
    matrix = np.zeros((head.rows, head.rows))
    j, i = np.triu_indices(head.rows, head.mirror < 0)
    matrix[j, i] = head.mirror * values
    matrix[i, j] = values
    return matrix


def write(result: Result, out: BinaryIO) -> None:
    out.writelines(printing.matrix_market(result.entries()))
