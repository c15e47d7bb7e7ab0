"""A job without a supervisor gets a final state on evidence only."""

import json
import os
from pathlib import Path

import pytest

from mlsubmit import MlsubmitWarning, get_job
from mlsubmit.run.folder import JobFolder
from tests.support import FORMATS, cli, restore_job


@pytest.fixture
def orphan(tmp_path):
    """A YARN job that was running when its launcher died. Its Spark is not on this machine."""

    def restore(**fields):
        state = Path(os.environ["XDG_STATE_HOME"])
        record = restore_job(FORMATS / "in-flight-1/yarn", tmp_path / "user", state) / "record.json"
        stored = {**json.loads(record.read_text()), "host": os.uname().nodename, **fields}
        record.write_text(json.dumps(stored))
        return record

    return restore


def test_loading_a_record_changes_nothing(orphan):
    folder = orphan(cluster=None).parent
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert JobFolder(folder).read().state == "RUNNING"
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert get_job("gated").state == JobFolder(folder).read().state == "LOST"


@pytest.mark.parametrize(
    ("words", "code"),
    [("status gated", 0), ("list", 0), ("wait gated", 3), ("kill gated", 3), ("logs -f gated", 3)],
)
def test_the_readers_fault_changes_no_record(orphan, words, code):
    record = orphan()
    before = record.read_bytes()
    done = cli(*words.split())
    assert (done.returncode, record.read_bytes()) == (code, before), done.stderr
    assert "was RUNNING when last seen" in done.stderr and "no bin/spark-submit" in done.stderr


@pytest.mark.parametrize("fields", [{}, {"cluster": None}])
def test_another_hosts_job_is_left_alone(orphan, fields, tmp_path):
    record = orphan(host="edge2", **fields)
    before = record.read_bytes()
    with pytest.warns(MlsubmitWarning, match="started on edge2"):
        assert get_job("gated").state == "RUNNING"
    assert cli("wait", "gated", "--timeout", "0.1").returncode == 124
    assert cli("clean", "--older-than", "0").returncode == 0
    assert record.read_bytes() == before


def test_a_job_whose_outputs_were_delivered_has_succeeded(orphan):
    moment = "2026-01-01T00:00:00.000000Z"
    done = {"number": 1, "state": "SUCCEEDED", "started": moment, "ended": moment, "returncode": 0}
    orphan(attempts=[done])
    assert get_job("gated").returncode == 0
