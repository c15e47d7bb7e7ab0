"""A user's CSV or TSV file, read as a stream of rows of one width."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, compress, count, islice

from mlsubmit.data import layout, numbers
from mlsubmit.data.layout import Row
from mlsubmit.data.textfile import File, lines_of

_SAMPLE_CHARACTERS = 1 << 18
_SAMPLE_LINES = 1000
_FEWEST_LINES = 8
_DECIMAL_EVIDENCE = 10_000


class Table:
    def __init__(self, file: File) -> None:
        self.file = file
        self.request = file.request
        self.encoding = file.encoding()
        self.layout = layout.find(self._sample(), self.request)
        self.numeric = [True] * len(self.layout.columns)  # the columns that show the decimal mark

    @cached_property
    def _needed(self) -> int:
        """Cells that a row must have: it may lack the empty ones at its end."""
        return max(set(range(self.layout.width)) - set(self.layout.unused)) + 1

    def _sample(self) -> list[str]:
        settings = self.request.settings
        lines: list[str] = []
        size = 0
        with self.file.text(self.encoding) as stream:
            source = lines_of(stream, self.request)
            lines += ("\n" for _ in islice(source, settings.skip or 0))
            skipped = len(lines)
            for line in source:
                lines.append(line)
                size += len(line)
                taken = len(lines) - skipped
                if taken >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and taken >= _FEWEST_LINES):
                    return lines
        filled = [i for i, line in enumerate(lines) if line.strip(" \t\r\n,;")]
        footer = filled[-settings.footer :] if settings.footer else []
        return lines[: footer[0]] if footer else lines

    def rows(self, *, final: bool) -> Iterator[Row]:
        """The wanted cells of each row of data. Only the final pass warns."""
        shape, footer = self.layout, self.request.settings.footer
        whole = shape.columns == list(range(shape.width)) and not shape.unused
        rows = self._filled_rows("converting" if final else "checking", warn=final)
        line = 0
        for line, cells in _all_but_last(rows, footer) if footer else rows:
            if whole and len(cells) == shape.width:
                yield line, cells
            else:
                self._check_width(line, cells)
                yield line, [cells[i] for i in shape.columns]
        if not line:
            raise self.request.error("no rows of data are left", "check the --csv settings")

    def _cells(self, verb: str) -> Iterator[Row]:
        shape = self.layout
        with self.file.text(self.encoding, verb) as stream:
            lines: Iterable[str] = islice(lines_of(stream, self.request), shape.above, None)
            if shape.width == 1:  # tells a line of spaces from "", which is a missing value
                lines = (line if line.strip() else "\n" for line in lines)
            # One more line end, which comes out as a row of its own unless a quote is open.
            reader = layout.split(chain(lines, ["\n"]), shape.delimiter)
            ended, held = shape.above, None
            try:
                for cells in reader:
                    if held:
                        yield held
                        ended = held[0]
                    held = (shape.above + reader.line_num, cells)
                if held and held[1]:
                    raise csv.Error("a quote is never closed")
            except csv.Error as error:
                layout.refuse_long_cell(error, self.request, ended + 1)
                hint = "close the quote, or double it if it is part of the text"
                column = len(held[1]) if held else 1
                raise self.request.error(str(error), hint, ended + 1, column) from None

    def _filled_rows(self, verb: str, warn: bool) -> Iterator[Row]:
        """Drops blank lines. Those that may stand for a row of missing values are counted."""
        width, choice = self.layout.width, self.request.settings.empty_rows
        first = skipped = blank_lines = 0
        for line, cells in self._cells(verb):
            if width == 1 and not cells:
                blank_lines += 1  # an empty cell, unless it is the end of the file
                continue
            filled = width == 1 or (cells and cells[0].strip()) or not layout.is_blank(cells)
            if blank_lines or (not filled and len(cells) > 1):
                empty = range(line - blank_lines, line) or [line]
                first, skipped, blank_lines = first or empty[0], skipped + len(empty), 0
                if choice == "keep":
                    yield from ((number, [""] * width) for number in empty)
            if filled:
                yield line, cells
        if skipped and warn and not choice:
            self.request.warn(
                f"{skipped} empty row(s) skipped, the first at line {first}; "
                f"{self.request.option('empty_rows=keep')} reads them as missing values"
            )

    def _check_width(self, line: int, cells: list[str]) -> None:
        shape, request = self.layout, self.request
        needed = self._needed
        stray = [i for i in shape.unused if i < len(cells) and cells[i].strip()]
        if stray:
            hint = f"mend the row, or choose the columns with {request.option('columns=1-')}"
            raise request.error("a value in a column that began empty", hint, line, stray[0] + 1)
        if len(cells) < needed or not layout.is_blank(cells[shape.width :]):
            source = "the header has" if shape.names else "the first row has"
            message = f"the row has {len(cells)} cell(s), but {source} {needed}"
            hint = (
                f"mend the row; for lines that are not data give {request.option('skip=N')} or "
                f"{request.option('footer=N')}, and for another delimiter "
                f"{request.option('delimiter=CHAR')}"
            )
            raise request.error(message, hint, line, min(len(cells), needed) + 1)

    @cached_property
    def decimal(self) -> str:
        """The decimal mark, as shown by the first number that can be read only one way."""
        if self.request.settings.decimal:
            return self.request.settings.decimal
        delimiter = self.layout.delimiter
        doubtful = None
        for line, column, cell in islice(self._marked_cells(), _DECIMAL_EVIDENCE):
            marks = numbers.marks(cell)
            if len(marks) == 1:
                return marks
            if marks and (delimiter == ";") == ("." in cell):
                doubtful = doubtful or (line, column, cell)
            elif marks and delimiter == ",":
                return "."
        if doubtful:
            line, column, cell = doubtful
            point, comma = (self.request.option(f"decimal={mark}") for mark in ("point", "comma"))
            message = f"{cell.strip()!r} may have a decimal mark or a thousands separator"
            raise self.request.error(message, f"give {point} or {comma}", line, column)
        return "," if delimiter == ";" else "."

    def _marked_cells(self) -> Iterator[tuple[int, int, str]]:
        for line, cells in self.rows(final=False):
            for i, cell in enumerate(cells):
                if ("." in cell or "," in cell) and self.numeric[i]:
                    yield line, self.layout.columns[i] + 1, cell

    def spell_plain(self, given: Sequence[str]) -> tuple[list[str], Iterable[int]]:
        """Spells many cells at once, but for those whose positions it returns: they need a look."""
        text = "\0".join(given)
        if self.request.settings.na or text.count("\0") != len(given) - 1:
            return list(given), range(len(given))
        cells = list(given)
        if ("." in text or "," in text) and self.decimal == ",":
            text = text.replace(".", "!").replace(",", ".")  # a point must not look plain
            cells = text.split("\0")
        shapes = text.encode(errors="replace").translate(numbers.TO_SHAPE).split(b"\0")
        odd = {shape for shape in set(shapes) if not numbers.is_plain(shape)}
        return cells, compress(count(), map(odd.__contains__, shapes)) if odd else ()

    def spell(self, cell: str, line: int, index: int) -> str:
        """The runtime's spelling of the `index`th wanted cell of a row, which must be a number."""
        spelled = numbers.spell(cell, self.decimal if "." in cell or "," in cell else ".")
        if spelled is not None:
            return spelled
        request, shown = self.request, cell.strip()[:40]
        if numbers.marks(cell):
            message = f"{shown!r} does not use the decimal mark {self.decimal!r} as others do"
            hint = f"mend the cell, or give {request.option('decimal=point or comma')}"
        else:
            message = f"{shown!r} is not a number"
            hint = (
                f"if it means a missing value, give {request.option('na=WORD')}; "
                f"{request.option('columns=LIST')} picks columns and "
                f"{request.option('footer=N')} drops last rows; a script takes text with "
                f'read(${request.name}, data_type="frame")'
            )
        raise request.error(message, hint, line, self.layout.columns[index] + 1)


def _all_but_last(rows: Iterable[Row], footer: int) -> Iterator[Row]:
    held: deque[Row] = deque()
    for row in rows:
        held.append(row)
        if len(held) > footer:
            yield held.popleft()
