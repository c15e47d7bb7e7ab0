"""An `--in` source, with what the script and the options say about it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mlsubmit.options.wording import Wording
from mlsubmit.tables import sidecar
from mlsubmit.tables.context import Progress, ReadContext
from mlsubmit.tables.options import Choices, Item, parse_settings


class Input(NamedTuple):
    source: Any  # the path of a regular file or a folder, a glob, a URI or a Python object
    # The named arguments of the script's read(), with "" for one that is computed.
    # None if that read() was not found, and so may name any format.
    read: Mapping[str, str] | None
    origin: str | None = None  # what the user calls it, if the source is a copy
    is_encoded: bool = False  # by transformencode or transformapply, for which NaN is no null
    wording: Wording = Wording()


class Reader(NamedTuple):
    """What will read the staged files."""

    package: str  # the runtime's, in Java
    version: str


class Wanted(NamedTuple):
    """One input, on its way to `path`."""

    source: Any
    context: ReadContext
    path: Path
    given: Input
    keys: list[tuple[Item, Path]]  # the columns that `--keep` takes from it, and their files


def context_of(
    name: str, given: Input, choices: Choices, scratch: Path, progress: Progress
) -> ReadContext:
    read, is_path = given.read or {}, isinstance(given.source, str | os.PathLike)
    origin = given.origin or (os.fspath(given.source) if is_path else type(given.source).__name__)
    kind = read.get("data_type", "").lower()
    told = parse_settings(choices.shared_csv() | choices.own_csv(name))
    words = filter(None, read.get("naStrings", "").split("\N{MIDDLE DOT}"))
    return ReadContext(
        name,
        origin,
        kind if kind in ("frame", "scalar") else "matrix",
        scratch,
        progress,
        told._replace(na=(*told.na, *words)),
        choices.selection(name),
        choices.sheet.get(name),
        read,
        given.wording,
    )


def write_sidecar(path: Path, fields: sidecar.Sidecar, context: ReadContext) -> None:
    """Writes a staged input's .mtd. What read() states is left out, or must agree."""
    for key in ("rows", "cols"):
        wanted = context.read.get(key, "")
        if wanted.isdigit() and fields.get(key, -1) not in (-1, int(wanted)):
            message = f"the script reads it with {key}={wanted}, but it has {fields[key]}"
            raise context.error(message, f"drop {key}= from the script's read()")
    told = {"schema", "value_type"} & set(context.read)
    sidecar.write(path, {key: value for key, value in fields.items() if key not in told})
