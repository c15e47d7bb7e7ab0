"""Opening a user's file: gzip, text encoding and progress."""

import codecs
import io
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, AnyStr, BinaryIO, TextIO, cast

from mlsubmit.data.request import Request
from mlsubmit.options import limits

_HEAD_BYTES = 1 << 16
_QUIET_SECONDS = 0.5


class Progress:
    """Reports at most twice a second, so that a small file reports nothing."""

    def __init__(self, request: Request, verb: str) -> None:
        self._report = request.on_progress
        self._title = f"{verb} input {request.name}"
        self._due = time.monotonic() + _QUIET_SECONDS

    def update(self, done: int, total: int | None) -> None:
        if self._report and time.monotonic() >= self._due:
            self._due = time.monotonic() + _QUIET_SECONDS
            amount = f"{100 * done // total}%" if total else f"{done // 10**6} MB"
            self._report(f"{self._title}: {amount}")


class _Watched(io.FileIO):
    progress: Progress
    total: int

    def readinto(self, buffer: "bytearray | memoryview") -> int:  # type: ignore[override]
        self.progress.update(self.tell(), self.total)
        return super().readinto(buffer) or 0


class File:
    """A regular file that can be read many times; gzip is undone on the way."""

    def __init__(self, path: Path, request: Request) -> None:
        self.path = path
        self.request = request
        with path.open("rb") as raw:
            self.gzipped = raw.read(2) == b"\x1f\x8b"
        with self.bytes() as stream:
            self.head = stream.read(_HEAD_BYTES)

    @contextmanager
    def bytes(self, verb: str = "reading") -> Iterator[BinaryIO]:
        raw = _Watched(self.path)
        raw.progress, raw.total = Progress(self.request, verb), self.path.stat().st_size
        with io.BufferedReader(raw, 1 << 18) as stream:
            if not self.gzipped:
                yield stream
                return
            import gzip
            import zlib

            try:
                yield cast(BinaryIO, gzip.GzipFile(fileobj=stream))
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                message = f"the gzip data is damaged or cut short ({error})"
                raise self.request.error(message, "copy or compress the file again") from None

    @contextmanager
    def text(self, encoding: str, verb: str = "reading") -> Iterator[TextIO]:
        with self.bytes(verb) as stream:
            # A matrix has no use for the letters in a title, and a bad byte is no number.
            errors = "replace" if self.request.kind == "matrix" else "strict"
            try:
                yield io.TextIOWrapper(stream, encoding, errors, newline="")
            except UnicodeError as error:
                hint = f"name its encoding, for example {self.request.option('encoding=cp1252')}"
                raise self.request.error(f"cannot be read as text: {error}", hint) from None

    def encoding(self) -> str:
        if self.request.settings.encoding:
            return self.request.settings.encoding
        if b"\0" not in self.head and _is_utf8(self.head):
            return "utf-8-sig"
        from charset_normalizer import from_bytes

        likely = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
        best = from_bytes(self.head, cp_isolation=likely).best()
        if best is None or "\0" in str(best):
            hint = (
                "give CSV, TSV, gzip of those, .npy, Matrix Market or a file with an .mtd sidecar; "
                f"for text, name the encoding with {self.request.option('encoding=NAME')}"
            )
            raise self.request.error("this is not text in UTF-8, UTF-16 or Windows-1252", hint)
        if best.encoding == "cp1252" and self.request.kind != "matrix":
            option = self.request.option("encoding=NAME")
            self.request.warn(f"not UTF-8, so read as Windows-1252; {option} names another")
        return best.encoding


def lines_of(stream: IO[AnyStr], request: Request) -> Iterator[AnyStr]:
    """As iterating over `stream` would, but a file without line ends cannot fill the memory."""
    limit, number = limits.DATA_LINE, 0
    while line := stream.readline(limit.most + 1):
        number += 1
        if len(line) > limit.most:
            raise request.error(f"the line has more than {limit.amount}", limit.hint, number)
        yield line


def _is_utf8(head: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return False
    return True
