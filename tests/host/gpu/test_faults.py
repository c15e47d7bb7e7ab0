import pytest

from mlsubmit.host.gpu.faults import classify, now_unusable


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("jcuda.CudaException: CUDA_ERROR_ECC_UNCORRECTABLE", "device"),
        ("jcuda.CudaException: cudaErrorNoDevice", "device"),
        ("NVRM: Xid (PCI:0000:3b:00): 79, pid=1, name=java", "device"),
        ("Xid 48 on GPU 0", "device"),
        ("cudaMalloc failed: cudaErrorECCUncorrectable\nnot enough memory on device", "device"),
        ("There is not enough memory on device for this matrix, requested = 298.023 GB", "memory"),
        ("jcuda.CudaException: CUBLAS_STATUS_ALLOC_FAILED", "memory"),
        ("cudaMalloc failed: cudaErrorMemoryAllocation", "memory"),
        ("NVRM: Xid (PCI:0000:3b:00): 31, pid=1, name=java", None),
        ("jcuda.CudaException: cudaErrorIllegalAddress", None),
        ("java.lang.OutOfMemoryError: Java heap space", None),
        ("Undefined variable Xid in line 3", None),
        ("", None),
    ],
)
def test_classify(text, kind):
    assert classify(text) == kind


def test_devices_that_went_bad_are_told_from_the_rest(machine):
    cards = machine.add(3)
    assert now_unusable(cards) == {}
    machine.change(0, ecc=1)
    machine.change(2, errors={"nvmlDeviceGetHandleByIndex": "GPU_IS_LOST"})
    assert now_unusable(cards) == {
        cards[0]: "uncorrected ECC errors since the last reset: 1",
        cards[2]: "lost",
    }
