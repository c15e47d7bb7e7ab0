"""From a job's remote inputs to the sources that Imports.java reads, each of them once."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from mlsubmit.errors import MlsubmitError, SetupError
from mlsubmit.options import limits
from mlsubmit.options.values import delta_table, in_catalog
from mlsubmit.tables import projection, scan_diagnostics, sidecar, sidecar_input, sources, spelling
from mlsubmit.tables.context import Progress, ReadContext, joint
from mlsubmit.tables.formats import registry
from mlsubmit.tables.inputs import Input, context_of
from mlsubmit.tables.options import Choices
from mlsubmit.tables.projection import project
from mlsubmit.tables.remote.samples import Ask
from mlsubmit.tables.remote.scans import Field, Listing, NotForSpark, PartFiles, Query, RemoteTable
from mlsubmit.tables.table import DOUBLE, TEXT

_SPELLING = {
    "null_words": spelling.NULL_WORDS,
    "booleans": spelling.BOOLEANS,
    "lookalikes": spelling.LOOKALIKES,
    "whole_key": spelling.WHOLE_KEY,
    "fractional_key": spelling.FRACTIONAL_KEY,
}


class Places(NamedTuple):
    """Where the executors put each remote input, and the keys of each output of `--keep`."""

    inputs: Mapping[str, str]
    keys: Mapping[str, str]


class Shape(NamedTuple):
    rows: int | None
    columns: int | None
    is_estimate: bool = False


class SchemaInference:
    def __init__(
        self,
        inputs: Mapping[str, Input],
        choices: Choices,
        places: Places,
        ask: Ask,
        progress: Progress,
        versions: dict[str, str],
    ) -> None:
        """`inputs` has the local ones too, since `--keep` may name them.

        `versions` has the job's choice for each Delta and Iceberg table, and gets the new ones.
        """
        self._inputs, self._choices, self._places = inputs, choices, places
        self._ask, self._progress = ask, progress
        self._versions = versions
        # By source.
        self.listings: dict[str, Listing] = {}
        # By input: the version of each table that it reads.
        self.versions: dict[str, Mapping[str, str]] = {}
        # Of each input, as far as its heads tell.
        self.shapes: dict[str, Shape] = {}

    def sources(self, scratch: Path, *, driver_sees_more: bool) -> list[dict[str, Any]]:
        """An input that is in none of them is left to the runtime.

        With `driver_sees_more`, it may have connectors and credentials that this machine lacks.
        """
        groups: dict[object, list[ReadContext]] = {}
        try:
            for name in self._places.inputs:
                given = self._inputs[name]
                context = context_of(name, given, self._choices, scratch, self._progress)
                if not self._is_for_runtime(context, driver_sees_more):
                    source = self._inputs[name].source
                    key = self._identity(source), context.settings, context.wants_header
                    groups.setdefault(key, []).append(context)
            found = [source for group in groups.values() if (source := self._source(group))]
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        self._warn_of_unused_settings(found)
        return found

    def _identity(self, source: str) -> object:
        listing = self.listings.get(source)
        return (listing.root, *listing.files) if listing else source

    def _options(self, name: str) -> list[str]:
        return self._choices.naming(name, self._inputs)

    def _is_for_runtime(self, context: ReadContext, driver_sees_more: bool) -> bool:
        """Whether the runtime reads it as it is."""
        given, options = self._inputs[context.name], self._options(context.name)
        source = given.source
        if context.kind == "scalar" or context.format not in (None, "csv"):
            cause = (
                'data_type="scalar"' if context.kind == "scalar" else f'format="{context.format}"'
            )
            if in_catalog(source) or options:
                what = source if in_catalog(source) else options[0]
                message = f"{what} cannot be applied, since the script reads it with {cause}"
                raise context.error(message, "remove that argument of read(), or the option")
            return True
        if in_catalog(source):
            return False
        try:
            listing = self.listings.get(source) or Listing.of(source, asking(self._ask, context))
        except SetupError as error:
            is_table = registry.suffix(source) in (".parquet", ".orc") or "*" in source
            if options or is_table or not driver_sees_more:
                raise
            self._progress.warn(f"{error.message}; the driver may get further, if it has a sidecar")
            return True
        if listing.is_delta:
            self._inputs = {
                **self._inputs,
                context.name: given._replace(source=delta_table(listing.root.rstrip("/"))),
            }
            return False
        self.listings[source] = listing
        listing.check(context)
        if listing.sidecar is None:
            return listing.kind == "nothing" and given.read is None and not options
        said = _said(listing, context)
        counts = (said[key] if said.get(key, -1) >= 0 else None for key in ("rows", "cols"))
        self.shapes[context.name] = Shape(next(counts), next(counts))
        if said.get("format") == "csv":
            return not (options or self._choices.shared_csv())
        if options:
            message = f"{options[0]} cannot be applied to data in one of the runtime's own formats"
            raise context.error(message, "take the columns in the script, or give a local copy")
        return True

    def _source(self, group: list[ReadContext]) -> dict[str, Any] | None:
        source = self._inputs[group[0].name].source
        listing, names = self.listings.get(source), [context.name for context in group]
        is_asked_more = any(map(self._options, names))
        # A read() that was not found may name any of the runtime's formats.
        is_unseen = all(self._inputs[name].read is None for name in names) and not is_asked_more
        try:
            table = open_table(source, joint(group), self._ask, listing, self._versions)
        except MlsubmitError as error:
            is_market = isinstance(error, NotForSpark) and " mtx " in error.message
            if listing and (is_unseen or (is_market and not is_asked_more)):
                return None
            raise
        if isinstance(table, Query) and table.versions:
            self._versions |= table.versions
            self.versions |= dict.fromkeys(names, table.versions)
        if is_unseen and listing and table.format not in ("parquet", "orc"):
            return None
        said = _said(listing, group[0]) if listing and listing.sidecar is not None else {}
        contexts = [sources.check_settings(table, self._choices, context) for context in group]
        contexts = [sidecar_input.told(said, context) if said else context for context in contexts]
        chosen = [projection.chosen(table, context) for context in contexts]
        table.infer([*chain(*chosen)])
        projections = [*chain(*map(partial(self._projections, table), contexts, chosen))]
        fields = sorted({field for projected in projections for field in projected["fields"]})
        limits.REMOTE_COLUMNS.check(len(fields), group[0].subject)
        numbered = {field: number for number, field in enumerate(fields)}
        is_counted = said.get("rows", -1) >= 0 and not table.context.settings.skip
        scan = table.scan(fields)
        counts = [part["rows"] for part in scan["parts"]]
        rows = said["rows"] if is_counted else None if None in counts else sum(counts) or None
        for projected in projections:
            if projected["kind"] != "key":
                estimate = None if rows else table.estimated_rows()
                self.shapes[projected["input"]] = Shape(
                    rows or estimate, len(projected["fields"]), bool(estimate)
                )
        return {
            "origin": group[0].origin,
            "query": None,
            "is_unordered": False,
            "rows": said["rows"] if is_counted else None,
            "spelling": _SPELLING,
            "projections": [
                projected | {"fields": [numbered[f] for f in projected["fields"]]}
                for projected in projections
            ],
            **scan,
        }

    def _projections(
        self, table: RemoteTable, context: ReadContext, columns: Sequence[int]
    ) -> list[dict[str, Any]]:
        read = context.read
        limits.REMOTE_COLUMNS.check(len(columns), context.subject)
        projected = project(table, columns, context)
        names = [table.name(column) for column in columns]
        if projected.is_frame:
            from mlsubmit.tables.frames import runtime_names

            names = list(runtime_names(table, columns, context))
            for index, word in enumerate(context.declared_types(len(columns))):
                declared = {"string": TEXT, "double": DOUBLE}.get(sidecar.simple_type(word), 0)
                projected.seen[index] |= declared
        table.check(projected)
        fill = read.get("default") if table.is_text and not projected.is_frame else None
        with context.decoding("numbers", "give a number for default="):
            fill = fill and str(float(fill)).replace("nan", "NaN").replace("inf", "Infinity")
        own = {
            "input": context.name,
            "kind": context.kind,
            "path": self._places.inputs[context.name],
            "fields": [Field(column, context.kind) for column in columns],
            "names": names,
            "seen": projected.seen.tolist(),
            "rules": [*map(_compiled, projected.rules.distinct)],
            "rule_of": projected.rules.numbers.tolist(),
            "subject": context.subject,
            "templates": {code: context.template(code) for code in scan_diagnostics.TEMPLATES},
            "fill": fill or None,
            "missing_as_null": self._inputs[context.name].is_encoded and "schema" not in read,
        }
        keys = [
            own
            | {"kind": "key", "path": f"{folder}/{number:04}-{n:05}", "seen": [0]}
            | {"fields": [Field(column, "key")], "names": [table.name(column)]}
            for output, folder in self._places.keys.items()
            for number, key in enumerate(self._choices.keys(output, self._inputs))
            if key.input == context.name
            for n, column in enumerate(projection.find(table, [key.column], context))
        ]
        return [own, *keys]

    def _warn_of_unused_settings(self, sources: Sequence[Mapping[str, Any]]) -> None:
        taken = {"csv": None, "jsonl": {"columns", "encoding"}}
        formats_of = {
            projected["input"]: each["format"]
            for each in sources
            for projected in each["projections"]
        }
        for name in self._places.inputs:
            used = taken.get(formats_of[name], {"columns"}) if name in formats_of else set()
            for key in sorted(self._choices.shared_csv().keys() - used) if used is not None else ():
                is_taken = name in formats_of and "csv" in formats_of.values()
                if not is_taken:
                    self._progress.warn(f"--csv {key} is not applied to input {name}")


def _compiled(rule: spelling.Rule) -> dict[str, Any]:
    """A rule as the regular expressions for Conversion.java, where a group is $1."""
    rewrites, result, plain_mark = spelling.conversion(rule)
    return {
        "type": rule.type,
        "patterns": [pattern for pattern, _ in rewrites],
        "replacements": [replacement.replace("\\", "$") for _, replacement in rewrites],
        "result": result,
        "plain_mark": plain_mark,
    }


def asking(ask: Ask, context: ReadContext) -> Ask:
    """Wraps `ask`, so that its errors name the input."""

    def named(question: Mapping[str, Any]) -> Any:
        try:
            return ask(question)
        except MlsubmitError as error:
            error.message = f"{context.subject}: {error.message}"
            error.args = error.message, error.hint
            raise

    return named


def open_table(
    source: str,
    context: ReadContext,
    ask: Ask,
    listing: Listing | None = None,
    versions: Mapping[str, str] | None = None,
) -> RemoteTable:
    ask = asking(ask, context)
    if in_catalog(source):
        return Query(source, context, ask, versions or {})
    listing = listing or Listing.of(source, ask)
    if listing.is_delta:
        return Query(delta_table(listing.root.rstrip("/")), context, ask, versions or {})
    if listing.sidecar is not None:
        said = _said(listing, context)
        if said.get("format") != "csv":
            shape = f"{said.get('rows', '?')} x {said.get('cols', '?')} {said.get('data_type', '')}"
            raise context.error(f"it is a {shape} that only the runtime reads", "give it to --in")
        return PartFiles(listing, sidecar_input.told(said, context), ask, has_one_header=True)
    if context.format and "header" not in context.read and listing.kind != "file":
        context = replace(context, read={**context.read, "header": "FALSE"})
    return PartFiles(listing, context, ask)


def _said(listing: Listing, context: ReadContext) -> sidecar.Sidecar:
    """The fields of a remote sidecar. One that Spark wrote as a folder has none here."""
    if not listing.sidecar:
        return {}
    name = re.sub(r"\W*$", "", context.origin).rpartition("/")[2][:100] or "data"
    context.scratch.mkdir(exist_ok=True)
    sidecar.path_of(context.scratch / name).write_bytes(listing.sidecar)
    said = sidecar_input.load(context.scratch / name, context)
    is_plain = len(str(said.get("sep", ","))) == 1 and said.get("data_type") != "scalar"
    return said | {"format": str(said.get("format")).lower() if is_plain else None}
