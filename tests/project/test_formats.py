"""What users stored with an earlier release opens, whole. A sample here is never edited."""

import fcntl
import json
import shutil

import pytest

from mlsubmit import get_job, plan, tune
from mlsubmit.advice import rulebook
from mlsubmit.host import folders
from mlsubmit.tables import kept
from tests.support import FORMATS, cli, cli_json, restore_job, write

# Each sample in jobs-1/: its exit code, what it printed, and the state of each attempt.
FINISHED = {
    "failed": (1, "before\n", ["FAILED"]),
    "killed": (143, "ready\n", ["KILLED"]),
    "retried": (0, "first\nfirst\nn=1\n", ["FAILED", "SUCCEEDED"]),
    "warm": (0, "sum=10.0\n", ["SUCCEEDED"]),
    "kept": (0, "", ["SUCCEEDED"]),
}


@pytest.fixture
def user(tmp_path, monkeypatch):
    """The samples' /home/user, with every finished job in its state folder."""
    home = tmp_path / "user"
    monkeypatch.setenv("XDG_STATE_HOME", str(home / ".local/state"))
    for sample in (FORMATS / "jobs-1").iterdir():
        restore_job(sample, home, home / ".local/state")
    for name in ("x.csv", "people.csv"):
        write(home / "project" / name, "1,2\n")
    return home


def recorded(name, user):
    text = (FORMATS / "jobs-1" / name / "record.json").read_text()
    return json.loads(text.replace("/home/user", str(user)))


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_job_of_format_1_opens_whole(name, user):
    record, job = recorded(name, user), get_job(name)
    status = job.status()
    assert (job.returncode, job.stdout, [a["state"] for a in status["attempts"]]) == FINISHED[name]
    shown = record.keys() - {"work", "cluster", "secret_sources"}
    assert {key: status[key] for key in shown} == {key: record[key] for key in shown}
    assert json.loads(cli("status", name, "--json").stdout) == status


def test_finished_jobs_of_format_1_are_listed_newest_first(user):
    listed = cli_json("list")
    assert [job["name"] for job in listed] == list(reversed(FINISHED))
    for job in listed:
        record = recorded(job["name"], user)
        for key in ("id", "state", "returncode", "app_id", "created", "ended"):
            assert job[key] == record[key]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("failed", ["k=3"]),
        ("killed", []),
        ("retried", ["gate=file:{}/gate"]),
        ("warm", ["-stats", "X={}/x.csv", "Y={}/y.csv"]),
    ],
)
def test_a_finished_job_of_format_1_can_run_again(name, words, user):
    planned = cli_json("rerun", name, "--dry-run")
    wanted = {word.format(user / "project") for word in (f"{{}}/{name}.dml", *words)}
    assert wanted <= set(planned["runtime_args"])
    assert "-Xmx600m" in planned["argv"]


def test_a_job_of_format_1_gives_its_kept_outputs(user):
    outputs = get_job("kept").outputs
    assert outputs["G"].to_dict("list") == {"name": ["Ann", "Éva"], "n": [1, 2]}
    assert outputs["s"] == 2.5


def test_a_secret_of_format_1_is_read_from_the_environment_again(user, monkeypatch):
    monkeypatch.delenv("DB_PASSWORD", raising=False)
    refused = cli("rerun", "kept", "--dry-run")
    assert refused.returncode == 2 and "DB_PASSWORD" in refused.stderr
    planned = cli_json("rerun", "kept", "--dry-run", env={"DB_PASSWORD": "hunter3"})
    assert planned["env"]["REGION"] == "west" and "DB_PASSWORD" in planned["env"]
    assert "hunter3" not in str(planned)


@pytest.mark.parametrize("manager", ["yarn", "standalone"])
def test_a_job_that_a_launcher_of_format_1_still_supervises_is_left_to_it(manager, user):
    """tests/backends/clusters/test_upgrade.py collects these jobs once that launcher has died."""
    folder = restore_job(FORMATS / "in-flight-1" / manager, user, user / ".local/state")
    before = (folder / "record.json").read_text()
    record = json.loads(before)
    with (folder / "supervisor.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        status = cli_json("status", "gated")
        shown = record.keys() - {"work", "cluster", "secret_sources"}
        assert {key: status[key] for key in shown} == {key: record[key] for key in shown}
        assert [job["app_id"] for job in cli_json("list", "--state", "running")] == [
            record["app_id"]
        ]
        assert cli("logs", "gated").stdout == get_job("gated").stdout == "first\n"
        assert (folder / "record.json").read_text() == before


@pytest.mark.filterwarnings("error")
def test_a_script_study_of_format_1_opens_whole(workdir):
    """A warning would say that the study's setup no longer has the stored digest."""
    shutil.copytree(FORMATS / "script-study-1", "copy")
    result = tune("copy/study.yaml", iter=0)
    assert [(trial.params["k"], trial.value, trial.cause) for trial in result.trials] == [
        (1, 2, None),
        (2, 1, None),
        (3, 2, None),
        (4, None, "k cannot be 4"),
    ]
    stored = [json.loads(path.read_text()) for path in sorted(workdir.rglob("0*.json"))]
    assert [trial.job_id for trial in result.trials] == [each["job_id"] for each in stored]
    assert result.rerun.endswith("-nvargs k=2")


def test_a_record_of_format_1_opens_whole():
    text = (FORMATS / "record-1.json").read_text()
    record = json.loads(text)
    write(folders.jobs_folder() / record["id"] / "record.json", text)
    job = get_job("train")
    assert (job.state, job.returncode, job.options["nvargs"]) == (
        "SUCCEEDED",
        0,
        {"k": 3, "label": "007"},
    )
    status = job.status()
    assert set(record) - set(status) == {"work", "cluster", "secret_sources"}
    assert all(status[key] == record[key] for key in record.keys() & status.keys())


def test_job_and_profile_files_of_version_1_open(workdir):
    write(folders.config_file(), (FORMATS / "config-1.yaml").read_text())
    planned = plan(job=FORMATS / "job-1.yaml")
    assert planned.runtime_args[2:] == [
        "-exec",
        "singlenode",
        "-stats",
        "10",
        "-nvargs",
        "seed=3",
        "rows=50",
    ]
    assert {"-Xmx1536m", "-Dspark.locality.wait=0"} <= set(planned.argv)


def test_a_study_of_format_1_opens_whole(workdir):
    shutil.copytree(FORMATS / "study-1", "copy")
    result = tune("copy/study.yaml", iter=0)
    stored = [json.loads(path.read_text()) for path in sorted(workdir.rglob("0*.json"))]
    assert (len(stored), result.best.number) == (2, 3)
    for trial, record in zip(result.to_json()["trials"], stored, strict=True):
        assert {key: record[key] for key in record if key not in ("format", "target", "setup")} == {
            key: trial[key] for key in trial if key != "state"
        }


def test_kept_outputs_of_version_1_open():
    columns = {"name": ["Ann, B", "Éva"], "n": [1, 2], "ok": [True, False]}
    assert kept.load(FORMATS / "frame-1.jsonl").to_dict("list") == columns
    assert kept.load(FORMATS / "scalar-1.jsonl") == 2.5


def test_a_rules_file_of_version_1_opens():
    book = rulebook.load(FORMATS / "rules-1.yaml")
    skew = book.rules["data-skew"]
    assert (skew.problem, skew.thresholds["min_size_ratio"]) == ("Uneven data", 1.5)
    assert book.say("findings") == "Results"
