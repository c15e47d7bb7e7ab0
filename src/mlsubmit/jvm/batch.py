"""Runs scripts of ours, one after the other in one JVM, to see what a runtime does with them."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from mlsubmit.host import javaopts, processes
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.files import write_atomically
from mlsubmit.host.installation import Installation
from mlsubmit.host.runtime import Runtime
from mlsubmit.jvm.build import PROBE
from mlsubmit.jvm.classpath import LOCAL_SPARK, LOCAL_SPARK_ENV, helper_command
from mlsubmit.jvm.defects import Defect
from mlsubmit.jvm.protocol import Decoder, DriverRequest, encode, own_request

_SECONDS = 900


class Results(NamedTuple):
    # By the name of the request and the kind of frame.
    frames: defaultdict[tuple[str, str], bytes]
    # What the JVM printed besides.
    stdout: bytes

    def failure(self, name: str) -> str | None:
        """The messages of a request that did not succeed."""
        outcome = json.loads(self.frames[name, "outcome"] or '{"causes": [["", "no outcome"]]}')
        return None if outcome.get("ok") else "\n".join(text for _, text in outcome["causes"])

    def is_right(self, defect: Defect) -> bool:
        return defect.is_right(self.frames[defect.name, "out"].decode(), self.failure(defect.name))


def defect_requests(defects: Iterable[Defect], runtime: Runtime) -> dict[str, DriverRequest]:
    """A request for each defect's script. Only those on Spark start a SparkContext."""
    requests = {}
    for defect in sorted(defects, key=lambda each: each.on_spark):
        request = own_request(f"{defect.script}\n", runtime)
        requests[defect.name] = request._replace(
            flags=("-exec", "spark") if defect.on_spark else request.flags,
            local_threads=2,
            properties={"spark.memory.storageFraction": "0.5", **defect.properties},
        )
    return requests


def run(
    installation: Installation,
    requests: Mapping[str, DriverRequest],
    folder: Path,
    cancel: Cancel | None,
    jar: Path | None = None,
) -> Results:
    """Runs requests in one JVM, on the corrected runtime or `jar`. `OSError` if none could run."""
    for name, request in requests.items():
        request = request._replace(needs_corrections=jar is None)
        write_atomically(folder / f"{name}.request", encode(request, installation.runtime))
    argv = [*helper_command(installation, jar), *javaopts.SHORT_LIVED, *LOCAL_SPARK]
    # Some defects need two threads, which a job may get on another machine.
    argv += ["-XX:ActiveProcessorCount=2", PROBE]
    done = processes.run(
        [*argv, *requests], timeout=_SECONDS, env=LOCAL_SPARK_ENV, cwd=folder, cancel=cancel
    )
    frames = defaultdict[tuple[str, str], bytes](bytes)
    for file in folder.glob("*.frames"):
        for kind, payload in Decoder().feed(file.read_bytes()):
            frames[file.stem, kind] += payload
    if requests and not any(kind == "outcome" for _, kind in frames):
        raise ChildProcessError(javaopts.first_complaint(os.fsdecode(done.stderr + done.stdout)))
    return Results(frames, done.stdout)
