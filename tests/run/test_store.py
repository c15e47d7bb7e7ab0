"""The record store under damage, crowds, a full disk and kill -9."""

import errno
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mlsubmit import MlsubmitWarning, UsageError, get_job, list_jobs, submit
from mlsubmit.cli.main import run_command
from mlsubmit.host import folders
from mlsubmit.host.files import (
    write_atomically,
)
from mlsubmit.run.logs import CappedLog
from tests.support import cli, cli_json, eventually, processes_naming, start, write

FIXTURE = Path(__file__).parents[1] / "formats" / "record-1.json"


def stored(job_id, **fields):
    record = {**json.loads(FIXTURE.read_text()), "id": job_id, **fields}
    return write(folders.jobs_folder() / job_id / "record.json", json.dumps(record))


@pytest.fixture
def three():
    stored(
        "aaaa00000001",
        name="train",
        created="2020-01-01T00:00:00.000000Z",
        ended="2020-01-01T00:01:00.000000Z",
    )
    stored(
        "aaaa00000002",
        name="train",
        created="2020-01-02T00:00:00.000000Z",
        state="FAILED",
        returncode=1,
    )
    stored("bbbb00000003", name="score", created="2020-01-03T00:00:00.000000Z")


def listed(capfd, *words):
    assert run_command(["list", "--json", *words]) == 0
    out, err = capfd.readouterr()
    return [int(job["id"][-1]) for job in json.loads(out)], err


def test_list_is_newest_first_and_filters(three, capfd):
    assert listed(capfd) == ([3, 2, 1], "")
    assert listed(capfd, "--name", "train")[0] == [2, 1]
    assert listed(capfd, "--state", "failed")[0] == [2]
    assert listed(capfd, "-n", "1")[0] == [3]


def test_a_job_is_found_by_id_prefix_name_or_last(three):
    assert [get_job(each).id[-1] for each in ("aaaa00000001", "b", "train", "last")] == list("1323")
    with pytest.raises(UsageError, match="begins several ids"):
        get_job("aaaa")
    with pytest.raises(UsageError, match="did you mean train"):
        get_job("trian")
    with pytest.raises(UsageError, match="no job"):
        get_job("../jobs/aaaa00000001")


@pytest.mark.parametrize(
    "damage", ["", '{"format": 1', "[]", '{"format": 1, "state": "FAILED"}', '{"format": 99}']
)
def test_a_damaged_record_hides_no_other(three, damage, capfd):
    listed(capfd)
    write(folders.jobs_folder() / "aaaa00000002/record.json", damage)
    jobs, warning = listed(capfd)
    assert (jobs, "aaaa00000002" in warning) == ([3, 1], True)
    assert run_command(["status", "aaaa00000002"]) == 1


@pytest.mark.parametrize("damage", ["{", "[]", '{"aaaa00000001": [1, 2]}'])
def test_a_damaged_index_is_rebuilt(three, damage, capfd):
    listed(capfd)
    (index,) = folders.jobs_folder().glob(".index*")
    index.write_text(damage)
    assert listed(capfd) == ([3, 2, 1], "")


def test_clean_removes_only_old_finished_jobs(three, capfd):
    own = write(folders.jobs_folder() / "notes/todo.txt", "mine")
    stored("cccc00000004", state="RUNNING", ended=None, host=os.uname().nodename)
    age = f"{time.time() - 1_600_000_000:.0f}s"
    assert run_command(["clean", "--older-than", age, "--json"]) == 0
    assert json.loads(capfd.readouterr().out) == {"removed": ["aaaa00000001"]}
    assert sorted(listed(capfd)[0]) == [2, 3, 4]
    assert get_job("cccc").state == "LOST"
    assert own.exists()


def test_a_log_keeps_its_start_and_its_end(tmp_path):
    log = CappedLog(tmp_path / "log", 1_500_000, [])
    for number in range(400_000):
        log.write(b"%09d\n" % number)
    log.close()
    content = (tmp_path / "log").read_bytes()
    assert content.startswith(b"000000000\n") and content.endswith(b"000399999\n")
    assert b"2500000 bytes left out" in content
    assert len(content) < 1_500_100


@pytest.mark.jvm
def test_a_failing_disk_does_not_fail_the_job(workdir, monkeypatch):
    real = write_atomically

    def full(path, content):
        if path.name == "record.json":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(path, content)

    monkeypatch.setattr("mlsubmit.run.folder.write_atomically", full)
    with pytest.warns(MlsubmitWarning, match="No space left"):
        assert submit(write("s.dml", "print(1)")).stdout == "1\n"


@pytest.mark.jvm
@pytest.mark.needs("unshare")
def test_a_disk_that_really_fills_keeps_a_whole_and_final_record(workdir):
    """On a small tmpfs in a private mount namespace, which goes when the command ends."""
    write("s.dml", f'for (i in 1:2000) print("{"x" * 999}")')
    (workdir / "small").mkdir()
    inside = (
        "import subprocess, sys\n"
        "subprocess.run(['mount', '-t', 'tmpfs', '-o', 'size=512k', 'none', 'small'], check=True)\n"
        "for words in (['-f', 's.dml'], ['list', '--json']):\n"
        "    subprocess.run([sys.executable, '-m', 'mlsubmit', *words], check=True)\n"
    )
    env = {**os.environ, "MLSUBMIT_HOME": str(workdir / "small")}
    done = subprocess.run(
        ["unshare", "-rm", sys.executable, "-c", inside], env=env, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    *printed, listing = done.stdout.splitlines()
    assert len(printed) == 2000
    assert [job["state"] for job in json.loads(listing)] == ["SUCCEEDED"]


@pytest.mark.jvm
def test_32_launchers_at_once_with_kills_at_any_moment_leave_whole_records(workdir, tempdir):
    write("s.dml", "print($n)")
    small = (
        "--driver-memory",
        "512m",
        "--conf",
        "spark.driver.extraJavaOptions=-XX:TieredStopAtLevel=1",
    )
    launchers = [
        start("-f", "s.dml", "--name", f"n{n}", "-nvargs", f"n={n}", *small) for n in range(32)
    ]
    chance = random.Random(5)
    victims = chance.sample(range(32), 20)
    eventually(lambda: list(folders.jobs_folder().glob("*")))
    for victim in victims:
        time.sleep(chance.uniform(0, 0.3))
        launchers[victim].kill()
    outputs = [launcher.communicate()[0] for launcher in launchers]
    eventually(lambda: not processes_naming(tempdir))

    assert cli("list").stderr == ""
    states = {job["name"]: job["state"] for job in cli_json("list")}
    for n in set(range(32)) - set(victims):
        assert (launchers[n].returncode, outputs[n], states[f"n{n}"]) == (0, f"{n}\n", "SUCCEEDED")
    assert set(states.values()) == {"SUCCEEDED", "LOST"}
    assert len(list_jobs()) == len(states)
    assert list(tempdir.iterdir()) == []
