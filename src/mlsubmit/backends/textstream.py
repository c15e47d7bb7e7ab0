"""The driver's stream, taken out of a text log: lines "mlsubmit-stream OFFSET BASE64"."""

import base64
import re

_LINE = re.compile(
    rb"mlsubmit-stream ([0-9]+) ((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/=]{4})?)\r?\n?$"
)


class TextStream:
    """Puts a driver's stream together from log lines, which may come twice."""

    def __init__(self) -> None:
        # Whether bytes are missing, as after log rotation. Nothing past such a gap is given out.
        self.has_gap = False
        self._pending = bytearray()
        self.length = 0

    def feed(self, line: bytes) -> None:
        found = _LINE.search(line)
        if not found:
            return
        start = int(found[1])
        self.has_gap |= start > self.length
        if start == self.length and not self.has_gap:
            data = base64.b64decode(found[2])
            self._pending += data
            self.length += len(data)

    def take(self, offset: int) -> bytes:
        """What has come from `offset` on. Earlier bytes are dropped: a reader has had them."""
        missing = self.length - offset
        data = bytes(self._pending[-missing:]) if missing > 0 else b""
        self._pending.clear()
        return data
