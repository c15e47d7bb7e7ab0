"""The runtime's binary matrix format: a Hadoop sequence file of numbered blocks.

It is exact and needs no number to be printed or parsed, which is what makes arrays fast.
"""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

SIZE = 1000  # rows and columns in a full block

_EMPTY, _ULTRA_SPARSE, _SPARSE, _DENSE = range(4)
_MAGIC = b"SEQ\x06"
_SYNC = -1  # in place of a record's length: a marker follows, at which Spark may split the file
_MARKER_BYTES = 16
_RECORD = struct.Struct(">iqqiib")  # key length, block row and column, rows, columns, encoding


class Block(NamedTuple):
    top: int  # the first row and column, counted from 0
    left: int
    rows: int
    cols: int
    encoding: int
    body: bytes


class Writer:
    def __init__(self, out: BinaryIO, package: str) -> None:
        self._out = out
        self._marker = os.urandom(_MARKER_BYTES)
        out.write(_MAGIC)
        for name in ("MatrixIndexes", "MatrixBlock"):
            java_class = f"{package}.runtime.matrix.data.{name}".encode()
            out.write(bytes([len(java_class)]) + java_class)
        out.write(struct.pack(">??i", False, False, 0) + self._marker)

    def add(self, top: int, left: int, rows: int, cols: int, values: bytes) -> None:
        """Appends a block of big-endian doubles, row after row."""
        head = _RECORD.pack(16, top // SIZE + 1, left // SIZE + 1, rows, cols, _DENSE)
        if top or left:
            self._out.write(struct.pack(">i", _SYNC) + self._marker)
        self._out.write(struct.pack(">i", len(head) - 4 + len(values)) + head)
        self._out.write(values)


def read(path: Path, size: int, *, bodies: bool = True) -> Iterator[Block]:
    """Raises NotImplementedError for a compressed file, and ValueError for a damaged one."""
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
                rest = length + 4 - _RECORD.size
                if not 0 <= rest <= end - stream.tell():
                    raise ValueError("it is cut short")
                body = stream.read(rest if bodies else 0)
                stream.seek(rest - len(body), os.SEEK_CUR)
                yield Block((row - 1) * size, (col - 1) * size, rows, cols, encoding, body)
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


def runs(block: Block, *, whole: bool) -> Iterator[tuple[int, int, bytes]]:
    """Row and column in the block, and the big-endian doubles from there on. The rest is zero.

    With `whole`, a run may go on into the next rows.
    """
    body = block.body
    if block.encoding == _DENSE and whole:
        yield 0, 0, body
    elif block.encoding == _DENSE:
        step = 8 * block.cols
        yield from ((row, 0, body[row * step : (row + 1) * step]) for row in range(block.rows))
    elif block.encoding == _SPARSE:
        at = 4
        for row in range(block.rows):
            start = at + 4
            at = start + 12 * struct.unpack_from(">i", body, at)[0]
            yield from ((row, col, v) for col, v in struct.iter_unpack(">i8s", body[start:at]))
    elif block.encoding == _ULTRA_SPARSE and block.cols > 1:
        yield from struct.iter_unpack(">ii8s", body[4:])
    elif block.encoding == _ULTRA_SPARSE:
        yield from ((row, 0, value) for row, value in struct.iter_unpack(">i8s", body[4:]))
    elif block.encoding != _EMPTY:
        raise NotImplementedError(f"its blocks have the encoding {block.encoding}")
