"""What launcher and driver say to each other: one request in, one stream of frames out."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mlsubmit.options.values import Argument

_MARK = b"\x1emlsubmit "
_HEADER = re.compile(rb"\x1emlsubmit ([a-z]{1,16}) ([0-9]{1,10})\n")
_LONGEST_HEADER = len(_MARK) + 28
# These are passed on in pieces, so that one huge print() needs no memory here.
_STREAMED = ("out", "report", "data")


class SourceFile(NamedTuple):
    # What the runtime calls this file, in lookups and in error messages.
    key: str
    # What the user calls it.
    shown: str
    text: str


class ShippedFile(NamedTuple):
    """One of --files, for a script that reads it by `name`."""

    name: str
    # Where the driver has it, and where to put a copy that executors can read; "" for no copy.
    source: str
    copy: str


class DriverRequest(NamedTuple):
    """All that the user gave reaches the driver in this, and never as an argument."""

    # A path, or the URI of a script that only the driver can read: then `files` is empty.
    location: str
    # The script, then all that it sources.
    files: tuple[SourceFile, ...] = ()
    flags: tuple[str, ...] = ()
    arguments: Mapping[str, Argument] = {}
    # The runtime's XML at a Hadoop URI, and the settings that are laid over it.
    config: str | None = None
    settings: Mapping[str, str] = {}
    # A native library and its folder. Unless it is required, the first product loads it.
    blas: str | None = None
    blas_folder: str | None = None
    requires_blas: bool = False
    # The paths of --out, which are to be left in a form that the launcher reads.
    outputs: tuple[str, ...] = ()
    shipped: tuple[ShippedFile, ...] = ()
    # Local folders to copy to the shared file system first, each with its place there.
    uploads: Mapping[str, str] = {}
    # A folder to send back in the stream after success, and one to remove in any case.
    download: str | None = None
    remove: str | None = None
    # The write guard: folders in which anything may be replaced, and paths that the script may
    # never write in or over, whatever `overwrite` says.
    overwrite: bool = False
    own_folders: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()
    # System properties that are too secret for a command line.
    properties: Mapping[str, str] = {}
    # The threads of a local master with Spark's default sizes, 0 for one to a core. With this the
    # optimiser needs no SparkContext to count them.
    local_threads: int | None = None
    # Skips Spark's shutdown, where the launcher removes all that it would.
    quick_exit: bool = False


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
