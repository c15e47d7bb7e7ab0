"""The pipes from a JVM on this machine: its log, and apart from that the driver's frames."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from mlsubmit.backends.events import Event, FrameReader, Output
from mlsubmit.host import descriptors
from mlsubmit.host.cancel import TICK_SECONDS
from mlsubmit.host.files import write_atomically
from mlsubmit.planning.plan import OUTPUTS


class Channel:
    """No end of a pipe is waited for, since a stray child may hold the other side open."""

    def __init__(self, work: Path) -> None:
        self.frames = FrameReader(work / OUTPUTS)
        # Events wait here, so that none is lost when the reader is cancelled.
        self.pending: deque[Event] = deque()
        self._work = work
        self._log: int | None = None
        self._frames: int | None = None

    @property
    def is_log_open(self) -> bool:
        return self._log is not None

    def open_log(self) -> int:
        """Returns the end to write to."""
        self._log, writer = descriptors.pipe()
        return writer

    def send(self, request: bytes) -> None:
        """Leaves the request where a driver looks for it, beside a new pipe for its answer."""
        self._close_frames()
        write_atomically(self._work / "request", request, durable=False)
        path = self._work / "frames"
        path.unlink(missing_ok=True)
        os.mkfifo(path, 0o600)
        # For writing too, or it would report its end before the JVM has opened it.
        self._frames = descriptors.open_owned(path, os.O_RDWR)

    def receive(self, seconds: float = TICK_SECONDS) -> bool:
        """Waits that long for more, and says whether any came."""
        open_pipes = [each for each in (self._log, self._frames) if each is not None]
        ready = descriptors.readable(open_pipes, seconds)
        for descriptor in ready:
            chunk = os.read(descriptor, descriptors.CHUNK_BYTES)
            if descriptor == self._frames:
                self.pending.extend(self.frames.feed(chunk))
            elif chunk:
                self.pending.append(Output("log", chunk))
            else:
                descriptors.close(descriptor)
                self._log = None
        return bool(ready)

    def drain(self) -> None:
        """Takes what a JVM that has ended left in the pipes, which hold 1 MB at the very most."""
        for _ in range(32):
            if not self.receive(0):
                return

    def take(self) -> Iterator[Event]:
        while self.pending:
            yield self.pending.popleft()

    def close(self) -> None:
        self._close_frames()
        if self._log is not None:
            descriptors.close(self._log)
            self._log = None

    def _close_frames(self) -> None:
        if self._frames is not None:
            descriptors.close(self._frames)
            self._frames = None
