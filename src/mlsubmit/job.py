"""`Job`: a view of a job's folder, which any process can open."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from mlsubmit.errors import JobFailed, MlsubmitError, UsageError
from mlsubmit.jobs import store
from mlsubmit.jobs.folder import JobFolder, Recorded
from mlsubmit.jobs.logs import read_logs
from mlsubmit.jobs.record import Record, State
from mlsubmit.jobs.recover import current_record
from mlsubmit.options.values import timestamp

if TYPE_CHECKING:
    from mlsubmit.advice.advise import Advice
    from mlsubmit.jobs.recorder import Recorder
    from mlsubmit.launch.pool import Pool
    from mlsubmit.launch.prepared import Prepared

_POLL_SECONDS = 0.05
_KILL_SECONDS = 90


class Job:
    """Every property tells the present: the record is read again until the job has ended."""

    def __init__(
        self,
        folder: JobFolder,
        record: Record | None = None,
        stdout: Callable[[], bytes] | None = None,
        outputs: dict[str, object] | None = None,
    ) -> None:
        self._folder = folder
        self._known = record or current_record(folder)
        self._stdout = stdout
        self._outputs = outputs

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.name} {self._known['state']}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._folder, self._known)

    @property
    def _record(self) -> Record:
        if not State(self._known["state"]).is_final:
            self._known = current_record(self._folder)
        return self._known

    @property
    def id(self) -> str:
        return str(self._known["id"])

    @property
    def name(self) -> str:
        return str(self._known["name"])

    @property
    def state(self) -> State:
        return State(self._record["state"])

    @property
    def returncode(self) -> int | None:
        """The exit code that the command line gives; None until the job has ended."""
        return cast("int | None", self._record["returncode"])

    @property
    def cause(self) -> str | None:
        return cast("str | None", self._record["cause"])

    @property
    def app_id(self) -> str | None:
        """None for a job that never needed Spark."""
        return cast("str | None", self._record["app_id"])

    @property
    def attempts(self) -> list[dict[str, Any]]:
        return list(self._record["attempts"])

    @property
    def stats(self) -> dict[str, Any]:
        return dict(self._record["stats"])

    @property
    def options(self) -> dict[str, Any]:
        """Those that differ from their defaults, without secrets."""
        return dict(self._known["options"])

    @property
    def elapsed(self) -> float:
        """Seconds from submission to the end, or to now."""
        ended = self._record["ended"]
        return (timestamp(ended) if ended else time.time()) - timestamp(self._known["started"])

    @property
    def dir(self) -> Path:
        """${job.dir}: a folder for checkpoints and models that lasts across retries."""
        return self._folder.data

    @property
    def log_path(self) -> Path:
        return self._folder.log

    @property
    def event_log_dir(self) -> str | None:
        return cast("str | None", self._known["event_log_dir"])

    @property
    def stdout(self) -> str:
        """Whole and exact after a `submit` that waited; otherwise the stored, capped copy."""
        if self._stdout:
            return self._stdout().decode(errors="replace")
        return b"".join(data for name, data in self._chunks(False) if name == "stdout").decode(
            errors="replace"
        )

    @property
    def outputs(self) -> dict[str, Any]:
        """Arrays, DataFrames and scalars for the outputs that were named without a path."""
        if self._outputs is None:
            from mlsubmit.jobs.datafiles import load_outputs

            if not self.state.is_final:
                raise UsageError(f"job {self.id} has no outputs yet", "call wait() first")
            self._outputs = load_outputs(self._folder, self._known)
        return self._outputs

    def status(self) -> dict[str, Any]:
        """The whole record, as `mlsubmit status --json` prints it."""
        private = ("work", "cluster", "secret_sources")
        shown = {key: value for key, value in self._record.items() if key not in private}
        return {**shown, "dir": str(self.dir), "log": str(self.log_path)}

    def logs(self, *, follow: bool = False, jvm: bool = False) -> Iterator[str]:
        """What the script printed, or the JVM's log, line by line; with `follow`, to the end."""
        pending = b""
        for name, data in self._chunks(follow):
            if (name == "jvm") == jvm:
                *lines, pending = (pending + data).split(b"\n")
                yield from (line.decode(errors="replace") + "\n" for line in lines)
        if pending:
            yield pending.decode(errors="replace")

    def wait(self, timeout: float | None = None, *, check: bool = True) -> "Job":
        """Raises `JobFailed` unless `check` is false. `TimeoutError` leaves the job running."""
        began = time.monotonic()
        while not self.state.is_final:
            if timeout is not None and time.monotonic() - began > timeout:
                raise TimeoutError(f"job {self.id} is still {self.state} after {timeout:g} s")
            time.sleep(_POLL_SECONDS)
        if check and self.returncode != 0:
            raise JobFailed(self)
        return self

    def kill(self) -> "Job":
        """Returns when the job has ended. Idempotent: a job that has ended stays as it is."""
        if not self.state.is_final:
            self._folder.kill_request.touch(0o600)
        try:
            return self.wait(_KILL_SECONDS, check=False)
        except TimeoutError:
            raise MlsubmitError(
                f"job {self.id} may still be running: its launcher has not acted on the request",
                "if that launcher is suspended, resume it; the request stands",
            ) from None

    def rerun(self, *, check: bool = True, wait: bool = True, **overrides: Any) -> "Job":
        """A new job with the recorded options, under any that are given here."""
        from mlsubmit.jobs.start import prepare_rerun
        from mlsubmit.options.layers import keyword_layer
        from mlsubmit.options.sources import working_folder

        layer = keyword_layer({**overrides, **({} if wait else {"detach": True})}, working_folder())
        return run_prepared(prepare_rerun(self._folder, self._record, layer), check)

    def clean(self) -> None:
        """Removes the job's record, logs, outputs and `dir`."""
        if not self.state.is_final:
            raise UsageError(f"job {self.id} is {self.state}", "wait for it, or kill it first")
        store.remove(self._folder)

    def advise(self, *, rules: str | Path | None = None, stage: int | None = None) -> "Advice":
        """Why the job was slow, and which option to change."""
        from mlsubmit.advice.advise import advise

        return advise(Recorded(self._folder, self._record), rules=rules, stage=stage)

    def _chunks(self, follow: bool) -> Iterator[tuple[str, bytes]]:
        return read_logs(self._folder, lambda: not follow or self.state.is_final)


def run_prepared(
    prepared: "Prepared",
    check: bool,
    pool: "Pool | None" = None,
    on_recorded: "Callable[[Recorder], None] | None" = None,
) -> Job:
    """Runs a job for a Python caller. Imports late, so that reading records stays quick."""
    from mlsubmit.capture import Capture
    from mlsubmit.jobs.start import run_job

    capture = Capture()
    folder, record, outputs = run_job(prepared, capture, pool, on_recorded)
    if prepared.spec.detach:
        return Job(folder, record)
    return Job(folder, record, capture.stdout, outputs).wait(check=check)
