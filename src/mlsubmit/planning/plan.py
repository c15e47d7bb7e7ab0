"""`LaunchPlan`: what a job is to do, whichever back end runs it. The planner builds it once."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import without_passwords
from mlsubmit.host import folders
from mlsubmit.host.installation import Installation
from mlsubmit.jvm.protocol import SourceFile
from mlsubmit.options.redaction import Secrets
from mlsubmit.options.spec import JobSpec
from mlsubmit.options.values import Argument, is_local_master, is_remote, needs_metastore
from mlsubmit.options.wording import Wording
from mlsubmit.planning.facts import InputInfo

# In a job's temporary folder, in its staging folder and in a remote driver's bundle alike.
INPUTS, OUTPUTS, SCRATCH, SHIPPED = "inputs", "outputs", "scratch", "files"
CATALOG = "spark.sql.catalogImplementation"


class Input(NamedTuple):
    name: str
    # A path, "-", a URI, table:NAME, sql:QUERY, or in Python the data itself.
    source: object
    # The named arguments of the script's read(), if that was found.
    read: Mapping[str, str] | None
    # Whether the script calls transformencode or transformapply, for which NaN is no null.
    is_encoded: bool
    wording: Wording = Wording()

    @property
    def is_remote(self) -> bool:
        return is_remote(self.source)

    @property
    def origin(self) -> str | None:
        """The source as messages call it."""
        if not isinstance(self.source, str):
            return None
        return "standard input" if self.source == "-" else without_passwords(self.source)

    @property
    def subject(self) -> str:
        """The input as messages call it."""
        is_named = self.name and self.wording.names_inputs
        return f"input {self.name} ({self.origin})" if is_named else str(self.origin)


class Output(NamedTuple):
    name: str
    # A path, "-", a URI, table:NAME, or None to keep it with the job.
    target: str | None
    # What the script calls its path. Only the planner knows.
    parameter: str = ""

    @property
    def is_local(self) -> bool:
        return not is_remote(self.target)


class Devices(NamedTuple):
    number: int
    min_free_bytes: int
    ids: tuple[str, ...]
    wait_seconds: float


class Policy(NamedTuple):
    timeout: float | None
    retries: int
    retry_delay: float
    devices: Devices | None


class Repeat(NamedTuple):
    """For `rerun`: the job that is repeated, the inputs that it read, and what has changed."""

    job_id: str
    inputs: Mapping[str, InputInfo]
    warnings: tuple[str, ...]
    seed: int | None


class LaunchPlan(NamedTuple):
    """A checked job. What is known only at an attempt's start is in `launch.Bindings`."""

    id: str
    # With master, deploy mode, name and driver memory filled in.
    spec: JobSpec
    secrets: Secrets
    installation: Installation
    cwd: Path
    # The job's folder, which lasts, and its temporary one.
    folder: Path
    work: Path
    # Spark's properties: those that the options set, and those of spark-defaults.conf.
    conf: Mapping[str, str]
    site: Mapping[str, str]
    # More words for spark-submit.
    submit_args: tuple[str, ...]
    # A digest of the options that a job leaves behind in its JVM.
    jvm_state: str
    # The script's path or URI, its bytes as found, and its text with all that it sources.
    # Only the driver can read a script at a URI, which then has neither bytes nor files.
    location: str
    script: bytes | None
    files: tuple[SourceFile, ...]
    # The values of -args and -nvargs.
    arguments: Mapping[str, Argument]
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    # Of rand() and sample(). None on SystemML.
    seed: int | None
    # The runtime's XML in force, and the settings that it and the options give.
    config_file: str | None
    settings: Mapping[str, str]
    policy: Policy
    warnings: tuple[str, ...]
    wording: Wording
    repeats: Repeat | None = None
    # Makes it a check: the script is compiled as for a heap of so many bytes, and not run.
    check_heap: int | None = None

    def tag(self, attempt: int) -> str:
        """A name for one attempt, by which its application is found before its id is known."""
        return f"mlsubmit-{self.id}-{attempt}"

    @property
    def properties(self) -> dict[str, str]:
        """Every Spark property that the site or the user has set."""
        return {**self.site, **self.conf}

    @property
    def is_check(self) -> bool:
        return self.check_heap is not None

    @property
    def is_local(self) -> bool:
        return is_local_master(self.spec.master)

    @property
    def staged_inputs(self) -> list[Input]:
        """The local inputs, which the launcher reads itself."""
        return [each for each in self.inputs if not each.is_remote]

    @property
    def has_remote_tables(self) -> bool:
        """Whether an input or an output is at a Hadoop URI or in a catalog."""
        is_read = any(each.is_remote for each in self.inputs)
        return is_read or not all(each.is_local for each in self.outputs)

    @property
    def uses_catalog(self) -> bool:
        places = (*(each.source for each in self.inputs), *(each.target for each in self.outputs))
        return any(map(needs_metastore, places))

    @property
    def events_folder(self) -> Path:
        return self.folder / "events"


def staged_path(root: str, name: str) -> str:
    """Where an input is staged. The name is fixed, as Hadoop reads meaning into _ . [ and ,"""
    return f"{root}/{INPUTS}/{name}/data"


def keys_folder(output: str) -> str:
    """The folder, beside inputs or outputs, of the --keep columns that executors handle."""
    return f"{output}.keys"


def work_folder(job_id: str) -> Path:
    return folders.temp_folder() / f"mlsubmit-{job_id}"


def entries(properties: Mapping[str, str], key: str) -> list[str]:
    """The entries of a property that is a list, such as spark.jars."""
    return [entry.strip() for entry in properties.get(key, "").split(",") if entry.strip()]


def split_alias(entry: str) -> tuple[str, str]:
    """Splits PATH#NAME, unless the # is part of a file's own name."""
    path, _, alias = entry.rpartition("#")
    is_alias = path and "/" not in alias and not os.access(entry, os.F_OK)
    return (path, alias) if is_alias else (entry, "")


def plain_name(name: str) -> str:
    """A name that no URI, glob, list or shell reads as anything else."""
    return re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)
