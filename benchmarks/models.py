"""The forest against scikit-learn's, and linear models of many categories in a small heap.

python -m benchmarks models [--rounds 3] [--rows 100000] [--trees 100] [--depth 12] [--cases ...]
"""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, ensemble

import mlsubmit
from benchmarks import measure

MOST_RATIO, MOST_LOSS = 1, 0.005
HELD_OUT = 10_000


def _forest(task: str, options: argparse.Namespace) -> bool:
    rows, is_classes = options.rows + HELD_OUT, task == "classify"
    if is_classes:
        X, y = datasets.make_classification(rows, 20, n_informative=10, random_state=1)
    else:
        X, y = datasets.make_friedman1(rows, 20, noise=1, random_state=1)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    train, test, threads, made = frame[HELD_OUT:], frame[:HELD_OUT], os.cpu_count(), {}
    kind = ensemble.RandomForestClassifier if is_classes else ensemble.RandomForestRegressor
    peer = kind(options.trees, max_depth=options.depth, n_jobs=threads, random_state=1)

    def ours(trees: int = options.trees) -> str:
        nvargs = {"task": task, "trees": trees, "max_depth": options.depth, "threads": threads}
        made["model"] = mlsubmit.fit("forest", train, target="y", nvargs=nvargs, warm=True)
        return ""

    ours(trees=4)
    contenders = {
        "ours": partial(measure.call, ours),
        "theirs": partial(measure.call, lambda: str(peer.fit(X[HELD_OUT:], y[HELD_OUT:]))),
    }
    found = measure.interleave(contenders, options.rounds)
    score = made["model"].evaluate(test, warm=True)["accuracy" if is_classes else "r2"]
    theirs = peer.score(X[:HELD_OUT], y[:HELD_OUT])
    seconds = " against ".join(f"{measure.median(each):.1f} s" for each in found.values())
    is_quick = measure.judge(f"{task}: {seconds}", measure.ratios(*found.values()), MOST_RATIO)
    return (
        measure.judge(f"held out: {score:.4f} against {theirs:.4f}", [theirs - score], MOST_LOSS)
        and is_quick
    )


def _wide(task: str, options: argparse.Namespace) -> bool:
    """A failure for want of memory ends the benchmark."""
    random, rows = np.random.default_rng(1), 1_000_000
    shop, x = random.integers(5000, size=rows), random.normal(size=rows)
    effect = random.normal(size=5000)[shop] / 2 + x / 2
    targets = {
        "linreg": effect + random.normal(size=rows),
        "logreg": random.random(rows) < 1 / (1 + np.exp(-effect)),
        "glm": random.poisson(np.exp(effect)),
    }
    for algorithm, y in targets.items():
        pd.DataFrame({"shop": [f"s{n}" for n in shop], "x": x, "y": y}).to_parquet("wide.parquet")
        model = mlsubmit.fit(algorithm, "wide.parquet", target="y", driver_memory="2g")
        job = mlsubmit.get_job(model.job_id)
        print(
            f"  {algorithm}, 5,000 categories in 1,000,000 rows, a 2 GB heap: {job.elapsed:.0f} s, "
            f"{job.stats['spark_instructions']} Spark instructions",
            flush=True,
        )
    return True


def main(argv: list[str]) -> int:
    cases = {"classify": _forest, "regress": _forest, "wide": _wide}
    parser = argparse.ArgumentParser(prog="python -m benchmarks models", description=__doc__)
    for name, default in {"rounds": 3, "rows": 100_000, "trees": 100, "depth": 12}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    options, before = parser.parse_args(argv), Path.cwd()
    print(measure.hardware())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_STATE_HOME"] = folder
        try:
            met = [cases[name](name, options) for name in options.cases]
        finally:
            mlsubmit.stop_warm_jvms()
            os.chdir(before)
    return 0 if all(met) else 1
