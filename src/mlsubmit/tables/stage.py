"""Turns a job's `--in` sources into files and sidecars that `read($NAME)` takes as they are.

One pass over a table feeds every input and every key that comes from it.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mlsubmit.options.values import is_remote
from mlsubmit.tables import projection, scalars, sidecar, sidecar_input, sources
from mlsubmit.tables.context import Progress, ReadContext, joint
from mlsubmit.tables.inputs import Input, Reader, Wanted, context_of, write_sidecar
from mlsubmit.tables.options import Choices
from mlsubmit.tables.projection import project
from mlsubmit.tables.sinks import Form, MatrixSink, Sink, stage_sparse
from mlsubmit.tables.table import Table, ahead

# The arguments of read() that the runtime takes only for CSV.
_OF_CSV = {"header", "sep", "naStrings", "default", "fill", "schema"}
_CELLS = 1 << 18  # that are read at most, to the end of a batch


def stage(
    inputs: Mapping[str, Input],
    folder: Path,
    keys: Path,
    choices: Choices,
    reader: Reader,
    progress: Progress,
    is_check: bool = False,
) -> dict[str, str]:
    """Returns the path to bind to each name. A source that feeds several inputs is read once.

    Writes only in `folder`, and for each output of `--keep` the folder `keys / output`.
    For a check it reads only heads, and makes only sidecars.
    """
    bound = {n: each.source for n, each in inputs.items() if is_remote(each.source)}
    scratch = folder / ".scratch"
    groups: dict[object, list[Wanted]] = {}
    used: set[str] = set()  # of the settings for all inputs
    try:
        for name in (name for name in inputs if name not in bound):
            wanted = _wanted(name, inputs, folder, keys, choices, progress)
            if is_check:
                sampled = replace(wanted.context, head_only=True, is_check=True)
                wanted = wanted._replace(context=sampled)
            bound[name] = str(wanted.path)
            with wanted.context.explained():
                if not _stage_unread(wanted, choices.naming(name, inputs)):
                    groups.setdefault(_parse_key(wanted), []).append(wanted)
        for group in groups.values():
            with group[0].context.explained():
                table = (_describe if is_check else _convert)(group, choices, reader)
                used |= sources.settings_for(table)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    # A remote input may yet take it.
    is_local = not any(is_remote(each.source) for each in inputs.values())
    for key in sorted(choices.shared_csv().keys() - used) if is_local else ():
        progress.warn(f"--csv {key} has no effect, since no local input's format takes it")
    return bound


def _wanted(
    name: str,
    inputs: Mapping[str, Input],
    folder: Path,
    keys: Path,
    choices: Choices,
    progress: Progress,
) -> Wanted:
    given = inputs[name]
    context = context_of(name, given, choices, folder / ".scratch", progress)
    is_path = isinstance(given.source, str | os.PathLike)
    source = str(Path(given.source).absolute()) if is_path else given.source
    kept = [
        (key.column, keys / output / f"{number}.arrows")
        for output in choices.keep
        for number, key in enumerate(choices.keys(output, inputs))
        if key.input == name
    ]
    # A fixed name, because Hadoop reads meaning into _, ., [, the comma and the suffix.
    path = folder / name / "data"
    with context.explained():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    return Wanted(source, context, path, given, kept)


def _parse_key(wanted: Wanted) -> object:
    """A key that is equal for inputs which can share one pass over their source."""
    source, context = wanted.source, wanted.context
    identity = os.path.realpath(source) if isinstance(source, str) else id(source)
    return identity, context.settings, context.sheet, context.wants_header


def _stage_unread(wanted: Wanted, options: list[str]) -> bool:
    """Stages a scalar, or links data that the runtime reads as it is. False for any other."""
    source, context, path = wanted.source, wanted.context, wanted.path
    has_sidecar = isinstance(source, str) and sidecar.path_of(Path(source)).exists()
    is_linked = sources.is_for_runtime(source, context) and (
        has_sidecar or context.kind != "scalar"
    )
    if context.kind != "scalar" and not (is_linked and not (options and has_sidecar)):
        return False
    for option in options:
        if is_linked or not option.endswith(".encoding"):
            cause = (
                f'format="{context.format}"' if context.kind != "scalar" else 'data_type="scalar"'
            )
            message = f"{option} cannot be applied, since the script reads it with {cause}"
            raise context.error(message, "remove the option, or that argument of read()")
    if not is_linked:
        write_sidecar(path, scalars.stage(source, context, path), context)
    elif has_sidecar:
        write_sidecar(path, sidecar_input.link(Path(source), context, path), context)
    else:
        path.symlink_to(source)
    return True


def _convert(group: list[Wanted], choices: Choices, reader: Reader) -> Table:
    """Reads one source, and stages all the inputs in `group` from it."""
    source = group[0].source
    table = sources.open_table(source, joint([each.context for each in group]))
    is_said = isinstance(source, str) and sidecar.path_of(Path(source)).exists()
    said = sidecar_input.load(Path(source), table.context) if is_said else None
    contexts = [sources.check_settings(table, choices, each.context) for each in group]
    if said and table.is_text:
        contexts = [sidecar_input.told(said, context) for context in contexts]
    chosen = [projection.chosen(table, context) for context in contexts]
    with sidecar_input.as_said(Path(source)) if is_said else nullcontext():
        table.infer([*chain(*chosen)] if table.is_text else ())
    sinks: list[Any] = []
    for wanted, context, columns in zip(group, contexts, chosen, strict=True):
        form = _form_of(table, wanted, reader)
        sinks += _sinks(table, wanted._replace(context=context), columns, form)
    with sidecar_input.as_said(Path(source)) if is_said else nullcontext():
        rows = _feed(table, sinks) if sinks else table.rows
    told_by_user = table.context.settings.skip or table.context.settings.footer
    if said and not told_by_user:
        width = table.width - (0 if "nnz" in said else _idle(table))
        sidecar_input.compare(Path(source), said, {"rows": rows, "cols": width}, table.context)
    return table


def _idle(table: Table) -> int:
    """The number of empty columns that a trailing delimiter has made."""
    return sum(not spare.in_frames for spare in table.spare.values())


def _form_of(table: Table, wanted: Wanted, reader: Reader) -> Form:
    context = wanted.context
    read, is_frame = context.read, context.kind == "frame"
    header, separator = context.wants_header, read.get("sep") or ","
    needs_csv = _OF_CSV & read.keys() - ({"schema"} if read.get("schema") == "*" else set())
    name = context.format or ("csv" if needs_csv else "binary")
    is_computed = "" in (read.get("header"), read.get("sep"))
    dialect = getattr(table, "dialect", None)
    if dialect and (is_computed or wanted.given.read is None):
        # What the script says, and we cannot see, can only be meant for the file as it is.
        header = table.names is not None if header is None else header
        name, separator = "csv", read.get("sep") or dialect.delimiter
    elif is_computed:
        context.warn("the script computes header= or sep=, and gets commas and no header")
    elif wanted.given.read is None:
        name = {"mtx": "mm", "sparse": "text"}.get(table.format, name)
    if is_frame and name == "binary":
        from mlsubmit.tables.frameblocks import VERSIONS

        if not reader.version.startswith(VERSIONS):
            name = "csv"
    possible = ("binary", "csv") if is_frame else ("binary", "csv", "text", "mm")
    if name not in possible or name != (context.format or name):
        message = f'cannot be given to a read() with format="{context.format}"'
        raise context.error(message, "drop format= from the script's read()")
    # Under a script's own schema, an empty cell among numbers would be 0.
    missing_as_null = wanted.given.is_encoded and "schema" not in read
    return Form(name, reader.package, header, separator, missing_as_null)


def _sinks(table: Table, wanted: Wanted, columns: Sequence[int], form: Form) -> list[Any]:
    """The sinks for an input and its keys. A sparse matrix needs none, and is staged at once."""
    context, sinks = wanted.context, list[Any]()
    for item, path in wanted.keys:
        from mlsubmit.tables.keys import KeySink

        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        for n, column in enumerate(projection.find(table, [item], context)):
            sinks.append(KeySink(table, column, path.with_stem(f"{path.stem}-{n}")))
    if context.kind == "frame":
        from mlsubmit.tables.frames import FrameSink

        return [*sinks, FrameSink(table, columns, context, form, wanted.path)]
    entries = table.entries(columns) if form.format != "csv" else None
    if entries is None:
        return [*sinks, MatrixSink(table, columns, context, form, wanted.path)]
    fields = stage_sparse(entries, form, wanted.path, is_free=not context.format)
    write_sidecar(wanted.path, fields, context)
    return sinks


def _feed(table: Table, sinks: Sequence[Any]) -> int:
    """Passes the table's batches to the sinks, and returns the number of rows."""
    rows, columns = 0, sorted({column for sink in sinks for column in sink.columns})
    with ExitStack() as stack:
        for sink in sinks:
            sink.start(stack.enter_context(sink.path.open("w+b")))
        for batch in stack.enter_context(closing(ahead(table.batches(columns)))):
            for sink in sinks:
                sink.add(batch)
            rows += len(batch)
            table.context.tick(f"{100 * rows // table.rows}%" if table.rows else f"{rows:,} rows")
        table.context.progress.flush()
        if not rows:
            raise table.context.no_rows()
        finished = [(sink, sink.finish()) for sink in sinks if isinstance(sink, Sink)]
    for sink, fields in finished:
        if fields:
            write_sidecar(sink.path, fields, sink.context)
    again = [sink for sink, fields in finished if not fields]
    return _feed(table, again) if again else rows


def _describe(group: list[Wanted], choices: Choices, reader: Reader) -> Table:
    """For a check: only the sidecars, from what the table states and from its first rows."""
    table = sources.open_table(group[0].source, joint([each.context for each in group]))
    for wanted in group:
        context = sources.check_settings(table, choices, wanted.context)
        form, columns = _form_of(table, wanted, reader), projection.chosen(table, context)
        table.infer(columns)
        projection.find(table, [item for item, _ in wanted.keys], context)
        entries = table.entries(columns) if context.kind == "matrix" else None
        if entries is None:
            rows, density, is_exact = _from_first_rows(table, columns, context)
        else:
            rows, is_exact = table.estimated_rows() or entries.rows, not table.is_cut
            density = len(entries.values) / table.share / max(1, rows * len(columns))
        fields = sidecar.of_shape(context.kind, form.format, rows, len(columns), density)
        wanted.path.touch()
        # An estimate gives way to the count in the script's read().
        if not is_exact and context.read.get("rows", "").isdigit():
            fields["rows"] = int(context.read["rows"])
        write_sidecar(wanted.path, fields | ({} if is_exact else sidecar.ESTIMATED), context)
    return table


def _from_first_rows(
    table: Table, columns: Sequence[int], context: ReadContext
) -> tuple[int, float, bool]:
    """The rows, the share of cells that are not 0, and whether the rows were counted."""
    projection, rows, nonzeros, is_whole = project(table, columns, context), 0, 0, not table.is_cut
    batches = (batch for batch in table.batches(sorted(set(columns))))
    with closing(batches):
        for batch in batches:
            if rows * len(columns) > _CELLS:
                is_whole = False
                break
            nonzeros += int(np.count_nonzero(batch.cells(projection).numbers))
            rows += len(batch)
    if not rows:
        raise context.no_rows()
    counted = rows if is_whole else table.stated_rows()
    estimate = counted or max(rows, table.estimated_rows() or 0)
    return estimate, nonzeros / (rows * len(columns)), counted is not None
