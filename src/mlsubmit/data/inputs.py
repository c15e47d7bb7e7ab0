"""Turning a job's `--in` sources into files and sidecars that `read($NAME)` takes as they are."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from mlsubmit.data import described, opening, scalars, settings, sidecar
from mlsubmit.data.choices import Choices, Item
from mlsubmit.data.reading import Reading, Watcher
from mlsubmit.options.values import is_remote


class Input(NamedTuple):
    source: Any  # the path of a regular file or a folder, a glob, a URI or a Python object
    # The named arguments of the script's read(), with "" for one that is computed.
    # None if that read() was not found, and so may name any format.
    read: Mapping[str, str] | None
    origin: str | None = None  # what the user calls it, if the source is a copy
    is_encoded: bool = False  # by transformencode or transformapply, for which NaN is no gap


class Reader(NamedTuple):
    """What will read the staged files."""

    package: str  # the runtime's, in Java
    version: str


class Wanted(NamedTuple):
    """One input, on its way to `path`."""

    source: Any
    reading: Reading
    path: Path
    given: Input
    keys: list[tuple[Item, Path]]  # the columns that `--keep` takes from it, and their files


def stage(
    inputs: Mapping[str, Input],
    folder: Path,
    keys: Path,
    choices: Choices,
    reader: Reader,
    watcher: Watcher,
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
            wanted = _wanted(name, inputs, folder, keys, choices, watcher)
            if is_check:
                sampled = replace(wanted.reading, head_only=True, is_check=True)
                wanted = wanted._replace(reading=sampled)
            bound[name] = str(wanted.path)
            with wanted.reading.explained():
                if not _stage_unread(wanted, choices.naming(name, inputs)):
                    groups.setdefault(_parse_key(wanted), []).append(wanted)
        for group in groups.values():
            from mlsubmit.data import passes, sampling

            with group[0].reading.explained():
                table = (sampling if is_check else passes).stage(group, choices, reader)
                used |= opening.settings_for(table)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    # A remote input may yet take it.
    is_local = not any(is_remote(each.source) for each in inputs.values())
    for key in sorted(choices.shared_csv().keys() - used) if is_local else ():
        watcher.warn(f"--csv {key} has no effect, since no local input's format takes it")
    return bound


def reading_of(
    name: str, given: Input, choices: Choices, scratch: Path, watcher: Watcher
) -> Reading:
    read, is_path = given.read or {}, isinstance(given.source, str | os.PathLike)
    origin = given.origin or (os.fspath(given.source) if is_path else type(given.source).__name__)
    kind = read.get("data_type", "").lower()
    told = settings.parse(choices.shared_csv() | choices.own_csv(name))
    words = filter(None, read.get("naStrings", "").split("\N{MIDDLE DOT}"))
    return Reading(
        name,
        origin,
        kind if kind in ("frame", "scalar") else "matrix",
        scratch,
        watcher,
        told._replace(na=(*told.na, *words)),
        choices.selection(name),
        choices.sheet.get(name),
        read,
    )


def _wanted(
    name: str,
    inputs: Mapping[str, Input],
    folder: Path,
    keys: Path,
    choices: Choices,
    watcher: Watcher,
) -> Wanted:
    given = inputs[name]
    reading = reading_of(name, given, choices, folder / ".scratch", watcher)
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
    with reading.explained():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    return Wanted(source, reading, path, given, kept)


def _parse_key(wanted: Wanted) -> object:
    """Inputs with the same key share one pass over their source."""
    source, reading = wanted.source, wanted.reading
    identity = os.path.realpath(source) if isinstance(source, str) else id(source)
    return identity, reading.settings, reading.sheet, reading.wants_header


def _stage_unread(wanted: Wanted, options: list[str]) -> bool:
    """Stages a scalar, or links data that the runtime reads as it is. False for any other."""
    source, reading, path = wanted.source, wanted.reading, wanted.path
    has_sidecar = isinstance(source, str) and sidecar.path_of(Path(source)).exists()
    is_linked = opening.is_for_runtime(source, reading) and (
        has_sidecar or reading.kind != "scalar"
    )
    if reading.kind != "scalar" and not (is_linked and not (options and has_sidecar)):
        return False
    for option in (o for o in options if is_linked or not o.endswith(".encoding")):
        cause = f'format="{reading.format}"' if reading.kind != "scalar" else 'data_type="scalar"'
        message = f"{option} cannot be applied, since the script reads it with {cause}"
        raise reading.error(message, "remove the option, or that argument of read()")
    if not is_linked:
        write_sidecar(path, scalars.stage(source, reading, path), reading)
    elif has_sidecar:
        write_sidecar(path, described.link(Path(source), reading, path), reading)
    else:
        path.symlink_to(source)
    return True


def write_sidecar(path: Path, fields: sidecar.Sidecar, reading: Reading) -> None:
    """The runtime refuses a sidecar that contradicts read(), so the script's word stands."""
    for key in ("rows", "cols"):
        wanted = reading.read.get(key, "")
        if wanted.isdigit() and fields.get(key, -1) not in (-1, int(wanted)):
            message = f"the script reads it with {key}={wanted}, but it has {fields[key]}"
            raise reading.error(message, f"drop {key}= from the script's read()")
    told = {"schema", "value_type"} & set(reading.read)
    sidecar.write(path, {key: value for key, value in fields.items() if key not in told})
