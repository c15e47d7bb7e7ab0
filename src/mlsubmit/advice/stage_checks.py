"""Why a stage took longer than its work, spread evenly over its cores, would have.

A long task has one cause. Time spent waiting for shuffle blocks is the transfer's. The rest is
skew if the task had more data, the host's if its other tasks are slow too, and else a straggler.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mlsubmit.advice.application import Stage, Task
from mlsubmit.advice.evidence import Evidence, Flags, Hit
from mlsubmit.advice.rulebook import Rulebook
from mlsubmit.advice.tally import DETAIL_ROWS
from mlsubmit.advice.units import MEGABYTE, duration, rate, size


def uneven_stages(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    """One hit a rule: the sum over all stages, with the worst of them as the example."""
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
    limits = book.limits("data-skew")
    ratio = limits["min_size_ratio"]
    tasks = [
        task
        for task in _long_tasks(stage, limits)
        if task.size >= limits["min_megabytes"] * MEGABYTE
        and (task.size > ratio * stage.median_size or task.records > ratio * stage.median_records)
    ]
    if not tasks or tasks[0] != stage.longest[0]:
        return None
    values = {"size": size(tasks[0].size), "median_size": size(stage.median_size)}
    seconds = _gain(stage, longest=tasks[0].work - stage.median_work)
    return Hit("data-skew", seconds, _compared(stage) | values, {"spread": ()}, tasks)


def _slow_host(job: Evidence, stage: Stage, book: Rulebook) -> Hit | None:
    limits, pace = book.limits("slow-host"), stage.slowest_host
    if not pace or pace.tasks < limits["min_tasks"] or pace.slowdown < limits["min_slowdown"]:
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
    if not (tasks := _long_tasks(stage, book.limits("straggler"))):
        return None
    seconds = _gain(stage, longest=tasks[0].work - stage.median_work)
    return Hit("straggler", seconds, _compared(stage), {"balance": ()}, tasks)


def _slow_shuffle(stage: Stage, book: Rulebook) -> Hit | None:
    limits = book.limits("slow-shuffle")
    slow = limits["max_megabytes_per_second"] * MEGABYTE
    tasks = [
        task
        for task in stage.longest_waits
        if task.wait >= limits["min_wait_share"] * task.run and 0 < task.remote < slow * task.wait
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
    limits, used = book.limits("few-tasks"), stage.totals.tasks / stage.cores
    if used > limits["max_used_share"] or stage.seconds < limits["min_stage_seconds"]:
        return None
    seconds = stage.longest[0].work * (1 - used)
    values = {"time": duration(stage.seconds), "tasks": stage.totals.tasks, "cores": stage.cores}
    return Hit("few-tasks", seconds, values, {"split": ()}, stage.longest)


def _long_tasks(stage: Stage, limits: dict[str, float]) -> Sequence[Task]:
    if stage.totals.tasks < limits["min_tasks"]:
        return ()
    return [t for t in stage.longest if t.work > limits["min_time_ratio"] * stage.median_work]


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
