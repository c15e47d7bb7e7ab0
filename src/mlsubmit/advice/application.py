"""What is kept of a Spark application's event log. Times are seconds and sizes are bytes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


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
