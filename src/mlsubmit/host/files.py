"""Private files, the one atomic writer, and how a file's change is noticed."""

import contextlib
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PRIVATE, SHARED = 0o600, 0o666


class Draft:
    """The next content of `target`, in a hidden file beside it until `commit`."""

    def __init__(self, target: Path) -> None:
        self.target = target
        self.path = target.with_name(f".mlsubmit-{os.urandom(6).hex()}.tmp")

    @contextlib.contextmanager
    def writing(self, mode: int = PRIVATE, *, durable: bool = True) -> Iterator[BinaryIO]:
        """Opens the draft. The umask applies to `mode`, and it is on disk when the block ends."""
        with open(self.path, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())

    def commit(self) -> None:
        self.path.replace(self.target)

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self.path.unlink()


def write_atomically(
    path: Path, content: bytes, mode: int = PRIVATE, *, durable: bool = True
) -> None:
    """Readers see the old content or the new, whatever happens to the writer or the machine.

    A file that means nothing after a reboot need not be `durable`, which saves an fsync.
    """
    draft = Draft(path)
    try:
        with draft.writing(mode, durable=durable) as file:
            file.write(content)
        draft.commit()
    except BaseException:
        draft.discard()
        raise


def could_write(folder: Path) -> bool:
    nearest = next(place for place in (folder, *folder.parents) if os.access(place, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def make_private(folder: Path) -> Path:
    """Makes a folder, and any missing parents, that only this user can enter."""
    if not folder.parent.exists():
        make_private(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def open_private(path: str | Path, flags: int) -> int:
    """An `opener` for files that only their owner may read."""
    return os.open(path, flags, PRIVATE)


def cache_key(*parts: object) -> str:
    """A short digest for cache names. It is no hashlib hash, which would load OpenSSL."""
    text = repr(parts).encode(errors="replace")
    return f"{zlib.crc32(text):08x}{zlib.crc32(text[::-1]):08x}"


def identity(path: Path) -> tuple[str, int, int]:
    """A file's version: it changes with an edit, and survives a copy of its whole tree."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


def fingerprint(path: Path) -> str:
    """Stricter than `identity`: it also changes where a tool has set the time back."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def is_glob(text: str) -> bool:
    """Whether the text is a glob pattern. A path that exists is none."""
    return any(mark in text for mark in "*?[") and not os.path.lexists(text)


def files_of(path: Path) -> list[Path]:
    """A file itself, or all the files in a folder or under a glob, in order."""
    tops = glob_matches(path)[1] if is_glob(str(path)) else [path]
    below = (
        sorted(filter(Path.is_file, top.rglob("*"))) if top.is_dir() else [top] for top in tops
    )
    return [file for files in below for file in files]


def glob_matches(pattern: Path) -> tuple[Path, list[Path]]:
    """The deepest folder that an absolute pattern names outright, and what it matches."""
    import glob

    root = next(above for above in pattern.parents if above.is_dir())
    # Path.glob would give only folders for a last **, before Python 3.13.
    found = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return root, sorted(root / name for name in found)
