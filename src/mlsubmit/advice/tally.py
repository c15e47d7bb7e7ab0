"""What is kept of a Spark application's event log, in memory that does not grow with its tasks.

Times are seconds and sizes are bytes.
"""

import heapq
import math
from collections import Counter
from dataclasses import dataclass, field
from random import Random
from statistics import median_low
from typing import Generic, NamedTuple, TypeVar

DETAIL_ROWS = 5
_SAMPLE = 1000  # medians are exact up to this many tasks
_CLOCK = 0.001  # Spark measures in milliseconds, and a logarithm needs more than zero

T = TypeVar("T")


class Task(NamedTuple):
    """`run` is the part of `end - start` spent in the task's own code, `wait` and `gc` included."""

    stage: int
    id: int
    host: str
    executor: str
    start: float
    end: float
    outcome: str
    run: float
    wait: float  # for shuffle blocks to arrive
    gc: float
    write: float  # of shuffle blocks
    size: int  # input and shuffle read
    remote: int  # the part of `size` that was fetched from other executors
    records: int
    spill: int

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def work(self) -> float:
        return self.run - self.wait


@dataclass(slots=True)
class Totals:
    """Sums over successful tasks."""

    tasks: int = 0
    seconds: float = 0.0
    run: float = 0.0
    wait: float = 0.0
    gc: float = 0.0
    write: float = 0.0
    remote: int = 0
    spill: int = 0

    def add(self, task: Task) -> None:
        self.tasks += 1
        self.seconds += task.seconds
        self.run += task.run
        self.wait += task.wait
        self.gc += task.gc
        self.write += task.write
        self.remote += task.remote
        self.spill += task.spill


class Pace(NamedTuple):
    """A host's typical task over that of the other hosts, after allowing for larger inputs."""

    host: str
    tasks: int
    slowdown: float
    work: float
    longest: Task


class Stage(NamedTuple):
    """One attempt of a stage, from its first task's start to its last task's end."""

    id: int
    name: str
    seconds: float
    cores: int
    totals: Totals
    median_work: float
    median_size: int
    median_records: int
    longest: list[Task]
    longest_waits: list[Task]
    slowest_host: Pace | None

    @property
    def slots(self) -> int:
        """How many of its tasks could run at once."""
        return min(self.cores, self.totals.tasks)


@dataclass
class Failures:
    count: int = 0
    seconds: float = 0.0
    reasons: Counter[str] = field(default_factory=Counter)
    longest: list[Task] = field(default_factory=list)


class LostExecutor(NamedTuple):
    host: str
    reason: str


@dataclass
class Application:
    """`stages` and `timeline` hold only the longest stages and tasks; the sums cover all."""

    id: str | None = None
    name: str | None = None
    properties: dict[str, str] = field(default_factory=dict)
    start: float = 0.0
    end: float = 0.0
    finished: bool = False
    compacted: bool = False
    damaged_lines: int = 0
    cores: int = 0  # the most at one time
    executors: int = 0  # likewise
    core_seconds: float = 0.0  # held, whether used or not
    stage_seconds: float = 0.0  # during which any stage ran
    widest_stage: int = 0  # in tasks
    file_collects: int = 0  # stages that wrote a result to disk for the driver to read back
    file_collect_seconds: float = 0.0
    totals: Totals = field(default_factory=Totals)
    stages: list[Stage] = field(default_factory=list)
    timeline: list[Task] = field(default_factory=list)
    failures: Failures = field(default_factory=Failures)
    lost_executors: list[LostExecutor] = field(default_factory=list)
    lost_core_seconds: float = 0.0  # until they were replaced, and of the tasks lost with them

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Largest(Generic[T]):
    """Keeps the `limit` items of the greatest weight."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._heap: list[tuple[float, int, T]] = []
        self._seen = 0

    def add(self, weight: float, item: T) -> None:
        self._seen += 1
        if len(self._heap) < self._limit:
            heapq.heappush(self._heap, (weight, -self._seen, item))
        elif weight > self._heap[0][0]:
            heapq.heapreplace(self._heap, (weight, -self._seen, item))

    def items(self) -> list[T]:
        """The heaviest first."""
        return [item for _, _, item in sorted(self._heap, reverse=True)]


@dataclass(slots=True)
class _Place:
    """A host's or an executor's tasks. Its longest stays out of the geometric means, so that one
    straggler does not make a host look slow."""

    longest: Task
    others: int = 0
    work: float = 0.0
    log_work: float = 0.0
    log_size: float = 0.0

    def add(self, task: Task) -> None:
        if task.work > self.longest.work:
            task, self.longest = self.longest, task
        self.others += 1
        self.work += task.work
        self.log_work += math.log(task.work + _CLOCK)
        self.log_size += math.log(task.size + 1)


class StageTally:
    """Sums up one stage's tasks as they stream past."""

    def __init__(self, stage_id: int, name: str) -> None:
        self.id, self.name = stage_id, name
        self.start, self.end = math.inf, -math.inf
        self.totals = Totals()
        self._cores = 1
        self._sample: list[tuple[float, int, int]] = []
        self._random = Random(0)  # so that a log always gives the same findings
        self._longest: Largest[Task] = Largest(DETAIL_ROWS)
        self._waits: Largest[Task] = Largest(DETAIL_ROWS)
        self._hosts: dict[str, _Place] = {}
        self._executors: dict[str, _Place] = {}

    def cover(self, task: Task) -> None:
        """Any task, successful or not, is part of the stage's duration."""
        self.start, self.end = min(self.start, task.start), max(self.end, task.end)

    def add(self, task: Task, cores: int) -> None:
        """Counts a successful task, which ended while the application had `cores`."""
        self._cores = max(self._cores, cores)
        self.totals.add(task)
        self._longest.add(task.work, task)
        if task.wait:
            self._waits.add(task.wait, task)
        if len(self._sample) < _SAMPLE:
            self._sample.append((task.work, task.size, task.records))
        elif (slot := self._random.randrange(self.totals.tasks)) < _SAMPLE:
            self._sample[slot] = (task.work, task.size, task.records)
        _visit(self._hosts, task.host, task)
        if len(self._hosts) == 1:  # on a single host, its executors are compared instead
            _visit(self._executors, f"{task.host} (executor {task.executor})", task)

    def summary(self) -> Stage:
        """Needs at least one successful task."""
        work, sizes, records = zip(*self._sample, strict=True)
        return Stage(
            id=self.id,
            name=self.name,
            seconds=self.end - self.start,
            cores=self._cores,
            totals=self.totals,
            median_work=median_low(work),
            median_size=median_low(sizes),
            median_records=median_low(records),
            longest=self._longest.items(),
            longest_waits=self._waits.items(),
            slowest_host=_slowest(self._hosts if len(self._hosts) > 1 else self._executors),
        )


def _visit(places: dict[str, _Place], name: str, task: Task) -> None:
    if name in places:
        places[name].add(task)
    else:
        places[name] = _Place(task)


def _slowest(places: dict[str, _Place]) -> Pace | None:
    count = sum(place.others for place in places.values())
    log_work = sum(place.log_work for place in places.values())
    log_size = sum(place.log_size for place in places.values())
    paces = []
    for name, place in places.items():
        if 0 < place.others < count:
            elsewhere = count - place.others
            slower = place.log_work / place.others - (log_work - place.log_work) / elsewhere
            larger = place.log_size / place.others - (log_size - place.log_size) / elsewhere
            slowdown = math.exp(slower - max(larger, 0))
            work = place.work + place.longest.work
            paces.append(Pace(name, place.others + 1, slowdown, work, place.longest))
    return max(paces, key=lambda pace: pace.slowdown, default=None)
