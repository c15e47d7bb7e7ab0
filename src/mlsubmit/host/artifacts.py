"""Cached build products that notice when they are stale, damaged or being built by another."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from mlsubmit.host.files import (
    identity,
    make_private,
    open_private,
    write_atomically,
)

_DAY_SECONDS = 86400
_SPARED_COUNT, _SPARED_DAYS = 3, 7


def is_sound(artifact: Path) -> bool:
    """True if the file is still the one that `build_once` put there."""
    try:
        if _stamp(artifact).read_text() != repr(identity(artifact)[1:]):
            return False
    except (OSError, UnicodeError):
        return False
    with contextlib.suppress(OSError):
        os.utime(_stamp(artifact))  # which is how `_evict` knows that it is in use
    return True


def discard(artifact: Path) -> None:
    with contextlib.suppress(OSError):
        _stamp(artifact).unlink()


def build_once(artifact: Path, build: Callable[[Path], Path], *, wait: bool = True) -> None:
    """`build` makes the file in the empty folder that it is given. Racing builders take turns."""
    import fcntl

    with open(f"{artifact}.lock", "ab", opener=open_private) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return
        if is_sound(artifact):
            return
        folder = Path(f"{artifact}.build")
        shutil.rmtree(folder, ignore_errors=True)
        try:
            product = build(make_private(folder))
            descriptor = os.open(product, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
            product.replace(artifact)
            write_atomically(_stamp(artifact), repr(identity(artifact)[1:]).encode())
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(OSError):
        _evict(artifact.parent.glob(f"{artifact.name.partition('-')[0]}-*{artifact.suffix}"))


def _evict(of_one_kind: Iterable[Path]) -> None:
    """Upgrades outdate these. The ones used last stay, and any that a warm JVM may still have."""
    used = {path: _stamp(path).stat().st_mtime for path in of_one_kind if _stamp(path).exists()}
    for path in sorted(used, key=used.__getitem__)[:-_SPARED_COUNT]:
        if time.time() - used[path] > _SPARED_DAYS * _DAY_SECONDS:
            for leftover in path.parent.glob(f"{path.name}*"):
                leftover.unlink()


def _stamp(artifact: Path) -> Path:
    return Path(f"{artifact}.ok")
