"""The key columns that `--keep` carries from an input to an output, by way of a file."""

import contextlib
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsubmit.tables import buffers, printing, sidecar, sparksql, spelling
from mlsubmit.tables.table import Batch, Table

_UNTYPED = {b"mlsubmit.untyped": b""}
_ROW = "__row"
_UNREAD = (None, sparksql.Column("void"))


class KeySink:
    """Saves one column. Each batch is a stream of its own, since parts may differ in type."""

    def __init__(self, table: Table, column: int, path: Path) -> None:
        self.table, self.path = table, path
        self.columns: Sequence[int] = [column]

    def start(self, out: BinaryIO) -> None:
        self._out = out

    def add(self, batch: Batch) -> None:
        column, notes = self.columns[0], _UNTYPED if self.table.is_text else None
        keys = pa.record_batch([batch.key(column)], [self.table.name(column)], metadata=notes)
        with pa.ipc.new_stream(self._out, keys.schema) as writer:
            writer.write_batch(keys)


def load(*folders: Path) -> Any:
    """The keys of one output as an Arrow table. Raises ValueError if they differ in length.

    A folder holds a file of `KeySink` for each column, or a folder that the executors wrote.
    """
    found = (path for folder in folders if folder.is_dir() for path in folder.iterdir())
    paths = sorted(found, key=lambda path: sidecar.name_order(PurePath(path.name)))
    if not paths:
        raise ValueError("the kept columns are gone")
    names, columns = zip(*(_numbered(p) if p.is_dir() else _column(p) for p in paths), strict=True)
    if len(set(map(len, columns))) > 1:
        lengths = ", ".join(f"{n} has {len(c)}" for n, c in zip(names, columns, strict=True))
        raise ValueError(f"the kept columns differ in their rows: {lengths}")
    return pa.table(list(columns), names=list(names))


def share(folder: Path, target: Path) -> None:
    """Saves a local input's keys as Parquet, for the executors that write a remote output."""
    from pyarrow import parquet

    for path in folder.iterdir():
        name, column = _column(path)
        if pa.types.is_timestamp(column.type):
            with contextlib.suppress(pa.ArrowInvalid):  # it has nanoseconds
                column = column.cast(pa.timestamp("us", column.type.tz))
        if getattr(column.type, "unit", "") == "ns" or sparksql.of_arrow(column.type) in _UNREAD:
            column = pa.chunked_array([printing.spell_column(piece) for piece in column.chunks])
        place = target / "{:04}-{:05}".format(*map(int, path.stem.split("-")))
        place.mkdir(0o700, parents=True)
        rows = buffers.from_numpy(np.arange(len(column)))
        parquet.write_table(pa.table([rows, column], [_ROW, name]), place / "part-0.parquet")


def _numbered(folder: Path) -> tuple[str, Any]:
    from pyarrow import parquet

    table = pa.concat_tables(parquet.ParquetFile(part).read() for part in sidecar.parts(folder))
    return table.schema.names[1], table.column(1).take(pc.sort_indices(table.column(0)))


def _column(path: Path) -> tuple[str, Any]:
    source, pieces = pa.memory_map(str(path)), []
    while source.tell() < source.size():
        pieces.append(pa.ipc.open_stream(source).read_all())
    schema = pieces[0].schema
    try:
        column = pa.concat_tables(pieces, promote_options="permissive").column(0)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        texts = (printing.spell_column(each) for piece in pieces for each in piece.column(0).chunks)
        column = pa.chunked_array(list(texts))
    return schema.names[0], _typed(column) if schema.metadata == _UNTYPED else column


def _typed(column: Any) -> Any:
    """Makes numbers of a key column from a CSV, if they print as the text was."""
    for kind, pattern in (("int64", spelling.WHOLE_KEY), ("double", spelling.FRACTIONAL_KEY)):
        if pc.all(pc.match_substring_regex(column, pattern)).as_py():
            return column.cast(kind)
    return column
