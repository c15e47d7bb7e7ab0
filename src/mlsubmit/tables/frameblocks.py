"""The binary frame format of SystemDS 3.2 to 3.4: blocks of rows, column after column."""

import struct
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow.compute as pc

from mlsubmit.tables import blocks, buffers
from mlsubmit.tables.table import Cells

VERSIONS = ("3.2.", "3.3.", "3.4.")
# The runtime's numbers for a column's type and for the array that holds it, and the cells' type.
_TYPES = {
    "DOUBLE": (4, 6, ">f8"),
    "INT": (6, 4, ">i8"),
    "BOOLEAN": (7, 1, "?"),
    "STRING": (8, 0, ""),
}
_OPTIONAL = 9
_MOST_BYTES = 65_535
_OF_FOUR_BYTES = 0xF0


class Columns(NamedTuple):
    names: Sequence[str]
    types: Sequence[str]
    encoding: Sequence[tuple[str | None, int]] | None


def can_hold(texts: Any) -> bool:
    # A character of four bytes takes six here.
    if np.diff(buffers.spans(texts)[0]).max() * 3 // 2 <= _MOST_BYTES:
        return True
    return bool(np.diff(_in_java(texts)[0]).max() <= _MOST_BYTES)


class Writer:
    def __init__(self, out: BinaryIO, columns: Columns, missing_as_null: bool) -> None:
        classes = (
            "org.apache.hadoop.io.LongWritable",
            "org.apache.sysds.runtime.frame.data.FrameBlock",
        )
        self._sync = blocks.start_file(out, *classes)
        self._out, self._types, self._missing_as_null = out, columns.types, missing_as_null
        self._top = 0
        encoding = columns.encoding or [(None, -1)] * len(columns.names)
        names = _each_prefixed(columns.names)
        fills = _each_prefixed([fill or "" for fill, _ in encoding])
        self._heads = [
            bytes([_TYPES[kind][0]]) + name + struct.pack(">q", count) + fill
            for kind, name, (_, count), fill in zip(
                self._types, names, encoding, fills, strict=True
            )
        ]

    def add(self, cells: Cells) -> None:
        rows, width = cells.numbers.shape
        by_column = np.ascontiguousarray(cells.numbers.T, ">f8")
        has_nulls: Any = (
            np.isnan(cells.numbers).any(axis=0) if self._missing_as_null else np.zeros(width, bool)
        )
        pieces: list[Any] = [struct.pack(">qii?", self._top + 1, rows, width, False)]
        for index, kind in enumerate(self._types):
            _, array, dtype = _TYPES[kind]
            pieces.append(self._heads[index])
            values = by_column[index]
            if kind == "STRING":  # -1 leaves it to the runtime to measure them in memory
                pieces += [struct.pack(">bq", array, -1), _prefixed(cells.texts[index])[1]]
            elif has_nulls[index]:
                known = ~np.isnan(values)
                pieces += [bytes([_OPTIONAL, array]), np.where(known, values, 0).astype(dtype)]
                pieces += [bytes([_TYPES["BOOLEAN"][1]]), known]
            else:
                pieces += [bytes([array]), values.astype(dtype, copy=False)]
        record = b"".join(pieces)
        self._out.write(self._sync * bool(self._top) + struct.pack(">ii", len(record), 8))
        self._out.write(record)
        self._top += rows


def _each_prefixed(words: Sequence[str]) -> list[bytes]:
    ends, content = _prefixed(buffers.texts(words))
    return [content[start:end].tobytes() for start, end in pairwise(ends)]


def _prefixed(texts: Any) -> tuple[Any, Any]:
    """As Java's writeUTF: each text after its length. Also gives where each begins."""
    offsets, content = _in_java(texts)
    lengths = np.diff(offsets).astype(">u2").view(np.uint8)
    prefixed = np.insert(content, np.repeat(offsets[:-1], 2), lengths)
    return offsets + 2 * np.arange(len(offsets)), prefixed


def _in_java(texts: Any) -> tuple[Any, Any]:
    """Offsets and bytes in Java's UTF-8, which encodes each half of a surrogate pair alone."""
    offsets, content = buffers.spans(pc.fill_null(texts, buffers.text("")))
    offsets, content = offsets - offsets[0], content[offsets[0] : offsets[-1]]
    wide = np.flatnonzero(content >= _OF_FOUR_BYTES)
    if not len(wide):
        return offsets, content
    characters = content[wide[:, None] + np.arange(4)].tobytes().decode()
    halves = np.frombuffer(characters.encode("utf-16-be"), ">u2")
    encoded = np.stack((0xE0 | halves >> 12, 0x80 | halves >> 6 & 0x3F, 0x80 | halves & 0x3F), 1)
    content = np.insert(content, np.repeat(wide, 2), 0)
    content[(wide + 2 * np.arange(len(wide)))[:, None] + np.arange(6)] = encoded.reshape(-1, 6)
    return offsets + 2 * np.searchsorted(wide, offsets), content
