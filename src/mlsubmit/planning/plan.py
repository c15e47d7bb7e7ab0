"""`LaunchPlan`: all that a job will run. A dry run prints it, and a back end starts it."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mlsubmit.errors import without_passwords
from mlsubmit.host import folders
from mlsubmit.host.blas import Blas
from mlsubmit.host.installation import Installation
from mlsubmit.jvm.protocol import DriverRequest, SourceFile
from mlsubmit.options.redaction import Secrets
from mlsubmit.options.spec import JobSpec
from mlsubmit.options.values import in_catalog, is_local_master, is_remote, is_uri
from mlsubmit.planning.facts import InputInfo

# In a job's temporary folder, in its staging folder and in a remote driver's bundle alike.
INPUTS, OUTPUTS, SCRATCH, SHIPPED = "inputs", "outputs", "scratch", "files"
CATALOG = "spark.sql.catalogImplementation"

# The value of a placeholder, from its name and its subject; None leaves it for later.
Resolver = Callable[[str, str], str | None]
# No option can hold a NUL, so no text of the user's is taken for one.
_PLACEHOLDER = re.compile("\0([a-z-]+)\0([^\0]*)\0")


class JvmSpec(NamedTuple):
    """A spark-submit call as data. Files are local paths or URIs, with an optional #alias."""

    installation: Installation
    cwd: Path
    # The JVM's own folder, for its temporary files and for what its command needs.
    folder: str
    main_class: str
    app_jar: str
    app_args: tuple[str, ...]
    # Only what we or the user set: spark-submit reads the site's properties by itself.
    conf: Mapping[str, str]
    site: Mapping[str, str]
    args: tuple[str, ...]
    # Laid over the launcher's own environment.
    env: Mapping[str, str]
    jars: tuple[str, ...]
    files: tuple[str, ...]
    archives: tuple[str, ...]
    log_level: str
    # A digest of the options that a job leaves behind in its JVM.
    state: str
    blas: Blas | None = None
    # Plain java, where spark-submit would only cost time.
    is_direct: bool = False
    # The properties that stay off the command line, and whether a file of ours carries them.
    private: tuple[str, ...] = ()
    has_properties_file: bool = False
    # Symlinks to make in `folder`, for files whose own names Spark would misread.
    links: Mapping[str, str] = {}

    @property
    def said(self) -> dict[str, str]:
        """Every property in force."""
        return {**self.site, **self.conf}

    @property
    def temp(self) -> str:
        return f"{self.folder}/tmp"


class Input(NamedTuple):
    name: str
    # A path, "-", a URI, table:NAME, sql:QUERY, or in Python the data itself.
    source: object
    # The named arguments of the script's read(), if that was found.
    read: Mapping[str, str] | None
    # Whether the script calls transformencode or transformapply, for which NaN is no gap.
    is_encoded: bool

    @property
    def is_remote(self) -> bool:
        return is_remote(self.source)

    @property
    def origin(self) -> str | None:
        """The source as messages call it."""
        if not isinstance(self.source, str):
            return None
        return "standard input" if self.source == "-" else without_passwords(self.source)


class Output(NamedTuple):
    name: str
    # A path, "-", a URI, table:NAME, or None to keep it with the job.
    target: str | None

    @property
    def is_local(self) -> bool:
        return not is_remote(self.target)


class Devices(NamedTuple):
    number: int
    min_free_bytes: int
    ids: tuple[str, ...]
    wait_seconds: float
    # The UUIDs that have failed under this job.
    avoid: tuple[str, ...] = ()


class Policy(NamedTuple):
    timeout: float | None
    retries: int
    retry_delay: float
    devices: Devices | None


class LaunchPlan(NamedTuple):
    """What is known only at the start, such as a lease or a tag, is a named `placeholder`."""

    id: str
    # With master, deploy mode, name and driver memory filled in.
    spec: JobSpec
    secrets: Secrets
    # The job's folder, which lasts, and its temporary one.
    folder: Path
    work: Path
    jvm: JvmSpec
    request: DriverRequest
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    policy: Policy
    # The script's bytes as found; None for one that only the driver can read.
    script: bytes | None
    # The runtime's XML in force.
    config_file: str | None
    warnings: tuple[str, ...]
    attempt: int = 1
    # For `rerun`: the id of the job that is repeated, and the inputs that it read.
    repeats: str | None = None
    earlier_inputs: Mapping[str, InputInfo] = {}

    @property
    def tag(self) -> str:
        """Unique to an attempt, so that its application can be found before its id is known."""
        return f"mlsubmit-{self.id}-{self.attempt}"

    @property
    def is_local(self) -> bool:
        return is_local_master(self.spec.master)

    @property
    def staged_inputs(self) -> list[Input]:
        """Those that the launcher reads itself."""
        return [each for each in self.inputs if not each.is_remote]

    @property
    def uses_catalog(self) -> bool:
        places = (*(each.source for each in self.inputs), *(each.target for each in self.outputs))
        return any(isinstance(place, str) and in_catalog(place) for place in places)

    @property
    def events_folder(self) -> Path:
        return self.folder / "events"

    @property
    def event_log_dir(self) -> str | None:
        """Where Spark will write this job's event log, if it writes one."""
        said = self.jvm.said
        if said.get("spark.eventLog.enabled", "").lower() != "true":
            return None
        folder = said.get("spark.eventLog.dir", "/tmp/spark-events")
        return folder if is_uri(folder) else (self.jvm.cwd / folder).as_uri()

    def with_jvm(self, **fields: Any) -> "LaunchPlan":
        return self._replace(jvm=self.jvm._replace(**fields))

    def with_conf(self, conf: Mapping[str, str]) -> "LaunchPlan":
        return self.with_jvm(conf={**self.jvm.conf, **conf})

    def with_request(self, **fields: Any) -> "LaunchPlan":
        return self._replace(request=self.request._replace(**fields))

    def resolved(self, resolve: Resolver) -> "LaunchPlan":
        jvm, request = _resolved(self.jvm, resolve), _resolved(self.request, resolve)
        return self._replace(jvm=jvm, request=request)

    def filled(self, values: Mapping[str, str]) -> "LaunchPlan":
        return self.resolved(lambda name, subject: values.get(name))


def placeholder(name: str, subject: str = "") -> str:
    return f"\0{name}\0{subject}\0"


def is_placeholder(text: str) -> bool:
    return text.startswith("\0")


# The folder that holds the script's inputs, outputs and scratch. `Backend.adapt` chooses it.
ROOT = "root"
TAG = "tag"
# The random part of a warm JVM's folder.
WARM_JVM = "warm-jvm"


def _resolved(value: Any, resolve: Resolver) -> Any:
    def substitute(found: re.Match[str]) -> str:
        text = resolve(found[1], found[2])
        return found[0] if text is None else text

    if isinstance(value, str):
        return _PLACEHOLDER.sub(substitute, value) if "\0" in value else value
    if isinstance(value, Mapping):
        return {key: _resolved(item, resolve) for key, item in value.items()}
    if not isinstance(value, tuple) or isinstance(value, SourceFile | Installation):
        return value
    return getattr(value, "_make", tuple)(_resolved(item, resolve) for item in value)


def staged_path(name: str) -> str:
    """Of an input. The name is fixed, since Hadoop reads meaning into _, ., [ and the comma."""
    return f"{placeholder(ROOT)}/{INPUTS}/{name}/data"


def keys_folder(output: str) -> str:
    """For the columns of --keep that executors write or read, beside the inputs or the outputs."""
    return f"{output}.keys"


def work_folder(job_id: str) -> Path:
    return folders.temp_folder() / f"mlsubmit-{job_id}"


def split_alias(entry: str) -> tuple[str, str]:
    """PATH#NAME, unless the # is part of a file's own name."""
    path, _, alias = entry.rpartition("#")
    is_alias = path and "/" not in alias and not os.access(entry, os.F_OK)
    return (path, alias) if is_alias else (entry, "")


def plain_name(name: str) -> str:
    """A name that no URI, glob, list or shell reads as anything else."""
    return re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)
