"""What an attempt's GPUs have to do with how it ended."""

from typing import NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host.gpu import faults
from mlsubmit.host.gpu.resources import DISCOVERY_SCRIPT
from mlsubmit.run.classify import Evidence
from mlsubmit.run.record import ExitStatus


class Review(NamedTuple):
    ending: ExitStatus
    # Whether the JVM must not serve another job, and the devices that a retry must avoid.
    taints_jvm: bool = False
    failed: tuple[str, ...] = ()


def review(
    ending: ExitStatus, evidence: Evidence, leased: tuple[str, ...], is_forced: bool
) -> Review:
    text = f"{evidence.outcome and evidence.outcome.causes}\n{evidence.log}"
    # What a script says in stop() is its own error, whatever the words.
    if ending.returncode == 0 or "DMLScriptException" in text:
        return Review(ending)
    if f"{DISCOVERY_SCRIPT.name}) exited with code" in text:
        cause = "nvidia-smi could not list the GPUs of the driver's node"
        hint = "have the cluster schedule GPUs, or choose a queue whose nodes all have them"
        return Review(
            ending._replace(returncode=SetupError.exit_code, cause=cause, hint=hint), True
        )
    said = (ending.cause or "").partition("\n")[0].strip()
    broken, fault = faults.now_unusable(leased), faults.classify(text)
    if broken or fault == "device":
        named = [f"{uuid} ({problem})" for uuid, problem in broken.items()] or leased
        cause = f"device fault on {', '.join(named) or 'a GPU'}: {said}"
        hint = "--retries tries another device; check this one with `nvidia-smi -q`"
        # Unless the driver tells which device it was, each one is suspect.
        suspects = tuple(broken or leased)
        return Review(ending._replace(cause=cause, hint=hint, transient=True), True, suspects)
    if fault == "memory":
        cause = f"the GPU ran out of memory: {said}"
        hint = "ask for a larger device with --gpu-memory"
        if is_forced:
            hint += ", or drop `force`, so that what does not fit stays on the CPU"
        return Review(ending._replace(cause=cause, hint=hint, transient=False), True)
    # An error in a kernel sticks to the process that ran it.
    return Review(ending, "CudaException" in text)
