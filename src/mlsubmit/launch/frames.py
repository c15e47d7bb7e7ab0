"""Decodes the driver's stream: RS "mlsubmit KIND LENGTH" LF, then LENGTH bytes."""

import re
from collections.abc import Iterator

_MARK = b"\x1emlsubmit "
_HEADER = re.compile(rb"\x1emlsubmit ([a-z]{1,16}) ([0-9]{1,10})\n")
_LONGEST_HEADER = len(_MARK) + 28
# These are passed on in pieces, so that one huge print() needs no memory here.
_STREAMED = ("out", "report", "data")


class Decoder:
    """Bytes outside frames, such as a JVM's warnings in a container's log, have the kind "log"."""

    def __init__(self) -> None:
        self._buffer = b""
        self._kind = ""
        self._missing = 0

    def feed(self, chunk: bytes) -> Iterator[tuple[str, bytes]]:
        self._buffer += chunk
        while self._buffer or self._kind:
            piece = self._payload() if self._kind else self._header()
            if piece is None:
                return
            if piece[0]:
                yield piece

    def _payload(self) -> tuple[str, bytes] | None:
        kind, available = self._kind, len(self._buffer)
        if available < self._missing and (kind not in _STREAMED or not available):
            return None
        payload, self._buffer = self._buffer[: self._missing], self._buffer[self._missing :]
        self._missing -= len(payload)
        self._kind = kind if self._missing else ""
        return kind, payload

    def _header(self) -> tuple[str, bytes] | None:
        buffer = self._buffer
        if header := _HEADER.match(buffer):
            self._kind, self._missing = header[1].decode(), int(header[2])
            self._buffer = buffer[header.end() :]
            return "", b""
        unfinished = len(buffer) < _LONGEST_HEADER and b"\n" not in buffer
        if unfinished and _MARK.startswith(buffer[: len(_MARK)]):
            return None
        cut = buffer.find(b"\x1e", 1)
        stray, self._buffer = (buffer, b"") if cut < 0 else (buffer[:cut], buffer[cut:])
        return "log", stray
