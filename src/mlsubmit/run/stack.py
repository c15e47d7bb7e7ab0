"""A failed script's stack and variables, in the user's files and names."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from mlsubmit.dml import places
from mlsubmit.dml.places import OwnFiles, Place
from mlsubmit.dml.scan import Scan
from mlsubmit.errors import REDACTED
from mlsubmit.planning.plan import LaunchPlan
from mlsubmit.run.record import Frame

_TYPES = {"FP": "double", "IN": "integer", "BO": "boolean"}
_LONGEST_VALUE = 80
# Of a recursion, the innermost calls and the outermost.
_FRAMES_AT_EACH_END = 25
_LONGEST_LINE = 2000


class Sources:
    """A job's files. A launcher that has taken over another's job has no plan, and only keys."""

    def __init__(self, plan: LaunchPlan | None) -> None:
        self._plan = plan
        files = plan.files if plan else ()
        self.main = files[0].key if files else plan.location if plan else ""
        self.scans = {file.key: Scan(places.as_written(file.text)) for file in files}
        self._shown = {file.key: file.shown for file in files}
        self._own = OwnFiles({file.key: file.text for file in files})

    def innermost(self, steps: Sequence[Place]) -> Place | None:
        """The line to blame: the last of `steps` that the user has written."""
        if not self.scans:
            return next((step for step in reversed(steps) if not _is_builtin(step[0])), None)
        return self._own.innermost([step for step in steps if not self._own.is_added(step)])

    def location(self, place: Place) -> str:
        frame = self._frame(place)
        return f"{frame.file}:{frame.line}" if frame.file else f"line {frame.line}"

    def stack(self, steps: Sequence[Place]) -> tuple[Frame, ...]:
        """Innermost first."""
        kept = [step for step in reversed(steps) if not self._own.is_added(step)]
        del kept[_FRAMES_AT_EACH_END:-_FRAMES_AT_EACH_END]
        return tuple(map(self._frame, kept))

    def code(self, place: Place | None) -> str:
        """That line, without its comment and with its strings emptied."""
        scan = self.scans.get(place[0]) if place else None
        if scan is None or place is None:
            return ""
        line, pieces, done = self._frame(place).line, [], None
        for token in (each for each in scan.tokens if scan.line(each.start) == line):
            pieces += ["" if done in (None, token.start) else " "]
            pieces += ['""' if token.kind == "string" else token.text]
            done = token.end
        return "".join(pieces)[:_LONGEST_LINE]

    def variables(self, told: Mapping[str, Sequence[Any]], place: Place | None) -> dict[str, Any]:
        """Those of the driver's that the line uses, in its order."""
        # Neither a function's name, an argument's name nor a variable that is only assigned.
        used = re.findall(
            r"(?<![\w.$])([A-Za-z][\w.]*)(?![\w.]| ?(?:\(|=(?!=)|<-))", self.code(place)
        )
        return {name: self._value(name, *told[name]) for name in used if name in told}

    def _frame(self, place: Place) -> Frame:
        key, line = place
        scan = self.scans.get(key)
        if scan is None:
            name = places.builtin_name(key) if _is_builtin(key) else None
            return Frame(f"builtin:{name}" if name else key, line, name)
        # The end of the file is reported as a line past it.
        line = min(line, scan.text.rstrip().count("\n") + 1)
        around = (
            each.name
            for each in scan.definitions.values()
            if scan.line(each.start) <= line <= scan.line(each.end)
        )
        return Frame(self._shown[key], line, next(around, None))

    def _value(self, name: str, kind: str, *details: Any) -> dict[str, Any]:
        if kind in ("list", "scalar"):
            return {"type": kind}
        if kind in ("matrix", "frame"):
            rows, columns = (size if size >= 0 else None for size in details)
            return {"type": kind, "rows": rows, "columns": columns}
        kind, text = _TYPES.get(kind[:2], "string"), details[0]
        if self._plan and self._plan.secrets.hides(name, text):
            return {"type": kind, "value": REDACTED}
        value: object = text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
        with contextlib.suppress(ValueError):
            if kind == "boolean":
                value = text.upper() == "TRUE"
            elif kind != "string" and math.isfinite(float(text)):
                value = int(text) if kind == "integer" else float(text)
        return {"type": kind, "value": value}


def _is_builtin(key: str) -> bool:
    return "scripts/builtin/" in key
