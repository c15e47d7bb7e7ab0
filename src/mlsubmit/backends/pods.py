"""What a Kubernetes pod's description says about the driver in it."""

import re
import time
from collections.abc import Iterable
from typing import Any

from mlsubmit.backends.events import AppState
from mlsubmit.options.values import timestamp

Pod = dict[str, Any]

_DISRUPTIONS = ("Evicted", "NodeLost", "Shutdown", "NodeShutdown", "Terminated", "Preempting")
# Why a container waits, and how many seconds of that show that it will never start.
_HOPELESS_AFTER = {
    **dict.fromkeys(("InvalidImageName", "ErrImageNeverPull"), 0),
    **dict.fromkeys(("ImagePullBackOff", "CreateContainerConfigError"), 600),
}
_SILENT_NODE_SECONDS = 300
_OLD_JAVA = r"Module jdk.incubator.vector not found|UnsupportedClassVersionError|option: --add-"
_CANNOT_START = r'Exception in thread "main"|Error: '


def driver_container(pod: Pod) -> str:
    """The name of Spark's own container, among a template's and a webhook's."""
    every = pod["spec"]["containers"]
    for container in every:
        if any(port.get("name") == "driver-rpc-port" for port in container.get("ports", ())):
            return str(container["name"])
    return str(every[-1]["name"])


def pod_status(pod: Pod) -> AppState:
    """The application's state, by the driver's container: a sidecar may keep a pod running."""
    status = AppState("PENDING", pod["metadata"]["labels"].get("spark-app-selector"))
    phase = pod["status"].get("phase")
    states = {each["name"]: each["state"] for each in pod["status"].get("containerStatuses", [])}
    state = states.get(driver_container(pod), {})
    if state.get("terminated") or phase in ("Succeeded", "Failed"):
        return _ended(pod, status, state.get("terminated") or {})
    if _age(pod["metadata"].get("deletionTimestamp")) > _SILENT_NODE_SECONDS:
        # Only its kubelet removes a pod. The driver may be running on, so this is not retried.
        reason = "the driver's pod is being deleted, and its node does not answer"
        return status._replace(state="FAILED", reason=reason)
    if waiting := state.get("waiting"):
        reason = ": ".join(filter(None, map(waiting.get, ("reason", "message"))))
        patience = _HOPELESS_AFTER.get(waiting.get("reason"))
        if patience is not None and _age(pod["status"].get("startTime")) >= patience:
            reason = f"the driver's container cannot start: {reason}"
            return status._replace(state="FAILED", reason=reason, is_setup_fault=True)
        return status._replace(reason=reason)
    if phase == "Running":
        return status._replace(state="RUNNING")
    return status._replace(reason=_condition(pod, "PodScheduled").get("message"))


def with_early_failure(status: AppState, log: Iterable[str]) -> AppState:
    """For a pod that failed before our driver said anything, with the last lines of its log."""
    for line in log:
        if re.search(_OLD_JAVA, line):
            reason = f"the image's Java is too old for this runtime ({line.strip()[:200]})"
            return status._replace(
                reason=f"{reason}; use an image with Java 17", is_setup_fault=True
            )
        if re.match(_CANNOT_START, line):
            reason = f"the driver could not start in its pod: {line.strip()[:400]}"
            return status._replace(reason=reason, is_setup_fault=True)
    return status


def is_disrupted(pod: Pod) -> bool:
    is_target = _condition(pod, "DisruptionTarget").get("status") == "True"
    return is_target or pod["status"].get("reason") in _DISRUPTIONS


def _ended(pod: Pod, status: AppState, container: dict[str, Any]) -> AppState:
    code, failed = container.get("exitCode"), status._replace(state="FAILED")
    if code == 0 or pod["status"].get("phase") == "Succeeded":
        return status._replace(state="SUCCEEDED")
    if container.get("reason") == "OOMKilled":
        reason = "the driver's pod ran out of memory: raise spark.driver.memoryOverhead"
        return failed._replace(reason=reason)
    if is_disrupted(pod):
        reason = "the driver's pod was evicted, or its node was lost"
        return failed._replace(reason=reason, transient=True)
    if code is None:
        return failed._replace(reason=pod["status"].get("message") or "the driver's pod failed")
    if pod["metadata"].get("deletionTimestamp"):
        return status._replace(state="KILLED", reason="the driver's pod was deleted")
    reason = f"the driver's pod exited with {code}"
    return failed._replace(reason=reason, transient=code in (137, 143))


def _condition(pod: Pod, name: str) -> dict[str, str]:
    return next((each for each in pod["status"].get("conditions", []) if each["type"] == name), {})


def _age(moment: str | None) -> float:
    if not moment:
        return 0
    return max(0, time.time() - timestamp(moment))
