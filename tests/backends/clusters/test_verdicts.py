"""Faults that the test clusters cannot produce, from reports written as the managers write them."""

import pytest

from mlsubmit.backends.events import AppState, Outcome
from mlsubmit.backends.pods import pod_status, with_early_failure
from mlsubmit.backends.sizes import Size, fit_together, requested, require_fit
from mlsubmit.backends.yarn import status_of
from mlsubmit.errors import SetupError
from mlsubmit.run.classify import Evidence, classify

LONG_AGO = "2020-01-01T00:00:00Z"
PULLING = {"waiting": {"reason": "ImagePullBackOff"}}
UNSCHEDULED = {"type": "PodScheduled", "status": "False", "message": "1 Insufficient cpu."}
EXITED = "Application application_1_0001 failed 1 times due to AM Container exited with  exitCode: "


@pytest.mark.parametrize(
    ("diagnostics", "said", "transient"),
    [
        (EXITED + "-100\nContainer released on a *lost* node", "node was lost", True),
        (EXITED + "-102\nContainer preempted by scheduler", "preempted", True),
        (
            EXITED + "-104\nis running 1B beyond the 'PHYSICAL' memory limit.",
            "memoryOverhead",
            False,
        ),
        (EXITED + "143\nis running beyond physical memory limits.", "memoryOverhead", False),
        (
            "Application failed 1 times due to ApplicationMaster for attempt timed out.",
            "lost",
            True,
        ),
        ("Max number of executor failures (3) reached", "executors were lost", True),
        (
            EXITED + "1\nError files: stderr.\nUnrecognized option: -Xnope\nError: x",
            "-Xnope",
            False,
        ),
        ("User class threw exception: Read timed out", "Read timed out", False),
        ("Due to executor failures all available nodes are excluded", "executors were lost", True),
        ("", "no reason", False),
    ],
)
def test_yarn_diagnostics(diagnostics, said, transient):
    report = {
        "id": "a",
        "url": "N/A",
        "state": "FAILED",
        "verdict": "FAILED",
        "diagnostics": diagnostics,
    }
    status = status_of(report)
    assert (status.state, status.transient, status.url) == ("FAILED", transient, None)
    assert said in status.reason


def pod(phase: str, driver_state: dict, deleted=None, **more) -> dict:
    states = [
        {"name": "sidecar", "state": {"running": {}}},
        {"name": "spark", "state": driver_state},
        {"name": "injected", "state": {"terminated": {"exitCode": 0}}},
    ]
    spark = {"name": "spark", "ports": [{"name": "driver-rpc-port"}]}
    return {
        "metadata": {"labels": {"spark-app-selector": "spark-1"}, "deletionTimestamp": deleted},
        "spec": {"containers": [{"name": "sidecar"}, spark, {"name": "injected"}]},
        "status": {"phase": phase, "containerStatuses": states, **more},
    }


@pytest.mark.parametrize(
    ("report", "state", "said", "transient"),
    [
        (pod("Running", {"terminated": {"exitCode": 0}}), "SUCCEEDED", "", False),
        (pod("Running", {"terminated": {"exitCode": 1}}), "FAILED", "exited with 1", False),
        (pod("Failed", {"terminated": {"exitCode": 137}}), "FAILED", "exited with 137", True),
        (
            pod("Failed", {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}),
            "FAILED",
            "memoryOverhead",
            False,
        ),
        (pod("Running", {"running": {}}, LONG_AGO), "FAILED", "node does not answer", False),
        (pod("Pending", PULLING, startTime=LONG_AGO), "FAILED", "cannot start: ImagePull", False),
        (pod("Pending", {}, conditions=[UNSCHEDULED]), "PENDING", "Insufficient cpu", False),
        (pod("Failed", {}, reason="Evicted"), "FAILED", "evicted", True),
        (
            pod("Pending", PULLING),
            "PENDING",
            "ImagePull",
            False,
        ),
    ],
)
def test_pod_reports(report, state, said, transient):
    status = pod_status(report)
    assert (status.state, status.transient, status.app_id) == (state, transient, "spark-1")
    assert said in (status.reason or "")


@pytest.mark.parametrize(
    "line",
    [
        "java.lang.module.FindException: Module jdk.incubator.vector not found",
        "java.lang.UnsupportedClassVersionError: org/apache/sysds/api/DMLScript",
    ],
)
def test_an_image_with_an_old_java_is_a_setup_fault(line):
    failed = pod_status(pod("Failed", {"terminated": {"exitCode": 1}}))
    status = with_early_failure(failed, ["+ exec /usr/bin/tini", line])
    assert status.is_setup_fault and "an image with Java 17" in status.reason
    assert with_early_failure(failed, ["INFO all is well"]) == failed


def test_a_container_holds_the_overhead_too():
    conf = {"spark.executor.memory": "10g", "spark.driver.memoryOverhead": "1g"}
    assert requested(conf, "executor", overhead=True) == Size(11264, 1)
    assert requested(conf, "executor", overhead=False) == Size(10240, 1)
    assert requested(conf, "driver", overhead=True) == Size(2048, 1)
    exact = {"spark.driver.memory": "2147483648b", "spark.driver.memoryOverhead": "0"}
    assert requested(exact, "driver", overhead=True) == Size(2048, 1)
    assert requested({}, "driver", overhead=True) == Size(1408, 1)


def test_memory_and_cores_must_fit_on_the_same_node():
    nodes = [Size(8192, 2), Size(1024, 16)]
    require_fit("executor", Size(8192, 2), nodes)
    with pytest.raises(SetupError, match=r"needs 4 cores.* offers 2"):
        require_fit("executor", Size(2048, 4), nodes)


def test_a_driver_must_leave_room_for_an_executor():
    driver, executor, node = Size(1024, 1), Size(1024, 4), Size(4096, 4)
    assert not fit_together(driver, executor, [node])
    assert fit_together(driver, executor, [node, driver])
    assert fit_together(driver, Size(1024, 3), [node])


def failure(kind, message):
    return Outcome(False, causes=[(kind, message)])


LOST_EXECUTORS = AppState("FAILED", reason="too many executors were lost", transient=True)
OLD_LOSS = "WARN Lost task 0.0: Container killed by YARN for exceeding physical memory limits.\n"


@pytest.mark.parametrize(
    ("outcome", "code", "log", "status", "said", "transient"),
    [
        (failure("E", "Master removed our application: FAILED"), 1, "", AppState(), "FAILED", True),
        (
            failure("E", "Master removed our application: KILLED"),
            1,
            "",
            AppState(),
            "KILLED",
            False,
        ),
        (failure("java.lang.InterruptedException", ""), None, "", LOST_EXECUTORS, "too many", True),
        (None, -9, OLD_LOSS, AppState(), "killed by SIGKILL", True),
    ],
)
def test_who_has_the_last_word(outcome, code, log, status, said, transient):
    ending = classify(Evidence(outcome, code, log, status), None, {"master": "yarn"})
    assert (said in ending.cause, ending.transient) == (True, transient)
