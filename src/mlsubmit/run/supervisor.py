"""The one loop for attached, detached and reattached jobs, and for checks."""

import contextlib
import json
import shutil
import time
from collections.abc import Callable, Sequence
from typing import Any

from mlsubmit.backends.base import Backend, Run, RunContext
from mlsubmit.backends.events import AppState, Event, Outcome
from mlsubmit.errors import MlsubmitError, SetupError, UsageError, log
from mlsubmit.host import schema
from mlsubmit.host.cancel import Cancel, Cancelled, killed_on_request
from mlsubmit.host.files import make_private
from mlsubmit.host.workspace import Workspace
from mlsubmit.options.values import AUTO, timestamp
from mlsubmit.options.wording import USAGE_PREFIX
from mlsubmit.planning.launch import Bindings
from mlsubmit.planning.plan import OUTPUTS, SCRATCH, LaunchPlan
from mlsubmit.run import delivery, drafts, staging
from mlsubmit.run.classify import classify, ending_for
from mlsubmit.run.observer import Observer
from mlsubmit.run.record import ExitStatus, State
from mlsubmit.run.recorder import Recorder
from mlsubmit.run.staging import Linked, Staging

_LONGEST_PAUSE = 300
_KILL_AGAIN = "`mlsubmit kill` tries again"


class Supervisor:
    def __init__(
        self, recorder: Recorder, workspace: Workspace, cancel: Cancel, timeout: float | None
    ) -> None:
        """The `timeout` counts from the job's submission, whoever supervises it by now."""
        self.recorder = recorder
        self.context = RunContext(workspace, cancel, recorder.warn)
        self._observer = Observer(recorder, cancel)
        self._failed_gpus: tuple[str, ...] = ()
        # Whether it is certain that nothing of the last attempt is running.
        self._is_over = True
        # The first attempt, from before staging until it is followed.
        self._early: Run | None = None
        self._inputs: Staging | None = None
        cancel.watch(lambda: killed_on_request() if recorder.folder.wants_kill() else None)
        if recorder.record.options.get("orphan") == "kill":
            workspace.run_after_death(f"{__package__}.orphans", str(recorder.folder.path))
        cancel.time_out(timeout, time.time() - timestamp(recorder.record.started))

    def conclude(self, work: Callable[[], ExitStatus | None]) -> None:
        """Stores how `work` ends, whatever happens. None leaves the job to another supervisor.

        After that it raises KeyboardInterrupt, and any error that kept the script from running.
        """
        ending: ExitStatus | None = None
        try:
            ending = work()
        except BaseException as error:
            ending = ending_for(error)
            if not isinstance(error, Cancelled | MlsubmitError | OSError):
                if (trace := self.recorder.folder.supervisor_log).exists():
                    ending = ending._replace(hint=f"its traceback is in {trace}")
                raise
            if isinstance(error, MlsubmitError) and not self._has_reached_script():
                raise
        finally:
            if ending and ending.state == State.KILLED and self.recorder.record.may_be_running:
                cause = f"{ending.cause}, but the cluster has not confirmed that"
                ending = ending._replace(state=State.LOST, cause=cause, hint=_KILL_AGAIN)
            if final := ending:
                _to_the_end(lambda: self.recorder.finish(final))

    @property
    def outcome(self) -> Outcome | None:
        """What the last attempt's driver has told."""
        return self._observer.outcome

    def _has_reached_script(self) -> bool:
        return self.outcome is not None and self.outcome.stage != "inputs"

    def close(self) -> None:
        """Ends a JVM that was started for inputs that never came."""
        if run := self._early:
            self._early = None
            with contextlib.closing(run):
                _to_the_end(run.kill)

    def stage(self, plan: LaunchPlan, backend: Backend) -> Linked:
        """Returns the input files that the script will read in place."""
        recorder, inputs = self.recorder, self._staging(plan)
        recorder.update()
        delivery.check_targets(plan.outputs, recorder.streams)
        if plan.is_check:
            from mlsubmit.run.known_shapes import stage_shapes

            stage_shapes(plan, inputs, recorder)
            return {}
        if _can_start_early(plan) and staging.is_slow(plan):
            self._early = self._start(plan, backend, 1, inputs)
            self._early.start_early()
        linked = inputs.local_inputs()
        self.context.cancel.check()
        return linked

    def _staging(self, plan: LaunchPlan) -> Staging:
        self._inputs = self._inputs or Staging(plan, self.recorder, self.context.cancel)
        return self._inputs

    def _start(self, plan: LaunchPlan, backend: Backend, attempt: int, inputs: Staging) -> Run:
        bindings = Bindings(
            tag=plan.tag(attempt),
            sizing=self.recorder.record.sizing,
            stale_drafts=drafts.begin(plan, attempt),
            failed_gpus=self._failed_gpus,
        )
        return backend.start(plan, bindings, self.context, inputs.infer_schemas)

    def run(self, plan: LaunchPlan, backend: Backend, linked: Linked) -> ExitStatus:
        recorder, policy, attempt = self.recorder, plan.policy, 0
        inputs = self._staging(plan)
        while True:
            attempt += 1
            is_last = attempt > policy.retries
            for name in (OUTPUTS, SCRATCH):
                shutil.rmtree(plan.work / name, ignore_errors=True)
            recorder.begin_attempt()
            log("job %s: attempt %d on %s", plan.id, attempt, backend.name)
            try:
                run = self._early or self._start(plan, backend, attempt, inputs)
                self._early = None
                ending = self._attempt(run, plan, linked)
            except SetupError as error:
                if is_last or not (error.transient and self._is_over):
                    raise
                ending = ending_for(error)
            # Two copies of a job must never run at once.
            if is_last or not (ending.transient and self._is_over):
                return ending
            recorder.end_attempt(ending)
            doubled = policy.retry_delay * 2 ** min(attempt - 1, 30)
            pause = min(doubled, max(_LONGEST_PAUSE, policy.retry_delay))
            recorder.warn(f"attempt {attempt} failed: {ending.cause}; trying again in {pause:g} s")
            recorder.update(state=State.QUEUED, app_id=None, tracking_url=None, cluster=None)
            self.context.cancel.sleep(pause)

    def take_over(self, run: Run, on_running: Callable[[], None]) -> ExitStatus:
        """With only the record to go by, it finishes the attempt in hand and starts no other."""
        return self._attempt(run, None, {}, on_running)

    def _attempt(
        self,
        run: Run,
        plan: LaunchPlan | None,
        linked: Linked,
        on_running: Callable[[], None] = lambda: None,
    ) -> ExitStatus:
        recorder, workspace = self.recorder, self.context.workspace
        self._observer, self._is_over = Observer(recorder, self.context.cancel), False
        try:
            written = make_private(workspace.folder / OUTPUTS)
            ending = self._follow(run, plan, on_running)
            outcome = self.outcome
            # A driver that has come to its end has removed its drafts, and earlier attempts'.
            if outcome and (outcome.ok or len(recorder.record.attempts) == 1):
                drafts.forget(recorder.folder)
            staging.check_unchanged(linked)
            # A remote input is refused as a local one is, though only the driver could see it.
            refusals = {error.exit_code: error for error in (UsageError, SetupError)}
            is_refused = plan and outcome and not self._has_reached_script()
            if is_refused and ending.returncode in refusals:
                refusal = refusals[ending.returncode](str(ending.cause), ending.hint)
                if isinstance(refusal, SetupError):
                    refusal.transient = ending.transient
                raise refusal
            if ending.returncode != 0 or (plan and plan.is_check):
                return ending
            delivery.check_node_files(outcome.node_files if outcome else ())
            outputs = delivery.local_outputs(recorder.record)
            if outputs:
                run.collect(written)
            recorder.end_attempt(ending)
            delivery.deliver(outputs, recorder, workspace, self.context.cancel)
            if run.handle:
                # Once the cluster's files are gone, only this tells recovery that all went well.
                recorder.update()
            return ending
        finally:
            with contextlib.closing(run):
                if self._is_over:
                    _to_the_end(run.release)

    def _follow(
        self, run: Run, plan: LaunchPlan | None, on_running: Callable[[], None]
    ) -> ExitStatus:
        """When this returns or raises, nothing of the attempt is running, or a warning says so."""
        observer = self._observer
        try:
            self._store_handle(run)
            with contextlib.closing(run.events()) as events:
                for event in events:
                    self._fold(run, event)
                    if isinstance(event, AppState) and event.state in ("PENDING", "RUNNING"):
                        on_running()
            ending, taints_jvm = self._classify(plan)
        except BaseException as error:
            # That a successor cannot ask is no reason to end another's application.
            if plan or not isinstance(error, SetupError):
                _to_the_end(lambda: self._kill(run))
            raise
        self._is_over = observer.exited.is_over
        if not self._is_over or ending.transient or taints_jvm:
            _to_the_end(lambda: self._kill(run))
        return ending

    def _fold(self, run: Run, event: Event) -> None:
        self._observer.fold(event)
        self._store_handle(run)

    def _store_handle(self, run: Run) -> None:
        handle, stored = run.handle, self.recorder.record.cluster
        if handle != stored:
            self.recorder.update(cluster=handle)
        if handle and not stored:
            self.recorder.streams.submitting(json.dumps(schema.to_json(handle)))

    def _kill(self, run: Run) -> None:
        self._is_over = run.kill()
        for event in run.last_events():
            # The logs get it in any case; a reader that is stuck or gone does not.
            with contextlib.suppress(Cancelled, OSError):
                self._observer.fold(event)
        if not self._is_over:
            name = self.recorder.record.app_id or "the application"
            again = f"; `mlsubmit kill {self.recorder.record.id}` tries again" if run.handle else ""
            self.recorder.warn(f"{name} may still be running{again}")
            self.recorder.note(may_be_running=bool(run.handle))

    def _note_lines(self, told: Sequence[Sequence[Any]], plan: LaunchPlan | None) -> None:
        from mlsubmit.run import line_times

        recorder, lines = self.recorder, line_times.slowest(told, plan)
        stats, count = recorder.record.stats, recorder.record.options.get("stats")
        recorder.note(stats={**stats, "lines": lines})
        if count and lines:
            texts, uses_spark = recorder.folder.source_texts(), bool(stats["spark_instructions"])
            text = line_times.report(lines[:count], texts, uses_spark)
            recorder.streams.err(recorder.log.write(text.encode()), self.context.cancel)

    def _classify(self, plan: LaunchPlan | None) -> tuple[ExitStatus, bool]:
        """The ending, and whether the JVM must not serve another job."""
        record, evidence = self.recorder.record, self._observer.evidence()
        ending = classify(evidence, plan, record.options_in_force())
        if evidence.outcome and evidence.outcome.lines:
            self._note_lines(evidence.outcome.lines, plan)
        if plan and plan.wording.is_own_script:
            ending = ending._replace(location=None, stack=(), variables={})
            if ending.cause and ending.cause.startswith(USAGE_PREFIX):
                ending = ending._replace(returncode=2, cause=ending.cause[len(USAGE_PREFIX) :])
        if not (plan and plan.policy.devices):
            return ending, False
        from mlsubmit.run.gpu_review import review

        is_forced = plan.spec.gpu == "force"
        if ending.returncode == 0 and not record.stats.get("gpu_instructions"):
            remedy = "drop -gpu" if is_forced else "drop -gpu, or add `force`"
            self.recorder.warn(f"the job asked for a GPU and ran no GPU instruction; {remedy}")
        ending, taints_jvm, failed = review(ending, evidence, record.attempts[-1].gpus, is_forced)
        self._failed_gpus += failed
        return ending, taints_jvm


def _can_start_early(plan: LaunchPlan) -> bool:
    """Whether this process will run the job in a JVM that needs only the staged inputs."""
    spec = plan.spec
    has_remote_inputs = any(each.is_remote for each in plan.inputs)
    waits_for_more = spec.driver_memory == AUTO or plan.policy.devices or has_remote_inputs
    return plan.is_local and not (spec.detach or waits_for_more)


def _to_the_end(clean_up: Callable[[], object]) -> None:
    """Runs a bounded, idempotent clean-up to its end, in spite of a Ctrl-C."""
    try:
        clean_up()
    except KeyboardInterrupt:
        _to_the_end(clean_up)
        raise
