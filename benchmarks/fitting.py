"""From a table to a model: `fit` beside pandas with scikit-learn, and beside Spark's MLlib.

python -m benchmarks fitting [--rounds 3] [--rows 1000000] [--cases ...]
"""

import argparse
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from benchmarks import measure, peers
from benchmarks.measure import Sample, interleave, judge, median, ratios
from benchmarks.peers import MLSUBMIT
from mlsubmit import load_model
from mlsubmit.host import folders
from mlsubmit.host.installation import find_installation

FEATURES, CLUSTERS = 20, 8
NAMES = [*(f"x{i}" for i in range(FEATURES)), "y"]
SKLEARN = """
import sys
import pandas
from sklearn.linear_model import LinearRegression

table = pandas.read_csv(sys.argv[1])
model = LinearRegression().fit(table.drop(columns="y"), table["y"])
print(*model.coef_, model.intercept_)
"""


def write_table(algorithm: str, rows: int, *paths: str) -> None:
    random = np.random.default_rng(1)
    X = random.normal(0, 1, (FEATURES, rows))
    if algorithm == "kmeans":
        X += random.normal(0, 3, (FEATURES, CLUSTERS))[:, random.integers(CLUSTERS, size=rows)]
    y = np.arange(1.0, FEATURES + 1) @ X + 5 + random.normal(0, 1, rows)
    if algorithm == "logreg":
        y = (random.random(rows) < 1 / (1 + np.exp(-y / 25))).astype(int)
    if algorithm == "glm":
        y = random.poisson(np.exp(y / 100))
    table = pa.table([*X.round(6), y.round(6)], NAMES)
    for path in paths:
        (csv.write_csv if path.endswith(".csv") else parquet.write_table)(table, path)


def fit(algorithm: str, table: str, *more: object) -> Sample:
    """Its stdout becomes what the peers print."""
    words = {
        "linreg": ["--target", "y"],
        # As in MLlib's program: no penalty, and the columns in their own units.
        "logreg": ["--target", "y", "-nvargs", "reg=0"],
        "kmeans": ["--drop", "y", "-nvargs", f"k={CLUSTERS}", "standardize=FALSE"],
    }[algorithm]
    sample = measure.run([MLSUBMIT, "fit", algorithm, table, "--model", "m.json", *more, *words])
    model = json.loads(Path("m.json").read_text())
    if algorithm == "linreg":
        return sample._replace(stdout=" ".join(map(str, model["numbers"]["weights"][0])))
    loss = model["metrics"]["train"]["log_loss" if algorithm == "logreg" else "inertia"]
    return sample._replace(stdout=str(loss))


def _ready_script(table: str) -> Sample:
    words = ["--in", f"X={table}", f"y={table}", "--drop", "X=y", "--columns", "y=y"]
    return measure.run([MLSUBMIT, "-f", "linreg", *words, "--out", "B=-"])


def _mllib_command(algorithm: str, table: str) -> list[object]:
    submit = find_installation(None, None).spark.submit
    words = ["--master", "local[*]", "--driver-memory", "8g", "--conf", "spark.ui.enabled=false"]
    words += ["--conf", "spark.driver.host=localhost", peers.MLLIB, algorithm, table, str(CLUSTERS)]
    return [submit, *words]


def _mllib(algorithm: str, table: str) -> Sample:
    return measure.run(_mllib_command(algorithm, table))


def numbers(sample: Sample) -> np.ndarray:
    return np.array(sample.stdout.split()[-FEATURES - 1 :], float)


def _show(samples: dict[str, list[Sample]]) -> None:
    for label, each in samples.items():
        print(f"  {label:<42} {median(each):6.3f} s", flush=True)


def _linreg(options: argparse.Namespace) -> list[bool]:
    write_table("linreg", options.rows, "t.csv", "t.parquet")
    contenders = {
        "cold": partial(fit, "linreg", "t.csv"),
        "warm": partial(fit, "linreg", "t.csv", "--warm"),
        "-f linreg": partial(_ready_script, "t.csv"),
        "scikit-learn": partial(measure.run, [sys.executable, "-c", SKLEARN, "t.csv"]),
        "MLlib": partial(_mllib, "linreg", "t.csv"),
        "cold, Parquet": partial(fit, "linreg", "t.parquet"),
        "MLlib, Parquet": partial(_mllib, "linreg", "t.parquet"),
    }
    for _ in range(5):
        contenders["warm"]()
    found = interleave(contenders, options.rounds)
    for each in found.values():
        np.testing.assert_allclose(numbers(each[0]), numbers(found["scikit-learn"][0]), rtol=1e-8)
    _show(found)
    targets = {
        ("cold", "scikit-learn"): 1,
        ("warm", "scikit-learn"): 0.5,
        ("cold", "MLlib"): 0.2,
        ("cold, Parquet", "MLlib, Parquet"): 0.2,
        ("-f linreg", "cold"): 1.1,
    }
    met = [
        judge(f"{a} / {b}", ratios(found[a], found[b]), most) for (a, b), most in targets.items()
    ]
    ours = measure.joint_peak_megabytes([MLSUBMIT, "fit", "linreg", "t.csv", "--target", "y"])
    theirs = measure.joint_peak_megabytes(_mllib_command("linreg", "t.csv"))
    return [*met, judge(f"peak memory: {ours:.0f} MB against {theirs:.0f} MB", [ours / theirs], 1)]


def _to_the_same_loss(algorithm: str, options: argparse.Namespace) -> list[bool]:
    write_table(algorithm, options.rows, "t.csv")
    contenders = {
        "cold": partial(fit, algorithm, "t.csv"),
        "MLlib": partial(_mllib, algorithm, "t.csv"),
    }
    found = interleave(contenders, options.rounds)
    _show(found)
    ours, theirs = (numbers(each[0])[-1] for each in found.values())
    return [
        judge(f"loss: {ours:.8g} against {theirs:.8g}", [ours / theirs], 1.0001),
        judge("cold / MLlib", ratios(*found.values()), 0.33),
    ]


def _folds_on_spark(options: argparse.Namespace) -> list[bool]:
    """Ours fits four times, and scores each fold too. So few rows leave only Spark's jobs."""
    write_table("logreg", 2000, "t.csv")
    contenders = {
        "--cv 3 -exec spark": partial(fit, "logreg", "t.csv", "--cv", 3, "-exec", "spark"),
        "MLlib, three fits": partial(_mllib, "logreg-thrice", "t.csv"),
    }
    found = interleave(contenders, options.rounds)
    _show(found)
    ours, theirs = (numbers(each[0])[-1] for each in found.values())
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    return [judge("ours / MLlib", ratios(*found.values()), 1)]


def _tenfold(options: argparse.Namespace) -> list[bool]:
    write_table("linreg", options.rows, "t.csv")
    write_table("linreg", 10 * options.rows, "large.csv")
    contenders = {name: partial(fit, "linreg", name) for name in ("large.csv", "t.csv")}
    found = interleave(contenders, options.rounds)
    _show(found)
    return [judge("time per row", [ratio / 10 for ratio in ratios(*found.values())], 1)]


def _standard_errors(options: argparse.Namespace) -> list[bool]:
    """A penalty too small to matter leaves them out."""
    met = []
    for algorithm in ("linreg", "logreg", "glm"):
        write_table(algorithm, options.rows, "t.csv")
        words = [MLSUBMIT, "fit", algorithm, "t.csv", "--target", "y", "--model"]
        contenders = {
            name: partial(measure.run, [*words, f"{name}.json", "-nvargs", f"reg={reg}"])
            for name, reg in (("with", 0), ("without", 1e-9))
        }
        found = interleave(contenders, options.rounds)
        ours, plain = (load_model(f"{name}.json").terms() for name in contenders)
        np.testing.assert_allclose(ours.coefficient, plain.coefficient, atol=1e-7)
        assert ours.std_error.notna().all() and plain.std_error.isna().all()
        label = f"{algorithm}: " + " / ".join(f"{median(each):.2f} s" for each in found.values())
        met.append(judge(label, ratios(*found.values()), 1.1))
    shown = measure.run(["env", "JAVA_HOME=/no/java", MLSUBMIT, "inspect", "with.json"])
    print(f"  inspect, with no Java to start: {shown.seconds:.2f} s")
    return met


def _wide(options: argparse.Namespace) -> list[bool]:
    random = np.random.default_rng(1)
    X = random.normal(0, 1, (3000, 2000)).round(6)
    y = (X[:20].sum(axis=0) + random.normal(0, 1, 2000)).round(6)
    csv.write_csv(pa.table([*X, y], [*(f"x{i}" for i in range(3000)), "y"]), "t.csv")
    peer = partial(measure.run, [sys.executable, "-c", SKLEARN, "t.csv"])
    found = interleave({"ours": partial(fit, "linreg", "t.csv"), "peer": peer}, options.rounds)
    # Many models fit exactly. The two choose by different units.
    for [first, *_] in found.values():
        weights = np.array(first.stdout.split(), float)
        np.testing.assert_allclose(weights[:3000] @ X + weights[-1], y, atol=1e-6)
    ours, theirs = (np.array([one.cpu_seconds for one in each]) for each in found.values())
    label = f"CPU time: {np.median(ours):.1f} s / {np.median(theirs):.1f} s"
    return [judge(label, (ours / theirs).tolist(), 2)]


def main(argv: list[str]) -> int:
    cases = {
        "linreg": _linreg,
        "logreg": partial(_to_the_same_loss, "logreg"),
        "kmeans": partial(_to_the_same_loss, "kmeans"),
        "folds": _folds_on_spark,
        "tenfold": _tenfold,
        "errors": _standard_errors,
        "wide": _wide,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks fitting", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    options, met = parser.parse_args(argv), []
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(MLSUBMIT_CACHE=str(folders.cache_folder()), MLSUBMIT_HOME=folder)
        os.environ.update(PYSPARK_PYTHON=sys.executable)
        os.chdir(folder)
        print(measure.hardware(), peers.settle().versions())
        try:
            for name in options.cases:
                print(f"{name}:", flush=True)
                met += cases[name](options)
        finally:
            measure.run([MLSUBMIT, "warm", "stop"])
    return 0 if all(met) else 1
