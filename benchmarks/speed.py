"""mlsubmit beside spark-submit, java -jar and SystemDS's Python API. Exit 1 on a missed target."""

import argparse
import contextlib
import io
import math
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import measure, peers
from benchmarks.measure import Sample, interleave, judge, median, ratios
from benchmarks.peers import MLSUBMIT, WORK
from mlsubmit import Session
from mlsubmit.host import folders
from mlsubmit.host.installation import Installation

TARGETS = {
    ("one-line", "cold", "spark-submit"): 0.25,
    ("one-line", "cold", "java -jar"): 1,
    ("one-line", "warm", "spark-submit"): 0.035,
    ("lm", "cold", "spark-submit"): 0.42,
    ("lm", "cold", "java -jar"): 1,
    ("lm", "warm", "spark-submit"): 0.15,
    ("lm", "Session", "Python API"): 1,
    ("products", "cold", "spark-submit"): 0.33,
    ("spark", "Session", "spark-submit"): 0.05,
}
PAIRS = [
    *(("cold", peer) for peer in ("spark-submit", "java -jar", "cold, Java BLAS")),
    *(("warm", "spark-submit"), ("Session", "spark-submit"), ("Session", "Python API")),
]
_WARM_UP_CALLS = 10


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks speed", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of start-up, memory, {', '.join(WORK)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tenfold", action="store_true", help="ten times the work; no targets")
    options = parser.parse_args(argv)
    scalable = [name for name in WORK if name != "one-line"]
    cases = options.cases or (scalable if options.tenfold else ["start-up", *WORK, "memory"])
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(MLSUBMIT_CACHE=str(folders.cache_folder()), MLSUBMIT_HOME=folder)
        os.chdir(folder)
        installation = peers.settle()
        print(measure.hardware(), installation.versions())
        met = []
        try:
            for name in cases:
                if name in WORK:
                    met += _job(installation, name, options.rounds, options.tenfold)
                else:
                    met += {"start-up": _start_up, "memory": _memory}[name]()
        finally:
            measure.run([MLSUBMIT, "warm", "stop"])
    return 0 if all(met) else 1


def _start_up() -> list[bool]:
    commands = {
        "click": [sys.executable, "-c", "import click"],
        "--help": [MLSUBMIT, "--help"],
        "--dry-run": [MLSUBMIT, "-f", "demo", "--dry-run"],
    }
    samples = interleave({name: partial(measure.run, argv) for name, argv in commands.items()}, 21)
    print(
        "start-up:",
        ", ".join(f"{name} {median(each) * 1000:.0f} ms" for name, each in samples.items()),
    )
    allowed = [Sample(1.5 * sample.seconds + 0.05, "") for sample in samples["click"]]
    return [
        judge(f"{name} / (1.5 x click + 50 ms)", ratios(samples[name], allowed), 1)
        for name in list(commands)[1:]
    ]


def _job(installation: Installation, name: str, rounds: int, tenfold: bool) -> list[bool]:
    size = peers.tenfold(name) if tenfold else WORK[name][1]
    Path("work.dml").write_text(WORK[name][0])
    mode = "spark" if name == "spark" else "hybrid"
    words = ["-f", "work.dml", "-nvargs", f"n={size}"]
    ours = [MLSUBMIT, "-exec", mode, *words]
    commands = {
        "spark-submit": peers.spark_submit(installation, ["-exec", mode, *words]),
        "cold": ours,
    }
    if name != "spark":
        commands["java -jar"] = peers.java_jar(installation, words)
    if name in ("lm", "products", "parfor"):
        commands["cold, Java BLAS"] = [*ours, "--blas", "java"]
    contenders = {label: partial(measure.run, argv) for label, argv in commands.items()}
    with contextlib.ExitStack() as stack:
        warm = {}
        if name != "products":
            session = stack.enter_context(Session(exec=mode, nvargs={"n": size}))
            warm["Session"] = partial(measure.call, lambda: session.submit("work.dml").stdout)
            warm["warm"] = partial(measure.run, [*ours, "--warm"])
        if name == "lm":
            with contextlib.redirect_stdout(io.StringIO()):
                from systemds.context import SystemDSContext
            context = stack.enter_context(SystemDSContext())
            warm["Python API"] = partial(measure.call, lambda: peers.python_api_lm(context, size))
        if warm:
            interleave(warm, _WARM_UP_CALLS)
        samples = interleave({**contenders, **warm}, rounds)
    measure.run([MLSUBMIT, "warm", "stop"])
    _check_agreement(samples)
    print(f"{name}, n={size}:")
    for label, each in samples.items():
        peak = max(sample.peak_megabytes for sample in each)
        print(
            f"  {label:<42} {median(each):6.3f} s"
            + (f"  peak {peak:.0f} MB" if label in commands else "")
        )
    return [
        judge(
            f"{a} / {b}",
            ratios(samples[a], samples[b]),
            None if tenfold else TARGETS.get((name, a, b)),
        )
        for a, b in PAIRS
        if a in samples and b in samples
    ]


def _check_agreement(samples: dict[str, list[Sample]]) -> None:
    expected = float(samples["spark-submit"][0].stdout.split()[0])
    for label, each in samples.items():
        for sample in each:
            if not math.isclose(float(sample.stdout.split()[0]), expected, rel_tol=1e-6):
                raise SystemExit(f"{label} printed {sample.stdout!r}, and spark-submit {expected}")


def _memory() -> list[bool]:
    Path("loud.dml").write_text(f'for (i in 1:1000000) print("{"x" * 999}")')
    peak, printed = measure.own_peak_megabytes([MLSUBMIT, "-f", "loud.dml"])
    print(
        f"memory: the launcher's own peak is {peak:.1f} MB while {printed / 1e9:g} GB pass through"
    )
    return [printed == 10**9, judge("launcher / 50 MB", [peak / 50], 1)]
