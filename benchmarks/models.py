"""The forest against scikit-learn's, and linear models of many categories in a small heap.

python -m benchmarks models [--rounds 3] [--rows 100000] [--trees 100] [--depth 12] [--cases ...]
"""

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

import mlsubmit
from benchmarks import measure
from benchmarks.peers import MLSUBMIT

MOST_RATIO, MOST_LOSS = 1, 0.005
HELD_OUT = 10_000
# It scores 10,000 rows, as `fit` does.
SKLEARN = """
import sys
import pandas
from sklearn import ensemble

kind, trees, depth = sys.argv[1:]
train, test = (pandas.read_parquet(f"{name}.parquet") for name in ("train", "test"))
model = getattr(ensemble, kind)(int(trees), max_depth=int(depth), n_jobs=-1, random_state=1)
print(model.fit(train.drop(columns="y"), train["y"]).score(test.drop(columns="y"), test["y"]))
"""


def _forest(task: str, options: argparse.Namespace) -> bool:
    rows, is_classes = options.rows + HELD_OUT, task == "classify"
    if is_classes:
        X, y = datasets.make_classification(rows, 20, n_informative=10, random_state=1)
    else:
        X, y = datasets.make_friedman1(rows, 20, noise=1, random_state=1)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    frame[HELD_OUT:].to_parquet("train.parquet")
    frame[:HELD_OUT].to_parquet("test.parquet")
    kind = "RandomForestClassifier" if is_classes else "RandomForestRegressor"
    peer = [sys.executable, "-c", SKLEARN, kind, options.trees, options.depth]
    ours = [MLSUBMIT, "fit", "forest", "train.parquet", "--target", "y", "--model", "m.json"]
    ours += ["--warm", "-nvargs", f"task={task}", f"max_depth={options.depth}"]
    measure.run([*ours, "trees=4"])
    commands = {"ours": [*ours, f"trees={options.trees}"], "theirs": peer}
    contenders = {name: partial(measure.run, argv) for name, argv in commands.items()}
    found = measure.interleave(contenders, options.rounds)
    metrics = mlsubmit.load_model("m.json").evaluate("test.parquet", warm=True)
    score, theirs = metrics["accuracy" if is_classes else "r2"], float(found["theirs"][0].stdout)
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
