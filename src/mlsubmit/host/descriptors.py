"""Locks and pipes whose closing means something, and so must not live on in a forked child.

A caller's `multiprocessing` pool copies every descriptor. A copy would keep a job's lock held, and
its JVM alive, for as long as that child lives.
"""

import os
import select
import stat
import threading
from collections.abc import Iterable

from mlsubmit.host.cancel import TICK_SECONDS, Cancel

CHUNK_BYTES = 1 << 16

# Held from opening a descriptor until it is listed, so that no fork falls between the two.
fork_lock = threading.RLock()
_owned: set[int] = set()


def open_owned(path: str | os.PathLike[str], flags: int) -> int:
    with fork_lock:
        descriptor = os.open(path, flags, 0o600)
        _owned.add(descriptor)
    return descriptor


def pipe() -> tuple[int, int]:
    with fork_lock:
        ends = os.pipe()
        _owned.update(ends)
    return ends


def duplicate(descriptor: int) -> int:
    with fork_lock:
        copy = os.dup(descriptor)
        _owned.add(copy)
    return copy


def close(*descriptors: int) -> None:
    with fork_lock:
        for descriptor in descriptors:
            _owned.discard(descriptor)
            os.close(descriptor)


def readable(descriptors: Iterable[int], seconds: float = TICK_SECONDS) -> list[int]:
    """The descriptors that have data or have ended. select() fails on numbers above 1023."""
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poller.poll(seconds * 1000)]


def read(descriptor: int, cancel: Cancel) -> bytes:
    """Waits for a pipe's next bytes, or for its end."""
    cancel.check()
    while not readable([descriptor]):
        cancel.check()
    return os.read(descriptor, CHUNK_BYTES)


def write_all(descriptor: int, data: bytes, cancel: Cancel) -> None:
    """Writes all of `data`, and can be cancelled while it waits for a slow reader."""
    poller, view = select.poll(), memoryview(data)
    step = len(data) if stat.S_ISREG(os.fstat(descriptor).st_mode) else select.PIPE_BUF
    poller.register(descriptor, select.POLLOUT)
    while view:
        if not poller.poll(TICK_SECONDS * 1000):
            cancel.check()
            continue
        try:
            view = view[os.write(descriptor, view[:step]) :]
        except BlockingIOError:
            cancel.check()


def _disown() -> None:
    """Releases a forked child's copies. The numbers stay taken, for the sake of finalisers."""
    if _owned:
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in _owned:
            os.dup2(nothing, descriptor, inheritable=False)
        os.close(nothing)
    fork_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=fork_lock.acquire, after_in_parent=fork_lock.release, after_in_child=_disown
    )
