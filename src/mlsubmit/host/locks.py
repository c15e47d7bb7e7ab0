"""File locks. The kernel drops one when its last holder dies, so they tell who is alive."""

import contextlib
import os
from pathlib import Path

from mlsubmit.host import descriptors
from mlsubmit.host.cancel import Cancel

# Without it a job can still be planned.
with contextlib.suppress(ImportError):
    import fcntl


def try_lock(path: Path) -> int | None:
    """None if another has it. The lock lasts until `unlock`, and in any child that was given it."""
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


def unlock(descriptor: int) -> None:
    descriptors.close(descriptor)


def is_held(path: Path) -> bool:
    """Asks with a shared lock, so that two who ask do not take each other for the holder."""
    try:
        with descriptors.fork_lock, path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
