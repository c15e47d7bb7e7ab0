"""What takes a table's batches: the form in which the script reads an input."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from mlsubmit.data import sidecar
from mlsubmit.data.reading import Reading
from mlsubmit.data.spelling import Rule
from mlsubmit.data.table import TEXT, Batch, Cells, Pick, Rules, Table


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
            self.reading.notice(f"nulls_in_{self.reading.kind}", cells=cells, place=self._first_gap)


def pick_of(table: Table, columns: Sequence[int], reading: Reading) -> Pick:
    places = np.array(columns, np.intp)
    if table.rules is None:
        rules = Rules([Rule()], np.zeros(len(places), np.intp))
    else:
        rules = _as_wanted(table.rules.select(places), reading, is_saved=bool(table.encoding))
    is_text = np.array([rule.type != "number" for rule in rules.distinct])[rules.numbers]
    seen = is_text.astype(np.uint8) * np.uint8(TEXT)
    return Pick(reading, places, lambda index: table.name(columns[index]), seen, rules)


def _as_wanted(rules: Rules, reading: Reading, is_saved: bool) -> Rules:
    """A matrix wants numbers, and a frame's schema= may want text as it is written."""
    if reading.kind != "frame":
        return rules._replace(distinct=[rule._replace(type="number") for rule in rules.distinct])
    numbers = np.full_like(rules.numbers, len(rules.distinct)) if is_saved else rules.numbers.copy()
    for index, name in enumerate(reading.declared_types(len(numbers))):
        if name.strip().lower() == "string":
            numbers[index] = len(rules.distinct)
    return Rules([*rules.distinct, Rule("text")], numbers)
