"""One attempt's application on YARN, standalone or Kubernetes, reached through an agent JVM."""

import base64
import contextlib
import hashlib
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mlsubmit.backends import jarcache, sizes
from mlsubmit.backends.base import Handle, Owner
from mlsubmit.backends.events import AppState
from mlsubmit.errors import SetupError
from mlsubmit.host import connectors, folders
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.files import cache_key, identity, write_atomically
from mlsubmit.host.installation import find_java_for
from mlsubmit.host.site import read_properties
from mlsubmit.host.spark import find_spark
from mlsubmit.jvm.agent import ANSWER_SECONDS, Agent, AgentError, with_connectors
from mlsubmit.options.values import is_uri, local_path
from mlsubmit.planning.plan import LaunchPlan, plain_name

STAGING_DIR = "spark.mlsubmit.stagingDir"
# A remote driver's request and inputs, as one file.
BUNDLE_NAME = "bundle.zip"
UPLOAD_SECONDS = 3600
READ_BYTES = 1 << 20
# What decides which cluster a later process talks to, and as whom.
REMEMBERED_ENV = (
    *("HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_CONF_DIR", "SPARK_DIST_CLASSPATH"),
    *("HADOOP_USER_NAME", "KUBECONFIG"),
)
# Placeholders for the cluster's copies of local files, and for where a driver writes its stream.
JAR, FILE, ARCHIVE = "uploaded-jar", "uploaded-file", "uploaded-archive"
BUNDLE, STREAM = "uploaded-bundle", "stream-file"

_KILL_SECONDS, _FAILOVER_SECONDS = 20, 45
_QUICKEST_POLL, _SLOWEST_POLL = 0.25, 3
_NETWORK_FAULTS = (
    *("ConnectException", "timed out", "Timeout", "UnknownHost", "NoRouteToHost", "standby"),
)
_LOGIN_FAULTS = ("Kerberos", "KERBEROS", "KrbException", "GSSException", "LoginException", "keytab")


class Unreachable(SetupError):
    """The cluster cannot take the job now, but may in a while."""

    transient = True


def run_folder(user_folder: str, tag: str) -> str:
    """One attempt's staging folder. What the driver needs to start is beside it, in ...-driver."""
    return f"{user_folder}/runs/{tag}"


def needs_connector(folder: str | None) -> bool:
    return is_uri(folder or "") and not str(folder).startswith(("hdfs:", "viewfs:", "file:"))


class Application(ABC):
    """Any process can make one from the handle. That raises `SetupError` if its Spark is gone."""

    manager: str
    # As in "cannot reach ...".
    server: str
    unreachable_hint: str
    # Whether a node must hold more than a JVM's heap.
    has_overhead = True
    # MiB, where the list of nodes is whole and has one only.
    kept_for_an_executor = 1536

    def __init__(self, handle: Handle, owner: Owner) -> None:
        self.handle = handle
        self.state = AppState()
        self.is_remote_driver = handle.deploy_mode == "cluster"
        self.spark = find_spark(handle.spark_home)
        self.conf = {**self._site(), **handle.conf}
        self.read_fault: str | None = None
        self._java = find_java_for(self.spark, handle.java_home)
        self._warn = owner.warn
        self._cancel = owner.cancel
        self._temp = owner.workspace.folder
        self._agent: Agent | None = None
        self._reads_inputs = False
        # In full. It is "" where the cluster shares no folder.
        self._user_folder = ""
        # So it seems to a process that takes over; `prepare` knows better.
        self._has_staged = True
        # For the cache, by their place in it. They are sent once this attempt has claimed them.
        self._uploads: dict[str, dict[str, Any]] = {}
        self._claim: str | None = None
        self._deadline: float | None = None
        self._began = time.monotonic()
        self._asked = 0.0

    @property
    def poll_seconds(self) -> float:
        """A young job is asked about often and an old one seldom, to spare a shared server."""
        return min(_QUICKEST_POLL + (time.monotonic() - self._began) / 100, _SLOWEST_POLL)

    @property
    def stages_by_connector(self) -> bool:
        return needs_connector(self.handle.user_folder)

    def ask_about_inputs(self, plan: LaunchPlan, question: Mapping[str, Any]) -> Any:
        """For the survey, before `prepare`."""
        self._learn_secrets(plan)
        self._reads_inputs = True
        try:
            return self.ask(question["ask"], UPLOAD_SECONDS, **question)
        except AgentError as error:
            if error.mentions(*_LOGIN_FAULTS):
                raise self._explain(error) from None
            raise connectors.explain(error.causes) from None

    def _learn_secrets(self, plan: LaunchPlan) -> None:
        """Unlike the handle, the plan has them."""
        told = {**plan.jvm.conf, **plan.request.properties}
        self.conf.update(
            {k: v for k, v in told.items() if k.startswith("spark.") and "\0" not in v}
        )

    def foresee(self, plan: LaunchPlan) -> LaunchPlan | None:
        """What `prepare` is likely to return, where that can be told without the cluster."""
        return None

    def prepare(self, plan: LaunchPlan) -> LaunchPlan:
        """Checks that need the cluster, then the uploads. Raises `SetupError`."""
        self._learn_secrets(plan)
        self._has_staged = False
        with self._explained():
            self._check()
            if self.handle.user_folder:
                self._user_folder = self._make_user_folder()
                self._has_staged = True
            resolved = plan.resolved(self._resolve)
            if self._uploads:
                hashes = {target.split("/")[-2] for target in self._uploads}
                folder, handle = self._cache_folder(), self.handle
                self._claim = jarcache.claim_path(folder, handle.tag)
                jarcache.claim(self.ask, folder, handle.tag, handle.master, hashes)
            for target, source in self._uploads.items():
                self.ask("store", UPLOAD_SECONDS, target=target, **source)
            return resolved

    @contextlib.contextmanager
    def cache(self, plan: LaunchPlan) -> Iterator[tuple[jarcache.Ask, str]]:
        """A way to the cache of JARs, and its folder. Raises `SetupError`."""
        self._learn_secrets(plan)
        with self._explained():
            self._user_folder = self._make_user_folder()
            yield self.ask, self._cache_folder()

    @abstractmethod
    def is_running(self, tag: str) -> bool | None:
        """Of another attempt. None if the manager knows of no application with that tag."""

    def largest_heaps(self, plan: LaunchPlan) -> dict[str, int]:
        """See `Backend.largest_heaps`. A remote driver leaves room for a small executor."""
        self._learn_secrets(plan)
        with self._explained():
            nodes = sorted(node.memory for node in self._nodes())
        if not nodes:
            return {}
        room = {"executor": nodes[-1]}
        if self.is_remote_driver:
            room["driver"] = nodes[-1] - self.kept_for_an_executor * (len(nodes) == 1)
        return {
            r: sizes.largest_heap(self.conf, r, mib, self.has_overhead) for r, mib in room.items()
        }

    def reach(self) -> None:
        """The first question, even with a kill due. Raises `SetupError` without an answer."""
        with self._uncancelled(), self._explained():
            self.state = self._status()

    def is_poll_due(self) -> bool:
        return time.monotonic() - self._asked >= self.poll_seconds

    def poll(self) -> AppState:
        if not self.state.is_final:
            try:
                self.state = self._status()
            except AgentError as error:
                self.state = self.state._replace(
                    state="UNKNOWN", reason=self._explain(error).message
                )
                if error.mentions(*_LOGIN_FAULTS):
                    self.close_agent()  # it has logged in once, and would never see a new ticket
        self._asked = time.monotonic()
        return self.state

    def read(self, offset: int) -> bytes:
        """More of a remote driver's stream."""
        try:
            return self._read(offset)
        except AgentError as error:
            self.read_fault = str(error)
            return b""

    def fetch_outputs(self, folder: Path) -> bool:
        """Copies them to `folder`, or says False: they came in the stream. Raises `SetupError`."""
        return False

    def where_output_is(self) -> str:
        """For the user, when `read` could not get it all."""
        return f"it is in {self._driver_folder}/stream"

    def kill(self) -> bool:
        """Keeps trying while the manager refuses connections, as during a failover."""
        patience = time.monotonic() + _FAILOVER_SECONDS
        while not self.state.is_final:
            with self._bounded(_KILL_SECONDS):
                try:
                    self.state = self._killed()
                except AgentError as error:
                    is_away = self._has_time() and error.mentions(*_NETWORK_FAULTS)
                    if is_away and time.monotonic() < patience:
                        time.sleep(_SLOWEST_POLL / 3)
                        continue
            break
        return self.state.is_final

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

    def _has_time(self) -> bool:
        return self._deadline is None or time.monotonic() < self._deadline

    def release(self) -> None:
        if self.handle.user_folder and self._has_staged:
            with self._bounded(10):
                for path in self._leftovers():
                    self.ask("remove", path=path)

    def close(self) -> None:
        self.close_agent()

    def close_agent(self) -> None:
        """The next question starts another."""
        if self._agent:
            self._agent.close()

    def ask(self, method: str, seconds: float = ANSWER_SECONDS, /, **question: Any) -> Any:
        if self._deadline is not None and (seconds := self._deadline - time.monotonic()) <= 0:
            raise AgentError("timed out")
        self._agent = self._agent or self._new_agent()
        return self._agent.ask({**question, "ask": method}, seconds, self._cancel)

    @abstractmethod
    def _check(self) -> None:
        """Raises `SetupError` for a job that this cluster could never run."""

    @abstractmethod
    def _nodes(self) -> list[sizes.Size]:
        """What each node offers one job, or at least the largest; nothing where that is hidden."""

    @abstractmethod
    def _status(self) -> AppState: ...

    @abstractmethod
    def _kill(self) -> None: ...

    def _resolve(self, name: str, subject: str) -> str:
        """The value of a placeholder that the back end has put in the plan."""
        driver_folder = f"{run_folder(self._user_folder, self.handle.tag)}-driver"
        if name == STREAM:
            return f"{driver_folder}/stream"
        if name == BUNDLE:
            self.ask(
                "store", UPLOAD_SECONDS, source=subject, target=f"{driver_folder}/{BUNDLE_NAME}"
            )
            return f"{driver_folder}/{BUNDLE_NAME}"
        return self._cached(subject)

    def _make_user_folder(self) -> str:
        return str(self.ask("privateFolder", path=self.handle.user_folder))

    def _cache_folder(self) -> str:
        return f"{self._user_folder}/cache"

    @property
    def _brings_connector(self) -> bool:
        """If so, the cluster's own daemons cannot fetch JARs from the staging folder."""
        has_more = self.conf.get("spark.jars.packages") or self.conf.get("spark.jars")
        is_chosen = STAGING_DIR in self.conf and self.stages_by_connector
        return is_chosen and bool(has_more or self.handle.jars)

    def _cached(self, entry: str, name: str = "") -> str:
        """The URI of a local file's copy. It is kept by content, so each is uploaded only once."""
        path = local_path(entry)
        if path is None or not path.is_file():
            return entry
        target = f"{self._cache_folder()}/{digest([path])}/{quote(name) or plain_name(path.name)}"
        self._uploads[target] = {"source": str(path)}
        return target

    def _read(self, offset: int) -> bytes:
        data = self.ask(
            "read", path=f"{self._driver_folder}/stream", offset=offset, limit=READ_BYTES
        )
        return base64.b64decode(data)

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

    @contextlib.contextmanager
    def _uncancelled(self) -> Iterator[None]:
        cancel, self._cancel = self._cancel, Cancel()
        try:
            yield
        finally:
            self._cancel = cancel

    @contextlib.contextmanager
    def _bounded(self, seconds: float) -> Iterator[None]:
        """For clean-up, which gives up in silence. The time runs once the agent is up."""
        with self._uncancelled(), contextlib.suppress(AgentError, SetupError):
            with contextlib.suppress(AgentError, SetupError):
                self.ask("ready")
            self._deadline = time.monotonic() + seconds
            try:
                yield
            finally:
                self._deadline = None

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except AgentError as error:
            raise self._explain(error) from None

    def _site(self) -> dict[str, str]:
        folder = self.handle.env.get("SPARK_CONF_DIR") or self.spark.home / "conf"
        site = {}
        for file in (Path(folder, "spark-defaults.conf"), self.handle.properties_file):
            if file and os.access(file, os.R_OK):
                site.update(read_properties(Path(file), SetupError))
        return site

    def _new_agent(self) -> Agent:
        handle = self.handle
        conf = {key: value for key, value in self.conf.items() if not key.startswith("spark.jars")}
        # Resolving packages takes seconds.
        if self._reads_inputs or self.stages_by_connector:
            conf = with_connectors(self.conf, handle.jars, handle.packages)
        proxy = ["--proxy-user", handle.proxy_user] if handle.proxy_user else []
        env = {**dict.fromkeys(REMEMBERED_ENV), **handle.env}
        return Agent(self.manager, self.spark, self._java, conf, proxy, env, self._temp)

    def _explain(self, error: AgentError) -> SetupError:
        if error.mentions(*_LOGIN_FAULTS):
            return SetupError(
                f"Kerberos refused: {error}", "run kinit, or check --principal and --keytab"
            )
        if error.mentions("impersonate"):
            return SetupError(
                f"--proxy-user was refused: {error}", "see hadoop.proxyuser.* in core-site.xml"
            )
        if error.mentions("AccessControlException", "Permission denied"):
            hint = f"set {STAGING_DIR} to a shared folder that you may write in"
            return SetupError(f"the cluster's file system refused: {error}", hint)
        if fault := connectors.access_fault(error.causes):
            return SetupError(f"the staging folder cannot be used: {fault.message}", fault.hint)
        if error.mentions(*_NETWORK_FAULTS):
            return Unreachable(f"cannot reach {self.server}: {error}", self.unreachable_hint)
        return SetupError(f"cannot use {self.server}: {error}", self.unreachable_hint)


def digest(files: Sequence[Path]) -> str:
    """A hash of names and contents. It is remembered, since Spark's JARs are 300 MB."""
    memo = folders.cache_folder() / f"digest-{cache_key([*map(identity, files)])}"
    with contextlib.suppress(OSError, UnicodeError):
        if re.fullmatch("[0-9a-f]{32}", remembered := memo.read_text()):
            return remembered
    hashed = hashlib.sha256()
    for file in files:
        hashed.update(repr((file.name, file.stat().st_size)).encode())
        with file.open("rb") as stream:
            while chunk := stream.read(1 << 20):
                hashed.update(chunk)
    with contextlib.suppress(OSError):
        write_atomically(memo, hashed.hexdigest()[:32].encode())
    return hashed.hexdigest()[:32]
