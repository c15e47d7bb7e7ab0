"""The one loop for attached, detached and reattached jobs: from the first record to the last."""

import contextlib
import json
import shutil
import time
from collections.abc import Callable

from mlsubmit.backends.base import Backend, Owner, Run
from mlsubmit.backends.events import AppState, Event
from mlsubmit.errors import MlsubmitError, SetupError, UsageError, log
from mlsubmit.host import shapes
from mlsubmit.host.cancel import Cancel, Cancelled, killed_on_request
from mlsubmit.host.files import make_private
from mlsubmit.host.workspace import Workspace
from mlsubmit.options.values import AUTO, timestamp
from mlsubmit.planning.facts import NOT_CHECKED, InputInfo
from mlsubmit.planning.plan import OUTPUTS, SCRATCH, LaunchPlan
from mlsubmit.run import delivery, drafts, provenance, staging
from mlsubmit.run.classify import classify, ending_for
from mlsubmit.run.observer import Observer
from mlsubmit.run.record import Ending, State
from mlsubmit.run.recorder import Recorder

_LONGEST_PAUSE = 300


class Supervisor:
    def __init__(
        self, recorder: Recorder, workspace: Workspace, cancel: Cancel, timeout: float | None
    ) -> None:
        """The `timeout` counts from the job's submission, whoever supervises it by now."""
        self.recorder = recorder
        self.owner = Owner(workspace, cancel, recorder.warn, self._note_input)
        # The inputs that a repeated job read, until each has been compared, and that job's id.
        self._earlier_inputs: dict[str, InputInfo] = {}
        self._repeats = ""
        self._observer = Observer(recorder, cancel)
        self._failed_gpus: tuple[str, ...] = ()
        # Whether it is certain that nothing of the last attempt is running.
        self._is_over = True
        # The first attempt, from before staging until it is followed.
        self._early: Run | None = None
        cancel.watch(lambda: killed_on_request() if recorder.folder.wants_kill() else None)
        if recorder.record.options.get("orphan") == "kill":
            workspace.run_after_death(f"{__package__}.orphans", str(recorder.folder.path))
        cancel.time_out(timeout, time.time() - timestamp(recorder.record.started))

    def conclude(self, work: Callable[[], Ending | None]) -> None:
        """Stores how `work` ends, whatever happens. None leaves the job to another supervisor.

        After that it raises KeyboardInterrupt, and any error that kept the script from running.
        """
        ending: Ending | None = None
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
            if final := ending:
                _to_the_end(lambda: self.recorder.finish(final))

    def _has_reached_script(self) -> bool:
        outcome = self._observer.outcome
        return outcome is not None and outcome.stage != "inputs"

    def _expect_inputs(self, plan: LaunchPlan) -> None:
        unseen = plan.earlier_inputs.keys() - self.recorder.record.inputs.keys()
        self._earlier_inputs = {name: plan.earlier_inputs[name] for name in unseen}
        self._repeats = plan.repeats or ""

    def _note_input(self, name: str, info: InputInfo) -> None:
        self.recorder.note_input(name, info)
        before = self._earlier_inputs.pop(name, None)
        if how := before and provenance.change(before, info, self._repeats):
            self.recorder.warn(f"input {name} ({info.place}) {how}")
        elif before and before.fingerprint == NOT_CHECKED and before.place == info.place:
            self.recorder.warn(f"input {name} ({info.place}) was not checked, and may have changed")

    def close(self) -> None:
        """Ends a JVM that was started for inputs that never came."""
        if run := self._early:
            self._early = None
            with contextlib.closing(run):
                _to_the_end(run.kill)

    def stage(self, plan: LaunchPlan, backend: Backend) -> staging.Linked:
        recorder = self.recorder
        self._expect_inputs(plan)
        for warning in plan.warnings:
            recorder.warn(warning)
        recorder.update()
        delivery.check_targets(plan.outputs, recorder.streams)
        if _can_start_early(plan) and staging.is_slow(plan):
            self._early = backend.start(drafts.begin(plan), self.owner)
            self._early.start_early()
        linked = staging.stage_inputs(plan, self.owner, recorder.streams, recorder.folder.keys)
        self.owner.cancel.check()
        return linked

    def run(self, plan: LaunchPlan, backend: Backend, linked: staging.Linked) -> Ending:
        recorder, policy = self.recorder, plan.policy
        self._expect_inputs(plan)
        while True:
            is_last = plan.attempt > policy.retries
            for name in (OUTPUTS, SCRATCH):
                shutil.rmtree(plan.work / name, ignore_errors=True)
            recorder.begin_attempt()
            log("job %s: attempt %d on %s", plan.id, plan.attempt, backend.name)
            try:
                run = self._early or backend.start(drafts.begin(plan), self.owner)
                self._early = None
                ending = self._attempt(run, plan, linked)
            except SetupError as error:
                if is_last or not (error.transient and self._is_over):
                    raise
                ending = ending_for(error)._replace(transient=True)
            # Two copies of a job must never run at once.
            if is_last or not (ending.transient and self._is_over):
                return ending
            recorder.end_attempt(ending)
            doubled = policy.retry_delay * 2 ** min(plan.attempt - 1, 30)
            pause = min(doubled, max(_LONGEST_PAUSE, policy.retry_delay))
            recorder.warn(
                f"attempt {plan.attempt} failed: {ending.cause}; trying again in {pause:g} s"
            )
            recorder.update(state=State.QUEUED, app_id=None, tracking_url=None, cluster=None)
            self.owner.cancel.sleep(pause)
            devices = policy.devices and policy.devices._replace(avoid=self._failed_gpus)
            plan = plan._replace(attempt=plan.attempt + 1, policy=policy._replace(devices=devices))

    def take_over(self, run: Run, on_running: Callable[[], None]) -> Ending:
        """With only the record to go by, it finishes the attempt in hand and starts no other."""
        return self._attempt(run, None, {}, on_running)

    def _attempt(
        self,
        run: Run,
        plan: LaunchPlan | None,
        linked: staging.Linked,
        on_running: Callable[[], None] = lambda: None,
    ) -> Ending:
        recorder, workspace = self.recorder, self.owner.workspace
        self._observer, self._is_over = Observer(recorder, self.owner.cancel), False
        try:
            written = make_private(workspace.folder / OUTPUTS)
            ending = self._follow(run, plan, on_running)
            outcome = self._observer.outcome
            # A driver that has come to its end has removed its drafts, and earlier attempts'.
            if outcome and (outcome.ok or len(recorder.record.attempts) == 1):
                drafts.forget(recorder.folder)
            staging.check_unchanged(linked)
            # A remote input is refused as a local one is, though only the driver could see it.
            refusals = {error.exit_code: error for error in (UsageError, SetupError)}
            is_refused = plan and self._observer.outcome and not self._has_reached_script()
            if is_refused and ending.returncode in refusals:
                raise refusals[ending.returncode](str(ending.cause), ending.hint)
            if ending.returncode != 0:
                return ending
            outputs = delivery.local_outputs(recorder.record)
            if outputs:
                run.collect(written)
            recorder.end_attempt(ending)
            delivery.deliver(outputs, recorder, workspace, self.owner.cancel)
            if run.handle:
                # Once the cluster's files are gone, only this tells recovery that all went well.
                recorder.update()
            return ending
        finally:
            with contextlib.closing(run):
                if self._is_over:
                    _to_the_end(run.release)

    def _follow(self, run: Run, plan: LaunchPlan | None, on_running: Callable[[], None]) -> Ending:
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
            self.recorder.streams.submitting(json.dumps(shapes.to_json(handle)))

    def _kill(self, run: Run) -> None:
        self._is_over = run.kill()
        for event in run.last_events():
            # The logs get it in any case; a reader that is stuck or gone does not.
            with contextlib.suppress(Cancelled, OSError):
                self._observer.fold(event)
        if not self._is_over:
            name = self.recorder.record.app_id or "the application"
            again = f"; `mlsubmit kill {self.recorder.record.id}` tries again" * bool(run.handle)
            self.recorder.warn(f"{name} may still be running{again}")
            self.recorder.note(may_be_running=bool(run.handle))

    def _classify(self, plan: LaunchPlan | None) -> tuple[Ending, bool]:
        """The ending, and whether the JVM must not serve another job."""
        record, evidence = self.recorder.record, self._observer.evidence()
        ending = classify(evidence, plan, record.options_in_force())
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
    """Whether this process will run the job in a new JVM, which needs only the staged inputs."""
    spec = plan.spec
    waits_for_more = spec.driver_memory == AUTO or plan.policy.devices or plan.request.imports
    return plan.is_local and not (spec.detach or spec.warm or waits_for_more)


def _to_the_end(clean_up: Callable[[], object]) -> None:
    """A Python caller's Ctrl-C waits until this bounded, idempotent step is done."""
    try:
        clean_up()
    except KeyboardInterrupt:
        _to_the_end(clean_up)
        raise
