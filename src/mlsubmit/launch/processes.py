"""Starting and ending process groups, and the work folder that goes when they do."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from mlsubmit import home
from mlsubmit.errors import SetupError

TICK_SECONDS = 0.1
CHUNK_BYTES = 1 << 16


class Workspace:
    """A temporary folder and a process group that do not outlive this process, even on kill -9."""

    def __init__(self, folder: Path, *, adopt: bool = False) -> None:
        """`adopt` takes over a folder that another process has made."""
        if not hasattr(os, "killpg"):
            raise SetupError("running a job needs a POSIX system", "on Windows, use WSL")
        self.folder = folder
        script = Path(__file__).with_name("reaper.py")
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", str(script), str(folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            start_new_session=True,
        )
        try:
            # Not exist_ok: in a shared temp folder, one that is already there is not ours.
            folder.mkdir(mode=0o700, exist_ok=adopt)
        except OSError as error:
            self.close(keep_folder=True)
            raise SetupError(
                f"cannot create {folder}: {error.strerror}", "free some space, or set TMPDIR"
            ) from None

    def guard(self, group: int) -> None:
        """From now on `group` dies with this process; 0 lets it go."""
        assert self._reaper.stdin
        with contextlib.suppress(OSError, ValueError):
            self._reaper.stdin.write(b"%d\n" % group)

    def close(self, *, keep_folder: bool = False) -> None:
        if not keep_folder:
            shutil.rmtree(self.folder, ignore_errors=True)
        self._reaper.kill()
        with self._reaper:
            pass


def end_group(group: int, is_gone: Callable[[], bool], patience: float) -> None:
    """TERM, wait, KILL. The KILL also takes children that outlived their leader."""
    for number, seconds in ((signal.SIGTERM, patience), (signal.SIGKILL, 10)):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
        deadline = time.monotonic() + seconds
        while not is_gone() and time.monotonic() < deadline:
            time.sleep(0.01)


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
        home.write_atomically(folder / "request", request)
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


def spawn_python(module: str, *args: str, fds: tuple[int, ...] = ()) -> "subprocess.Popen[bytes]":
    """Runs a module of ours in a session of its own, with a pipe to its stdin."""
    path = os.pathsep.join([*filter(os.path.isabs, sys.path), str(home.PACKAGE.parent)])
    process = subprocess.Popen(
        [sys.executable, "-m", module, *args],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": path},
        cwd="/",
        pass_fds=fds,
        start_new_session=True,
    )
    forget(process)
    return process


def forget(process: "subprocess.Popen[bytes]") -> None:
    """Lets a child run on, without leaving a zombie in a launcher that lives long."""
    threading.Thread(target=process.wait, daemon=True, name="mlsubmit-wait").start()
