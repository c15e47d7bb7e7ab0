"""The cluster's side of an attempt: its id and state, a remote driver's stream, and killing it."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from mlsubmit.clusters.base import Link, Status
from mlsubmit.dml.script import Script
from mlsubmit.errors import SetupError
from mlsubmit.jobs.causes import dropped_text
from mlsubmit.jobs.classify import classify, was_interrupted
from mlsubmit.jobs.datafiles import local_outputs
from mlsubmit.jobs.receiver import Receiver
from mlsubmit.jobs.record import SUCCESS, Ending, State
from mlsubmit.jobs.recorder import Recorder

_QUICKEST_POLL, _SLOWEST_POLL = 0.25, 3
# How long to wait for an application that the manager does not list, for a manager that does not
# answer (a failover can take minutes), for a log's last lines, and for a driver to exit.
_UNLISTED_SECONDS = 10
_SILENT_SECONDS = 900
_LAST_LINES_SECONDS = 2
_EXIT_SECONDS = 30


class Application:
    def __init__(self, link: Link, recorder: Recorder) -> None:
        self.link = link
        self.status = Status()
        # Until then there is nothing to ask about, and nothing to kill.
        self.is_submitted = False
        self.is_watched = True
        # A local driver that reports its outcome ends its application by itself.
        self.has_said_goodbye = False
        self.may_still_run = False
        self._recorder = recorder
        self._began = time.monotonic()
        self._asked = 0.0
        self._offset = 0
        self._keeps_files = False

    def poll(self, *, now: bool = False) -> None:
        """Records and shows the id, the URL and each change of state."""
        if not self.is_watched or (not now and time.monotonic() - self._asked < self._interval()):
            return
        before, self.status = self.status, self.link.status()
        self._asked = time.monotonic()
        state, app_id, url, reason, *_ = self.status
        if app_id and (app_id, url) != (before.app_id, before.url):
            self._recorder.attempt["app_id"] = app_id
            self._recorder.update(app_id=app_id, tracking_url=url)
            self._recorder.streams.note(f"{app_id} {url or ''}".strip())
        detail = f": {reason}" if reason and not self.status.is_final else ""
        changed = (state, reason) != (before.state, before.reason)
        if app_id and changed and (state != "UNKNOWN" or detail):
            self._recorder.streams.note(f"{app_id} is {state}{detail}")

    def follow(self, receiver: Receiver) -> None:
        """Reads a remote driver's stream until its application has ended, or is not to be found."""
        phase, began = None, 0.0
        while True:
            self.poll(now=True)
            self._drain(receiver)
            patience = self._patience(receiver)
            if patience != phase:
                phase, began = patience, time.monotonic()
            if patience is not None and time.monotonic() - began >= patience:
                return
            self._recorder.pause(0.1 if receiver.outcome else self._interval())

    def conclude(self, receiver: Receiver, returncode: int | None, script: Script | None) -> Ending:
        """`returncode` is None for a remote driver, whose exit code nobody here has seen."""
        recorder, outcome, status = self._recorder, receiver.outcome, self.status
        recorder.record["stats"] = receiver.stats()
        if outcome and outcome["app_id"] and not recorder.attempt["app_id"]:
            recorder.attempt["app_id"] = recorder.record["app_id"] = outcome["app_id"]
        if returncode is None and outcome is None:
            if status.state == "UNKNOWN":
                cause = status.reason or "the cluster manager does not know the application"
                return Ending(State.LOST, 1, cause, "`mlsubmit rerun` runs it again")
            if status.state == "SUCCEEDED":
                # Our driver exits well only when its script has.
                self._keeps_files = True
                recorder.warn(self.link.where_output_is())
                return self._with_outputs(receiver)
        if returncode is None and outcome and not was_interrupted(outcome):
            # A driver that lived to tell was not killed, whatever the manager makes of its exit.
            status = status._replace(transient=False)
        options, log = recorder.record["options"], receiver.log_tail()
        ending = classify(outcome, returncode, log, status, script, options)
        if ending.returncode == 0:
            if dropped := dropped_text(log, script):
                recorder.warn(dropped)
            return self._with_outputs(receiver)
        if returncode is None and not ending.hint and not outcome:
            return ending._replace(hint=status.url and f"the driver's log is at {status.url}")
        return ending

    @contextlib.contextmanager
    def ending(self) -> Iterator[None]:
        """However the block ends, the application is dead afterwards, or a warning says so."""
        try:
            yield
        finally:
            self.kill()
            if not self.may_still_run and not self._keeps_files:
                self.link.release()

    def kill(self) -> None:
        if not self.is_submitted or self.has_said_goodbye or self.status.is_final:
            return
        self.may_still_run = not self.link.kill()
        if self.may_still_run:
            self._recorder.warn(f"{self.status.app_id or 'the application'} may still be running")
        elif self._recorder.record["cluster"]:
            # It may have been killed before its id was known.
            self.poll(now=True)

    def _with_outputs(self, receiver: Receiver) -> Ending:
        """The script has succeeded. The job has only if each of its outputs is here, whole."""
        if not local_outputs(self._recorder.record):
            return SUCCESS
        try:
            # The outcome is the stream's last frame.
            if self.link.fetch_outputs(receiver.downloads) or receiver.outcome:
                return SUCCESS
            cause, hint = "the driver's stream was cut short", "write them to a Hadoop URI"
        except SetupError as error:
            cause, hint = error.message, str(error.hint)
        self._keeps_files = True
        return Ending(State.FAILED, 1, f"the script's outputs did not come back: {cause}", hint)

    def _interval(self) -> float:
        """A young job is asked about often and an old one seldom, to spare a shared server."""
        return min(_QUICKEST_POLL + (time.monotonic() - self._began) / 100, _SLOWEST_POLL)

    def _drain(self, receiver: Receiver) -> None:
        progress = self._recorder.record["cluster"]
        while True:
            data, self._offset = self.link.read(self._offset)
            if not data:
                return
            receiver.frames(data)
            # A successor must know how much of the stream is in the job's logs already.
            progress["delivered"] = max(self._offset, progress.get("delivered", 0))
            self._recorder.update()
            self._recorder.checkpoint()

    def _patience(self, receiver: Receiver) -> float | None:
        """How long the present state of things may last. None: as long as it likes."""
        if self.status.is_final:
            return 0 if receiver.outcome or self.status.state == "KILLED" else _LAST_LINES_SECONDS
        if receiver.outcome:
            return _EXIT_SECONDS
        if self.status.state == "UNKNOWN":
            return _SILENT_SECONDS if self.status.reason else _UNLISTED_SECONDS
        return None


def write_bundle(bundle: Path, request: bytes, inputs: Path) -> None:
    """All that a remote driver needs, as one file to ship."""
    import zipfile

    with zipfile.ZipFile(bundle, "w", strict_timestamps=False) as archive:
        archive.writestr("request", request)
        for path in sorted(inputs.rglob("*")):
            archive.write(path, path.relative_to(inputs.parent))
