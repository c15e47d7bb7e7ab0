"""The agent JVM through which a `ClusterClient` asks, with deadlines and explained errors."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mlsubmit.backends.base import Handle, RunContext
from mlsubmit.errors import SetupError
from mlsubmit.host import connectors
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.installation import find_java_for
from mlsubmit.host.site import read_properties
from mlsubmit.host.spark import find_spark
from mlsubmit.jvm.agent import ANSWER_SECONDS, Agent, AgentError, with_connectors
from mlsubmit.options.values import is_uri

STAGING_DIR = "spark.mlsubmit.stagingDir"
# What decides which cluster a later process talks to, and as whom.
REMEMBERED_ENV = (
    *("HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_CONF_DIR", "SPARK_DIST_CLASSPATH"),
    *("HADOOP_USER_NAME", "KUBECONFIG"),
)
NETWORK_FAULTS = (
    *("ConnectException", "timed out", "Timeout", "UnknownHost", "NoRouteToHost", "standby"),
)
LOGIN_FAULTS = ("Kerberos", "KERBEROS", "KrbException", "GSSException", "LoginException", "keytab")


class Unreachable(SetupError):
    """The cluster cannot take the job now, but may in a while."""

    transient = True


def needs_connector(folder: str | None) -> bool:
    return is_uri(folder or "") and not str(folder).startswith(("hdfs:", "viewfs:", "file:"))


class AgentLink:
    """Asks a cluster through an agent JVM. Any process can make one from a handle."""

    def __init__(
        self, manager: str, handle: Handle, context: RunContext, server: str, hint: str
    ) -> None:
        """`server` and `hint` are for the error "cannot reach ..."."""
        self.server, self.hint = server, hint
        self.spark = find_spark(handle.spark_home)
        self.conf = {**_site(handle, self.spark.home), **handle.conf}
        # Whether the agent needs the job's JARs and packages, which take seconds to resolve.
        self.needs_connectors = needs_connector(handle.user_folder)
        self._manager, self._handle = manager, handle
        self._java = find_java_for(self.spark, handle.java_home)
        self._cancel, self._temp = context.cancel, context.workspace.folder
        self._agent: Agent | None = None
        self._deadline: float | None = None

    def add_properties(self, properties: Mapping[str, str]) -> None:
        """Adds the job's Spark properties, with the secrets that a handle lacks."""
        self.conf.update({k: v for k, v in properties.items() if k.startswith("spark.")})

    def ask(self, method: str, seconds: float = ANSWER_SECONDS, /, **question: Any) -> Any:
        if self._deadline is not None and (seconds := self._deadline - time.monotonic()) <= 0:
            raise AgentError("timed out")
        self._agent = self._agent or self._new_agent()
        return self._agent.ask({**question, "ask": method}, seconds, self._cancel)

    def close(self) -> None:
        """Ends the agent. The next question starts another."""
        if self._agent:
            self._agent.close()

    def has_time(self) -> bool:
        return self._deadline is None or time.monotonic() < self._deadline

    @contextlib.contextmanager
    def uncancelled(self) -> Iterator[None]:
        cancel, self._cancel = self._cancel, Cancel()
        try:
            yield
        finally:
            self._cancel = cancel

    @contextlib.contextmanager
    def bounded(self, seconds: float) -> Iterator[None]:
        """A block for clean-up: it ignores errors, and has `seconds` once the agent is up."""
        with self.uncancelled(), contextlib.suppress(AgentError, SetupError):
            with contextlib.suppress(AgentError, SetupError):
                self.ask("ready")
            self._deadline = time.monotonic() + seconds
            try:
                yield
            finally:
                self._deadline = None

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except AgentError as error:
            raise self.explain(error) from None

    def explain(self, error: AgentError) -> SetupError:
        if error.mentions(*LOGIN_FAULTS):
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
        if error.mentions(*NETWORK_FAULTS):
            return Unreachable(f"cannot reach {self.server}: {error}", self.hint)
        return SetupError(f"cannot use {self.server}: {error}", self.hint)

    def _new_agent(self) -> Agent:
        handle = self._handle
        conf = {key: value for key, value in self.conf.items() if not key.startswith("spark.jars")}
        if self.needs_connectors:
            conf = with_connectors(self.conf, handle.jars, handle.packages)
        proxy = ["--proxy-user", handle.proxy_user] if handle.proxy_user else []
        env = {**dict.fromkeys(REMEMBERED_ENV), **handle.env}
        return Agent(self._manager, self.spark, self._java, conf, proxy, env, self._temp)


def _site(handle: Handle, spark_home: Path) -> dict[str, str]:
    folder = handle.env.get("SPARK_CONF_DIR") or spark_home / "conf"
    site = {}
    for file in (Path(folder, "spark-defaults.conf"), handle.properties_file):
        if file and os.access(file, os.R_OK):
            site.update(read_properties(Path(file), SetupError))
    return site
