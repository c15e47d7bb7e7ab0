"""Local stand-ins for remote files: the head of a text, or the footer of a Parquet or ORC file.

They let the code that reads a local table find a remote one's columns and dialect.
"""

import base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mlsubmit.options import limits
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.input_file import scratch_file

# Puts a question to Storage.java or Catalog.java. It raises an `MlsubmitError` that has a hint.
Ask = Callable[[Mapping[str, Any]], Any]

# The first part's head holds all that is looked at in a local file. Later parts get less.
_FIRST_BYTES, _HEAD_BYTES, _SHORT_HEAD_BYTES, _FULL_HEADS = 65 << 16, 1 << 19, 1 << 15, 16
_TAIL_BYTES, _MAGIC_BYTES = 1 << 16, 64
_FEWEST_LINES = 9
_AT_ONCE = 64


class Sample(NamedTuple):
    path: Path
    is_whole: bool


class Samples:
    def __init__(self, sizes: Mapping[str, int], context: ReadContext, ask: Ask) -> None:
        """`sizes` has the files by URI, in the order in which they will be wanted."""
        self._sizes, self._context, self._ask = sizes, context, ask
        self._uris = list(sizes)
        self._places = {uri: place for place, uri in enumerate(sizes)}
        self._ready: dict[str, Sample] = {}
        self._kept: set[str] = set()

    def of(self, uri: str) -> Sample:
        """A file's sample. It is deleted when a much later one is fetched, unless it is kept."""
        if uri not in self._ready:
            for old in self._ready.keys() - self._kept:
                self._ready.pop(old).path.unlink()
            self._fetch(self._uris[self._places[uri] :][:_AT_ONCE])
        return self._ready[uri]

    def longer(self, uri: str) -> Iterator[Sample]:
        """Ever longer heads of a text, until it is whole or past the limit of a sample."""
        sample = self.of(uri)
        for length in (_FIRST_BYTES, limits.SAMPLE.most):
            if not sample.is_whole and length > self._head_length(uri):
                head = self._read({uri: (0, length)})[uri]
                head, is_whole = (
                    self._whole_rows(uri, head) if len(head) == length else (head, True)
                )
                sample = Sample(scratch_file(self._context), is_whole)
                sample.path.write_bytes(head)
                yield sample

    def keep(self, uri: str) -> None:
        self._kept.add(uri)

    def _fetch(self, uris: Sequence[str]) -> None:
        self._context.tick(f"{self._places[uris[0]]:,} of {len(self._uris):,} files")
        lengths = {uri: self._head_length(uri) for uri in uris}
        heads = self._read({uri: (0, length) for uri, length in lengths.items()})
        cut = {uri for uri, head in heads.items() if len(head) == lengths[uri]}
        tails = self._tails({uri: heads[uri] for uri in cut if _is_columnar(heads[uri])})
        for uri, head in heads.items():
            is_whole, path = uri not in cut, scratch_file(self._context)
            if not is_whole and uri not in tails:
                head, is_whole = self._whole_rows(uri, head)
            with path.open("wb") as sample:
                sample.write(head)
                if uri in tails:  # with a hole between them, which takes no space
                    sample.seek(max(0, self._sizes[uri] - len(tails[uri])))
                    sample.write(tails[uri])
            self._ready[uri] = Sample(path, is_whole)

    def _head_length(self, uri: str) -> int:
        if uri.endswith((".parquet", ".orc")) and self._places[uri]:
            return _MAGIC_BYTES
        if not self._places[uri]:
            return _HEAD_BYTES if uri.endswith((".parquet", ".orc")) else _FIRST_BYTES
        return _HEAD_BYTES if self._places[uri] < _FULL_HEADS else _SHORT_HEAD_BYTES

    def _read(self, spans: Mapping[str, tuple[int, int]]) -> dict[str, bytes]:
        pieces = [[uri, offset, length] for uri, (offset, length) in spans.items()]
        answers = self._ask({"ask": "sample", "pieces": pieces}) if pieces else []
        return dict(zip(spans, map(base64.b64decode, answers), strict=True))

    def _tails(self, heads: Mapping[str, bytes]) -> dict[str, bytes]:
        def last(lengths: Mapping[str, int]) -> dict[str, bytes]:
            return self._read({u: (max(1, self._sizes[u] - n), n) for u, n in lengths.items()})

        tails = last(dict.fromkeys(heads, _TAIL_BYTES))
        needed = {uri: _footer_bytes(heads[uri], tail) for uri, tail in tails.items()}
        # A damaged file may claim any length, and its reader will say so.
        most = limits.FOOTER.most
        return tails | last({uri: n for uri, n in needed.items() if _TAIL_BYTES < n <= most})

    def _whole_rows(self, uri: str, head: bytes) -> tuple[bytes, bool]:
        """Cuts a head after its last whole row, and says whether it is the whole file."""
        wanted = _FEWEST_LINES + (self._context.settings.skip or 0)
        while _line_ends(head) < wanted and len(head) < limits.FOOTER.most and b"\0" not in head:
            length = 8 * len(head)
            head = self._read({uri: (0, length)})[uri]
            if len(head) < length:
                return head, True
        lines = head.splitlines(keepends=True)[:-1] or [head]
        # An odd number of quotes is either a cell with a line break that was cut, or inches.
        quotes = sum(line.count(b'"') for line in lines)
        for end in range(len(lines), len(lines) // 2, -1):
            if quotes % 2 == 0:
                return b"".join(lines[:end]), False
            quotes -= lines[end - 1].count(b'"')
        return b"".join(lines), False


def _line_ends(head: bytes) -> int:
    return max(head.count(b"\n"), head.count(b"\r"))


def _is_columnar(head: bytes) -> bool:
    return head.startswith((b"PAR1", b"ORC")) and min(head) < ord("\t")


def _footer_bytes(head: bytes, tail: bytes) -> int:
    if head.startswith(b"PAR1") or not tail:
        return int.from_bytes(tail[-8:-4], "little") + 8
    # ORC ends with the length of its postscript, which begins with the footer's as a varint.
    length = 0
    for place, byte in enumerate(tail[-tail[-1] :][:5]):
        length |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            break
    return length + tail[-1] + 1
