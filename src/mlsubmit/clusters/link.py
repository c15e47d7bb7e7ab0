"""A link to YARN, standalone or Kubernetes, through an agent JVM."""

import base64
import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from mlsubmit.clusters.agent import ANSWER_SECONDS, Agent, AgentError
from mlsubmit.clusters.base import BUNDLE_NAME, Handle, Link, Status, Submission
from mlsubmit.errors import SetupError
from mlsubmit.host import javaopts
from mlsubmit.host.installation import find_installation
from mlsubmit.host.machine import utf8_locale
from mlsubmit.host.site import read_properties
from mlsubmit.options.values import is_uri

STAGING_DIR = "spark.mlsubmit.stagingDir"
BUNDLE = "spark.mlsubmit.bundle"
STREAM = "spark.mlsubmit.stream"
KILL_SECONDS = 20
UPLOAD_SECONDS = 3600
READ_BYTES = 1 << 20

# What decides which cluster a later process talks to, and as whom.
REMEMBERED_ENV = (
    *("HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_CONF_DIR", "SPARK_DIST_CLASSPATH"),
    *("HADOOP_USER_NAME", "KUBECONFIG"),
)
_NETWORK_FAULTS = (
    "ConnectException",
    "timed out",
    "Timeout",
    "UnknownHost",
    "NoRouteToHost",
    "standby",
)
_LOGIN_FAULTS = ("Kerberos", "KERBEROS", "KrbException", "GSSException", "LoginException", "keytab")
_NOT_FOR_THE_AGENT = (
    "spark.jars",
    "spark.files",
    "spark.archives",
    "spark.master",
    "spark.submit.",
)


class Unreachable(SetupError):
    """The cluster cannot take the job now, but may in a while."""

    transient = True


def run_folder(user_folder: str, tag: str) -> str:
    """One attempt's staging folder. What the driver needs to start is beside it, in ...-driver."""
    return f"{user_folder}/runs/{tag}"


def _driver_folder(user_folder: str, tag: str) -> str:
    return f"{run_folder(user_folder, tag)}-driver"


def carry_on() -> None:
    """The checkpoint of work that no signal may cut short."""


class RemoteLink(Link):
    """A subclass gives `_prepare`, `_status`, `_kill` and, if it has no shared file, `_read`."""

    java_class: str
    # As in "cannot reach ...".
    server: str
    unreachable_hint: str

    def __init__(self, handle: Handle, checkpoint: Callable[[], None]) -> None:
        self.handle = handle
        self.tag: str = handle["tag"]
        self.is_remote_driver: bool = handle["deploy_mode"] == "cluster"
        self.installation = find_installation(handle["spark_home"], handle["runtime_home"])
        self.conf: dict[str, str] = {**self._site(), **handle["conf"]}
        self.read_fault: str | None = None
        self._checkpoint = checkpoint
        self._agent: Agent | None = None
        self._known = Status()
        # So it seems to a link that takes over; `prepare` knows better.
        self._has_staged = True
        self._deadline: float | None = None

    def prepare(self, submission: Submission, warn: Callable[[str], None]) -> Submission:
        # Unlike the handle, the submission has the secrets.
        self.conf.update(submission.conf)
        self._has_staged = False
        try:
            return self._prepare(submission, warn)
        except AgentError as error:
            raise self._explain(error) from None

    def status(self) -> Status:
        if not self._known.is_final:
            try:
                self._known = self._status()
            except AgentError as error:
                reason = self._explain(error).message
                self._known = self._known._replace(state="UNKNOWN", reason=reason)
        return self._known

    def read(self, offset: int) -> tuple[bytes, int]:
        try:
            data = self._read(offset)
        except AgentError as error:
            self.read_fault, data = str(error), b""
        return data, offset + len(data)

    def where_output_is(self) -> str:
        fault = f" ({self.read_fault})" if self.read_fault else ""
        return f"the driver's output could not be read in full{fault}; {self._output_place()}"

    def kill(self) -> bool:
        with self._bounded(KILL_SECONDS), contextlib.suppress(AgentError):
            status = self._status()
            if status.state == "UNKNOWN":
                # A request that spark-submit sent in its last moment may still be on its way.
                time.sleep(1)
                status = self._status()
            if status.state != "UNKNOWN" and not status.is_final:
                self._kill()
            while status.state != "UNKNOWN" and not status.is_final:
                time.sleep(0.1)
                status = self._status()
            self._known = (
                status if status.is_final else self._known._replace(state="KILLED", reason=None)
            )
            return True
        return False

    def release(self) -> None:
        if self.handle["user_folder"] and self._has_staged:
            with self._bounded(10), contextlib.suppress(AgentError):
                for path in self._leftovers(self._known):
                    self.ask("remove", path=path)

    def close(self) -> None:
        if self._agent:
            self._agent.close()

    def ask(self, method: str, seconds: float = ANSWER_SECONDS, /, **question: Any) -> Any:
        checkpoint = self._checkpoint
        if self._deadline is not None:
            checkpoint, seconds = carry_on, self._deadline - time.monotonic()
            if seconds <= 0:
                raise AgentError("timed out")
        self._agent = self._agent or self._new_agent()
        return self._agent.ask({**question, "ask": method}, seconds, checkpoint)

    def open_user_folder(self) -> str:
        """Its full URI."""
        folder = str(self.ask("privateFolder", path=self.handle["user_folder"]))
        self._has_staged = True
        return folder

    def stage_driver(self, folder: str, conf: Mapping[str, str]) -> dict[str, str]:
        """Uploads the bundle. Returns the properties that lead the driver to it and its stream."""
        run = _driver_folder(folder, self.tag)
        self.ask("store", UPLOAD_SECONDS, source=conf[BUNDLE], target=f"{run}/{BUNDLE_NAME}")
        return {BUNDLE: f"{run}/{BUNDLE_NAME}", STREAM: f"{run}/stream"}

    def _prepare(self, submission: Submission, warn: Callable[[str], None]) -> Submission:
        raise NotImplementedError

    def _status(self) -> Status:
        raise NotImplementedError

    def _kill(self) -> None:
        raise NotImplementedError

    def _read(self, offset: int) -> bytes:
        data = self.ask("read", path=self._stream_file(), offset=offset, limit=READ_BYTES)
        return base64.b64decode(data)

    def _leftovers(self, status: Status) -> list[str]:
        folder = self.handle["user_folder"]
        return [run_folder(folder, self.tag), _driver_folder(folder, self.tag)]

    def _output_place(self) -> str:
        return f"it is in {self._stream_file()}"

    def _stream_file(self) -> str:
        return f"{_driver_folder(self.handle['user_folder'], self.tag)}/stream"

    @contextlib.contextmanager
    def _bounded(self, seconds: float) -> Iterator[None]:
        """Questions inside share one time limit, which begins once the agent is up."""
        self._deadline = time.monotonic() + seconds
        with contextlib.suppress(AgentError, SetupError):
            self.ask("ready")
        self._deadline = time.monotonic() + seconds
        try:
            yield
        finally:
            self._deadline = None

    def _site(self) -> dict[str, str]:
        folder = self.handle["env"].get("SPARK_CONF_DIR") or self.installation.spark.home / "conf"
        site = {}
        for file in (Path(folder, "spark-defaults.conf"), self.handle["properties_file"]):
            if file and os.access(file, os.R_OK):
                site.update(read_properties(Path(file), SetupError))
        return site

    def _new_agent(self) -> Agent:
        conf = {
            key: value for key, value in self.conf.items() if not key.startswith(_NOT_FOR_THE_AGENT)
        }
        conf.update(self._connectors())
        # Properties find the KDC and trust stores; a debugger's port would clash.
        for key in (javaopts.DRIVER_OPTIONS, javaopts.SITE_DRIVER_OPTIONS):
            options = javaopts.split(conf.get(key, ""))
            conf[key] = javaopts.join(option for option in options if option.startswith("-D"))
        proxy = ["--proxy-user", self.handle["proxy_user"]] if self.handle["proxy_user"] else []
        env = {**dict.fromkeys(REMEMBERED_ENV), **self.handle["env"], "LC_ALL": utf8_locale()}
        return Agent(self.java_class, self.installation, conf, proxy, env)

    def _connectors(self) -> dict[str, str]:
        """A staging folder such as s3a://... is reached through the job's JARs and packages."""
        folder = self.handle["user_folder"] or ""
        if not is_uri(folder) or folder.startswith(("hdfs:", "viewfs:", "file:")):
            return {}
        conf = {key: value for key, value in self.conf.items() if key.startswith("spark.jars")}
        for key, name in (("spark.jars", "jars"), ("spark.jars.packages", "packages")):
            entries = [*conf.get(key, "").split(","), *self.handle.get(name, ())]
            conf[key] = ",".join(dict.fromkeys(filter(None, entries)))
        return {key: value for key, value in conf.items() if value}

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
        if error.mentions(*_NETWORK_FAULTS):
            return Unreachable(f"cannot reach {self.server}: {error}", self.unreachable_hint)
        return SetupError(f"cannot use {self.server}: {error}", self.unreachable_hint)
