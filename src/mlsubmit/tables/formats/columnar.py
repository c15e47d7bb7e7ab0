"""Parquet, ORC and Arrow files, and objects with the Arrow stream interface."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa

from mlsubmit.tables.arrow import ArrowTable
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.input_file import File
from mlsubmit.tables.results import Result
from mlsubmit.tables.table import Batch, Table, batch_rows

_ROW_GROUP_BYTES = 1 << 26
# As nanoseconds, which is pyarrow's default, Spark's older timestamps overflow after the year 2262.
_INT96 = {"coerce_int96_timestamp_unit": "us"}


class _Pruned(ArrowTable):
    """A file of which single columns can be read."""

    title: str

    def _read(self, names: list[str] | None) -> Iterable[Any]:
        raise NotImplementedError

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        known = self.names or []
        # The libraries take a name with a point for a path into a struct.
        by_name = len(set(known)) == self.width and not any("." in known[i] for i in columns)
        names = [known[i] for i in columns] if by_name and len(columns) < self.width else None
        with self.context.decoding(self.title):
            found = (each.select([*(names or columns)]) for each in self._read(names))
            yield from self.sliced(found, columns)


class Parquet(_Pruned):
    format, title = "parquet", "Parquet"

    def __init__(self, file: File) -> None:
        from pyarrow import parquet

        self._path = file.plain()
        with file.context.decoding(self.title), parquet.ParquetFile(self._path, **_INT96) as opened:
            self._footer, schema = opened.metadata, opened.schema_arrow
        super().__init__(schema, file.context)
        self.rows = self._footer.num_rows

    def is_int96(self, column: int) -> bool:
        """Whether it holds Spark's older timestamps, which are instants with no zone."""
        field = self.schema.field(int(column))
        stored = (self._footer.schema.column(n) for n in range(self._footer.num_columns))
        is_timestamp = pa.types.is_timestamp(field.type)
        return is_timestamp and any(
            c.path == field.name and c.physical_type == "INT96" for c in stored
        )

    def _read(self, names: list[str] | None) -> Iterator[Any]:
        from pyarrow import parquet

        width = len(names) if names else self.width
        # Left alone, pyarrow would hold a whole row group, which may be the whole file.
        streamed = {"pre_buffer": False, "buffer_size": max(1 << 10, (1 << 24) // width)}
        with parquet.ParquetFile(
            self._path, metadata=self._footer, page_checksum_verification=True, **streamed, **_INT96
        ) as opened:
            yield from opened.iter_batches(batch_rows(width), columns=names)


class Orc(_Pruned):
    format, title = "orc", "ORC"

    def __init__(self, file: File) -> None:
        from pyarrow import orc

        path = file.plain()
        with file.context.decoding(self.title):
            self._file = orc.ORCFile(str(path))
            schema, self.rows = self._file.schema, self._file.nrows
        super().__init__(schema, file.context)

    def _read(self, names: list[str] | None) -> Iterator[Any]:
        return (self._file.read_stripe(n, names) for n in range(self._file.nstripes))


class Stream(ArrowTable):
    """`opener` gives record batches with a `schema`, from the start at each call."""

    def __init__(self, opener: Any, context: ReadContext, format_name: str, title: str) -> None:
        self.format, self._title, self._opener = format_name, title, opener
        with context.decoding(title):
            schema = opener().schema
        super().__init__(schema, context)

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        with self.context.decoding(self._title):
            yield from self.sliced((each.select(list(columns)) for each in self._opener()), columns)


def read_arrow(file: File) -> Table:
    path = str(file.plain())

    def opener() -> Any:
        if file.head.startswith(b"FEA1"):
            from pyarrow import feather

            return feather.read_table(path).to_reader()
        if not file.head.startswith(b"ARROW1"):
            return pa.ipc.open_stream(pa.OSFile(path))
        opened = pa.ipc.open_file(pa.OSFile(path))
        batches = map(opened.get_batch, range(opened.num_record_batches))
        return pa.RecordBatchReader.from_batches(opened.schema, batches)

    return Stream(opener, file.context, "arrow", "Arrow")


def write_parquet(result: Result, out: BinaryIO) -> None:
    from pyarrow import parquet

    batches = result.batches()
    held = [next(batches)]
    # Doubles seldom repeat, and the attempt at a dictionary is half of the time.
    repeating = [field.name for field in held[0].schema if field.type != pa.float64()]
    with parquet.ParquetWriter(out, held[0].schema, use_dictionary=repeating) as writer:
        for batch in batches:
            if len(held) * held[0].nbytes >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(held))
                held.clear()
            held.append(batch)
        writer.write_table(pa.Table.from_batches(held))


def write_arrow(result: Result, out: BinaryIO) -> None:
    batches = result.batches()
    first = next(batches)
    with pa.ipc.new_file(out, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)
