"""The key columns that `--keep` carries from an input to an output, by way of a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from mlsubmit.data import printing, sidecar
from mlsubmit.data.table import Batch, Table

_UNTYPED = {b"mlsubmit.untyped": b""}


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


def load(folder: Path) -> Any:
    """The keys of one output as an Arrow table. Raises ValueError if they differ in length."""
    paths = sorted(folder.iterdir(), key=sidecar.name_order)
    names, columns = zip(*map(_column, paths), strict=True)
    if len(set(map(len, columns))) > 1:
        lengths = ", ".join(f"{n} has {len(c)}" for n, c in zip(names, columns, strict=True))
        raise ValueError(f"the kept columns differ in their rows: {lengths}")
    return pa.table(list(columns), names=list(names))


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
    """Text from a CSV becomes numbers only if those are spelled as the text was."""
    for kind in (pa.int64(), pa.float64()):
        try:
            pieces = [chunk.cast(kind) for chunk in column.chunks]
        except pa.ArrowInvalid:
            continue
        again = pa.chunked_array([printing.spell_column(piece) for piece in pieces])
        if pc.all(pc.equal(again, column)).as_py():
            return pa.chunked_array(pieces)
    return column
