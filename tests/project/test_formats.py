"""What users stored with an earlier release opens, whole. A sample here is never edited."""

import json
import shutil

from mlsubmit import get_job, plan, tune
from mlsubmit.advice import rulebook
from mlsubmit.data import kept
from mlsubmit.host import folders
from tests.support import FORMATS, write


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
