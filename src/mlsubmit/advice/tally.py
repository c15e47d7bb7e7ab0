"""Sums up one stage's tasks as they stream past, in memory that does not grow with their number."""

import heapq
import math
from dataclasses import dataclass
from random import Random
from statistics import median_low
from typing import Generic, TypeVar

from mlsubmit.advice.application import Pace, Stage, Task, Totals

DETAIL_ROWS = 5
_SAMPLE = 1000  # medians are exact up to this many tasks
_CLOCK = 0.001  # Spark measures in milliseconds, and a logarithm needs more than zero

T = TypeVar("T")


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
