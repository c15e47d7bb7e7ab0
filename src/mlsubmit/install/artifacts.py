"""Cached build products that notice when they are stale, damaged or being built by another."""

import contextlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from mlsubmit import home


def is_sound(artifact: Path) -> bool:
    """True if the file is still the one that `build_once` put there."""
    try:
        return _stamp(artifact).read_text() == repr(home.identity(artifact)[1:])
    except (OSError, UnicodeError):
        return False


def discard(artifact: Path) -> None:
    with contextlib.suppress(OSError):
        _stamp(artifact).unlink()


def build_once(artifact: Path, build: Callable[[Path], Path], *, wait: bool = True) -> None:
    """`build` makes the file in the empty folder that it is given. Racing builders take turns."""
    import fcntl

    with open(f"{artifact}.lock", "ab", opener=home.open_private) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return
        if is_sound(artifact):
            return
        folder = Path(f"{artifact}.build")
        shutil.rmtree(folder, ignore_errors=True)
        try:
            product = build(home.make_private(folder))
            descriptor = os.open(product, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
            product.replace(artifact)
            home.write_atomically(_stamp(artifact), repr(home.identity(artifact)[1:]).encode())
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _stamp(artifact: Path) -> Path:
    return Path(f"{artifact}.ok")
