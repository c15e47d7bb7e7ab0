"""A job's streams for a Python caller: stdout is kept, and warnings are Python's."""

import sys
import tempfile
import threading
import warnings
import weakref
from typing import BinaryIO, cast

from mlsubmit.errors import MlsubmitWarning
from mlsubmit.host import folders
from mlsubmit.jobs.streams import Streams

_IN_MEMORY_BYTES = 8_000_000


class Capture(Streams):
    def __init__(self) -> None:
        self._stdout = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._stdout.close)

    def out(self, data: bytes) -> None:
        with self._lock:
            self._stdout.write(data)

    def err(self, data: bytes) -> None:
        # Text, not bytes: a notebook's stderr has no buffer.
        print(data.decode(errors="replace"), end="", file=sys.stderr, flush=True)

    def warn(self, message: str) -> None:
        warnings.warn(message, MlsubmitWarning, stacklevel=_callers_level())

    def data_stream(self) -> BinaryIO:
        return cast("BinaryIO", self._stdout)

    def stdout(self) -> bytes:
        with self._lock:
            self._stdout.seek(0)
            return self._stdout.read()


def _callers_level() -> int:
    """A warning should point at the user's line, however deep it arose."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(str(folders.PACKAGE)):
        frame, level = frame.f_back, level + 1
    return level
