"""Take idle devices for one JVM, all or nothing, and queue for them if asked to."""

import socket
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host.gpu import locks, nvml, selection

WARM_JVM = "the warm JVM"

_POLL_SECONDS = 0.25


class Lease(NamedTuple):
    """Devices that stay ours while any process has `fds` open."""

    uuids: tuple[str, ...]
    sockets: tuple[socket.socket, ...]

    @property
    def env(self) -> dict[str, str]:
        """The variables under which CUDA sees these devices and no others."""
        return {"CUDA_VISIBLE_DEVICES": ",".join(self.uuids)}

    @property
    def fds(self) -> tuple[int, ...]:
        return tuple(held.fileno() for held in self.sockets)

    def close(self) -> None:
        """Close this process's copies; a JVM that inherited `fds` keeps the lease. Idempotent."""
        for held in self.sockets:
            held.close()


def acquire(
    *,
    count: int,
    min_free_bytes: int,
    ids: Sequence[str],
    wait_seconds: float,
    holder: str,
    avoid: Collection[str],
    env: Mapping[str, str],
    checkpoint: Callable[[], None],
    notify: Callable[[str], None],
) -> Lease:
    """Lease the `count` idle, healthy devices with the most free memory.

    `holder` is what others are told, and `avoid` holds the UUIDs that failed under this job.
    Nothing is held while queueing. `notify` is told once that the job has to, and `checkpoint`
    can end the wait by raising.
    """
    deadline = time.monotonic() + wait_seconds
    queueing = False
    while True:
        checkpoint()
        devices = selection.candidates(
            nvml.read_devices(), count=count, min_free_bytes=min_free_bytes, ids=ids, env=env
        )
        _require_healthy(devices, count, avoid)
        obstacles = {d: _problem(d, avoid) or _in_use(d, min_free_bytes) for d in devices}
        idle = [device.uuid for device in devices if device.uuid and not obstacles[device]]
        if lease := _take(idle, count, holder):
            return lease
        shortage = _shortage(obstacles, count)
        if time.monotonic() >= deadline:
            hint = "raise --gpu-wait" if wait_seconds else "queue for them with --gpu-wait 10m"
            if WARM_JVM in shortage:
                hint += "; `mlsubmit warm stop` ends your own warm JVMs"
            waited = f"after {wait_seconds:g} s, " if wait_seconds else ""
            raise SetupError(waited + shortage, hint)
        if not queueing:
            queueing = True
            notify(f"waiting up to {wait_seconds:g} s: {shortage}")
        time.sleep(_POLL_SECONDS)


def _take(uuids: Sequence[str], count: int, holder: str) -> Lease | None:
    lease = Lease((), ())
    with locks.one_at_a_time():
        for uuid in uuids:
            if sockets := locks.lock(uuid, holder):
                lease = Lease((*lease.uuids, uuid), (*lease.sockets, *sockets))
            if len(lease.uuids) == count:
                return lease
        lease.close()
    return None


def _problem(device: nvml.Device, avoid: Collection[str]) -> str | None:
    return device.problem or ("failed earlier in this job" if device.uuid in avoid else None)


def _in_use(device: nvml.Device, min_free_bytes: int) -> str | None:
    free = device.free_bytes or 0
    too_full = f"only {selection.gibibytes(free)} free" if free < min_free_bytes else None
    return selection.busy_reason(device) or too_full


def _require_healthy(devices: Sequence[nvml.Device], count: int, avoid: Collection[str]) -> None:
    problems = {device: problem for device in devices if (problem := _problem(device, avoid))}
    healthy = len(devices) - len(problems)
    if healthy < count:
        raise SetupError(
            f"too few GPUs are usable ({count} needed, {healthy} usable){_by_device(problems)}",
            "see `nvidia-smi -q`; a faulted device needs a reset by an administrator",
        )


def _shortage(obstacles: Mapping[nvml.Device, str | None], count: int) -> str:
    holders = locks.holders()
    reasons = {
        device: f"held by {holders[device.uuid]}" if device.uuid in holders else obstacle
        for device, obstacle in obstacles.items()
    }
    idle = sum(reason is None for reason in reasons.values())
    return f"too few GPUs are idle ({count} needed, {idle} idle){_by_device(reasons)}"


def _by_device(reasons: Mapping[nvml.Device, str | None]) -> str:
    in_order = sorted(reasons, key=lambda device: device.number)
    return "".join(f"\n  GPU {d.number}: {reasons[d]}" for d in in_order if reasons[d])
