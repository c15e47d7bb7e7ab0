"""A shortcut for the regular stretches of a narrow table: pyarrow reads numbers as it splits.

That takes all cores. The one long column of grid.py serves whatever this gives up on.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from mlsubmit.data import buffers
from mlsubmit.data.table import EXACT_INTEGERS
from mlsubmit.options import limits

_WIDEST = 200
_BLOCK_BYTES = 1 << 19


class Columnwise:
    """Learns from the first batches how each column is wanted."""

    def __init__(self, width: int, delimiter: str) -> None:
        self._width, self._delimiter = width, delimiter
        self._is_worth_trying = 1 < width <= _WIDEST and delimiter.isascii() and delimiter != " "
        self._as_numbers = self._as_text = frozenset[int]()

    def note(self, columns: Any, *, as_numbers: bool) -> None:
        if self._is_worth_trying and as_numbers:
            self._as_numbers |= set(map(int, columns))
        elif self._is_worth_trying:
            self._as_text |= set(map(int, columns))

    def read(self, source: bytes) -> list[Any]:
        """Every column, as doubles or as strings, where each line is a row. Otherwise none."""
        numeric = self._as_numbers - self._as_text
        if not (self._is_worth_trying and numeric) or b'"' in source:
            return []
        types = {str(c): pa.float64() if c in numeric else pa.string() for c in range(self._width)}
        try:
            table = csv.read_csv(
                pa.py_buffer(source),
                csv.ReadOptions(column_names=types, block_size=_BLOCK_BYTES),
                csv.ParseOptions(delimiter=self._delimiter, ignore_empty_lines=False),
                csv.ConvertOptions(column_types=types, null_values=[], check_utf8=False),
            )
        except pa.ArrowInvalid:
            table = None
        columns = [column.combine_chunks() for column in table.columns] if table else []
        self._is_worth_trying = bool(columns) and all(map(_needs_no_message, columns))
        return columns if self._is_worth_trying else []


def _needs_no_message(column: Any) -> bool:
    if column.type == pa.string():
        return bool(np.diff(buffers.spans(column)[0]).max() <= limits.CELL.most)
    values = buffers.view(column, np.float64)
    return bool(values.min() > -EXACT_INTEGERS and values.max() < EXACT_INTEGERS)
