"""Dense numpy arrays and .npy files, which need no pyarrow."""

import mmap
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.input_file import File
from mlsubmit.tables.results import Result
from mlsubmit.tables.table import (
    DOUBLE,
    EXACT_INTEGERS,
    Batch,
    Cells,
    Projection,
    Table,
    batch_rows,
)


class DenseBatch:
    def __init__(self, values: NDArray[Any], top: int, held: Sequence[int] | None = None) -> None:
        """`held` are the table's columns that `values` has, if not all."""
        self.values = values
        self.top = top
        self.held = held

    def _places(self, columns: Any) -> Any:
        return columns if self.held is None else np.searchsorted(self.held, columns)

    def __len__(self) -> int:
        return len(self.values)

    def cells(self, projection: Projection) -> Cells:
        places = self._places(projection.columns)
        is_whole = np.array_equal(places, np.arange(self.values.shape[1]))
        given = self.values if is_whole else self.values[:, places]
        if given.dtype.kind in "iu" and max(int(given.max()), -int(given.min())) > EXACT_INTEGERS:
            projection.warn_rounded(int(np.abs(given.astype(np.float64)).max(axis=0).argmax()))
        numbers = np.asarray(given, np.float64)
        projection.seen |= DOUBLE
        return Cells(numbers, {})

    def key(self, column: int) -> Any:
        from mlsubmit.tables import buffers

        values = self.values[:, self._places(column)]
        return buffers.from_numpy(values.astype(values.dtype.newbyteorder("=")))

    def place(self, row: int, column: int) -> str:
        return f"row {self.top + row + 1}, column {column + 1}"


class Dense(Table):
    format = "array"
    reports_nulls = False

    def __init__(self, array: NDArray[Any], context: ReadContext) -> None:
        super().__init__(context)
        if array.dtype.kind not in "biuf":
            hint = f"give numbers; {context.how_to_take_text}"
            raise context.error(f"an array of {array.dtype} is not a matrix of real numbers", hint)
        if array.ndim > 2:
            raise context.error(
                f"the array has {array.ndim} dimensions", "reshape it to one or two"
            )
        check_size(array.shape, context)
        self._map = array.base if isinstance(array, np.memmap) and array.mode == "r" else None
        if hasattr(array, "mask"):
            array = np.ma.filled(array.astype(np.float64), np.nan)
        self._array: NDArray[Any] = np.asarray(array).reshape(
            array.shape if array.ndim == 2 else (-1, 1)
        )
        self.rows, self.width = len(self._array), array.size // len(self._array)

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        step = batch_rows(self.width)
        for top in range(0, len(self._array), step):
            yield DenseBatch(self._array[top : top + step], top)
            if isinstance(self._map, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
                self._map.madvise(mmap.MADV_DONTNEED)


def check_size(shape: tuple[int, ...], context: ReadContext) -> None:
    if 0 in shape:
        raise context.error(f"it is empty: its shape is {shape}", "give at least one value")


def read_npy(file: File) -> Table:
    path = file.plain()
    hint = "save a numeric array with numpy.save; pickled objects are never loaded"
    with file.context.decoding(".npy", hint):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    table = Dense(array, file.context)
    table.format = "npy"
    return table


def write_npy(result: Result, out: BinaryIO) -> None:
    shape = (result.rows, result.width)
    header = {"descr": np.dtype(np.float64).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(out, header)
    for band in result.bands():
        out.write(np.ascontiguousarray(band).reshape(-1).view(np.uint8).data)
