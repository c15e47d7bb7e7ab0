"""The places where warm JVMs live. Locks say which are alive and which are busy."""

import contextlib
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from mlsubmit.backends.base import Handle
from mlsubmit.host import folders, locks, schema
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.files import make_private, write_atomically
from mlsubmit.host.processes import end_group
from mlsubmit.host.workspace import Workspace

SHARED_SLOTS = 4
# Spark needs a moment to tell a cluster that its application is over.
PATIENCE_SECONDS = 8


class WarmJvm(NamedTuple):
    """What is noted about the JVM in a slot."""

    # Noted last: a JVM without one is cleared, never used.
    key: str | None = None
    pid: int | None = None
    temp: str | None = None
    cwd: str | None = None
    master: str | None = None
    driver_memory: str | None = None
    gpus: tuple[str, ...] = ()
    jobs: int = 0
    last_used: float | None = None
    handle: Handle | None = None
    app_id: str | None = None
    tracking_url: str | None = None


class Slot:
    """One JVM at most. It holds `alive` for its life; a launcher holds `busy` for one job."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "jvm.log"
        self._alive = folder / "alive"
        self._busy = folder / "busy"
        self._info = folder / "info.json"
        self._claim: int | None = None

    def is_alive(self) -> bool:
        return locks.is_held(self._alive)

    def is_busy(self) -> bool:
        return locks.is_held(self._busy)

    def serves(self, key: str) -> bool:
        return self.info().key == key and self.is_alive()

    def info(self) -> WarmJvm:
        try:
            return schema.from_json(WarmJvm, schema.loads(self._info.read_bytes()))
        except (OSError, ValueError):
            return WarmJvm()

    def note(self, info: WarmJvm) -> None:
        write_atomically(self._info, json.dumps(schema.to_json(info)).encode(), durable=False)

    def claim(self) -> bool:
        make_private(self.folder)
        self._claim = locks.try_lock(self._busy)
        return self._claim is not None

    def release(self) -> None:
        if self._claim is not None:
            locks.unlock(self._claim)
            self._claim = None

    @contextlib.contextmanager
    def life(self) -> Iterator[int]:
        """The lock to hand to a new JVM. A new file, since a child of the last may hold the old."""
        self._alive.unlink(missing_ok=True)
        descriptor = locks.lock(self._alive, Cancel())
        try:
            yield descriptor
        finally:
            locks.unlock(descriptor)

    def stop(self, meanwhile: Callable[[], object] = lambda: None) -> bool:
        """Idempotent. While the lock is held the group exists, so its id is not a reused one."""

        def is_gone() -> bool:
            meanwhile()
            return not self.is_alive()

        info = self.info()
        if info.pid and self.is_alive() and not end_group(info.pid, is_gone, PATIENCE_SECONDS):
            return False
        if info.temp:
            shutil.rmtree(info.temp, ignore_errors=True)
        # Another launcher may have filled the slot while we waited.
        if self.info().pid == info.pid:
            self._info.unlink(missing_ok=True)
        return True


class Pool:
    def __init__(self, root: Path, size: int, owner: Workspace | None = None) -> None:
        """With an `owner`, the JVM and its files go when that workspace or its process does."""
        self.slots = [Slot(root / str(number)) for number in range(size)]
        self.owner = owner

    @classmethod
    def shared(cls) -> "Pool":
        return cls(folders.warm_folder(), SHARED_SLOTS)

    def claim(self, key: str) -> Slot | None:
        """A JVM that fits, else an empty slot, else the one idle longest. None: all are busy."""

        def preference(slot: Slot) -> tuple[int, float]:
            info = slot.info() if slot.is_alive() else WarmJvm()
            return (0 if info.key == key else 2 if info.pid else 1), info.last_used or 0

        return next((slot for slot in sorted(self.slots, key=preference) if slot.claim()), None)

    def running(self) -> list[Slot]:
        """Also clears away what JVMs that were killed have left."""
        for slot in self.slots:
            if slot.info().temp and not slot.is_alive() and slot.claim():
                if not slot.is_alive():
                    slot.stop()
                slot.release()
        return [slot for slot in self.slots if slot.is_alive()]
