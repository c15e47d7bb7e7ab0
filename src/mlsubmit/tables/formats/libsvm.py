"""libsvm files: `label index:value ...`. The label is the last column, as the runtime has it."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow.compute as pc

from mlsubmit.tables import buffers, converting, grid
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.formats import market, sparse
from mlsubmit.tables.grid import Grid
from mlsubmit.tables.input_file import File
from mlsubmit.tables.table import Table

_HINT = "each line needs one label and then INDEX:VALUE pairs, with rising indices and no qid"


def read(file: File) -> Table:
    return read_all([file], file.context)


def read_all(files: Iterable[File], context: ReadContext) -> Table:
    files = list(files) if context.is_check else files
    every = (chunk for file in files for chunk in _chunks(file))
    chunks = list(islice(every, 2 if context.is_check else None))
    counts, indices, values, labels = map(np.concatenate, zip(*chunks, strict=True))
    first = int(indices.min(initial=1) > 0)
    if not first:
        context.warn("there is an index 0, so index N is column N + 1")
    rows, last = np.arange(len(labels)), int(indices.max(initial=0)) + 1 - first
    i = np.concatenate((np.repeat(rows, counts), rows))
    j = np.concatenate((indices - first, np.full(len(rows), last)))
    matrix = sparse.of_entries(len(rows), last + 1, i, j, np.concatenate((values, labels)))
    table = sparse.Sparse(matrix, context, "libsvm")
    table.aliases["label"] = last
    if context.is_check and next(every, None):
        first_file, *others = files
        lines = first_file.estimated_lines() * (1 + sum(f.size for f in others) / first_file.size)
        table.is_cut, table.share = True, min(1, len(rows) / lines)
    if not any(context.selection):
        drop, only = context.flag("drop", "label"), context.flag("columns", "label")
        context.warn(f"the label is column {last + 1}; {drop} leaves it out, {only} takes only it")
    return table


def _chunks(file: File) -> Iterator[tuple[Any, ...]]:
    for rows in grid.split(market.spaced(file, b"#"), " ", 1, file.context):
        yield _parse(rows[rows.widths > 0], file.context)


def _parse(rows: Grid, context: ReadContext) -> tuple[Any, ...]:
    def refuse(places: Any, wrong: Any) -> None:
        if len(places[wrong]):
            place = places[wrong][0]
            row = np.searchsorted(rows.starts, place, side="right") - 1
            message = f"{rows.cells[place].as_py()[:40]!r} cannot stand here in a libsvm file"
            raise context.error(message, _HINT, rows.lines[row], place - rows.starts[row] + 1)

    labels, wrong = converting.strict(buffers.take(rows.cells, rows.starts), 1)
    refuse(rows.starts, wrong[:, 0])
    is_pair = buffers.present(rows.cells).copy()
    is_pair[rows.starts] = False
    places = np.flatnonzero(is_pair)
    halves = pc.split_pattern(buffers.take(rows.cells, places), ":")
    refuse(places, buffers.view(pc.list_value_length(halves), np.int32) != 2)
    pairs, wrong = converting.strict(halves.flatten(), 2)
    indices = pairs[:, 0]
    is_index = (indices >= 0) & (indices < sparse.MOST_ROWS - 1) & (indices == np.floor(indices))
    refuse(places, wrong.any(axis=1) | ~is_index)
    refuse(places[1:], (np.diff(places) == 1) & (np.diff(indices) <= 0))
    return rows.widths - 1, indices.astype(np.int64), pairs[:, 1], labels[:, 0]
