"""A temporary folder, a process group and draft files that do not outlive their owner."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from mlsubmit.errors import SetupError
from mlsubmit.host import descriptors, processes
from mlsubmit.host.folders import temp_folder


class Workspace:
    """A temporary folder. A reaper process cleans up if this one is killed, even by kill -9."""

    def __init__(self, folder: Path, *, adopt: bool = False) -> None:
        """`adopt` takes over a folder that another process has made."""
        if not hasattr(os, "killpg"):
            raise SetupError("running a job needs a POSIX system", "on Windows, use WSL")
        self.folder = folder
        self._is_closed = False
        reader, self._orders = descriptors.pipe()
        script = Path(__file__).with_name("reaper.py")
        try:
            argv = [sys.executable, "-I", "-S", str(script), str(folder)]
            self._reaper = processes.spawn(argv, cwd=Path("/"), stdin=reader)
        finally:
            descriptors.close(reader)
        try:
            # Not exist_ok: in a shared temp folder, one that is already there is not ours.
            folder.mkdir(mode=0o700, exist_ok=adopt)
        except OSError as error:
            self.close(keep_folder=True)
            raise SetupError(
                f"cannot create {folder}: {error.strerror}", "free some space, or set TMPDIR"
            ) from None

    def guard(self, group: int) -> None:
        """From now on `group` dies with this process; 0 lets it go."""
        self._order(b"%d" % group)

    def guard_file(self, path: Path) -> None:
        """Has the file removed if this process dies. Call it before the file is made."""
        self._order(b"file " + bytes(path).hex().encode())

    def run_after_death(self, module: str, *args: str) -> None:
        """A module of ours to run if this process dies, once all else is cleaned up."""
        words = processes.python_path(), sys.executable, "-m", module, *args
        self._order(b"run " + b"\0".join(map(os.fsencode, words)).hex().encode())

    def close(self, *, keep_folder: bool = False) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        if not keep_folder:
            shutil.rmtree(self.folder, ignore_errors=True)
        self._reaper.kill()
        self._reaper.wait()
        descriptors.close(self._orders)

    def _order(self, line: bytes) -> None:
        if not self._is_closed:
            with contextlib.suppress(OSError):
                os.write(self._orders, line + b"\n")


@contextlib.contextmanager
def temporary_folder(purpose: str) -> Iterator[Path]:
    """A temporary folder that, unlike tempfile's, is removed after kill -9 too."""
    folder = temp_folder() / f"mlsubmit-{purpose}-{os.urandom(6).hex()}"
    with contextlib.closing(Workspace(folder)):
        yield folder
