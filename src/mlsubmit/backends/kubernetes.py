"""Kubernetes. Pods are found by a label, and the driver's stream comes from its pod's log."""

import getpass
import json
import os
import re
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from mlsubmit.backends import rights, sizes
from mlsubmit.backends.agent_link import STAGING_DIR
from mlsubmit.backends.base import Handle, RunContext
from mlsubmit.backends.client import (
    READ_BYTES,
    UPLOAD_SECONDS,
    ClusterClient,
    needs_shared_disk,
    no_shared_disk,
    run_folder,
)
from mlsubmit.backends.events import AppState
from mlsubmit.backends.pods import (
    Pod,
    driver_container,
    is_disrupted,
    pod_status,
    with_early_failure,
)
from mlsubmit.backends.textstream import TextStream
from mlsubmit.errors import SetupError, UsageError
from mlsubmit.jvm.agent import AgentError
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.values import MIB, local_path
from mlsubmit.planning.launch import Launch
from mlsubmit.planning.plan import OUTPUTS, LaunchPlan, split_alias

_IMAGES = [f"spark.kubernetes.{role}container.image" for role in ("", "driver.", "executor.")]
_UPLOAD_PATH = "spark.kubernetes.file.upload.path"
_NAMESPACE = "spark.kubernetes.namespace"
_LABEL = "mlsubmit-tag"
_SERVICE_ACCOUNT = str(OPTIONS["service_account"].spark_key)
_UMASK = "spark.hadoop.fs.permissions.umask-mode"
_KEPT_LINES = 200


class Kubernetes(ClusterClient):
    manager = "kubernetes"
    title = "Kubernetes"
    unreachable_hint = "check the URL with `kubectl cluster-info`, and your kubeconfig"
    staging_keys = (STAGING_DIR, _UPLOAD_PATH)
    # The stream is in the pod's log, of which the kubelet keeps only the last 10 MiB or so.
    has_stream_file = False

    @classmethod
    def configure(cls, launch: Launch) -> None:
        plan, conf, folder = launch.plan, launch.conf, cls.user_folder(launch.plan)
        _check_options(launch, folder)
        if plan.spec.image:
            # A role's own image, such as a site may set, would outrank the common one.
            conf |= dict.fromkeys(_IMAGES, plan.spec.image)
        for role in ("driver", "executor"):
            conf[f"spark.kubernetes.{role}.label.{_LABEL}"] = launch.bindings.tag
        for name, value in plan.spec.env.items():
            # The kubelet expands $(NAME), and turns $$ into $.
            literal = value.replace("$", "$$")
            conf[f"spark.executorEnv.{name}"] = conf[f"spark.kubernetes.driverEnv.{name}"] = literal
        conf |= _as_submitter(plan, folder)
        if plan.spec.deploy_mode == "cluster":
            conf["spark.kubernetes.submission.waitAppCompletion"] = "false"
            if _UPLOAD_PATH not in plan.properties:
                conf[_UPLOAD_PATH] = "<staging-folder>"

    def __init__(self, handle: Handle, context: RunContext) -> None:
        super().__init__(handle, context)
        url = handle.master.removeprefix("k8s://").rstrip("/")
        self._url = url if "://" in url else f"https://{url}"
        self.agent.server = f"the Kubernetes API server {self._url}"
        self._namespace = f"/api/v1/namespaces/{self.conf.get(_NAMESPACE, 'default')}"
        self._pod: Pod | None = None
        self._stream = TextStream()
        self._log_time: str | None = None
        self._log_limit = READ_BYTES
        self._first_lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._submits = False

    def _take_properties(self, properties: Mapping[str, str]) -> None:
        """What the agent uploads must not be open to writes, as the job's own folder is."""
        super()._take_properties(properties)
        if self.conf.get(_UMASK) == "000":
            self.conf[_UMASK] = "022"

    def is_running(self, tag: str) -> bool | None:
        listed = self._call("GET", f"{self._namespace}/pods", labelSelector=f"{_LABEL}={tag}")
        phases = {pod["status"].get("phase") for pod in json.loads(listed or "{}").get("items", ())}
        return bool(phases - {"Succeeded", "Failed"}) if phases else None

    def release(self) -> None:
        """Also deletes the driver's pod, unless it failed and so stays for `kubectl describe`."""
        if self.is_remote_driver and self.state.state == "SUCCEEDED":
            with self.agent.bounded(10):
                self._kill()
        super().release()

    def fetch_outputs(self, folder: Path) -> bool:
        if not self.is_remote_driver:
            return False
        source = f"{self._run_folder}/{OUTPUTS}"
        try:
            self.ask("fetch", UPLOAD_SECONDS, source=source, target=str(folder))
        except AgentError as error:
            raise SetupError(str(error), f"they are in {source}") from None
        return True

    def _check(self, launch: Launch) -> None:
        self._submits = True
        try:
            exists = self._call("GET", self._namespace) is not None
        except AgentError as error:
            # Many accounts may use a namespace and not look at it.
            if not (exists := error.mentions("orbidden")):
                raise
        if not exists:
            name = self._namespace.rpartition("/")[2]
            raise SetupError(f"Kubernetes has no namespace {name}", "see `kubectl get namespaces`")
        plan = launch.plan
        self._check_rights(needs_executors=plan.spec.exec == "spark" or plan.has_remote_tables)
        self._pods()

    def _check_rights(self, *, needs_executors: bool) -> None:
        namespace = self._namespace.rpartition("/")[2]

        def review(path: str, body: dict[str, Any]) -> bool | None:
            try:
                return bool(json.loads(self._call("POST", path, body) or "")["status"]["allowed"])
            except AgentError as error:
                if error.mentions("orbidden"):
                    return None
                raise

        own = rights.of_a_submitter(self.agent.spark.release)
        if missing := rights.missing(
            review, namespace, None, own if self.is_remote_driver else rights.OF_A_DRIVER
        ):
            raise SetupError(f"in the namespace {namespace} you may not {missing}", rights.HINT)
        account = self.conf.get(_SERVICE_ACCOUNT, "default")
        if self.is_remote_driver and (
            missing := rights.missing(review, namespace, account, rights.OF_A_DRIVER)
        ):
            message = (
                f"in the namespace {namespace} the service account {account} may not {missing}"
            )
            hint = f"name another with --service-account, or {rights.HINT}"
            if _SERVICE_ACCOUNT in self.conf or needs_executors:
                raise SetupError(message, hint)
            self._warn(f"{message}, so a Spark instruction would fail; {hint}")

    def _make_user_folder(self) -> str:
        """On a mounted disk, the pods' user is not ours. Others may pass through, but not list."""
        folder = super()._make_user_folder()
        if folder.startswith("file:"):
            run = {run_folder(folder, self.handle.tag): "777"} if self._submits else {}
            for path, mode in {folder: "711", f"{folder}/runs": "711", **run}.items():
                self.ask("folderWithMode", path=path, mode=mode)
        return folder

    def _nodes(self) -> list[sizes.Size]:
        try:
            listed = json.loads(self._call("GET", "/api/v1/nodes") or "{}").get("items", [])
        except AgentError as error:
            if error.mentions("orbidden"):
                return []
            raise
        offers = (node.get("status", {}).get("allocatable", {}).get("memory") for node in listed)
        return [sizes.Size(_mebibytes(offer), 1) for offer in offers if offer]

    def _upload(self, launch: Launch) -> None:
        if not self.is_remote_driver:
            return
        if _UPLOAD_PATH not in launch.plan.properties:
            launch.conf[_UPLOAD_PATH] = self._user_folder
        launch.app_jar = self._cached(launch.app_jar)
        launch.jars = [*map(self._cached, launch.jars)]
        launch.files = [self._named_copy(entry, is_archive=False) for entry in launch.files]
        launch.archives = [self._named_copy(entry, is_archive=True) for entry in launch.archives]
        self._upload_bundle(launch)

    def _named_copy(self, entry: str, *, is_archive: bool) -> str:
        source, alias = split_alias(entry)
        if not local_path(source):
            return entry
        alias = alias or source.rpartition("/")[2]
        # A driver pod's SparkContext fails on FILE#NAME, so a file's copy itself gets the name.
        return (
            f"{self._cached(source)}#{quote(alias)}" if is_archive else self._cached(source, alias)
        )

    def _call(self, method: str, path: str, content: object = None, **query: object) -> str | None:
        mode = "submission." if self.is_remote_driver else ""
        body: str | None = self.ask(
            "call",
            server=self._url,
            prefix=f"spark.kubernetes.authenticate.{mode}",
            method=method,
            body=content,
            path=f"{path}?{urlencode(query)}" if query else path,
        )
        return body

    def _pods(self) -> list[Pod]:
        role = "driver" if self.is_remote_driver else "executor"
        selector = f"{_LABEL}={self.handle.tag},spark-role={role}"
        listed = self._call("GET", f"{self._namespace}/pods", labelSelector=selector)
        return list(json.loads(listed)["items"]) if listed else []

    def _status(self) -> AppState:
        pods = self._pods()
        if not pods and self._pod and self.is_remote_driver:
            disrupted = is_disrupted(self._pod)
            gone = pod_status(self._pod)._replace(state="FAILED" if disrupted else "KILLED")
            return gone._replace(
                reason="the driver's pod was deleted", transient=disrupted, may_run_on=disrupted
            )
        if not pods:
            return AppState()
        self._pod = pods[0]
        status = pod_status(self._pod)
        if not self.is_remote_driver:
            return AppState("RUNNING", status.app_id)
        path = f"{self._namespace}/pods/{self._pod['metadata']['name']}"
        if status.is_setup_fault:
            # The kubelet would go on trying, and might start a job that was reported as failed.
            self._call("DELETE", path)
        elif status.state == "FAILED" and not (status.transient or self._stream.length):
            self._fetch_lines(self._pod)
            if not self._stream.length:
                status = with_early_failure(status, self._first_lines)
        return status._replace(url=f"{self._url}{path}")

    def where_output_is(self) -> str:
        namespace = self._namespace.rpartition("/")[2]
        selector = f"{_LABEL}={self.handle.tag},spark-role=driver"
        return f"see `kubectl logs -n {namespace} -l {selector} --tail=-1`"

    def _kill(self) -> None:
        # Executor pods belong to a driver pod and go with it; a local driver's have no owner.
        for pod in self._pods():
            self._call("DELETE", f"{self._namespace}/pods/{pod['metadata']['name']}")

    def _read(self, offset: int) -> bytes:
        # `_status` has fetched the log of a driver that started and failed between two polls.
        data = self._stream.take(offset)
        while self._pod and not data and self._fetch_lines(self._pod):
            data = self._stream.take(offset)
        if self._stream.has_gap:
            self.read_fault = "part of the pod's log was rotated away"
        return data

    def _fetch_lines(self, pod: Pod) -> bool:
        """Reads more of the pod's log, and says whether to go on. Lines may come twice."""
        if pod["status"].get("phase") == "Pending":
            return False
        query: dict[str, object] = {"container": driver_container(pod), "timestamps": "true"}
        query |= {"limitBytes": self._log_limit} | (
            {"sinceTime": self._log_time} if self._log_time else {}
        )
        path = f"{self._namespace}/pods/{pod['metadata']['name']}/log"
        text = self._call("GET", path, **query) or ""
        before, since = self._stream.length, self._log_time
        for line in text.split("\n")[:-1]:
            stamp, _, content = line.partition(" ")
            self._log_time = re.sub(r"\.[0-9]+", "", stamp)
            self._stream.feed(content.encode())
            if not self._stream.length:
                self._first_lines.append(content)
        is_cut = len(text.encode()) >= self._log_limit
        self._log_limit = self._log_limit * 2 if is_cut and self._log_time == since else READ_BYTES
        return is_cut or self._stream.length > before


def _as_submitter(plan: LaunchPlan, staging: str | None) -> dict[str, str]:
    """Properties that let a pod's user into the submitter's staging folder."""
    spec, wanted = plan.spec, {}
    if (staging or "").startswith("file:"):
        # Each must be able to write in what the other has made, inside the job's own folder.
        wanted[_UMASK] = "000"
    elif not (spec.principal or spec.proxy_user or "HADOOP_USER_NAME" in spec.env):
        # Without Kerberos, HDFS takes this variable's word.
        user = os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
        prefixes = ("spark.executorEnv", "spark.kubernetes.driverEnv")
        wanted = {f"{prefix}.HADOOP_USER_NAME": user for prefix in prefixes}
    return {key: value for key, value in wanted.items() if key not in plan.properties}


def _mebibytes(quantity: str) -> int:
    """Parses a node's memory, which is in bytes or has a suffix such as Ki, G or m."""
    number = quantity.rstrip("mkKMGTPEi")
    suffix = quantity.removeprefix(number)
    power = -1 if suffix == "m" else " KMGTPE".index(suffix[:1].upper() or " ")
    return int(float(number) * (1024 if suffix.endswith("i") else 1000) ** power) // MIB


def _check_options(launch: Launch, folder: str | None) -> None:
    spec, properties = launch.plan.spec, launch.properties
    if not re.fullmatch(r"k8s://(https?://)?[^\s/]+(/\S*)?", str(spec.master)):
        raise UsageError(f"{spec.master} names no API server", "write k8s://https://HOST:PORT")
    if not spec.image and not any(key.endswith(".container.image") for key in properties):
        raise UsageError("Kubernetes needs a container image", "add --image with this Spark in it")
    namespace = properties.get(_NAMESPACE, "default")
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", namespace):
        raise UsageError(f"{namespace!r} cannot be a namespace", "see `kubectl get namespaces`")
    if spec.deploy_mode == "cluster" and not folder:
        raise SetupError(
            "a driver pod needs a shared folder from which to fetch the job",
            f"add --conf {_UPLOAD_PATH}=s3a://BUCKET/PATH, or another Hadoop URI",
        )
    if spec.service_account and spec.deploy_mode != "cluster":
        message = "--service-account is for the driver's pod, and client mode has none"
        raise UsageError(message, "add --deploy-mode cluster, or drop it")
    if needs_shared_disk(launch) and not folder:
        raise no_shared_disk()
