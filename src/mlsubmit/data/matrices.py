"""Staging a table as a matrix."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from mlsubmit.data import blocks, sidecar
from mlsubmit.data.blocks import Entries
from mlsubmit.data.sinks import Form, Sink
from mlsubmit.data.table import Batch, Doubles

# Beyond this, the empty blocks of a sparse matrix would take longer than its cells as text.
_MOST_BLOCKS = 200_000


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
        cells = batch.cells(self.pick)
        self.count_gaps(batch, cells)
        if self.form.format == "binary":
            self._nonzeros += int(np.count_nonzero(cells.numbers != 0))
            self._writer.add(cells.numbers)
        elif self.form.format == "csv":
            from mlsubmit.data import printing

            for lines in printing.matrix_lines(cells.numbers, self.form.separator):
                self.out.writelines(printing.ended(lines))
        else:
            self._found.append(entries_of(cells.numbers, self.rows))
        self.rows += len(batch)

    def finish(self) -> sidecar.Sidecar:
        self.warn_of_gaps()
        form, cols = self.form, len(self.columns)
        if form.format == "binary":
            self._writer.finish()
            return sidecar.of_blocks(self.rows, cols, self._nonzeros)
        if form.format == "csv":
            dialect = {"header": bool(form.header), "sep": form.separator}
            return sidecar.of_matrix("csv", self.rows, cols) | dialect
        return _write_triples(merged(self.rows, cols, self._found), form.format, self.out)


def entries_of(band: Doubles, top: int) -> Entries:
    i, j = np.nonzero(band)
    return Entries(len(band), band.shape[1], i + top, j, band[i, j])


def merged(rows: int, cols: int, pieces: list[Entries]) -> Entries:
    nothing = entries_of(np.empty((0, 0)), 0)
    i, j, values = (np.concatenate([each[n] for each in (nothing, *pieces)]) for n in (2, 3, 4))
    return Entries(rows, cols, i, j, values)


def stage_sparse(entries: Entries, form: Form, path: Path, is_free: bool) -> sidecar.Sidecar:
    """With `is_free`, the script takes any format."""
    with path.open("wb") as out:
        if form.format != "binary" or (is_free and blocks.block_count(entries) > _MOST_BLOCKS):
            return _write_triples(entries, "mm" if form.format == "mm" else "text", out)
        blocks.Writer(out, form.package, entries.cols).add_sparse(entries)
    return sidecar.of_blocks(entries.rows, entries.cols, len(entries.values))


def _write_triples(entries: Entries, format_name: str, out: BinaryIO) -> sidecar.Sidecar:
    from mlsubmit.data import market

    if format_name == "mm":
        out.writelines(market.with_banner(entries))
    else:  # the runtime refuses an empty file
        out.writelines(market.triples(entries) if len(entries.values) else [b"1 1 0\n"])
    return sidecar.of_matrix(format_name, entries.rows, entries.cols) | {"nnz": len(entries.values)}
