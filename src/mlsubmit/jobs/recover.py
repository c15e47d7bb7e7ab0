"""What becomes of a job whose supervisor has died."""

import os
import shutil
from pathlib import Path

from mlsubmit.jobs.folder import JobFolder
from mlsubmit.jobs.record import Ending, Record, State
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.jobs.streams import Streams

LOST = Ending(
    State.LOST, 1, "its launcher died before it had ended", "`mlsubmit rerun` runs it again"
)


def current_record(folder: JobFolder) -> Record:
    """The record as it truly stands: never RUNNING when nobody is looking after the job."""
    record = folder.read()
    if State(record["state"]).is_final or folder.is_supervised():
        return record
    try:
        lock = folder.supervise()
    except OSError:
        return {
            **record,
            "state": State.LOST.value,
            "returncode": LOST.returncode,
            "cause": LOST.cause,
        }
    if lock is None:
        return folder.read()
    # The supervisor may have finished between our first look and the lock.
    record = folder.read()
    if State(record["state"]).is_final:
        os.close(lock)
        return record
    recorder = Recorder(folder, record, lock, [], Streams())
    try:
        _take_over(recorder)
    finally:
        recorder.let_go()
    return recorder.record


def _take_over(recorder: Recorder) -> None:
    work = Path(recorder.record["work"])
    if work.name == f"mlsubmit-{recorder.folder.id}":
        shutil.rmtree(work, ignore_errors=True)
    recorder.finish(LOST)
