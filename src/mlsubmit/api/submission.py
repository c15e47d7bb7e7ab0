"""From options to a job: `submit` and `plan`."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mlsubmit.api.dryrun import Plan, plan_of
from mlsubmit.api.job import Job, get_job
from mlsubmit.backends.base import Handle
from mlsubmit.backends.choose import backend_for
from mlsubmit.backends.pool import Pool
from mlsubmit.errors import UsageError
from mlsubmit.host import schema
from mlsubmit.host.cancel import Cancel, signals_set
from mlsubmit.host.folders import working_folder
from mlsubmit.host.streams import Capture, Streams
from mlsubmit.host.workspace import Workspace
from mlsubmit.options.keywords import Options, StrPath
from mlsubmit.options.layers import Layer, keyword_layer, resolve
from mlsubmit.options.values import AUTO
from mlsubmit.planning.launch import Bindings
from mlsubmit.planning.plan import LaunchPlan, Repeat
from mlsubmit.planning.planner import build_plan, new_id
from mlsubmit.planning.profiles import JobSource, gather
from mlsubmit.run.record import ExitStatus, State
from mlsubmit.run.recorder import Recorder
from mlsubmit.run.rerun import check_complete, recorded_layer
from mlsubmit.run.staging import Linked
from mlsubmit.run.supervisor import Supervisor

if TYPE_CHECKING:
    from typing_extensions import Unpack

JobFiles = JobSource | Sequence[JobSource] | None
_TRACE_BYTES = 200_000


class Submission:
    """A job that has passed every check that needs no JVM, and has left no trace yet.

    It is what the command line, Airflow, models and studies start their jobs through.
    """

    def __init__(self, plan: LaunchPlan, pool: Pool | None = None) -> None:
        self._plan = plan
        self._backend = backend_for(plan.spec, pool)
        # A Session has one JVM, which the check behind `auto` would take from its jobs.
        self._may_check_warm = pool is None
        self._launch = self._backend.launch(plan, Bindings(plan.tag(1)))
        self.id, self.spec = plan.id, plan.spec
        # The script's bytes, and the texts that it sources, by the runtime's names for them.
        self.script = plan.script
        self.sources = {file.key: file.text for file in plan.files[1:]}

    @classmethod
    def of(
        cls,
        top: Layer,
        job: JobFiles = None,
        profile: str | None = None,
        below: Mapping[str, object] = {},
    ) -> "Submission":
        """Plans a job. The flags or keywords in `top` win over job files, profiles and `below`."""
        defaults = [keyword_layer(below, top.base)] if below else []
        return cls.of_layers([*defaults, *gather(top, job, profile)], top.base)

    @classmethod
    def of_layers(cls, layers: Sequence[Layer], cwd: Path) -> "Submission":
        return cls(build_plan(layers, cwd, new_id()))

    @classmethod
    def again(cls, job: Job, overrides: Layer) -> "Submission":
        """Plans a rerun. No profile is read again: the record holds what it gave."""
        record, job_id, warnings = job._known, new_id(), list[str]()
        layers = [recorded_layer(job._folder, record, job_id, warnings), overrides]
        check_complete(resolve(layers, {}).spec)
        cwd = Path(record.cwd) if Path(record.cwd).is_dir() else overrides.base
        repeats = Repeat(record.id, record.inputs, tuple(warnings), record.seed)
        return cls(build_plan(layers, cwd, job_id, repeats))

    def dry_run(self, streams: Streams) -> Plan:
        for warning in self._launch.warnings:
            streams.warn(warning)
        return plan_of(self._launch, self._backend.name)

    def start(self, streams: Streams, cancel: Cancel) -> "Started":
        """Opens the record and stages the inputs. Raises for what keeps the job from starting."""
        plan, linked = self._plan, dict[str, str]()

        def stage() -> None:
            for warning in self._launch.warnings:
                recorder.warn(warning)
            linked.update(supervisor.stage(plan, self._backend))

        with signals_set(cancel), contextlib.ExitStack() as cleanup:
            workspace = cleanup.enter_context(contextlib.closing(Workspace(plan.work)))
            recorder = Recorder.open(self._launch, streams)
            cleanup.callback(recorder.close)
            supervisor = Supervisor(recorder, workspace, cancel, plan.policy.timeout)
            cleanup.callback(supervisor.close)
            supervisor.conclude(stage)
            return Started(self, supervisor, linked, cleanup.pop_all())

    def run(
        self,
        streams: Streams,
        cancel: Cancel | None = None,
        *,
        lifeline: int | None = None,
        load_outputs: bool = False,
    ) -> Job:
        """Raises for what keeps the job from starting. What befalls it later is in its record.

        A detached job ends when the pipe `lifeline` does. With `load_outputs`, kept outputs are
        loaded before the job's lock is given up, and so before `clean` may remove them.
        """
        cancel = cancel or Cancel()
        with signals_set(cancel):
            return self.start(streams, cancel).finish(lifeline, load_outputs)

    def run_for_caller(self, check: bool, on_output: Callable[[str], object] | None = None) -> Job:
        if on_output and self.spec.detach:
            raise UsageError(
                "a job that nobody waits for has no on_output", "use job.logs(follow=True)"
            )
        job = self.run(Capture(on_output))
        return job if self.is_handed_over(job) else job.wait(check=check)

    def is_handed_over(self, job: Job) -> bool:
        """Whether the job that `run` has just returned runs on detached."""
        return not job._known.state.is_final

    def _supervise(
        self, supervisor: Supervisor, linked: Linked, lifeline: int | None
    ) -> ExitStatus | None:
        plan, recorder, context = self._plan, supervisor.recorder, supervisor.context
        context.cancel.check()
        if plan.spec.driver_memory == AUTO:
            from mlsubmit.run.autosizing import size

            if ending := size(plan, self._backend, recorder, context, self._may_check_warm):
                return ending
        if not plan.spec.detach:
            context.cancel.watch(recorder.streams.reader_gone)
            return supervisor.run(plan, self._backend, linked)
        from mlsubmit.run.background import detach

        detach(plan, linked, recorder, lifeline)
        context.workspace.close(keep_folder=True)
        return None


class Started(NamedTuple):
    """A job that has its record and its inputs. Any thread may `finish` it, and one must."""

    submission: Submission
    supervisor: Supervisor
    linked: Linked
    cleanup: contextlib.ExitStack

    @property
    def cancel(self) -> Cancel:
        return self.supervisor.context.cancel

    def job(self) -> Job:
        recorder, is_detached = self.supervisor.recorder, self.submission.spec.detach
        return Job(recorder.folder, recorder.record, None if is_detached else recorder.streams)

    def finish(self, lifeline: int | None = None, load_outputs: bool = False) -> Job:
        spec, recorder = self.submission.spec, self.supervisor.recorder
        with self.cleanup:
            if not recorder.record.state.is_final:
                self.supervisor.conclude(
                    lambda: self.submission._supervise(self.supervisor, self.linked, lifeline)
                )
            job = self.job()
            has_succeeded = recorder.record.returncode == 0
            if not recorder.is_lasting or (load_outputs and has_succeeded):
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


def rerun(job: Job | str, *, check: bool = True, wait: bool = True, **overrides: Any) -> Job:
    """Runs a job, or the one with that id or name, again with its options under any given here."""
    earlier = get_job(job) if isinstance(job, str) else job
    return Submission.again(earlier, keywords(overrides, wait)).run_for_caller(check)


def layers_of(top: Layer, job: JobFiles, profile: str | None) -> list[Layer]:
    """All layers of options, lowest first, for a client that adds its own."""
    return gather(top, job, profile)


def keywords(options: Mapping[str, object], wait: bool = True) -> Layer:
    return keyword_layer({**options, **({} if wait else {"detach": True})}, working_folder())


def end_application(handle: str) -> None:
    """Ends the application that `Streams.submitting` named. Raises unless confirmed."""
    from mlsubmit.run import orphans

    orphans.end_application(schema.from_json(Handle, json.loads(handle)))
