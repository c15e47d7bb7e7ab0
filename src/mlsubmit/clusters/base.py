"""What the launcher needs from a cluster manager. The defaults are those of a local master."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mlsubmit.host.installation import Installation
from mlsubmit.options.spec import JobSpec

Handle = dict[str, Any]
# In `Context.folder`: the request and the inputs of a remote driver.
BUNDLE_NAME = "bundle.zip"


class Submission(NamedTuple):
    """A spark-submit call as data. Files are local paths or URIs, with an optional #alias."""

    main_class: str
    app_jar: str
    app_args: list[str]
    # Only what we or the user set: spark-submit reads the site's properties by itself.
    conf: dict[str, str]
    args: list[str]
    env: dict[str, str]
    jars: list[str]
    files: list[str]
    archives: list[str]


class Context(NamedTuple):
    """What one attempt knows before it starts."""

    spec: JobSpec
    installation: Installation
    site: Mapping[str, str]
    # Unique to this attempt, so that the application can be found before its id is known.
    tag: str
    # A private local folder that goes when the job, or the launcher, ends.
    folder: Path


class Status(NamedTuple):
    """UNKNOWN with a reason means that the manager cannot be asked; without, that it has no such
    application, or none whose end it can judge."""

    state: Literal["UNKNOWN", "PENDING", "RUNNING", "SUCCEEDED", "FAILED", "KILLED"] = "UNKNOWN"
    app_id: str | None = None
    url: str | None = None
    reason: str | None = None
    # Whether another attempt could fare better: a lost node, preemption, a killed driver.
    transient: bool = False
    # Whether the driver never got as far as the script: its JVM or its image is at fault.
    is_setup_fault: bool = False

    @property
    def is_final(self) -> bool:
        return self.state in ("SUCCEEDED", "FAILED", "KILLED")


class Link:
    """A connection to the manager about one attempt. Any process can make one from the handle."""

    def prepare(self, submission: Submission, warn: Callable[[str], None]) -> Submission:
        """Checks that need the cluster, and uploads. Raises `SetupError`."""
        return submission

    def status(self) -> Status:
        return Status()

    def read(self, offset: int) -> tuple[bytes, int]:
        """In cluster mode: more of the driver's stream, and the offset to go on from."""
        return b"", offset

    def fetch_outputs(self, folder: Path) -> bool:
        """Copies them to `folder`, or says False: they came in the stream. Raises `SetupError`."""
        return False

    def where_output_is(self) -> str:
        """For the user, when `read` could not get it all."""
        return ""

    def kill(self) -> bool:
        """Bounded and idempotent. False means that the application may still run."""
        return True

    def release(self) -> None:
        """Removes the attempt's files from the cluster. Only for when it has ended."""

    def close(self) -> None:
        """Disconnects, and leaves the application as it is."""


class Cluster:
    manager = "local"

    def __init__(self, master: str, deploy_mode: str) -> None:
        self.master = master
        self.deploy_mode = deploy_mode

    def check(self, context: Context) -> None:
        """Checks that need no network and no JVM, since a dry run makes them too."""

    def adapt(self, submission: Submission, context: Context) -> Submission:
        """Adds what this manager needs. Pure."""
        return submission

    def staging(self, context: Context) -> str | None:
        """A folder that executors can reach, for scratch, inputs and outputs. None: our own."""
        return None

    @property
    def streams_outputs(self) -> bool:
        """Whether the driver sends staged outputs itself, or leaves them for `fetch_outputs`."""
        return True

    def handle(self, context: Context) -> Handle:
        """JSON from which `connect` works in any process. It is stored: pass no secret `conf`."""
        return {"master": self.master, "deploy_mode": self.deploy_mode, "tag": context.tag}

    def connect(self, handle: Handle, checkpoint: Callable[[], None]) -> Link:
        """Waits call `checkpoint`, which raises when the job is to stop; `kill` must not."""
        return Link()
