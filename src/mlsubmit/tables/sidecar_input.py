"""Data that comes with a sidecar, and whether the sidecar still fits."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mlsubmit.errors import UsageError
from mlsubmit.tables import sidecar
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.formats import registry
from mlsubmit.tables.input_file import File, lines_of
from mlsubmit.tables.options import Item

if TYPE_CHECKING:
    from mlsubmit.tables.table import Table

_ABOUT = ("author", "created", "description")


def load(path: Path, context: ReadContext) -> sidecar.Sidecar:
    try:
        fields = sidecar.read(path)
        for key in {"rows", "cols", "nnz", "rows_in_block"} & fields.keys():
            fields[key] = int(fields[key])
    except (ValueError, TypeError, OverflowError) as error:
        raise stale(path, context, f"cannot be read: {error}") from None
    return {key: value for key, value in fields.items() if key not in _ABOUT}


def stale(
    path: Path, context: ReadContext, fault: str, line: int = 0, column: int = 0
) -> UsageError:
    hint = "correct the sidecar, or delete it: a CSV, .npy or Matrix Market file needs none"
    return context.error(f"its sidecar {sidecar.path_of(path).name} {fault}", hint, line, column)


def compare(
    path: Path, said: sidecar.Sidecar, found: sidecar.Sidecar, context: ReadContext
) -> None:
    """Raises if the sidecar gives other dimensions than the data has."""
    for key, unit in (("cols", "columns"), ("rows", "rows")):
        if said.get(key, -1) >= 0 and said[key] != found[key]:
            fault = f"is stale: it says {said[key]} {unit}, but the data has {found[key]}"
            beyond = min(said[key], found[key]) + 1
            first = 1 + sidecar.has_header(said)
            line, column = (first, beyond) if key == "cols" else (first + beyond - 1, 1)
            raise stale(path, context, fault, line, column)


def is_users_text(path: Path, context: ReadContext) -> bool:
    """Whether to read it as any other file, so that empty cells and blank lines are handled."""
    said = load(path, context)
    format_name, separator = str(said.get("format")).lower(), str(said.get("sep", ","))
    is_text = path.is_file() and len(separator) == 1 and format_name in ("csv", "mm")
    return is_text and said.get("data_type") != "frame"


def read(path: Path, context: ReadContext) -> "Table":
    said = load(path, context)
    if is_users_text(path, context):
        with as_said(path):
            return registry.read(File(path, told(said, context)))
    from mlsubmit.tables.formats.runtime_table import RuntimeTable

    _check(path, said, context)
    return RuntimeTable(path, context)


@contextmanager
def as_said(path: Path) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        hint = f"it was read as {sidecar.path_of(path).name} says: if that is stale, delete it"
        raise UsageError(error.message, f"{hint}; otherwise {error.hint}") from None


def told(said: sidecar.Sidecar, context: ReadContext) -> ReadContext:
    """The context with the settings that the sidecar gives and the user does not."""
    user, separator, na = context.settings, str(said.get("sep", ",")), said.get("naStrings", [])
    words = map(str, na) if isinstance(na, list) else str(na).split("\N{MIDDLE DOT}")
    settings = user._replace(
        header=sidecar.has_header(said) if user.header is None else user.header,
        delimiter=user.delimiter or separator,
        decimal=user.decimal or (None if separator == ";" else "."),
        skip=user.skip or 0,
        footer=user.footer or 0,
        na=(*user.na, *filter(None, words)),
    )
    fill, selection = (
        {"default": str(said["default"])} if "default" in said else {},
        context.selection,
    )
    if "nnz" in said and context.kind == "matrix":
        # The runtime wrote this one, and with sparse=TRUE it leaves each zero out.
        fill = {"default": "0"} | fill
        settings = settings._replace(empty_rows=user.empty_rows or "keep")
        selection = selection._replace(columns=selection.columns or (Item("1-"),))
    return replace(context, settings=settings, selection=selection, read=fill | dict(context.read))


def link(path: Path, context: ReadContext, target: Path) -> sidecar.Sidecar:
    """Stages data in one of the runtime's own formats as a symlink, and returns its sidecar."""
    fields = load(path, context)
    _check(path, fields, context)
    target.symlink_to(path)
    if (dictionary := path.with_name(path.name + ".dict")).exists():  # of a compressed frame
        target.with_name(target.name + ".dict").symlink_to(dictionary)
    # The runtime trusts a count of non-zeros, and it can count them itself.
    is_csv = str(fields.get("format")).lower() == "csv"
    return {key: value for key, value in fields.items() if not (is_csv and key == "nnz")}


def _check(path: Path, fields: sidecar.Sidecar, context: ReadContext) -> None:
    if context.is_check:
        return
    format_name = str(fields.get("format", "text")).lower()
    kind = str(fields.get("data_type", "matrix")).lower()
    if kind in ("matrix", "frame") and format_name == "csv":
        compare(path, fields, _measure_parts(path, fields, context), context)
    elif kind == "matrix" and format_name == "text":
        _check_triples(path, fields, context)
    elif kind == "matrix" and format_name == "binary":
        _check_blocks(path, fields, context)


def _measure_parts(path: Path, fields: sidecar.Sidecar, context: ReadContext) -> sidecar.Sidecar:
    markers = tuple(marker.encode() for marker in sidecar.FRAME_MARKERS)
    rows, cols = -sidecar.has_header(fields), fields.get("cols")
    separator = str(fields.get("sep", ",")).encode()
    for part in sidecar.parts(path):
        with File(part, context).bytes() as stream:
            for line in lines_of(stream, context):
                if rows == 0 and b'"' not in line and not line.startswith(markers):
                    cols = line.count(separator) + 1
                rows += not line.startswith(markers)
    return {"rows": rows, "cols": cols}


def _check_triples(path: Path, fields: sidecar.Sidecar, context: ReadContext) -> None:
    rows, cols, nonzeros = fields.get("rows", -1), fields.get("cols", -1), 0
    for part in sidecar.parts(path):
        with File(part, context).bytes() as stream:
            for number, line in enumerate(lines_of(stream, context), 1):
                try:
                    i, j, value = line.split()
                    outside = (0 <= rows < int(i), 0 <= cols < int(j))
                    nonzeros += float(value) != 0
                except ValueError:
                    fault = "promises row-column-value triples, and this line is none"
                    raise stale(path, context, fault, number, 1) from None
                if any(outside):
                    fault = f"is stale: the cell lies outside its {rows} x {cols} matrix"
                    raise stale(path, context, fault, number, outside.index(True) + 1)
    if fields.get("nnz", -1) not in (-1, nonzeros):
        fault = f"is stale: it says {fields['nnz']} non-zeros, but the data has {nonzeros}"
        raise stale(path, context, fault)


def _check_blocks(path: Path, fields: sidecar.Sidecar, context: ReadContext) -> None:
    from mlsubmit.tables import blocks

    rows, cols = fields.get("rows", -1), fields.get("cols", -1)
    size = fields.get("rows_in_block", sidecar.BLOCK_SIZE)
    if min(rows, cols, size) <= 0:
        return
    try:
        for part in sidecar.parts(path):
            for block in blocks.index(part, size):
                expected = (min(size, rows - block.top), min(size, cols - block.left))
                if (block.rows, block.cols) != expected:
                    fault = f"is stale: the data is not a {rows} x {cols} matrix"
                    raise stale(path, context, fault)
    except NotImplementedError:
        return  # compressed: only the runtime can look inside
    except UsageError:
        raise
    except ValueError as error:
        raise stale(path, context, f"does not fit the data: {error}") from None
