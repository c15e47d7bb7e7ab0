"""The event-log rules at their shipped thresholds. test_real_spark.py provokes them for real."""

import pytest

from tests.advice.events import MB, Log, even, rules_of, task

CRASH = {"Reason": "ExceptionFailure", "Class Name": "java.io.IOException", "Description": "s3cret"}


def test_a_healthy_application_has_no_finding(tmp_path):
    advice = Log().stage(even(40)).idle(3).stage(even(40, wait=0.1)).advice(tmp_path)
    assert advice.findings == []
    assert "No finding" in advice.to_text()


def test_a_tiny_application_has_none_whatever_its_proportions(tmp_path):
    log = Log().stage([*even(7, 0.01, MB), task(1, size=90 * MB, spill=MB)]).idle(5)
    log.stage(even(8, 0.05), slow={"b": 8}).stage([task(0.1, size=10, wait=1)])
    log.stage([task(0.2, failure=CRASH), *even(100, 0.001)])
    assert log.advice(tmp_path).findings == []


@pytest.mark.parametrize(
    ("rule", "tasks", "slow"),
    [
        ("data-skew", [*even(), task(40, size=1000 * MB)], None),
        ("straggler", [*even(), task(40, size=50 * MB)], None),
        ("slow-shuffle", [*even(), task(2, size=50 * MB, wait=38)], None),
        ("slow-shuffle", even(wait=8), None),
        ("slow-host", even(40), {"b": 6}),
        # A large block takes long to fetch at any speed.
        ("data-skew", [*even(), task(20, size=4000 * MB, wait=20)], None),
        # Host a gets every large task, and is not slow for that.
        ("data-skew", [task(60, size=1500 * MB), *even(1)] * 2 + even(4), None),
    ],
)
def test_a_long_stage_has_exactly_one_cause(tmp_path, rule, tasks, slow):
    assert rules_of(Log().stage(tasks, slow=slow).advice(tmp_path)) == [rule]


def test_a_long_task_that_other_work_hides_costs_nothing(tmp_path):
    assert Log().stage([task(40, size=1000 * MB), *even(200)]).advice(tmp_path).findings == []


def test_the_detail_table_of_a_slow_transfer(tmp_path):
    log = Log().stage(even(4)).stage([*even(5), task(2, size=40 * MB, wait=20)])
    (finding,) = log.advice(tmp_path).to_json()["findings"]
    assert finding["details"] == [
        {
            "stage": 1,
            "task": 9,
            "host": "b",
            "bytes": 40 * MB,
            "seconds": 22.005,
            "shuffle_wait_seconds": 20.0,
            "bandwidth": 2 * MB,
        }
    ]
    assert finding["seconds"] == pytest.approx(20, abs=0.1)


def test_a_slow_host_is_named_and_speculation_offered_once(tmp_path):
    advice = Log().stage(even(40), slow={"b": 6}).advice(tmp_path)
    assert "on b were 6.0 times slower" in advice.findings[0].evidence
    assert advice.flags == ["--conf", "spark.speculation=true"]
    already = Log(properties={"spark.speculation": "true"}).stage(even(40), slow={"b": 6})
    assert already.advice(tmp_path).flags == []


def test_small_losses_add_up_over_stages(tmp_path):
    log = Log()
    for _ in range(20):
        log.stage([*even(3, 0.1, MB), task(1.5, size=20 * MB)])
    (finding,) = log.advice(tmp_path).findings
    assert finding.rule == "data-skew"
    assert "Stages affected: 20" in finding.evidence


def test_spill_doubles_the_memory_that_tasks_run_in(tmp_path):
    def flags(master):
        settings = {"spark.master": master, "spark.executor.memory": "3g"}
        log = Log(properties={**settings, "spark.driver.memory": "1024m"})
        return log.stage(even(seconds=10, spill=400 * MB)).advice(tmp_path).flags

    assert flags("yarn") == ["--executor-memory", "6g"]
    assert flags("local[4]") == ["--driver-memory", "2g"]


def test_tiny_tasks_name_the_setting_that_made_them(tmp_path):
    log = Log(properties={"spark.default.parallelism": "600"})
    advice = log.stage(even(4)).stage(even(600, 0.002, 10, overhead=0.03)).advice(tmp_path)
    assert rules_of(advice) == ["tiny-tasks"]
    assert advice.flags == ["--conf", "spark.default.parallelism=8"]


def test_idle_cores_within_and_between_stages(tmp_path):
    assert rules_of(Log().stage(even(1, 60)).advice(tmp_path)) == ["few-tasks"]
    advice = Log(hosts="abcd").stage(even(4, 1)).idle(100).advice(tmp_path)
    assert rules_of(advice) == ["idle-cores"]
    assert advice.flags == ["--num-executors", "2"]


def test_cores_that_were_given_back_or_are_the_drivers_are_not_idle(tmp_path):
    log = Log().stage(even())
    for host in "ab":
        log.remove_executor(host, "Executor killed by driver.")
    assert log.idle(100).advice(tmp_path).findings == []
    local = Log(properties={"spark.master": "local[*]"}).stage(even()).idle(100)
    assert local.advice(tmp_path).findings == []


def test_failures_name_their_class_and_never_their_message(tmp_path):
    killed = task(9, failure={"Reason": "TaskKilled"})
    advice = Log().stage([task(9, failure=CRASH), killed, *even()]).advice(tmp_path)
    assert rules_of(advice) == ["failed-tasks"]
    assert "Failed attempts: 1," in advice.findings[0].evidence
    assert "java.io.IOException (1)" in advice.findings[0].evidence
    assert "s3cret" not in advice.to_text() + advice.to_html() + str(advice.to_json())


@pytest.mark.parametrize(
    ("reason", "flags"),
    [
        ("worker lost", []),
        ("Command exited with code 52", ["--executor-memory", "2g"]),
        (
            "Container killed by YARN for exceeding physical memory limits",
            ["--conf", "spark.executor.memoryOverhead=768m"],
        ),
        (
            f"The executor exited with exit code 137.{' ' * 300}termination reason: OOMKilled",
            ["--conf", "spark.executor.memoryOverhead=768m"],
        ),
    ],
)
def test_a_lost_executor_costs_its_cores_until_it_is_replaced(tmp_path, reason, flags):
    log = Log().stage(even()).remove_executor("b", reason).idle(10).add_executor("b")
    advice = log.stage(even()).advice(tmp_path)
    assert [(one.rule, one.seconds) for one in advice.findings] == [("lost-executors", 5)]
    assert advice.flags == flags


def test_findings_are_ranked_and_a_stage_narrows_them(tmp_path):
    log = Log().stage([*even(), task(30, size=50 * MB)]).stage([*even(), task(90, size=2000 * MB)])
    log.stage(even())
    assert rules_of(log.advice(tmp_path)) == ["data-skew", "straggler"]
    assert rules_of(log.advice(tmp_path, stage=0)) == ["straggler"]
    assert rules_of(log.advice(tmp_path, stage=2)) == []
    with pytest.raises(ValueError, match="no task of stage 7"):
        log.advice(tmp_path, stage=7)
