"""Log files with a size cap and no secrets, which a full disk cannot turn into a failed job."""

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from mlsubmit.host.files import open_private
from mlsubmit.options.redaction import Scrubber
from mlsubmit.run.folder import JobFolder

STDOUT_CAP = 64_000_000
LOG_CAP = 16_000_000
_TAIL_BYTES = 1_000_000
_CHUNK_BYTES = 1 << 16
_POLL_SECONDS = 0.05


class CappedLog:
    """Keeps the start as it comes, and the last megabyte for when it is closed."""

    def __init__(self, path: Path, cap: int, secrets: list[str]) -> None:
        self._scrubber = Scrubber(secrets)
        self._room = cap - _TAIL_BYTES
        self._overflow = 0
        self._tail = bytearray()
        self._file = None
        with contextlib.suppress(OSError):
            self._file = open(path, "ab", buffering=0, opener=open_private)  # noqa: SIM115

    def write(self, chunk: bytes) -> bytes:
        """Returns the chunk as it was stored, without secrets."""
        clean = self._scrubber.feed(chunk)
        self._store(clean)
        return clean

    def tail(self, size: int) -> str:
        return self._tail[-size:].decode(errors="replace")

    def close(self) -> None:
        self._store(self._scrubber.finish())
        if self._overflow > _TAIL_BYTES:
            self._append(b"\n[mlsubmit: %d bytes left out]\n" % (self._overflow - _TAIL_BYTES))
        if self._overflow:
            self._append(bytes(self._tail[-min(self._overflow, _TAIL_BYTES) :]))
        if self._file:
            self._file.close()
            self._file = None

    def _store(self, data: bytes) -> None:
        kept = data[: self._room]
        self._append(kept)
        self._room -= len(kept)
        self._overflow += len(data) - len(kept)
        self._tail += data
        del self._tail[:-_TAIL_BYTES]

    def _append(self, data: bytes) -> None:
        if self._file and data:
            with contextlib.suppress(OSError):
                self._file.write(data)


def read_logs(folder: JobFolder, is_over: Callable[[], bool]) -> Iterator[tuple[str, bytes]]:
    """Pieces of "stdout" and "jvm", until `is_over` and all that was written by then is read."""
    offsets = {"stdout": 0, "jvm": 0}
    while True:
        was_over = is_over()
        for name, path in (("stdout", folder.stdout), ("jvm", folder.log)):
            if path.exists():
                with path.open("rb") as file:
                    file.seek(offsets[name])
                    while data := file.read(_CHUNK_BYTES):
                        offsets[name] += len(data)
                        yield name, data
        if was_over:
            return
        time.sleep(_POLL_SECONDS)
