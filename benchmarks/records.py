"""`mlsubmit list` over 10,000 records, beside an empty Python start. Exit 1 above 0.5 s."""

import argparse
import json
import os
import sys
import tempfile
from functools import partial

from benchmarks import measure
from benchmarks.peers import MLSUBMIT
from mlsubmit import submit
from mlsubmit.host import folders
from mlsubmit.host.files import (
    make_private,
)
from mlsubmit.planning.planner import new_id
from mlsubmit.run.folder import JobFolder

_LIMIT_SECONDS = 0.5


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks records", description=__doc__)
    parser.add_argument("--records", type=int, default=10_000)
    count = parser.parse_args(argv).records
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(MLSUBMIT_CACHE=str(folders.cache_folder()), MLSUBMIT_HOME=folder)
        real = JobFolder(folders.jobs_folder() / submit("demo").id).read()
        for job_id in (new_id() for _ in range(count - 1)):
            JobFolder(make_private(folders.jobs_folder() / job_id)).write(real._replace(id=job_id))
        first = measure.run([MLSUBMIT, "list", "--json"])
        commands = {
            "list": [MLSUBMIT, "list"],
            "list --json": [MLSUBMIT, "list", "--json"],
            "status last": [MLSUBMIT, "status", "last"],
            "python": [sys.executable, "-c", "pass"],
        }
        samples = measure.interleave({k: partial(measure.run, v) for k, v in commands.items()}, 7)
    print(f"{measure.hardware()}; {count} records; first list {first.seconds:.2f} s")
    print(", ".join(f"{name} {measure.median(each):.3f} s" for name, each in samples.items()))
    met = [
        measure.judge(
            f"{name} / {_LIMIT_SECONDS} s", [s.seconds / _LIMIT_SECONDS for s in samples[name]], 1
        )
        for name in list(commands)[:3]
    ]
    return 0 if all(met) and len(json.loads(first.stdout)) == count else 1
