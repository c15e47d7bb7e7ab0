"""Staging numpy arrays, scipy sparse matrices and .npy files. Loaded only for those."""

import mmap
import shutil
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlsubmit.data import blocks, frames, sidecar
from mlsubmit.data.request import Request
from mlsubmit.data.textfile import File, Progress
from mlsubmit.options.values import java_spelling

_BAND_CELLS = 1 << 18
_EXACT_INTEGERS = 2**53


def stage_npy(file: File) -> sidecar.Sidecar:
    request, path = file.request, file.path
    if file.gzipped:
        path = request.target.with_name("unpacked.npy")
        with file.bytes() as packed, path.open("wb") as out:
            shutil.copyfileobj(packed, out)
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except OSError:
        raise
    except Exception as error:  # numpy lets through whatever Python's parser makes of the header
        hint = "save a numeric array with numpy.save; pickled objects are never loaded"
        raise request.error(f"cannot be read as .npy: {error}", hint) from None
    return stage_dense(array, request)


def stage_dense(array: NDArray[Any], request: Request) -> sidecar.Sidecar:
    if array.dtype.kind not in "biuf":
        hint = f'give numbers; a script takes text with read(${request.name}, data_type="frame")'
        raise request.error(f"an array of {array.dtype} is not a matrix of real numbers", hint)
    if array.ndim > 2:
        raise request.error(f"the array has {array.ndim} dimensions", "reshape it to one or two")
    _check_size(array.shape, request)
    if np.ma.isMaskedArray(array):
        array = np.ma.filled(array.astype(np.float64), np.nan)
    matrix = _Matrix(array, request)
    if request.kind == "frame":
        cells = (list(map(spell, row)) for band in matrix.bands() for row in band.tolist())
        return frames.write(request, None, ["DOUBLE"] * matrix.cols, cells)
    if request.format in (None, "binary"):
        return _write_blocks(matrix, request)
    if request.format == "csv":
        return _write_csv(matrix, request)
    from scipy.sparse import coo_array

    return stage_sparse(coo_array(np.vstack(list(matrix.bands()))), request)


def stage_sparse(source: Any, request: Request) -> sidecar.Sidecar:
    """Writes row-column-value triples, so that the matrix is never made dense."""
    if request.kind == "frame" or request.format in ("csv", "binary") or source.dtype.kind == "c":
        return stage_dense(source.toarray(), request)
    if request.format not in (None, "text", "mm"):
        message = f'cannot be given to a read() with format="{request.format}"'
        raise request.error(message, "drop format= from the script's read()")
    _check_size(source.shape, request)
    cells = (source.reshape((-1, 1)) if source.ndim == 1 else source).tocoo().astype(np.float64)
    cells.sum_duplicates()
    cells.eliminate_zeros()
    rows, cols = map(int, cells.shape)
    with request.target.open("w", encoding="ascii") as out:
        if request.format == "mm":
            out.write(f"%%MatrixMarket matrix coordinate real general\n{rows} {cols} {cells.nnz}\n")
        elif not cells.nnz:
            out.write("1 1 0\n")  # the runtime refuses an empty file
        for start in range(0, cells.nnz, _BAND_CELLS):
            part = (
                a[start : start + _BAND_CELLS].tolist() for a in (cells.row, cells.col, cells.data)
            )
            out.writelines(f"{i + 1} {j + 1} {spell(v)}\n" for i, j, v in zip(*part, strict=True))
    return sidecar.of_matrix(request.format or "text", rows, cols) | {"nnz": int(cells.nnz)}


def spell(value: float) -> str:
    return java_spelling(repr(value))


def _check_size(shape: tuple[int, ...], request: Request) -> None:
    if 0 in shape:
        raise request.error(f"it is empty: its shape is {shape}", "give at least one value")


class _Matrix:
    """An array that is handed out in pieces of doubles, so that memory stays flat."""

    def __init__(self, array: NDArray[Any], request: Request) -> None:
        self._map = array.base if isinstance(array, np.memmap) and array.mode == "r" else None
        self._array: NDArray[Any] = np.asarray(array).reshape(
            array.shape if array.ndim == 2 else (-1, 1)
        )
        self._request = request
        self._progress = Progress(request, "converting")
        self._check_integers = array.dtype.kind in "iu" and array.dtype.itemsize == 8
        self.rows: int = len(self._array)
        self.cols: int = array.size // self.rows

    def piece(self, top: int, rows: int, left: int, cols: int) -> NDArray[np.float64]:
        given = self._array[top : top + rows, left : left + cols]
        if self._check_integers and max(int(given.max()), -int(given.min())) > _EXACT_INTEGERS:
            self._check_integers = False
            self._request.warn("integers beyond 2**53 are rounded, because a matrix holds doubles")
        values = np.array(given, dtype=np.float64, order="C")
        if isinstance(self._map, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self._map.madvise(mmap.MADV_DONTNEED)
        self._progress.update(top, self.rows)
        return values

    def bands(self) -> Iterator[NDArray[np.float64]]:
        step = max(1, _BAND_CELLS // self.cols)
        return (self.piece(top, step, 0, self.cols) for top in range(0, self.rows, step))


def _write_blocks(matrix: _Matrix, request: Request) -> sidecar.Sidecar:
    size, nonzeros = blocks.SIZE, 0
    with request.target.open("wb") as out:
        writer = blocks.Writer(out, request.package)
        for top in range(0, matrix.rows, size):
            for left in range(0, matrix.cols, size):
                piece = matrix.piece(top, size, left, size)
                nonzeros += int(np.count_nonzero(piece))
                writer.add(top, left, len(piece), piece.shape[1], piece.astype(">f8").tobytes())
    blocking = {"rows_in_block": size, "cols_in_block": size, "nnz": nonzeros}
    return sidecar.of_matrix("binary", matrix.rows, matrix.cols) | blocking


def _write_csv(matrix: _Matrix, request: Request) -> sidecar.Sidecar:
    separator, header = request.separator, bool(request.wants_header)
    with request.target.open("w", encoding="utf-8", newline="") as out:
        if header:
            out.write(separator.join(sidecar.default_names(matrix.cols)) + "\n")
        for band in matrix.bands():
            out.writelines(separator.join(map(spell, row)) + "\n" for row in band.tolist())
    return sidecar.of_matrix("csv", matrix.rows, matrix.cols) | {"header": header, "sep": separator}
