"""The one place where processes are started and ended."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, TypeAlias

from mlsubmit.host import descriptors, folders
from mlsubmit.host.cancel import TICK_SECONDS, Cancel

Process: TypeAlias = "subprocess.Popen[bytes]"
Stream: TypeAlias = int | IO[bytes]
PIPE, NOWHERE = subprocess.PIPE, subprocess.DEVNULL

_KILL_SECONDS = 10
# One thread waits for all the children that nobody else does.
_WAITER = "mlsubmit-wait"
_forgotten: list[Process] = []


def spawn(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str | None] | None = None,
    cwd: Path | None = None,
    stdin: Stream = NOWHERE,
    stdout: Stream = NOWHERE,
    stderr: Stream = NOWHERE,
    fds: Sequence[int] = (),
) -> Process:
    """In a session of its own, so that signals reach it through us and its children with it.

    `env` is laid over our own environment, and None removes a variable. Raises `OSError`.
    """
    merged = {**os.environ, **(env or {})}
    # A fork at this moment would copy the pipe on which Popen waits for the exec.
    with descriptors.fork_lock:
        return subprocess.Popen(
            [_encodable(word) for word in argv],
            env={
                _encodable(name): _encodable(value)
                for name, value in merged.items()
                if value is not None
            },
            cwd=cwd,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=fds,
            start_new_session=True,
        )


def _encodable(text: str | Path) -> str:
    """An argument in UTF-8, since text from a file need not fit an ASCII locale."""
    encoding = sys.getfilesystemencoding().replace("ascii", "utf-8")
    return os.fsdecode(os.fspath(text).encode(encoding, "surrogateescape"))


def run(
    argv: Sequence[str | Path],
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    cancel: Cancel | None = None,
) -> "subprocess.CompletedProcess[bytes]":
    """Runs a helper to its end. Raises `OSError`, which after `timeout` is a `TimeoutError`."""
    deadline = time.monotonic() + timeout
    with spawn(argv, env=env, cwd=cwd, stdout=PIPE, stderr=PIPE) as process:
        try:
            while time.monotonic() < deadline:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    streams = process.communicate(timeout=TICK_SECONDS)
                    return subprocess.CompletedProcess(argv, process.returncode, *streams)
                if cancel:
                    cancel.check()
        finally:
            if process.returncode is None:
                end(process, patience=0)
    raise TimeoutError(0, f"it did not finish in {timeout:g} s", str(argv[0]))


def spawn_python(
    module: str,
    *args: str,
    stdin: Stream = NOWHERE,
    stderr: Stream = NOWHERE,
    fds: Sequence[int] = (),
) -> Process:
    """Runs a module of ours, which may outlive this process."""
    argv, env = [sys.executable, "-m", module, *args], {"PYTHONPATH": python_path()}
    process = spawn(argv, env=env, cwd=Path("/"), stdin=stdin, stderr=stderr, fds=fds)
    forget(process)
    return process


def python_path() -> str:
    return os.pathsep.join([*filter(os.path.isabs, sys.path), str(folders.PACKAGE.parent)])


def forget(process: Process) -> None:
    """Lets a child run on, without leaving a zombie in a launcher that lives long."""
    with descriptors.fork_lock:
        _forgotten.append(process)
        if not any(thread.name == _WAITER for thread in threading.enumerate()):
            threading.Thread(target=_wait_for_the_forgotten, daemon=True, name=_WAITER).start()


def _wait_for_the_forgotten() -> None:
    while True:
        time.sleep(4 * TICK_SECONDS)
        with descriptors.fork_lock:
            _forgotten[:] = [process for process in _forgotten if process.poll() is None]
            if not _forgotten:
                threading.current_thread().name = ""
                return


def exit_code(process: Process, seconds: float) -> int | None:
    """Waits for the exit code, and gives None if it is still running after that long."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        return process.wait(seconds)
    return None


def end(process: Process, patience: float) -> bool:
    return end_group(process.pid, lambda: process.poll() is not None, patience)


def end_group(group: int, is_gone: Callable[[], bool], patience: float) -> bool:
    """Ends a process group: TERM, wait, then KILL, which also takes stray children."""
    for number, seconds in ((signal.SIGTERM, patience), (signal.SIGKILL, _KILL_SECONDS)):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
        deadline = time.monotonic() + seconds
        while not is_gone() and time.monotonic() < deadline:
            time.sleep(0.005)
    return is_gone()
