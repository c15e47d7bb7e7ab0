"""Least squares from Parquet on HDFS, on the test YARN cluster: against MLlib, and at 2 GB.

python -m benchmarks remote [--rounds 3] [--rows 1000000] [--large 12500000] [--cases ...]
"""

import argparse
import io
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from benchmarks import fitting, measure, peers
from mlsubmit.host.installation import find_installation
from tests.cluster import control
from tests.tables.remote.stores import Hdfs

FEATURES, PART_ROWS = fitting.FEATURES, 250_000
WEIGHTS, INTERCEPT = np.arange(1.0, FEATURES + 1), 5
MOST_RATIO, MOST_GROWTH = 0.6, 1.5
EXECUTORS = ("--master", "yarn", "--num-executors", 1, "--executor-cores", 2)
EXECUTORS += ("--executor-memory", "4g")
MLSUBMIT = (sys.executable, "-m", "mlsubmit", *EXECUTORS)


def _table(hdfs: Hdfs, rows: int) -> str:
    random = np.random.default_rng(1)
    for top in range(0, rows, PART_ROWS):
        X = random.normal(0, 1, (FEATURES, min(PART_ROWS, rows - top))).round(3)
        y = WEIGHTS @ X + INTERCEPT + random.normal(0, 1, X.shape[1])
        names = [*(f"x{i}" for i in range(FEATURES)), "y"]
        parquet.write_table(pa.table([*X, y], names), part := io.BytesIO())
        hdfs.put(f"{rows}/part-{top // PART_ROWS:05}.parquet", part.getvalue())
    return f"{hdfs.uri}/{rows}"


def _linreg(uri: str, driver_memory: str) -> measure.Sample:
    words = ["--in", f"X={uri}", f"y={uri}", "--drop", "X=y", "--columns", "y=y", "--out", "B=-"]
    return measure.run([*MLSUBMIT, "--driver-memory", driver_memory, "-f", "linreg", *words])


def _against_mllib(hdfs: Hdfs, folder: Path, options: argparse.Namespace) -> bool:
    uri = _table(hdfs, options.rows)
    submit = [find_installation(None, None).spark.submit, *EXECUTORS, "--driver-memory", "2g"]
    contenders = {
        "ours": partial(fitting.fit, "linreg", uri, *EXECUTORS, "--driver-memory", "2g"),
        "MLlib": partial(measure.run, [*submit, peers.MLLIB, "linreg", uri]),
    }
    contenders["ours"]()  # fills the cluster's cache of JARs
    ours, theirs = measure.interleave(contenders, options.rounds).values()
    np.testing.assert_allclose(fitting.numbers(ours[0]), fitting.numbers(theirs[0]), rtol=1e-6)
    label = f"linreg: {measure.median(ours):.1f} s against {measure.median(theirs):.1f} s"
    return measure.judge(label, measure.ratios(ours, theirs), MOST_RATIO)


def _beyond_the_driver(hdfs: Hdfs, folder: Path, options: argparse.Namespace) -> bool:
    seconds = []
    for rows in (options.large // 10, options.large):
        uri = _table(hdfs, rows)
        trained = _linreg(uri, "1g")
        np.testing.assert_allclose(fitting.numbers(trained), [*WEIGHTS, INTERCEPT], atol=0.05)
        (folder / "B.csv").write_text(trained.stdout)
        words = ["--in", f"X={uri}", f"B={folder}/B.csv", "--drop", "X=y"]
        words += ["--out", f"Y={uri}.parquet"]
        predicted = measure.run([*MLSUBMIT, "--driver-memory", "1g", "-f", "predict", *words])
        parts = hdfs.download(f"{rows}.parquet", folder)
        if parquet.read_table(parts).num_rows != rows:
            raise SystemExit(f"the predictions do not have {rows} rows")
        print(f"  {rows:,} rows: fit {trained.seconds:.0f} s, predict {predicted.seconds:.0f} s")
        seconds.append(trained.seconds + predicted.seconds)
    return measure.judge(
        "time per row, against a tenth", [seconds[1] / seconds[0] / 10], MOST_GROWTH
    )


def main(argv: list[str]) -> int:
    cases = {"mllib": _against_mllib, "large": _beyond_the_driver}
    parser = argparse.ArgumentParser(prog="python -m benchmarks remote", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--large", type=int, default=12_500_000, help="rows; 160 bytes each")
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    options = parser.parse_args(argv)
    print(measure.hardware())
    os.environ.update(control.start(["yarn"]), PYSPARK_PYTHON=sys.executable)
    try:
        with tempfile.TemporaryDirectory() as folder:
            # The tests' site switches the optimising compiler off, which no real one would.
            conf = Path(shutil.copytree(os.environ["SPARK_CONF_DIR"], f"{folder}/conf"))
            for file in (conf / "spark-defaults.conf", conf / "spark-env.sh"):
                lines = file.read_text().splitlines(keepends=True)
                file.write_text("".join(line for line in lines if "-XX" not in line))
            os.environ["SPARK_CONF_DIR"] = str(conf)
            os.chdir(folder)
            hdfs = Hdfs(dict(os.environ)).renew()
            met = [cases[name](hdfs, Path(folder), options) for name in options.cases]
    finally:
        control.stop("yarn")
    return 0 if all(met) else 1
