"""What becomes of a job whose supervisor has died."""

import os
import shutil
from pathlib import Path

from mlsubmit.host import locks
from mlsubmit.jobs.folder import JobFolder
from mlsubmit.jobs.record import Ending, Record, State
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.jobs.streams import Streams
from mlsubmit.launch.workfolder import WorkFolder

_ASKING_SECONDS = 60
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
        locks.unlock(lock)
        return record
    recorder = Recorder(folder, record, lock, [], Streams())
    try:
        _take_over(recorder)
    finally:
        recorder.let_go()
    return recorder.record


def _take_over(recorder: Recorder) -> None:
    record = recorder.record
    work = Path(record["work"])
    if work.name == WorkFolder.of(recorder.folder.id).path.name:
        shutil.rmtree(work, ignore_errors=True)
    # A warm JVM's application is not this job's to end, and between attempts there is none.
    if record["cluster"] and not record["options"].get("warm") and not recorder.attempt["ended"]:
        _start_successor(recorder)
    else:
        recorder.finish(LOST)


def _start_successor(recorder: Recorder) -> None:
    """Hands the lock to a new supervisor, and waits until that has asked the cluster manager."""
    import select

    from mlsubmit.host.processes import spawn_python

    assert recorder.lock is not None
    reader, writer = os.pipe()
    with os.fdopen(reader) as asked:
        try:
            descriptors = (recorder.lock, writer)
            words = (str(recorder.folder.path), *map(str, descriptors))
            successor = spawn_python("mlsubmit.jobs.reattach", *words, stdin=-1, fds=descriptors)
        finally:
            os.close(writer)
        assert successor.stdin
        successor.stdin.close()
        select.select([asked], [], [], _ASKING_SECONDS)
    recorder.record = recorder.folder.read()
