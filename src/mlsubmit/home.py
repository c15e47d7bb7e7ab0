"""Where mlsubmit keeps things, and how a file is put there safely."""

import os
import stat
import sys
import zlib
from pathlib import Path

from mlsubmit.errors import SetupError

PACKAGE = Path(__file__).parent


def config_file() -> Path:
    return _root("XDG_CONFIG_HOME", ".config", "Application Support") / "config.yaml"


def jobs_folder() -> Path:
    return _root("XDG_STATE_HOME", ".local/state", "Application Support") / "jobs"


def warm_folder() -> Path:
    """Per host, since a home may be mounted on many."""
    state = jobs_folder().parent
    return (state if could_write(state) else cache_folder()) / "warm" / os.uname().nodename


def cache_folder() -> Path:
    """A private, writable folder: under the home if that can be had, else under the temp folder."""
    folder = _root("XDG_CACHE_HOME", ".cache", "Caches")
    if chosen := os.environ.get("MLSUBMIT_CACHE"):
        folder = Path(chosen).absolute()
    elif os.environ.get("MLSUBMIT_HOME"):
        folder /= "cache"
    try:
        make_private(folder)
    except OSError:
        return _spare_cache()
    return folder if os.access(folder, os.W_OK) else _spare_cache()


def temp_folder() -> Path:
    """TMPDIR without the cost of importing tempfile. The runtime cannot take every path."""
    chosen = os.environ.get("TMPDIR", "")
    usable = chosen.startswith("/") and os.access(chosen, os.W_OK) and chosen.isascii()
    return Path(chosen if usable and not set(chosen) & set(",#%:*?[]{}\\\"'\n") else "/tmp")


def could_write(folder: Path) -> bool:
    nearest = next(place for place in (folder, *folder.parents) if os.access(place, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def make_private(folder: Path) -> Path:
    """Missing parents are made private too, which mkdir(parents=True) would not do."""
    if not folder.parent.exists():
        make_private(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def open_private(path: str | Path, flags: int) -> int:
    """An `opener` for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, whatever happens to the writer or the disk."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(draft, "wb", opener=open_private) as file:
            file.write(content)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def cache_key(*parts: object) -> str:
    """Two 32-bit checksums. hashlib would load OpenSSL on every start, and nobody forges these."""
    text = repr(parts).encode(errors="replace")
    return f"{zlib.crc32(text):08x}{zlib.crc32(text[::-1]):08x}"


def identity(path: Path) -> tuple[str, int, int]:
    """Changes whenever the file is replaced or edited."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


def _root(variable: str, on_linux: str, on_macos: str) -> Path:
    if chosen := os.environ.get("MLSUBMIT_HOME"):
        return Path(chosen).absolute()
    user_home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home() raises without a home)
    if sys.platform == "darwin":
        return user_home / "Library" / on_macos / "mlsubmit"
    return Path(os.environ.get(variable) or user_home / on_linux).absolute() / "mlsubmit"


def _spare_cache() -> Path:
    folder = temp_folder() / f"mlsubmit-cache-{os.getuid()}"
    try:
        status = make_private(folder).lstat()
        ours = status.st_uid == os.getuid() and status.st_mode & 0o077 == 0
    except OSError:
        ours = False
    if not ours or not stat.S_ISDIR(status.st_mode):
        raise SetupError(
            f"neither the cache folder nor {folder} can be written safely",
            "set MLSUBMIT_HOME to a folder of your own",
        )
    return folder
