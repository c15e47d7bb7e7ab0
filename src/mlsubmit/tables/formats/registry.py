"""The formats of tables. A file is recognised by its content, and a target by its name."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

if TYPE_CHECKING:
    from mlsubmit.tables.input_file import File
    from mlsubmit.tables.results import Result
    from mlsubmit.tables.table import Table

COMPRESSIONS = (".gz", ".zst", ".bz2", ".xz")
# Suffixes that promise a format which is not written locally. Any other unknown one gets CSV.
NOT_WRITTEN = {".h5", ".hdf5", ".mat", ".ods", ".orc", ".pickle", ".pkl", ".xls", ".zip"}


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    recognise: Callable[["File"], object]
    read: Callable[["File"], "Table"]
    write: Callable[["Result", BinaryIO], None] | None = None
    numbers_only: bool = False


def _lazy(path: str) -> Callable[..., Any]:
    """A function that imports its module when called, so that a format's library loads late."""
    module, name = path.split(".")
    return lambda *given: getattr(import_module(f"mlsubmit.tables.formats.{module}"), name)(*given)


def _binary(magic: bytes) -> Callable[["File"], object]:
    # A CSV may begin with ORCID or PAR1, but holds no control characters.
    return lambda file: file.head.startswith(magic) and re.search(rb"[\0-\x08]", file.head)


def _text(start: str) -> Callable[["File"], object]:
    # Without the byte-order mark and the zeros of UTF-16.
    return lambda file: re.match(
        start.encode(), file.head.translate(None, b"\0\xef\xbb\xbf\xfe\xff")
    )


def _member(name: str) -> Callable[["File"], object]:
    return lambda file: name in file.members


def _is_libsvm(file: "File") -> object:
    bare = r"(?:[ \t]*(?:[-+.\deE]+[ \t]*)?(?:#.*)?\r?\n)*"
    pairs = _text(
        rf"{bare}[ \t]*[-+.,\deE]+(?:[ \t]+(?:qid|\d+):[-+.\deE]+)+[ \t]*(?:[#\r\n]|\Z|\S*\Z)"
    )
    # In a frame, "1 12:30" may as well be a number and a time.
    is_meant = file.context.kind != "frame" or of_target(file.context.origin) is _LIBSVM
    return is_meant and not file.context.settings.delimiter and pairs(file)


def _is_arrow(file: "File") -> object:
    return any(_binary(magic)(file) for magic in (b"ARROW1", b"FEA1", b"\xff\xff\xff\xff"))


CSV = Format("csv", (".csv",), bool, _lazy("delimited.Delimited"), _lazy("csv_output.write_csv"))
_LIBSVM = Format("libsvm", (".svm", ".libsvm"), _is_libsvm, _lazy("libsvm.read"))
FORMATS = (
    Format(
        "parquet",
        (".parquet", ".pq"),
        _binary(b"PAR1"),
        _lazy("columnar.Parquet"),
        _lazy("columnar.write_parquet"),
    ),
    Format("orc", (".orc",), _binary(b"ORC"), _lazy("columnar.Orc")),
    Format(
        "arrow",
        (".arrow", ".feather", ".ipc"),
        _is_arrow,
        _lazy("columnar.read_arrow"),
        _lazy("columnar.write_arrow"),
    ),
    Format(
        "xlsx",
        (".xlsx",),
        _member("xl/workbook.xml"),
        _lazy("excel.read"),
        _lazy("excel.write"),
    ),
    Format(
        "npz",
        (".npz",),
        _member("format.npy"),
        _lazy("sparse.read_npz"),
        _lazy("sparse.write_npz"),
        numbers_only=True,
    ),
    Format(
        "npy",
        (".npy",),
        _binary(b"\x93NUMPY"),
        _lazy("arrays.read_npy"),
        _lazy("arrays.write_npy"),
        numbers_only=True,
    ),
    Format(
        "mtx",
        (".mtx", ".mm"),
        _text(r"(?i)\s*%+ ?MatrixMarket"),
        _lazy("market.read"),
        _lazy("market.write"),
        numbers_only=True,
    ),
    Format(
        "jsonl",
        (".jsonl", ".ndjson"),
        _text(r'(\s*(#|//|```).*\n)*\s*\{\s*("([^"\\]|\\.)*"\s*:|\}\s*\{)'),
        _lazy("jsonlines.JsonLines"),
        _lazy("jsonlines.write"),
    ),
    Format("json", (".json",), lambda file: False, CSV.read, _lazy("jsonlines.write_document")),
    _LIBSVM,
    CSV,  # takes whatever is left
    CSV._replace(name="tsv", suffixes=(".tsv", ".tab"), write=_lazy("csv_output.write_tsv")),
)

_SAVE_AS = "save the table as CSV or Parquet"
_NOT_READ = (
    (lambda file: len(file.members) > 1, "a zip archive of several files", "unpack it"),
    (_binary(b"PK\x05\x06"), "an empty zip archive", "check the step that made it"),
    (_binary(b"PARE"), "an encrypted Parquet file", "save it without encryption"),
    (
        _binary(b"\xd0\xcf\x11\xe0"),
        "an encrypted Excel workbook, or one in the old .xls format",
        "save it as .xlsx, with no password",
    ),
    (_binary(b"\x89HDF"), "an HDF5 file", _SAVE_AS),
    (_binary(b"Obj\x01"), "an Avro file", _SAVE_AS),
    (lambda file: file.head[257:262] == b"ustar", "a tar archive", "unpack it and give the folder"),
    (
        _text(r'\s*\[\s*\{\s*"'),
        "one JSON array",
        "save it as JSON Lines, with an object on each line",
    ),
    (
        _binary(b"SEQ\x06"),
        "in the runtime's binary format, but its .mtd sidecar is missing",
        "put the sidecar beside it",
    ),
)


def recognise(file: "File") -> Format:
    return next(each for each in FORMATS if each.recognise(file))


def read(file: "File") -> "Table":
    found, context = recognise(file), file.context
    if found is CSV:
        for is_it, what, remedy in _NOT_READ:
            if is_it(file):
                raise context.error(f"this is {what}", remedy)
    table = found.read(file)
    named = of_target(context.origin)
    if found is CSV and named and named.read is not CSV.read:
        context.warn(f"its name says {named.name}, but it was read as the CSV text that it is")
    return table


def compression(target: str) -> str:
    """The suffix of the target that asks for compression, or ""."""
    suffix = Path(target).suffix.lower()
    return suffix if suffix in COMPRESSIONS else ""


def suffix(target: str) -> str:
    return Path(Path(target).name.lower().removesuffix(compression(target))).suffix


def of_target(target: str) -> Format | None:
    return next((each for each in FORMATS if suffix(target) in each.suffixes), None)
