"""Endings that the fake JCuda cannot bring about."""

from types import SimpleNamespace

from mlsubmit.jobs.devices import Devices
from mlsubmit.jobs.record import Ending, State
from mlsubmit.options.spec import JobSpec


def review(evidence, leased=()):
    job = SimpleNamespace(spec=JobSpec(gpu="force"))
    recorder = SimpleNamespace(attempt={"gpus": list(leased)})
    return Devices(job, recorder).review(Ending(State.FAILED, 1, "it failed\n table"), evidence)


def test_a_vague_error_is_a_device_fault_only_if_a_device_went_bad(machine):
    cards = machine.add(2)
    ending, is_spoilt = review("jcuda.CudaException: cudaErrorLaunchFailure", cards)
    assert (ending.transient, is_spoilt) == (False, True)

    machine.change(1, errors={"nvmlDeviceGetHandleByIndex": "GPU_IS_LOST"})
    ending, _ = review("jcuda.CudaException: cudaErrorLaunchFailure", cards)
    assert ending.transient
    assert ending.cause == f"device fault on {cards[1]} (lost): it failed"


def test_a_cluster_node_without_gpus_is_a_setup_error():
    as_on_yarn = "SparkException: Process List(./mlsubmit-find-gpus.sh) exited with code 1"
    ending, _ = review(as_on_yarn)
    assert (ending.returncode, ending.transient) == (3, False)
    assert "nvidia-smi" in ending.cause
