"""Does the advice help, and are event logs streamed?

`apply` runs a job with one fault, takes the flags that the shipped rules give for it, and times
the job with and without them, interleaved. `stream` reads event logs of two sizes and shapes.
"""

import argparse
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from mlsubmit.host.folders import cache_folder
from tests.advice.events import SAMPLES, WORKLOADS

LEAST_GAIN = 1.3
MOST_MEGABYTES = 200
MOST_GROWTH = 1.3  # of the time a byte takes, when the log is four times as large
MLSUBMIT = (sys.executable, "-m", "mlsubmit")

# The rule, its script, and the options that provoke it.
FAULTS = {
    "startup": ("small_loop.dml", "-exec spark --launcher spark-submit -nvargs rounds=1"),
    "evictions": ("evictions.dml", "--driver-memory 512m -nvargs rounds=40"),
    "gc": ("garbage.dml", "--driver-memory 512m -exec singlenode -nvargs rounds=3"),
    "driver-transfers": ("bouncing.dml", "--driver-memory 500m"),
    "java-blas": ("products.dml", "--blas java -nvargs size=2500"),
}


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks advice", description=__doc__)
    parser.add_argument("part", nargs="?", choices=("apply", "stream"), help="default: both")
    parser.add_argument("--rule", action="append", choices=FAULTS, help="apply only this one")
    parser.add_argument("--runs", type=int, default=2, help="pairs of runs for each rule")
    options = parser.parse_args(argv)
    met = []
    with tempfile.TemporaryDirectory() as folder:
        if options.part != "stream":
            met += _apply_all(Path(folder), options.rule or list(FAULTS), options.runs)
        if options.part != "apply":
            print(f"{'log':<14}{'256 MB':>9}{'1 GB':>9}{'growth':>8}{'peak':>9}")
            met += [_stream(Path(folder), *shape) for shape in (("one stage", 0), ("4 a stage", 4))]
    return 0 if all(met) else 1


def _apply_all(folder: Path, rules: list[str], runs: int) -> list[bool]:
    env = {**os.environ, "MLSUBMIT_HOME": str(folder), "MLSUBMIT_CACHE": str(cache_folder())}
    _run(["-f", WORKLOADS / "small_loop.dml"], env)  # fills the caches
    print(f"{'rule':<18}{'before':>8}{'after':>8}{'gain':>7}{'range':>12}  flags")
    try:
        return [_apply(rule, runs, env) for rule in rules]
    finally:
        _run(["warm", "stop"], env)


def _apply(rule: str, runs: int, env: dict[str, str]) -> bool:
    script, options = FAULTS[rule]
    slow = ["-f", WORKLOADS / script, *options.split(), "--advise"]
    first, expected = _run(slow, env)
    advice = json.loads(_run(["advise", "last", "--json"], env)[1])
    if [finding["rule"] for finding in advice["findings"]][:1] != [rule] or not advice["rerun"]:
        print(f"{rule:<18}MISSED: not the first finding, or no flag: {advice['findings']}")
        return False
    rerun = shlex.split(advice["rerun"])[1:]
    if "--warm" in rerun:
        _run(rerun, env)  # as the advice says, the first run only starts the JVM
    before, after = [first], []
    for run in range(runs):
        before += [_run(slow, env)[0]] if run else []
        seconds, output = _run(rerun, env)
        assert output == expected, f"{rule}: the result changed from {expected} to {output}"
        after.append(seconds)
    gains = [old / new for old, new in zip(before, after, strict=True)]
    spread = f"{min(gains):.1f}-{max(gains):.1f}"
    met = median(gains) >= LEAST_GAIN
    print(
        f"{rule:<18}{median(before):>7.1f}s{median(after):>7.1f}s{median(gains):>6.1f}x"
        f"{spread:>12}  {shlex.join(advice['flags'])}{'' if met else '  MISSED'}",
        flush=True,
    )
    return met


def _run(words: list, env: dict[str, str]) -> tuple[float, str]:
    started = time.perf_counter()
    done = subprocess.run([*MLSUBMIT, *words], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started, done.stdout


def _stream(folder: Path, shape: str, stage_size: int) -> bool:
    (small, _), (large, peak) = (_read(folder / "log", size, stage_size) for size in (2**28, 2**30))
    growth = large / small / 4
    met = peak < MOST_MEGABYTES and growth < MOST_GROWTH
    verdict = "" if met else "  MISSED"
    print(f"{shape:<14}{small:>8.1f}s{large:>8.1f}s{growth:>8.2f}{peak:>6.0f} MB{verdict}")
    return met


def _read(path: Path, size: int, stage_size: int) -> tuple[float, float]:
    """CPU seconds and peak megabytes of a whole `mlsubmit advise --html`."""
    with path.open("wb") as log:
        for event in _events(stage_size):
            log.write(event)
            if log.tell() >= size:
                break
    words = [*MLSUBMIT, "advise", str(path), "--html", f"{path}.html"]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawn(words[0], words, os.environ, file_actions=quiet), 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def _events(stage_size: int) -> Iterator[bytes]:
    """A real log's events, repeated without end on 100 hosts. 0 makes it all one stage."""
    real = (SAMPLES / "spark-4.3-skew.jsonl").read_bytes().replace(b"%", b"%%").splitlines(True)
    fields = {
        b"Stage ID": b"%(stage)d",
        b"Task ID": b"%(task)d",
        b"Host": b'"host%(host)d"',
        b"Executor ID": b'"%(host)d"',
        b"Launch Time": b"%(start)d",
        b"Finish Time": b"%(end)d",
        b"Executor Run Time": b"%(run)d",
    }

    def template(kind: bytes) -> bytes:
        text = next(line for line in real if kind in line[:50])
        for name, slot in fields.items():
            text = re.sub(b'"' + name + b'":[^,}]+', b'"' + name + b'":' + slot, text)
        return text

    submitted, started, ended, completed = map(
        template, (b"StageSubmitted", b"TaskStart", b"TaskEnd", b"StageCompleted")
    )
    for task in itertools.count():
        stage, index = divmod(task, stage_size) if stage_size else (0, task)
        start, run = 1_700_000_000_000 + 100 * task, 50 + task * 7919 % 1000
        values = {b"stage": stage, b"task": task, b"host": task % 100}
        values |= {b"start": start, b"end": start + run + 5, b"run": run}
        first, last = [submitted] * (index == 0), [completed] * (index == stage_size - 1)
        yield b"".join(text % values for text in (*first, started, ended, *last))
