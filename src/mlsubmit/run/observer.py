"""Folds one attempt's events into the record, the logs and the user's streams."""

from mlsubmit.backends.events import AppState, Event, Exited, Outcome, Output, Started
from mlsubmit.host.cancel import Cancel
from mlsubmit.options.values import moment
from mlsubmit.run import statistics
from mlsubmit.run.classify import Evidence
from mlsubmit.run.record import State
from mlsubmit.run.recorder import Recorder

_EVIDENCE_BYTES = 65536
# The options that ask to see each kind of the JVM's words.
_SHOWN_WITH = {
    "log": ("verbose",),
    "report": ("verbose", "explain", "stats", "runtime_arg", "lineage"),
    "stats": ("verbose", "stats", "runtime_arg"),
}


class Observer:
    """Applies events to a job. It needs only the record, as a successor has no plan."""

    def __init__(self, recorder: Recorder, cancel: Cancel) -> None:
        self.app = AppState()
        self.outcome: Outcome | None = None
        self.exited = Exited(None, is_over=False)
        self._recorder = recorder
        self._cancel = cancel
        self._log_bytes = 0
        self._last_contact = recorder.record.last_contact or moment()
        options, streams = recorder.record.options, recorder.streams
        self._shown = {kind for kind, names in _SHOWN_WITH.items() if any(map(options.get, names))}
        self._print = streams.err if "-" in options.get("outputs", {}).values() else streams.out

    def fold(self, event: Event) -> None:
        match event:
            case Started(gpus):
                self._recorder.note_attempt(gpus=gpus)
                self._recorder.update(state=State.RUNNING)
            case Output():
                self._on_output(event)
            case AppState():
                self._on_app_state(event)
            case Outcome():
                self._on_outcome(event)
            case Exited():
                self.exited = event

    def evidence(self) -> Evidence:
        """What this attempt has left behind, for `classify`."""
        size = min(self._log_bytes, _EVIDENCE_BYTES)
        log = self._recorder.log.tail(size) if size else ""
        return Evidence(self.outcome, self.exited.returncode, log, self.app)

    def _on_output(self, output: Output) -> None:
        recorder = self._recorder
        if output.kind == "script":
            recorder.keep_script(output.data)
        elif output.kind == "warning":
            recorder.warn(output.data.decode(errors="replace"))
        elif output.kind == "out":
            printed = recorder.scrubber.restored(output.data)
            recorder.stdout.write(printed)
            self._print(printed, self._cancel)
        else:
            clean = recorder.log.write(output.data)
            self._log_bytes += len(clean)
            if output.kind in self._shown:
                recorder.streams.err(clean, self._cancel)

    def _on_app_state(self, app: AppState) -> None:
        before, self.app, recorder = self.app, app, self._recorder
        if not app.app_id:
            return
        is_out_of_reach = app.state == "UNKNOWN" and bool(app.reason)
        if not is_out_of_reach:
            self._last_contact = moment()
        if is_out_of_reach != bool(recorder.record.last_contact):
            recorder.update(last_contact=self._last_contact if is_out_of_reach else None)
        if (app.app_id, app.url) != (before.app_id, before.url):
            recorder.note_attempt(app_id=app.app_id)
            recorder.update(app_id=app.app_id, tracking_url=app.url)
            recorder.streams.note(f"{app.app_id} {app.url or ''}".strip())
        detail = f": {app.reason}" if app.reason and not app.is_final else ""
        has_changed = (app.state, app.reason) != (before.state, before.reason)
        if has_changed and (app.state != "UNKNOWN" or detail):
            recorder.streams.note(f"{app.app_id} is {app.state}{detail}")

    def _on_outcome(self, outcome: Outcome) -> None:
        self.outcome, recorder = outcome, self._recorder
        recorder.note(stats={**statistics.parse(outcome.statistics), **outcome.stats})
        if outcome.app_id and recorder.record.app_id not in (None, outcome.app_id):
            # A standalone master knows a remote driver by another id than its application.
            recorder.note(stats={**recorder.record.stats, "spark_app_id": outcome.app_id})
        if outcome.app_id and not recorder.record.attempts[-1].app_id:
            recorder.note_attempt(app_id=outcome.app_id)
            recorder.note(app_id=outcome.app_id)
