"""Each event-log rule against a real Spark application on two hosts, and its healthy twin."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mlsubmit.advice import eventlog, logfiles
from mlsubmit.advice.advise import advise
from mlsubmit.host.spark import find_spark
from tests.advice.events import THRESHOLDS, WORKLOADS, rules_of

# They judge real task times, so they need the machine to themselves.
pytestmark = [pytest.mark.jvm, pytest.mark.extended]

CASES = ("data-skew", "slow-host", "straggler", "slow-shuffle", "few-tasks", "spill", "tiny-tasks")


def run_cases(kind: str, folder: Path) -> None:
    env = {
        **os.environ,
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_HOME": str(find_spark(None).home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_SCALA_VERSION": "2.12",
    }
    quick = ["--driver-java-options", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"]
    command = [find_spark(None).submit, *quick, WORKLOADS / "spark_cases.py", kind, folder]
    done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]


# Not one test a case, since parallel workers would each run the application again.
def test_each_fault_is_found_in_its_own_stage(tmp_path):
    run_cases("sick", tmp_path)
    log, stages = tmp_path / "events", json.loads((tmp_path / "stages.json").read_text())
    found = {rule: advise(log, rules=THRESHOLDS, stage=stage) for rule, stage in stages.items()}
    assert {rule: rules_of(found[rule]) for rule in CASES} == {rule: [rule] for rule in CASES}
    assert "failed-tasks" in rules_of(found["failed-tasks"])
    assert {row.host for row in found["slow-host"].findings[0].details} == {"127.0.0.3"}
    assert {row.host for row in found["slow-shuffle"].findings[0].details} == {"127.0.0.2"}

    whole = advise(log, rules=THRESHOLDS)
    assert {*stages, "lost-executors", "idle-cores"} == set(rules_of(whole))
    assert "hunter2" not in whole.to_text() + whole.to_html()


def test_the_healthy_twin_has_no_finding_and_every_codec_is_read(tmp_path):
    run_cases("healthy", tmp_path)
    assert advise(tmp_path / "events", rules=THRESHOLDS).findings == []

    for codec in ("lz4", "snappy", "lzf"):
        app = eventlog.read(logfiles.lines(str(tmp_path / codec)))
        assert (app.name, app.totals.tasks, app.finished) == (codec, 3, True)
        assert app.damaged_lines == 0
    (log,) = (tmp_path / "lz4").glob("*.lz4")
    log.write_bytes(log.read_bytes()[:-100])
    assert any("cut short" in gap for gap in advise(log).missing)
