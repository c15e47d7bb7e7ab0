"""Delivering what a script wrote, as one plain file for `--out`."""

import csv
import io
import os
import re
import shutil
import struct
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from mlsubmit.data.written import Cell, Written, npy_header
from mlsubmit.errors import MlsubmitError, UsageError
from mlsubmit.options.values import java_spelling

_BAND_CELLS = 1 << 16
_OTHER_FORMATS = re.compile(
    r"\.(arrow|bz2|feather|h5|hdf5|json|mat|mm|mtx|npz|ods|orc|parquet|pickle|pkl|xlsx?|xz|zip|zst)"
)


def check_target(name: str, target: str) -> None:
    """Raises UsageError if the output could not be delivered, before any work is done."""
    if target == "-":
        return
    path, problem = Path(target), f"output {name} cannot go to {target}"
    suffix = _suffix(path)
    if _OTHER_FORMATS.fullmatch(suffix):
        hint = "use .csv, .tsv or .npy, with .gz if you like"
        raise UsageError(f"{problem}: {suffix} files are not written", hint)
    try:
        if path.is_dir() or target.endswith("/"):
            raise UsageError(
                f"{problem}: it is a folder", f"name a file, such as {path / name}.csv"
            )
        folder = Path(os.path.realpath(path)).parent
        if not is_stream(path) and not folder.is_dir():
            raise UsageError(f"{problem}: there is no folder {folder}", "create it first")
        needed = ([path] if path.exists() else []) + ([] if is_stream(path) else [folder])
    except OSError as error:
        raise UsageError(f"{problem}: {error.strerror}", "choose another path") from None
    for item in needed:
        if not os.access(item, os.W_OK):
            raise UsageError(f"{problem}: {item} is not writable", "choose another path")


@contextmanager
def explained(written: Path, target: Path) -> Iterator[None]:
    if not written.exists():
        hint = "check that the script reaches its write() of this output"
        raise MlsubmitError(f"the script wrote nothing for {target}", hint)
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"cannot write {target}: {error.strerror}"
        raise MlsubmitError(message, "choose another place, or make room") from None
    except (ValueError, NotImplementedError, csv.Error, struct.error) as error:
        hint = "write a matrix, a frame or a scalar with no format=; .npy takes only numbers"
        raise MlsubmitError(f"cannot convert the output for {target}: {error}", hint) from None


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_stream(path: Path) -> bool:
    """Whether the path is a device, a pipe or an open descriptor, which must not be replaced."""
    descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return descriptor or (path.exists() and not path.is_file())


def convert(written: Path, out: BinaryIO, target: Path) -> None:
    """Writes one output in the format that the name of `target` asks for."""
    data, suffix = Written(written), _suffix(target)
    if not target.name.lower().endswith(".gz"):
        _write(data, out, suffix)
        return
    import gzip

    plain = written.with_name(written.name + ".plain")
    with plain.open("w+b") as source, gzip.GzipFile("", "wb", 6, out, mtime=0) as packed:
        _write(data, source, suffix)
        source.seek(0)
        shutil.copyfileobj(source, packed)
    plain.unlink()


def _write(data: Written, out: BinaryIO, suffix: str) -> None:
    separator = "\t" if suffix in (".tsv", ".tab") else ","
    if suffix == ".npy":
        write_npy(data, out)
    elif data.kind == "matrix":
        _write_matrix(data, out, separator)
    elif data.kind == "scalar":
        out.write(_text(data.scalar()).encode() + b"\n")
    else:
        text = io.TextIOWrapper(out, encoding="utf-8", newline="")
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        if names := data.frame_names():
            writer.writerow(names)
        writer.writerows(map(_text, row) for row in data.frame_rows())
        text.detach()


def write_npy(data: Written, out: BinaryIO) -> None:
    if data.kind == "scalar":
        out.write(npy_header(1, 1) + array("d", [float(cast(float, data.scalar()))]).tobytes())
    else:
        out.write(npy_header(data.rows, data.cols))
        data.write_doubles(out)


def _write_matrix(data: Written, out: BinaryIO, separator: str) -> None:
    """Goes through a dense file, because Spark writes cells and blocks in any order."""
    dense = data.path.with_name(data.path.name + ".dense")
    cols = max(1, data.cols)
    with dense.open("w+b") as stream:
        data.write_doubles(stream)
        stream.seek(0)
        while band := stream.read(8 * cols * max(1, _BAND_CELLS // cols)):
            cells = map(repr, array("d", band))
            text = "\n".join(map(separator.join, zip(*[cells] * cols, strict=True))) + "\n"
            text = text.replace(".0" + separator, separator).replace(".0\n", "\n")
            out.write(java_spelling(text).encode())
    dense.unlink()


def _text(cell: Cell) -> str:
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float):
        return java_spelling(repr(cell))
    return "" if cell is None else str(cell)
