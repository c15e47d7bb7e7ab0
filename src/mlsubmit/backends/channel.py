"""The pipes from a JVM on this machine: its log, and apart from that the driver's frames."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from mlsubmit.backends.events import Event, FrameReader, Output
from mlsubmit.host import connectors, descriptors
from mlsubmit.host.cancel import TICK_SECONDS
from mlsubmit.host.files import write_atomically
from mlsubmit.jvm.protocol import as_json
from mlsubmit.planning.plan import OUTPUTS


class Channel:
    """The pipes of one JVM. Their end is never waited for, as a stray child may hold them."""

    def __init__(self, work: Path) -> None:
        self.frames = FrameReader(work / OUTPUTS)
        # Events wait here, so that none is lost when the reader is cancelled.
        self.pending: deque[Event] = deque()
        self._work = work
        self._log: int | None = None
        self._frames: int | None = None
        self._questions: int | None = None

    @property
    def is_log_open(self) -> bool:
        return self._log is not None

    def open_log(self) -> int:
        """Opens the pipe for the JVM's log, and returns the end to write to."""
        self._log, writer = descriptors.pipe()
        return writer

    def send(self, request: bytes) -> None:
        """Leaves the request where a driver looks for it, beside new pipes to talk through."""
        self._close_pipes()
        write_atomically(self._work / "request", request, durable=False)
        self._frames = self._new_pipe("frames")
        self._questions = self._new_pipe("questions", os.O_NONBLOCK)

    def _new_pipe(self, name: str, flags: int = 0) -> int:
        (self._work / name).unlink(missing_ok=True)
        os.mkfifo(self._work / name, 0o600)
        # For both directions, or it would report its end before the JVM has opened it.
        return descriptors.open_owned(self._work / name, os.O_RDWR | flags)

    def tell(self, message: Mapping[str, Any], check: Callable[[], None]) -> None:
        """Sends a line to Hold.java. `check` is called while waiting, and may raise."""
        assert self._questions is not None
        rest = memoryview(as_json(message) + b"\n")
        while rest:
            try:
                rest = rest[os.write(self._questions, rest) :]
            except BlockingIOError:
                self.receive(TICK_SECONDS / 20)
                check()

    def ask(self, question: Mapping[str, Any], check: Callable[[], None]) -> Any:
        self.tell(question, check)
        while not self.frames.answers:
            self.receive()
            check()
        reply = self.frames.answers.pop()
        if "causes" in reply:
            raise connectors.explain(reply["causes"])
        return reply["answer"]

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
        self._close_pipes()
        if self._log is not None:
            descriptors.close(self._log)
            self._log = None

    def _close_pipes(self) -> None:
        descriptors.close(*(each for each in (self._frames, self._questions) if each is not None))
        self._frames = self._questions = None
