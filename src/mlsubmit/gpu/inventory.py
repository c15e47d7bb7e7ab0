"""What `mlsubmit gpus` shows: each device with its memory, load, health and holder."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mlsubmit.gpu import locks, nvml, selection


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

    def as_row(self) -> tuple[str, ...]:
        device = self.device
        state = self.busy or ("unusable" if device.problem else "idle")
        return (
            str(device.number),
            device.name or "-",
            "-" if device.free_bytes is None else selection.gibibytes(device.free_bytes),
            "-" if device.total_bytes is None else selection.gibibytes(device.total_bytes),
            "-" if device.load_percent is None else f"{device.load_percent}%",
            device.problem or "ok",
            state if self.visible else f"{state}, outside CUDA_VISIBLE_DEVICES",
        )


class Inventory(NamedTuple):
    driver: str | None
    problem: str | None  # why there is no driver to ask
    entries: list[Entry]

    def as_json(self) -> dict[str, Any]:
        devices = [entry.as_json() for entry in self.entries]
        return {"driver": self.driver, "problem": self.problem, "devices": devices}

    def as_text(self) -> str:
        if not self.entries:
            return self.problem or f"NVIDIA driver {self.driver} finds no GPU"
        heading = ("ID", "NAME", "FREE", "TOTAL", "LOAD", "HEALTH", "STATE")
        rows = [heading, *(entry.as_row() for entry in self.entries)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def survey(env: Mapping[str, str]) -> Inventory:
    """Read the machine. Having no driver is an answer here, not an error."""
    try:
        driver, devices = nvml.read_driver(), nvml.read_devices()
    except nvml.NoDriver as error:
        return Inventory(None, error.message, [])
    holders, visible = locks.holders(), selection.visible(devices, env)
    entries = [Entry(d, holders.get(d.uuid or ""), d in visible) for d in devices]
    return Inventory(driver.version, None, entries)
