"""Many jobs: a warm JVM's memory must stay flat, and random kills must leave nothing wrong."""

import argparse
import gzip
import os
import random
import signal
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from benchmarks import measure
from benchmarks.peers import MLSUBMIT
from mlsubmit import Session, list_jobs
from mlsubmit.host import folders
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
# Spark's two pools of this name grow to 100 threads each, which end after an idle minute. Their
# size tells how fast the jobs came, so they are not counted.
_ELASTIC_POOLS = "block-manager-"

_COPY = """X = read($X)
A = rand(rows=1500, cols=100, seed=1) * sum(X)
B = A + 1
C = A + 2
write(A, $A)
write(B, $B)
write(C, $C)
"""
# Semicolons and decimal commas have to be converted, so staging takes a while.
_INPUT = b"1,5;2;3;4;5;6;7;8\n" * 300_000
_OLD = b"old\n"
_OUTPUTS = {"A": "a.csv", "B": "b.csv", "C": "c.csv"}
_MOMENTS = ("staging a file", "staging a pipe", "delivering files", "delivering to a pipe")
_PATIENCE_SECONDS = 30


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks soak", description=__doc__)
    parser.add_argument(
        "part",
        nargs="?",
        choices=("memory", "faults", "files"),
        help="files kills during staging and delivery, and is also a part of faults",
    )
    parser.add_argument(
        "--jobs", type=int, help="default: 2000 for memory, 200 for faults, 24 for files"
    )
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        (temp := Path(folder, "tmp")).mkdir(0o700)
        os.environ.update(
            MLSUBMIT_CACHE=str(folders.cache_folder()), MLSUBMIT_HOME=folder, TMPDIR=str(temp)
        )
        os.chdir(folder)
        for name, text in _SCRIPTS.items():
            Path(f"{name}.dml").write_text(text)
        problems = []
        if options.part in (None, "memory"):
            problems += _memory(options.jobs or 2000, temp)
        if options.part in (None, "faults"):
            problems += _faults(options.jobs or 200, temp)
        if options.part != "memory":
            problems += _files((options.part == "files" and options.jobs) or 24, Path(folder))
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
    threads = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            threads += not (task / "comm").read_text().startswith(_ELASTIC_POOLS)
    return pid, int(total) >> 20, threads, len(list(Path(f"/proc/{pid}/fd").iterdir()))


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


def _files(count: int, root: Path) -> list[str]:
    """Each launcher gets SIGKILL or SIGTERM once it is seen to stage or to deliver."""
    (root / "copy.dml").write_text(_COPY)
    (root / "x.csv.gz").write_bytes(gzip.compress(_INPUT))
    whole = _FileJob(root, "whole", moment=None)
    measure.run(whole.argv)
    new = {name: (whole.user / name).read_bytes() for name in _OUTPUTS.values()}
    cases = [(moment, number) for moment in _MOMENTS for number in (signal.SIGKILL, signal.SIGTERM)]
    problems, codes = [], {case: Counter() for case in cases}
    for n in range(max(count, len(cases))):
        moment, number = case = cases[n % len(cases)]
        job = _FileJob(root, f"f{n}", moment)
        found = job.interrupt(number, random.Random(n)) + job.check(number, new)
        problems += [f"job {job.name}, {number.name} while {moment}: {each}" for each in found]
        codes[case][job.returncode] += 1
    for (moment, number), seen in codes.items():
        print(f"{number.name} while {moment}: exit codes {dict(seen)}")
        # SIGTERM may find a delivery of files too far along to be stopped.
        if set(seen) == {0} and (moment, number) != ("delivering files", signal.SIGTERM):
            problems.append(f"{number.name} while {moment} never ended a job")
    return problems


class _FileJob:
    """A job with a user's folder and a temp folder of its own, watched only from outside."""

    def __init__(self, root: Path, name: str, moment: str | None) -> None:
        self.name, self.moment = name, moment
        self.user, self.temp, self.pipe = (root / name / part for part in ("user", "tmp", "pipe"))
        self.user.mkdir(parents=True)
        self.temp.mkdir(0o700)
        os.mkfifo(self.pipe)
        targets = {key: self.user / file for key, file in _OUTPUTS.items()}
        if moment == "delivering to a pipe":
            targets["B"] = self.pipe
        self.outputs = [path for path in targets.values() if path != self.pipe]
        for path in self.outputs:
            path.write_bytes(_OLD)
        self.input = self.pipe if moment == "staging a pipe" else (root / "x.csv.gz").resolve()
        self.argv = [MLSUBMIT, "-f", "copy.dml", "--name", name, "--driver-memory", "1g"]
        self.argv += ["--in", f"X={self.input}", "--out", *(f"{k}={v}" for k, v in targets.items())]
        self.returncode: int | None = None

    def interrupt(self, number: signal.Signals, chance: random.Random) -> list[str]:
        env = {**os.environ, "TMPDIR": str(self.temp), "SOAK_JOB": str(self.temp)}
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with ExitStack() as stack:
            # Both ends stay open, so the launcher sees neither the pipe's end nor a broken one.
            pipe = stack.enter_context(self.pipe.open("r+b", buffering=0))
            os.set_blocking(pipe.fileno(), False)
            launcher = stack.enter_context(subprocess.Popen(self.argv, env=env, **quiet))
            stack.callback(launcher.kill)
            sent = 0

            def has_drained_the_pipe() -> bool:
                nonlocal sent
                sent += pipe.write(_INPUT[sent : sent + 4096]) or 0
                return sent > 1 << 20

            is_there = {
                "staging a file": lambda: str(self.input) in _open_files(launcher.pid),
                "staging a pipe": has_drained_the_pipe,
                "delivering files": self._is_touched,
                "delivering to a pipe": lambda: bool(pipe.read(1)),
            }[self.moment]
            in_time = _wait_for(lambda: launcher.poll() is not None or is_there(), 300)
            problems = [] if in_time and not launcher.poll() else ["it never got that far"]
            time.sleep(chance.choice((0, chance.uniform(0, 0.1))))
            launcher.send_signal(number)
            if not _wait_for(lambda: launcher.poll() is not None):
                problems.append("the launcher did not exit")
        self.returncode = launcher.returncode
        return problems

    def check(self, number: signal.Signals, new: dict[str, bytes]) -> list[str]:
        """The files are judged before the record is read, since reading may trigger recovery."""
        problems = self._stray_processes()
        strays = {*self.user.iterdir(), *self.temp.iterdir()} - {*self.outputs}
        problems += [f"left behind: {path.parent.name}/{path.name}" for path in sorted(strays)]
        found = {}
        for path in self.outputs:
            content = path.read_bytes() if path.exists() else None
            found[path.name] = {_OLD: "old", new[path.name]: "new"}.get(content, "damaged")
        job = next((job for job in list_jobs() if job.name == self.name), None)
        allowed = {"old", "new"}
        if job is None:
            problems.append("it has no record")
        elif not _wait_for(lambda: job.state.is_final):
            problems.append(f"it stays {job.state}")
        elif number == signal.SIGTERM and not job.returncode == self.returncode in (0, 143):
            problems.append(f"exit {self.returncode}, and the record says {job.returncode}")
        elif job.returncode == 0 or number == signal.SIGTERM:
            # Only kill -9 can fall between two renames.
            allowed = {"new"} if job.returncode == 0 else {"old"}
        if not set(found.values()) <= allowed:
            problems.append(f"it is {job and job.state}, and its outputs are {found}")
        return problems + self._stray_processes()

    def _is_touched(self) -> bool:
        sizes = (path.stat().st_size if path.exists() else 0 for path in self.outputs)
        return {*self.user.iterdir()} != {*self.outputs} or set(sizes) != {len(_OLD)}

    def _stray_processes(self) -> list[str]:
        """Whatever the launcher starts inherits its SOAK_JOB."""
        mark = os.fsencode(f"SOAK_JOB={self.temp}")

        def descendants() -> list[int]:
            found = []
            for entry in Path("/proc").glob("[0-9]*"):
                with suppress(OSError):
                    if mark in (entry / "environ").read_bytes().split(b"\0"):
                        found.append(int(entry.name))
            return found

        _wait_for(lambda: not descendants())
        problems = []
        for pid in descendants():
            with suppress(OSError):
                problems.append(f"still running: {Path(f'/proc/{pid}/comm').read_text().strip()}")
                os.kill(pid, signal.SIGKILL)
        return problems


def _open_files(pid: int) -> list[str]:
    with suppress(OSError):
        return [str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir()]
    return []


def _wait_for(condition: Callable[[], bool], seconds: float = _PATIENCE_SECONDS) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_true := condition()) and time.monotonic() < deadline:
        time.sleep(0.001)
    return is_true
