"""`--driver-memory auto`: from the compiler's estimates to a heap, and to executors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mlsubmit.options.values import MIB, format_size, is_uri, shown_bytes, size_bytes
from mlsubmit.planning.facts import Sizing
from mlsubmit.planning.operations import Operation
from mlsubmit.planning.plan import LaunchPlan

# The runtime keeps an operation in the driver if its estimate is under 0.7 of the heap, and some
# collectors hold back a part of -Xmx.
_LEAST_FACTOR = 1.6
# The margin leaves as much again for the buffer pool.
_FACTOR = 2.2
_BASE_BYTES, _STEP_BYTES = 192 * MIB, 128 * MIB
_SMALLEST, _SMALLEST_WITH_SPARK = 512 * MIB, 1024 * MIB
_USABLE_PERCENT, DEFAULT_POOL_PERCENT = 85, 15
PEAK_MARGIN = 1.25
# Spark caches in about half of a heap, and an iteration holds a matrix or two.
_CACHE_FACTOR = 2.5
_EXECUTOR_BYTES, _MOST_EXECUTORS = 8192 * MIB, 64


class Room(NamedTuple):
    """The largest heaps that can be had, in bytes."""

    driver: int
    # None on a local master, whose driver does the executors' work.
    executor: int | None
    default: int
    cores: int


class Peak(NamedTuple):
    """What earlier runs of the script needed."""

    bytes: int
    reason: str
    # Whether they had the same values, and so outrank the compiler's worst cases.
    is_alike: bool = False
    # The buffer pool with which they had that peak.
    pool_bytes: int = 0


def choose(
    operations: Sequence[Operation], plan: LaunchPlan, room: Room, peak: Peak | None
) -> Sizing:
    needs = [(each.memory_bytes or 0, each) for each in operations if not each.is_transfer]
    is_forced = plan.spec.exec == "spark"
    most = math.inf if plan.spec.exec == "singlenode" else room.driver / _LEAST_FACTOR
    kept = [(size, each) for size, each in needs if size <= most and not is_forced]
    left = [(size, each) for size, each in needs if size > most or is_forced]
    need = max((size * (room.cores if each.in_parfor else 1) for size, each in kept), default=0)
    # What the buffer pool must hold so that nothing goes to disk, and one more result beside it.
    held = need + (0 if left else _variables_bytes(operations, room.cores))
    beside = max(kept, key=lambda need: need[0])[1].result_bytes or 0 if kept else 0
    wanted = _BASE_BYTES + max(_FACTOR * need, held + beside)
    heap, sizing = max(_SMALLEST, wanted), Sizing("", "")
    reasons = [f"{_largest(kept)} in the driver" if need else "it has no large operation"]
    if left:
        why = "-exec spark" if is_forced else f"a heap of at most {shown_bytes(room.driver)}"
        reasons = [f"{_largest(left)}, and with {why} Spark runs it"]
        cached = _CACHE_FACTOR * max(
            (each.result_bytes or 0 for each in operations if each.is_transfer), default=0
        )
        heap = max(heap, _SMALLEST_WITH_SPARK)
        if room.executor is not None:
            sizing = _executors(cached, plan, room.executor)
        elif cached <= room.driver:
            heap = max(heap, cached)
    unknown = [each for size, each in needs if each.memory_bytes is None]
    if unknown and not is_forced:
        least = _SMALLEST if peak and peak.is_alike and not left else heap
        heap = max(least, peak.bytes * PEAK_MARGIN if peak else room.default)
        fallback = peak.reason if peak else "with no earlier run, it is at least the default"
        reasons.append(f"sizes from {_place(unknown[0])} on are unknown until run time; {fallback}")
    heap = min(math.ceil(heap / _STEP_BYTES) * _STEP_BYTES, max(room.driver, _SMALLEST))
    pool = _USABLE_PERCENT - math.ceil(100 * (need + _BASE_BYTES / 2) / heap)
    if heap >= wanted:
        pool = min(max(pool, math.ceil(100 * (held + _BASE_BYTES / 2) / heap)), _USABLE_PERCENT)
    if unknown:
        pool = _earlier_pool(peak, heap)
    has_pool = need and not left and pool > DEFAULT_POOL_PERCENT
    return sizing._replace(
        driver_memory=format_size(heap // MIB * MIB),
        reason="; ".join(reasons),
        buffer_pool_percent=pool if has_pool and _pool_setting(plan) else None,
    )


def _earlier_pool(peak: Peak | None, heap: int) -> int:
    """The buffer pool, in percent of this heap, that an earlier run had."""
    if peak is None or heap < peak.bytes * PEAK_MARGIN:
        return 0
    return math.ceil(100 * min(peak.pool_bytes, peak.bytes) / heap)


def properties(sizing: Sizing) -> dict[str, str]:
    """The Spark properties that carry it out."""
    conf = {
        "spark.driver.memory": sizing.driver_memory,
        "spark.executor.memory": sizing.executor_memory,
        "spark.executor.instances": sizing.num_executors,
    }
    return {key: str(value) for key, value in conf.items() if value}


def settings(sizing: Sizing, plan: LaunchPlan) -> dict[str, str]:
    """The runtime's settings that carry it out."""
    key, percent = _pool_setting(plan), sizing.buffer_pool_percent
    return {key: str(percent)} if key and percent else {}


def _variables_bytes(operations: Sequence[Operation], cores: int) -> int:
    """The size of all variables. One that is first set in a parfor is in each worker."""
    sizes: dict[str, int] = {}
    copies: dict[str, int] = {}
    for each in operations:
        if each.is_transfer:
            sizes[each.name] = max(sizes.get(each.name, 0), each.result_bytes or 0)
            copies.setdefault(each.name, cores if each.in_parfor else 1)
    return sum(size * copies[name] for name, size in sizes.items())


def _executors(cached: float, plan: LaunchPlan, largest: int) -> Sizing:
    """Sizes executors that can cache the largest variable. What the user has set stays."""
    own = plan.conf
    memory, count = own.get("spark.executor.memory"), own.get("spark.executor.instances")
    wanted = cached / int(count) if count and count.isdigit() else min(cached / 2, _EXECUTOR_BYTES)
    rounded = math.ceil(max(wanted, 2 * _SMALLEST_WITH_SPARK) / _STEP_BYTES) * _STEP_BYTES
    each = size_bytes(memory) if memory else min(rounded, largest // MIB * MIB)
    is_dynamic = plan.properties.get("spark.dynamicAllocation.enabled", "").lower() == "true"
    # Spark's own manager starts as many as fit.
    is_settled = count or is_dynamic or str(plan.spec.master).startswith("spark://")
    return Sizing(
        "",
        "",
        executor_memory=None if memory else format_size(each),
        num_executors=None
        if is_settled
        else min(max(2, math.ceil(cached / each)), _MOST_EXECUTORS),
    )


def _pool_setting(plan: LaunchPlan) -> str | None:
    """The buffer pool's setting; None if the runtime has none or the user may have set it."""
    runtime = plan.installation.runtime
    key = f"{runtime.prefix}.caching.bufferpoollimit"
    may_be_set = key in plan.settings or is_uri(plan.config_file or "")
    return key if key in runtime.settings and not may_be_set else None


def _largest(needs: Sequence[tuple[int, Operation]]) -> str:
    size, operation = max(needs, key=lambda need: need[0])
    each = " in each worker of a parfor" if operation.in_parfor else ""
    return f"{operation.name} at {_place(operation)} needs {shown_bytes(size)}{each}"


def _place(operation: Operation) -> str:
    return f"{operation.file.rpartition('/')[2]}:{operation.line or '?'}"
