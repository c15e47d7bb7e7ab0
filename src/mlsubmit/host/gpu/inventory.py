"""What `mlsubmit gpus` shows: each device with its memory, load, health and holder."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mlsubmit.host.gpu import locks, nvml, selection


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
    holders, visible = locks.holders(), selection.visible(devices, env)
    entries = [Entry(d, holders.get(d.uuid or ""), d in visible) for d in devices]
    return Inventory(driver.version, None, entries)
