"""One job's folder. Every path in it is named here and nowhere else."""

import json
import os
from pathlib import Path
from typing import Any

from mlsubmit.errors import MlsubmitError
from mlsubmit.host import locks, schema
from mlsubmit.host.files import write_atomically
from mlsubmit.run.record import FORMAT_VERSION, Record


class DamagedRecord(MlsubmitError):
    pass


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.name
        self.record = path / "record.json"
        # Tells whose record it was, should that be damaged.
        self.name = path / "name"
        self.script = path / "script.dml"
        # With -stats, the text of the script and of its sources, to show beside their times.
        self.sources = path / "sources.json"
        self.stdout = path / "stdout"
        self.log = path / "jvm.log"
        self.data = path / "data"
        self.outputs = path / "outputs"
        # The columns for --keep, from staging until the job has ended.
        self.keys = path / "keys"
        # Where its driver may have left drafts of remote outputs.
        self.drafts = path / "drafts.json"
        # The stderr of a supervisor that runs in the background.
        self.supervisor_log = path / "supervisor.log"
        # Its presence asks the supervisor to kill the job: no pid is ever signalled for that.
        self.kill_request = path / "kill"
        # Disk space that is given up just before the last write, in case the disk has filled.
        self.reserve = path / "reserve"
        self.lock = path / "supervisor.lock"

    def read(self) -> Record:
        """The job's record as it is, even if its supervisor has died: that is for `recovery`."""
        try:
            return schema.from_json(Record, self.read_json())
        except ValueError as error:
            raise self._damaged(error) from None

    def source_texts(self) -> dict[str, str]:
        try:
            texts = schema.loads(self.sources.read_bytes())
        except (OSError, ValueError):
            return {}
        return texts if schema.fits(texts, schema.Entries(str)) else {}

    def read_json(self) -> dict[str, Any]:
        """The job's record as JSON, checked only for its format version."""
        try:
            stored: dict[str, Any] = schema.loads(self.record.read_bytes())
            schema.require(stored, {"format": int})
        except (OSError, ValueError) as error:
            raise self._damaged(error) from None
        if stored["format"] > FORMAT_VERSION:
            raise DamagedRecord(
                f"job {self.id} was recorded by a newer mlsubmit", "upgrade this one"
            )
        return stored

    def write(self, record: Record) -> None:
        write_atomically(self.record, json.dumps(schema.to_json(record)).encode())

    def supervise(self) -> int | None:
        """Makes this process the job's supervisor, unless it has one. Close the result to stop."""
        return locks.try_lock(self.lock)

    def is_supervised(self) -> bool:
        return locks.is_held(self.lock)

    def wants_kill(self) -> bool:
        return os.access(self.kill_request, os.F_OK)

    def _damaged(self, error: Exception) -> DamagedRecord:
        return DamagedRecord(
            f"the record of job {self.id} cannot be read ({error})",
            f"its logs are in {self.path}; `mlsubmit clean` removes it",
        )
