"""From options to a job: `submit` and `plan`."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mlsubmit.api.dryrun import Plan, plan_of
from mlsubmit.api.job import Job
from mlsubmit.backends.base import Backend, Handle
from mlsubmit.backends.choose import backend_for
from mlsubmit.backends.pool import Pool
from mlsubmit.errors import UsageError
from mlsubmit.host import shapes
from mlsubmit.host.cancel import Cancel, handles_signals, signals_set
from mlsubmit.host.folders import working_folder
from mlsubmit.host.streams import Capture, Streams
from mlsubmit.host.workspace import Workspace
from mlsubmit.options.keywords import Options, StrPath
from mlsubmit.options.layers import Layer, keyword_layer, resolve
from mlsubmit.options.values import AUTO
from mlsubmit.planning.plan import LaunchPlan
from mlsubmit.planning.planner import build_plan, new_id
from mlsubmit.planning.profiles import JobSource, gather
from mlsubmit.run import rerun
from mlsubmit.run.record import Ending, State
from mlsubmit.run.recorder import Recorder
from mlsubmit.run.staging import Linked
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
    pool: Pool | None = None
    # For a detached job that belongs to this process all the same: a pipe that ends with it.
    lifeline: int | None = None
    # Kept outputs are loaded before the job's lock is given up, and so before `clean` may come.
    loads_outputs: bool = False

    @classmethod
    def of(
        cls,
        top: Layer,
        job: JobFiles = None,
        profile: str | None = None,
        below: Mapping[str, object] = {},
    ) -> "Submission":
        """`top` holds the flags or keywords, which win over job files, profiles and `below`."""
        defaults = [keyword_layer(below, top.base)] if below else []
        return cls.of_layers([*defaults, *gather(top, job, profile)], top.base)

    @classmethod
    def of_layers(
        cls, layers: Sequence[Layer], cwd: Path, job_id: str | None = None, pool: Pool | None = None
    ) -> "Submission":
        return cls.of_plan(build_plan(layers, cwd, job_id or new_id()), pool)

    @classmethod
    def of_plan(cls, bare: LaunchPlan, pool: Pool | None = None) -> "Submission":
        spec = bare.spec
        # A Python program ends at SIGTERM without a chance to kill what it waits for.
        is_awaited = spec.deploy_mode == "cluster" and not spec.detach and not handles_signals()
        if is_awaited and spec.orphan is None:
            bare = bare._replace(spec=spec._replace(orphan="kill"))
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

    def start(self, streams: Streams, cancel: Cancel) -> "Started":
        """Opens the record and stages the inputs. Raises for what keeps the job from starting."""
        with signals_set(cancel), contextlib.ExitStack() as cleanup:
            workspace = cleanup.enter_context(contextlib.closing(Workspace(self.plan.work)))
            recorder = cleanup.enter_context(contextlib.closing(Recorder.open(self.plan, streams)))
            supervisor = Supervisor(recorder, workspace, cancel, self.plan.policy.timeout)
            linked = dict[str, str]()
            cleanup.callback(supervisor.close)
            supervisor.conclude(lambda: linked.update(supervisor.stage(self.plan, self.backend)))
            return Started(self, supervisor, linked, cleanup.pop_all())

    def run(self, streams: Streams, cancel: Cancel | None = None) -> Job:
        """Raises for what keeps the job from starting. What befalls it later is in its record."""
        cancel = cancel or Cancel()
        with signals_set(cancel):
            return self.start(streams, cancel).finish()

    def run_for_caller(self, check: bool, on_output: Callable[[str], object] | None = None) -> Job:
        if on_output and self.plan.spec.detach:
            raise UsageError(
                "a job that nobody waits for has no on_output", "use job.logs(follow=True)"
            )
        job = self.run(Capture(on_output))
        return job if self.is_handed_over(job) else job.wait(check=check)

    def is_handed_over(self, job: Job) -> bool:
        """Right after `run`. A job that was to be detached may have been killed in staging."""
        return not job._known.state.is_final

    def supervise(self, supervisor: Supervisor, linked: Linked) -> Ending | None:
        plan, owner = self.plan, supervisor.owner
        owner.cancel.check()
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

        detach(plan, linked, supervisor.recorder, self.lifeline)
        owner.workspace.close(keep_folder=True)
        return None


class Started(NamedTuple):
    """A job that has its record and its inputs. Any thread may `finish` it, and one must."""

    submission: Submission
    supervisor: Supervisor
    linked: Linked
    cleanup: contextlib.ExitStack

    @property
    def cancel(self) -> Cancel:
        return self.supervisor.owner.cancel

    def job(self) -> Job:
        recorder, is_detached = self.supervisor.recorder, self.submission.plan.spec.detach
        return Job(recorder.folder, recorder.record, None if is_detached else recorder.streams)

    def finish(self) -> Job:
        spec, recorder = self.submission.plan.spec, self.supervisor.recorder
        with self.cleanup:
            if not recorder.record.state.is_final:
                self.supervisor.conclude(
                    lambda: self.submission.supervise(self.supervisor, self.linked)
                )
            job = self.job()
            has_succeeded = recorder.record.returncode == 0
            if not recorder.is_lasting or (self.submission.loads_outputs and has_succeeded):
                job._load_outputs()
            has_failed = recorder.record.returncode not in (None, 0)
            if has_failed and spec.debug and not spec.verbose:
                recorder.streams.err(recorder.log.tail(_TRACE_BYTES).encode(), Cancel())
        last = recorder.record.attempts[-1:]
        if spec.advise and last and last[0].state in (State.SUCCEEDED, State.FAILED):
            recorder.streams.err(f"{job.advise(conf=spec.conf).to_text()}\n".encode(), Cancel())
        return job


def submit(
    script: StrPath | None = None,
    *,
    check: bool = True,
    wait: bool = True,
    job: JobFiles = None,
    profile: str | None = None,
    on_output: Callable[[str], object] | None = None,
    **options: "Unpack[Options]",
) -> Job:
    """Runs a script and waits for it. `job` is a YAML job file; keywords win over it.

    `on_output` receives the script's text as it is printed.

    Raises `UsageError` or `SetupError` if the job cannot start, and `JobFailed` if it does not
    succeed, unless `check` is false. With `wait=False` it returns at once, and the job outlives
    this process.
    """
    top = keywords({"script": script, **options}, wait)
    return Submission.of(top, job, profile).run_for_caller(check, on_output)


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


def end_application(handle: str) -> None:
    """`handle` is what `Streams.submitting` was given. Raises unless its end is confirmed."""
    from mlsubmit.run import orphans

    orphans.end_application(shapes.from_json(Handle, json.loads(handle)))
