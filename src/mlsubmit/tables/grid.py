"""Delimited text split into cells by pyarrow, as one long column.

pyarrow pays for each column of each batch: a table of 100 x 100,000 takes it 14 s and 1.3 GB,
and the same cells in one column 1 s and 0.1 GB. So each delimiter becomes a line end, and each
line end a cell of its own. That also leaves ragged and blank rows for us to see and to name.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from mlsubmit.options import limits
from mlsubmit.tables import buffers
from mlsubmit.tables.buffers import Flags
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.table import EXACT_INTEGERS

Indices = NDArray[np.intp]
ReadColumns = Callable[[bytes], Sequence[Any]]

CHUNK_BYTES = 1 << 22
# Bytes that UTF-8 never holds.
_ENDS = {b"\r\n": b"\xfe", b"\r": b"\xfd", b"\n": b"\xff"}
# A noncharacter, which stands at both ends of a cell whose quotes mean something: " 7" and "NA".
_GUARD = "\ufdd0"
_WIDEST = 200
_BLOCK_BYTES = 1 << 19


@dataclass(frozen=True)
class Grid:
    split_cells: Callable[[], Any]
    starts: Indices  # for each row: its first cell,
    widths: Indices  # the number of its cells,
    lines: Indices  # and the line on which it begins
    source: bytes
    first_line: int
    # Where `Columnwise` has read them, the cells are split only if these will not do.
    columns: Sequence[Any] = ()

    @property
    def cells(self) -> Any:
        """Strings, with a null after each row."""
        return self.split_cells()

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Any) -> "Grid":
        chosen = {name: getattr(self, name)[rows] for name in ("starts", "widths", "lines")}
        return replace(self, columns=(), **chosen)

    def _regular_width(self) -> int:
        """The width of the rows, or 0 if they differ or are only some of those in `cells`."""
        width = int(self.widths.max(initial=0))
        is_regular = len(self.cells) == len(self) * (width + 1) and (self.widths == width).all()
        return width if is_regular else 0

    def _has(self, columns: Any, wanted: Any) -> bool:
        return bool(self.columns) and all(self.columns[c].type == wanted for c in columns)

    def plain_numbers(self, columns: Any) -> NDArray[np.float64] | None:
        """These columns, if they are known to hold finite numbers with at most a point."""
        if not self._has(columns, pa.float64()):
            return None
        return np.array([buffers.view(self.columns[c], np.float64) for c in columns]).T

    def cells_of(self, columns: Any) -> Any:
        """The cells of these sorted columns, row after row. One that a row lacks is null."""
        if self._has(columns, pa.string()):
            places = np.arange(len(columns) * len(self)).reshape(-1, len(self)).T.ravel()
            return buffers.take(pa.concat_arrays([self.columns[c] for c in columns]), places)
        columns, width = np.asarray(columns), self._regular_width()
        if width == len(columns) == columns[-1] + 1:  # only the nulls must go
            offsets, content = buffers.spans(self.cells)
            starts = offsets[:-1].reshape(len(self), -1)[:, :-1]
            return buffers.strings(np.append(starts, offsets[-1]), content)
        if width > columns[-1] and len(columns) > width // 4:
            wanted = np.zeros(width + 1, bool)
            wanted[columns] = True
            return self.cells.filter(buffers.from_numpy(np.tile(wanted, len(self))))
        places = self.starts[:, None] + np.minimum(columns, self.widths[:, None])
        return buffers.take(self.cells, places.ravel())

    def filled(self, first: int = 0) -> Flags:
        """Whether each row holds anything from column `first` on."""
        if any(column.type == pa.float64() for column in self.columns[first:]):
            return np.ones(len(self), bool)
        found = has_text(self.cells_of([first]))
        rest = np.flatnonzero(~found & (self.widths > first + 1))
        if len(rest):
            counts = self.widths[rest] - first
            bounds = np.cumsum(counts) - counts
            places = np.repeat(self.starts[rest] + first - bounds, counts) + np.arange(counts.sum())
            found[rest] = np.logical_or.reduceat(has_text(buffers.take(self.cells, places)), bounds)
        return found


def has_text(cells: Any) -> Flags:
    return np.diff(buffers.spans(pc.utf8_trim_whitespace(cells))[0]) > 0


def bare(cells: Any) -> Any:
    """Trims the cells. A cell that its row lacks is empty."""
    offsets, content = buffers.spans(cells)
    if len(content) and content.max() >= _GUARD.encode()[0]:
        return pc.ascii_trim_whitespace(pc.replace_substring(cells, _GUARD, ""))
    if len(content) and content.min() <= ord(" "):
        edges = (content.take(at, mode="clip") for at in (offsets[:-1], offsets[1:] - 1))
        if any(edge.min() <= ord(" ") for edge in edges):
            return pc.ascii_trim_whitespace(cells)
    return cells


def texts(
    cells: Any, null_words: Sequence[str], is_quoted_text: bool = False, trims: bool = False
) -> Any:
    """The cells as text, trimmed outside quotes. With `is_quoted_text`, "NA" is never null."""
    cells = pc.utf8_trim_whitespace(cells)
    trimmed = bare(cells)
    is_null = buffers.among(trimmed, ("", *null_words))
    if is_quoted_text:
        is_null &= ~buffers.among(cells, [f"{_GUARD}NA{_GUARD}"])
    is_guarded = trimmed is not cells and not trims
    return buffers.only(
        pc.replace_substring(cells, _GUARD, "") if is_guarded else trimmed, ~is_null
    )


def split(
    chunks: Iterable[bytes],
    delimiter: str,
    line: int,
    context: ReadContext,
    read_columns: ReadColumns | None = None,
) -> Iterator[Grid]:
    """Splits chunks of text, from line number `line` on. A run of spaces is one delimiter."""
    rest, column = b"", 0
    for chunk in chunks:
        source = rest + chunk
        if read_columns and (columns := read_columns(source)):
            yield _of_columns(columns, source, delimiter, line)
            line += len(columns[0])
            continue
        cells, breaks = _cells(source, delimiter)
        ends = np.flatnonzero(~buffers.present(cells))
        starts = np.concatenate(([0], ends + 1))
        lines = line + np.arange(len(starts))
        if breaks is not None:
            lines += np.concatenate(([0], np.cumsum(breaks)))[starts]
        _check_lengths(cells, starts, lines, context)
        column = len(cells) - int(starts[-1])  # above 0 if the chunk ends inside a quote
        rest = b"".join(source.splitlines(True)[lines[-1] - line :]) if column else b""
        if len(ends):
            rows = starts[:-1], ends - starts[:-1], lines[:-1]
            yield Grid(partial(_same, cells), *rows, source, line)
        line = int(lines[-1])
    if rest:
        raise context.refusal("unclosed_quote", (line, column))


def _same(cells: Any) -> Any:
    return cells


def _of_columns(columns: Sequence[Any], source: bytes, delimiter: str, line: int) -> Grid:
    rows, width = np.arange(len(columns[0])), len(columns)
    split_cells, widths = cache(lambda: _cells(source, delimiter)[0]), np.full(len(rows), width)
    return Grid(split_cells, rows * (width + 1), widths, line + rows, source, line, columns)


def _cells(source: bytes, delimiter: str) -> tuple[Any, Any]:
    """Splits text into cells, and counts the line breaks in each if there are any."""
    mark, has_quotes = delimiter.encode(), b'"' in source
    if has_quotes and any(each in source for each in (b' "', b'" ', b'"NA"')):
        # pyarrow would keep quotes that follow a space, and it does not tell which cells had any.
        quoted = rb'(\A|[\r\n]|%s) *("[^"]*(?:""[^"]*)*"?)' % re.escape(mark)
        source = re.sub(quoted, _guarded, source)
    ends = _ENDS if b"\r" in source else {b"\n": _ENDS[b"\n"]}
    for end in ends:
        if end != b"\n":
            source = source.replace(end, ends[end])
    for end, code in reversed(ends.items()):
        source = source.replace(end if end == b"\n" else code, b"\n%s\n" % code)
    flat = _as_line_feeds(source, mark)
    table = csv.read_csv(
        pa.py_buffer(flat),
        csv.ReadOptions(column_names=["cell"], block_size=len(source) + 1, use_threads=False),
        csv.ParseOptions(
            delimiter=delimiter if delimiter.isascii() else "\x1f",
            newlines_in_values=True,
            ignore_empty_lines=delimiter == " ",
        ),
        csv.ConvertOptions(
            column_types={"cell": pa.binary()},
            null_values=list(ends.values()),
            strings_can_be_null=True,
        ),
    )
    cells, breaks = table.column(0).chunk(0), None
    if has_quotes and (buffers.spans(cells)[1] == ord("\n")).any():
        if buffers.spans(cells)[1].max() >= min(b"".join(_ENDS.values())):
            counts = (pc.count_substring(cells, code) for code in ends.values())
            breaks = sum(buffers.view(each, np.int32) * buffers.present(each) for each in counts)
        for code in ends.values() if breaks is not None else ():
            cells = pc.replace_substring(cells, b"\n%s\n" % code, code)
        cells = pc.replace_substring(cells, b"\n", mark)
        for end, code in ends.items() if breaks is not None else ():
            cells = pc.replace_substring(cells, code, end)
    return cells.view(pa.string()), breaks


def _guarded(found: re.Match[bytes]) -> bytes:
    before, cell = found.groups()
    text = cell[1:-1]
    if cell.endswith(b'"') and (text == b"NA" or b"" != text.strip() != text):
        return b'%s"%s%s%s"' % (before, _GUARD.encode(), text, _GUARD.encode())
    return before + cell


def _as_line_feeds(source: bytes, mark: bytes) -> Any:
    if len(mark) > 1:
        return source.replace(mark, b"\n")
    # Three times as fast as replace(), and the other thread can run meanwhile.
    content = np.frombuffer(source, np.uint8)
    change = (content == mark[0]).view(np.uint8)
    change *= mark[0] ^ ord("\n")
    change ^= content
    return change


def _check_lengths(cells: Any, starts: Indices, lines: Indices, context: ReadContext) -> None:
    limit = limits.CELL
    if np.diff(buffers.spans(cells)[0]).max(initial=0) > limit.most:
        lengths = buffers.view(pc.utf8_length(cells), np.int32) * buffers.present(cells)
        if (lengths > limit.most).any():
            cell = int((lengths > limit.most).argmax())
            row = np.searchsorted(starts, cell, side="right") - 1
            message = f"a cell has more than {limit.amount}"
            raise context.error(message, limit.hint, lines[row], cell - starts[row] + 1)


class Columnwise:
    """A shortcut for regular stretches of a narrow table: pyarrow reads numbers as it splits.

    That takes all cores. It learns from the first batches how each column is wanted.
    """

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
