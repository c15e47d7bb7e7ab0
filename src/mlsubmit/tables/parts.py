"""A folder or a glob of part files, read as one table, with Hive's partitions as columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from mlsubmit.host.files import glob_matches, is_glob
from mlsubmit.tables import sidecar, tablelogs
from mlsubmit.tables.context import NoRows, ReadContext
from mlsubmit.tables.formats import registry
from mlsubmit.tables.input_file import File
from mlsubmit.tables.spelling import Rule
from mlsubmit.tables.table import DOUBLE, INTEGER, TEXT, Batch, Cells, Projection, Table
from mlsubmit.tables.table_spec import Rules, TableSpec
from mlsubmit.tables.tablelogs import LoggedTable

_NULL = "__HIVE_DEFAULT_PARTITION__"


class Part(NamedTuple):
    location: str  # a path or a URI
    partition: dict[str, str | None]


def read(source: str, context: ReadContext) -> Table:
    parts = _find(source, context)
    first = context.of(parts[0].location)
    with first.explained():
        is_libsvm = registry.recognise(_file(parts[0], context)).name == "libsvm"
    if is_libsvm and not any(part.partition for part in parts):  # no part knows the width
        from mlsubmit.tables.formats import libsvm

        return libsvm.read_all((_file(part, context) for part in parts), context)
    return Parts(parts, context)


def _file(part: Part, context: ReadContext) -> File:
    return File(Path(part.location), context.of(part.location))


def _find(source: str, context: ReadContext) -> list[Part]:
    root, tops = Path(source), [Path(source)]
    if is_glob(source):
        root, tops = glob_matches(root)
        tops = [top for top in tops if not any(map(_is_hidden, top.relative_to(root).parts))]
    names = {path.relative_to(root) for top in tops for path in _files(top, context)}
    holders = sorted({root / name.parent for name in names} | {*filter(Path.is_dir, tops)})
    check_folder(tablelogs.around(holders), any(map(tablelogs.is_unfinished, holders)), context)
    return in_order(str(root), names, is_glob(source), context)


def check_folder(logged: LoggedTable | None, is_unfinished: bool, context: ReadContext) -> None:
    if logged:
        message = f"these are files of the {logged.format} table {logged.root}"
        raise context.error(f"{message}, and only its log says which are live", logged.how_to_read)
    if is_unfinished:
        message = "the folder holds _temporary, so the job that writes it has not finished"
        raise context.error(message, "wait for that job; if it has failed, run it again")


def in_order(
    root: str, names: Iterable[PurePath], by_glob: bool, context: ReadContext
) -> list[Part]:
    """The part files in row order, from the paths of all files below `root`."""
    shown = [name for name in names if not any(map(_is_hidden, name.parts))]
    if not shown:
        what = "no file matches" if by_glob else "the folder holds no data"
        raise context.error(what, "check the path")
    folder = root if root.endswith("/") else f"{root}/"
    return [Part(f"{folder}{n}", _partition(n)) for n in sorted(shown, key=sidecar.name_order)]


def _is_hidden(name: str) -> bool:
    return (name.startswith((".", "_")) and "=" not in name) or name.endswith((".mtd", ".crc"))


def _files(top: Path, context: ReadContext, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    context.tick("listing")
    if not top.is_dir():
        if top.stat().st_size and top.is_file():
            yield top
    elif top.resolve() not in above:
        for entry in top.iterdir():
            if not _is_hidden(entry.name):
                yield from _files(entry, context, (*above, top.resolve()))


def _partition(path: PurePath) -> dict[str, str | None]:
    pairs = (name.partition("=") for name in path.parent.parts)
    return {
        unquote(k): None if v in (_NULL, "") else unquote(v) for k, is_, v in pairs if k and is_
    }


class Parts(Table):
    def __init__(self, parts: list[Part], context: ReadContext) -> None:
        super().__init__(context)
        opened = ((n, table) for n, part in enumerate(parts) if (table := self._open(part)))
        start, first = next(opened, (0, None))
        if first is None:
            raise context.no_rows()
        self._parts, self._first = parts[start:], first
        self._keys = [key for key in parts[start].partition if key not in (first.names or ())]
        for part in self._parts:
            if part.partition.keys() != parts[start].partition.keys():
                message = f"it is not partitioned as {parts[start].location} is"
                raise context.of(part.location).error(message, "give a glob of those that belong")
        self.format, self.is_text, self.reports_nulls = (
            first.format,
            first.is_text,
            first.reports_nulls,
        )
        self.width = first.width + len(self._keys)
        self.names = first.names and first.names + self._keys
        self.spare, self.types, self.guesses = first.spare, first.types, first.guesses
        if not self.names:
            self.aliases = {key: first.width + n for n, key in enumerate(self._keys)}
        self._kinds = [_kind({part.partition[key] for part in self._parts}) for key in self._keys]

    def _open(self, part: Part) -> Table | None:
        with self.context.of(part.location).explained():
            try:
                return registry.read(_file(part, self.context))
            except NoRows:
                return None

    def infer(self, wanted: Sequence[int]) -> None:
        if not self.is_text:
            super().infer(wanted)
            return
        first: Any = self._first
        if len(self._parts) == 1:
            first.find_totals()
        own = first.rules_from(self._sample(), wanted)
        rules = Rules.of([*map(own.of_column, range(first.width)), *[Rule()] * len(self._keys)])
        self.spec = TableSpec(self.format, first.file.encoding, first.dialect, rules)

    def _sample(self) -> Iterator[Any]:
        """Rows for inference, from the parts that are laid out as the first is."""
        first: Any = self._first
        for part in self._parts:
            table: Any = first if part is self._parts[0] else self._open(part)
            if (
                table
                and table.is_text
                and (table.names or first.names, table.width) == (first.names, first.width)
            ):
                yield from self._sample_of(part, table)

    def _sample_of(self, part: Part, table: Any) -> Iterator[Any]:
        with table.context.explained():
            yield from table.sample()

    def stated_rows(self) -> int | None:
        if self.format not in ("parquet", "orc"):
            return None
        counts = [table.rows if table else 0 for table in map(self._open, self._parts)]
        return None if None in counts else sum(filter(None, counts))

    def estimated_rows(self) -> int | None:
        rows, size = self._first.rows or self._first.estimated_rows(), self.total_bytes()
        first = getattr(self._first, "file", None)
        first_size = first.size if first else Path(self._parts[0].location).stat().st_size
        return round(rows * size / first_size) if rows and size else None

    def total_bytes(self) -> int | None:
        return sum(Path(part.location).stat().st_size for part in self._parts)

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        own = [column for column in columns if column < self._first.width]
        for part in self._parts:
            table = self._first if part is self._parts[0] else self._open(part)
            if table is None:
                continue
            constants = zip(self._keys, self._kinds, strict=True)
            view = _View(table, self._places(table, own), self._first.width)
            view.constants = [(part.partition[key], kind) for key, kind in constants]
            with table.context.explained():
                for batch in table.batches(sorted(set(view.places.values())) or [0]):
                    yield _PartBatch(batch, view)

    def _places(self, table: Table, wanted: list[int]) -> dict[int, int]:
        """Where in this part the wanted columns are. A JSON part may lack some."""
        first, context = self._first, table.context
        hint = "give a glob of the parts that belong together"
        other = f"{first.context.origin} has"
        if table.is_text != first.is_text or (table.names and not first.names):
            what = f"{table.format} with{'' if table.names else 'out'} names"
            raise context.error(f"it is {what}, unlike {first.context.origin}", hint)
        if table.is_text and _may_have_other_marks(table, first):
            message = f"a number like 1,234 is ambiguous, since {other} another delimiter"
            raise context.error(message, hint)
        if not table.names or table.names == first.names:
            if table.width != first.width:
                raise context.error(
                    f"it has {table.width} columns, but {other} {first.width}", hint
                )
            if first.names and not table.names:
                context.warn("not every part has a header, so columns are matched by position")
            return {column: column for column in wanted}
        places = {name: column for column, name in enumerate(table.names)}
        names = first.names or []
        if len(places) < table.width or len(set(names)) < first.width:
            raise context.error("its columns cannot be matched, since names repeat", hint)
        hint = f"choose the columns that all parts have with {context.flag('columns', 'LIST')}"
        missing = [names[column] for column in wanted if names[column] not in places]
        if missing and table.format != "jsonl":
            raise context.error(f"there is no column {missing[0]!r}, which {other}", hint)
        known = {*names, ""}
        for name in places:
            if name not in known and (not context.selection.columns):
                raise context.error(f"column {name!r} is not among those that {other}", hint)
        return {column: places[names[column]] for column in wanted if names[column] in places}


def _may_have_other_marks(table: Any, first: Any) -> bool:
    """Whether 1,234 may mean another number in this part, as its delimiter differs."""
    differs = (table.dialect.delimiter == ";") != (first.dialect.delimiter == ";")
    return differs and bool(re.search(rb"[0-9][.,][0-9]{3}(?![0-9.,])", table.file.head))


def _kind(values: set[str | None]) -> int:
    """The type of a partition column in a frame, where 01 stays text."""
    if all(re.fullmatch("0|-?[1-9][0-9]{0,14}", value) for value in values if value):
        return INTEGER
    is_number = (re.fullmatch(r"-?(0|[1-9][0-9]{0,6})(\.[0-9]{1,8})?", v) for v in values if v)
    return DOUBLE if all(is_number) else TEXT


class _View:
    """One part, seen through the columns of the whole."""

    def __init__(self, table: Table, places: dict[int, int], width: int) -> None:
        self.table, self.places, self.width = table, places, width
        self.constants: list[tuple[str | None, int]] = []  # the columns from `width` on
        self.picks: dict[int, tuple[Any, Projection]] = {}

    def constant(self, column: int) -> tuple[str | None, int]:
        return self.constants[column - self.width] if column >= self.width else (None, 0)

    def narrowed(self, projection: Projection) -> tuple[Any, Projection]:
        """Which of the chosen columns the file has, and the projection of those."""
        if id(projection) not in self.picks:
            held = np.flatnonzero(np.isin(projection.columns, list(self.places)))
            columns = np.array([self.places[c] for c in projection.columns[held].tolist()], np.intp)
            context = replace(projection.context, origin=self.table.context.origin)
            inner = replace(projection.select(held), context=context, columns=columns)
            self.picks[id(projection)] = held, inner
        return self.picks[id(projection)]


class _PartBatch:
    def __init__(self, batch: Batch, view: _View) -> None:
        self.batch, self.view = batch, view

    def __len__(self) -> int:
        return len(self.batch)

    def place(self, row: int, column: int) -> str:
        origin, places = self.view.table.context.origin, self.view.places
        return f"{origin}, {self.batch.place(row, places[column])}" if column in places else origin

    def key(self, column: int) -> Any:
        if column in self.view.places:
            return self.batch.key(self.view.places[column])
        value, kind = self.view.constant(column)
        return _repeated(value, len(self)).cast(
            {INTEGER: "int64", DOUBLE: "double"}.get(kind, "utf8")
        )

    def cells(self, projection: Projection) -> Cells:
        held, inner = self.view.narrowed(projection)
        inner.seen |= projection.seen[held]
        found = self.batch.cells(inner) if len(held) else Cells(np.empty((len(self), 0)), {})
        projection.seen[held] |= inner.seen
        if len(held) == len(projection.columns):
            return found
        numbers = np.zeros((len(self), len(projection.columns)))
        numbers[:, held] = found.numbers
        texts = {int(held[index]): text for index, text in found.texts.items()}
        for index in np.setdiff1d(np.arange(len(projection.columns)), held).tolist():
            value, kind = self.view.constant(projection.columns[index])
            projection.seen[index] |= kind if projection.is_frame else 0
            if projection.seen[index] & TEXT:
                texts[index] = _repeated(value, len(self))
            else:
                numbers[:, index] = as_number(value, index, projection)
        return Cells(numbers, texts)


def as_number(value: str | None, index: int, projection: Projection) -> float:
    """The value of a partition column for a matrix. Raises for text."""
    if value is None or re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", value):
        return float(value or "nan")
    raise projection.no_numbers(index, f"the text {value!r}")


def _repeated(value: str | None, count: int) -> Any:
    import pyarrow as pa

    from mlsubmit.tables import buffers

    return pa.nulls(count, pa.string()) if value is None else pa.repeat(buffers.text(value), count)
