"""`--driver-memory auto` against a sweep over heaps, the cost of `check`, and of fingerprints.

python -m benchmarks sizing [--rounds 3] [--cases ...] [--jobs ...]
"""

import argparse
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import mlsubmit
from benchmarks import measure, peers
from mlsubmit.host.installation import find_installation
from mlsubmit.host.machine import largest_heap
from mlsubmit.options.values import size_bytes
from mlsubmit.run import provenance

HEAPS = ("512m", "768m", "1g", "1536m", "2g", "3g", "4g", "8g")
MOST_TIME, MOST_HEAP = 1.25, 2
# A heap reaches the best time if it is within the noise of that.
NOISE = 1.1
_SIDE = round((largest_heap() * 1.05 / 8) ** 0.5)
JOBS = {
    "dense": "A = rand(rows=4000, cols=4000, seed=1)\nB = A\n"
    "for (i in 1:3) { B = A %*% B / 4000 }\nprint(sum(B))",
    "sparse": "X = rand(rows=1000000, cols=2000, sparsity=0.01, seed=1)\nv = matrix(1, 2000, 1)\n"
    "for (i in 1:60) {\n  v = t(t(X %*% v) %*% X)\n  v = v / max(v)\n}\nprint(sum(v))",
    "iterative": "X = rand(rows=300000, cols=100, seed=1)\n"
    "for (i in 1:20) { X = sqrt(X + mean(X)) }\nprint(sum(X))",
    "parfor": "R = matrix(0, 16, 1)\nparfor (i in 1:16) {\n"
    "  A = rand(rows=2500, cols=2500, seed=i)\n  R[i, 1] = max(A %*% A)\n}\nprint(sum(R))",
    "too large": f"a = rand(rows={_SIDE}, cols=1, seed=1)\nb = rand(rows=1, cols={_SIDE}, seed=2)\n"
    'print(max(outer(a, b, "+")))',
    "logistic": "X = rand(rows=600000, cols=100, min=-1, max=1, seed=1)\n"
    "noise = rand(rows=600000, cols=1, min=-3, max=3, seed=3)\n"
    "y = (X %*% rand(rows=100, cols=1, seed=2) + noise > 0) + 1\n"
    "B = multiLogReg(X=X, Y=y, reg=1, maxi=30, verbose=FALSE)\nprint(sum(B))",
    "kmeans": "X = rand(rows=400000, cols=50, seed=1)\n"
    "[C, Y] = kmeans(X=X, k=10, runs=1, max_iter=40, eps=0.01, seed=1)\nprint(sum(C))",
    "factors": "V = rand(rows=8000, cols=4000, seed=1)\nW = rand(rows=8000, cols=40, seed=2)\n"
    "H = rand(rows=40, cols=4000, seed=3)\nfor (i in 1:12) {\n"
    "  H = H * (t(W) %*% (V / (W %*% H))) / t(colSums(W))\n"
    "  W = W * ((V / (W %*% H)) %*% t(H)) / t(rowSums(H))\n}\nprint(sum(W %*% H))",
    "components": "X = rand(rows=200000, cols=300, seed=1)\n"
    "[P, V, c, s] = pca(X=X, K=10)\nprint(sum(P ^ 2))",
    # These two played no part in shaping the rule.
    "ranks": "G = rand(rows=1000000, cols=1000000, sparsity=0.000005, seed=1)\n"
    "p = matrix(1, 1000000, 1)\nfor (i in 1:60) {\n  p = 0.85 * (G %*% p) + 0.15\n"
    "  p = p / max(p)\n}\nprint(sum(p))",
    "network": "X = rand(rows=100000, cols=200, seed=1)\n"
    "W = rand(rows=200, cols=150, seed=2) / 200\n"
    "for (i in 1:8) {\n  H = 1 / (1 + exp(-(X %*% W)))\n"
    "  W = W - t(X) %*% ((H - 0.5) * H * (1 - H)) / 100000\n}\nprint(sum(W))",
}


def _timed(memory: str, limit: float) -> tuple[float, mlsubmit.Job]:
    """A job that fails, or that is far too slow to matter, takes for ever."""
    argv = [peers.MLSUBMIT, "-f", "job.dml", "--driver-memory", memory, "--timeout", f"{limit:.0f}"]
    began = time.perf_counter()
    done = subprocess.run(argv, capture_output=True)
    seconds = time.perf_counter() - began
    return seconds if done.returncode == 0 else float("inf"), mlsubmit.get_job("last")


def _auto(options: argparse.Namespace) -> bool:
    met = True
    for name in options.jobs:
        Path("job.dml").write_text(JOBS[name])
        # Where sizes are unknown, this run is the history that the later ones go by.
        first, _ = _timed("auto", 600)
        sweep: dict[str, float] = {}
        for heap in reversed(HEAPS):
            sweep[heap] = _timed(heap, 1.5 * min([first, *sweep.values()]))[0]
            if sweep[heap] == float("inf") and min(sweep.values()) < sweep[heap]:
                break
        best = min(sweep, key=sweep.__getitem__)
        smallest = next(heap for heap in reversed(sweep) if sweep[heap] <= NOISE * sweep[best])
        # The least of many single runs is partly luck, so that heap runs again, beside auto.
        ratios = []
        for _ in range(options.rounds):
            seconds, job = _timed("auto", 600)
            ratios.append(seconds / _timed(best, 600)[0])
        chosen = job.status()["sizing"]["driver_memory"]
        swept = ", ".join(f"{heap} {seconds:.1f} s" for heap, seconds in sweep.items())
        print(f"{name}: first auto {first:.1f} s, {swept}", flush=True)
        met &= measure.judge(f"auto: time against {best}", ratios, MOST_TIME)
        heaps = [size_bytes(chosen) / size_bytes(smallest)]
        met &= measure.judge(f"auto: {chosen} against {smallest}", heaps, MOST_HEAP)
    return met


def _table(path: str, size: int) -> None:
    cells = np.random.default_rng(1).random((1000, 20))
    lines = "".join(",".join(f"{cell:.6f}" for cell in row) + "\n" for row in cells).encode()
    with Path(path).open("wb") as file:
        file.writelines([lines] * max(1, size // len(lines)))


def _check(options: argparse.Namespace) -> bool:
    _table("small.csv", 1)
    _table("large.csv", 2 * 10**9)
    Path("job.dml").write_text("X = read($X)\nprint(max(t(X) %*% X))")
    Path("one.dml").write_text("print(max(rand(rows=9, cols=9)))")
    check, peer = [peers.MLSUBMIT, "check", "-f"], find_installation(None, None)
    commands = {
        "small": [*check, "job.dml", "--in", "X=small.csv"],
        "large": [*check, "job.dml", "--in", "X=large.csv"],
        "warm": [*check, "one.dml", "--warm"],
        "warm, with a table": [*check, "job.dml", "--in", "X=small.csv", "--warm"],
        "spark-submit": peers.spark_submit(peer, ["-f", "one.dml"]),
    }
    for argv in commands.values():
        measure.run(argv)
    contenders = {name: partial(measure.run, argv) for name, argv in commands.items()}
    found = measure.interleave(contenders, options.rounds)
    met = measure.judge(
        "check: 2 GB against 180 kB", measure.ratios(found["large"], found["small"]), 1.5
    )
    for name in ("warm", "warm, with a table"):
        ratios = measure.ratios(found[name], found["spark-submit"])
        met &= measure.judge(f"check: {name}, against spark-submit", ratios, 0.1)
    return met


def _fingerprints(options: argparse.Namespace) -> bool:
    """As a share of the quickest job that can have such an input: a warm one that only reads it."""
    Path("job.dml").write_text("X = read($X)\nprint(nrow(X))")
    Path("parts").mkdir()
    _table("one.csv", 10**6)
    for number in range(200):
        _table(f"parts/{number}.csv", 1)
    met = True
    for source in (str(Path(name).absolute()) for name in ("one.csv", "parts")):
        job = partial(
            measure.run, [peers.MLSUBMIT, "-f", "job.dml", "--in", f"X={source}", "--warm"]
        )
        own = partial(measure.call, lambda source=source: str(provenance.describe(source, source)))
        job()
        found = measure.interleave({"own": own, "job": job}, options.rounds)
        met &= measure.judge(
            f"fingerprint of {Path(source).name}", measure.ratios(*found.values()), 0.05
        )
    return met


def main(argv: list[str]) -> int:
    cases = {"check": _check, "fingerprints": _fingerprints, "auto": _auto}
    parser = argparse.ArgumentParser(prog="python -m benchmarks sizing", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="but a sweep is run once")
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    options, before = parser.parse_args(argv), Path.cwd()
    print(measure.hardware())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_STATE_HOME"] = folder
        try:
            met = [cases[name](options) for name in options.cases]
        finally:
            mlsubmit.stop_warm_jvms()
            os.chdir(before)
    return 0 if all(met) else 1
