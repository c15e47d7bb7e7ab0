"""Spark's own cluster manager."""

import contextlib
import http.client
import json
import os
import re
import urllib.request
from typing import Any
from urllib.parse import quote, urlencode

from mlsubmit.backends import sizes
from mlsubmit.backends.agent_link import STAGING_DIR, Unreachable, needs_connector
from mlsubmit.backends.base import Handle, RunContext
from mlsubmit.backends.client import (
    BUNDLE,
    READ_BYTES,
    ClusterClient,
    needs_shared_disk,
    no_shared_disk,
)
from mlsubmit.backends.events import AppState
from mlsubmit.backends.fileserver import FileServer
from mlsubmit.backends.textstream import TextStream
from mlsubmit.errors import SetupError, UsageError
from mlsubmit.host.javaopts import DRIVER_OPTIONS, EXECUTOR_OPTIONS, SITE_DRIVER_OPTIONS
from mlsubmit.host.machine import is_this_machine
from mlsubmit.jvm.agent import AgentError
from mlsubmit.options.values import local_path
from mlsubmit.planning.launch import Launch
from mlsubmit.planning.plan import plain_name, split_alias

_ADDRESS = r"(\[[0-9a-fA-F:]+\]|[\w.-]+):([0-9]{1,5})"
_FATAL = r'^(?:Error: |Exception in thread "main" )(.+)'
_NO_JVM = r"^(?:Error occurred during initialization.*\n|(?=Unrecognized))(.+)"
# What an RPC ends in if the two sides have different releases of Spark or Scala.
_OTHER_CLASSES = ("InvalidClassException", "ClassNotFoundException: scala.")
_SECURITY = (
    *("spark.authenticate", "spark.network.crypto.enabled", "spark.io.encryption.enabled"),
    *("spark.ssl.enabled", "spark.ssl.rpc.enabled", "spark.ssl.standalone.enabled"),
)


class Standalone(ClusterClient):
    manager = "standalone"
    title = "a standalone cluster"
    unreachable_hint = "check that it is up, and that the URL is the one at the top of its web page"
    has_overhead = False

    @classmethod
    def configure(cls, launch: Launch) -> None:
        spec, conf = launch.plan.spec, launch.conf
        if not re.fullmatch(f"spark://{_ADDRESS}(,{_ADDRESS})*", str(spec.master)):
            raise UsageError(f"{spec.master} is not a standalone master", "write spark://HOST:7077")
        # Applications have no tags here, but the master shows their executors' options.
        conf[EXECUTOR_OPTIONS] += f" {_marker(launch.bindings.tag)}"
        if spec.num_executors and "spark.cores.max" not in spec.conf:
            cores = sizes.requested(launch.properties, "executor", overhead=False).cores
            conf["spark.executor.cores"] = str(cores)
            conf["spark.cores.max"] = str(cores * spec.num_executors)
        if spec.deploy_mode == "cluster":
            _check_security(launch, cls.user_folder(launch.plan))
            _configure_remote_driver(launch, cls.user_folder(launch.plan))

    def __init__(self, handle: Handle, context: RunContext) -> None:
        super().__init__(handle, context)
        self.agent.server = f"the master {handle.master}"
        addresses = handle.master.removeprefix("spark://").split(",")
        self._masters = [f"spark://{address}" for address in addresses]
        self._overview: dict[str, Any] = {"driver": None}
        self._file_server: FileServer | None = None
        self._worker_ui: str | None = None
        self._stream = TextStream()
        self._log_position = 0

    def close(self) -> None:
        self._stop_file_server()
        super().close()

    def is_running(self, tag: str) -> bool | None:
        driver = self.ask("overview", masters=self._masters, tag=tag, marker=_marker(tag))["driver"]
        state = driver and self.ask("driver", masters=self._masters, id=driver)["state"]
        return state not in ("FINISHED", "KILLED", "FAILED", "ERROR") if state else None

    def _nodes(self) -> list[sizes.Size]:
        self._look()
        return [sizes.Size(each["memory"], each["cores"]) for each in self._live_workers()]

    def _check(self, launch: Launch) -> None:
        try:
            nodes, workers = self._nodes(), self._live_workers()
        except AgentError as error:
            if error.mentions(*_OTHER_CLASSES):
                raise self._other_spark(self._masters_spark(self._usual_ui())) from None
            raise
        theirs, ours = self._masters_spark(self._ui), self.agent.spark.version
        if theirs and theirs.split(".")[:2] != ours.split(".")[:2]:
            raise self._other_spark(theirs)
        if not nodes:
            raise Unreachable(
                f"{self.agent.server} has no live worker", "start one, or wait for it"
            )
        if needs_shared_disk(launch) and not self.handle.user_folder:
            hosts = {each["host"] for each in workers}
            if len(hosts) > 1 if self.is_remote_driver else not all(map(is_this_machine, hosts)):
                raise no_shared_disk()
        wanted = {}
        for role in ("driver", "executor") if self.is_remote_driver else ("executor",):
            wanted[role] = sizes.requested(self.conf, role, overhead=False)
            sizes.require_fit(role, wanted[role], nodes)
        if not self.is_remote_driver:
            return
        _require_gpus(int(self.conf.get("spark.driver.resource.gpu.amount", 0)), workers)
        if not sizes.fit_together(wanted["driver"], wanted["executor"], nodes):
            self._warn(
                "the driver leaves no worker room for an executor, so a Spark instruction would "
                "wait for ever; lower the memory or cores of either"
            )

    def _usual_ui(self) -> str:
        """For a master that cannot be asked for its web port."""
        host = self._masters[0].removeprefix("spark://").rpartition(":")[0]
        return f"http://{host}:{self.conf.get('spark.master.ui.port', 8080)}"

    def _masters_spark(self, ui: str) -> str | None:
        with contextlib.suppress(AgentError):
            page = _get(ui).decode(errors="replace")
            found = re.search(r'class="version[^>]*>\s*(\d+\.\d+\.\d+)', page)
            return found[1] if found and "Spark Master" in page else None
        return None

    def _other_spark(self, version: str | None) -> SetupError:
        theirs = f"Spark {version}" if version else "another Spark"
        command = f"run `pip install pyspark=={version or 'VERSION'}`"
        return SetupError(
            f"{self.agent.server} has {theirs}, and this machine {self.agent.spark.version}",
            f"{command}, or set SPARK_HOME to that Spark"
            if version
            else f"{command} with the version at the top of its web page",
        )

    def _upload(self, launch: Launch) -> None:
        """For a remote driver, Spark sends only the paths of local files."""
        if not self.is_remote_driver:
            return
        if len(self._masters) > 1:
            # spark-submit needs every master that it is given, and after a failover one is down.
            alive = self.ask("reachable", masters=self._masters)
            addresses = (url.removeprefix("spark://") for url in alive)
            launch.conf["spark.master"] = "spark://" + ",".join(addresses)
        launch.app_jar = self._url(launch.app_jar)
        launch.jars = [*map(self._url, launch.jars)]
        launch.files = [self._url(entry, has_alias=True) for entry in launch.files]
        launch.archives = [self._url(entry, has_alias=True) for entry in launch.archives]
        if self._user_folder:
            self._upload_bundle(launch)
        else:
            launch.conf[BUNDLE] = self._url(launch.conf[BUNDLE])

    def _url(self, entry: str, *, has_alias: bool = False) -> str:
        source, alias = split_alias(entry)
        file = local_path(source)
        if file is None:
            return entry
        if self._user_folder and not self._brings_connector:
            url = self._cached(str(file))
        else:
            self._file_server = self._file_server or self._start_file_server()
            url = self._file_server.offer(file, plain_name(file.name))
        return f"{url}#{quote(alias or file.name)}" if has_alias else url

    def _start_file_server(self) -> FileServer:
        try:
            master = self._overview["host"].strip("[]"), self._overview["ui_port"]
            return FileServer(master, self.conf.get("spark.driver.host"))
        except OSError as error:
            raise SetupError(
                f"cannot offer the job's files to the workers: {error}",
                f"set {STAGING_DIR} to a folder that the workers share with this machine",
            ) from None

    def _stop_file_server(self) -> None:
        file_server, self._file_server = self._file_server, None
        if file_server:
            file_server.stop()

    def _look(self) -> None:
        self._overview = self.ask(
            "overview", masters=self._masters, tag=self.handle.tag, marker=_marker(self.handle.tag)
        )

    @property
    def _ui(self) -> str:
        return f"http://{self._overview['host']}:{self._overview['ui_port']}"

    def _live_workers(self) -> list[dict[str, Any]]:
        """The live workers, from the web page. Only it leaves out those that have died."""
        try:
            workers = json.loads(_get(f"{self._ui}/json/"))["workers"]
            return [worker for worker in workers if worker["state"] == "ALIVE"]
        except (AgentError, ValueError, KeyError):
            return list(self._overview["workers"])

    def _status(self) -> AppState:
        if not self._overview["driver"]:
            self._look()
        if self.is_remote_driver:
            return self._driver_status() if self._overview["driver"] else AppState()
        # How it ended is the local driver's to say: the master cannot tell a failed script.
        if app := self._overview["running"]:
            return AppState("RUNNING", app, f"{self._ui}/app/?appId={app}")
        app = self._overview["ended"]
        return AppState("UNKNOWN", app, app and f"{self._ui}/app/?appId={app}")

    def _driver_status(self) -> AppState:
        driver = self._overview["driver"]
        told = self.ask("driver", masters=self._masters, id=driver)
        if told["worker"] and not self._worker_ui:
            self._look()
            pages = {worker["id"]: worker["webuiaddress"] for worker in self._overview["workers"]}
            self._worker_ui = pages.get(told["worker"])
        status = AppState(
            "PENDING", driver, self._log_url("logPage/", "stderr") if self._worker_ui else self._ui
        )
        match told["state"]:
            case None if told["error"]:
                # A master that is recovering knows no driver yet, not even one that runs.
                raise AgentError(f"it is on standby: {told['error']}")
            case None:
                return AppState()
            case "RUNNING" | "UNKNOWN":
                return status._replace(state="RUNNING")
            case "FINISHED":
                return status._replace(state="SUCCEEDED")
            case "KILLED":
                return status._replace(state="KILLED", reason="the driver was killed on the master")
            case "ERROR" if told["error"]:
                remedy = (
                    ""
                    if self.handle.user_folder
                    else f"; if it cannot reach this machine, set {STAGING_DIR}"
                )
                return status._replace(
                    state="FAILED",
                    reason=f"the worker could not start the driver: {told['error']}{remedy}",
                )
            case "ERROR":
                return status._replace(
                    state="FAILED",
                    reason="the driver's worker was lost",
                    transient=True,
                    may_run_on=True,
                )
            case "FAILED":
                return self._failure(status._replace(state="FAILED"))
        return status

    def _failure(self, status: AppState) -> AppState:
        """Why the driver failed, from its log. With no error there, it is taken for killed."""
        try:
            urls = (self._log_url("log", kind, byteLength=16384) for kind in ("stdout", "stderr"))
            tail = b"\n".join(map(_get, urls)).decode(errors="replace")
        except AgentError:
            return status._replace(reason="the driver failed")
        if error := re.search(_NO_JVM, tail, re.MULTILINE):
            reason = f"the driver's JVM could not start: {error[1][:400]}"
            return status._replace(reason=reason, is_setup_fault=True)
        if error := re.search(_FATAL, tail, re.MULTILINE):
            return status._replace(reason=error[1][:400])
        return status._replace(reason="the driver was killed, or crashed", transient=True)

    def where_output_is(self) -> str:
        if self.handle.user_folder:
            return super().where_output_is()
        return (
            f"it is in {self._overview['driver']}/stdout in its worker's work folder, and with "
            f"{STAGING_DIR} set it comes back without the worker's web page"
        )

    def _kill(self) -> None:
        # A local driver has been ended by now, and the master drops its application with it.
        if self.is_remote_driver:
            self.ask("kill", masters=self._masters, id=self._overview["driver"])

    def _read(self, offset: int) -> bytes:
        if self.handle.user_folder:
            if data := super()._read(offset):
                self._stop_file_server()
            return data
        data = b""
        while self._worker_ui and not data and self._fetch_lines():
            data = self._stream.take(offset)
        if self._stream.length > 0:
            self._stop_file_server()
        return data

    def _fetch_lines(self) -> bool:
        url = self._log_url("log", "stdout", offset=self._log_position, byteLength=READ_BYTES)
        header, _, text = _get(url).partition(b"\n")
        span = re.match(rb"==== Bytes ([0-9]+)-([0-9]+) of", header)
        if not span:
            raise AgentError("the worker's web page gave no log")
        if int(span[2]) <= self._log_position:
            return False
        # Positions count from the end, since the worker re-encodes any line that is not ASCII.
        whole, _, unfinished = text.rpartition(b"\n")
        if not whole and len(text) < READ_BYTES:
            return False
        for line in whole.split(b"\n"):
            self._stream.feed(line)
        self._log_position = int(span[2]) - (len(unfinished) if whole else 0)
        return True

    def _log_url(self, page: str, kind: str, **more: int) -> str:
        query = urlencode({"driverId": self._overview["driver"], "logType": kind, **more})
        return f"{self._worker_ui}/{page}?{query}"


def _check_security(launch: Launch, folder: str | None) -> None:
    properties, plan = launch.properties, launch.plan
    secured = [key for key in _SECURITY if properties.get(key, "").strip().lower() == "true"]
    has_jars = plan.spec.jars or plan.spec.packages or plan.properties.get("spark.jars")
    if secured and (not folder or (needs_connector(folder) and has_jars)):
        raise SetupError(
            f"{secured[0]} is on, but the job's files would go to the worker over plain HTTP",
            "set spark.mlsubmit.stagingDir to a URI that the workers can read by themselves",
        )


def _configure_remote_driver(launch: Launch, folder: str | None) -> None:
    conf, env = launch.conf, launch.env
    conf["spark.standalone.submit.waitAppCompletion"] = "false"
    conf["spark.master.rest.enabled"] = "false"
    # Variables reach the driver only with all of spark-submit's, which Spark 4 holds back.
    # A driver with GPUs needs CUDA_DEVICE_ORDER, to number them as its worker does.
    needs_variables = launch.plan.spec.env or launch.plan.policy.devices
    if needs_variables and launch.installation.spark.release >= (4, 0):
        conf.setdefault("spark.standalone.submit.filterEnvironment", "false")
    # Of all the managers, only this one forgets the site's default options.
    options = launch.properties.get(SITE_DRIVER_OPTIONS), conf[DRIVER_OPTIONS]
    conf[DRIVER_OPTIONS] = " ".join(filter(None, options))
    # The worker would run the driver with the JAVA_HOME that we found on this machine.
    if "JAVA_HOME" not in {**os.environ, **env}:
        java = launch.installation.java.executable.parent
        path = env.get("PATH", os.environ.get("PATH", os.defpath))
        env.update(JAVA_HOME="", PATH=f"{java}{os.pathsep}{path}")
    # A worker puts every property on its driver's command line. But the keys of a staging folder
    # are needed before the request can be read.
    if not needs_connector(folder):
        hides = launch.plan.secrets.hides
        keys = [k for k, v in conf.items() if k.startswith("spark.hadoop.") and hides(k, v)]
        launch.set_privately({key: conf.pop(key) for key in keys})


def _require_gpus(wanted: int, workers: list[dict[str, Any]]) -> None:
    """Refuses more GPUs than a worker has, for which the master would wait for ever."""
    resources = [worker["resources"] for worker in workers if "resources" in worker]
    declared = [len(each.get("gpu", {}).get("addresses", ())) for each in resources]
    if declared and wanted > max(declared):
        raise SetupError(
            f"the driver asks for {wanted} GPUs, but no worker declares more than {max(declared)}",
            "lower --gpus, or set spark.worker.resource.gpu.amount on a worker",
        )


def _marker(tag: str) -> str:
    return f"-Dmlsubmit.tag={tag}"


def _get(url: str) -> bytes:
    # A cluster's own pages are reached as its RPC ports are: never through a web proxy.
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, timeout=5) as reply:
            return bytes(reply.read())
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise AgentError(str(error)) from None
