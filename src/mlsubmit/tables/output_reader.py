"""Reading what the runtime's write() left: binary blocks, CSV, triples or Matrix Market."""

import struct
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mlsubmit.tables import blocks, sidecar
from mlsubmit.tables.blocks import Block
from mlsubmit.tables.table import Doubles, Entries, batch_rows, entries_of, merged

if TYPE_CHECKING:
    from mlsubmit.tables.output_text import SavedText

# What the methods of `Saved` raise for data that cannot be read. Arrow's errors are among them.
FAULTS = (ValueError, NotImplementedError, IndexError, TypeError, OverflowError, struct.error)
_LOST_PARTS = (
    "part files are missing, as when executors share no disk with the driver and "
    "spark.mlsubmit.stagingDir is not set"
)


class Saved(sidecar.Dataset):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if self.kind == "scalar":
            self.rows = self.cols = 1
        elif self.format == "mm":
            self.rows, self.cols = self.text.market_size()
        if self.format not in ("csv", "text", "mm") and (self.kind, self.format) != (
            "matrix",
            "binary",
        ):
            raise NotImplementedError(f"it is a {self.kind} in the format {self.format}")
        if not (0 <= self.rows < 2**62 and 0 <= self.cols < 2**31):
            raise ValueError(f"its size is given as {self.rows} x {self.cols}")
        # After a Spark instruction the runtime may state more than there are cells.
        self._stated_nonzeros = min(int(self.fields.get("nnz", 0)), self.rows * self.cols)
        if self._stated_nonzeros > 0 and not sidecar.parts(path):
            raise ValueError(_LOST_PARTS)

    @cached_property
    def text(self) -> "SavedText":
        from mlsubmit.tables.output_text import SavedText

        return SavedText(self)

    def scalar(self) -> str | int | float | bool | None:
        parts = (part.read_bytes() for part in sidecar.parts(self.path))
        text, kind = b"".join(parts).decode(errors="replace"), self.fields.get("value_type")
        simple = sidecar.simple_type(str(kind))
        if simple in ("string", "boolean"):
            return text if simple == "string" else text.strip().lower() in ("true", "1", "1.0")
        return int(text) if simple == "int" and text.strip().lstrip("-").isdigit() else float(text)

    @cached_property
    def _blocks(self) -> dict[int, list[Block]]:
        """The output's blocks by their first row. Spark writes them in any order."""
        found: dict[int, list[Block]] = {}
        for part in sidecar.parts(self.path):
            for block in blocks.index(part, self._size):
                ends = (block.top + block.rows, block.left + block.cols)
                if min(block[:4]) < 0 or ends[0] > self.rows or ends[1] > self.cols:
                    raise ValueError(f"a block lies outside its {self.rows} x {self.cols}")
                found.setdefault(block.top, []).append(block)
        # The runtime leaves out only blocks of zeros.
        if sum(b.rows * b.cols for row in found.values() for b in row) < self._stated_nonzeros:
            raise ValueError(_LOST_PARTS)
        return found

    @property
    def _size(self) -> int:
        return max(1, int(self.fields.get("rows_in_block", sidecar.BLOCK_SIZE)))

    @property
    def is_sparse(self) -> bool:
        if self.kind != "matrix" or self.format != "binary":
            return self.kind == "matrix" and self.format != "csv"
        return not any(block.is_dense for row in self._blocks.values() for block in row)

    def entries(self) -> Entries:
        if self.kind == "matrix" and self.format == "binary":
            pieces = [
                block.entries() for top in sorted(self._blocks) for block in self._blocks[top]
            ]
        elif self.is_sparse:
            pieces = list(self.text.triples())
        else:
            pieces, top = [], 0
            for band in self.bands():
                pieces.append(entries_of(band, top))
                top += len(band)
        return merged(self.rows, self.cols, pieces)

    def bands(self) -> Iterator[Doubles]:
        if self.kind == "scalar":
            return iter([np.full((1, 1), float(self.scalar() or 0))])
        if self.kind == "frame" or self.format == "csv":
            return self.text.bands()
        return self._block_bands() if self.format == "binary" else self.entries().bands()

    def _block_bands(self) -> Iterator[Doubles]:
        step, size = batch_rows(self.cols), self._size
        decoded: dict[Block, Entries] = {}
        for top in range(0, self.rows, step):
            end = min(top + step, self.rows)
            band = np.zeros((end - top, self.cols))
            decoded = {block: each for block, each in decoded.items() if block.top + size > top}
            for start in range(top // size * size, end, size):
                for block in self._blocks.get(start, ()):
                    first, last = max(top, start), min(end, start + block.rows)
                    if block.is_dense:
                        place = band[first - top : last - top, block.left : block.left + block.cols]
                        place[:] = block.dense(first - start, last - start)
                        continue
                    if block not in decoded:
                        decoded[block] = block.entries()
                    i, j, values = decoded[block][2:]
                    inside = (i >= top) & (i < end)
                    band[i[inside] - top, j[inside]] = values[inside]
            yield band
