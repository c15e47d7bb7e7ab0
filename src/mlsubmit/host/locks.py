"""File locks. The kernel drops one when its last holder dies, so they tell who is alive."""

import contextlib
import errno
import os
from pathlib import Path

from mlsubmit.host import descriptors
from mlsubmit.host.cancel import Cancel

# Without it a job can still be planned.
with contextlib.suppress(ImportError):
    import fcntl

_NAME_BYTES = 107


def try_lock(path: Path) -> int | None:
    """Takes a lock, or gives None. It lasts until `unlock`, and in any child given it."""
    descriptor = descriptors.open_owned(path, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        descriptors.close(descriptor)
        if isinstance(error, BlockingIOError):
            return None
        raise
    return descriptor


def lock(path: Path, cancel: Cancel) -> int:
    while (descriptor := try_lock(path)) is None:
        cancel.sleep(0.005)
    return descriptor


def try_lock_name(name: str) -> int | None:
    """Like `try_lock`, on a name in Linux's abstract socket namespace, which all users share.

    Unlike a lock file it has no permissions to agree on, and no temp cleaner can delete it. The
    socket never listens, so nothing can connect.
    """
    import socket  # only jobs on a GPU pay for it

    with descriptors.fork_lock, socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as held:
        try:
            held.bind(f"\0{name[:_NAME_BYTES]}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            return None
        return descriptors.duplicate(held.fileno())


def unlock(descriptor: int) -> None:
    descriptors.close(descriptor)


def is_held(path: Path) -> bool:
    """Whether the lock is held. Two who ask at once do not take each other for the holder."""
    try:
        with descriptors.fork_lock, path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
