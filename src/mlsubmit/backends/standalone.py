"""Spark's own cluster manager."""

import http.client
import json
import os
import re
import urllib.request
from typing import Any
from urllib.parse import quote, urlencode

from mlsubmit.backends import sizes
from mlsubmit.backends.application import (
    BUNDLE,
    JAR,
    READ_BYTES,
    STAGING_DIR,
    STREAM,
    Application,
    Unreachable,
    needs_connector,
)
from mlsubmit.backends.base import Handle, Owner
from mlsubmit.backends.cluster import Cluster, needs_shared_disk, no_shared_disk, with_all_uploaded
from mlsubmit.backends.courier import Courier
from mlsubmit.backends.events import AppState
from mlsubmit.backends.textstream import TextStream
from mlsubmit.errors import SetupError, UsageError
from mlsubmit.host.javaopts import DRIVER_OPTIONS, EXECUTOR_OPTIONS, SITE_DRIVER_OPTIONS
from mlsubmit.host.machine import is_this_machine
from mlsubmit.jvm.agent import AgentError
from mlsubmit.options.values import local_path
from mlsubmit.planning.plan import TAG, LaunchPlan, placeholder, plain_name, split_alias

_MASTERS = "live-masters"
_ADDRESS = r"(\[[0-9a-fA-F:]+\]|[\w.-]+):([0-9]{1,5})"
_FATAL = r'^(?:Error: |Exception in thread "main" )(.+)'
_NO_JVM = r"^(?:Error occurred during initialization.*\n|(?=Unrecognized))(.+)"


_SECURITY = (
    *("spark.authenticate", "spark.network.crypto.enabled", "spark.io.encryption.enabled"),
    *("spark.ssl.enabled", "spark.ssl.rpc.enabled", "spark.ssl.standalone.enabled"),
)


class StandaloneApplication(Application):
    manager = "standalone"
    unreachable_hint = "check that it is up, and that the URL is the one at the top of its web page"
    has_overhead = False

    def __init__(self, handle: Handle, owner: Owner) -> None:
        super().__init__(handle, owner)
        self.server = f"the master {handle.master}"
        addresses = handle.master.removeprefix("spark://").split(",")
        self._masters = [f"spark://{address}" for address in addresses]
        self._survey: dict[str, Any] = {"driver": None}
        self._courier: Courier | None = None
        self._worker_ui: str | None = None
        self._stream = TextStream()
        self._log_position = 0
        self._needs_shared_disk = False

    def prepare(self, plan: LaunchPlan) -> LaunchPlan:
        self._needs_shared_disk = needs_shared_disk(plan)
        return super().prepare(plan)

    def close(self) -> None:
        self._stop_courier()
        super().close()

    def is_running(self, tag: str) -> bool | None:
        driver = self.ask("survey", masters=self._masters, tag=tag, marker=_marker(tag))["driver"]
        state = driver and self.ask("driver", masters=self._masters, id=driver)["state"]
        return state not in ("FINISHED", "KILLED", "FAILED", "ERROR") if state else None

    def _nodes(self) -> list[sizes.Size]:
        self._look()
        return [sizes.Size(each["memory"], each["cores"]) for each in self._live_workers()]

    def _check(self) -> None:
        nodes, workers = self._nodes(), self._live_workers()
        if not nodes:
            raise Unreachable(f"{self.server} has no live worker", "start one, or wait for it")
        if self._needs_shared_disk and not self.handle.user_folder:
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

    def _resolve(self, name: str, subject: str) -> str:
        if name == _MASTERS:
            alive = self.ask("reachable", masters=self._masters)
            return "spark://" + ",".join(url.removeprefix("spark://") for url in alive)
        if self._user_folder and name in (BUNDLE, STREAM):
            return super()._resolve(name, subject)
        source, alias = split_alias(subject)
        file = local_path(source)
        assert file
        if self._user_folder and not self._brings_connector:
            url = self._cached(str(file))
        else:
            self._courier = self._courier or self._start_courier()
            url = self._courier.offer(file, plain_name(file.name))
        return url if name in (BUNDLE, JAR) else f"{url}#{quote(alias or file.name)}"

    def _start_courier(self) -> Courier:
        try:
            master = self._survey["host"].strip("[]"), self._survey["ui_port"]
            return Courier(master, self.conf.get("spark.driver.host"))
        except OSError as error:
            raise SetupError(
                f"cannot offer the job's files to the workers: {error}",
                f"set {STAGING_DIR} to a folder that the workers share with this machine",
            ) from None

    def _stop_courier(self) -> None:
        courier, self._courier = self._courier, None
        if courier:
            courier.stop()

    def _look(self) -> None:
        self._survey = self.ask(
            "survey", masters=self._masters, tag=self.handle.tag, marker=_marker(self.handle.tag)
        )

    @property
    def _ui(self) -> str:
        return f"http://{self._survey['host']}:{self._survey['ui_port']}"

    def _live_workers(self) -> list[dict[str, Any]]:
        """Only the web page tells live workers from those that died a while ago."""
        try:
            workers = json.loads(_get(f"{self._ui}/json/"))["workers"]
            return [worker for worker in workers if worker["state"] == "ALIVE"]
        except (AgentError, ValueError, KeyError):
            return list(self._survey["workers"])

    def _status(self) -> AppState:
        if not self._survey["driver"]:
            self._look()
        if self.is_remote_driver:
            return self._driver_status() if self._survey["driver"] else AppState()
        # How it ended is the local driver's to say: the master cannot tell a failed script.
        if app := self._survey["running"]:
            return AppState("RUNNING", app, f"{self._ui}/app/?appId={app}")
        app = self._survey["ended"]
        return AppState("UNKNOWN", app, app and f"{self._ui}/app/?appId={app}")

    def _driver_status(self) -> AppState:
        driver = self._survey["driver"]
        told = self.ask("driver", masters=self._masters, id=driver)
        if told["worker"] and not self._worker_ui:
            self._look()
            pages = {worker["id"]: worker["webuiaddress"] for worker in self._survey["workers"]}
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
                remedy = f"; if it cannot reach this machine, set {STAGING_DIR}" * (
                    not self.handle.user_folder
                )
                return status._replace(
                    state="FAILED",
                    reason=f"the worker could not start the driver: {told['error']}{remedy}",
                )
            case "ERROR":
                return status._replace(
                    state="FAILED", reason="the driver's worker was lost", transient=True
                )
            case "FAILED":
                return self._failure(status._replace(state="FAILED"))
        return status

    def _failure(self, status: AppState) -> AppState:
        """The master keeps no exit code, so a driver that left no error is taken for killed."""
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
            f"it is in {self._survey['driver']}/stdout in its worker's work folder, and with "
            f"{STAGING_DIR} set it comes back without the worker's web page"
        )

    def _kill(self) -> None:
        # A local driver has been ended by now, and the master drops its application with it.
        if self.is_remote_driver:
            self.ask("kill", masters=self._masters, id=self._survey["driver"])

    def _read(self, offset: int) -> bytes:
        if self.handle.user_folder:
            if data := super()._read(offset):
                self._stop_courier()
            return data
        data = b""
        while self._worker_ui and not data and self._fetch_lines():
            data = self._stream.take(offset)
        if self._stream.length > 0:
            self._stop_courier()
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
        query = urlencode({"driverId": self._survey["driver"], "logType": kind, **more})
        return f"{self._worker_ui}/{page}?{query}"


class Standalone(Cluster):
    name = "standalone"
    title = "a standalone cluster"
    application_class = StandaloneApplication

    def check(self, plan: LaunchPlan) -> None:
        if not re.fullmatch(f"spark://{_ADDRESS}(,{_ADDRESS})*", self.master):
            raise UsageError(f"{self.master} is not a standalone master", "write spark://HOST:7077")
        said, folder = plan.jvm.said, self.user_folder(plan)
        secured = [key for key in _SECURITY if said.get(key, "").strip().lower() == "true"]
        brings_connector = needs_connector(folder) and (plan.jvm.jars or plan.spec.packages)
        if self.is_remote_driver and secured and (not folder or brings_connector):
            raise SetupError(
                f"{secured[0]} is on, but the job's files would go to the worker over plain HTTP",
                "set spark.mlsubmit.stagingDir to a URI that the workers can read by themselves",
            )

    def configure(self, plan: LaunchPlan) -> LaunchPlan:
        spec, said, env = plan.spec, plan.jvm.said, dict(plan.jvm.env)
        # Applications have no tags here, but the master shows their executors' options.
        conf = {EXECUTOR_OPTIONS: f"{said[EXECUTOR_OPTIONS]} {_marker(placeholder(TAG))}"}
        if spec.num_executors and "spark.cores.max" not in spec.conf:
            cores = sizes.requested(said, "executor", overhead=False).cores
            conf["spark.executor.cores"] = str(cores)
            conf["spark.cores.max"] = str(cores * spec.num_executors)
        if not self.is_remote_driver:
            return plan.with_conf(conf)
        conf["spark.standalone.submit.waitAppCompletion"] = "false"
        conf["spark.master.rest.enabled"] = "false"
        # Of all the managers, only this one forgets the site's default options.
        options = said.get(SITE_DRIVER_OPTIONS), said[DRIVER_OPTIONS]
        conf[DRIVER_OPTIONS] = " ".join(filter(None, options))
        # Here spark-submit needs every master that it is given, and after a failover one is down.
        if "," in self.master:
            conf["spark.master"] = placeholder(_MASTERS, self.master)
        # The worker would run the driver with the JAVA_HOME that we found on this machine.
        if "JAVA_HOME" not in {**os.environ, **env}:
            java = plan.jvm.installation.java.executable.parent
            path = env.get("PATH", os.environ.get("PATH", os.defpath))
            env.update(JAVA_HOME="", PATH=f"{java}{os.pathsep}{path}")
        plan = plan.with_conf(conf).with_jvm(env=env)
        # The keys of a staging folder are needed before the request can be read.
        is_needed_first = needs_connector(self.user_folder(plan))
        return with_all_uploaded(plan if is_needed_first else _with_keys_apart(plan))


def _with_keys_apart(plan: LaunchPlan) -> LaunchPlan:
    """A worker puts every property on its driver's command line."""
    conf, hides = plan.jvm.conf, plan.secrets.hides
    keys = {k: v for k, v in conf.items() if k.startswith("spark.hadoop.") and hides(k, v)}
    plan = plan.with_jvm(conf={key: value for key, value in conf.items() if key not in keys})
    return plan.with_request(properties={**plan.request.properties, **keys})


def _require_gpus(wanted: int, workers: list[dict[str, Any]]) -> None:
    """The master would keep such a driver waiting for ever."""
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
