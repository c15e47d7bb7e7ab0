"""Cached build products that notice when they are stale, damaged or being built by another."""

import contextlib
import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from mlsubmit.host import locks
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.files import fingerprint, identity, make_private, write_atomically

_DAY_SECONDS = 86400
_SPARED_COUNT, _SPARED_DAYS = 3, 7
# A larger file takes over a millisecond to read, so it is read only once it has been touched.
_ALWAYS_READ_BYTES = 1 << 20
# A second change this soon after the first may get the same time.
_CLOCK_TICK_SECONDS = 0.1


def is_sound(artifact: Path) -> bool:
    """True if the file still holds what `build_once` put there."""
    try:
        seen, _, content = _stamp(artifact).read_text().partition(" ")
        now, status = fingerprint(artifact), artifact.stat()
        is_settled = time.time() - status.st_ctime > _CLOCK_TICK_SECONDS
        must_read = seen != now or status.st_size <= _ALWAYS_READ_BYTES
        if must_read and content != _describe(artifact):
            return False
    except (OSError, UnicodeError):
        return False
    with contextlib.suppress(OSError):
        if seen != now and is_settled:
            write_atomically(_stamp(artifact), f"{now} {content}".encode())
        os.utime(_stamp(artifact))  # which is how `_evict` knows that it is in use
    return True


def discard(artifact: Path) -> None:
    with contextlib.suppress(OSError):
        _stamp(artifact).unlink()


def build_once(
    artifact: Path,
    build: Callable[[Path], Path],
    *,
    wait: bool = True,
    cancel: Cancel | None = None,
) -> None:
    """Builds a cached file unless it is sound; `build` gets an empty folder to work in."""
    if is_sound(artifact):
        return
    path, folder = Path(f"{artifact}.lock"), Path(f"{artifact}.build")
    lock = locks.lock(path, cancel or Cancel()) if wait else locks.try_lock(path)
    if lock is None:
        return
    try:
        if is_sound(artifact):
            return
        shutil.rmtree(folder, ignore_errors=True)
        product = build(make_private(folder))
        with product.open("rb") as file:
            os.fsync(file.fileno())
        product.replace(artifact)
        write_atomically(_stamp(artifact), f"unread {_describe(artifact)}".encode())
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        locks.unlock(lock)
    with contextlib.suppress(OSError):
        _evict(artifact.parent.glob(f"{artifact.name.partition('-')[0]}-*{artifact.suffix}"))


def _describe(artifact: Path) -> str:
    checksum = 0
    with artifact.open("rb") as file:
        while chunk := file.read(_ALWAYS_READ_BYTES):
            checksum = zlib.crc32(chunk, checksum)
    return repr((*identity(artifact)[1:], checksum))


def _evict(of_one_kind: Iterable[Path]) -> None:
    """Removes outdated files of one kind, but for the last used and any a warm JVM may have."""
    used = {path: _stamp(path).stat().st_mtime for path in of_one_kind if _stamp(path).exists()}
    for path in sorted(used, key=used.__getitem__)[:-_SPARED_COUNT]:
        if time.time() - used[path] > _SPARED_DAYS * _DAY_SECONDS:
            for leftover in path.parent.glob(f"{path.name}*"):
                leftover.unlink()


def _stamp(artifact: Path) -> Path:
    return Path(f"{artifact}.ok")
