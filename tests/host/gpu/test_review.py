"""Endings that the fake JCuda cannot bring about."""

from mlsubmit.backends.events import AppState
from mlsubmit.run import gpu_review
from mlsubmit.run.classify import Evidence
from mlsubmit.run.record import ExitStatus, State


def review(log, leased=()):
    ending, evidence = (
        ExitStatus(State.FAILED, 1, "it failed\n table"),
        Evidence(None, 1, log, AppState()),
    )
    return gpu_review.review(ending, evidence, tuple(leased), is_forced=True)[:2]


def test_a_vague_error_is_a_device_fault_only_if_a_device_went_bad(machine):
    cards = machine.add(2)
    ending, taints_jvm = review("jcuda.CudaException: cudaErrorLaunchFailure", cards)
    assert (ending.transient, taints_jvm) == (False, True)

    machine.change(1, errors={"nvmlDeviceGetHandleByIndex": "GPU_IS_LOST"})
    ending, _ = review("jcuda.CudaException: cudaErrorLaunchFailure", cards)
    assert ending.transient
    assert ending.cause == f"device fault on {cards[1]} (lost): it failed"


def test_a_cluster_node_without_gpus_is_a_setup_error():
    as_on_yarn = "SparkException: Process List(./mlsubmit-find-gpus.sh) exited with code 1"
    ending, _ = review(as_on_yarn)
    assert (ending.returncode, ending.transient) == (3, False)
    assert "nvidia-smi" in ending.cause
