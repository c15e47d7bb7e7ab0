"""The runtime's `.mtd` sidecar, and the file or folder of part files that it describes."""

import json
import re
from pathlib import Path
from typing import Any

from mlsubmit.host import shapes
from mlsubmit.options import limits

Sidecar = dict[str, Any]

# The runtime's frames are one row a line, so line breaks in a text travel as their symbols.
STAND_INS = ("\n\r", "\N{SYMBOL FOR LINE FEED}\N{SYMBOL FOR CARRIAGE RETURN}")
# The two lines of a frame's CSV that are no rows.
FRAME_MARKERS = ("#Meta\N{MIDDLE DOT}MV", "#Meta\N{MIDDLE DOT}ND")


def path_of(data: Path) -> Path:
    return data.with_name(data.name + ".mtd")


def read(data: Path) -> Sidecar:
    """Raises ValueError if the sidecar is not a JSON object."""
    merged: Sidecar = {}
    for part in parts(path_of(data)):
        # The runtime's parser lets a comma stand before the last brace, and its own docs do that.
        found = shapes.loads(re.sub(rb",\s*\}\s*\Z", b"}", limits.SIDECAR.read(part)))
        shapes.require(found, {})
        merged.update(found)
    return merged


def write(data: Path, fields: Sidecar) -> None:
    path_of(data).write_text(json.dumps(fields), encoding="ascii")


def of_matrix(format_name: str, rows: int, cols: int) -> Sidecar:
    kind = {"data_type": "matrix", "value_type": "double"}
    return kind | {"format": format_name, "rows": rows, "cols": cols}


def default_names(count: int) -> list[str]:
    """What the runtime calls columns that have no names."""
    return [f"C{i + 1}" for i in range(count)]


def has_header(fields: Sidecar) -> bool:
    return str(fields.get("header")).lower() == "true"


def parts(data: Path) -> list[Path]:
    """The files that hold the data, in row order."""
    if not data.is_dir():
        return [data]
    found = (part for part in data.iterdir() if not part.name.startswith((".", "_")))
    # Part numbers outgrow their five digits of padding.
    return sorted(found, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(12), p.name))
