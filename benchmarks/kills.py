"""Kills launchers and drivers at random moments of jobs whose outputs are local, on HDFS or on S3.

python -m benchmarks kills [--jobs 8] [--cases ...]
"""

import argparse
import contextlib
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
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pyarrow import parquet

from benchmarks import fitting, measure
from benchmarks.peers import MLSUBMIT
from mlsubmit import clean_jobs, list_jobs
from mlsubmit.host import folders
from tests.cluster import control
from tests.support import eventually, jvms_under, processes_naming
from tests.tables.remote.stores import S3, Hdfs, Store

_ROWS = 50_000
_FIT = [MLSUBMIT, "fit", "linreg", "t.parquet", "--target", "y"]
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
_TWO_OUTPUTS = f'X = matrix($n, {_ROWS}, 2); Y = X[, 1]; write(X, $X); write(Y, $Y, format="csv")'
_STORES = {"hdfs": ("yarn", Hdfs), "s3": ("s3", S3)}
_DAMAGED = -1


class Case(NamedTuple):
    """Job n writes the number n into each of its outputs."""

    command: Callable[[int], Sequence[object]]
    numbers_in_outputs: Callable[[], set[int]]
    files: Callable[[], Iterable[str]] = os.listdir


def _fit() -> Case:
    return Case(
        lambda n: [*_FIT, "--model", "m.json", "-nvargs", f"seed={n}"],
        lambda: {json.loads(Path("m.json").read_text())["settings"]["seed"]},
    )


def _asynchronous() -> Case:
    return Case(
        lambda n: [sys.executable, "-c", _ASYNC, n],
        lambda: {int(float(Path(f"async{i}.csv").read_text())) for i in range(3)},
    )


def _remote_fit(store: Store) -> Case:
    return Case(
        lambda n: [*_FIT, "--model", f"{store.uri}/m.json", "-nvargs", f"seed={n}"],
        lambda: {json.loads(store.get("m.json"))["settings"]["seed"]},
        store.names,
    )


def _remote_outputs(store: Store) -> Case:
    def numbers() -> set[int]:
        shutil.rmtree("x.parquet", ignore_errors=True)
        column = parquet.read_table(store.download("x.parquet", Path()))["C1"].to_pylist()
        column += map(float, store.get("y").split())
        is_whole = len(column) == 2 * _ROWS and "y.mtd" in store.names()
        return {int(each) for each in column} if is_whole else {_DAMAGED}

    words = ["--dml", _TWO_OUTPUTS, "--out", f"X={store.uri}/x.parquet", f"Y={store.uri}/y"]
    return Case(lambda n: [MLSUBMIT, *words, "-nvargs", f"n={n}"], numbers, store.names)


def _kill(launcher: subprocess.Popen, temp: Path, chance: random.Random) -> None:
    victim = chance.choice(("SIGTERM", "SIGKILL", "driver", "driver"))
    if victim != "driver":
        launcher.send_signal(signal.Signals[victim])
        return
    for pid in jvms_under(temp):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _drafts(case: Case) -> list[str]:
    return [name for name in case.files() if name.startswith(".mlsubmit")]


def _interrupt(name: str, case: Case, count: int, temp: Path) -> list[str]:
    measure.run(case.command(0))
    seconds, problems, codes = measure.run(case.command(1)).seconds, [], Counter[int]()
    chance, quiet, swept = random.Random(name), subprocess.DEVNULL, 0
    clean_jobs(0)
    for n in range(2, count + 2):
        before, words = case.numbers_in_outputs(), [*map(str, case.command(n))]
        with subprocess.Popen(words, stdout=quiet, stderr=quiet) as launcher:
            # Most of all near the end, where outputs are delivered.
            time.sleep(seconds * chance.triangular(0.2, 1.05, 0.9))
            _kill(launcher, temp, chance)
        codes[launcher.returncode] += 1
        eventually(lambda: all(job.state.is_final for job in list_jobs()))
        eventually(lambda: not processes_naming(temp) and not any(temp.iterdir()), 30)
        jobs = [job.returncode for job in list_jobs()]
        has_succeeded = set(jobs) == {0}
        swept += bool(_drafts(case))
        clean_jobs(0)
        found = case.numbers_in_outputs()
        is_right = n in found if has_succeeded else found <= {*before, n}
        if not is_right or (launcher.returncode == 0 and (found != {n} or not has_succeeded)):
            problems.append(f"{name} {n}: exit {launcher.returncode}, outputs of {found}, {jobs}")
        if left := _drafts(case):
            problems.append(f"{name} {n}: `clean` has left {left}")
    print(f"{name}: exit codes {dict(codes)}; {swept} left a draft for `clean`", flush=True)
    return problems


def _interrupt_remote(name: str, count: int, temp: Path) -> list[str]:
    cluster, kind = _STORES[name]
    os.environ.pop("TMPDIR")
    try:
        store = kind(control.start([cluster])).renew()
        os.environ["TMPDIR"] = str(temp)
        # In a profile, `clean` finds the store's keys too.
        folders.config_file().write_text(json.dumps({"profiles": {"default": store.options}}))
        problems = _interrupt(name, _remote_outputs(store), count, temp)
        return problems + _interrupt(f"fit to {name}", _remote_fit(store), count, temp)
    finally:
        folders.config_file().unlink(missing_ok=True)
        os.environ.pop("TMPDIR", None)
        control.stop(cluster)


def main(argv: list[str]) -> int:
    local = {"fit": _fit, "async": _asynchronous}
    parser = argparse.ArgumentParser(prog="python -m benchmarks kills", description=__doc__)
    parser.add_argument("--jobs", type=int, default=8, help="for each case")
    parser.add_argument("--cases", nargs="+", choices=[*local, *_STORES])
    options, problems = parser.parse_args(argv), []
    with tempfile.TemporaryDirectory() as folder:
        (temp := Path(folder, "tmp")).mkdir(0o700)
        os.environ.update(MLSUBMIT_CACHE=str(folders.cache_folder()), MLSUBMIT_HOME=folder)
        os.chdir(folder)
        fitting.write_table("linreg", _ROWS, "t.parquet")
        for name in options.cases or [*local, *_STORES]:
            os.environ["TMPDIR"] = str(temp)
            if name in local:
                problems += _interrupt(name, local[name](), options.jobs, temp)
            else:
                problems += _interrupt_remote(name, options.jobs, temp)
    print("\n".join(problems) or "no problems")
    return 1 if problems else 0
