"""What a job's inputs were when it read them, and whether they still are."""

import os
from collections.abc import Iterator
from pathlib import Path

from mlsubmit.host.files import files_of
from mlsubmit.options.values import moment
from mlsubmit.planning.facts import NOT_CHECKED, VERSION, InputInfo

_SAMPLES, _SAMPLE_BYTES = 64, 1 << 14


def describe(source: object, place: str | None) -> InputInfo:
    """The size, time and fingerprint of a local file, folder or glob, or of data in memory."""
    from hashlib import sha256

    if not isinstance(source, str):
        return InputInfo(f"{type(source).__name__} in memory")
    path, digest = Path(source), sha256()
    found = [(file, file.stat()) for file in files_of(path)]
    size = sum(status.st_size for _, status in found)
    if path.is_file():
        kind = "content" if size <= _SAMPLES * _SAMPLE_BYTES else "sample"
        for piece in _samples(path, size):
            digest.update(piece)
    else:
        kind = "listing"
        for file, status in found:
            name = os.path.relpath(file, path.parent)
            digest.update(ascii((name, status.st_size, status.st_mtime_ns)).encode())
    # A copy of what came through a pipe has no time of its own.
    newest = max((status.st_mtime for _, status in found if place == source), default=None)
    modified = None if newest is None else moment(newest)
    return InputInfo(place or source, size, modified, f"{kind}:{digest.hexdigest()[:32]}")


def _samples(path: Path, size: int) -> Iterator[bytes]:
    """Pieces of a file, evenly spaced from its first byte to its last."""
    yield b"%d" % size
    with path.open("rb") as file:
        if size <= _SAMPLES * _SAMPLE_BYTES:
            yield file.read()
            return
        for number in range(_SAMPLES):
            file.seek(number * (size - _SAMPLE_BYTES) // (_SAMPLES - 1))
            yield file.read(_SAMPLE_BYTES)


def change(before: InputInfo, now: InputInfo, job_id: str) -> str | None:
    """How an input differs from what that job read at the same place, in words."""
    if before.place != now.place or NOT_CHECKED in (before.fingerprint, now.fingerprint):
        return None
    if before.fingerprint != now.fingerprint:
        changed = f"has changed since job {job_id}"
        if before.fingerprint.startswith(VERSION):
            return f"{changed}, which read version {before.fingerprint.removeprefix(VERSION)}"
        if before.bytes != now.bytes:
            return f"{changed}: it had {before.bytes or 0:,} bytes and has {now.bytes or 0:,}"
        return changed
    if now.fingerprint.startswith("sample:") and before.modified != now.modified:
        return f"was written to since job {job_id}, though its size and a sample are the same"
    return None
