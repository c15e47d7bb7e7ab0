"""A new supervisor for a cluster job whose first one has died. It runs as a process of its own.

It has only the record, so it finishes the attempt in hand and starts no other.
"""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

from mlsubmit.clusters.choose import cluster_for
from mlsubmit.host.files import (
    make_private,
)
from mlsubmit.host.workspace import Workspace
from mlsubmit.jobs import datafiles, signals
from mlsubmit.jobs.classify import ending_for
from mlsubmit.jobs.folder import JobFolder
from mlsubmit.jobs.receiver import Receiver
from mlsubmit.jobs.record import Ending
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.jobs.recover import LOST
from mlsubmit.jobs.remote import Application
from mlsubmit.jobs.streams import Streams
from mlsubmit.launch.workfolder import WorkFolder


class _Replay(Receiver):
    """Reads the stream from its start, but logs only what the first supervisor had not."""

    def __init__(self, recorder: Recorder, downloads: Path) -> None:
        super().__init__(recorder, downloads)
        self._repeated: int = recorder.record["cluster"].get("delivered", 0)

    def frames(self, chunk: bytes) -> None:
        old, new = chunk[: self._repeated], chunk[self._repeated :]
        super().frames(old)
        self._repeated -= len(old)
        super().frames(new)

    def log(self, chunk: bytes, *, shown: bool = False) -> None:
        if not self._repeated:
            super().log(chunk, shown=shown)

    def _on_out(self, payload: bytes) -> None:
        if not self._repeated:
            super()._on_out(payload)


def _see_through(recorder: Recorder, work: WorkFolder, on_asked: Callable[[], None]) -> Ending:
    handle = recorder.record["cluster"]
    cluster = cluster_for(handle["master"], handle["deploy_mode"])
    # No checkpoint for the link: a kill or a timeout that is due needs its answers too.
    with contextlib.closing(cluster.connect(handle, lambda: None)) as link:
        application = Application(link, recorder)
        application.is_submitted = True
        with application.ending():
            if handle["deploy_mode"] == "client":
                # The driver died with its launcher; all that is left is to free the cluster.
                return LOST
            application.poll(now=True)
            if application.status.state in ("PENDING", "RUNNING") or (
                application.status.state == "UNKNOWN" and application.status.reason
            ):
                on_asked()
            receiver = _Replay(recorder, make_private(work.outputs))
            application.follow(receiver)
            ending = application.conclude(receiver, None, None)
    if ending.returncode == 0:
        datafiles.deliver_outputs(recorder, work.outputs)
    return ending


def _main(folder: JobFolder, lock: int, asked: int) -> None:
    """The process that started us waits until `asked` is closed, here or by our exit."""
    signals.stop_on_signals()
    for descriptor in (lock, asked):
        os.set_inheritable(descriptor, False)
    recorder = Recorder(folder, folder.read(), lock, [], Streams())
    ending = LOST
    try:
        work = WorkFolder.of(f"{folder.id}-{os.getpid()}")
        with contextlib.closing(Workspace(work.path)):
            ending = _see_through(recorder, work, lambda: os.close(asked))
    except BaseException as error:
        ending = ending_for(error)
    finally:
        recorder.finish(ending)


if __name__ == "__main__":
    _main(JobFolder(Path(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3]))
