"""Converting what a script wrote into the one plain file that `--out` asks for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from mlsubmit.errors import MlsubmitError, UsageError
from mlsubmit.tables.formats import registry

if TYPE_CHECKING:
    from mlsubmit.tables.context import Progress
    from mlsubmit.tables.results import Result


def check_target(name: str, target: str) -> None:
    """Raises UsageError if the output could not be delivered, before any work is done."""
    if target == "-":
        return
    path, problem = Path(target), f"output {name} cannot go to {target}"
    suffix = registry.suffix(target)
    if suffix in registry.NOT_WRITTEN:
        hint = "use .csv, .tsv, .parquet, .arrow, .jsonl, .xlsx, .npy, .npz or .mtx"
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


def convert(
    written: Path, out: BinaryIO, target: Path, keys: Path | None, progress: "Progress"
) -> None:
    """Fills the new file `out` in the format that the name of `target` asks for.

    `keys` is the folder in which staging has saved this output's columns for `--keep`.
    """
    from mlsubmit.tables.results import Result

    found = registry.of_target(str(target))
    write = (found and found.write) or registry.CSV.write
    with explained(written, target):
        fill(out, Result(written, target, keys, progress), write, registry.compression(str(target)))


def fill(out: BinaryIO, result: "Result", write: Any, compression: str = "") -> None:
    from mlsubmit.tables.results import Retyped

    while True:
        try:
            with _packed(out, compression) as stream:
                return write(result, stream)  # type: ignore[no-any-return]
        except Retyped:
            out.seek(0)
            out.truncate()


@contextmanager
def _packed(out: BinaryIO, compression: str) -> Iterator[Any]:
    if not compression:
        yield out
        return
    from xopen import xopen

    how: Any = {"format": compression[1:], "compresslevel": 6 if compression == ".gz" else None}
    with xopen(out, "wb", threads=0, **how) as stream:
        yield stream


@contextmanager
def explained(written: Path, target: Path) -> Iterator[None]:
    from mlsubmit.tables.output_reader import FAULTS

    if not written.exists():
        hint = "check that the script reaches its write() of this output"
        raise MlsubmitError(f"the script wrote nothing for {target}", hint)
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"cannot write {target}: {error.strerror or error}"
        raise MlsubmitError(message, "choose another place, or make room") from None
    except FAULTS as error:
        hint = (
            "write a matrix, a frame or a scalar with no format=; .npy, .npz and .mtx take numbers"
        )
        raise MlsubmitError(f"cannot convert the output for {target}: {error}", hint) from None


def is_stream(path: Path) -> bool:
    """Whether the path is a device, a pipe or an open descriptor, which must not be replaced."""
    descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return descriptor or (path.exists() and not path.is_file())


def check_keys(name: str, target: str | None) -> None:
    """Raises UsageError if the target has no place for the columns of `--keep`."""
    if target and (found := registry.of_target(target)) and found.numbers_only:
        message = f"--keep cannot be applied to output {name}: {target} can hold only numbers"
        raise UsageError(message, "use .csv, .parquet, .arrow, .jsonl or .xlsx")
