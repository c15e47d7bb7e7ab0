"""Who holds which device: machine-wide leases, taken all or nothing, and the list of them."""

import os
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host import locks
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.gpu import nvml, selection

with suppress(ImportError):
    import pwd

WARM_JVM = "the warm JVM"

# Every installed version on a machine must agree on these names.
_PREFIX = "mlsubmit-gpu/1/"
_GATE = "gate"
_LISTED_NAME = re.compile(rf" @{_PREFIX}([^/\s]+)(?:/(\d+)/(.*))?$", re.MULTILINE)

_GATE_SECONDS = 2.0
_POLL_SECONDS = 0.25


class Busy(SetupError):
    """The request could be met, but too few devices are idle now."""


class Lease:
    """Devices that stay ours while any process has `fds` open. A forked child has no copy."""

    def __init__(self) -> None:
        self.uuids: tuple[str, ...] = ()
        self.fds: tuple[int, ...] = ()

    @property
    def env(self) -> dict[str, str]:
        """The variables under which CUDA sees these devices and no others."""
        return {"CUDA_VISIBLE_DEVICES": ",".join(self.uuids)}

    def add(self, uuid: str, holder: str) -> None:
        """Takes the device, unless another lease has it."""
        if (lock := locks.try_lock_name(_PREFIX + uuid)) is None:
            return
        self.uuids, self.fds = (*self.uuids, uuid), (*self.fds, lock)
        # A second name tells others who holds it, and vanishes together with the lock.
        label = locks.try_lock_name(f"{_PREFIX}{uuid}/{os.getuid()}/{_printable(holder)}")
        if label is not None:
            self.fds += (label,)

    def close(self) -> None:
        """Close this process's copies; a JVM that was given `fds` keeps the lease. Idempotent."""
        fds, self.fds = self.fds, ()
        for descriptor in fds:
            locks.unlock(descriptor)


class Entry(NamedTuple):
    device: nvml.Device
    holder: str | None
    visible: bool

    @property
    def busy(self) -> str | None:
        return f"held by {self.holder}" if self.holder else selection.busy_reason(self.device)

    def as_json(self) -> dict[str, Any]:
        fields = self.device._asdict()
        return {
            "id": fields.pop("number"),
            **fields,
            "healthy": self.device.problem is None,
            "idle": not (self.device.problem or self.busy),
            "holder": self.holder,
            "visible": self.visible,
        }


class Inventory(NamedTuple):
    driver: str | None
    problem: str | None  # why there is no driver to ask
    entries: list[Entry]

    def as_json(self) -> dict[str, Any]:
        devices = [entry.as_json() for entry in self.entries]
        return {"driver": self.driver, "problem": self.problem, "devices": devices}


def survey(env: Mapping[str, str]) -> Inventory:
    """Read the machine. Having no driver is an answer here, not an error."""
    try:
        driver, devices = nvml.read_driver(), nvml.read_devices()
    except nvml.NoDriver as error:
        return Inventory(None, error.message, [])
    held, visible = holders(), selection.visible(devices, env)
    entries = [Entry(d, held.get(d.uuid or ""), d in visible) for d in devices]
    return Inventory(driver.version, None, entries)


def holders() -> dict[str, str]:
    """Who holds each leased device, by UUID. Looking takes no lock."""
    try:
        listing = Path("/proc/net/unix").read_text(encoding="ascii", errors="replace")
    except OSError:
        return {}
    found: dict[str, str] = {}
    for uuid, uid, holder in _LISTED_NAME.findall(listing):
        if uid:
            found[uuid] = f"{_printable(holder)} ({_user_name(int(uid))})"
        elif uuid != _GATE:
            found.setdefault(uuid, "another job")
    return found


def acquire(
    *,
    count: int,
    min_free_bytes: int,
    ids: Sequence[str],
    wait_seconds: float,
    holder: str,
    avoid: Collection[str],
    env: Mapping[str, str],
    cancel: Cancel,
) -> Lease:
    """Lease the `count` idle, healthy devices with the most free memory.

    `holder` is what others are told, and `avoid` holds the UUIDs that failed under this job.
    Nothing is held while queueing. Raises `Busy` after `wait_seconds`, and at once a plain
    `SetupError` where no wait would help.
    """
    deadline = time.monotonic() + wait_seconds
    while True:
        cancel.check()
        devices = selection.candidates(
            nvml.read_devices(), count=count, min_free_bytes=min_free_bytes, ids=ids, env=env
        )
        _require_healthy(devices, count, avoid)
        obstacles = {d: _problem(d, avoid) or _in_use(d, min_free_bytes) for d in devices}
        idle = [device.uuid for device in devices if device.uuid and not obstacles[device]]
        if lease := _take(idle, count, holder, cancel):
            return lease
        if time.monotonic() >= deadline:
            shortage = _shortage(obstacles, count)
            hint = "raise --gpu-wait" if wait_seconds else "queue for them with --gpu-wait 10m"
            if WARM_JVM in shortage:
                hint += "; `mlsubmit warm stop` ends your own warm JVMs"
            waited = f"after {wait_seconds:g} s, " if wait_seconds else ""
            raise Busy(waited + shortage, hint)
        cancel.sleep(_POLL_SECONDS)


@contextmanager
def one_at_a_time(cancel: Cancel) -> Iterator[None]:
    """Keep launchers from each taking part of what they need, and then both giving up.

    Exclusion does not rest on this, so a launcher that was suspended in here is not waited for.
    """
    deadline = time.monotonic() + _GATE_SECONDS
    while (gate := locks.try_lock_name(_PREFIX + _GATE)) is None and time.monotonic() < deadline:
        cancel.sleep(0.002)
    try:
        yield
    finally:
        if gate is not None:
            locks.unlock(gate)


def _take(uuids: Sequence[str], count: int, holder: str, cancel: Cancel) -> Lease | None:
    lease = Lease()
    with one_at_a_time(cancel), ExitStack() as undo:
        undo.callback(lease.close)
        for uuid in uuids:
            lease.add(uuid, holder)
            if len(lease.uuids) == count:
                undo.pop_all()
                return lease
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
    held = holders()
    reasons = {
        device: f"held by {held[device.uuid]}" if device.uuid in held else obstacle
        for device, obstacle in obstacles.items()
    }
    idle = sum(reason is None for reason in reasons.values())
    return f"too few GPUs are idle ({count} needed, {idle} idle){_by_device(reasons)}"


def _by_device(reasons: Mapping[nvml.Device, str | None]) -> str:
    in_order = sorted(reasons, key=lambda device: device.number)
    return "".join(f"\n  GPU {d.number}: {reasons[d]}" for d in in_order if reasons[d])


def _printable(text: str) -> str:
    return re.sub("[^ -~]", "?", text)


def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except (KeyError, OverflowError):
        return f"uid {uid}"
