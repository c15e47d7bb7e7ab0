"""What the rules are given, what they give back, and its units as people read them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mlsubmit.advice.tally import Application, Task

MEGABYTE = 2**20
GIGABYTE = 2**30


Flags = tuple[str, ...]


@dataclass(frozen=True)
class Evidence:
    """`stats` and `options` are empty for a bare event log, and `app` is None without one."""

    title: str
    seconds: float
    job_id: str | None = None
    succeeded: bool = True
    stats: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    app: Application | None = None
    master: str = "local"
    driver_heap: int = GIGABYTE
    executor_heap: int = GIGABYTE
    executor_overhead: int = 384 * MEGABYTE
    largest_heap: float = math.inf  # that the driver's machine can give
    installed_blas: str | None = None
    missing: Sequence[str] = ()
    # The text of the script and of its sources, by the names in `stats["lines"]`.
    sources: Mapping[str, str] = field(default_factory=dict)

    @property
    def local(self) -> bool:
        return self.master == "local" or self.master.startswith("local[")

    @property
    def script_seconds(self) -> float:
        """Compilation and execution."""
        runtime = self.stats.get("total_seconds", self.stats.get("execution_seconds", 0))
        return float(self.stats.get("script_seconds", runtime))

    def stat(self, key: str, part: str | None = None) -> float:
        """A statistic, or 0 if it was not measured."""
        value: float = self.stats.get(key, {}).get(part, 0) if part else self.stats.get(key) or 0
        return value

    def switched_on(self, setting: str) -> bool:
        return bool(self.app and self.app.properties.get(setting, "").lower() == "true")

    def unforce_spark(self) -> dict[str, Flags]:
        return {"hybrid": ("-exec", "hybrid")} if self.options.get("exec") == "spark" else {}

    def more_driver_memory(self, growth: float) -> dict[str, Flags]:
        gigabytes = math.ceil(self.driver_heap * growth / GIGABYTE)
        gigabytes = int(min(gigabytes, self.largest_heap / GIGABYTE))
        if gigabytes * GIGABYTE < self.driver_heap * min(growth, 1.25):
            return {"elsewhere": ()}
        return {"heap": ("--driver-memory", f"{gigabytes}g")}

    def more_task_memory(self, growth: float) -> dict[str, Flags]:
        if self.local:  # where tasks run inside the driver
            return self.more_driver_memory(growth)
        gigabytes = math.ceil(self.executor_heap * growth / GIGABYTE)
        return {"executor": ("--executor-memory", f"{gigabytes}g")}


class Hit(NamedTuple):
    """A pattern that was found. It becomes a finding if `seconds` passes its rule's thresholds.

    `values` fill the rule's evidence, and `solutions` picks the ones that apply, with their flags.
    `unused` says that `seconds` is time for which a resource was held, not time to be saved.
    """

    rule: str
    seconds: float
    values: dict[str, Any]
    solutions: dict[str, Flags]
    tasks: Sequence[Task] = ()
    unused: bool = False


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1000:
            return f"{count:.3g} {unit}" if count < 999.5 else f"{count:.0f} {unit}"
        count /= 1024
    return f"{count:,.1f} TiB"


def rate(bytes_per_second: float) -> str:
    return f"{size(bytes_per_second)}/s"
