"""A matrix or a frame in one of the runtime's own formats, when only some columns are wanted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.formats.arrays import DenseBatch
from mlsubmit.tables.output_reader import FAULTS, Saved
from mlsubmit.tables.table import Batch, Entries, Table


class RuntimeTable(Table):
    reports_nulls = False

    def __init__(self, path: Path, context: ReadContext) -> None:
        super().__init__(context)
        with self._explained():
            self._saved = saved = Saved(path)
            if saved.kind == "scalar" or not saved.cols:
                raise ValueError("its sidecar gives no rows and columns")
            if saved.kind == "frame":
                self.names, self.encoding = saved.text.names, saved.text.encoding
        self.format, self.rows, self.width = f"systemds {saved.format}", saved.rows, saved.cols

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FAULTS as error:
            hint = "give it whole and take its columns in the script, or write it with --out"
            raise self.context.error(f"only the runtime can read it: {error}", hint) from None

    def entries(self, columns: Sequence[int]) -> Entries | None:
        with self._explained():
            if not self._saved.is_sparse:
                return None
            from mlsubmit.tables.formats import sparse

            matrix = sparse.of_entries(*self._saved.entries())
        return sparse.Sparse(matrix, self.context).entries(columns)

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        top = 0
        with self._explained():
            if self._saved.kind == "frame":
                from mlsubmit.tables.arrow import ArrowBatch

                for arrays in self._saved.text.columns():
                    yield ArrowBatch(dict(enumerate(arrays)), len(arrays[0]), top, self)
                    top += len(arrays[0])
            else:
                for band in self._saved.bands():
                    yield DenseBatch(band, top)
                    top += len(band)
