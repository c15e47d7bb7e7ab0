"""Read the driver and its devices. This is the only module that calls NVML."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from mlsubmit.errors import SetupError

try:
    import pynvml
except ImportError:
    pynvml = None


class NoDriver(SetupError):
    """There is no working NVIDIA driver."""


class Driver(NamedTuple):
    version: str
    cuda_major: int  # the newest CUDA that it can serve


class Device(NamedTuple):
    """One reading of a device. What could not be read is None."""

    number: int  # as nvidia-smi counts
    uuid: str | None = None
    name: str | None = None
    total_bytes: int | None = None
    used_bytes: int | None = None
    free_bytes: int | None = None
    load_percent: int | None = None
    pids: tuple[int, ...] = ()
    problem: str | None = None  # why no job should be given this device


def read_driver() -> Driver:
    """Raises NoDriver if there is none that works."""
    with _session():
        return Driver(
            pynvml.nvmlSystemGetDriverVersion(), pynvml.nvmlSystemGetCudaDriverVersion() // 1000
        )


def read_devices() -> list[Device]:
    """Every device; one that cannot be read is listed with its problem. Raises NoDriver."""
    with _session():
        return [_read_device(number) for number in range(pynvml.nvmlDeviceGetCount())]


@contextmanager
def _session() -> Iterator[None]:
    if pynvml is None:
        # The remedy is in the message, which is all that `doctor` and `gpus` show.
        raise NoDriver("GPUs cannot be read without pynvml; run `pip install nvidia-ml-py`")
    try:
        pynvml.nvmlInit()
        try:
            yield
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        raise _no_driver(error) from None


def _no_driver(error: Any) -> NoDriver:
    if error.value == pynvml.NVML_ERROR_LIBRARY_NOT_FOUND:
        return NoDriver(
            "no NVIDIA driver is installed (libnvidia-ml.so.1 was not found)",
            "install the driver; in a container, pass the GPUs in (docker run --gpus all)",
        )
    return NoDriver(
        f"the NVIDIA driver does not answer: {error}",
        "check it with nvidia-smi; after a driver upgrade, reboot",
    )


def _read_device(number: int) -> Device:
    device = Device(number)
    try:
        handle = pynvml.nvmlDeviceGetHandleByIndex(number)
        device = device._replace(uuid=pynvml.nvmlDeviceGetUUID(handle))
        device = device._replace(name=pynvml.nvmlDeviceGetName(handle))
        mig_modes = _if_reported(pynvml.nvmlDeviceGetMigMode, handle)
        if mig_modes and mig_modes[0] == pynvml.NVML_DEVICE_MIG_ENABLE:
            return device._replace(problem="split into MIG instances")
        # The first version of this call counts the driver's own reserve as used.
        memory = _if_reported(pynvml.nvmlDeviceGetMemoryInfo, handle, pynvml.nvmlMemory_v2)
        memory = memory or pynvml.nvmlDeviceGetMemoryInfo(handle)
        rates = _if_reported(pynvml.nvmlDeviceGetUtilizationRates, handle)
        return device._replace(
            total_bytes=memory.total,
            used_bytes=memory.used,
            free_bytes=memory.free,
            load_percent=rates.gpu if rates else None,
            pids=_working_pids(handle),
            problem=_health_problem(handle),
        )
    except pynvml.NVMLError as error:
        return device._replace(problem=f"cannot be read: {error}")


def _working_pids(handle: object) -> tuple[int, ...]:
    """An MPS server stays on its device for good. Only its clients do any work."""
    direct = _if_reported(pynvml.nvmlDeviceGetComputeRunningProcesses, handle) or ()
    pids = [process.pid for process in direct if not _is_mps_server(process.pid)]
    if len(pids) < len(direct):
        clients = _if_reported(
            pynvml.nvmlDeviceGetMPSComputeRunningProcesses, handle, default=direct
        )
        pids += (process.pid for process in clients)
    return tuple(dict.fromkeys(pids))


def _is_mps_server(pid: int) -> bool:
    try:
        return str(pynvml.nvmlSystemGetProcessName(pid)).endswith("nvidia-cuda-mps-server")
    except pynvml.NVMLError:
        return False  # it is in another container, or has ended


def _health_problem(handle: object) -> str | None:
    ecc_errors = _if_reported(
        pynvml.nvmlDeviceGetTotalEccErrors,
        handle,
        pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
        pynvml.NVML_VOLATILE_ECC,
    )
    if ecc_errors:
        return f"uncorrected ECC errors since the last reset: {ecc_errors}"
    *_, remap_pending, remap_failed = _if_reported(
        pynvml.nvmlDeviceGetRemappedRows, handle, default=(0, 0)
    )
    if remap_failed:
        return "bad memory rows could not be remapped"
    if remap_pending or _if_reported(pynvml.nvmlDeviceGetRetiredPagesPendingStatus, handle):
        return "needs a reset to retire bad memory"
    if _if_reported(pynvml.nvmlDeviceGetComputeMode, handle) == pynvml.NVML_COMPUTEMODE_PROHIBITED:
        return "compute mode is Prohibited"
    return None


def _if_reported(query: Callable[..., Any], *args: object, default: object = None) -> Any:
    try:
        return query(*args)
    except pynvml.NVMLError as error:
        # Cards differ in what they report, and old drivers lack newer calls. Neither is a fault.
        if error.value in (pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND):
            return default
        raise
