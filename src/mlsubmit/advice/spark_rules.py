"""Rules on a Spark application and its stages, from its event log."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from mlsubmit.advice.evidence import MEGABYTE, Evidence, Flags, Hit, duration, rate, size
from mlsubmit.advice.rulebook import Rulebook
from mlsubmit.advice.tally import DETAIL_ROWS, Stage, Task

_PARTITION_SETTINGS = ("spark.default.parallelism", "spark.sql.shuffle.partitions")
_HEAP_FULL = re.compile(r"OutOfMemory|(code|status):? 52\b")
_CONTAINER_FULL = re.compile("OOMKilled|memory limit", re.I)


def spill(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    thresholds, app = book.thresholds("spill"), job.app
    if not app or app.totals.spill < max(thresholds["min_megabytes"] * MEGABYTE, 1):
        return
    there_and_back = 2 * app.totals.spill / MEGABYTE / thresholds["disk_megabytes_per_second"]
    worst = max(app.stages, key=lambda stage: stage.totals.spill, default=None)
    seconds = min(there_and_back, app.totals.run) / (worst.slots if worst else 1)
    heap = job.driver_heap if job.local else job.executor_heap
    values = {"size": size(app.totals.spill), "heap": size(heap)}
    solutions = job.more_task_memory(thresholds["growth"]) | {"split": ()}
    tasks = [task for task in worst.longest if task.spill] if worst else []
    yield Hit("spill", seconds, values, solutions, tasks)


def tiny_tasks(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    thresholds, app = book.thresholds("tiny-tasks"), job.app
    if not app:
        return
    # By subtraction, since the shortest stages are not kept one by one.
    sums = [stage.totals for stage in app.stages]
    sound = [one for one in sums if one.seconds > thresholds["max_seconds_each"] * one.tasks]
    tasks = app.totals.tasks - sum(one.tasks for one in sound)
    seconds = app.totals.seconds - sum(one.seconds for one in sound)
    run = app.totals.run - sum(one.run for one in sound)
    if tasks < max(thresholds["min_tasks"], 1) or seconds > thresholds["max_seconds_each"] * tasks:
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
    if app.compacted:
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
        solutions = job.more_task_memory(book.thresholds("failed-tasks")["growth"]) | solutions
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
    growth, reasons = book.thresholds("lost-executors")["growth"], [one.reason for one in lost]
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


def uneven_stages(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    """One hit a rule: the sum over all stages, with the worst of them as the example.

    A long task has one cause. Time spent waiting for shuffle blocks is the transfer's. The rest is
    skew if the task had more data, the host's if its other tasks are slow too, or else a straggler.
    """
    by_rule: dict[str, list[Hit]] = defaultdict(list)
    for stage in job.app.stages if job.app else ():
        tail = _skew(stage, book) or _slow_host(job, stage, book) or _straggler(stage, book)
        for hit in filter(None, (tail, _slow_shuffle(stage, book), _few_tasks(stage, book))):
            hit.values.update(stage=stage.id, name=stage.name)
            by_rule[hit.rule].append(hit)
    for found in by_rule.values():
        hits = sorted((hit for hit in found if hit.seconds > 0), key=lambda hit: -hit.seconds)
        if hits:
            tasks = [task for hit in hits for task in hit.tasks][: 2 * DETAIL_ROWS]
            hits[0].values["stages"] = len(hits)
            yield hits[0]._replace(seconds=sum(hit.seconds for hit in hits), tasks=tasks)


def _skew(stage: Stage, book: Rulebook) -> Hit | None:
    thresholds = book.thresholds("data-skew")
    ratio = thresholds["min_size_ratio"]
    tasks = [
        task
        for task in _long_tasks(stage, thresholds)
        if task.size >= thresholds["min_megabytes"] * MEGABYTE
        and (task.size > ratio * stage.median_size or task.records > ratio * stage.median_records)
    ]
    if not tasks or tasks[0] != stage.longest[0]:
        return None
    values = {"size": size(tasks[0].size), "median_size": size(stage.median_size)}
    seconds = _gain(stage, longest=tasks[0].work - stage.median_work)
    return Hit("data-skew", seconds, _compared(stage) | values, {"spread": ()}, tasks)


def _slow_host(job: Evidence, stage: Stage, book: Rulebook) -> Hit | None:
    thresholds, pace = book.thresholds("slow-host"), stage.slowest_host
    if (
        not pace
        or pace.tasks < thresholds["min_tasks"]
        or pace.slowdown < thresholds["min_slowdown"]
    ):
        return None
    wasted = 1 - 1 / pace.slowdown
    if stage.longest[0].work * wasted > 2 * pace.work:
        return None  # a task elsewhere matters far more
    seconds = _gain(stage, longest=pace.longest.work * wasted, removable=pace.work * wasted)
    values = {"host": pace.host, "tasks": pace.tasks, "slowdown": f"{pace.slowdown:.1f}"}
    solutions: dict[str, Flags] = {"inspect": ()}
    # Spark never puts the second copy on the same host.
    if pace.host == pace.longest.host and not job.switched_on("spark.speculation"):
        solutions = {"speculate": ("--conf", "spark.speculation=true"), **solutions}
    tasks = [task for task in stage.longest if task.executor == pace.longest.executor]
    return Hit("slow-host", seconds, values, solutions, tasks or [pace.longest])


def _straggler(stage: Stage, book: Rulebook) -> Hit | None:
    if not (tasks := _long_tasks(stage, book.thresholds("straggler"))):
        return None
    seconds = _gain(stage, longest=tasks[0].work - stage.median_work)
    return Hit("straggler", seconds, _compared(stage), {"balance": ()}, tasks)


def _slow_shuffle(stage: Stage, book: Rulebook) -> Hit | None:
    thresholds = book.thresholds("slow-shuffle")
    slow = thresholds["max_megabytes_per_second"] * MEGABYTE
    tasks = [
        task
        for task in stage.longest_waits
        if task.wait >= thresholds["min_wait_share"] * task.run
        and 0 < task.remote < slow * task.wait
    ]
    if not tasks:
        return None
    worst = tasks[0]
    values = {
        "task": worst.id,
        "wait": duration(worst.wait),
        "size": size(worst.remote),
        "bandwidth": rate(worst.remote / worst.wait),
    }
    seconds = _gain(stage, longest=worst.wait, removable=stage.totals.wait)
    return Hit("slow-shuffle", seconds, values, {"inspect": (), "larger": ()}, tasks)


def _few_tasks(stage: Stage, book: Rulebook) -> Hit | None:
    thresholds, used = book.thresholds("few-tasks"), stage.totals.tasks / stage.cores
    if used > thresholds["max_used_share"] or stage.seconds < thresholds["min_stage_seconds"]:
        return None
    seconds = stage.longest[0].work * (1 - used)
    values = {"time": duration(stage.seconds), "tasks": stage.totals.tasks, "cores": stage.cores}
    return Hit("few-tasks", seconds, values, {"split": ()}, stage.longest)


def _long_tasks(stage: Stage, thresholds: dict[str, float]) -> Sequence[Task]:
    if stage.totals.tasks < thresholds["min_tasks"]:
        return ()
    return [t for t in stage.longest if t.work > thresholds["min_time_ratio"] * stage.median_work]


def _compared(stage: Stage) -> dict[str, object]:
    worst = stage.longest[0]
    median = duration(stage.median_work)
    return {"task": worst.id, "longest": duration(worst.work), "median": median}


def _gain(stage: Stage, longest: float, removable: float = 0.0) -> float:
    """How much sooner the stage could end, were its worst task shorter by `longest`.

    `removable` is task time that would vanish. Other work only moves to other cores.
    """
    even = (stage.totals.seconds - removable) / stage.slots
    return min(stage.seconds - even, max(longest, removable / stage.slots))


RULES = (spill, tiny_tasks, idle_cores, failed_tasks, lost_executors, uneven_stages)
