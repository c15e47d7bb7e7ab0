"""Where mlsubmit keeps things."""

import os
import stat
import sys
from pathlib import Path

from mlsubmit.errors import SetupError
from mlsubmit.host.files import could_write, make_private

PACKAGE = Path(__file__).parents[1]


def working_folder() -> Path:
    try:
        return Path.cwd()
    except OSError:
        raise SetupError("the working directory no longer exists", "cd to one that does") from None


def config_file() -> Path:
    return _root("XDG_CONFIG_HOME", ".config", "Application Support") / "config.yaml"


def jobs_folder() -> Path:
    return _root("XDG_STATE_HOME", ".local/state", "Application Support") / "jobs"


def warm_folder() -> Path:
    """The folder of this user's warm JVMs. It is per host, as a home may be shared."""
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
    """The folder for temporary files: TMPDIR, if the runtime can take its path."""
    chosen = os.environ.get("TMPDIR", "")
    usable = chosen.startswith("/") and os.access(chosen, os.W_OK) and chosen.isascii()
    return Path(chosen if usable and not set(chosen) & set(",#%:*?[]{}\\\"'\n") else "/tmp")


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
