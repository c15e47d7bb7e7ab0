"""GPUs in a job's life: checked before launch, leased for a JVM, avoided after a fault."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from mlsubmit.clusters.base import Submission
from mlsubmit.jobs.record import Ending
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.launch.prepared import Prepared
from mlsubmit.values import size_bytes


class Grant(NamedTuple):
    """What a JVM is started with."""

    env: dict[str, str]
    fds: tuple[int, ...] = ()
    uuids: tuple[str, ...] = ()


class Devices:
    def __init__(self, job: Prepared, recorder: Recorder) -> None:
        self._job = job
        self._recorder = recorder
        self._failed: set[str] = set()

    def request(self, submission: Submission) -> Submission:
        """In cluster mode the cluster manager hands out the devices."""
        return submission

    @contextlib.contextmanager
    def grant(self) -> Iterator[Grant]:
        """A JVM started inside this block keeps the lease for as long as it lives."""
        job, spec = self._job, self._job.spec
        if not spec.uses_gpu or job.is_remote_driver:
            yield Grant({})
            return
        from mlsubmit.gpu import leases, preflight

        env = {**os.environ, **spec.env}
        folders = preflight.check(job.installation.runtime.gpu_jars(), env)
        lease = leases.acquire(
            count=spec.gpus or len(spec.gpu_ids) or 1,
            min_free_bytes=size_bytes(spec.gpu_memory) if spec.gpu_memory else 0,
            ids=spec.gpu_ids,
            wait_seconds=spec.gpu_wait,
            holder=f"job {job.id}",
            avoid=self._failed,
            env=env,
            cancelled=lambda: bool(self._recorder.checkpoint()),  # type: ignore[func-returns-value]
            notify=self._recorder.streams.note,
        )
        assert lease
        with contextlib.closing(lease):
            path = os.pathsep.join(filter(None, [*map(str, folders), env.get("LD_LIBRARY_PATH")]))
            yield Grant({**lease.env, "LD_LIBRARY_PATH": path}, lease.fds, lease.uuids)

    def review(self, ending: Ending, evidence: str) -> tuple[Ending, bool]:
        """The ending as GPUs explain it, and whether the JVM must not be used again."""
        if not self._job.spec.uses_gpu:
            return ending, False
        if ending.returncode == 0:
            if not self._recorder.record["stats"].get("gpu_instructions"):
                self._recorder.warn("the job asked for a GPU and ran no GPU instruction")
            return ending, False
        from mlsubmit.gpu import faults

        fault = faults.classify(evidence)
        if fault == "device":
            self._failed.update(self._recorder.attempt["gpus"])
        return (ending._replace(transient=fault == "device") if fault else ending), bool(fault)
