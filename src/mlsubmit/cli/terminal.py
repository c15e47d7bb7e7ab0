"""This process's own stdout and stderr, as a job's streams."""

import contextlib
import os
import select
import sys
from typing import BinaryIO

from mlsubmit.jobs.streams import Streams

_CLEAR_LINE = b"\r\x1b[K"


def write_all(descriptor: int, data: bytes) -> None:
    """Unbuffered, and patient with a pipe that its reader has made non-blocking."""
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(descriptor, view) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def say(message: str) -> None:
    """A line on stderr. With stderr gone there is nobody to tell."""
    with contextlib.suppress(OSError):
        write_all(2, f"mlsubmit: {message}\n".encode(errors="backslashreplace"))


def warn(message: str) -> None:
    say(f"warning: {message}")


class Terminal(Streams):
    def __init__(self) -> None:
        self.is_interactive = os.isatty(2)

    def out(self, data: bytes) -> None:
        try:
            write_all(1, data)
        except OSError as error:
            self.check()  # a terminal that has been closed is as good as a closed pipe
            error.filename = "stdout"
            raise

    def err(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            write_all(2, data)

    def warn(self, message: str) -> None:
        warn(message)

    def note(self, message: str) -> None:
        if self.is_interactive:
            say(message)

    def progress(self, message: str) -> None:
        if self.is_interactive:
            self.err(_CLEAR_LINE + message.encode())

    def data_stream(self) -> BinaryIO:
        return sys.stdout.buffer

    def check(self) -> None:
        """A script that prints nothing more would otherwise run on after `| head` has left."""
        stdout = select.poll()
        stdout.register(1, select.POLLERR)
        if any(events & select.POLLERR for _, events in stdout.poll(0)):
            raise BrokenPipeError
