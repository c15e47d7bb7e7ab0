"""Collects the evidence: a job's record, its event log, and what this machine could offer it."""

import math
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlsubmit.advice import eventlog, logfiles
from mlsubmit.advice.evidence import GIGABYTE, MEGABYTE, Evidence
from mlsubmit.advice.rulebook import Rulebook
from mlsubmit.advice.tally import Application
from mlsubmit.api.connection import layer_of
from mlsubmit.api.job import Job, get_job
from mlsubmit.errors import MlsubmitError, UsageError
from mlsubmit.host.blas import automatic_blas
from mlsubmit.host.machine import largest_heap
from mlsubmit.options.layers import Layer
from mlsubmit.options.values import is_uri, size_bytes, timestamp

# What `Job.status` returns.
Status = dict[str, Any]

_OVERHEAD = 384 * MEGABYTE  # the least that Spark adds to an executor's heap


def gather(
    target: Job | str | Path,
    book: Rulebook,
    stage: int | None,
    connection: Callable[..., list[Layer]],
) -> Evidence:
    """`connection` gives the layers of options for a remote log, above those that it is given."""
    if isinstance(target, str):
        target = _job_named(target) or target
    if isinstance(target, Job):
        evidence = _of_job(target, book, stage, connection(layer_of(target._known, target.id)))
    else:
        evidence = _of_log(str(target), book, stage, connection())
    return evidence if stage is None else _narrow(evidence, stage, book)


def _job_named(reference: str) -> Job | None:
    """None for an event log. A job wins over a file of its name, which ./NAME selects."""
    if is_uri(reference) or ("/" in reference and os.access(reference, os.F_OK)):
        return None
    try:
        return get_job(reference)
    except UsageError:
        if "/" in reference or os.access(reference, os.F_OK):
            return None
        raise


def _of_job(recorded: Job, book: Rulebook, stage: int | None, layers: list[Layer]) -> Evidence:
    state, job = recorded.state, recorded.status()
    stats, options = job["stats"], job["options"]
    start, end = _last_attempt(job)
    here = options.get("deploy_mode") != "cluster"
    blas = automatic_blas()[0] if here and "heavy_hitters" in stats else None
    gaps = []
    if not state.is_final:
        gaps.append(book.say("unfinished_job"))
    elif job["returncode"] != 0:
        gaps.append(book.say("failed_job", state=state, cause=job["cause"]))
    if state.is_final and "heavy_hitters" not in stats:
        asked = options.get("advise") or options.get("stats")
        gaps.append(book.say("lost_statistics" if asked else "no_statistics"))
    evidence = Evidence(
        title=f"{job['name']} ({recorded.id})",
        seconds=max(end - start, 0),
        job_id=recorded.id,
        succeeded=job["returncode"] == 0,
        stats=stats,
        options=options,
        master=options.get("master", "local"),
        driver_heap=_size(
            (job["sizing"] or options).get("driver_memory"), stats.get("max_heap_bytes", GIGABYTE)
        ),
        largest_heap=largest_heap() if here else math.inf,
        installed_blas=blas.name if blas else None,
        missing=gaps,
        sources=recorded._folder.source_texts(),
    )
    if stats.get("spark_context") is False:  # so there is nothing that a log could add
        return evidence
    try:
        # A warm JVM's log holds its other jobs too.
        window = (start, end) if options.get("warm") else eventlog.ALL_TIME
        app = eventlog.read(_log_of(job, layers), stage=stage, window=window)
    except MlsubmitError as error:
        gap = book.say("unreadable_event_log", reason=error.message)
        return replace(evidence, missing=[*gaps, gap])
    if app:
        return _with_app(evidence, app, book)
    return replace(evidence, missing=[*gaps, book.say(_why_no_log(job))])


def _last_attempt(job: Status) -> tuple[float, float]:
    """Earlier attempts, and the pauses between them, left no evidence."""
    attempt = (job["attempts"] or [job])[-1]
    end = timestamp(attempt["ended"]) if attempt["ended"] else time.time()
    return timestamp(attempt["started"]), end


def _log_of(job: Status, layers: list[Layer]) -> Iterable[bytes]:
    if job["event_log_dir"] and job["app_id"]:
        app_id = job["stats"].get("spark_app_id", job["app_id"])
        return logfiles.lines(job["event_log_dir"], app_id, layers)
    # A local job that is running, or whose JVM died, has not told us its application's id.
    own = [path for path in Path(job["log"]).with_name("events").glob("*") if path.name[0] != "."]
    if not own:
        return ()
    return logfiles.lines(str(max(own, key=os.path.getmtime)), None, layers)


def _why_no_log(job: Status) -> str:
    options = job["options"]
    if job["event_log_dir"]:
        return "empty_event_log"
    if options.get("warm"):
        return "warm_event_log"
    return "event_log_off" if options.get("advise") or options.get("stats") else "no_event_log"


def _of_log(location: str, book: Rulebook, stage: int | None, layers: list[Layer]) -> Evidence:
    app = eventlog.read(logfiles.lines(location, None, layers), stage=stage)
    if app is None:
        raise UsageError(
            f"{location} holds no Spark events",
            "give a job's id, or a file or folder from spark.eventLog.dir",
        )
    return of_application(app, location, book)


def of_application(app: Application, location: str, book: Rulebook) -> Evidence:
    title = f"{app.name} ({app.id})" if app.name and app.id else location
    return _with_app(Evidence(title, app.seconds, missing=[book.say("log_only")]), app, book)


def _with_app(evidence: Evidence, app: Application, book: Rulebook) -> Evidence:
    missing = list(evidence.missing)
    if not app.finished and not evidence.options.get("warm"):
        missing.append(book.say("unfinished_log"))
    if app.compacted:
        missing.append(book.say("compacted_log"))
    if app.damaged_lines:
        missing.append(book.say("damaged_lines", count=f"{app.damaged_lines:,}"))
    heap = _size(app.properties.get("spark.executor.memory"), GIGABYTE)
    overhead = app.properties.get("spark.executor.memoryOverhead")
    return replace(
        evidence,
        app=app,
        missing=missing,
        master=app.properties.get("spark.master", evidence.master),
        driver_heap=_size(app.properties.get("spark.driver.memory"), evidence.driver_heap),
        executor_heap=heap,
        executor_overhead=_size(overhead, max(heap // 10, _OVERHEAD)),
    )


def _narrow(evidence: Evidence, stage: int, book: Rulebook) -> Evidence:
    """Leaves out what belongs to the whole job, so that shares are of the stage's own time."""
    app = evidence.app
    if not app or not app.timeline:
        hint = evidence.missing[-1] if evidence.missing and not app else "leave out --stage"
        raise UsageError(f"no task of stage {stage} is known for {evidence.title}", hint)
    start, end = min(task.start for task in app.timeline), max(task.end for task in app.timeline)
    seconds = max(app.stage_seconds, 0.001)
    app = replace(app, start=start, end=end, core_seconds=0, lost_executors=[], file_collects=0)
    title = book.say("stage", job=evidence.title, stage=stage)
    return replace(evidence, title=title, seconds=seconds, stats={}, app=app)


def _size(text: str | None, default: int) -> int:
    try:
        return size_bytes(text or "")
    except UsageError:
        return default
