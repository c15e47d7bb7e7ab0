"""Signals at random moments: during `fit`, `submit_async`, and delivery to HDFS and S3.

python -m benchmarks kills [--jobs 8] [--cases ...]
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from pyarrow import parquet

from benchmarks import fitting, measure
from benchmarks.peers import MLSUBMIT
from mlsubmit import list_jobs
from mlsubmit.host import folders
from tests.cluster import control
from tests.data.remote.stores import S3, Hdfs, Store
from tests.support import eventually, processes_naming

_ROWS = 50_000
_ASYNC = """
import asyncio, sys, mlsubmit

async def main(n):
    text = 'X = matrix($n, 1, 1); write(X, $X)'
    jobs = (
        mlsubmit.submit_async(dml=text, nvargs={"n": n}, outputs={"X": f"async{i}.csv"})
        for i in range(3)
    )
    await asyncio.gather(*jobs)

asyncio.run(main(int(sys.argv[1])))
"""
# The command for job n, and a function that gives the n of each output that is there.
Case = tuple[Callable[[int], Sequence[object]], Callable[[], set[int]]]


def _fit() -> Case:
    fitting.write_table("linreg", _ROWS, "t.parquet")
    words = [MLSUBMIT, "fit", "linreg", "t.parquet", "--target", "y", "--model", "m.json"]
    return (
        lambda n: [*words, "-nvargs", f"seed={n}"],
        lambda: {json.loads(Path("m.json").read_text())["settings"]["seed"]},
    )


def _asynchronous() -> Case:
    return (
        lambda n: [sys.executable, "-c", _ASYNC, n],
        lambda: {int(float(Path(f"async{i}.csv").read_text())) for i in range(3)},
    )


def _delivery(cluster: str, kind: Callable[[dict[str, str]], Store]) -> Case:
    store = kind(control.start([cluster])).renew()
    job = {"dml": f"X = matrix($n, {_ROWS}, 2); write(X, $X)", **store.options}
    Path("job.yaml").write_text(json.dumps(job | {"outputs": {"X": f"{store.uri}/x.parquet"}}))

    def delivered() -> set[int]:
        shutil.rmtree("x.parquet", ignore_errors=True)
        column = parquet.read_table(store.download("x.parquet", Path()))["C1"].to_pylist()
        return {int(each) for each in column} if len(column) == _ROWS else {-1}

    return lambda n: [MLSUBMIT, "--job", "job.yaml", "-nvargs", f"n={n}"], delivered


def _interrupt(name: str, case: Case, count: int, temp: Path) -> list[str]:
    command, delivered = case
    seconds, problems, codes = measure.run(command(1)).seconds, [], Counter[int]()
    chance, quiet = random.Random(name), subprocess.DEVNULL
    for n in range(2, count + 2):
        before, earlier = delivered(), {job.id for job in list_jobs()}
        with subprocess.Popen([*map(str, command(n))], stdout=quiet, stderr=quiet) as launcher:
            # Most of all near the end, where outputs are delivered.
            time.sleep(seconds * chance.triangular(0, 1.05, 0.9))
            launcher.send_signal(chance.choice((signal.SIGKILL, signal.SIGTERM)))
        codes[launcher.returncode] += 1
        eventually(lambda: all(job.state.is_final for job in list_jobs()))
        eventually(lambda: not processes_naming(temp) and not any(temp.iterdir()), 30)
        found, jobs = delivered(), [job for job in list_jobs() if job.id not in earlier]
        has_succeeded = bool(jobs) and all(job.returncode == 0 for job in jobs)
        is_right = n in found if has_succeeded else found <= {*before, n}
        if not is_right or (launcher.returncode == 0 and (found != {n} or not has_succeeded)):
            problems.append(f"{name} {n}: exit {launcher.returncode}, outputs of {found}, {jobs}")
    print(f"{name}: exit codes {dict(codes)}", flush=True)
    return problems


def main(argv: list[str]) -> int:
    cases = {
        "fit": _fit,
        "async": _asynchronous,
        "hdfs": partial(_delivery, "yarn", Hdfs),
        "s3": partial(_delivery, "s3", S3),
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks kills", description=__doc__)
    parser.add_argument("--jobs", type=int, default=8, help="for each case")
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    options, problems = parser.parse_args(argv), []
    with tempfile.TemporaryDirectory() as folder:
        (temp := Path(folder, "tmp")).mkdir(0o700)
        os.environ.update(MLSUBMIT_CACHE=str(folders.cache_folder()), MLSUBMIT_HOME=folder)
        os.chdir(folder)
        for name in options.cases:
            try:
                case = cases[name]()
                os.environ["TMPDIR"] = str(temp)
                problems += _interrupt(name, case, options.jobs, temp)
            finally:
                os.environ.pop("TMPDIR", None)
                if cluster := {"hdfs": "yarn", "s3": "s3"}.get(name):
                    control.stop(cluster)
    print("\n".join(problems) or "no problems")
    return 1 if problems else 0
