"""A user's file as bytes or as text, whatever it is packed and encoded in."""

import io
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, lru_cache
from itertools import chain, repeat
from pathlib import Path
from typing import IO, Any, AnyStr, BinaryIO, TextIO

from mlsubmit.options import limits
from mlsubmit.tables.context import ReadContext

_HEAD_BYTES = 1 << 16
_SAMPLE_BYTES = 1 << 22
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


class _Unpacked(io.RawIOBase):
    """Explains a failure to unpack where it happens, and stops a stream that grows too far."""

    def __init__(self, stream: Any, file: "File") -> None:
        self._stream, self._file, self._count = stream, file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._file.unpacking():
            count: int = self._stream.readinto(buffer)
        self._count += count
        self._file.check_growth(self._count)
        return count


class File:
    """A regular file that can be read many times."""

    def __init__(self, path: Path, context: ReadContext) -> None:
        self.path = path
        self.context = context
        self.size = path.stat().st_size
        self.members: list[str] = []  # of a zip archive
        self.is_packed = False
        self._member: str | None = None
        with path.open("rb") as raw:
            if raw.read(4) in (b"PK\x03\x04", b"PK\x05\x06"):
                self._list_members()
        with self.bytes() as stream:
            self.head = stream.read(_HEAD_BYTES)

    def _list_members(self) -> None:
        with self.unpacking(), zipfile.ZipFile(self.path) as archive:
            entries = [
                entry
                for entry in archive.infolist()
                if not entry.is_dir() and not Path(entry.filename).name.startswith(".")
            ]
        if any(entry.flag_bits & 1 for entry in entries):
            raise self.context.error("the archive is encrypted", "unpack it with its password")
        self.check_growth(sum(entry.file_size for entry in entries))
        self.members = [entry.filename for entry in entries]
        self._member = self.members[0] if len(entries) == 1 else None

    def unpacking(self) -> Any:
        hint = "it is damaged or cut short: copy or compress the file again"
        return self.context.decoding("a compressed file", hint)

    def check_growth(self, unpacked: int) -> None:
        limit = limits.UNPACKED
        if unpacked > max(limit.most, limits.PACKING.most * self.size):
            message = f"it unpacks to more than {limit.amount} and {limits.PACKING.amount}"
            raise self.context.error(message, limit.hint)

    def estimated_lines(self) -> int:
        """Estimates the number of lines from the file's head."""
        feeds = returns = unpacked = taken = 0
        with self.path.open("rb") as raw, self._unpacked(raw) as stream:
            while chunk := stream.read(_HEAD_BYTES):
                position = os.lseek(raw.fileno(), 0, os.SEEK_CUR)
                # An unpacker reads ahead. When it asks for more, it has used up what it had.
                if unpacked >= _SAMPLE_BYTES and position > taken:
                    break
                feeds, returns = feeds + chunk.count(b"\n"), returns + chunk.count(b"\r")
                unpacked, taken = unpacked + len(chunk), position
        return round(max(feeds, returns, 1) * self.size / max(taken, 1))

    @contextmanager
    def bytes(self) -> Iterator[BinaryIO]:
        with self.path.open("rb") as raw, self._unpacked(raw) as stream:
            yield stream

    @contextmanager
    def _unpacked(self, raw: BinaryIO) -> Iterator[BinaryIO]:
        from xopen import xopen

        with ExitStack() as stack:
            # By descriptor, so that the content decides and not a suffix.
            inner: Any = stack.enter_context(open(raw.fileno(), "rb", closefd=False))
            nameless = inner
            with self.unpacking():
                if self._member:
                    inner = stack.enter_context(zipfile.ZipFile(raw).open(self._member))
                    inner.name = ""
                stream = stack.enter_context(xopen(inner, "rb", threads=0))
            self.is_packed = stream is not nameless
            yield io.BufferedReader(_Unpacked(stream, self)) if self.is_packed else nameless

    def plain(self) -> Path:
        """A path for a library that seeks: the file itself, or an unpacked copy."""
        if not self.is_packed:
            return self.path
        copy = scratch_file(self.context)
        with self.bytes() as stream, copy.open("wb") as out:
            while chunk := stream.read(1 << 20):
                out.write(chunk)
                self.context.tick(f"{out.tell() // 10**6} MB")
        return copy

    @cached_property
    def encoding(self) -> str:
        context = self.context
        if context.settings.encoding:
            return context.settings.encoding
        with self.bytes() as stream:
            encoding = _detected(stream.read(_SAMPLE_BYTES))
        if not encoding:
            hint = (
                "docs/reference/tables.md lists the formats that are read; "
                f"for text, name the encoding with {context.option('encoding=NAME')}"
            )
            raise context.error("this is not text in UTF-8, UTF-16 or Windows-1252", hint)
        if encoding == "cp1252" and context.kind != "matrix":
            option = context.option("encoding=NAME")
            context.warn(f"not UTF-8, so read as Windows-1252; {option} names another")
        return "utf-8" if encoding == "ascii" else encoding

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        with self.bytes() as stream:
            try:
                yield io.TextIOWrapper(stream, self.encoding, newline="")
            except UnicodeError:
                name = self.encoding.removesuffix("-sig")
                raise self.context.refusal("not_text", encoding=name) from None

    def chunks(self, size: int, skip: int = 0, first: Sequence[int] = ()) -> Iterator[Any]:
        """Whole lines in UTF-8 below the first `skip`, of about `first` and then `size` bytes."""
        limit, sizes = limits.DATA_LINE, chain(first, repeat(size))
        with self.text() as stream:
            for _ in zip(range(skip), lines_of(stream, self.context), strict=False):
                pass
            while chunk := stream.read(next(sizes)):
                rest = stream.readline(limit.most + 1)
                if len(rest) > limit.most:
                    raise self.context.error(f"a line has more than {limit.amount}", limit.hint)
                ending = "" if (rest or chunk).endswith(("\n", "\r")) else "\n"
                yield "".join((chunk, rest, ending)).encode()


@lru_cache(1)
def _detected(sample: bytes) -> str | None:
    """Kept, since a model's command looks at its table before its job reads it."""
    import chardet

    choices: Any = {"include_encodings": _ENCODINGS, "compat_names": False}
    return chardet.detect(sample, max_bytes=_SAMPLE_BYTES, **choices)["encoding"]


def scratch_file(context: ReadContext) -> Path:
    context.scratch.mkdir(exist_ok=True)
    return context.scratch / os.urandom(8).hex()


def lines_of(stream: IO[AnyStr], context: ReadContext) -> Iterator[AnyStr]:
    """Yields the lines of a stream, and refuses one that would fill the memory."""
    limit, number = limits.DATA_LINE, 0
    while line := stream.readline(limit.most + 1):
        number += 1
        if len(line) > limit.most:
            raise context.error(f"the line has more than {limit.amount}", limit.hint, number)
        if not number % 100_000:
            context.tick(f"{number:,} lines")
        yield line
