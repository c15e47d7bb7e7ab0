"""The runtime's `.mtd` sidecar, and the file or folder of part files that it describes."""

import json
import re
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any

from mlsubmit.host import schema
from mlsubmit.options import limits

Sidecar = dict[str, Any]

BLOCK_SIZE = 1000  # rows and columns in a full block of the binary format
# Marks a sidecar whose rows come from a sample.
ESTIMATED = {"description": "estimated"}
# Of a frame whose header says C1, C2 and so on, which the runtime cannot tell from having no names.
NAMED = {"description": "named"}
# The runtime's frames are one row a line, so line breaks in a text travel as their symbols, and
# those symbols with an escape. Each pair is replaced in this order, and put back in the reverse.
STAND_INS = (("␛", "␛e"), ("␊", "␛n"), ("␍", "␛r"), ("\n", "␊"), ("\r", "␍"))
# The two lines of a frame's CSV that are no rows.
FRAME_MARKERS = ("#Meta\N{MIDDLE DOT}MV", "#Meta\N{MIDDLE DOT}ND")


class Dataset:
    """A file or a folder of the runtime's, and what its sidecar says of it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # The runtime gives Matrix Market no sidecar.
        self.fields = read(path) if path_of(path).exists() else {"format": "mm"}
        self.kind = str(self.fields.get("data_type", "matrix")).lower()
        self.format = str(self.fields.get("format", "text")).lower()
        self.rows, self.cols = (int(self.fields.get(key, 0)) for key in ("rows", "cols"))


def path_of(data: Path) -> Path:
    return data.with_name(data.name + ".mtd")


def read(data: Path) -> Sidecar:
    """The fields of a data file's .mtd. Raises ValueError if it is no JSON object."""
    merged: Sidecar = {}
    for part in parts(path_of(data)):
        # The runtime's parser lets a comma stand before the last brace, and its own docs do that.
        found = schema.loads(re.sub(rb",\s*\}\s*\Z", b"}", limits.SIDECAR.read(part)))
        schema.require(found, {})
        merged.update(found)
    # JSON can spell half a surrogate pair, which is no text.
    json.dumps(merged, ensure_ascii=False).encode()
    return merged


def shape(data: Path) -> tuple[int | None, int | None, bool]:
    """Rows and columns, where a sidecar of ours states them, and whether as an estimate."""
    fields = read(data) if path_of(data).exists() else {}
    rows, cols = (fields.get(key, -1) for key in ("rows", "cols"))
    is_estimate = ESTIMATED.items() <= fields.items()
    return rows if rows >= 0 else None, cols if cols >= 0 else None, is_estimate


def write(data: Path, fields: Sidecar) -> None:
    path_of(data).write_text(json.dumps(fields), encoding="ascii")


def of_matrix(format_name: str, rows: int, cols: int) -> Sidecar:
    kind = {"data_type": "matrix", "value_type": "double"}
    return kind | {"format": format_name, "rows": rows, "cols": cols}


def of_blocks(rows: int, cols: int, nonzeros: int) -> Sidecar:
    blocking = {"rows_in_block": BLOCK_SIZE, "cols_in_block": BLOCK_SIZE, "nnz": nonzeros}
    return of_matrix("binary", rows, cols) | blocking


def of_shape(kind: str, format_name: str, rows: int, cols: int, density: float = 1) -> Sidecar:
    """A sidecar with just enough for the compiler. -1 is a count that is unknown."""
    if kind == "frame":
        return {"data_type": kind, "format": format_name, "rows": rows, "cols": cols}
    # For no cell at all, the compiler would leave out most of a script.
    nonzeros = max(1, round(min(density, 1) * rows * cols)) if rows >= 0 else -1
    if format_name == "binary":
        return of_blocks(rows, cols, nonzeros)
    return of_matrix(format_name, rows, cols) | {"nnz": nonzeros}


def default_names(count: int) -> list[str]:
    """What the runtime calls columns that have no names."""
    return [f"C{i + 1}" for i in range(count)]


def pass_on_names(inputs: Iterable[Path], output: Path) -> None:
    """Marks an output as `NAMED` if an input of its width is."""
    fields = (read(data) for data in inputs if path_of(data).is_file())
    widths = [each["cols"] for each in fields if NAMED.items() <= each.items()]
    if widths and path_of(output).is_file() and (own := read(output)).get("cols") in widths:
        write(output, own | NAMED)


def has_header(fields: Sidecar) -> bool:
    return str(fields.get("header")).lower() == "true"


def parts(data: Path) -> list[Path]:
    """The files that hold the data, in row order."""
    if not data.is_dir():
        return [data]
    found = (part for part in data.iterdir() if not part.name.startswith((".", "_")))
    return sorted(found, key=name_order)


def name_order(path: PurePath) -> list[tuple[str, str]]:
    """A sort key in which numbers count as numbers, since part numbers outgrow their padding."""
    return [(re.sub(r"[0-9]+", lambda n: n[0].zfill(20), name), name) for name in path.parts]


def simple_type(value_type: str) -> str:
    """double, int, boolean or string, for the runtime's many names."""
    name = value_type.strip().lower()
    if name in ("double", "fp64", "fp32"):
        return "double"
    if name in ("int", "int64", "int32", "uint8", "uint4"):
        return "int"
    return "boolean" if name == "boolean" else "string"
