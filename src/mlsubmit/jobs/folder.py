"""One job's folder. Every path in it is named here and nowhere else."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import MlsubmitError
from mlsubmit.host import locks, shapes
from mlsubmit.host.files import (
    write_atomically,
)
from mlsubmit.jobs.record import FIELDS, FORMAT_VERSION, Record


class DamagedRecord(MlsubmitError):
    pass


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.name
        self.record = path / "record.json"
        self.script = path / "script.dml"
        self.stdout = path / "stdout"
        self.log = path / "jvm.log"
        self.data = path / "data"
        self.outputs = path / "outputs"
        self.events = path / "events"
        # Its presence asks the supervisor to kill the job: no pid is ever signalled for that.
        self.kill_request = path / "kill"
        # Disk space that is given up just before the last write, in case the disk has filled.
        self.reserve = path / "reserve"
        self._lock = path / "supervisor.lock"

    def read(self, fields: Mapping[str, object] = FIELDS) -> Record:
        """Only `fields` are checked, so only they may be used."""
        try:
            record = shapes.loads(self.record.read_bytes())
            shapes.require(record, {"format": int})
            if record["format"] <= FORMAT_VERSION:
                shapes.require(record, fields)
        except (OSError, ValueError) as error:
            raise DamagedRecord(
                f"the record of job {self.id} cannot be read ({error})",
                f"its logs are in {self.path}; `mlsubmit clean` removes it",
            ) from None
        if record["format"] > FORMAT_VERSION:
            raise DamagedRecord(
                f"job {self.id} was recorded by a newer mlsubmit", "upgrade this one"
            )
        return dict(record)

    def write(self, record: Record) -> None:
        write_atomically(self.record, json.dumps(record).encode())

    def supervise(self) -> int | None:
        """Makes this process the job's supervisor, unless it has one. Close the result to stop."""
        return locks.try_lock(self._lock)

    def is_supervised(self) -> bool:
        return locks.is_held(self._lock)

    def wants_kill(self) -> bool:
        return os.access(self.kill_request, os.F_OK)


class Recorded(NamedTuple):
    """A job as its supervisor or a reader knows it, which a full disk may not have kept."""

    folder: JobFolder
    record: Record
