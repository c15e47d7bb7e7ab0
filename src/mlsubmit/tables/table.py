"""What every format is read into: a table that gives its rows in batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from mlsubmit.errors import UsageError
from mlsubmit.options.values import column_word
from mlsubmit.tables import scan_diagnostics
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.table_spec import Rules, Spare, TableSpec

T = TypeVar("T")
Doubles = NDArray[np.float64]

# What has been seen in a column, as bits. WORD is true or false spelled out in a text file.
# LONG comes with TEXT, for numbers that are text only because a double would round them.
INTEGER, DOUBLE, BOOLEAN, WORD, TEXT, NULL, LONG = (1 << bit for bit in range(7))
EXACT_INTEGERS = 2**53
# The key of `Table.encoding` in an Arrow schema's metadata and in a DataFrame's `attrs`.
ENCODING_KEY = "mlsubmit.encoding"
_BATCH_CELLS = 1 << 19
_MOST_NAMED = 20


@dataclass
class Projection:
    """The columns that one input takes from a table."""

    context: ReadContext
    columns: NDArray[np.intp]
    name: Callable[[int], str]  # of the first, second, ... of them
    seen: NDArray[np.uint8]  # for a frame: each batch adds its bits, and gives TEXT as text
    rules: Rules

    @property
    def is_frame(self) -> bool:
        return self.context.kind == "frame"

    def drop(self, *indices: int) -> str:
        """The flag that leaves out these columns, with those that are left out already."""
        before = self.context.selection.drop
        words = [column_word(item.text) if item.quoted else item.text for item in before]
        words += (column_word(self.name(index)) for index in indices[:_MOST_NAMED])
        return self.context.flag("drop", ",".join(words))

    def no_numbers(self, index: int, what: str, others: Sequence[int] = ()) -> UsageError:
        hint = f"leave {'such columns' if others else 'it'} out with {self.drop(index, *others)}"
        if not self.is_frame:
            hint += f"; {self.context.how_to_take_text}"
        wanted = "numbers or text" if self.is_frame else "real numbers"
        message = f"column {self.name(index)!r} does not hold {wanted}, but {what}"
        return self.context.error(message, hint)

    def warn_rounded(self, index: int) -> None:
        column = scan_diagnostics.shown(self.name(index))
        self.context.notice("rounded", column=column, drop=self.drop(index))

    def select(self, indices: NDArray[np.intp]) -> "Projection":
        """The projection of some of these columns, with a copy of what has been seen in them."""
        columns, seen, rules = self.columns[indices], self.seen[indices], self.rules.select(indices)
        return replace(
            self, columns=columns, name=lambda i: self.name(indices[i]), seen=seen, rules=rules
        )


class Cells(NamedTuple):
    numbers: Doubles  # rows by chosen columns; NaN is missing, and a column of text is all 0
    texts: dict[int, Any]  # Arrow strings, by their place among the chosen columns
    is_whole: bool = False  # known to have no missing value


class Entries(NamedTuple):
    """A sparse matrix. Places count from 0."""

    rows: int
    cols: int
    i: NDArray[Any]
    j: NDArray[Any]
    values: Doubles

    def bands(self) -> Iterator[Doubles]:
        order = np.argsort(self.i, kind="stable")
        i, j, values = self.i[order], self.j[order], self.values[order]
        step, end = batch_rows(self.cols), 0
        for top in range(0, self.rows, step):
            band = np.zeros((min(step, self.rows - top), self.cols))
            start, end = end, int(np.searchsorted(i, i.dtype.type(top + len(band))))
            band[i[start:end] - top, j[start:end]] = values[start:end]
            yield band


def entries_of(band: Doubles, top: int) -> Entries:
    i, j = np.nonzero(band)
    return Entries(len(band), band.shape[1], i + top, j, band[i, j])


def merged(rows: int, cols: int, pieces: list[Entries]) -> Entries:
    nothing = entries_of(np.empty((0, 0)), 0)
    i, j, values = (np.concatenate([each[n] for each in (nothing, *pieces)]) for n in (2, 3, 4))
    return Entries(rows, cols, i, j, values)


class Batch(Protocol):
    def __len__(self) -> int: ...

    def cells(self, projection: Projection) -> Cells: ...

    def key(self, column: int) -> Any:
        """A column as an Arrow array, with nothing lost."""

    def place(self, row: int, column: int) -> str: ...


class Table(ABC):
    format: str
    width: int
    spec: TableSpec  # from `infer` on
    names: list[str] | None = None
    rows: int | None = None  # where that is known before reading
    is_text = False  # whether `--csv` applies, and the types are ours to find
    reports_nulls = True  # in an array, NaN is just a value
    is_cut = False  # whether it has only the heads of its files
    # Of a sparse file in a check: the share of its entries that was read.
    share = 1.0
    # For each column of `transformencode`'s metadata: the value for a null, and the categories.
    encoding: list[tuple[str | None, int]] | None = None

    def __init__(self, context: ReadContext) -> None:
        self.context = context
        self.spare: dict[int, Spare] = {}
        self.types: dict[int, str] = {}  # of columns that are neither numbers nor plain text
        self.aliases: dict[str, int] = {}  # names of single columns, where not all have one
        self.in_frames: dict[int, Any] = {}  # whole columns of text that a frame gets instead
        self.guesses: list[str] = []

    def infer(self, wanted: Sequence[int]) -> None:
        """Sets `spec`. An ambiguity in a column that is not `wanted` is not pursued."""
        self.spec = TableSpec(self.format)

    @abstractmethod
    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        """All the rows. Only `columns`, which are sorted, will be asked of a batch."""

    def head_batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        """As `batches`, for the head of a file, of whose rows no count should be reported."""
        return self.batches(columns)

    def stated_types(self) -> list[str] | None:
        """The types of all columns, for a table whose rows cannot be looked at."""
        return None

    def stated_rows(self) -> int | None:
        """The number of rows, where the format states it. It may open every part."""
        return self.rows

    def estimated_rows(self) -> int | None:
        """The number of rows, estimated from the head of a text file."""
        return None

    def entries(self, columns: Sequence[int]) -> Entries | None:
        """These columns, if the table is sparse."""
        return None

    def take_encoding(self, saved: Any) -> None:
        """Sets `encoding` from what was saved by column name, if it covers every column."""
        if all(self.name(column) in saved for column in range(self.width)):
            found = (saved[self.name(column)] for column in range(self.width))
            self.encoding = [(fill and str(fill), int(count)) for fill, count in found]
            self.reports_nulls = False

    def given_name(self, column: int) -> str:
        aliases = (alias for alias, place in self.aliases.items() if place == column)
        return self.names[column] if self.names else next(aliases, "")

    def name(self, column: int) -> str:
        return self.given_name(column) or f"C{column + 1}"


def batch_rows(width: int) -> int:
    """The rows in a batch: few enough for the cache, enough to pay for each column's work."""
    width = max(1, width)
    return max(1, _BATCH_CELLS // width, min(256, 8 * _BATCH_CELLS // width))


def ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Makes the next item on a second thread while the caller works on this one."""
    from concurrent.futures import ThreadPoolExecutor

    try:
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(next, items, None)
            while (item := coming.result()) is not None:
                coming = pool.submit(next, items, None)
                yield item
    finally:
        if isinstance(items, Generator):
            items.close()
