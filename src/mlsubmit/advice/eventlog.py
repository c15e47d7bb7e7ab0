"""Folds the events of a Spark application into an `Application`, in one pass."""

import json
import math
import re
from collections.abc import Callable, Iterable
from typing import Any

from mlsubmit.advice.tally import (
    DETAIL_ROWS,
    Application,
    Largest,
    LostExecutor,
    Stage,
    StageTally,
    Task,
)

KEPT_STAGES = 1000
KEPT_TASKS = 1000
ALL_TIME = (0.0, math.inf)

_OPEN_STAGES = 200  # more than that have lost their end event
_KEPT_REASONS = 1000
_TEXT = 200
_EVENT = re.compile(rb'\{\s*"Event"\s*:\s*"([\w.$]+)"')
# Only these are kept, since others may hold secrets.
_PROPERTIES = (
    "spark.master",
    "spark.driver.memory",
    "spark.executor.memory",
    "spark.executor.memoryOverhead",
    "spark.default.parallelism",
    "spark.sql.shuffle.partitions",
    "spark.speculation",
    "spark.dynamicAllocation.enabled",
)
# How SystemDS fetches a result that is too large to collect. Its statistics do not count these.
_FILE_COLLECT = re.compile(r"RDDtoHDFS\(.*\n.*\.readBlobFromRDD\(")
_NOT_FAILURES = ("Success", "TaskKilled", "TaskCommitDenied")
_RELEASED = re.compile("killed by driver|decommission|stop signal|self-exiting.*shutdown", re.I)

Event = dict[str, Any]


def read(
    lines: Iterable[bytes], *, stage: int | None = None, window: tuple[float, float] = ALL_TIME
) -> Application | None:
    """None if no line is a Spark event.

    `stage` keeps that stage's tasks only. `window`, in seconds since the epoch, picks one job out
    of the log of a warm JVM.
    """
    reader = _Reader(stage, window)
    events = 0
    for line in lines:
        if not (match := _EVENT.match(line)):
            reader.app.damaged_lines += bool(line.strip())
            continue
        events += 1
        if handle := reader.handlers.get(match[1]):  # most of a log need not be parsed
            try:
                handle(json.loads(line.decode(errors="replace")))
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
                reader.app.damaged_lines += 1
    return reader.finish() if events else None


class _Reader:
    def __init__(self, stage: int | None, window: tuple[float, float]) -> None:
        self.app = Application()
        self.handlers: dict[bytes, Callable[[Event], None]] = {
            b"SparkListenerApplicationStart": self._application_started,
            b"SparkListenerApplicationEnd": self._application_ended,
            b"SparkListenerEnvironmentUpdate": self._environment,
            b"SparkListenerExecutorAdded": self._executor_added,
            b"SparkListenerExecutorRemoved": self._executor_removed,
            b"SparkListenerStageSubmitted": self._stage_submitted,
            b"SparkListenerStageCompleted": self._stage_completed,
            b"SparkListenerTaskEnd": self._task_ended,
            b"mlsubmit.Compacted": self._compacted,
        }
        self._only, self._window = stage, window
        self._first, self._now = math.inf, 0.0
        self._executors: dict[str, tuple[str, int]] = {}
        self._cores = self._lost_cores = 0
        self._open: dict[tuple[int, int], StageTally] = {}
        self._newest_stage = -1
        self._busy = (math.inf, -math.inf)
        self._stages: Largest[Stage] = Largest(KEPT_STAGES)
        self._timeline: Largest[Task] = Largest(KEPT_TASKS)
        self._failed: Largest[Task] = Largest(DETAIL_ROWS)

    def finish(self) -> Application:
        for key in list(self._open):
            self._close(key)
        app = self.app
        app.start, app.end = min(self._first, self._now), self._now
        app.stages = self._stages.items()
        app.timeline = sorted(self._timeline.items(), key=lambda task: task.start)
        app.failures.longest = self._failed.items()
        return app

    def _tick(self, time: float) -> bool:
        """Moves the clock on, and tells whether `time` is within the window."""
        inside = min(max(time, self._window[0]), self._window[1])
        self._first = min(self._first, inside)
        if inside > self._now:
            self.app.core_seconds += self._cores * (inside - self._now)
            self.app.lost_core_seconds += self._lost_cores * (inside - self._now)
            self._now = inside
        return inside == time

    def _application_started(self, event: Event) -> None:
        self._tick(_seconds(event["Timestamp"]))
        self.app.id = _text(event.get("App ID", "")) or None
        self.app.name = _text(event["App Name"])

    def _application_ended(self, event: Event) -> None:
        self._tick(_seconds(event["Timestamp"]))
        self.app.finished = True

    def _compacted(self, event: Event) -> None:
        self.app.compacted = True

    def _environment(self, event: Event) -> None:
        given = event["Spark Properties"]
        self.app.properties = {key: _text(given[key]) for key in _PROPERTIES if key in given}

    def _executor_added(self, event: Event) -> None:
        info = event["Executor Info"]
        host, cores = _text(info["Host"]), _count(info["Total Cores"])
        self._tick(_seconds(event["Timestamp"]))
        name = _text(event["Executor ID"])
        if name not in self._executors:
            self._executors[name] = host, cores
            self._cores += cores
            self._lost_cores = max(self._lost_cores - cores, 0)
        self.app.cores = max(self.app.cores, self._cores)
        self.app.executors = max(self.app.executors, len(self._executors))

    def _executor_removed(self, event: Event) -> None:
        name, reason = _text(event["Executor ID"]), str(event["Removed Reason"])
        inside = self._tick(_seconds(event["Timestamp"]))
        if name not in self._executors:
            return
        host, cores = self._executors.pop(name)
        self._cores -= cores
        if inside and not self.app.finished and not _RELEASED.search(reason):
            self._lost_cores += cores
            if len(self.app.lost_executors) < _KEPT_REASONS:
                self.app.lost_executors.append(LostExecutor(host, _reason(reason)))

    def _stage_submitted(self, event: Event) -> None:
        info = event["Stage Info"]
        self._begin(_stage_key(info), _text(info["Stage Name"]))

    def _stage_completed(self, event: Event) -> None:
        info = event["Stage Info"]
        tally = self._open.get(_stage_key(info))
        if tally and tally.totals.tasks and _FILE_COLLECT.search(info.get("Details", "")):
            self.app.file_collects += "SparkHadoopWriter" in tally.name  # not its parent stages
            self.app.file_collect_seconds += tally.end - tally.start
        self._close(_stage_key(info))

    def _task_ended(self, event: Event) -> None:
        task, key = _task(event), _stage_key(event)
        self._tick(task.end)
        if not self._tick(task.start) or self._only not in (None, task.stage):
            return
        if task.stage > self._newest_stage:  # its first event was dropped or rolled away
            self._begin(key, "")
        tally = self._open.get(key)
        if task.outcome != "Resubmitted":  # which repeats the times of an earlier success
            self._timeline.add(task.seconds, task)
            if tally:
                tally.cover(task)
        if task.outcome == "Success":
            self.app.totals.add(task)
            if tally:
                tally.add(task, self._cores)
        elif task.outcome not in _NOT_FAILURES:
            self._task_failed(task, event["Task End Reason"])

    def _task_failed(self, task: Task, reason: Event) -> None:
        failures = self.app.failures
        failures.count += 1
        failures.seconds += task.seconds
        self._failed.add(task.seconds, task)
        if task.outcome in ("ExecutorLostFailure", "Resubmitted"):
            self.app.lost_core_seconds += task.seconds
        name = _text(reason.get("Class Name", task.outcome))  # its message may hold secrets
        if name in failures.reasons or len(failures.reasons) < _KEPT_REASONS:
            failures.reasons[name] += 1

    def _begin(self, key: tuple[int, int], name: str) -> None:
        if len(self._open) >= _OPEN_STAGES:
            self._close(next(iter(self._open)))
        self._newest_stage = max(self._newest_stage, key[0])
        self._open.setdefault(key, StageTally(key[0], name))

    def _close(self, key: tuple[int, int]) -> None:
        if not (tally := self._open.pop(key, None)):
            return
        if tally.totals.tasks:
            self.app.widest_stage = max(self.app.widest_stage, tally.totals.tasks)
            self._stages.add(tally.end - tally.start, tally.summary())
        # Stages overlap, so their time is added once none is left open.
        self._busy = min(self._busy[0], tally.start), max(self._busy[1], tally.end)
        if not self._open:
            self.app.stage_seconds += max(self._busy[1] - self._busy[0], 0)
            self._busy = (math.inf, -math.inf)


def _stage_key(info: Event) -> tuple[int, int]:
    return _count(info["Stage ID"]), _count(info.get("Stage Attempt ID", 0))


def _task(event: Event) -> Task:
    info, metrics = event["Task Info"], event.get("Task Metrics") or {}
    shuffle, given = metrics.get("Shuffle Read Metrics", {}), metrics.get("Input Metrics", {})
    start, end = _seconds(info["Launch Time"]), _seconds(info["Finish Time"])
    run = _seconds(metrics.get("Executor Run Time", 0))
    remote = _count(shuffle.get("Remote Bytes Read", 0))
    local = _count(shuffle.get("Local Bytes Read", 0)) + _count(given.get("Bytes Read", 0))
    records = _count(shuffle.get("Total Records Read", 0)) + _count(given.get("Records Read", 0))
    return Task(
        stage=_count(event["Stage ID"]),
        id=_count(info["Task ID"]),
        host=_text(info["Host"]),
        executor=_text(info["Executor ID"]),
        start=start,
        end=max(start, end),
        outcome=_text(event["Task End Reason"]["Reason"]),
        run=run,
        wait=min(_seconds(shuffle.get("Fetch Wait Time", 0)), run),
        gc=_seconds(metrics.get("JVM GC Time", 0)),
        write=_count(metrics.get("Shuffle Write Metrics", {}).get("Shuffle Write Time", 0)) / 1e9,
        size=remote + local,
        remote=remote,
        records=records,
        spill=_count(metrics.get("Disk Bytes Spilled", 0)),
    )


def _count(value: Any) -> int:
    number = int(value)
    return number if 0 <= number < 2**63 else 0


def _seconds(milliseconds: Any) -> float:
    return _count(milliseconds) / 1000


def _reason(text: str) -> str:
    """Kubernetes says why a container ended only after a page about its pod."""
    said = re.findall(r"termination reason: \w+", text)
    return _text("; ".join([*said[:1], " ".join(text.split())]))


def _text(value: Any) -> str:
    return str(value)[:_TEXT]
