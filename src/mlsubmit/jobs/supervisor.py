"""A job from its first record to its last: stage, attempt, retry, deliver."""

import contextlib
import os
import signal
from collections.abc import Mapping

from mlsubmit import __version__, home
from mlsubmit.config.plain import to_json
from mlsubmit.errors import MlsubmitError, SetupError
from mlsubmit.jobs import datafiles
from mlsubmit.jobs.attempt import Attempt
from mlsubmit.jobs.devices import Devices
from mlsubmit.jobs.folder import JobFolder
from mlsubmit.jobs.receiver import keep_script
from mlsubmit.jobs.record import FORMAT_VERSION, Ending, Record, State, Stopped, now
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.jobs.streams import Streams
from mlsubmit.launch import evidence
from mlsubmit.launch.pool import Pool
from mlsubmit.launch.prepared import Prepared
from mlsubmit.launch.processes import Workspace

_LONGEST_PAUSE = 300


def open_record(job: Prepared, streams: Streams) -> Recorder:
    """The job becomes visible, as QUEUED, only after its supervisor's lock is taken."""
    folder, lock = JobFolder(job.folder), None
    with contextlib.suppress(OSError):
        home.make_private(folder.path)
        lock = folder.supervise()
        home.make_private(folder.data)
        if evidence.event_log_dir(job) == evidence.own_event_folder(job):
            home.make_private(folder.path / "events")
    recorder = Recorder(folder, _first_record(job), lock, job.secrets.of(job.spec), streams)
    if job.script.content is not None:
        keep_script(recorder, job.script.content)
    for warning in job.warnings:
        recorder.warn(warning)
    recorder.update()
    return recorder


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
            datafiles.deliver_outputs(recorder, job.work / "outputs")
    except BaseException as error:
        ending = ending_for(error)
        if not isinstance(error, Stopped | MlsubmitError | OSError):
            raise
        if isinstance(error, MlsubmitError) and not has_run:
            raise
    finally:
        recorder.finish(ending)


def ending_for(error: BaseException) -> Ending:
    if isinstance(error, Stopped):
        return error.ending
    if isinstance(error, KeyboardInterrupt):
        return Ending(State.KILLED, 128 + signal.SIGINT, "interrupted")
    if isinstance(error, BrokenPipeError):
        return Ending(State.KILLED, 128 + signal.SIGPIPE, "stdout was closed")
    if isinstance(error, MlsubmitError):
        return Ending(State.FAILED, error.exit_code, error.message, error.hint)
    if isinstance(error, OSError):
        cause = ": ".join(str(part) for part in (error.filename, error.strerror) if part)
        return Ending(
            State.FAILED, 1, cause or str(error), "check free space and permissions there"
        )
    return Ending(State.FAILED, 1, f"the launcher failed: {error!r}")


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


def _first_record(job: Prepared) -> Record:
    spec, moment = job.spec, now()
    texts = {**spec.conf, **spec.env, **spec.set, **{k: v.text for k, v in spec.nvargs.items()}}
    return {
        "format": FORMAT_VERSION,
        "id": job.id,
        "name": spec.name,
        "state": State.QUEUED.value,
        **dict.fromkeys(("returncode", "cause", "hint", "location", "app_id", "tracking_url")),
        "created": moment,
        "started": moment,
        "ended": None,
        "attempts": [],
        "script": {"location": job.script.location, "sha256": None},
        "options": to_json(spec, job.secrets),
        # Lets `rerun` read a secret from the environment again.
        "secret_sources": {
            key: job.secrets.templates[text]
            for key, text in texts.items()
            if job.secrets.hides(key, text)
            and _is_one_variable(job.secrets.templates.get(text, ""))
        },
        "links": dict(spec.links),
        "versions": {"mlsubmit": __version__, **job.installation.versions()},
        "host": os.uname().nodename,
        "cwd": str(job.cwd),
        "work": str(job.work),
        "cluster": None,
        "event_log_dir": evidence.event_log_dir(job),
        "stats": {},
        "outputs": {},
        "warnings": [],
    }


def _is_one_variable(template: str) -> bool:
    """Any other text in a template could itself be part of the secret."""
    return template.startswith("${env:") and template.index("}") == len(template) - 1
