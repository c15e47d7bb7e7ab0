"""`ClusterClient`: all that differs between YARN, standalone and Kubernetes.

Its class methods add to a launch, with no cluster in sight. An instance stands for one attempt's
application: it uploads its files, and tells its state, reads its output and kills it.
"""

import base64
import contextlib
import getpass
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mlsubmit.backends import jarcache, sizes
from mlsubmit.backends.agent_link import (
    LOGIN_FAULTS,
    NETWORK_FAULTS,
    STAGING_DIR,
    AgentLink,
    needs_connector,
)
from mlsubmit.backends.base import Handle, RunContext
from mlsubmit.backends.events import AppState
from mlsubmit.errors import SetupError
from mlsubmit.host import connectors
from mlsubmit.jvm.agent import AgentError
from mlsubmit.options.values import local_path
from mlsubmit.planning.launch import Launch
from mlsubmit.planning.plan import LaunchPlan, plain_name

# A remote driver's request and inputs, as one file.
BUNDLE_NAME = "bundle.zip"
# The properties that tell a remote driver where that is, and where to write its stream.
BUNDLE, STREAM = "spark.mlsubmit.bundle", "spark.mlsubmit.stream"
UPLOAD_SECONDS = 3600
READ_BYTES = 1 << 20

_KILL_SECONDS, _FAILOVER_SECONDS, _LEASE_SECONDS = 20, 45, 6
_QUICKEST_POLL, _SLOWEST_POLL = 0.25, 3


class ClusterClient(ABC):
    manager: str
    # As in "... has no meaning on".
    title: str
    unreachable_hint: str
    # Spark properties that name a shared folder, in order of preference.
    staging_keys: tuple[str, ...] = (STAGING_DIR,)
    # Whether a remote driver sends its stream, outputs included, through the shared folder.
    has_stream_file = True
    # Whether a node must hold more than a JVM's heap.
    has_overhead = True
    # MiB, where the list of nodes is whole and has one only.
    kept_for_an_executor = 1536

    @classmethod
    @abstractmethod
    def configure(cls, launch: Launch) -> None:
        """Adds what this manager needs, after the checks that a dry run can make too."""

    @classmethod
    def user_folder(cls, plan: LaunchPlan) -> str | None:
        """This user's folder on a file system that the whole cluster shares, if there is one."""
        base = next(filter(None, map(plan.properties.get, cls.staging_keys)), None)
        if not base:
            return None
        spec = plan.spec
        name = spec.proxy_user or spec.principal or os.environ.get("HADOOP_USER_NAME")
        user = re.split("[/@]", name or getpass.getuser())[0]
        return "/".join((base.rstrip("/"), re.sub(r"[^\w.-]", "_", user, flags=re.A), ".mlsubmit"))

    def __init__(self, handle: Handle, context: RunContext) -> None:
        """Raises `SetupError` if the handle's Spark is gone."""
        self.handle = handle
        self.agent = AgentLink(self.manager, handle, context, self.title, self.unreachable_hint)
        self.ask, self.conf = self.agent.ask, self.agent.conf
        self.state = AppState()
        self.is_remote_driver = handle.deploy_mode == "cluster"
        self.read_fault: str | None = None
        self._warn = context.warn
        # In full. It is "" where the cluster shares no folder.
        self._user_folder = ""
        # So it seems to a process that takes over; `prepare` knows better.
        self._has_staged = True
        # For the cache, by their place in it. They are sent once this attempt has claimed them.
        self._uploads: dict[str, dict[str, Any]] = {}
        self._claim: str | None = None
        self._began = time.monotonic()
        self._asked = 0.0

    # What each manager answers in its own way. These may raise `AgentError`.

    @abstractmethod
    def _check(self, launch: Launch) -> None:
        """Raises `SetupError` for a job that this cluster could never run."""

    @abstractmethod
    def _upload(self, launch: Launch) -> None:
        """Replaces the launch's local files by copies that the cluster can fetch."""

    @abstractmethod
    def _nodes(self) -> list[sizes.Size]:
        """What each node offers one job, or at least the largest; nothing where that is hidden."""

    @abstractmethod
    def _status(self) -> AppState: ...

    @abstractmethod
    def _kill(self) -> None: ...

    @abstractmethod
    def is_running(self, tag: str) -> bool | None:
        """Whether another attempt runs, or None if the manager knows no such tag."""

    # Before the submission

    def largest_heaps(self, plan: LaunchPlan) -> dict[str, int]:
        """See `Backend.largest_heaps`. A remote driver leaves room for a small executor."""
        self._take_properties(plan.conf)
        with self.agent.explained():
            nodes = sorted(node.memory for node in self._nodes())
        if not nodes:
            return {}
        room = {"executor": nodes[-1]}
        if self.is_remote_driver:
            room["driver"] = nodes[-1] - self.kept_for_an_executor * (len(nodes) == 1)
        return {
            r: sizes.largest_heap(self.conf, r, mib, self.has_overhead) for r, mib in room.items()
        }

    def ask_about_inputs(self, launch: Launch, question: Mapping[str, Any]) -> Any:
        """Asks the agent about a remote input, before `prepare`."""
        self._take_properties({**launch.conf, **launch.request.properties})
        self.agent.needs_connectors = True
        try:
            return self.ask(question["ask"], UPLOAD_SECONDS, **question)
        except AgentError as error:
            if error.mentions(*LOGIN_FAULTS):
                raise self.agent.explain(error) from None
            raise connectors.explain(error.causes) from None

    def foresee(self, launch: Launch) -> bool:
        """Changes the launch as `prepare` is likely to, if that can be told without the cluster."""
        return False

    def prepare(self, launch: Launch) -> None:
        """Checks that need the cluster, then the uploads. Raises `SetupError`."""
        self._take_properties({**launch.conf, **launch.request.properties})
        self._has_staged = False
        with self.agent.explained():
            self._check(launch)
            if self.handle.user_folder:
                self._user_folder = self._make_user_folder()
                self._has_staged = True
            self._upload(launch)
            if self._uploads:
                hashes = {target.split("/")[-2] for target in self._uploads}
                folder, handle = self._cache_folder(), self.handle
                self._claim = jarcache.claim_path(folder, handle.tag)
                jarcache.claim(self.ask, folder, handle.tag, handle.master, hashes)
            for target, source in self._uploads.items():
                self.ask("store", UPLOAD_SECONDS, target=target, **source)

    @contextlib.contextmanager
    def cache(self, plan: LaunchPlan) -> Iterator[str]:
        """Gives the folder of the cache of JARs. In the block, `ask` raises `SetupError`."""
        self._take_properties(plan.conf)
        with self.agent.explained():
            self._user_folder = self._make_user_folder()
            yield self._cache_folder()

    def _take_properties(self, properties: Mapping[str, str]) -> None:
        self.agent.add_properties(properties)

    def _upload_bundle(self, launch: Launch) -> None:
        """Uploads a remote driver's bundle to the shared folder, beside its stream."""
        folder = f"{run_folder(self._user_folder, self.handle.tag)}-driver"
        target = f"{folder}/{BUNDLE_NAME}"
        self.ask("store", UPLOAD_SECONDS, source=launch.conf[BUNDLE], target=target)
        launch.conf[BUNDLE] = target
        if self.has_stream_file:
            launch.conf[STREAM] = f"{folder}/stream"

    def _make_user_folder(self) -> str:
        return str(self.ask("privateFolder", path=self.handle.user_folder))

    def _cache_folder(self) -> str:
        return f"{self._user_folder}/cache"

    @property
    def _brings_connector(self) -> bool:
        """Whether the staging folder needs the job's own JARs, which the daemons lack."""
        has_more = self.conf.get("spark.jars.packages") or self.conf.get("spark.jars")
        is_chosen = STAGING_DIR in self.conf and needs_connector(self.handle.user_folder)
        return is_chosen and bool(has_more or self.handle.jars)

    def _cached(self, entry: str, name: str = "") -> str:
        """The URI of a local file's copy. It is kept by content, so each is uploaded only once."""
        path = local_path(entry)
        if path is None or not path.is_file():
            return entry
        folder = f"{self._cache_folder()}/{jarcache.digest([path])}"
        target = f"{folder}/{quote(name) or plain_name(path.name)}"
        self._uploads[target] = {"source": str(path)}
        return target

    # While it runs, and after

    @property
    def poll_seconds(self) -> float:
        """The time between polls. It grows with the job's age, to spare a shared server."""
        return min(_QUICKEST_POLL + (time.monotonic() - self._began) / 100, _SLOWEST_POLL)

    def reach(self) -> None:
        """Asks for the state, even with a kill due. Raises `SetupError` without an answer."""
        with self.agent.uncancelled(), self.agent.explained():
            self.state = self._status()

    def is_poll_due(self) -> bool:
        return time.monotonic() - self._asked >= self.poll_seconds

    def poll(self) -> AppState:
        if not self.state.is_final:
            try:
                self.state = self._status()
            except AgentError as error:
                self.state = self.state._replace(
                    state="UNKNOWN", reason=self.agent.explain(error).message
                )
                if error.mentions(*LOGIN_FAULTS):
                    self.agent.close()  # it has logged in once, and would never see a new ticket
        self._asked = time.monotonic()
        return self.state

    def read(self, offset: int) -> bytes:
        """More of a remote driver's stream."""
        try:
            return self._read(offset)
        except AgentError as error:
            self.read_fault = str(error)
            return b""

    def _read(self, offset: int) -> bytes:
        data = self.ask(
            "read", path=f"{self._driver_folder}/stream", offset=offset, limit=READ_BYTES
        )
        return base64.b64decode(data)

    def fetch_outputs(self, folder: Path) -> bool:
        """Copies the outputs to `folder`, or is false if they came in the stream."""
        return False

    def where_output_is(self) -> str:
        """Where the user finds the driver's output, if `read` could not get it all."""
        return f"it is in {self._driver_folder}/stream"

    def kill(self) -> bool:
        """Ends the application, and says if that is confirmed. It outwaits a failover."""
        patience = time.monotonic() + _FAILOVER_SECONDS
        while not self.state.is_final:
            with self.agent.bounded(_KILL_SECONDS):
                try:
                    self.state = self._killed()
                except AgentError as error:
                    is_away = self.agent.has_time() and error.mentions(*NETWORK_FAULTS)
                    if is_away and time.monotonic() < patience:
                        time.sleep(_SLOWEST_POLL / 3)
                        continue
            break
        if self.state.is_final and not self.state.may_run_on:
            return True
        return self._revoke_lease() and self.state.is_final

    def _revoke_lease(self) -> bool:
        """Whether a remote driver can now write nothing more. See Lease.java."""
        if not (self.is_remote_driver and self.handle.user_folder):
            return False
        with self.agent.bounded(_KILL_SECONDS):
            self.ask("remove", path=f"{self._driver_folder}/{BUNDLE_NAME}")
            time.sleep(_LEASE_SECONDS)
            self.state = self.state._replace(may_run_on=False)
            return True
        return False

    def _killed(self) -> AppState:
        state = self._status()
        if state.state == "UNKNOWN":
            # A request that spark-submit sent in its last moment may still be on its way.
            time.sleep(1)
            state = self._status()
        if state.state != "UNKNOWN" and not state.is_final:
            self._kill()
        while state.state != "UNKNOWN" and not state.is_final:
            time.sleep(0.1)
            state = self._status()
        return state if state.is_final else self.state._replace(state="KILLED", reason=None)

    def release(self) -> None:
        if self.handle.user_folder and self._has_staged:
            with self.agent.bounded(10):
                for path in self._leftovers():
                    self.ask("remove", path=path)

    def close(self) -> None:
        self.agent.close()

    def _leftovers(self) -> list[str]:
        cache = f"{self.handle.user_folder}/cache"
        claim = self._claim or jarcache.claim_path(cache, self.handle.tag)
        return [self._run_folder, self._driver_folder, claim]

    @property
    def _run_folder(self) -> str:
        return run_folder(str(self.handle.user_folder), self.handle.tag)

    @property
    def _driver_folder(self) -> str:
        return f"{self._run_folder}-driver"


def run_folder(user_folder: str, tag: str) -> str:
    """One attempt's staging folder. What the driver needs to start is beside it, in ...-driver."""
    return f"{user_folder}/runs/{tag}"


def needs_shared_disk(launch: Launch) -> bool:
    """Whether executors are sure to need the job's files, and cannot ask the driver for them."""
    plan, request = launch.plan, launch.request
    is_staged = bool(request.outputs or plan.staged_inputs)
    return is_staged and plan.spec.exec == "spark" and not request.driver_disk


def no_shared_disk() -> SetupError:
    return SetupError(
        "the executors must read or write this job's inputs and outputs, and share no disk with "
        "its driver",
        f"add --conf {STAGING_DIR}=URI, with a folder that every node reaches",
    )
