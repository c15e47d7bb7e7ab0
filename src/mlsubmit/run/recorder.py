"""The one writer of a job's record and logs: whoever holds the job's lock."""

import contextlib
import json
import math
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlsubmit import __version__
from mlsubmit.dml.metrics import printed_metrics
from mlsubmit.dml.places import as_written
from mlsubmit.errors import log, without_passwords
from mlsubmit.host import locks
from mlsubmit.host.files import make_private, open_private
from mlsubmit.host.streams import Streams
from mlsubmit.options.redaction import Scrubber
from mlsubmit.options.values import moment
from mlsubmit.planning.facts import InputInfo
from mlsubmit.run.folder import JobFolder
from mlsubmit.run.logs import LOG_CAP, STDOUT_CAP, CappedLog
from mlsubmit.run.record import FORMAT_VERSION, Attempt, ExitStatus, Record, ScriptInfo, State

if TYPE_CHECKING:
    from mlsubmit.planning.launch import Launch

_RESERVE_BYTES = 65536
# Of the start, and of the end, of what the script prints.
_METRICS_BYTES = 1_000_000


class Recorder:
    """Writes a job's record and logs. If it cannot, it warns once and the job goes on."""

    def __init__(
        self,
        folder: JobFolder,
        record: Record,
        lock: int | None,
        secrets: list[str],
        streams: Streams,
    ) -> None:
        self.folder = folder
        self.record = record
        self.lock = lock
        self.streams = streams
        self.stdout = CappedLog(folder.stdout, STDOUT_CAP, secrets)
        self.log = CappedLog(folder.log, LOG_CAP, secrets)
        self.scrubber = Scrubber(secrets)
        self._has_warned = False

    @classmethod
    def open(cls, launch: "Launch", streams: Streams) -> "Recorder":
        """Makes a job's folder and takes its lock. Only then may it become visible, as QUEUED."""
        plan = launch.plan
        folder, lock = JobFolder(plan.folder), None
        with contextlib.suppress(OSError):
            make_private(folder.path)
            lock = folder.supervise()
            make_private(folder.data)
            if launch.event_log_dir == plan.events_folder.as_uri():
                make_private(plan.events_folder)
        recorder = cls(folder, _first_record(launch), lock, plan.secrets.of(plan.spec), streams)
        _write_if_possible(folder.name, recorder.record.name.encode(errors="replace"))
        if plan.script is not None:
            recorder.keep_script(plan.script)
        if plan.spec.stats or plan.spec.advise:
            texts = {
                file.shown: recorder.scrubber.text(as_written(file.text)) for file in plan.files
            }
            _write_if_possible(folder.sources, json.dumps(texts).encode())
        return recorder

    @property
    def is_lasting(self) -> bool:
        """Whether the job's folder outlives it. Without a home it is in the temporary one."""
        return not self.folder.path.is_relative_to(self.record.work)

    def note(self, **fields: Any) -> None:
        """Changes the record in memory. The next `update` stores it."""
        self.record = self.record._replace(**fields)

    def note_attempt(self, **fields: Any) -> None:
        *earlier, last = self.record.attempts
        self.note(attempts=(*earlier, last._replace(**fields)))

    def update(self, **fields: Any) -> None:
        self.note(**fields)
        try:
            self.folder.write(self.record)
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                self.streams.warn(
                    f"cannot write the record in {self.folder.path}: {error.strerror}"
                )

    def warn(self, message: str) -> None:
        """Records and shows a warning, once, though several attempts or folds may find it."""
        message = self.scrubber.text(message)
        if message in self.record.warnings:
            return
        self.note(warnings=(*self.record.warnings, message))
        self.streams.warn(message)

    def note_input(self, name: str, info: InputInfo) -> None:
        place = self.scrubber.text(info.place)
        self.note(inputs={**self.record.inputs, name: info._replace(place=place)})

    def keep_script(self, content: bytes) -> None:
        from hashlib import sha256

        self.note(script=self.record.script._replace(sha256=sha256(content).hexdigest()))
        _write_if_possible(self.folder.script, content)

    def begin_attempt(self) -> None:
        _write_if_possible(self.folder.reserve, bytes(_RESERVE_BYTES))
        attempts = self.record.attempts
        self.note(attempts=(*attempts, Attempt(len(attempts) + 1, State.RUNNING, moment())))

    def end_attempt(self, ending: ExitStatus) -> None:
        if self.record.attempts and self.record.attempts[-1].ended is None:
            reason = ending.cause and self.scrubber.text(ending.cause)
            self.note_attempt(
                state=ending.state, returncode=ending.returncode, reason=reason, ended=moment()
            )

    def finish(self, ending: ExitStatus) -> None:
        log("job %s ends as %s", self.record.id, ending.state)
        self.end_attempt(ending)
        self._close_logs()
        with contextlib.suppress(OSError):
            self.folder.reserve.unlink()
        texts = {"cause": ending.cause, "hint": ending.hint, "location": ending.location}
        self.update(
            state=ending.state,
            returncode=ending.returncode,
            ended=moment(),
            metrics=self._metrics(),
            stack=ending.stack,
            variables=self.scrubbed(ending.variables),
            **{key: text and self.scrubber.text(text) for key, text in texts.items()},
        )
        shutil.rmtree(self.folder.keys, ignore_errors=True)

    def close(self) -> None:
        """Ends this process's supervision; a child that was given the lock carries on."""
        self._close_logs()
        lock, self.lock = self.lock, None
        if lock is not None:
            locks.unlock(lock)

    def scrubbed(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        """A failed line's variables, without secrets."""
        shown = dict(variables)
        for name, variable in variables.items():
            text = str(variable.get("value", ""))
            if (clean := self.scrubber.text(text)) != text:
                shown[name] = variable | {"value": clean}
        return shown

    def _metrics(self) -> dict[str, float]:
        """The printed metrics, from the file, which has an earlier supervisor's part too."""
        try:
            with self.folder.stdout.open("rb") as file:
                head = file.read(_METRICS_BYTES) + file.readline(_METRICS_BYTES)
                # What follows a jump may begin in the middle of a line.
                if (start := os.fstat(file.fileno()).st_size - _METRICS_BYTES) > file.tell():
                    file.seek(start)
                    file.readline()
                return printed_metrics((head + file.read()).decode(errors="replace"))
        except OSError:
            return {}

    def _close_logs(self) -> None:
        self.stdout.close()
        self.log.close()


def _first_record(launch: "Launch") -> Record:
    plan = launch.plan
    spec, now, arguments = plan.spec, moment(), plan.arguments
    doubles = {name: float(each.text) for name, each in arguments.items() if each.type == "double"}
    return Record(
        format=FORMAT_VERSION,
        id=plan.id,
        name=str(spec.name),
        state=State.QUEUED,
        returncode=None,
        cause=None,
        hint=None,
        location=None,
        app_id=None,
        tracking_url=None,
        created=now,
        started=now,
        ended=None,
        attempts=(),
        script=ScriptInfo(without_passwords(plan.location), None),
        options=plan.secrets.options(spec),
        secret_sources=plan.secrets.sources(spec),
        links={name: without_passwords(url) for name, url in spec.links.items()},
        versions={"mlsubmit": __version__, **plan.installation.versions()},
        host=os.uname().nodename,
        cwd=str(plan.cwd),
        work=str(plan.work),
        cluster=None,
        event_log_dir=launch.event_log_dir,
        stats={},
        outputs={},
        warnings=(),
        seed=plan.seed,
        doubles=tuple(name for name, value in doubles.items() if not math.isfinite(value)),
    )


def _write_if_possible(path: Path, content: bytes) -> None:
    with contextlib.suppress(OSError), open(path, "wb", opener=open_private) as file:
        file.write(content)
