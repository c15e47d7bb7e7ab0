"""The tables that executors read: a query, and the files at a Hadoop URI.

Files are known by their samples. `scan` says how Scan.java is to read each table.
"""

import base64
import codecs
import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from mlsubmit.errors import UsageError
from mlsubmit.options import limits
from mlsubmit.options.values import table_name
from mlsubmit.tables import parts, sparksql, spelling
from mlsubmit.tables.context import NoRows, ReadContext
from mlsubmit.tables.formats import registry
from mlsubmit.tables.input_file import File
from mlsubmit.tables.parts import Part, Parts
from mlsubmit.tables.remote.samples import Ask, Sample, Samples
from mlsubmit.tables.sparksql import Column
from mlsubmit.tables.table import DOUBLE, INTEGER, LONG, Batch, Projection, Table
from mlsubmit.tables.tablelogs import DELTA, LoggedTable

_COLUMNAR = ("parquet", "orc")
_USE_LOCALLY = "give a local copy, or save it as Parquet, ORC, JSON Lines or CSV"


class Field(NamedTuple):
    """A column as it is read for one use."""

    column: int
    role: str  # matrix, frame or key


class RemoteTable(Table):
    @abstractmethod
    def check(self, projection: Projection) -> None:
        """Refuses what the head or the schema shows to be wrong, and notes what else it shows."""

    @abstractmethod
    def scan(self, fields: Sequence[Field]) -> dict[str, Any]:
        """How Scan.java reads these fields, which are sorted."""


def check_types(projection: Projection, types: Mapping[int, Column]) -> None:
    """`types` has the chosen columns, by their place among those."""
    wrong = [index for index, column in types.items() if not column.fits(projection.context.kind)]
    if wrong:
        raise projection.no_numbers(wrong[0], types[wrong[0]].word, wrong[1:])


class Query(RemoteTable):
    """table:NAME or sql:QUERY."""

    def __init__(
        self, source: str, context: ReadContext, ask: Ask, versions: Mapping[str, str]
    ) -> None:
        """It reads a Delta or Iceberg table as of its entry in `versions`, or else as of now."""
        super().__init__(context)
        self.format, _, self._query = source.partition(":")
        if self.format == "table":
            self._query = "SELECT * FROM " + ".".join(map(sparksql.quoted, table_name(source)))
        answer = ask({"ask": "describe", "query": self._query, "versions": versions})
        self._query, described = answer["query"], answer["columns"]
        self.versions: dict[str, str] = answer["versions"]
        self.names, self.width = [name for name, _ in described], len(described)
        self._columns = [
            Column(kind, zone="UTC" if kind == "timestamp" else None) for _, kind in described
        ]

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        raise NotImplementedError("only the executors read a query's rows")

    def stated_types(self) -> list[str]:
        return [column.word for column in self._columns]

    def check(self, projection: Projection) -> None:
        check_types(
            projection, {index: self._columns[c] for index, c in enumerate(projection.columns)}
        )

    def scan(self, fields: Sequence[Field]) -> dict[str, Any]:
        expressions = [self._columns[column].expression(column, role) for column, role in fields]
        layouts = [{"expressions": expressions}]
        source = {"format": self.format, "query": self._query, "parts": [], "layouts": layouts}
        return source | {"is_unordered": not sparksql.is_ordered(self._query)}


class NotForSpark(UsageError):
    """A file in a format that the executors do not read."""


class Listing(NamedTuple):
    """The files at a URI, as Storage.java lists them."""

    kind: str
    root: str
    files: dict[str, int]
    logged_table: list[str] | None
    is_unfinished: bool
    sidecar: bytes | None
    modified_millis: int

    @classmethod
    def of(cls, location: str, ask: Ask) -> "Listing":
        most = {"most": limits.REMOTE_FILES.most, "sidecar_bytes": limits.SIDECAR.most + 1}
        found = ask({"ask": "list", "location": location, **most})
        sidecar = None if found["sidecar"] is None else base64.b64decode(found["sidecar"])
        return cls(**{**found, "files": dict(found["files"]), "sidecar": sidecar})

    @property
    def is_delta(self) -> bool:
        """Whether the URI is a Delta table's own folder, and not a part of one."""
        return self.kind == "folder" and self.logged_table == [DELTA, self.root.rstrip("/")]

    def check(self, context: ReadContext) -> None:
        logged = LoggedTable(*self.logged_table) if self.logged_table else None
        parts.check_folder(logged, self.is_unfinished, context)

    def parts(self, context: ReadContext) -> list[Part]:
        if self.kind == "nothing":
            raise context.error("there is no such file or folder", "check the path")
        if self.kind == "file":
            if not all(self.files.values()):
                raise context.no_rows()
            return [Part(self.root + name, {}) for name in self.files]
        limits.REMOTE_FILES.check(len(self.files), context.subject)
        self.check(context)
        names = [PurePosixPath(name) for name, size in self.files.items() if size]
        return parts.in_order(self.root, names, self.kind == "glob", context)


class PartFiles(Parts, RemoteTable):
    def __init__(
        self, listing: Listing, context: ReadContext, ask: Ask, *, has_one_header: bool = False
    ) -> None:
        """With `has_one_header` only the first part can have one, as the runtime writes them."""
        found = listing.parts(context)
        sizes = {p.location: listing.files[p.location.removeprefix(listing.root)] for p in found}
        self._samples, self._sizes = Samples(sizes, context, ask), sizes
        self._is_single = listing.kind == "file"
        self._with_header = found[0] if has_one_header else None
        super().__init__(found, context)
        self._samples.keep(self._parts[0].location)

    def _sample_of(self, part: Part, table: Any) -> Iterator[Any]:
        """A longer head is fetched only if the inference reads on."""
        yield from super()._sample_of(part, table)
        for longer in self._samples.longer(part.location):
            if table := self._open(part, longer):
                yield from super()._sample_of(part, table)

    def _open(self, part: Part, sample: Sample | None = None) -> Table | None:
        context = self.context if self._is_single else self.context.of(part.location)
        if self._with_header and part is not self._with_header:
            context = replace(context, settings=context.settings._replace(header=False))
        sample = sample or self._samples.of(part.location)
        self.is_cut |= not sample.is_whole
        with context.explained():
            try:
                file = File(sample.path, context)
            except UsageError:  # the head of an archive
                file = None
            if file is None or file.is_packed or file.members:
                what = "it is packed, and Spark unpacks only a text file named .gz or .bz2"
                raise NotForSpark(f"{context.subject}: {what}", _USE_LOCALLY)
            _check_format(file, part.location)
            try:
                table = registry.read(file)
            except NoRows:
                return None
        if table.encoding:
            message = "a frame of transformencode's metadata needs its sidecar here"
            raise context.error(message, "give a local copy, or a URI that the runtime wrote")
        return table

    def total_bytes(self) -> int | None:
        """The size of all parts, or None if they are compressed and their heads are not."""
        is_packed = registry.compression(self._parts[0].location)
        return None if is_packed else sum(self._sizes.values())

    def stated_types(self) -> list[str] | None:
        if self.format not in _COLUMNAR:
            return None
        first: Any = self._first
        own = [
            column.word if (column := _column(first, place)) else str(kind)
            for place, kind in enumerate(first.schema.types)
        ]
        return own + [{INTEGER: "integer", DOUBLE: "double"}.get(k, "text") for k in self._kinds]

    def check(self, projection: Projection) -> None:
        width, first = self._first.width, self._first
        own = np.flatnonzero(projection.columns < width)
        for index in (
            np.flatnonzero(projection.columns >= width).tolist() if not projection.is_frame else ()
        ):
            key = self._keys[projection.columns[index] - width]
            for value in {part.partition[key] for part in self._parts}:
                parts.as_number(value, index, projection)
        if self.format in _COLUMNAR:
            found = {index: _column(first, projection.columns[index]) for index in own.tolist()}
            check_types(projection, {index: column for index, column in found.items() if column})
        elif len(own):
            head = _HeadProjection(**vars(projection.select(own)))
            for batch in first.head_batches(sorted(set(head.columns.tolist()))):
                batch.cells(head)
            projection.seen[own] = head.seen & ~np.uint8(LONG)

    def scan(self, fields: Sequence[Field]) -> dict[str, Any]:
        width = self._first.width
        own = [field for field in fields if field.column < width]
        constants = [(column - width, role) for column, role in fields[len(own) :]]
        numbered: dict[str, int] = {}
        layouts, described = list[Any](), []
        for part, table, places in self._opened([field.column for field in own]):
            layout = self._layout(table, [(places.get(f.column), f) for f in own])
            if (key := json.dumps(layout)) not in numbered:
                numbered[key] = len(layouts)
                layouts.append(layout)
            described.append(
                {
                    "uri": part.location,
                    "bytes": self._sizes[part.location],
                    "layout": numbered[key],
                    "rows": table.rows if self.format in _COLUMNAR else None,
                    "constants": [part.partition[self._keys[place]] for place, _ in constants],
                }
            )
        return {
            "format": "csv" if self.is_text else self.format,
            "parts": described,
            "layouts": _with_expressions(layouts, own) if self.format in _COLUMNAR else layouts,
            "fields_in_file": len(own),
            "constant_kinds": [DOUBLE if r == "matrix" else self._kinds[p] for p, r in constants],
            "largest_file": max(self._sizes.values()),
        }

    def _opened(self, wanted: list[int]) -> Iterator[tuple[Part, Table, dict[int, int]]]:
        for part in self._parts:
            if table := self._first if part is self._parts[0] else self._open(part):
                if table.format != self.format and not (table.is_text and self.is_text):
                    message = f"it is {table.format}, unlike {self._first.context.origin}"
                    raise table.context.error(message, "give a glob of the parts that belong")
                yield part, table, self._places(table, wanted)

    def _layout(self, table: Any, places: Sequence[tuple[Any, Field]]) -> dict[str, Any]:
        if self.format in _COLUMNAR:
            return _columnar_layout(table, places)
        context = self.context
        encoding = table.file.encoding.removesuffix("-sig")
        layout = {"encoding": encoding.replace("_", "-"), "characters": _characters(encoding)}
        if not self.is_text:
            keys = [self.name(field.column) for _, field in places]
            return layout | {
                "keys": keys,
                "known": None if context.selection.columns else self.names,
            }
        shape, unused = table.dialect, set(table.dialect.unused) - {place for place, _ in places}
        if shape.width == 1 and shape.empty_rows == "keep" and context.settings.footer:
            message = "in a single column, the executors cannot both keep blanks and drop a footer"
            raise context.error(message, "remove the footer, or give a local copy")
        return layout | {
            "delimiter": shape.delimiter,
            "above": shape.above,
            "width": shape.width,
            "needed": shape.needed,
            "places": [place for place, _ in places],
            "unused": [] if context.selection.columns else sorted(unused),
            "empty_rows": shape.empty_rows,
            "first": shape.first,
            "footer": context.settings.footer or 0,
            "totals_line": shape.totals_line,
            "totals_labels": spelling.TOTALS_LABELS if table.checks_totals else (),
            "has_bare_nulls": shape.has_bare_nulls,
            "na": context.settings.na,
            "trim": context.settings.trim,
            "longest_cell": limits.CELL.most,
        }


class _HeadProjection(Projection):
    def warn_rounded(self, index: int) -> None:
        """The executors do, since they see every row."""


def _characters(encoding: str) -> str | None:
    """What each byte stands for, unless some begin a longer sequence."""
    decoder = codecs.getincrementaldecoder(encoding)
    found = [decoder("replace").decode(bytes([byte])) for byte in range(256)]
    return "".join(found) if all(found) else None


def _check_format(file: File, uri: str) -> None:
    context, name = file.context, registry.recognise(file).name
    if name not in (*_COLUMNAR, "csv", "jsonl"):
        raise NotForSpark(f"{context.subject}: Spark does not read {name} files", _USE_LOCALLY)
    if name in _COLUMNAR and registry.compression(uri):
        raise NotForSpark(f"{context.subject}: Spark does not read packed {name}", "unpack it")
    is_wide = file.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if name not in _COLUMNAR and (
        is_wide or b"\0" in "\n".encode(context.settings.encoding or "ascii")
    ):
        raise context.error("Spark cannot split UTF-16 into lines", "save it as UTF-8")


def _column(table: Any, place: int) -> Column | None:
    kind = table.schema.field(int(place)).type
    is_instant = table.format == "orc" or table.is_int96(place)
    return sparksql.of_arrow(kind, is_instant)


def _columnar_layout(table: Any, places: Sequence[tuple[int, Field]]) -> dict[str, Any]:
    """The schema for Spark to read. ORC gets all columns, as old files go by position."""
    context, columns = table.context, []
    for place, field in places:
        column, name = _column(table, place), table.names[place]
        if column is None or not column.fits(field.role) or table.names.count(name) > 1:
            what = column.word if column else table.schema.field(place).type
            fault = "stands twice" if table.names.count(name) > 1 else f"holds {what}"
            message = f"column {name!r} {fault}, which Spark cannot read for a {field.role}"
            raise context.error(message, f"leave it out with {context.flag('drop', name)}")
        columns.append((place, column))
    wanted = sorted({place for place, column in columns if column.type != "void"})
    read = range(table.width) if table.format == "orc" else wanted
    order = {place: n for n, place in enumerate(read)}
    stored = ((table.names[place], _column(table, place) or Column("string")) for place in read)
    schema = ",".join(f"{sparksql.quoted(n)} {each.stored or each.type}" for n, each in stored)
    return {
        "schema": schema or "`no such column` int",
        "columns": [(order.get(place, 0), column) for place, column in columns],
    }


def _with_expressions(layouts: list[Any], fields: Sequence[Field]) -> list[dict[str, Any]]:
    expressions: list[list[str]] = [[] for _ in layouts]
    for index, (_, role) in enumerate(fields):
        columns = [layout["columns"][index] for layout in layouts]
        common = role == "key" and sparksql.common_type([column for _, column in columns])
        for found, (place, column) in zip(expressions, columns, strict=True):
            value = column.expression(place, role)
            found.append(f"CAST({value} AS {common})" if common else value)
    return [
        {"schema": layout["schema"], "expressions": found or ["c0"]}
        for layout, found in zip(layouts, expressions, strict=True)
    ]
