"""The stored form of a job. docs/jobs.md describes each field."""

import time
from enum import Enum
from typing import Any, NamedTuple

from mlsubmit.host import shapes
from mlsubmit.jobs import statistics
from mlsubmit.options.values import timestamp

FORMAT_VERSION = 1
EXIT_TIMEOUT = 124

Record = dict[str, Any]


class State(str, Enum):
    QUEUED = "QUEUED"
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    KILLED = "KILLED"
    TIMED_OUT = "TIMED_OUT"
    LOST = "LOST"

    @property
    def is_final(self) -> bool:
        return self not in (State.QUEUED, State.RUNNING)

    def __str__(self) -> str:
        return str(self.value)


class Ending(NamedTuple):
    """How an attempt, or the whole job, ended."""

    state: State
    returncode: int
    cause: str | None = None
    hint: str | None = None
    location: str | None = None
    # Whether another attempt could fare better.
    transient: bool = False


SUCCESS = Ending(State.SUCCEEDED, 0)


class Stopped(BaseException):
    """The job is to end now. Like KeyboardInterrupt, it passes every `except Exception`."""

    def __init__(self, state: State, returncode: int, cause: str, hint: str | None = None) -> None:
        super().__init__(cause)
        self.ending = Ending(state, returncode, cause, hint)


def now() -> str:
    """UTC in ISO 8601, which also sorts as text."""
    seconds, micros = divmod(time.time_ns() // 1000, 1_000_000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{micros:06d}Z"


def _is_moment(value: object) -> bool:
    try:
        return isinstance(value, str) and timestamp(value) > 0
    except (ValueError, OverflowError):
        return False


_TEXT = (str, None)
_ENDS = {"started": _is_moment, "ended": (None, _is_moment), "returncode": (int, None)}
FIELDS = {
    **dict.fromkeys(("id", "name", "created", "cwd", "work"), str),
    **dict.fromkeys(("cause", "hint", "location", "app_id", "tracking_url"), _TEXT),
    **dict.fromkeys(("links", "outputs", "secret_sources"), shapes.Entries(str)),
    **_ENDS,
    "state": lambda state: isinstance(state, str) and state in State.__members__,
    "attempts": [{"number": int, "state": str, "reason": _TEXT, **_ENDS}],
    "script": {"location": str},
    "options": shapes.Entries(
        object, {"master": str, "driver_memory": str, "timeout": shapes.number, "outputs": dict}
    ),
    "cluster": (None, dict),
    "event_log_dir": _TEXT,
    "stats": statistics.SHAPE,
    "warnings": [str],
}
