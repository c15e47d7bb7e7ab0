"""From options to a job: `submit`, `plan` and `Session`."""

import contextlib
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mlsubmit.api.dryrun import Plan, plan_of
from mlsubmit.api.job import Job
from mlsubmit.backends.base import Backend
from mlsubmit.backends.choose import backend_for
from mlsubmit.backends.pool import Pool
from mlsubmit.errors import UsageError
from mlsubmit.host.cancel import Cancel, killed_on_request, signals_set
from mlsubmit.host.folders import temp_folder, working_folder
from mlsubmit.host.streams import Capture, Streams
from mlsubmit.host.workspace import Workspace
from mlsubmit.options.keywords import Options, StrPath
from mlsubmit.options.layers import Layer, keyword_layer, resolve
from mlsubmit.options.values import AUTO
from mlsubmit.planning.plan import LaunchPlan
from mlsubmit.planning.planner import build_plan, new_id
from mlsubmit.planning.profiles import JobSource, gather
from mlsubmit.run import rerun
from mlsubmit.run.folder import JobFolder
from mlsubmit.run.record import Ending, State
from mlsubmit.run.recorder import Recorder
from mlsubmit.run.supervisor import Supervisor

if TYPE_CHECKING:
    from typing_extensions import Unpack

JobFiles = JobSource | Sequence[JobSource] | None
_TRACE_BYTES = 200_000


class Submission(NamedTuple):
    """A job that has passed every check that needs no JVM."""

    plan: LaunchPlan
    backend: Backend
    # The plan before the back end has adapted it, and the warm JVMs to use, for `auto`.
    bare: LaunchPlan
    pool: Pool | None

    @classmethod
    def of(cls, top: Layer, job: JobFiles = None, profile: str | None = None) -> "Submission":
        """`top` holds the flags or keywords, which win over job files and profiles."""
        return cls.of_layers(gather(top, job, profile), top.base)

    @classmethod
    def of_layers(
        cls, layers: Sequence[Layer], cwd: Path, job_id: str | None = None, pool: Pool | None = None
    ) -> "Submission":
        return cls.of_plan(build_plan(layers, cwd, job_id or new_id()), pool)

    @classmethod
    def of_plan(cls, bare: LaunchPlan, pool: Pool | None = None) -> "Submission":
        backend = backend_for(bare.spec, pool)
        return cls(backend.adapt(bare), backend, bare, pool)

    @classmethod
    def again(cls, job: Job, overrides: Layer) -> "Submission":
        """No profile is read again: the record holds what the first run's profile gave."""
        record, job_id, warnings = job._known, new_id(), list[str]()
        layers = [rerun.recorded_layer(job._folder, record, job_id, warnings), overrides]
        rerun.check_complete(resolve(layers, {}).spec)
        cwd = Path(record.cwd)
        bare = build_plan(layers, cwd if cwd.is_dir() else overrides.base, job_id)
        bare = bare._replace(repeats=record.id, earlier_inputs=record.inputs)
        return cls.of_plan(bare._replace(warnings=(*bare.warnings, *warnings)))

    def dry_run(self, streams: Streams) -> Plan:
        for warning in self.plan.warnings:
            streams.warn(warning)
        return plan_of(self.plan, self.backend.name)

    def run(self, streams: Streams, cancel: Cancel | None = None) -> Job:
        """Raises for what keeps the job from starting. What befalls it later is in its record."""
        spec, cancel = self.plan.spec, cancel or Cancel()
        with signals_set(cancel), contextlib.ExitStack() as cleanup:
            workspace = cleanup.enter_context(contextlib.closing(Workspace(self.plan.work)))
            recorder = cleanup.enter_context(contextlib.closing(Recorder.open(self.plan, streams)))
            supervisor = Supervisor(recorder, workspace, cancel)
            supervisor.conclude(lambda: self._supervise(supervisor))
            job = Job(
                JobFolder(self.plan.folder), recorder.record, None if spec.detach else streams
            )
            if not recorder.is_lasting:
                job._load_outputs()
            has_failed = recorder.record.returncode not in (None, 0)
            if has_failed and spec.debug and not spec.verbose:
                streams.err(recorder.log.tail(_TRACE_BYTES).encode(), Cancel())
        last = recorder.record.attempts[-1:]
        if spec.advise and last and last[0].state in (State.SUCCEEDED, State.FAILED):
            streams.err(f"{job.advise(conf=spec.conf).to_text()}\n".encode(), Cancel())
        return job

    def run_for_caller(self, check: bool, cancel: Cancel | None = None) -> Job:
        job = self.run(Capture(), cancel)
        return job if self.is_handed_over(job) else job.wait(check=check)

    def is_handed_over(self, job: Job) -> bool:
        """Right after `run`. A job that was to be detached may have been killed in staging."""
        return not job._known.state.is_final

    def _supervise(self, supervisor: Supervisor) -> Ending | None:
        plan, linked, owner = self.plan, supervisor.stage(self.plan), supervisor.owner
        if plan.spec.driver_memory == AUTO:
            from mlsubmit.run.autosizing import size

            sized = size(self.bare, self.backend, supervisor.recorder, owner, self.pool)
            if isinstance(sized, Ending):
                return sized
            plan = self.backend.adapt(sized)
        if not plan.spec.detach:
            owner.cancel.watch(supervisor.recorder.streams.reader_gone)
            return supervisor.run(plan, self.backend, linked)
        from mlsubmit.run.background import detach

        detach(plan, linked, supervisor.recorder)
        owner.workspace.close(keep_folder=True)
        return None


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
    top = keywords({"script": script, **options}, wait)
    return Submission.of(top, job, profile).run_for_caller(check)


def plan(
    script: StrPath | None = None,
    *,
    job: JobFiles = None,
    profile: str | None = None,
    **options: "Unpack[Options]",
) -> Plan:
    """What `submit` would run, after the same checks. Starts no JVM."""
    return Submission.of(keywords({"script": script, **options}), job, profile).dry_run(Capture())


def layers_of(top: Layer, job: JobFiles, profile: str | None) -> list[Layer]:
    """With the profile's and the job files', for a client that adds its own."""
    return gather(top, job, profile)


def keywords(options: Mapping[str, object], wait: bool = True) -> Layer:
    return keyword_layer({**options, **({} if wait else {"detach": True})}, working_folder())


class Session:
    """A private warm JVM that ends with the `with` block, or with this process.

    Keywords given here are defaults for each `submit`. Jobs run one at a time, and the JVM is
    replaced when a job needs other JVM-wide settings.
    """

    def __init__(self, *, profile: str | None = None, **options: "Unpack[Options]") -> None:
        self._defaults = keywords(options)
        self._profile = profile
        self._turn = threading.Lock()
        self._running = Cancel()
        self._is_closed = False
        workspace = Workspace(temp_folder() / f"mlsubmit-session-{os.urandom(6).hex()}")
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
        top = keywords({"script": script, **options, "warm": True, "warm_idle": 0, "detach": False})
        *below, _ = gather(top, job, profile or self._profile)
        layers = [*below, self._defaults, top]
        submission = Submission.of_layers(layers, top.base, pool=self._pool)
        with self._turn:
            self._running = Cancel()
            if self._is_closed:
                raise UsageError("this Session is closed", "open a new one")
            return submission.run_for_caller(check, self._running)

    def close(self) -> None:
        """Idempotent. From another thread, it kills the job that is running."""
        self._is_closed = True
        self._running.set(killed_on_request())
        with self._turn:
            self._release()


def _release(pool: Pool, workspace: Workspace, owner: int) -> None:
    # A forked child inherits this finaliser, but the JVM is still its parent's.
    if os.getpid() == owner:
        pool.slots[0].stop()
        workspace.close()
