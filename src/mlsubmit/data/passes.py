"""One pass over a table, which feeds every input and every key that comes from it."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from mlsubmit.data import described, matrices, opening, picking, sidecar
from mlsubmit.data.choices import Choices
from mlsubmit.data.inputs import Reader, Wanted, write_sidecar
from mlsubmit.data.reading import joint
from mlsubmit.data.sinks import Form, Sink
from mlsubmit.data.table import Table, ahead

# The arguments of read() that the runtime takes only for CSV.
_OF_CSV = {"header", "sep", "naStrings", "default", "fill", "schema"}


def stage(group: list[Wanted], choices: Choices, reader: Reader) -> Table:
    """The inputs of `group` have one source and the same settings."""
    source = group[0].source
    table = opening.open_table(source, joint([each.reading for each in group]))
    is_said = isinstance(source, str) and sidecar.path_of(Path(source)).exists()
    said = described.load(Path(source), table.reading) if is_said else None
    readings = [opening.check_settings(table, choices, each.reading) for each in group]
    if said and table.is_text:
        readings = [described.told(said, reading) for reading in readings]
    chosen = [picking.chosen(table, reading) for reading in readings]
    with described.as_said(Path(source)) if is_said else nullcontext():
        table.infer([*chain(*chosen)] if table.is_text else ())
    sinks: list[Any] = []
    for wanted, reading, columns in zip(group, readings, chosen, strict=True):
        form = form_of(table, wanted, reader)
        sinks += _sinks(table, wanted._replace(reading=reading), columns, form)
    with described.as_said(Path(source)) if is_said else nullcontext():
        rows = _feed(table, sinks) if sinks else table.rows
    told_by_user = table.reading.settings.skip or table.reading.settings.footer
    if said and not told_by_user:
        width = table.width - (0 if "nnz" in said else _idle(table))
        described.compare(Path(source), said, {"rows": rows, "cols": width}, table.reading)
    return table


def _idle(table: Table) -> int:
    """Columns that a trailing delimiter has made."""
    return sum(not spare.in_frames for spare in table.spare.values())


def form_of(table: Table, wanted: Wanted, reader: Reader) -> Form:
    reading = wanted.reading
    read, is_frame = reading.read, reading.kind == "frame"
    header, separator = reading.wants_header, read.get("sep") or ","
    needs_csv = _OF_CSV & read.keys() - ({"schema"} if read.get("schema") == "*" else set())
    name = reading.format or ("csv" if needs_csv else "binary")
    is_computed = "" in (read.get("header"), read.get("sep"))
    layout = getattr(table, "layout", None)
    if layout and (is_computed or wanted.given.read is None):
        # What the script says, and we cannot see, can only be meant for the file as it is.
        header = table.names is not None if header is None else header
        name, separator = "csv", read.get("sep") or layout.delimiter
    elif is_computed:
        reading.warn("the script computes header= or sep=, and gets commas and no header")
    elif wanted.given.read is None:
        name = {"mtx": "mm", "sparse": "text"}.get(table.format, name)
    if is_frame and name == "binary":
        from mlsubmit.data.frameblocks import VERSIONS

        if not reader.version.startswith(VERSIONS):
            name = "csv"
    possible = ("binary", "csv") if is_frame else ("binary", "csv", "text", "mm")
    if name not in possible or name != (reading.format or name):
        message = f'cannot be given to a read() with format="{reading.format}"'
        raise reading.error(message, "drop format= from the script's read()")
    # Under a script's own schema, an empty cell among numbers would be 0.
    gaps_as_null = wanted.given.is_encoded and "schema" not in read
    return Form(name, reader.package, header, separator, gaps_as_null)


def _sinks(table: Table, wanted: Wanted, columns: Sequence[int], form: Form) -> list[Any]:
    """Stages at once what needs no pass."""
    reading, sinks = wanted.reading, list[Any]()
    for item, path in wanted.keys:
        from mlsubmit.data.keys import KeySink

        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        for n, column in enumerate(picking.find(table, [item], reading)):
            sinks.append(KeySink(table, column, path.with_stem(f"{path.stem}-{n}")))
    if reading.kind == "frame":
        from mlsubmit.data.frames import FrameSink

        return [*sinks, FrameSink(table, columns, reading, form, wanted.path)]
    entries = table.entries(columns) if form.format != "csv" else None
    if entries is None:
        return [*sinks, matrices.MatrixSink(table, columns, reading, form, wanted.path)]
    fields = matrices.stage_sparse(entries, form, wanted.path, is_free=not reading.format)
    write_sidecar(wanted.path, fields, reading)
    return sinks


def _feed(table: Table, sinks: Sequence[Any]) -> int:
    """Returns the number of rows."""
    rows, columns = 0, sorted({column for sink in sinks for column in sink.columns})
    with ExitStack() as stack:
        for sink in sinks:
            sink.start(stack.enter_context(sink.path.open("w+b")))
        for batch in stack.enter_context(closing(ahead(table.batches(columns)))):
            for sink in sinks:
                sink.add(batch)
            rows += len(batch)
            table.reading.tick(f"{100 * rows // table.rows}%" if table.rows else f"{rows:,} rows")
        table.reading.watcher.flush()
        if not rows:
            raise table.reading.no_rows()
        finished = [(sink, sink.finish()) for sink in sinks if isinstance(sink, Sink)]
    for sink, fields in finished:
        if fields:
            write_sidecar(sink.path, fields, sink.reading)
    again = [sink for sink, fields in finished if not fields]
    return _feed(table, again) if again else rows
