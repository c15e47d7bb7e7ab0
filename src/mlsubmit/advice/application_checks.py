"""Checks of a Spark application as a whole, from its event log."""

import math
import re
from collections.abc import Iterator

from mlsubmit.advice.evidence import Evidence, Flags, Hit
from mlsubmit.advice.rulebook import Rulebook
from mlsubmit.advice.tally import DETAIL_ROWS
from mlsubmit.advice.units import MEGABYTE, duration, size

_PARTITION_SETTINGS = ("spark.default.parallelism", "spark.sql.shuffle.partitions")
_HEAP_FULL = re.compile(r"OutOfMemory|(code|status):? 52\b")
_CONTAINER_FULL = re.compile("OOMKilled|memory limit", re.I)


def spill(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    limits, app = book.limits("spill"), job.app
    if not app or app.totals.spill < max(limits["min_megabytes"] * MEGABYTE, 1):
        return
    there_and_back = 2 * app.totals.spill / MEGABYTE / limits["disk_megabytes_per_second"]
    worst = max(app.stages, key=lambda stage: stage.totals.spill, default=None)
    seconds = min(there_and_back, app.totals.run) / (worst.slots if worst else 1)
    heap = job.driver_heap if job.local else job.executor_heap
    values = {"size": size(app.totals.spill), "heap": size(heap)}
    solutions = job.more_task_memory(limits["growth"]) | {"split": ()}
    tasks = [task for task in worst.longest if task.spill] if worst else []
    yield Hit("spill", seconds, values, solutions, tasks)


def tiny_tasks(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    limits, app = book.limits("tiny-tasks"), job.app
    if not app:
        return
    # By subtraction, since the shortest stages are not kept one by one.
    sums = [stage.totals for stage in app.stages]
    sound = [one for one in sums if one.seconds > limits["max_seconds_each"] * one.tasks]
    tasks = app.totals.tasks - sum(one.tasks for one in sound)
    seconds = app.totals.seconds - sum(one.seconds for one in sound)
    run = app.totals.run - sum(one.run for one in sound)
    if tasks < max(limits["min_tasks"], 1) or seconds > limits["max_seconds_each"] * tasks:
        return
    cores = max(app.cores, 1)
    solutions = job.unforce_spark()
    widest = max((one for one in sums if one not in sound), key=lambda o: o.tasks, default=None)
    # Fewer partitions must not make a second's task out of each sound stage that shares them.
    shared = [one.run for one in sums if widest and one.tasks == widest.tasks]
    better = max(2 * cores, math.ceil(max(shared, default=0)))
    for key in _PARTITION_SETTINGS:
        if widest and app.properties.get(key) == str(widest.tasks) and better < widest.tasks / 2:
            solutions["partitions"] = ("--conf", f"{key}={better}")
    overhead = max(seconds - run, 0)
    values = {
        "tasks": f"{tasks:,}",
        "mean": duration(seconds / tasks),
        "overhead": duration(overhead / tasks),
    }
    yield Hit("tiny-tasks", overhead / cores, values, solutions or {"merge": ()})


def idle_cores(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    app = job.app
    if not app or job.local or not app.core_seconds or job.stats.get("spark_instructions") == 0:
        return
    # Executors that dynamic allocation gave back are not idle.
    seconds = app.core_seconds / app.cores - app.stage_seconds
    needed = max(math.ceil(app.widest_stage / app.cores * app.executors), 1)
    solutions: dict[str, Flags] = {}
    if not job.switched_on("spark.dynamicAllocation.enabled"):
        if needed < app.executors:
            solutions["fewer"] = ("--num-executors", str(needed))
        solutions["dynamic"] = ()
    if job.stats or not solutions:
        solutions["driver"] = ()
    values = {
        "used": f"{app.totals.seconds / app.core_seconds:.0%}",
        "cores": app.cores,
    }
    yield Hit("idle-cores", seconds, values, solutions, unused=True)


def failed_tasks(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    if not job.app or not job.app.failures.count:
        return
    failures = job.app.failures
    solutions: dict[str, Flags] = {"logs": ()}
    if any(map(_HEAP_FULL.search, failures.reasons)):
        solutions = job.more_task_memory(book.limits("failed-tasks")["growth"]) | solutions
    values = {
        "count": f"{failures.count:,}",
        "time": duration(failures.seconds),
        "reasons": ", ".join(f"{name} ({n})" for name, n in failures.reasons.most_common(3)),
    }
    seconds = failures.seconds / min(failures.count, max(job.app.cores, 1))
    yield Hit("failed-tasks", seconds, values, solutions, failures.longest)


def lost_executors(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    if not job.app or not (lost := job.app.lost_executors):
        return
    growth, reasons = book.limits("lost-executors")["growth"], [one.reason for one in lost]
    solutions: dict[str, Flags] = {"logs": ()}
    if any(map(_CONTAINER_FULL.search, reasons)):
        megabytes = math.ceil(job.executor_overhead * growth / MEGABYTE)
        solutions = {"overhead": ("--conf", f"spark.executor.memoryOverhead={megabytes}m")}
    elif any(map(_HEAP_FULL.search, reasons)) and not job.local:
        solutions = job.more_task_memory(growth)
    hosts = ", ".join(list(dict.fromkeys(one.host for one in lost))[:DETAIL_ROWS])
    values = {"count": len(lost), "hosts": hosts, "reason": reasons[0]}
    seconds = job.app.lost_core_seconds / max(job.app.cores, 1)
    yield Hit("lost-executors", seconds, values, solutions)


CHECKS = (spill, tiny_tasks, idle_cores, failed_tasks, lost_executors)
