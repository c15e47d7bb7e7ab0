"""The runtime's binary matrix format: a Hadoop sequence file of numbered blocks.

It is exact, and no number has to be printed or parsed for it.
"""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlsubmit.tables.sidecar import BLOCK_SIZE as SIZE
from mlsubmit.tables.table import Doubles, Entries

_EMPTY, _ULTRA_SPARSE, _SPARSE, _DENSE, _DEDUPLICATED = range(5)
_MAGIC = b"SEQ\x06"
_SYNC = -1  # in place of a record's length: a marker follows, at which Spark may split the file
_MARKER_BYTES = 16
_RECORD = struct.Struct(">iqqiib")  # key length, block row and column, rows, columns, encoding
_HEAD_BYTES = 4 + _MARKER_BYTES + 4 + _RECORD.size
_TRIPLE = np.dtype([("i", ">i4"), ("j", ">i4"), ("value", ">f8")])
_PAIR = np.dtype([("at", ">i4"), ("value", ">f8")])


def start_file(out: BinaryIO, key_class: str, value_class: str) -> bytes:
    """Writes the head of a sequence file, and returns what goes between its records."""
    marker = os.urandom(_MARKER_BYTES)
    names = (bytes([len(name)]) + name.encode() for name in (key_class, value_class))
    out.write(_MAGIC + b"".join(names) + struct.pack(">??i", False, False, 0) + marker)
    return struct.pack(">i", _SYNC) + marker


class Writer:
    """Takes rows as they come. A thousand wide rows would not fit in memory, so each piece goes
    straight to where it lies in a full block, and the blocks of the last rows then move up."""

    def __init__(self, out: BinaryIO, package: str, cols: int) -> None:
        classes = (f"{package}.runtime.matrix.data.Matrix{name}" for name in ("Indexes", "Block"))
        self._sync = start_file(out, *classes)
        self._out, self._cols = out, cols
        self._start = out.tell() - len(self._sync)  # the first block has no marker of its own
        self._top = self._filled = 0

    def _place(self, left: int, rows: int) -> int:
        return self._start + left // SIZE * _HEAD_BYTES + 8 * rows * left

    def _write_head(self, top: int, left: int, rows: int, encoding: int, size: int) -> None:
        cols = min(SIZE, self._cols - left)
        head = _RECORD.pack(16, top // SIZE + 1, left // SIZE + 1, rows, cols, encoding)
        if top or left:
            self._out.write(self._sync)
        else:
            self._out.seek(self._start + len(self._sync))
        self._out.write(struct.pack(">i", len(head) - 4 + size) + head)

    def add(self, values: Doubles) -> None:
        while len(values):
            some, values = values[: SIZE - self._filled], values[SIZE - self._filled :]
            for left in range(0, self._cols, SIZE):
                piece = np.ascontiguousarray(some[:, left : left + SIZE], ">f8")
                row_bytes, place = 8 * piece.shape[1], self._place(left, SIZE)
                if self._filled:
                    self._out.seek(place + _HEAD_BYTES + self._filled * row_bytes)
                else:
                    self._out.seek(place)
                    self._write_head(self._top, left, SIZE, _DENSE, SIZE * row_bytes)
                self._out.write(piece.data)
            self._filled += len(some)
            if self._filled == SIZE:
                self._start, self._top, self._filled = self._out.tell(), self._top + SIZE, 0

    def finish(self) -> None:
        rows = self._filled
        for left in range(0, self._cols, SIZE) if rows else ():
            self._out.seek(self._place(left, SIZE) + _HEAD_BYTES)
            body = self._out.read(8 * rows * min(SIZE, self._cols - left))
            self._out.seek(self._place(left, rows))
            self._write_head(self._top, left, rows, _DENSE, len(body))
            self._out.write(body)
        self._out.truncate()

    def add_sparse(self, entries: Entries) -> None:
        """Writes a whole matrix. Spark's operations count on the empty blocks too."""
        across = -(-self._cols // SIZE)
        numbers = entries.i.astype(np.int64) // SIZE * across + entries.j // SIZE
        order = np.lexsort((entries.j, entries.i, numbers))
        cells = np.empty(len(order), _TRIPLE)
        cells["i"], cells["j"] = entries.i[order] % SIZE, entries.j[order] % SIZE
        cells["value"] = entries.values[order]
        ends = np.cumsum(np.bincount(numbers, minlength=block_count(entries))).tolist()
        for number, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            top, left = number // across * SIZE, number % across * SIZE
            some = cells[start:end]
            if self._cols - left == 1:  # a block of one column gives no column numbers
                some = some[["i", "value"]].astype(_PAIR)
            body = struct.pack(">i", len(some)) + some.tobytes() if len(some) else b""
            rows = min(SIZE, entries.rows - top)
            self._write_head(top, left, rows, _ULTRA_SPARSE if body else _EMPTY, len(body))
            self._out.write(body)


def block_count(entries: Entries) -> int:
    return -(-entries.rows // SIZE) * -(-entries.cols // SIZE)


class Block(NamedTuple):
    top: int  # the first row and column, counted from 0
    left: int
    rows: int
    cols: int
    encoding: int
    path: Path
    offset: int  # of its body
    size: int

    def _body(self, start: int = 0, size: int | None = None) -> bytes:
        with self.path.open("rb") as stream:
            stream.seek(self.offset + start)
            return stream.read(self.size if size is None else size)

    @property
    def is_dense(self) -> bool:
        return self.encoding in (_DENSE, _DEDUPLICATED)

    def dense(self, first: int, end: int) -> Any:
        """These rows of a block that `is_dense`."""
        if self.encoding == _DENSE:
            body = self._body(8 * first * self.cols, 8 * (end - first) * self.cols)
            return np.frombuffer(body, ">f8").reshape(end - first, self.cols)
        body = self._body()
        if body[:4] == bytes(4):  # SystemDS 3.2 begins with the first row's number, which is 0
            body = struct.pack(">ii", 1, self.cols) + body
        per_row, length = struct.unpack_from(">ii", body)
        numbers = np.frombuffer(body, ">i4", self.rows * per_row, 8).reshape(self.rows, per_row)
        distinct = np.frombuffer(body, ">f8", -1, 8 + numbers.nbytes).reshape(-1, self.cols)
        return distinct[:, :length][numbers[first:end]].reshape(end - first, self.cols)

    def entries(self) -> Entries:
        body = b"" if self.is_dense else self._body()[4:]
        i: Any
        if self.is_dense:
            dense = self.dense(0, self.rows)
            i, j = np.nonzero(dense)
            values = dense[i, j]
        elif self.encoding == _SPARSE:
            counts, pairs = _sparse_rows(body, self.rows)
            i, j, values = np.repeat(np.arange(self.rows), counts), pairs["at"], pairs["value"]
        elif self.encoding == _ULTRA_SPARSE and self.cols == 1:
            pairs = np.frombuffer(body, _PAIR)
            i, j, values = pairs["at"], np.zeros(len(pairs), np.intp), pairs["value"]
        elif self.encoding in (_ULTRA_SPARSE, _EMPTY):
            i, j, values = (np.frombuffer(body, _TRIPLE)[name] for name in ("i", "j", "value"))
        else:
            raise NotImplementedError(f"its blocks have the encoding {self.encoding}")
        if ((i < 0) | (i >= self.rows) | (j < 0) | (j >= self.cols)).any():
            raise ValueError("a cell lies outside its block")
        places = (i.astype(np.int64) + self.top, j.astype(np.int64) + self.left)
        return Entries(self.rows, self.cols, *places, values.astype(np.float64))


def _sparse_rows(body: bytes, rows: int) -> tuple[list[int], NDArray[Any]]:
    """Decodes a sparse block, in which each row is a count and that many pairs."""
    counts, pieces, at = [], [], 0
    for _ in range(rows):
        (count,) = struct.unpack_from(">I", body, at)
        counts.append(count)
        pieces.append(body[at + 4 : (at := at + 4 + count * _PAIR.itemsize)])
    if at > len(body):
        raise ValueError("it is cut short")
    return counts, np.frombuffer(b"".join(pieces), _PAIR)


def index(path: Path, size: int) -> Iterator[Block]:
    """Finds the blocks in a sequence file.

    Raises NotImplementedError for a compressed file, and ValueError for a damaged one.
    """
    end = path.stat().st_size
    with path.open("rb") as stream:
        try:
            _skip_header(stream)
            while prefix := stream.read(4):
                (length,) = struct.unpack(">i", prefix)
                if length == _SYNC:
                    stream.read(_MARKER_BYTES)
                    continue
                _, row, col, rows, cols, encoding = _RECORD.unpack(stream.read(_RECORD.size))
                rest, offset = length + 4 - _RECORD.size, stream.tell()
                if not 0 <= rest <= end - offset:
                    raise ValueError("it is cut short")
                stream.seek(rest, os.SEEK_CUR)
                top, left = (row - 1) * size, (col - 1) * size
                yield Block(top, left, rows, cols, encoding, path, offset, rest)
        except (struct.error, IndexError):
            raise ValueError("it is cut short") from None


def _skip_header(stream: BinaryIO) -> None:
    if stream.read(4) != _MAGIC:
        raise ValueError("it is not in the runtime's binary format")
    for _ in range(2):
        stream.read(stream.read(1)[0])
    if stream.read(6) != bytes(6):
        raise NotImplementedError("its blocks are compressed")
    stream.read(_MARKER_BYTES)
