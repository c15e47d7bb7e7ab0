"""The protocol that every back end follows. tests/backends/test_contract.py holds each to it."""

from collections.abc import Callable, Generator, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from mlsubmit.host.cancel import Cancel
from mlsubmit.host.workspace import Workspace

if TYPE_CHECKING:
    from mlsubmit.backends.events import Event
    from mlsubmit.planning.launch import Bindings, Launch
    from mlsubmit.planning.plan import LaunchPlan

# Puts a question about remote files or tables to a JVM, and returns its answer.
Ask = Callable[[Mapping[str, Any]], Any]
# Looks at a launch's remote inputs through a JVM, and returns the `sources` for its driver.
InferSchemas = Callable[["Launch", Ask], tuple[Mapping[str, Any], ...]]


class Handle(NamedTuple):
    """All that another process needs to find an attempt's application. It holds no secret."""

    master: str
    deploy_mode: str
    tag: str
    spark_home: str
    runtime_home: str | None
    # What decides which cluster is meant, and as whom it is asked.
    env: Mapping[str, str]
    conf: Mapping[str, str]
    properties_file: str | None
    proxy_user: str | None
    # This user's folder on a file system that the whole cluster shares, if there is one.
    user_folder: str | None
    jars: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    # How much of a remote driver's stream is in the job's logs already.
    delivered: int = 0
    # The machine on which these paths hold. The first release stored neither of the two.
    host: str | None = None
    java_home: str | None = None


class RunContext(NamedTuple):
    """What a supervisor lends to a back end."""

    workspace: Workspace
    cancel: Cancel
    warn: Callable[[str], None]


class Run(Protocol):
    """One attempt."""

    @property
    def handle(self) -> Handle | None:
        """What finds the application again, or None if nothing can outlive the supervisor."""

    def start_early(self) -> None:
        """Called before the inputs are staged. It may start a JVM, which waits for `events`."""

    def events(self) -> "Generator[Event, None, None]":
        """Ends with `Exited`. Raises `Cancelled`, or `SetupError` if the driver cannot start.

        Nothing reaches a cluster before the first is asked for, so store the handle first.
        """

    def kill(self) -> bool:
        """Ends the attempt, and is true once that is confirmed. Idempotent, and never cancelled."""

    def last_events(self) -> "Iterable[Event]":
        """The events that came while it was being killed."""

    def collect(self, folder: Path) -> None:
        """Brings the outputs of a successful run to `folder`, whole, or raises `MlsubmitError`."""

    def release(self) -> None:
        """Removes the attempt's files from the cluster. Only after its end, and after delivery."""

    def close(self) -> None:
        """Disconnects, and leaves an application as it is."""


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    def launch(self, plan: "LaunchPlan", bindings: "Bindings") -> "Launch":
        """What `start` would run, before any upload. It checks the plan, with no network or JVM."""

    def largest_heaps(self, plan: "LaunchPlan", context: RunContext) -> Mapping[str, int]:
        """The largest heap, in bytes, that a node offers the "driver" and the "executor"."""

    def start(
        self,
        plan: "LaunchPlan",
        bindings: "Bindings",
        context: RunContext,
        infer_schemas: InferSchemas,
    ) -> Run: ...

    def attach(self, handle: Handle, context: RunContext) -> Run:
        """Takes over from a supervisor that has died. Raises `SetupError` if it cannot ask."""
