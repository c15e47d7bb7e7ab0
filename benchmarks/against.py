"""This checkout beside an earlier commit of it. Exit 1 if it has become slower than allowed."""

import argparse
import io
import json
import math
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import fitting, measure
from benchmarks.measure import interleave, judge, median, ratios
from benchmarks.peers import WORK
from tests.matrix.rows import pyspark

ROOT = Path(__file__).parents[1]
TARGETS = {"one-line": 1.03, "lm": 1.05, "products": 1.05, "transposed": 1.05, "fit": 1.05}
TARGETS |= {"remote": 1.05, "loop": 1.03}
_LOOP = "s = 0\nfor (i in 1:$n) {\n  s = s + i %% 7\n}\nprint(s)", 1_000_000
_TRANSPOSED = (
    "X = rand(rows=$n, cols=100, seed=1)\ny = rand(rows=$n, cols=1, seed=2)\n"
    "for (i in 1:30) {\n  y = y + 1 / sum(abs(t(X) %*% y))\n}\nprint(sum(y))",
    1_000_000,
)
_SETTLE = "from benchmarks import peers; peers.settle()"


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks against", description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(TARGETS)}")
    parser.add_argument(
        "--rounds", type=int, default=9, help="the one-line job gets five times as many"
    )
    parser.add_argument("--pyspark", metavar="VERSION", help="run that commit with this Spark")
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        exported = subprocess.check_output(["git", "-C", ROOT, "archive", options.commit])
        with tarfile.open(fileobj=io.BytesIO(exported)) as source:
            source.extractall("earlier", filter="data")
        spark = pyspark(options.pyspark)["PYTHONPATH"] if options.pyspark else None
        earlier = _python(Path(folder, "earlier"), "then", spark)
        pythons = {"now": _python(ROOT, "now", None), "earlier": earlier}
        for python in pythons.values():
            measure.run([*python, "-c", _SETTLE])
        print(measure.hardware())
        met = [_compare(name, pythons, options.rounds) for name in options.cases or TARGETS]
    return 0 if all(met) else 1


def _python(checkout: Path, home: str, spark: str | None) -> list[str]:
    path = os.pathsep.join(map(str, filter(None, (checkout / "src", checkout, spark))))
    home = f"{Path.cwd()}/{home}"
    variables = f"PYTHONPATH={path}", f"MLSUBMIT_HOME={home}", f"MLSUBMIT_CACHE={home}/cache"
    return ["env", *variables, sys.executable]


def _compare(name: str, pythons: dict[str, list[str]], rounds: int) -> bool:
    if name == "fit":
        fitting.write_table("linreg", 1_000_000, "table.csv")
        words = ["fit", "linreg", "table.csv", "--target", "y", "--json"]
    elif name == "remote":
        fitting.write_table("linreg", 1_000_000, "table.csv")
        mount = f"spark.hadoop.fs.viewfs.mounttable.here.link./data={Path.cwd().as_uri()}"
        words = ["--dml", "X = read($X)\nprint(sum(X))", "--conf", mount]
        words += ["--in", "X=viewfs://here/data/table.csv"]
    else:
        script, size = {**WORK, "transposed": _TRANSPOSED, "loop": _LOOP}[name]
        Path("work.dml").write_text(script)
        words = ["-f", "work.dml", "-nvargs", f"n={size}"]
    runs = {
        label: partial(measure.run, [*python, "-m", "mlsubmit", *words])
        for label, python in pythons.items()
    }
    now, earlier = interleave(runs, rounds * 5 if name == "one-line" else rounds).values()
    last = [_result(name, sample.stdout) for sample in now + earlier]
    if not math.isclose(min(last), max(last), rel_tol=1e-6):
        raise SystemExit(f"the results of {name} differ: {last}")
    label = f"{name}: {median(now):.2f} s / {median(earlier):.2f} s"
    return judge(label, ratios(now, earlier), TARGETS[name])


def _result(name: str, stdout: str) -> float:
    return (
        json.loads(stdout)["metrics"]["train"]["rmse"]
        if name == "fit"
        else float(stdout.split()[-1])
    )
