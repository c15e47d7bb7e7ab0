"""A run whose driver is on a cluster: submitting it, and following its stream to the end."""

import functools
import os
import time
import zipfile
from collections.abc import Generator, Iterator
from pathlib import Path

from mlsubmit.backends.application import BUNDLE_NAME, Application, Unreachable
from mlsubmit.backends.base import Owner
from mlsubmit.backends.events import Event, Exited, Outcome, Started
from mlsubmit.backends.process import JvmRun
from mlsubmit.errors import MlsubmitError, SetupError
from mlsubmit.planning.plan import INPUTS, TAG, LaunchPlan

# How long to wait for an application that the manager does not list, for a manager that does not
# answer (a failover can take minutes), for a log's last lines, and for a driver to exit.
_UNLISTED_SECONDS = 10
_SILENT_SECONDS = 900
_LAST_LINES_SECONDS = 2
_EXIT_SECONDS = 30


class RemoteRun(JvmRun):
    _application: Application

    def __init__(self, plan: LaunchPlan | None, owner: Owner, application: Application) -> None:
        """Without a plan it takes over an application that has been submitted."""
        super().__init__(owner, application)
        self._plan = plan and plan.filled({TAG: plan.tag})
        self._needs_kill = plan is None
        # The only process here is spark-submit, which has nothing to put in order.
        self._patience = 1
        self._offset = 0
        self._keeps_files = False

    def events(self) -> Generator[Event, None, None]:
        application, frames = self._application, self._channel.frames
        yield application.state
        self._owner.cancel.check()
        if self._plan:
            yield Started()
            self._write_bundle(self._plan.work, self._request(self._surveyed(self._plan)))
            if returncode := (yield from self._run_process(self._prepare(self._plan))):
                yield application.poll()
                yield Exited(returncode, is_over=application.state.is_final)
                return
        yield from self._follow()
        state = application.state
        if frames.outcome is None and state.state == "SUCCEEDED":
            # Our driver exits well only when its script has.
            self._keeps_files = True
            fault = f" ({application.read_fault})" if application.read_fault else ""
            place = application.where_output_is()
            self._owner.warn(f"the driver's output could not be read in full{fault}; {place}")
            yield Outcome(ok=True)
        elif frames.outcome is None and state.state == "UNKNOWN":
            if state.reason and not self._plan:
                raise Unreachable(state.reason, application.unreachable_hint)
            unknown = "the cluster manager does not know the application"
            yield state._replace(reason=state.reason or unknown)
        yield Exited(None, is_over=state.is_final)

    def collect(self, folder: Path) -> None:
        try:
            # The outcome is the stream's last frame.
            if self._application.fetch_outputs(folder) or self._channel.frames.outcome:
                return
            cause, hint = "the driver's stream was cut short", "write them to a Hadoop URI"
        except SetupError as error:
            cause, hint = error.message, str(error.hint)
        self._keeps_files = True
        raise MlsubmitError(f"the script's outputs did not come back: {cause}", hint)

    def release(self) -> None:
        if not self._keeps_files:
            super().release()

    def _surveyed(self, plan: LaunchPlan) -> LaunchPlan:
        """This driver cannot be talked to, so the agent looks at the remote inputs."""
        if not plan.request.imports:
            return plan
        from mlsubmit.backends.surveying import survey

        ask = functools.partial(self._application.ask_about_inputs, plan)
        sources = survey(plan, ask, self._owner, driver_sees_more=True)
        if plan.uses_catalog:
            # An embedded metastore takes one process at a time.
            self._application.close_agent()
        return plan.with_request(imports={}, sources=sources)

    def _write_bundle(self, work: Path, request: bytes) -> None:
        with zipfile.ZipFile(work / BUNDLE_NAME, "w", strict_timestamps=False) as bundle:
            bundle.writestr("request", request)
            for folder, folders, files in os.walk(work / INPUTS, followlinks=True):
                for path in (Path(folder, name) for name in sorted([*folders, *files])):
                    self._owner.cancel.check()
                    bundle.write(path, path.relative_to(work))

    def _follow(self) -> Iterator[Event]:
        """Reads the stream until the application has ended, or is not to be found."""
        application, phase, began = self._application, None, 0.0
        while True:
            yield application.poll()
            yield from self._read_stream()
            patience = self._time_allowed()
            if patience != phase:
                phase, began = patience, time.monotonic()
            if patience is not None and time.monotonic() - began >= patience:
                return
            self._owner.cancel.sleep(
                0.1 if self._channel.frames.outcome else application.poll_seconds
            )

    def _read_stream(self) -> Iterator[Event]:
        application, channel = self._application, self._channel
        while data := application.read(self._offset):
            # What an earlier supervisor has logged is read again only for its files and outcome.
            known = max(0, application.handle.delivered - self._offset)
            repeated = channel.frames.feed(data[:known])
            channel.pending.extend(event for event in repeated if isinstance(event, Outcome))
            channel.pending.extend(channel.frames.feed(data[known:]))
            self._offset += len(data)
            yield from channel.take()
            delivered = max(self._offset, application.handle.delivered)
            application.handle = application.handle._replace(delivered=delivered)
            yield application.state
            self._owner.cancel.check()

    def _time_allowed(self) -> float | None:
        """How long the present state of things may last. None: as long as it likes."""
        state, outcome = self._application.state, self._channel.frames.outcome
        if state.is_final:
            return 0 if outcome or state.state == "KILLED" else _LAST_LINES_SECONDS
        if outcome:
            return _EXIT_SECONDS
        if state.state == "UNKNOWN":
            return _SILENT_SECONDS if state.reason else _UNLISTED_SECONDS
        return None


class AbandonedRun(JvmRun):
    """In client mode the driver died with its launcher. All that is left is to free the cluster."""

    def __init__(self, owner: Owner, application: Application) -> None:
        super().__init__(owner, application)
        self._needs_kill = True

    def events(self) -> Generator[Event, None, None]:
        self._owner.cancel.check()
        yield Exited(None, is_over=False)
