"""What a job asks of one node, and the error for a request that no node could ever meet."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mlsubmit.errors import SetupError, UsageError
from mlsubmit.options.values import MIB, size_bytes

_LEAST_OVERHEAD_MIB = 384


class Size(NamedTuple):
    memory: int  # MiB
    cores: int


def requested(conf: Mapping[str, str], role: str, *, overhead: bool) -> Size:
    """What the driver or an executor asks of a node, with any `overhead` beside the heap."""
    try:
        memory = _mib(conf.get(f"spark.{role}.memory", "1g"))
        if overhead:
            factor = float(conf.get(f"spark.{role}.memoryOverheadFactor", 0.1))
            stated = conf.get(f"spark.{role}.memoryOverhead")
            memory += _mib(stated) if stated else max(int(memory * factor), _LEAST_OVERHEAD_MIB)
        return Size(memory, int(conf.get(f"spark.{role}.cores", 1)))
    except (ValueError, OverflowError) as error:
        raise UsageError(
            f"the {role}'s memory or cores cannot be read: {error}", f"check spark.{role}.*"
        ) from None


def largest_heap(conf: Mapping[str, str], role: str, node_mib: int, overhead: bool) -> int:
    """The largest heap, in bytes, whose request still fits that node."""

    def request(heap_mib: int) -> int:
        return requested(
            {**conf, f"spark.{role}.memory": f"{heap_mib}m"}, role, overhead=overhead
        ).memory

    return bisect_right(range(1, max(node_mib, 1) + 1), node_mib, key=request) * MIB


def require_fit(role: str, size: Size, nodes: Sequence[Size]) -> None:
    roomy = [node for node in nodes if node.memory >= size.memory]
    if not roomy:
        raise SetupError(
            f"the {role} needs {size.memory} MiB of memory, and the largest node "
            f"offers {max(node.memory for node in nodes)} MiB",
            f"lower --{role}-memory",
        )
    if all(node.cores < size.cores for node in roomy):
        raise SetupError(
            f"the {role} needs {size.cores} cores, and the largest node "
            f"offers {max(node.cores for node in roomy)}",
            f"lower --{role}-cores",
        )


def fit_together(driver: Size, executor: Size, nodes: Sequence[Size]) -> bool:
    """Whether a driver and an executor fit at once, given that each fits on its own."""

    def homes(size: Size) -> list[int]:
        return [i for i, n in enumerate(nodes) if n.memory >= size.memory and n.cores >= size.cores]

    both = Size(driver.memory + executor.memory, driver.cores + executor.cores)
    return bool(homes(both)) or len({*homes(driver), *homes(executor)}) > 1


def _mib(size: str) -> int:
    """Parses a size. Spark also takes a count of bytes, and an overhead of nothing."""
    if plain := re.fullmatch(r"([0-9]{1,18})b|0+[kmgt]?b?", size.strip().lower()):
        return int(plain[1] or 0) // MIB
    return size_bytes(size) // MIB
