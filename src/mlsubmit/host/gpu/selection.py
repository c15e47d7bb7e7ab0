"""Which devices a job may have, and which of them are idle. No function here has an effect."""

from collections.abc import Mapping, Sequence

from mlsubmit.errors import SetupError, UsageError
from mlsubmit.host.gpu.nvml import Device

# A desktop uses some memory and time. Beyond these shares, a job that we cannot see (one in
# another container, say) is taken to be at work.
_BUSY_MEMORY_SHARE = 0.2
_BUSY_LOAD_PERCENT = 30
# Load is an average that lags. With less than this in use, whatever caused it has gone.
_SMALLEST_CONTEXT_BYTES = 64 << 20

_SEE_DEVICES = "`mlsubmit gpus` lists the devices"


def busy_reason(device: Device) -> str | None:
    """What is using a device, leases apart."""
    if device.pids:
        return f"in use by pid {', '.join(map(str, device.pids))}"
    used, load = device.used_bytes or 0, device.load_percent or 0
    if used > _BUSY_MEMORY_SHARE * (device.total_bytes or 0):
        return f"{gibibytes(used)} in use"
    if load > _BUSY_LOAD_PERCENT and used >= _SMALLEST_CONTEXT_BYTES:
        return f"under {load}% load"
    return None


def gibibytes(size: int) -> str:
    return f"{size / 2**30:.1f} GiB"


def visible(devices: Sequence[Device], env: Mapping[str, str]) -> list[Device]:
    """The devices within CUDA_VISIBLE_DEVICES. As in CUDA, an unknown entry ends the list."""
    if "CUDA_VISIBLE_DEVICES" not in env:
        return list(devices)
    some_are_lost = any(device.uuid is None for device in devices)
    found = []
    for entry in env["CUDA_VISIBLE_DEVICES"].split(","):
        if device := _named(devices, entry):
            found.append(device)
        elif not (entry.startswith("GPU-") and some_are_lost):
            break
    return list(dict.fromkeys(found))


def candidates(
    devices: Sequence[Device],
    *,
    count: int,
    min_free_bytes: int,
    ids: Sequence[str],
    env: Mapping[str, str],
) -> list[Device]:
    """The devices that fit a request once they are idle and healthy, most free memory first.

    Raises if there are fewer than `count`, as no wait would help.
    """
    if count > len(devices):
        raise SetupError(
            f"the job asks for {_gpus(count)}, but this machine has {len(devices)}", _SEE_DEVICES
        )
    allowed = visible(devices, env)
    _refuse_ambiguous_numbers(devices, allowed, env)
    if count > len(allowed):
        raise SetupError(
            f"the job asks for {_gpus(count)}, but CUDA_VISIBLE_DEVICES="
            f"{env['CUDA_VISIBLE_DEVICES']!r} allows {len(allowed)} of {len(devices)}",
            "ask for fewer, or widen the variable; MIG instances cannot be used",
        )
    if ids:
        allowed = list(dict.fromkeys(_chosen(devices, allowed, entry) for entry in ids))
        if count > len(allowed):
            raise UsageError(
                f"the job asks for {_gpus(count)}, but --gpu-ids names {len(allowed)}",
                "name each device once, or lower --gpus",
            )
    large = [d for d in allowed if d.total_bytes is None or d.total_bytes >= min_free_bytes]
    if count > len(large):
        raise SetupError(
            f"the job asks for {_gpus(count)} with {gibibytes(min_free_bytes)} free, "
            f"but {len(large)} of {len(allowed)} have that much memory at all",
            f"lower --gpu-memory; {_SEE_DEVICES}",
        )
    return sorted(large, key=lambda device: (-(device.free_bytes or 0), device.number))


def _chosen(devices: Sequence[Device], allowed: Sequence[Device], entry: str) -> Device:
    device = _named(devices, entry)
    if device is None:
        raise SetupError(
            f"--gpu-ids: {entry!r} is not the number or UUID of one of this machine's "
            f"{_gpus(len(devices))}",
            _SEE_DEVICES,
        )
    if device not in allowed:
        raise SetupError(
            f"--gpu-ids: GPU {device.number} is outside CUDA_VISIBLE_DEVICES",
            f"choose among {', '.join(str(d.number) for d in allowed)}, or widen the variable",
        )
    return device


def _named(devices: Sequence[Device], entry: str) -> Device | None:
    """The device with this number, or the only one whose UUID starts like this."""
    entry = entry.strip()
    if entry.startswith("GPU-"):
        matches = [d for d in devices if (d.uuid or "").lower().startswith(entry.lower())]
    else:
        matches = [d for d in devices if str(d.number) == entry]
    return matches[0] if len(matches) == 1 else None


def _refuse_ambiguous_numbers(
    devices: Sequence[Device], allowed: Sequence[Device], env: Mapping[str, str]
) -> None:
    """By default CUDA counts the fastest card first, while NVML counts along the PCI bus."""
    if (
        0 < len(allowed) < len(devices)
        and len({device.name for device in devices if device.name}) > 1
        and env.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID"
        and any(entry.strip().isdigit() for entry in env["CUDA_VISIBLE_DEVICES"].split(","))
    ):
        raise SetupError(
            "the numbers in CUDA_VISIBLE_DEVICES are ambiguous, as this machine mixes GPU models",
            "set CUDA_DEVICE_ORDER=PCI_BUS_ID to count as nvidia-smi does, or list UUIDs",
        )


def _gpus(count: int) -> str:
    return "1 GPU" if count == 1 else f"{count} GPUs"
