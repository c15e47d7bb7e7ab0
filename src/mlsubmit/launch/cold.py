"""One process for one job: the driver itself, or in cluster mode the spark-submit that sends it."""

import errno
import os
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from mlsubmit.errors import SetupError, UsageError
from mlsubmit.host.files import write_atomically
from mlsubmit.host.processes import end_group
from mlsubmit.host.workspace import Workspace
from mlsubmit.launch.command import Command

TICK_SECONDS = 0.1
CHUNK_BYTES = 1 << 16


class Pump(threading.Thread):
    """Hands a pipe's bytes to `consume`, so that a slow reader blocks this thread and no other."""

    def __init__(self, descriptor: int, consume: Callable[[bytes], None]) -> None:
        super().__init__(daemon=True, name="mlsubmit-pump")
        self._descriptor = descriptor
        self._consume = consume
        self.error: BaseException | None = None
        self.start()

    def run(self) -> None:
        try:
            while chunk := os.read(self._descriptor, CHUNK_BYTES):
                if self.error is None:
                    self._pass_on(chunk)
        finally:
            os.close(self._descriptor)

    def _pass_on(self, chunk: bytes) -> None:
        try:
            self._consume(chunk)
        except BaseException as error:
            self.error = error


class Channel:
    """The named pipe that carries one run's frames, apart from whatever else a JVM prints."""

    def __init__(self, folder: Path, request: bytes, consume: Callable[[bytes], None]) -> None:
        write_atomically(folder / "request", request)
        path = folder / "frames"
        path.unlink(missing_ok=True)
        os.mkfifo(path, 0o600)
        reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        # Our own writer keeps the pipe from ending before the JVM has opened it.
        self._writer: int | None = os.open(path, os.O_WRONLY)
        os.set_blocking(reader, True)
        self.pump = Pump(reader, consume)

    def release(self) -> None:
        """From now on the pump ends when the JVM closes its side."""
        writer, self._writer = self._writer, None
        if writer is not None:
            os.close(writer)


# Spark needs a moment to tell a cluster that its application is over.
PATIENCE_SECONDS = 8


def start_process(
    command: Command, cwd: Path, output: int | IO[bytes], env: Mapping[str, str], fds: Sequence[int]
) -> "subprocess.Popen[bytes]":
    """In a session of its own, so that signals reach it through us and its children with it."""
    try:
        return subprocess.Popen(
            command.argv,
            env={**os.environ, **command.env, **env},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            pass_fds=fds,
            start_new_session=True,
        )
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise UsageError(
                "the command and its environment are longer than this system allows",
                "move Spark properties to --properties-file, and ship data with --files",
            ) from None
        raise SetupError(
            f"cannot start {command.argv[0]}: {error.strerror} ({error.filename})",
            "run `mlsubmit doctor`; spark-submit also needs bash",
        ) from None


def run_cold(
    start: Callable[[int], "subprocess.Popen[bytes]"],
    workspace: Workspace,
    channel: Channel | None,
    log: Callable[[bytes], None],
    checkpoint: Callable[[], None],
    patience: float,
) -> int:
    """The exit code, negative for a signal. If `checkpoint` raises, the process is ended."""
    reader, writer = os.pipe()
    pumps = [Pump(reader, log), *([channel.pump] if channel else [])]
    process = None
    try:
        try:
            process = start(writer)
        finally:
            os.close(writer)
        workspace.guard(process.pid)
        waiter = threading.Thread(target=process.wait, daemon=True, name="mlsubmit-wait")
        waiter.start()
        wait_for([waiter], pumps, checkpoint)
    finally:
        if process:
            ended = process
            end_group(
                ended.pid,
                lambda: ended.returncode is not None or ended.poll() is not None,
                patience,
            )
        workspace.guard(0)
        if channel:
            channel.release()
        for pump in pumps:
            pump.join(TICK_SECONDS * 5)
    wait_for(pumps, pumps, checkpoint)
    return process.returncode


def wait_for(
    threads: Sequence[threading.Thread], pumps: Sequence[Pump], checkpoint: Callable[[], None]
) -> None:
    for thread in threads:
        while True:
            thread.join(TICK_SECONDS)
            for pump in pumps:
                if pump.error:
                    raise pump.error
            if not thread.is_alive():
                break
            checkpoint()
