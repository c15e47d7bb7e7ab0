"""What takes a table's batches, and writes them in the form in which the script reads them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from mlsubmit.tables import blocks, sidecar
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.projection import project
from mlsubmit.tables.table import (
    Batch,
    Cells,
    Entries,
    Table,
    entries_of,
    merged,
)

# Beyond this, the empty blocks of a sparse matrix would take longer than its cells as text.
_MOST_BLOCKS = 200_000


class Form(NamedTuple):
    """The format in which an input is staged, as the script's read() and the runtime allow."""

    format: str  # binary, csv, text or mm
    package: str
    header: bool | None = None
    separator: str = ","
    missing_as_null: bool = False  # in a frame's numbers, for `omit` and `impute`


class Sink(ABC):
    """Each pass over the table is `start`, `add` for each batch, and `finish`."""

    def __init__(
        self, table: Table, columns: Sequence[int], context: ReadContext, form: Form, path: Path
    ) -> None:
        self.table, self.columns, self.context = table, columns, context
        self.form, self.path = form, path
        self.projection = project(table, columns, context)

    def start(self, out: BinaryIO) -> None:
        self.out = out
        self.rows = self._nulls = 0
        self._first_null = ""

    @abstractmethod
    def add(self, batch: Batch) -> None: ...

    @abstractmethod
    def finish(self) -> sidecar.Sidecar | None:
        """Returns the sidecar, or None to ask for another pass."""

    def count_nulls(self, batch: Batch, cells: Cells) -> None:
        if cells.is_whole or not self.table.reports_nulls:
            return
        nulls = np.isnan(cells.numbers)
        for index, text in cells.texts.items():
            if text.null_count:
                from mlsubmit.tables import buffers

                nulls[:, index] = ~buffers.present(text)
        count = int(np.count_nonzero(nulls))
        if count and not self._nulls:
            row, index = divmod(int(nulls.argmax()), len(self.columns))
            self._first_null = batch.place(row, self.columns[index])
        self._nulls += count

    def warn_of_nulls(self) -> None:
        if self._nulls:
            cells = "1 empty or NA cell" if self._nulls == 1 else f"{self._nulls} empty or NA cells"
            self.context.notice(
                f"nulls_in_{self.context.kind}", cells=cells, place=self._first_null
            )


class MatrixSink(Sink):
    def start(self, out: BinaryIO) -> None:
        super().start(out)
        self._nonzeros = 0
        self._found: list[Entries] = []
        if self.form.format == "binary":
            self._writer = blocks.Writer(out, self.form.package, len(self.columns))
        elif self.form.format == "csv" and self.form.header:
            names = sidecar.default_names(len(self.columns))
            out.write(self.form.separator.join(names).encode() + b"\n")

    def add(self, batch: Batch) -> None:
        cells = batch.cells(self.projection)
        self.count_nulls(batch, cells)
        if self.form.format == "binary":
            self._nonzeros += int(np.count_nonzero(cells.numbers != 0))
            self._writer.add(cells.numbers)
        elif self.form.format == "csv":
            from mlsubmit.tables import printing

            for lines in printing.matrix_lines(cells.numbers, self.form.separator):
                self.out.writelines(printing.ended(lines))
        else:
            self._found.append(entries_of(cells.numbers, self.rows))
        self.rows += len(batch)

    def finish(self) -> sidecar.Sidecar:
        self.warn_of_nulls()
        form, cols = self.form, len(self.columns)
        if form.format == "binary":
            self._writer.finish()
            return sidecar.of_blocks(self.rows, cols, self._nonzeros)
        if form.format == "csv":
            dialect = {"header": bool(form.header), "sep": form.separator}
            return sidecar.of_matrix("csv", self.rows, cols) | dialect
        return _write_triples(merged(self.rows, cols, self._found), form.format, self.out)


def stage_sparse(entries: Entries, form: Form, path: Path, is_free: bool) -> sidecar.Sidecar:
    """Writes a sparse matrix and returns its sidecar. With `is_free`, in any format."""
    with path.open("wb") as out:
        if form.format != "binary" or (is_free and blocks.block_count(entries) > _MOST_BLOCKS):
            return _write_triples(entries, "mm" if form.format == "mm" else "text", out)
        blocks.Writer(out, form.package, entries.cols).add_sparse(entries)
    return sidecar.of_blocks(entries.rows, entries.cols, len(entries.values))


def _write_triples(entries: Entries, format_name: str, out: BinaryIO) -> sidecar.Sidecar:
    from mlsubmit.tables import printing

    if format_name == "mm":
        out.writelines(printing.matrix_market(entries))
    else:  # the runtime refuses an empty file
        out.writelines(printing.triples(entries) if len(entries.values) else [b"1 1 0\n"])
    return sidecar.of_matrix(format_name, entries.rows, entries.cols) | {"nnz": len(entries.values)}
