"""Ends an application that has no supervisor. As a program, it carries out `--orphan kill`."""

import contextlib
import os
import sys
import time
from pathlib import Path

from mlsubmit.backends.base import Handle, RunContext
from mlsubmit.backends.choose import backend_at
from mlsubmit.errors import MlsubmitError
from mlsubmit.host import locks
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.workspace import Workspace
from mlsubmit.planning.plan import work_folder
from mlsubmit.run.folder import JobFolder
from mlsubmit.run.record import State
from mlsubmit.run.recovery import recover

# A resource manager's failover can take minutes.
_PATIENCE_SECONDS, _PAUSE_SECONDS = 900, 1


def end_application(handle: Handle) -> None:
    """Kills an application. Raises unless the cluster manager confirms that it is over."""
    with contextlib.closing(Workspace(work_folder(os.urandom(6).hex()))) as workspace:
        context = RunContext(workspace, Cancel(), lambda message: None)
        with contextlib.closing(backend_at(handle.master).attach(handle, context)) as run:
            if not run.kill():
                message = f"the application with the tag {handle.tag} may still be running"
                raise MlsubmitError(message, "try again, or end it through the cluster manager")
            run.release()


def kill_again(folder: JobFolder) -> None:
    """Kills the application of a job that has ended without that being confirmed."""
    lock = locks.lock(folder.lock, Cancel())
    try:
        record = folder.read()
        if record.may_be_running and record.cluster:
            end_application(record.cluster)
            ended = "a later kill has ended the application"
            if record.state == State.LOST:
                record = record._replace(state=State.KILLED, cause="killed on request", hint=None)
            folder.write(record._replace(may_be_running=False, warnings=(*record.warnings, ended)))
    finally:
        locks.unlock(lock)


def _main(folder: JobFolder) -> None:
    """The launcher's reaper starts this. Recovery sees the option, and kills the job."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline and folder.record.exists():
        with contextlib.suppress(MlsubmitError):
            if recover(folder).record.state.is_final:
                kill_again(folder)
                return
        time.sleep(_PAUSE_SECONDS)


if __name__ == "__main__":
    _main(JobFolder(Path(sys.argv[1])))
