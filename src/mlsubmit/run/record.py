"""The stored form of a job. docs/reference/records.md describes each field."""

from collections.abc import Mapping
from enum import Enum
from typing import Annotated, Any, NamedTuple

from mlsubmit.backends.base import Handle
from mlsubmit.host import schema
from mlsubmit.options.values import timestamp
from mlsubmit.planning.facts import InputInfo, Sizing
from mlsubmit.run import statistics

FORMAT_VERSION = 1
# For recovery and `rerun`, and no part of a job's status.
_PRIVATE = ("work", "cluster", "secret_sources", "doubles", "may_be_running")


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


class Frame(NamedTuple):
    """A line of a failed script's stack. `function` is None at the top level."""

    file: str
    line: int
    function: str | None


class ExitStatus(NamedTuple):
    """How an attempt, or the whole job, ended."""

    state: State
    returncode: int
    cause: str | None = None
    hint: str | None = None
    location: str | None = None
    # Whether another attempt could fare better.
    transient: bool = False
    stack: tuple[Frame, ...] = ()
    variables: Mapping[str, Any] = {}


SUCCESS = ExitStatus(State.SUCCEEDED, 0)
ORPHANED = ExitStatus(State.KILLED, 143, "its launcher died, and --orphan kill ended it")
LOST = ExitStatus(
    State.LOST, 1, "its launcher died before it had ended", "`mlsubmit rerun` runs it again"
)


def _is_moment(value: object) -> bool:
    try:
        return isinstance(value, str) and timestamp(value) > 0
    except (ValueError, OverflowError):
        return False


Moment = Annotated[str, _is_moment]
METRICS = schema.Entries(schema.number)
_OPTIONS = schema.Entries(
    object,
    {
        **dict.fromkeys(("master", "driver_memory"), str),
        "timeout": schema.number,
        "outputs": schema.Entries((str, None)),
    },
)


class Attempt(NamedTuple):
    number: int
    state: State
    started: Moment
    ended: Moment | None = None
    returncode: int | None = None
    reason: str | None = None
    app_id: str | None = None
    gpus: tuple[str, ...] = ()


class ScriptInfo(NamedTuple):
    location: str
    sha256: str | None


class Record(NamedTuple):
    format: int
    id: str
    name: str
    state: State
    returncode: int | None
    cause: str | None
    hint: str | None
    location: str | None
    app_id: str | None
    tracking_url: str | None
    created: Moment
    started: Moment
    ended: Moment | None
    attempts: tuple[Attempt, ...]
    script: ScriptInfo
    options: Annotated[Mapping[str, Any], _OPTIONS]
    # The ${env:NAME} from which `rerun` can read a secret again.
    secret_sources: Mapping[str, str]
    links: Mapping[str, str]
    versions: Mapping[str, str]
    host: str
    cwd: str
    work: str
    cluster: Handle | None
    event_log_dir: str | None
    stats: Annotated[Mapping[str, Any], statistics.SHAPE]
    # The file of each output that is kept with the job.
    outputs: Mapping[str, str]
    warnings: tuple[str, ...]
    # The parameters that are NaN or infinite, which JSON can hold only as text.
    doubles: tuple[str, ...] = ()
    # The cluster manager has not confirmed the application's end, so `kill` tries again.
    may_be_running: bool = False
    inputs: Mapping[str, InputInfo] = {}
    metrics: Annotated[Mapping[str, Any], METRICS] = {}
    # What --driver-memory auto chose.
    sizing: Sizing | None = None
    # While the cluster manager cannot be reached: when it last could.
    last_contact: Moment | None = None
    seed: int | None = None
    # At a failure: its line and the calls that led there, and the variables that the line uses.
    stack: tuple[Frame, ...] = ()
    variables: Annotated[Mapping[str, Any], schema.Entries({"type": str})] = {}

    def options_in_force(self) -> dict[str, Any]:
        """The job's options, with what `auto` came to."""
        sizes = ("driver_memory", "executor_memory", "num_executors") if self.sizing else ()
        return {**self.options, **{n: size for n in sizes if (size := getattr(self.sizing, n))}}

    def public(self) -> dict[str, Any]:
        return {key: value for key, value in schema.to_json(self).items() if key not in _PRIVATE}
