"""What becomes of a job whose supervisor has died. A final state is stored only on evidence."""

import contextlib
import json
import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host import descriptors, locks, processes
from mlsubmit.host.files import open_private
from mlsubmit.host.streams import Streams
from mlsubmit.run.folder import JobFolder
from mlsubmit.run.record import LOST, ORPHANED, SUCCESS, Record, State
from mlsubmit.run.recorder import Recorder

_ASKING_SECONDS = 60


class Recovered(NamedTuple):
    record: Record
    # Why the job's true state could not be found out. The record is then as it was.
    fault: SetupError | None = None


def recover(folder: JobFolder) -> Recovered:
    """Settles a job that nobody is looking after, or finds it a new supervisor."""
    record = folder.read()
    if record.state.is_final or folder.is_supervised():
        return Recovered(record)
    if record.host != os.uname().nodename:
        # Not every shared file system shares its locks, and the record's paths are that host's.
        reason = f"it was started on {record.host}"
        return _unsettled(record, reason, "ask there", transient=True)
    try:
        lock = folder.supervise()
    except OSError as error:
        if record.cluster:
            return _unsettled(record, f"{folder.path}: {error.strerror}", "make that writable")
        return Recovered(record._replace(state=LOST.state, returncode=1, cause=LOST.cause))
    if lock is None:
        return Recovered(folder.read())
    try:
        # The supervisor may have finished between our first look and the lock.
        record = folder.read()
        if record.state.is_final:
            return Recovered(record)
        if Path(record.work).name == f"mlsubmit-{folder.id}":
            shutil.rmtree(record.work, ignore_errors=True)
        last = record.attempts[-1] if record.attempts else None
        if not (record.cluster and last and not last.ended):
            # A cluster attempt's success is stored only after delivery.
            is_delivered = record.cluster and last and last.state == State.SUCCEEDED
            with contextlib.closing(Recorder(folder, record, None, [], Streams())) as recorder:
                is_killed = record.options.get("orphan") == "kill"
                recorder.finish(SUCCESS if is_delivered else ORPHANED if is_killed else LOST)
            return Recovered(recorder.record)
        reader, writer = descriptors.pipe()
        spawn_supervisor("succeed", folder, lock, writer)
    finally:
        locks.unlock(lock)
    return _answer_of_successor(folder, reader)


def spawn_supervisor(role: str, folder: JobFolder, lock: int, pipe: int, *kept: int) -> None:
    """Starts a process of `background`, and closes our copy of its end of the pipe."""
    try:
        with open(folder.supervisor_log, "ab", opener=open_private) as log:
            words = role, str(folder.path), str(lock), str(pipe)
            processes.spawn_python(
                f"{__package__}.background", *words, stderr=log, fds=(lock, pipe, *kept)
            )
    finally:
        descriptors.close(pipe)


def _answer_of_successor(folder: JobFolder, pipe: int) -> Recovered:
    said, deadline = b"", time.monotonic() + _ASKING_SECONDS
    try:
        while descriptors.readable([pipe], max(0, deadline - time.monotonic())):
            if not (chunk := os.read(pipe, descriptors.CHUNK_BYTES)):
                break
            said += chunk
    finally:
        descriptors.close(pipe)
    is_supervised, record = folder.is_supervised(), folder.read()
    if record.state.is_final or (is_supervised and not said):
        return Recovered(record)
    if said:
        return _unsettled(record, *json.loads(said))
    return _unsettled(record, "its new supervisor failed", f"see {folder.supervisor_log}")


def _unsettled(record: Record, reason: str, hint: str | None, transient: bool = False) -> Recovered:
    fault = SetupError(f"job {record.id} was {record.state} when last seen: {reason}", hint)
    fault.transient = transient
    return Recovered(record, fault)
