"""What is known about one input while it is staged, and the wording of its messages."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from mlsubmit.data.settings import Settings
from mlsubmit.errors import UsageError


class Request(NamedTuple):
    name: str
    origin: str  # the source as the user knows it
    target: Path  # the file that the script will read
    kind: str
    settings: Settings
    read: Mapping[str, str]  # named arguments of the script's read()
    package: str
    on_warning: Callable[[str], None]
    on_progress: Callable[[str], None] | None

    @property
    def format(self) -> str | None:
        """The format that the script insists on. "" is one that it computes: taken as CSV."""
        return self.read["format"].lower() or "csv" if "format" in self.read else None

    @property
    def separator(self) -> str:
        return self.read.get("sep") or ","

    @property
    def wants_header(self) -> bool | None:
        return {"true": True, "false": False}.get(self.read.get("header", "").lower())

    def option(self, setting: str) -> str:
        return f"--csv {self.name}.{setting}"

    def warn(self, message: str) -> None:
        self.on_warning(f"input {self.name} ({self.origin}): {message}")

    def error(self, message: str, hint: str | None, line: int = 0, column: int = 0) -> UsageError:
        place = (f", line {line}" if line else "") + (f", column {column}" if column else "")
        return UsageError(f"input {self.name} ({self.origin}){place}: {message}", hint)

    def warn_missing(self, count: int, first: str) -> None:
        if count:
            cells = "1 empty or NA cell" if count == 1 else f"{count} empty or NA cells"
            became = "left missing" if self.kind == "frame" else "read as NaN"
            self.warn(f"{cells} {became}; the first is at {first}")
