"""Where a running job's words go: nowhere, to this process's terminal, or to a Python caller."""

import codecs
import contextlib
import os
import select
import sys
import threading
import warnings
import weakref
from collections.abc import Callable

from mlsubmit.errors import MlsubmitWarning
from mlsubmit.host import descriptors, folders
from mlsubmit.host.cancel import EXIT_CLOSED_PIPE, Cancel, Cancelled

_CLEAR_LINE = b"\r\x1b[K"
_IN_MEMORY_BYTES = 8_000_000


class Streams:
    """Discards everything, which is what a detached job needs: its folder has it all."""

    has_stdout = False
    # Whether someone is watching, who would want progress.
    is_interactive = False

    def out(self, data: bytes, cancel: Cancel) -> None:
        """What the script prints, or else `--out NAME=-`."""

    def err(self, data: bytes, cancel: Cancel) -> None:
        """Plans, statistics and, if asked for, the JVM's log."""

    def warn(self, message: str) -> None:
        pass

    def note(self, message: str) -> None:
        """Progress that is worth a line, such as an application's id or new state."""

    def submitting(self, handle: str) -> None:
        """Before an attempt goes to a cluster: JSON with which any machine can end it."""

    def progress(self, message: str) -> None:
        """Progress that the next such message replaces; "" clears it."""

    def reader_gone(self) -> Cancelled | None:
        """The reason to end the job, if nobody reads stdout any more."""
        return None

    def captured(self) -> bytes | None:
        """All of stdout, where it is kept."""
        return None


class Terminal(Streams):
    def __init__(self) -> None:
        self.has_stdout = sys.stdout is not None
        self.is_interactive = os.isatty(2)

    def out(self, data: bytes, cancel: Cancel) -> None:
        try:
            descriptors.write_all(1, data, cancel)
        except OSError as error:
            # A terminal that has been closed is as good as a closed pipe.
            if reason := self.reader_gone():
                raise reason from None
            error.filename = "stdout"
            raise

    def err(self, data: bytes, cancel: Cancel) -> None:
        with contextlib.suppress(OSError):
            descriptors.write_all(2, data, cancel)

    def warn(self, message: str) -> None:
        say(f"warning: {message}")

    def note(self, message: str) -> None:
        if self.is_interactive:
            say(message)

    def progress(self, message: str) -> None:
        if self.is_interactive:
            self.err(_CLEAR_LINE + message.encode(), Cancel())

    def reader_gone(self) -> Cancelled | None:
        """A script that prints nothing more would otherwise run on after `| head` has left."""
        stdout = select.poll()
        stdout.register(1, select.POLLERR)
        is_gone = any(events & select.POLLERR for _, events in stdout.poll(0))
        return Cancelled(EXIT_CLOSED_PIPE, "stdout was closed") if is_gone else None


class Capture(Streams):
    """For a Python caller: stdout is kept, and warnings are Python's."""

    has_stdout = True

    def __init__(self, on_output: Callable[[str], object] | None = None) -> None:
        from tempfile import SpooledTemporaryFile

        self._on_output = on_output
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._stdout = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._stdout.close)

    def out(self, data: bytes, cancel: Cancel) -> None:
        with self._lock:
            self._stdout.write(data)
        if self._on_output and (text := self._decoder.decode(data)):
            self._on_output(text)

    def err(self, data: bytes, cancel: Cancel) -> None:
        # Text, not bytes: a notebook's stderr has no buffer.
        print(data.decode(errors="replace"), end="", file=sys.stderr, flush=True)

    def warn(self, message: str) -> None:
        warn_caller(message)

    def captured(self) -> bytes:
        with self._lock:
            self._stdout.seek(0)
            return self._stdout.read()


def warn_caller(message: str) -> None:
    """A `MlsubmitWarning` that points at the user's line, however deep it arose."""
    frame, level = sys._getframe(0), 1
    while frame.f_back and frame.f_code.co_filename.startswith(str(folders.PACKAGE)):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MlsubmitWarning, stacklevel=level)


def write(descriptor: int, data: bytes) -> None:
    """Writes unbuffered, and waits for a pipe that its reader has made non-blocking."""
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(descriptor, view) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def say(message: str) -> None:
    """Prints a line on stderr, if that is still open."""
    with contextlib.suppress(OSError):
        write(2, f"mlsubmit: {message}\n".encode(errors="backslashreplace"))
