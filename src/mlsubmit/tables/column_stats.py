"""Each column's nulls, distinct values and range, from all the rows of a table."""

import math
from typing import Any

import pyarrow as pa

from mlsubmit.tables import buffers, projection, sources, spelling
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.options import Choices
from mlsubmit.tables.table import TEXT, Table

# Of all columns together. Each may keep its share, and is not counted past that.
_MOST_KEPT = 50_000_000


class _Tally:
    def __init__(self, most: int) -> None:
        self._most, self._nulls, self._ends = most, 0, list[Any]()
        # The distinct values so far, and those that have come since. None past the limit.
        self._pieces: list[Any] | None = []

    def add(self, values: Any) -> None:
        import pyarrow.compute as pc

        self._nulls += values.null_count
        values = values.drop_null().unique()
        if len(values):
            found = [*self._ends, *pc.min_max(values).as_py().values()]
            self._ends = [min(found), max(found)]
        if self._pieces is not None:
            self._pieces.append(values)
            if sum(map(len, self._pieces)) > 2 * len(self._pieces[0]):
                self._count()

    def _count(self) -> int | None:
        if not self._pieces:
            return None if self._pieces is None else 0
        distinct = pa.chunked_array(self._pieces).unique()
        self._pieces = [distinct] if len(distinct) <= self._most else None
        return len(distinct) if self._pieces else None

    def result(self) -> dict[str, Any]:
        low, high = map(_for_json, self._ends or (None, None))
        return {"nulls": self._nulls, "distinct": self._count(), "min": low, "max": high}


def of_table(table: Table, choices: Choices, context: ReadContext) -> tuple[int, list[Any]]:
    """The number of rows, and the statistics of each chosen column. Text sorts by its bytes."""
    context = sources.check_settings(table, choices, context)
    columns = projection.chosen(table, context)
    table.infer(columns)
    chosen = projection.project(table, columns, context)
    null_words = spelling.NA_WORDS if table.is_text and not context.settings.na else ()
    while True:  # again, if a column has turned out to be text after its first rows
        rows, texts = 0, None
        tallies = [_Tally(_MOST_KEPT // len(columns)) for _ in columns]
        for batch in table.batches(sorted(set(columns))):
            cells = batch.cells(chosen)
            texts = set(cells.texts) if texts is None else texts
            if texts != set(cells.texts):
                chosen.seen[[*texts, *cells.texts]] |= TEXT
                break
            for index, tally in enumerate(tallies):
                if (values := cells.texts.get(index)) is None:
                    tally.add(pa.array(cells.numbers[:, index] + 0.0, from_pandas=True))
                else:
                    is_null = buffers.among(values, null_words) | ~buffers.present(values)
                    tally.add(buffers.only(values, ~is_null))
            rows += len(batch)
        else:
            return rows, [tally.result() for tally in tallies]


def _for_json(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return int(value) if value.is_integer() else value if math.isfinite(value) else str(value)
