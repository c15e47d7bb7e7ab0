"""Staging data that comes with a sidecar, after checking that the sidecar still fits."""

from pathlib import Path

from mlsubmit.data import blocks, sidecar
from mlsubmit.data.request import Request
from mlsubmit.data.textfile import lines_of
from mlsubmit.errors import UsageError

_ABOUT = ("author", "created", "description")


def load(path: Path, request: Request) -> sidecar.Sidecar:
    try:
        fields = sidecar.read(path)
        for key in {"rows", "cols", "nnz", "rows_in_block"} & fields.keys():
            fields[key] = int(fields[key])
    except (ValueError, TypeError, OverflowError) as error:
        raise stale(path, request, f"cannot be read: {error}") from None
    return {key: value for key, value in fields.items() if key not in _ABOUT}


def stale(path: Path, request: Request, fault: str, line: int = 0, column: int = 0) -> UsageError:
    hint = "correct the sidecar, or delete it: a CSV, .npy or Matrix Market file needs none"
    return request.error(f"its sidecar {sidecar.path_of(path).name} {fault}", hint, line, column)


def compare(path: Path, said: sidecar.Sidecar, found: sidecar.Sidecar, request: Request) -> None:
    """Raises if the sidecar gives other dimensions than the data has."""
    for key, unit in (("cols", "columns"), ("rows", "rows")):
        if said.get(key, -1) >= 0 and said[key] != found[key]:
            fault = f"is stale: it says {said[key]} {unit}, but the data has {found[key]}"
            beyond = min(said[key], found[key]) + 1
            first = 1 + sidecar.has_header(said)
            line, column = (first, beyond) if key == "cols" else (first + beyond - 1, 1)
            raise stale(path, request, fault, line, column)


def stage(path: Path, fields: sidecar.Sidecar, request: Request) -> sidecar.Sidecar:
    """Links data in one of the runtime's own layouts."""
    format_name = str(fields.get("format", "text")).lower()
    kind = str(fields.get("data_type", "matrix")).lower()
    if kind in ("matrix", "frame") and format_name == "csv":
        compare(path, fields, _measure_parts(path, fields, request), request)
    elif kind == "matrix" and format_name == "text":
        _check_triples(path, fields, request)
    elif kind == "matrix" and format_name == "binary":
        _check_blocks(path, fields, request)
    request.target.symlink_to(path)
    if (dictionary := path.with_name(path.name + ".dict")).exists():  # of a compressed frame
        request.target.with_name(request.target.name + ".dict").symlink_to(dictionary)
    # The runtime trusts a count of non-zeros, and it can count them itself.
    return fields if format_name != "csv" else {k: v for k, v in fields.items() if k != "nnz"}


def _measure_parts(path: Path, fields: sidecar.Sidecar, request: Request) -> sidecar.Sidecar:
    markers = tuple(marker.encode() for marker in sidecar.FRAME_MARKERS)
    rows, cols = -sidecar.has_header(fields), fields.get("cols")
    separator = str(fields.get("sep", ",")).encode()
    for part in sidecar.parts(path):
        with part.open("rb") as stream:
            for line in lines_of(stream, request):
                if rows == 0 and b'"' not in line and not line.startswith(markers):
                    cols = line.count(separator) + 1
                rows += not line.startswith(markers)
    return {"rows": rows, "cols": cols}


def _check_triples(path: Path, fields: sidecar.Sidecar, request: Request) -> None:
    rows, cols, nonzeros = fields.get("rows", -1), fields.get("cols", -1), 0
    for part in sidecar.parts(path):
        with part.open("rb") as stream:
            for number, line in enumerate(lines_of(stream, request), 1):
                try:
                    i, j, value = line.split()
                    outside = (0 <= rows < int(i), 0 <= cols < int(j))
                    nonzeros += float(value) != 0
                except ValueError:
                    fault = "promises row-column-value triples, and this line is none"
                    raise stale(path, request, fault, number, 1) from None
                if any(outside):
                    fault = f"is stale: the cell lies outside its {rows} x {cols} matrix"
                    raise stale(path, request, fault, number, outside.index(True) + 1)
    if fields.get("nnz", -1) not in (-1, nonzeros):
        fault = f"is stale: it says {fields['nnz']} non-zeros, but the data has {nonzeros}"
        raise stale(path, request, fault)


def _check_blocks(path: Path, fields: sidecar.Sidecar, request: Request) -> None:
    rows, cols = fields.get("rows", -1), fields.get("cols", -1)
    size = fields.get("rows_in_block", blocks.SIZE)
    if min(rows, cols, size) <= 0:
        return
    try:
        for part in sidecar.parts(path):
            for block in blocks.read(part, size, bodies=False):
                expected = (min(size, rows - block.top), min(size, cols - block.left))
                if (block.rows, block.cols) != expected:
                    fault = f"is stale: the data is not a {rows} x {cols} matrix"
                    raise stale(path, request, fault)
    except NotImplementedError:
        return  # compressed: only the runtime can look inside
    except UsageError:
        raise
    except ValueError as error:
        raise stale(path, request, f"does not fit the data: {error}") from None
