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
Survey = Callable[["Launch", Ask], tuple[Mapping[str, Any], ...]]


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
        """None where nothing of the attempt can outlive its supervisor."""

    def start_early(self) -> None:
        """Called before the inputs are staged. It may start a JVM, which waits for `events`."""

    def events(self) -> "Generator[Event, None, None]":
        """Ends with `Exited`. Raises `Cancelled`, or `SetupError` if the driver cannot start.

        Nothing reaches a cluster before the first is asked for, so store the handle first.
        """

    def kill(self) -> bool:
        """Bounded, idempotent and deaf to the token. True only once the end is confirmed."""

    def last_events(self) -> "Iterable[Event]":
        """What came while it was being killed."""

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
        """In bytes, for each of "driver" and "executor" that runs on a node of known size."""

    def start(
        self, plan: "LaunchPlan", bindings: "Bindings", context: RunContext, survey: Survey
    ) -> Run: ...

    def attach(self, handle: Handle, context: RunContext) -> Run:
        """Takes over from a supervisor that has died. Raises `SetupError` if it cannot ask."""
