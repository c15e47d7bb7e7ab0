"""Recorded jobs. A `Job` is a view of a job's folder, which any process can open."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mlsubmit
from mlsubmit.errors import (
    JobFailed,
    MlsubmitError,
    SetupError,
    UsageError,
    did_you_mean,
    failure_text,
)
from mlsubmit.host import folders, schema
from mlsubmit.host.cancel import TICK_SECONDS
from mlsubmit.host.streams import Streams, warn_caller
from mlsubmit.options.values import seconds, timestamp
from mlsubmit.run import drafts, store
from mlsubmit.run.folder import JobFolder
from mlsubmit.run.logs import read_logs
from mlsubmit.run.record import Record, State
from mlsubmit.run.recovery import recover

if TYPE_CHECKING:
    from mlsubmit.advice.advise import Advice

_KILL_SECONDS = 150
# Each try may start a JVM.
_SECONDS_BETWEEN_RECOVERIES = 15


class Job:
    """A recorded job. Every property tells the present, by reading the record until it has
    ended."""

    def __init__(
        self, folder: JobFolder, record: Record | None = None, streams: Streams | None = None
    ) -> None:
        self._folder = folder
        self._known = record or folder.read()
        self._streams = streams or Streams()
        self._outputs: dict[str, Any] | None = None
        self._fault: SetupError | None = None
        self._next_recovery = 0.0

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.name} {self._known.state}>"

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """For a notebook."""
        status = self.status()
        lines = [f"job {self.id} ({self.name}): {self.state} after {self.elapsed:.1f} s"]
        lines += [failure_text(status)] if status["cause"] else []
        lines += [f"{self.app_id} {status['tracking_url'] or ''}"] if self.app_id else []
        lines += (f"{name} = {value}" for name, value in list(self.metrics.items())[-20:])
        lines += [f"outputs: {', '.join(status['outputs'])}"] if status["outputs"] else []
        printer.text("\n  ".join(lines))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._folder, self._known)

    @property
    def _record(self) -> Record:
        if self._known.state.is_final:
            return self._known
        if time.monotonic() < self._next_recovery:
            self._known = self._folder.read()
            return self._known
        had_fault, (self._known, self._fault) = self._fault, recover(self._folder)
        if self._fault:
            self._next_recovery = time.monotonic() + _SECONDS_BETWEEN_RECOVERIES
            if not had_fault:
                warn_caller(f"{self._fault.message}; {self._fault.hint}")
        return self._known

    @property
    def id(self) -> str:
        return self._known.id

    @property
    def name(self) -> str:
        return self._known.name

    @property
    def state(self) -> State:
        return self._record.state

    @property
    def returncode(self) -> int | None:
        """The exit code that the command line gives; None until the job has ended."""
        return self._record.returncode

    @property
    def cause(self) -> str | None:
        return self._record.cause

    @property
    def app_id(self) -> str | None:
        """The Spark application's id, or None for a job that never needed Spark."""
        return self._record.app_id

    @property
    def may_be_running(self) -> bool:
        """Whether it has ended without its cluster confirming that. `kill` then tries again."""
        return self._record.may_be_running

    @property
    def attempts(self) -> list[dict[str, Any]]:
        return [schema.to_json(attempt) for attempt in self._record.attempts]

    @property
    def stats(self) -> dict[str, Any]:
        return dict(self._record.stats)

    @property
    def metrics(self) -> dict[str, float]:
        """The numbers that the script printed as NAME=NUMBER, once the job has ended."""
        return dict(self._record.metrics)

    @property
    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults, without secrets."""
        return dict(self._known.options)

    @property
    def elapsed(self) -> float:
        """Seconds from submission to the end, or to now."""
        ended = self._record.ended
        return (timestamp(ended) if ended else time.time()) - timestamp(self._known.started)

    @property
    def dir(self) -> Path:
        """${job.dir}: a folder for checkpoints and models that lasts across retries."""
        return self._folder.data

    @property
    def log_path(self) -> Path:
        return self._folder.log

    @property
    def event_log_dir(self) -> str | None:
        return self._known.event_log_dir

    @property
    def stdout(self) -> str:
        """What the script printed: all of it after a `submit` that waited, else the capped copy."""
        whole = self._streams.captured()
        if whole is None:
            whole = b"".join(data for name, data in log_chunks(self, False) if name == "stdout")
        return whole.decode(errors="replace")

    @property
    def outputs(self) -> dict[str, Any]:
        """Arrays, DataFrames and scalars for the outputs that were named without a path."""
        if not self.state.is_final:
            raise UsageError(f"job {self.id} has no outputs yet", "call wait() first")
        return self._load_outputs()

    def dataframe(self, name: str) -> Any:
        """One of `outputs` as a pandas DataFrame. A matrix's columns are C1, C2 and so on."""
        from mlsubmit.tables.kept import as_dataframe

        if name not in self.outputs:
            hint = did_you_mean(name, self.outputs) or f'name it with no path: outputs=["{name}"]'
            raise UsageError(f"job {self.id} has kept no output {name}", hint)
        return as_dataframe(self.outputs[name])

    def status(self) -> dict[str, Any]:
        """The whole record, as `mlsubmit status --json` prints it."""
        return {**self._record.public(), "dir": str(self.dir), "log": str(self.log_path)}

    def logs(self, *, follow: bool = False, jvm: bool = False) -> Iterator[str]:
        """What the script printed, or the JVM's log, line by line; with `follow`, to the end."""
        pending = b""
        for name, data in log_chunks(self, follow):
            if (name == "jvm") == jvm:
                *lines, pending = (pending + data).split(b"\n")
                yield from (line.decode(errors="replace") + "\n" for line in lines)
        if pending:
            yield pending.decode(errors="replace")

    def wait(self, timeout: float | None = None, *, check: bool = True) -> "Job":
        """Waits for the end. Raises `JobFailed` if `check`; `TimeoutError` leaves the job
        running."""
        began = time.monotonic()
        while not self._has_ended():
            if timeout is not None and time.monotonic() - began > timeout:
                raise TimeoutError(f"job {self.id} is still {self.state} after {timeout:g} s")
            time.sleep(TICK_SECONDS)
        if check and self.returncode != 0:
            raise JobFailed(self)
        return self

    def kill(self) -> "Job":
        """Ends the job, and raises unless that is confirmed. One that has ended stays as it is."""
        if self.state.is_final and self._known.may_be_running:
            from mlsubmit.run.orphans import kill_again

            kill_again(self._folder)
            self._known = self._folder.read()
        if not self.state.is_final:
            self._folder.kill_request.touch(0o600)
        try:
            self.wait(_KILL_SECONDS, check=False)
        except TimeoutError:
            raise MlsubmitError(
                f"job {self.id} may still be running: its launcher has not acted on the request",
                f"{self._fault.message if self._fault else 'if it is suspended, resume it'}; "
                "the request stands",
            ) from None
        if self.may_be_running:
            message = f"job {self.id} may still be running: its cluster has not confirmed the kill"
            raise MlsubmitError(message, "try again when the cluster manager can be reached")
        return self

    def rerun(self, *, check: bool = True, wait: bool = True, **overrides: Any) -> "Job":
        """A new job with the recorded options, under any that are given here."""
        return mlsubmit.rerun(self, check=check, wait=wait, **overrides)

    def clean(self) -> None:
        """Removes the job's record, logs, outputs and `dir`."""
        if not self.state.is_final:
            raise UsageError(f"job {self.id} is {self.state}", "wait for it, or kill it first")
        _remove(self._folder)

    def advise(
        self, *, rules: str | Path | None = None, stage: int | None = None, **connection: Any
    ) -> "Advice":
        """Why the job was slow, and which option to change. See `mlsubmit.advise`."""
        return mlsubmit.advise(self, rules=rules, stage=stage, **connection)

    def _has_ended(self) -> bool:
        """Whether the job has ended. Raises where waiting cannot help."""
        if self.state.is_final:
            return True
        if self._fault and not self._fault.transient:
            self._next_recovery = 0
            raise self._fault
        return False

    def _load_outputs(self) -> dict[str, Any]:
        if self._outputs is None and self._known.outputs:
            from mlsubmit.tables.kept import load

            folder = self._folder.outputs
            self._outputs = {
                name: load(folder / file) for name, file in self._known.outputs.items()
            }
        return self._outputs or {}


def get_job(job_id: str) -> Job:
    """Finds a job by id, by a prefix that only one id has, by name (its newest), or "last"."""
    job = Job(store.find(job_id))
    job._known = job._record
    return job


def list_jobs(*, name: str | None = None, state: str | None = None) -> list[Job]:
    """The recorded jobs, newest first."""
    root = folders.jobs_folder()
    return [Job(JobFolder(root / job["id"])) for job in summaries(name, state)]


def clean_jobs(older_than: str | float = "30d", *, dry_run: bool = False) -> list[str]:
    """Removes the jobs that ended that long ago, and returns their ids."""
    old = store.older_than(seconds(str(older_than)))
    for folder in () if dry_run else old:
        _remove(folder)
    return [folder.id for folder in old]


def _remove(folder: JobFolder) -> None:
    """Removes a job's folder, and the remote drafts that its driver has left."""
    if (places := drafts.places_of(folder)) and drafts.has_ended(folder):
        from mlsubmit.api.connection import connect, connection_layers, layer_of

        prefix = drafts.prefix(folder)
        try:
            with connect(connection_layers(None, {}, layer_of(folder.read(), folder.id))) as ask:
                for place in places:
                    for kept in ask({"ask": "sweep", "folder": place, "prefix": prefix}):
                        warn_caller(f"what was there before job {folder.id} is in {kept}")
        except MlsubmitError as error:
            warn_caller(f"{prefix}* may be left in {', '.join(places)}: {error.message}")
    store.remove(folder)


def summaries(
    name: str | None,
    state: str | None,
    metrics: Sequence[str] = (),
    sort: str | None = None,
    reverse: bool = False,
) -> list[dict[str, Any]]:
    """A few fields of each job, which is far quicker than `list_jobs`.

    Some job must have each of `metrics`. Those without the one to `sort` by come last.
    """
    jobs = store.select(store.summaries(warn_caller), name, state)
    known = {metric for job in jobs for metric in job["metrics"]} if metrics else set()
    for metric in metrics:
        if jobs and metric not in known:
            hint = did_you_mean(metric, known) or f"have the script print {metric}=NUMBER"
            raise UsageError(f"none of these jobs has a metric {metric}", hint)
    if sort is None:
        return jobs[::-1] if reverse else jobs
    sign = -1 if reverse else 1
    return sorted(jobs, key=lambda job: sign * job["metrics"].get(sort, sign * float("inf")))


def log_chunks(job: Job, follow: bool) -> Iterator[tuple[str, bytes]]:
    """Pieces of "stdout" and "jvm", as they were written."""
    return read_logs(job._folder, lambda: not follow or job._has_ended())
