"""Hands a job to a supervisor in a session of its own, which outlives the terminal."""

import pickle
import sys
from collections.abc import Mapping

from mlsubmit.errors import MlsubmitError, SetupError
from mlsubmit.host import folders
from mlsubmit.host.processes import spawn_python
from mlsubmit.host.workspace import Workspace
from mlsubmit.jobs import signals
from mlsubmit.jobs.folder import JobFolder
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.jobs.streams import Streams
from mlsubmit.jobs.supervisor import supervise
from mlsubmit.launch.prepared import Prepared
from mlsubmit.options.plain import IN_MEMORY


def hand_over(
    job: Prepared, staged: Mapping[str, str], recorder: Recorder, is_lasting: bool
) -> None:
    """The child inherits the lock, so the job is never without a supervisor.

    The job travels through a pipe, since it may hold secrets.
    """
    if not is_lasting or recorder.lock is None or not recorder.folder.record.exists():
        raise SetupError(
            f"a detached job needs a record, and {folders.jobs_folder()} cannot be written",
            "free some space, or set MLSUBMIT_HOME to a writable folder",
        )
    light = job._replace(spec=job.spec._replace(inputs=dict.fromkeys(job.spec.inputs, IN_MEMORY)))
    child = spawn_python(__name__, stdin=-1, fds=(recorder.lock,))
    assert child.stdin
    with child.stdin:
        pickle.dump((light, staged, recorder.record, recorder.lock), child.stdin)


def _main() -> None:
    job, staged, record, lock = pickle.load(sys.stdin.buffer)
    signals.stop_on_signals()
    workspace = Workspace(job.work.path, adopt=True)
    recorder = Recorder(JobFolder(job.folder), record, lock, job.secrets.of(job.spec), Streams())
    try:
        supervise(job, staged, recorder, workspace, None)
    except MlsubmitError:
        sys.exit(1)
    finally:
        workspace.close()


if __name__ == "__main__":
    _main()
