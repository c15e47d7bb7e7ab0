"""The Python interface: `submit`, `plan`, `get_job`, `list_jobs` and `Session`."""

import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from mlsubmit.capture import Capture
from mlsubmit.errors import UsageError
from mlsubmit.host import folders
from mlsubmit.host.workspace import Workspace
from mlsubmit.job import Job, run_prepared
from mlsubmit.jobs import store
from mlsubmit.jobs.folder import JobFolder
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.jobs.start import prepare_job
from mlsubmit.launch.pool import Pool
from mlsubmit.launch.prepared import Prepared
from mlsubmit.options.keywords import Options, StrPath
from mlsubmit.options.layers import keyword_layer
from mlsubmit.options.sources import JobSource, gather, working_folder
from mlsubmit.plans import Plan, plan_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

JobFiles = JobSource | Sequence[JobSource] | None


def submit(
    script: StrPath | None = None,
    *,
    check: bool = True,
    wait: bool = True,
    job: JobFiles = None,
    profile: str | None = None,
    **options: "Unpack[Options]",
) -> Job:
    """Runs a script and waits for it. `job` is a YAML job file; keywords win over it.

    Raises `UsageError` or `SetupError` if the job cannot start, and `JobFailed` if it does not
    succeed, unless `check` is false. With `wait=False` it returns at once, and the job outlives
    this process.
    """
    keywords = {"script": script, **options, **({} if wait else {"detach": True})}
    return run_prepared(_prepare(keywords, job, profile), check)


def plan(
    script: StrPath | None = None,
    *,
    job: JobFiles = None,
    profile: str | None = None,
    **options: "Unpack[Options]",
) -> Plan:
    """What `submit` would run, after the same checks. Starts no JVM."""
    prepared = _prepare({"script": script, **options}, job, profile)
    for warning in prepared.warnings:
        Capture().warn(warning)
    return plan_of(prepared)


def get_job(job_id: str) -> Job:
    """By id, by a prefix that only one id has, by name (its newest job), or "last"."""
    return Job(store.find(job_id))


def list_jobs(*, name: str | None = None, state: str | None = None) -> list[Job]:
    """Newest first."""
    found = store.select(store.summaries(Capture().warn), name, state)
    return [Job(JobFolder(folders.jobs_folder() / summary["id"])) for summary in found]


class Session:
    """A private warm JVM that ends with the `with` block, or with this process.

    Keywords given here are defaults for each `submit`. Jobs run one at a time, and the JVM is
    replaced when a job needs other JVM-wide settings.
    """

    def __init__(self, *, profile: str | None = None, **options: "Unpack[Options]") -> None:
        self._defaults = keyword_layer(options, working_folder())
        self._profile = profile
        self._turn = threading.Lock()
        self._running: Recorder | None = None
        self._is_closed = False
        workspace = Workspace(folders.temp_folder() / f"mlsubmit-session-{os.urandom(6).hex()}")
        self._pool = Pool(workspace.folder, 1, workspace)
        self._release = weakref.finalize(self, _release, self._pool, workspace, os.getpid())

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def submit(
        self,
        script: StrPath | None = None,
        *,
        check: bool = True,
        job: JobFiles = None,
        profile: str | None = None,
        **options: "Unpack[Options]",
    ) -> Job:
        """As `mlsubmit.submit`, but always waits. In cluster deploy mode each job runs cold."""
        own = {"script": script, **options, "warm": True, "warm_idle": 0, "detach": False}
        top = keyword_layer(own, working_folder())
        *below, _ = gather(top, job, profile or self._profile)
        prepared = prepare_job([*below, self._defaults, top], top.base)
        with self._turn:
            if self._is_closed:
                raise UsageError("this Session is closed", "open a new one")
            try:
                return run_prepared(prepared, check, self._pool, self._watch)
            finally:
                self._running = None

    def close(self) -> None:
        """Idempotent. From another thread, it kills the job that is running."""
        self._is_closed = True
        if running := self._running:
            running.cancelled = True
        with self._turn:
            self._release()

    def _watch(self, recorder: Recorder) -> None:
        self._running = recorder
        recorder.cancelled = self._is_closed


def _release(pool: Pool, workspace: Workspace, owner: int) -> None:
    # A forked child inherits this finaliser, but the JVM is still its parent's.
    if os.getpid() == owner:
        pool.slots[0].stop()
        workspace.close()


def _prepare(keywords: Mapping[str, object], job: JobFiles, profile: str | None) -> Prepared:
    top = keyword_layer(keywords, working_folder())
    return prepare_job(gather(top, job, profile), top.base)
