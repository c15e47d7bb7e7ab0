"""Sparse matrices, which are held whole and stay sparse, and scipy's .npz files."""

import shutil
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse

from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.formats.arrays import DenseBatch, check_size
from mlsubmit.tables.input_file import File
from mlsubmit.tables.results import Result
from mlsubmit.tables.table import EXACT_INTEGERS, Batch, Entries, Table

MOST_ROWS = 2**31 - 1  # and columns, in the runtime


class Sparse(Table):
    reports_nulls = False

    def __init__(self, matrix: Any, context: ReadContext, format_name: str = "sparse") -> None:
        super().__init__(context)
        self.format = format_name
        if matrix.dtype.kind not in "biuf":
            message = f"an array of {matrix.dtype} is not a matrix of real numbers"
            raise context.error(message, "give real numbers")
        check_size(matrix.shape, context)
        cells = (matrix.reshape((-1, 1)) if matrix.ndim == 1 else matrix).tocoo()
        if cells.dtype.kind in "iu" and np.abs(cells.data).max(initial=0) > EXACT_INTEGERS:
            context.warn("integers beyond 2**53 are rounded, because a matrix holds doubles")
        self._cells = cells.astype(np.float64)  # a copy, which the next two lines change
        self._cells.sum_duplicates()
        self._cells.eliminate_zeros()
        self.rows, self.width = map(int, cells.shape)

    def estimated_rows(self) -> int | None:
        return round(self._cells.shape[0] / self.share) if self.is_cut else None

    def entries(self, columns: Sequence[int]) -> Entries:
        i, j, values = self._cells.row, self._cells.col, self._cells.data
        height = self._cells.shape[0]
        if isinstance(columns, range):  # from 0
            inside = j < len(columns) if len(columns) < self.width else slice(None)
            return Entries(height, len(columns), i[inside], j[inside], values[inside])
        # Numbered anew, since scipy would make an index as long as a row.
        distinct, order = np.unique(columns, return_inverse=True)
        inside = np.isin(j, distinct)
        narrow = (i[inside], np.searchsorted(distinct, j[inside]), values[inside])
        cells = of_entries(height, len(distinct), *narrow).tocsc()[:, order].tocoo()
        return Entries(height, len(columns), cells.row, cells.col, cells.data)

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        """Only the wanted columns are made dense."""
        entries = self.entries(columns)
        free = shutil.disk_usage(self.context.scratch.parent).free
        if 8 * entries.rows * entries.cols > free and not self.context.head_only:
            message = f"there is no space for it as a dense {entries.rows} x {entries.cols} matrix"
            raise self.context.error(
                message, "read it as a matrix with no format=, to keep it sparse"
            )
        top = 0
        for band in entries.bands():
            yield DenseBatch(band, top, columns)
            top += len(band)


def of_entries(rows: int, cols: int, i: Any, j: Any, values: Any) -> Any:
    return sparse.coo_matrix((values, (i, j)), shape=(rows, cols))


def read_npz(file: File) -> Table:
    with file.context.decoding("scipy's .npz", "save it again with scipy.sparse.save_npz"):
        matrix = sparse.load_npz(file.path)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
            # scipy misses these, with no entries or by overflow, and then writes out of bounds.
            if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
                raise ValueError("indptr must be a non-decreasing sequence")
    return Sparse(matrix, file.context, "npz")


def write_npz(result: Result, out: BinaryIO) -> None:
    matrix = of_entries(*result.entries())
    # CSR, which most tools want, costs memory for each row, even an empty one.
    sparse.save_npz(out, matrix.tocsr() if result.rows <= max(matrix.nnz, 10**7) else matrix)
