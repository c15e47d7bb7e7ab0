"""What a study optimises, and how to find it in a trial's output."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from mlsubmit.errors import UsageError
from mlsubmit.options.yamlfile import Table

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class NoValue(Exception):
    """The output holds no usable value; the message says why."""


@dataclass(frozen=True)
class Target:
    """With `timed`, the value is the trial's wall time and the output is not read."""

    name: str
    maximize: bool = False
    timed: bool = False
    pattern: str | None = None

    @property
    def identity(self) -> str:
        """Equal for targets whose values can be compared, whatever the goal."""
        if self.timed:
            return "time"
        return f"pattern:{self.pattern}" if self.pattern else f"metric:{self.name}"

    def loss(self, value: float) -> float:
        return -value if self.maximize else value

    def read(self, lines: Iterable[str]) -> float:
        """The value on the last line that gives one. Raises `NoValue`."""
        pattern = re.compile(self.pattern or rf"^\s*{re.escape(self.name)}\s*[=:,](.*)")
        found = None
        for line in lines:
            for match in pattern.finditer(_COLOUR.sub("", line).rstrip("\r\n")):
                found = next((part for part in match.groups() if part is not None), match[0])
        if found is None:
            wanted = f"matches {self.pattern}" if self.pattern else f"reads {self.name}=VALUE"
            raise NoValue(f"no line of stdout {wanted}")
        try:
            value = float(found)
        except ValueError:
            raise NoValue(
                f"{self.name} is {found.strip()[:80]!r}, not a number; print the number alone, "
                "or pick it out with target.pattern"
            ) from None
        if not math.isfinite(value):
            raise NoValue(f"{self.name} is {found.strip()[:80]}")
        return value


def read_target(table: Table) -> Target:
    table.check_keys(("name", "goal", "group", "pattern"))
    pattern = _pattern(table) if "pattern" in table else None
    name = "value" if pattern and "name" not in table else str(table.text("name", "rmse"))
    maximize = table.word("goal", ("minimize", "maximize"), "minimize") == "maximize"
    usual = "system_defined" if name == "elapsed" and not pattern else "metric"
    system = table.word("group", ("metric", "system_defined"), usual) == "system_defined"
    # MindInsight's files put `loss` under system_defined; here it is read like any metric.
    if system and name not in ("elapsed", "loss"):
        raise table.error(
            "group",
            f"{name} is not a system_defined target",
            "use `group: metric` for a value that the job prints, or `name: elapsed` for its time",
        )
    timed = system and name == "elapsed"
    if timed and pattern:
        raise table.error(
            "pattern",
            "the elapsed time is measured, not read from the output",
            "remove the pattern, or use `group: metric`",
        )
    return Target(name, maximize, timed, pattern)


def _pattern(table: Table) -> str:
    example = r"'accuracy is (\S+)'"
    given = table.text("pattern", example)
    hint = f"write a regular expression with one group around the number, such as {example}"
    try:
        groups = re.compile(given).groups
    except re.error as error:
        raise UsageError(f"{given.where}: bad pattern: {error}", hint) from None
    if not groups:
        raise UsageError(f"{given.where}: the pattern has no group", hint)
    return str(given)
