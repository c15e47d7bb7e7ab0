"""Turning an `--in` source into a file and a sidecar that `read($NAME)` takes as they are."""

import errno
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from mlsubmit.data import described, matrices, settings, sidecar
from mlsubmit.data.delimited import Table
from mlsubmit.data.request import Request
from mlsubmit.data.textfile import File
from mlsubmit.errors import SetupError, UsageError
from mlsubmit.options import limits
from mlsubmit.options.values import is_uri, java_spelling

_MARKET = re.compile(rb"[^%]{0,4}%%MatrixMarket", re.IGNORECASE)
_FOREIGN = {
    b"PK\x03\x04": "a zip archive, such as .xlsx or .npz",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1": "a Parquet file",
    b"\x89HDF": "an HDF5 file",
    b"SEQ\x06": "in the runtime's binary format, but its .mtd sidecar is missing",
}


def stage(
    name: str,
    source: object,
    folder: Path,
    *,
    kind: Literal["matrix", "frame", "scalar"],
    csv: Mapping[str, str],
    warn: Callable[[str], None],
    progress: Callable[[str], None] | None,
    read: Mapping[str, str] | None = None,
    package: str = "org.apache.sysds",
    origin: str | None = None,
) -> str:
    """Returns the path to bind to `$name`. Writes only inside `folder`.

    `source` is a file or folder, a remote URI (returned as it is) or a Python object.
    `read` holds the named arguments of the script's read(), with "" for one that is computed.
    `package` is the runtime's Java package.
    """
    if isinstance(source, os.PathLike):
        source = os.fspath(source)
    if isinstance(source, str) and is_uri(source):
        return source
    origin = origin or (source if isinstance(source, str) else type(source).__name__)
    # A fixed name, because Hadoop reads meaning into _, ., [, the comma and the suffix.
    target = folder / "data"
    given = settings.parse(csv)
    request = Request(name, origin, target, kind, given, read or {}, package, warn, progress)
    try:
        fields = _stage(source, request)
        if fields:
            sidecar.write(target, _agreeing_with_script(fields, request))
    except BrokenPipeError:
        raise  # of the terminal, not of the input
    except MemoryError:
        hint = "drop format= from the script's read(), so that a sparse matrix stays sparse"
        raise request.error("it does not fit in memory in the form that is asked", hint) from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            hint = "free some space, or point TMPDIR at a larger disk"
            raise SetupError(f"no space in {folder} to convert input {name}", hint) from None
        raise request.error(error.strerror or str(error), "check the path") from None
    return str(target)


def _stage(source: object, request: Request) -> sidecar.Sidecar | None:
    if isinstance(source, str):
        return _stage_path(Path(source).absolute(), request)
    if request.kind == "scalar":
        return _stage_scalar(source, request)
    if "" in (request.read.get("header"), request.read.get("sep")):
        request.warn("the script computes header= or sep=, and gets commas and no header")
    from mlsubmit.data import objects

    return objects.stage(source, request)


def _stage_path(path: Path, request: Request) -> sidecar.Sidecar | None:
    if sidecar.path_of(path).exists():
        return _stage_described(path, described.load(path, request), request)
    if path.is_dir():
        if request.format:
            request.target.symlink_to(path)
            return None
        raise request.error("this is a folder with no .mtd sidecar", "name a file in it")
    if request.kind == "scalar":
        return _stage_scalar(_scalar_in(File(path, request)), request)
    return _stage_file(File(path, request))


def _stage_file(file: File) -> sidecar.Sidecar | None:
    request = file.request
    if file.head.startswith(b"\x93NUMPY"):
        from mlsubmit.data import arrays

        return arrays.stage_npy(file)
    if _MARKET.match(file.head[:64].replace(b"\0", b"")):
        from mlsubmit.data import market

        return market.stage(file)
    if request.format not in (None, "csv"):  # the script knows a format that we do not
        request.target.symlink_to(file.path)
        return None
    for magic, what in _FOREIGN.items():
        if file.head.startswith(magic):
            raise request.error(f"this is {what}", "save the table as CSV or .npy")
    if words := request.read.get("naStrings"):
        na = (*request.settings.na, *words.split("\N{MIDDLE DOT}"))
        file.request = request = request._replace(settings=request.settings._replace(na=na))
    table = Table(file)
    # What the script computes for header= or sep= can only be meant for the file as it is.
    as_found = {"header": str(table.layout.names is not None), "sep": table.layout.delimiter}
    computed = {key: found for key, found in as_found.items() if request.read.get(key) == ""}
    table.request = request._replace(read={**request.read, **computed})
    if request.kind == "frame":
        from mlsubmit.data import frames

        return frames.stage(table)
    return matrices.stage(table)


def _stage_described(path: Path, said: sidecar.Sidecar, request: Request) -> sidecar.Sidecar:
    format_name, separator = str(said.get("format")).lower(), str(said.get("sep", ","))
    is_matrix = request.kind == said.get("data_type", "matrix") == "matrix"
    if not (path.is_file() and len(separator) == 1 and format_name in ("csv", "mm")):
        return described.stage(path, said, request)
    if not is_matrix and said.get("data_type") == "frame":
        return described.stage(path, said, request)
    # Read as any other file, so that empty cells and a blank last line are handled.
    user = request.settings
    header = sidecar.has_header(said) if user.header is None else user.header
    na = said.get("naStrings", [])
    told = user._replace(
        header=header,
        delimiter=user.delimiter or separator,
        decimal=user.decimal or (None if separator == ";" else "."),
        skip=user.skip or 0,
        na=(*user.na, *(map(str, na) if isinstance(na, list) else [str(na)])),
    )
    fill = {"default": str(said["default"])} if "default" in said else {}
    if "nnz" in said and is_matrix:
        # The runtime wrote this one, and with sparse=TRUE it leaves each zero out.
        fill = {"default": "0"} | fill
        told = told._replace(empty_rows=user.empty_rows or "keep", columns=user.columns or ("1-",))
    file = File(path, request._replace(settings=told, read=fill | dict(request.read)))
    try:
        found = _stage_file(file) or said
    except UsageError as error:
        hint = f"it was read as {sidecar.path_of(path).name} says: if that is stale, delete it"
        raise UsageError(error.message, f"{hint}; otherwise {error.hint}") from None
    if not (user.columns or user.skip or user.footer):
        described.compare(path, said, found, request)
    return found


def _scalar_in(file: File) -> object:
    with file.text(file.encoding()) as stream:
        text = stream.read(limits.SCALAR.most + 1).removesuffix("\n").removesuffix("\r")
    limits.SCALAR.check(len(text), f"input {file.request.name} ({file.request.origin})")
    if file.request.read.get("value_type") == "string":
        return text
    from mlsubmit.data.numbers import PLAIN

    word = text.strip()
    if re.fullmatch("[+-]?[0-9]{1,18}", word):
        return int(word)
    return float(word) if PLAIN.fullmatch(word) else {"TRUE": True, "FALSE": False}.get(word, text)


def _stage_scalar(source: Any, request: Request) -> sidecar.Sidecar:
    value = source.item() if getattr(source, "size", None) == 1 else source
    names = {bool: "boolean", int: "int", float: "double", str: "string"}
    if type(value) not in names:
        raise request.error("the script reads a scalar", "give one number, or a file with one")
    text = java_spelling(repr(value)) if isinstance(value, float) else str(value)
    request.target.write_text(text + "\n", encoding="utf-8")
    return {"data_type": "scalar", "value_type": names[type(value)], "format": "text"}


def _agreeing_with_script(fields: sidecar.Sidecar, request: Request) -> sidecar.Sidecar:
    """The runtime refuses a sidecar that contradicts read(), so the script's word stands."""
    for key in ("rows", "cols"):
        wanted = request.read.get(key, "")
        if wanted.isdigit() and fields.get(key, -1) not in (-1, int(wanted)):
            message = f"the script reads it with {key}={wanted}, but it has {fields[key]}"
            raise request.error(message, f"drop {key}= from the script's read()")
    return {
        k: v for k, v in fields.items() if k not in {"schema", "value_type"} & set(request.read)
    }
