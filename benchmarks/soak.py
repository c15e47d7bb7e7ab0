"""Many jobs: a warm JVM's memory must stay flat, and random kills must leave nothing wrong."""

import argparse
import os
import random
import signal
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from benchmarks import measure
from benchmarks.peers import MLSUBMIT
from mlsubmit import Session, list_jobs
from mlsubmit.host import folders
from mlsubmit.host.files import (
    make_private,
)
from tests.support import eventually, jvms_under, processes_naming

# Each prints $n, unless it is meant to fail.
_SCRIPTS = {
    "print": "print($n)",
    "product": "X = rand(rows=200, cols=20)\nprint(as.integer($n * sign(sum(t(X) %*% X))))",
    "parfor": "R = matrix(0, 4, 1)\nparfor (i in 1:4) R[i, 1] = $n\nprint(as.integer(mean(R)))",
    "write": 'X = matrix($n, 2, 2)\nwrite(X, "out" + $n, format="csv")\nprint($n)',
    "stop": 'if (sum(rand(rows=1, cols=1)) < 2) stop("no " + $n)',
    "syntax": "print($n +* 2)",
}
_FAILING = ("stop", "syntax")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks soak", description=__doc__)
    parser.add_argument("part", nargs="?", choices=("memory", "faults"))
    parser.add_argument("--jobs", type=int, help="default: 2000 for memory, 200 for faults")
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        temp = make_private(Path(folder, "tmp"))
        os.environ.update(
            MLSUBMIT_CACHE=str(folders.cache_folder()), MLSUBMIT_HOME=folder, TMPDIR=str(temp)
        )
        os.chdir(folder)
        for name, text in _SCRIPTS.items():
            Path(f"{name}.dml").write_text(text)
        problems = [
            *(_memory(options.jobs or 2000, temp) if options.part != "faults" else ()),
            *(_faults(options.jobs or 200, temp) if options.part != "memory" else ()),
        ]
    print("\n".join(problems) or "no problems")
    return 1 if problems else 0


def _memory(count: int, temp: Path) -> list[str]:
    chance, problems, samples = random.Random(1), [], []
    with Session(driver_memory="1g") as session:
        for n in range(1, count + 1):
            name = chance.choice(list(_SCRIPTS))
            mode = "spark" if name == "product" and n % 10 == 0 else "hybrid"
            job = session.submit(f"{name}.dml", nvargs={"n": n}, exec=mode, check=False)
            if (job.returncode, job.stdout) != ((1, "") if name in _FAILING else (0, f"{n}\n")):
                problems.append(f"job {n} ({name}): {job.returncode} {job.stdout!r} {job.cause}")
            if n % (count // 8) == 0:
                samples.append(_footprint(*jvms_under(temp)))
                print(f"after {n} jobs: pid, live heap MB, threads, files = {samples[-1]}")
    middle, last = samples[len(samples) // 2 - 1], samples[-1]
    if middle[0] != last[0] or any(
        b > 1.15 * a + 5 for a, b in zip(middle[1:], last[1:], strict=True)
    ):
        problems.append(f"the JVM grew or was replaced: {middle} -> {last}")
    return problems


def _footprint(pid: int) -> tuple[int, int, int, int]:
    """jcmd, from a JDK, runs a full collection before it counts."""
    total = measure.run(["jcmd", pid, "GC.class_histogram"]).stdout.split()[-1]
    threads, files = (len(list(Path(f"/proc/{pid}/{part}").iterdir())) for part in ("task", "fd"))
    return pid, int(total) >> 20, threads, files


def _faults(count: int, temp: Path) -> list[str]:
    """Eight at a time. Every fourth launcher, or some JVM, is killed at a random moment."""
    kills: list[float] = []

    def one(n: int) -> tuple[str, int, str, float, float]:
        chance = random.Random(n)
        name, warm = chance.choice(list(_SCRIPTS)), ["--warm"] if chance.random() < 0.5 else []
        argv = [MLSUBMIT, "-f", f"{name}.dml", "--name", f"n{n}", "--driver-memory", "1g", *warm]
        began = time.monotonic()
        with subprocess.Popen(
            [*argv, "-nvargs", f"n={n}"], stdout=-1, stderr=-3, text=True
        ) as launcher:
            if chance.random() < 0.25:
                time.sleep(chance.uniform(0, 3))
                if chance.random() < 0.5:
                    launcher.kill()
                elif jvms := jvms_under(temp):
                    kills.append(time.monotonic())
                    with suppress(ProcessLookupError):
                        os.kill(chance.choice(jvms), signal.SIGKILL)
            stdout = launcher.communicate()[0]
        return name, launcher.returncode, stdout, began, time.monotonic()

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(one, range(count)))
    measure.run([MLSUBMIT, "warm", "stop"])
    eventually(lambda: not processes_naming(temp))
    records = {job.name: job for job in list_jobs()}
    problems = [f"left behind: {path.name}" for path in temp.iterdir()]
    for n, (name, code, stdout, began, ended) in enumerate(results):
        job = records.get(f"n{n}")
        if code == -signal.SIGKILL:
            is_right = job is None or job.state.is_final
        else:
            was_shot = code == 137 and any(began - 1 < moment < ended for moment in kills)
            is_right = was_shot or (code, stdout) == (
                (1, "") if name in _FAILING else (0, f"{n}\n")
            )
            is_right = is_right and job is not None and job.returncode == code
        if not is_right:
            problems.append(f"job {n} ({name}): exit {code}, {stdout!r}, {job and job.status()}")
    print(f"{count} jobs, median {statistics.median(r[4] - r[3] for r in results):.1f} s each")
    print(
        "exit codes",
        dict(Counter(result[1] for result in results)),
        f"after {len(kills)} JVM kills",
    )
    print("states", dict(Counter(str(job.state) for job in records.values())))
    return problems
