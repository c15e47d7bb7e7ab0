"""Tell a failing device from a job that wants too much of its memory."""

import re
from collections.abc import Collection
from typing import Literal

from mlsubmit.host.gpu import nvml

# Errors that another device would not give. An illegal address or a failed launch is missing on
# purpose: a kernel's own bug causes those, on any device.
_DEVICE = re.compile(
    r"""
      \bCUDA_ERROR_(ECC_UNCORRECTABLE|NVLINK_UNCORRECTABLE|DEVICE_UNAVAILABLE|NO_DEVICE|UNKNOWN)\b
    | \bcudaError(ECCUncorrectable|NvlinkUncorrectable|DevicesUnavailable|NoDevice|Unknown)\b
    | uncorrectable\ (ECC|NVLink)\ error
    | GPU\ is\ lost
    | GPU\ has\ fallen\ off\ the\ bus
    # Xids 13, 31, 43 and 45 are the application's doing.
    | \bXid\ (\([^)\n]{0,40}\):\ )?(?!(13|31|43|45)\b)\d+\b
    """,
    re.VERBOSE,
)
_MEMORY = re.compile(
    r"""
      \bCUDA_ERROR_OUT_OF_MEMORY\b
    | \bcudaErrorMemoryAllocation\b
    | \bCU(BLAS|DNN|SPARSE|SOLVER)_STATUS_ALLOC_FAILED\b
    | \bCUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED\b
    | not\ enough\ memory\ on\ device
    """,
    re.VERBOSE,
)


def classify(text: str) -> Literal["device", "memory"] | None:
    """What a failure's causes and log say about the GPU, if anything.

    A device fault wins, because the runtime reports any failed allocation as a lack of memory.
    """
    if _DEVICE.search(text):
        return "device"
    return "memory" if _MEMORY.search(text) else None


def now_unusable(uuids: Collection[str]) -> dict[str, str]:
    """A job's devices that have gone bad, and how. Many faults leave no word in a log."""
    try:
        problems = {d.uuid: d.problem for d in nvml.read_devices()} if uuids else {}
    except nvml.NoDriver:
        problems = {}
    return {uuid: problem for uuid in uuids if (problem := problems.get(uuid, "lost"))}
