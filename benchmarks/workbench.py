"""What it costs to time lines, and to call a function. Exit 1 if a target is missed."""

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import measure, peers
from benchmarks.measure import interleave, judge, median, ratios
from mlsubmit import Session

_MATRIX_JOB = """X = rand(rows=20000, cols=200, seed=1)
w = matrix(0, rows=200, cols=1)
for (i in 1:400) w = w - 1e-7 * t(X) %*% (X %*% w - X[, 1])
print(sum(w))"""
_LIBRARY = """twice = function(Double x) return (Double y) { y = 2 * x }
centre = function(Matrix[Double] X) return (Matrix[Double] Y) { Y = X - colMeans(X) }"""


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks workbench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="calls get twenty times as many")
    rounds = parser.parse_args(argv).rounds
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["MLSUBMIT_HOME"] = folder
        peers.settle()
        print(measure.hardware())
        met = [_timing(rounds), _calling(20 * rounds)]
    return 0 if all(met) else 1


def _timing(rounds: int) -> bool:
    command = [sys.executable, "-m", "mlsubmit", "--dml", _MATRIX_JOB]
    runs = {"timed": [*command, "-stats"], "plain": command}
    timed, plain = interleave(
        {k: partial(measure.run, v) for k, v in runs.items()}, rounds
    ).values()
    if len({round(float(sample.stdout), 9) for sample in timed + plain}) > 1:
        raise SystemExit("the results with and without -stats differ")
    return judge(
        f"-stats: {median(timed):.2f} s / {median(plain):.2f} s", ratios(timed, plain), 1.05
    )


def _calling(rounds: int) -> bool:
    """Each call is held against the one-line job that does its work, and one that only prints."""
    Path("lib.dml").write_text(_LIBRARY)
    with Session() as session:
        centring = {"dml": "Y = X - colMeans(X)", "inputs": {"X": np.eye(4)}, "outputs": ["Y"]}
        work = {
            "print": lambda: session.submit(dml="print(2 * $x)", nvargs={"x": 1.5}).stdout,
            "scalar call": lambda: str(session.call("lib.dml", "twice", x=1.5)),
            "matrix job": lambda: str(session.submit(**centring).outputs["Y"][0, 0] * 4),
            "matrix call": lambda: str(session.call("lib.dml", "centre", X=np.eye(4))[0, 0] * 4),
        }
        runs = {name: partial(measure.call, each) for name, each in work.items()}
        interleave(runs, 30)
        found = interleave(runs, rounds)
    if {float(sample.stdout) for samples in found.values() for sample in samples} != {3}:
        raise SystemExit("a call gave a wrong result")

    def compare(call: str, job: str, target: float | None) -> bool:
        times = (f"{median(found[name]) * 1000:.1f} ms" for name in (call, job))
        return judge(
            f"{call} / {job}: {' / '.join(times)}", ratios(found[call], found[job]), target
        )

    pairs = ("scalar call", "print", 1.2), ("matrix call", "matrix job", 1.2)
    met = [compare(*pair) for pair in (*pairs, ("matrix call", "print", None))]
    return all(met)
