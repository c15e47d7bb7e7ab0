"""A job from its first record to its last: attempt, retry, deliver."""

from collections.abc import Mapping

from mlsubmit.errors import MlsubmitError, SetupError
from mlsubmit.host.workspace import Workspace
from mlsubmit.jobs import datafiles
from mlsubmit.jobs.attempt import Attempt
from mlsubmit.jobs.classify import ending_for
from mlsubmit.jobs.devices import Devices
from mlsubmit.jobs.record import Ending, State, Stopped
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.launch.pool import Pool
from mlsubmit.launch.prepared import Prepared

_LONGEST_PAUSE = 300


def supervise(
    job: Prepared,
    staged: Mapping[str, str],
    recorder: Recorder,
    workspace: Workspace,
    pool: Pool | None,
) -> None:
    """Ends with a final record whatever happens.

    KeyboardInterrupt, and a `SetupError` that kept the job from starting, are raised after that.
    """
    ending = Ending(State.FAILED, 1, "the launcher failed")
    has_run = False
    try:
        ending = _attempts(job, staged, recorder, workspace, pool)
        has_run = True
        if ending.returncode == 0:
            datafiles.deliver_outputs(recorder, job.work.outputs)
    except BaseException as error:
        ending = ending_for(error)
        if not isinstance(error, Stopped | MlsubmitError | OSError):
            raise
        if isinstance(error, MlsubmitError) and not has_run:
            raise
    finally:
        recorder.finish(ending)


def _attempts(
    job: Prepared,
    staged: Mapping[str, str],
    recorder: Recorder,
    workspace: Workspace,
    pool: Pool | None,
) -> Ending:
    devices = Devices(job, recorder)
    pool = (pool or Pool.shared()) if job.spec.warm else None
    retry = 0
    while True:
        try:
            ending = Attempt(job, staged, recorder, workspace, devices).run(pool)
        except SetupError as error:
            if not error.transient or retry == job.spec.retries:
                raise
            ending = ending_for(error)._replace(transient=True)
        recorder.end_attempt(ending)
        if not ending.transient or retry == job.spec.retries:
            return ending
        pause = min(
            job.spec.retry_delay * 2 ** min(retry, 30), max(_LONGEST_PAUSE, job.spec.retry_delay)
        )
        retry += 1
        recorder.warn(f"attempt {retry} failed: {ending.cause}; trying again in {pause:g} s")
        recorder.update(state=State.QUEUED.value, app_id=None, tracking_url=None)
        recorder.pause(pause)
