"""Staging Matrix Market files: the plain kind is linked, and scipy reads the others."""

import re

from mlsubmit.data import matrices, sidecar
from mlsubmit.data.textfile import File, lines_of

_PLAIN_HEAD = re.compile(
    rb"%%MatrixMarket matrix coordinate (?:real|integer) general\r?\n"
    rb"(?:%[^\r\n]*\r?\n)*([0-9]+) ([0-9]+) ([0-9]+)\r?\n"
)


def stage(file: File) -> sidecar.Sidecar:
    request = file.request
    head = _PLAIN_HEAD.match(file.head)
    if head and not file.gzipped and request.kind == "matrix" and request.format in (None, "mm"):
        rows, cols, entries = map(int, head.groups())
        with file.bytes("checking") as stream:
            stream.read(head.end())
            clean = matrices.scan(stream, b" ", 3)
        if clean and clean.rows == entries:
            request.target.symlink_to(file.path)
            return sidecar.of_matrix("mm", rows, cols)

    from scipy.io import mmread
    from scipy.sparse import issparse

    from mlsubmit.data import arrays

    # scipy takes neither a byte-order mark nor UTF-16, and does not survive a failing stream.
    plain = request.target.with_name("plain.mtx")
    with file.text(file.encoding()) as text, plain.open("w", encoding="utf-8") as out:
        lines = (line.strip() + "\n" for line in lines_of(text, request) if line.strip())
        for line in lines:
            if not line.startswith("%") and line.endswith(" -1\n"):  # Spark did not count
                line = f"{line[:-3]}{_entries(file)}\n"
            out.write(line)
            if not line.startswith("%"):
                break
        else:
            # Before 1.12, scipy would look for that line for ever.
            raise request.error("the line that gives the size is missing", "export it again")
        out.writelines(lines)
    try:
        matrix = mmread(plain)
    except OSError:
        raise
    except Exception as error:  # each release of scipy has its own ways to refuse a file
        message = f"cannot be read as Matrix Market: {error}"
        raise request.error(message, "mend the file or export it again") from None
    finally:
        plain.unlink()
    return (arrays.stage_sparse if issparse(matrix) else arrays.stage_dense)(matrix, request)


def _entries(file: File) -> int:
    with file.text(file.encoding()) as text:
        return sum(line.strip()[:1].isdigit() for line in lines_of(text, file.request)) - 1
