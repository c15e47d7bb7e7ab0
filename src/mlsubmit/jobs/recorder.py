"""The supervisor's hold on a job: its record, its logs, and the reasons to stop early."""

import contextlib
import signal
import time
from pathlib import Path
from typing import Any

from mlsubmit.host import locks
from mlsubmit.host.files import (
    open_private,
)
from mlsubmit.jobs.folder import JobFolder
from mlsubmit.jobs.logs import LOG_CAP, STDOUT_CAP, CappedLog
from mlsubmit.jobs.record import EXIT_TIMEOUT, Ending, Record, State, Stopped, now
from mlsubmit.jobs.streams import Streams
from mlsubmit.options.redaction import Scrubber
from mlsubmit.options.values import timestamp

_RESERVE_BYTES = 65536


class Recorder:
    """No write of its own can fail the job: it warns once and goes on."""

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
        self.scrubber = Scrubber(secrets)
        self.stdout = CappedLog(folder.stdout, STDOUT_CAP, secrets)
        self.log = CappedLog(folder.log, LOG_CAP, secrets)
        self.cancelled = False
        self._has_warned = False
        self._timeout = record["options"].get("timeout")
        age = (
            time.time() - timestamp(record["started"]) if self._timeout and record["started"] else 0
        )
        self._began = time.monotonic() - age

    @property
    def attempt(self) -> dict[str, Any]:
        return self.record["attempts"][-1]  # type: ignore[no-any-return]

    def update(self, **fields: object) -> None:
        self.record.update(fields)
        try:
            self.folder.write(self.record)
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                self.streams.warn(
                    f"cannot write the record in {self.folder.path}: {error.strerror}"
                )

    def warn(self, message: str) -> None:
        message = self.scrubber.text(message)
        self.record["warnings"].append(message)
        self.streams.warn(message)

    def keep_script(self, content: bytes) -> None:
        from hashlib import sha256

        self.record["script"]["sha256"] = sha256(content).hexdigest()
        _write_if_possible(self.folder.script, content)

    def begin_attempt(self) -> int:
        _write_if_possible(self.folder.reserve, bytes(_RESERVE_BYTES))
        number = len(self.record["attempts"]) + 1
        blank = dict.fromkeys(("ended", "returncode", "reason", "app_id"))
        self.record["attempts"].append(
            {"number": number, "state": State.RUNNING.value, "started": now(), **blank, "gpus": []}
        )
        return number

    def end_attempt(self, ending: Ending) -> None:
        if self.record["attempts"] and self.attempt["ended"] is None:
            reason = ending.cause and self.scrubber.text(ending.cause)
            self.attempt.update(
                state=ending.state.value, returncode=ending.returncode, reason=reason, ended=now()
            )

    def checkpoint(self) -> None:
        """Called wherever the job waits. Raises `Stopped` when it is to end."""
        if self.cancelled or self.folder.wants_kill():
            raise Stopped(State.KILLED, 128 + signal.SIGTERM, "killed on request")
        if self._timeout and time.monotonic() - self._began > self._timeout:
            cause = f"the timeout of {self._timeout:g} s ran out"
            raise Stopped(State.TIMED_OUT, EXIT_TIMEOUT, cause, "raise --timeout")
        self.streams.check()

    def pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.checkpoint()
            time.sleep(min(left, 0.1))

    def finish(self, ending: Ending) -> None:
        self.end_attempt(ending)
        self.close_logs()
        with contextlib.suppress(OSError):
            self.folder.reserve.unlink()
        texts = {"cause": ending.cause, "hint": ending.hint, "location": ending.location}
        self.update(
            state=ending.state.value,
            returncode=ending.returncode,
            ended=now(),
            **{key: text and self.scrubber.text(text) for key, text in texts.items()},
        )
        self.let_go()

    def close_logs(self) -> None:
        self.stdout.close()
        self.log.close()

    def let_go(self) -> None:
        """Ends this process's supervision; a child that was given the lock carries on."""
        self.close_logs()
        lock, self.lock = self.lock, None
        if lock is not None:
            locks.unlock(lock)


def _write_if_possible(path: Path, content: bytes) -> None:
    with contextlib.suppress(OSError), open(path, "wb", opener=open_private) as file:
        file.write(content)
