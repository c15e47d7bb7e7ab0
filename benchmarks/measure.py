"""Interleaved timing, and ratios with their spread."""

import contextlib
import os
import platform
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Sample(NamedTuple):
    seconds: float
    stdout: str
    # The largest resident set among the process and the children that it waited for.
    peak_megabytes: float = 0
    cpu_seconds: float = 0


def run(argv: Sequence[object]) -> Sample:
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, argv)), stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise SystemExit(
                f"{argv[0]} exited {process.returncode}:\n{err.read().decode()[-2000:]}"
            )
        return Sample(
            seconds, out.read().decode(), usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime
        )


def joint_peak_megabytes(argv: Sequence[object]) -> float:
    """Of a process and its descendants together. Sampling costs time, so this is not timed."""

    def resident(root: int) -> int:
        family, pages = {root}, 0
        for pid in sorted(int(entry.name) for entry in Path("/proc").glob("[0-9]*")):
            with contextlib.suppress(OSError):
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                if pid == root or int(fields[1]) in family:
                    family.add(pid)
                    pages += int(fields[21])
        return pages

    quiet, pages = subprocess.DEVNULL, 0
    with subprocess.Popen(list(map(str, argv)), stdout=quiet, stderr=quiet) as process:
        while process.poll() is None:
            pages = max(pages, resident(process.pid))
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{argv[0]} exited {process.returncode}")
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def call(function: Callable[[], str]) -> Sample:
    began = time.perf_counter()
    stdout = function()
    return Sample(time.perf_counter() - began, stdout)


def interleave(
    contenders: Mapping[str, Callable[[], Sample]], rounds: int
) -> dict[str, list[Sample]]:
    """Each round starts with another contender, so that drift and order favour none."""
    names = list(contenders)
    samples: dict[str, list[Sample]] = {name: [] for name in names}
    for number in range(rounds):
        for name in names[number % len(names) :] + names[: number % len(names)]:
            samples[name].append(contenders[name]())
    return samples


def median(samples: Sequence[Sample]) -> float:
    return statistics.median(sample.seconds for sample in samples)


def judge(label: str, ratios: Sequence[float], target: float | None) -> bool:
    """Prints the median of per-round ratios with their range, and whether it meets the target."""
    middle = statistics.median(ratios)
    is_met = target is None or middle <= target
    verdict = "" if target is None else f"  target {target:g}: {'met' if is_met else 'MISSED'}"
    print(f"  {label:<42} {middle:6.3f} ({min(ratios):.3f}-{max(ratios):.3f}){verdict}", flush=True)
    return is_met


def ratios(ours: Sequence[Sample], theirs: Sequence[Sample]) -> list[float]:
    return [a.seconds / b.seconds for a, b in zip(ours, theirs, strict=True)]


def own_peak_megabytes(argv: Sequence[object]) -> tuple[float, int]:
    """The process's own high-water mark, without its children, and the bytes that it printed."""
    peak = printed = 0
    with subprocess.Popen(list(map(str, argv)), stdout=subprocess.PIPE, bufsize=0) as process:
        assert process.stdout
        while chunk := process.stdout.read(1 << 20):
            printed += len(chunk)
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max(peak, int(status.partition("VmHWM:")[2].partition("kB")[0] or 0))
    if process.returncode:
        raise SystemExit(f"{argv[0]} exited {process.returncode}")
    return peak / 1024, printed


def hardware() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
