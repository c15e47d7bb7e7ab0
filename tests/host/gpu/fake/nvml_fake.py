"""NVML's calls, answered from a JSON file so that several processes see one machine."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pynvml

MACHINE_VARIABLE = "FAKE_NVML_MACHINE"
MPS_SERVER = 900


def install(set_attribute=setattr):
    """Replace the calls in the real pynvml, which keeps its constants and errors."""
    for name, answer in {**_SYSTEM_CALLS, **_DEVICE_CALLS}.items():
        assert hasattr(pynvml, name), name
        set_attribute(pynvml, name, _failing_as_told(name, answer))


def _machine():
    return json.loads(Path(os.environ[MACHINE_VARIABLE]).read_text())


def _failing_as_told(name, answer):
    def call(*args):
        subject = _machine()
        if name in _DEVICE_CALLS:
            number, *args = args
            subject = {**subject["devices"][number], "number": number}
        if error := subject["errors"].get(name):
            raise pynvml.NVMLError(getattr(pynvml, f"NVML_ERROR_{error}"))
        return answer(subject, *args)

    return call


def _memory(device, version=None):
    total, used = device["total"], device["used"]
    return SimpleNamespace(total=total, used=used, free=total - used)


_SYSTEM_CALLS = {
    "nvmlInit": lambda machine: None,
    "nvmlShutdown": lambda machine: None,
    "nvmlSystemGetDriverVersion": lambda machine: machine["driver"],
    "nvmlSystemGetCudaDriverVersion": lambda machine: machine["cuda"],
    "nvmlSystemGetProcessName": lambda machine, pid: (
        "/usr/bin/nvidia-cuda-mps-server" if pid == MPS_SERVER else "python"
    ),
    "nvmlDeviceGetCount": lambda machine: len(machine["devices"]),
}
_DEVICE_CALLS = {
    "nvmlDeviceGetHandleByIndex": lambda device: device["number"],
    "nvmlDeviceGetUUID": lambda device: device["uuid"],
    "nvmlDeviceGetName": lambda device: device["name"],
    "nvmlDeviceGetMigMode": lambda device: [device.get("mig", 0), 0],
    "nvmlDeviceGetMemoryInfo": _memory,
    "nvmlDeviceGetUtilizationRates": lambda device: SimpleNamespace(gpu=device.get("load", 0)),
    "nvmlDeviceGetComputeRunningProcesses": lambda device: [
        SimpleNamespace(pid=pid) for pid in device.get("pids", [])
    ],
    "nvmlDeviceGetMPSComputeRunningProcesses": lambda device: [
        SimpleNamespace(pid=pid) for pid in device.get("mps_clients", [])
    ],
    "nvmlDeviceGetTotalEccErrors": lambda device, kind, period: device.get("ecc", 0),
    "nvmlDeviceGetRemappedRows": lambda device: device.get("remapped", [0, 0, 0, 0]),
    "nvmlDeviceGetRetiredPagesPendingStatus": lambda device: device.get("retiring", 0),
    "nvmlDeviceGetComputeMode": lambda device: device.get("compute_mode", 0),
}
