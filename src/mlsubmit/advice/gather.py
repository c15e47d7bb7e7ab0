"""Collects the evidence: a job's record, its event log, and what this machine could offer it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mlsubmit.advice import eventlog, logfiles
from mlsubmit.advice.application import Application
from mlsubmit.advice.evidence import Evidence
from mlsubmit.advice.rulebook import Rulebook
from mlsubmit.advice.units import GIGABYTE, MEGABYTE
from mlsubmit.errors import UsageError
from mlsubmit.values import size_bytes

if TYPE_CHECKING:
    from mlsubmit.jobs.job import Job

_OVERHEAD = 384 * MEGABYTE  # the least that Spark adds to an executor's heap


def gather(target: Job | str | Path, book: Rulebook, stage: int | None) -> Evidence:
    return _of_log(str(target), book, stage)


def _of_log(location: str, book: Rulebook, stage: int | None) -> Evidence:
    app = eventlog.read(logfiles.lines(location), stage=stage)
    if app is None:
        raise UsageError(
            f"{location} holds no Spark events",
            "give a job's id, or a file or folder from spark.eventLog.dir",
        )
    evidence = of_application(app, location, book)
    return evidence if stage is None else _narrow(evidence, stage, book)


def of_application(app: Application, location: str, book: Rulebook) -> Evidence:
    title = f"{app.name} ({app.id})" if app.name and app.id else location
    return _with_app(Evidence(title, app.seconds, missing=[book.say("log_only")]), app, book)


def _with_app(evidence: Evidence, app: Application, book: Rulebook) -> Evidence:
    missing = list(evidence.missing)
    if not app.finished and not evidence.options.get("warm"):
        missing.append(book.say("unfinished_log"))
    if app.damaged_lines:
        missing.append(book.say("damaged_lines", count=f"{app.damaged_lines:,}"))
    heap = _size(app, "spark.executor.memory", GIGABYTE)
    return replace(
        evidence,
        app=app,
        missing=missing,
        master=app.properties.get("spark.master", evidence.master),
        driver_heap=_size(app, "spark.driver.memory", evidence.driver_heap),
        executor_heap=heap,
        executor_overhead=_size(app, "spark.executor.memoryOverhead", max(heap // 10, _OVERHEAD)),
    )


def _narrow(evidence: Evidence, stage: int, book: Rulebook) -> Evidence:
    """Leaves out what belongs to the whole job, so that shares are of the stage's own time."""
    app = evidence.app
    if not app or not app.timeline:
        hint = evidence.missing[0] if evidence.missing and not app else "leave out --stage"
        raise UsageError(f"no task of stage {stage} is known for {evidence.title}", hint)
    start, end = min(task.start for task in app.timeline), max(task.end for task in app.timeline)
    seconds = max(app.stage_seconds, 0.001)
    app = replace(app, start=start, end=end, core_seconds=0, lost_executors=[], file_collects=0)
    title = book.say("stage", job=evidence.title, stage=stage)
    return replace(evidence, title=title, seconds=seconds, stats={}, app=app)


def _size(app: Application, key: str, default: int) -> int:
    try:
        return size_bytes(app.properties.get(key, ""))
    except UsageError:
        return default
