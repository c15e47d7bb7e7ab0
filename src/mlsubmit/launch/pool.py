"""The places where warm JVMs live. Locks say which are alive and which are busy."""

import contextlib
import json
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlsubmit.host import folders, locks
from mlsubmit.host.files import (
    make_private,
    write_atomically,
)
from mlsubmit.host.processes import end_group
from mlsubmit.host.workspace import Workspace
from mlsubmit.launch.cold import PATIENCE_SECONDS

SHARED_SLOTS = 4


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

    def serves(self, key: str) -> bool:
        """A JVM whose launcher died before it had noted the key is alive, but serves nobody."""
        return self.info().get("key") == key and self.is_alive()

    def is_busy(self) -> bool:
        return locks.is_held(self._busy)

    def info(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._info.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def note(self, **facts: object) -> None:
        write_atomically(self._info, json.dumps({**self.info(), **facts}).encode())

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
        while (descriptor := locks.try_lock(self._alive)) is None:
            time.sleep(0.001)
        try:
            yield descriptor
        finally:
            locks.unlock(descriptor)

    def stop(self) -> None:
        """Idempotent. While the lock is held the group exists, so its id is not a reused one."""
        info = self.info()
        if "pid" in info and self.is_alive():
            end_group(info["pid"], lambda: not self.is_alive(), PATIENCE_SECONDS)
        if "temp" in info:
            shutil.rmtree(info["temp"], ignore_errors=True)
        # Another launcher may have filled the slot while we waited.
        if self.info().get("pid") == info.get("pid"):
            self._info.unlink(missing_ok=True)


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
            info = slot.info() if slot.is_alive() else {}
            return (0 if info.get("key") == key else 2 if info else 1), info.get("last_used", 0)

        for slot in sorted(self.slots, key=preference):
            if slot.claim():
                if not slot.serves(key):
                    slot.stop()
                return slot
        return None

    def new_temp(self) -> Path:
        parent = self.owner.folder if self.owner else folders.temp_folder()
        return parent / f"mlsubmit-warm-{os.urandom(6).hex()}"

    def running(self) -> list[Slot]:
        """Also clears away what JVMs that were killed have left."""
        for slot in self.slots:
            if slot.info() and not slot.is_alive() and slot.claim():
                if not slot.is_alive():
                    slot.stop()
                slot.release()
        return [slot for slot in self.slots if slot.is_alive()]
