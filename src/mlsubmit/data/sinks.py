"""What takes a table's batches: the form in which the script reads an input."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from mlsubmit.data import sidecar
from mlsubmit.data.reading import Reading
from mlsubmit.data.table import Batch, Cells, Pick, Table


class Form(NamedTuple):
    """What the script's read() and the runtime leave us to write."""

    format: str  # binary, csv, text or mm
    package: str
    header: bool | None = None
    separator: str = ","
    gaps_as_null: bool = False  # in a frame's numbers, for `omit` and `impute`


class Sink(ABC):
    """Each pass over the table is `start`, `add` for each batch, and `finish`."""

    def __init__(
        self, table: Table, columns: Sequence[int], reading: Reading, form: Form, path: Path
    ) -> None:
        self.table, self.columns, self.reading = table, columns, reading
        self.form, self.path = form, path
        self.pick = pick_of(table, columns, reading)

    def start(self, out: BinaryIO) -> None:
        self.out = out
        self.rows = self._gaps = 0
        self._first_gap = ""

    @abstractmethod
    def add(self, batch: Batch) -> None: ...

    @abstractmethod
    def finish(self) -> sidecar.Sidecar | None:
        """None asks for another pass."""

    def count_gaps(self, batch: Batch, cells: Cells) -> None:
        if not self.table.reports_gaps:
            return
        gaps = np.isnan(cells.numbers)
        for index, text in cells.texts.items():
            if text.null_count:
                from mlsubmit.data import buffers

                gaps[:, index] = ~buffers.present(text)
        count = int(np.count_nonzero(gaps))
        if count and not self._gaps:
            row, index = divmod(int(gaps.argmax()), len(self.columns))
            self._first_gap = batch.place(row, self.columns[index])
        self._gaps += count

    def warn_of_gaps(self) -> None:
        if self._gaps:
            cells = "1 empty or NA cell" if self._gaps == 1 else f"{self._gaps} empty or NA cells"
            became = "left missing" if self.reading.kind == "frame" else "read as NaN"
            self.reading.warn(f"{cells} {became}; the first is at {self._first_gap}")


def pick_of(table: Table, columns: Sequence[int], reading: Reading) -> Pick:
    seen = np.zeros(len(columns), np.uint8)
    return Pick(reading, np.array(columns, np.intp), lambda i: table.name(columns[i]), seen)
