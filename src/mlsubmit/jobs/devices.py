"""GPUs in a job's life: checked before launch, leased for a JVM, avoided after a fault."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import NamedTuple

from mlsubmit.clusters.base import Submission
from mlsubmit.errors import SetupError, UsageError
from mlsubmit.host.cancel import Cancel
from mlsubmit.jobs.record import Ending
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.launch.prepared import Prepared
from mlsubmit.options.values import size_bytes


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
        return with_gpu_request(self._job, submission)

    @contextlib.contextmanager
    def grant(self) -> Iterator[Grant]:
        """A JVM started inside this block keeps the lease for as long as it lives."""
        job, spec = self._job, self._job.spec
        if not spec.uses_gpu or job.is_remote_driver:
            yield Grant({})
            return
        from mlsubmit.host.gpu import leases, preflight

        env = {**os.environ, **spec.env}
        cancel = Cancel()
        cancel.watch(self._recorder.checkpoint)
        folders = preflight.check(job.installation.runtime.gpu_jars(), env, cancel)
        acquire = functools.partial(
            leases.acquire,
            count=spec.gpus or len(spec.gpu_ids) or 1,
            min_free_bytes=size_bytes(spec.gpu_memory) if spec.gpu_memory else 0,
            ids=spec.gpu_ids,
            holder=f"{leases.WARM_JVM} of job {job.id}" if spec.warm else f"job {job.id}",
            avoid=self._failed,
            env=env,
            cancel=cancel,
        )
        try:
            lease = acquire(wait_seconds=0)
        except leases.Busy as busy:
            if not spec.gpu_wait:
                raise
            self._recorder.warn(f"waiting up to {spec.gpu_wait:g} s: {busy.message}")
            lease = acquire(wait_seconds=spec.gpu_wait)
        path = os.pathsep.join(filter(None, [*map(str, folders), env.get("LD_LIBRARY_PATH")]))
        with contextlib.closing(lease):
            loader = {"LD_LIBRARY_PATH": path} if folders else {}
            yield Grant({**lease.env, **loader}, lease.fds, lease.uuids)

    def review(self, ending: Ending, evidence: str) -> tuple[Ending, bool]:
        """The ending as GPUs explain it, and whether the JVM must not be used again."""
        if not self._job.spec.uses_gpu:
            return ending, False
        if ending.returncode == 0:
            self._warn_if_unused()
        # What a script says in stop() is its own error, whatever the words.
        if ending.returncode == 0 or "DMLScriptException" in evidence:
            return ending, False
        return self._explained(ending, evidence)

    def _explained(self, ending: Ending, evidence: str) -> tuple[Ending, bool]:
        from mlsubmit.host.gpu import faults, resources

        if f"{resources.DISCOVERY_SCRIPT.name}) exited with code" in evidence:
            cause = "nvidia-smi could not list the GPUs of the driver's node"
            hint = "have the cluster schedule GPUs, or choose a queue whose nodes all have them"
            return ending._replace(returncode=SetupError.exit_code, cause=cause, hint=hint), True
        said = (ending.cause or "").partition("\n")[0].strip()
        leased = self._recorder.attempt["gpus"]
        broken, fault = faults.now_unusable(leased), faults.classify(evidence)
        if broken or fault == "device":
            # Unless the driver tells which device it was, each one is suspect.
            self._failed.update(broken or leased)
            named = [f"{uuid} ({problem})" for uuid, problem in broken.items()] or leased
            cause = f"device fault on {', '.join(named) or 'a GPU'}: {said}"
            hint = "--retries tries another device; check this one with `nvidia-smi -q`"
            return ending._replace(cause=cause, hint=hint, transient=True), True
        if fault == "memory":
            cause = f"the GPU ran out of memory: {said}"
            hint = "ask for a larger device with --gpu-memory"
            if self._job.spec.gpu == "force":
                hint += ", or drop `force`, so that what does not fit stays on the CPU"
            return ending._replace(cause=cause, hint=hint, transient=False), True
        # An error in a kernel sticks to the process that ran it.
        return ending, "CudaException" in evidence

    def _warn_if_unused(self) -> None:
        if not self._recorder.record["stats"].get("gpu_instructions"):
            remedy = "drop -gpu" if self._job.spec.gpu == "force" else "drop -gpu, or add `force`"
            self._recorder.warn(f"the job asked for a GPU and ran no GPU instruction; {remedy}")


def with_gpu_request(job: Prepared, submission: Submission) -> Submission:
    """In cluster mode the cluster manager hands out the devices. Pure."""
    spec = job.spec
    if not (spec.uses_gpu and job.is_remote_driver):
        return submission
    if spec.gpu_ids or spec.gpu_memory:
        raise UsageError(
            "--gpu-ids and --gpu-memory choose among this machine's GPUs, "
            "but in cluster mode the cluster manager chooses",
            "use --gpus N alone, or --deploy-mode client",
        )
    from mlsubmit.host.gpu.resources import driver_request

    request = driver_request(job.cluster.manager, spec.gpus or 1, {**job.site, **submission.conf})
    return submission._replace(
        conf={**submission.conf, **request.conf},
        env={**submission.env, **request.env},
        files=[*submission.files, *map(str, request.files)],
    )
