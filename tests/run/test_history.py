"""What a record keeps of a job's inputs and metrics, and the commands that use it."""

import os
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlsubmit import MlsubmitWarning, diff, submit
from mlsubmit.dml.metrics import printed_metrics
from mlsubmit.run import provenance
from mlsubmit.tuning.study import Target
from tests.support import cli, cli_json, write

pytestmark = pytest.mark.usefixtures("workdir", "standin")
SCRIPT = 'X = read($X)\nprint("rows=2")\nprint($line)\n'


def train(line="rmse=0.5", source="x.csv", **options):
    script = write("train.dml", options.pop("text", SCRIPT))
    return submit(script, inputs={"X": source}, nvargs={"line": line}, **options)


def test_the_record_has_each_input_and_the_metrics(workdir):
    os.utime(write("x.csv", "a,b,c\n1,2,3\n4,5,6\n"), (0, 86400))
    job = train(drop={"X": "c"})
    info = job.status()["inputs"]["X"]
    assert info.pop("fingerprint").startswith("content:")
    modified = "1970-01-02T00:00:00.000000Z"
    assert info == {
        "place": f"{workdir}/x.csv",
        "bytes": 18,
        "modified": modified,
        "rows": 2,
        "columns": 2,
    }
    assert job.metrics == cli_json("status", "last")["metrics"] == {"rows": 2, "rmse": 0.5}
    shown = " ".join(cli("status", "last").stdout.split())
    assert f"input X {workdir}/x.csv, 2 x 2, 18 bytes" in shown and "metric rmse 0.5" in shown


def test_list_shows_and_sorts_by_a_metric():
    write("x.csv", "1\n")
    ids = [train(line).id for line in ("rmse=0.5", "nothing", "rmse=-2", "rmse=1e3")]
    for more, order in (([], [2, 0, 3, 1]), (["--reverse"], [3, 0, 2, 1])):
        assert [job["id"] for job in cli_json("list", "--sort", "rmse", *more)] == [
            ids[n] for n in order
        ]
    head, best = cli("list", "--sort", "rmse", "--metric", "rows", "-n", "1").stdout.splitlines()
    assert (head.split()[-2:], best.split()[-2:]) == (["rmse", "rows"], ["-2", "2"])
    assert "did you mean rmse?" in cli("list", "--sort", "rsme").stderr


def test_diff_has_what_differs_and_nothing_else():
    write("x.csv", "1\n")
    first = train()
    write("x.csv", "1\n2\n")
    second = train("rmse=0.25", text=f"{SCRIPT}# more\n", timeout=60)
    found = diff(first, second.id)
    assert found["values"] == {"line": ["rmse=0.5", "rmse=0.25"]}
    assert (found["options"], found["metrics"]) == ({"timeout": [None, 60]}, {"rmse": [0.5, 0.25]})
    assert (found["inputs"]["X.rows"], "X.place" in found["inputs"]) == ([1, 2], False)
    assert (found["script"][-1], found["versions"], found["outcome"]) == ("+# more", {}, {})
    assert "metrics rmse 0.5 0.25" in " ".join(cli("diff", first.id, "last").stdout.split())


@pytest.mark.parametrize("source", ["x.csv", "parts", "parts/*.csv"])
def test_rerun_warns_of_a_changed_input_and_only_of_that(source):
    files = write("x.csv", "1\n"), write("parts/a.csv", "1\n")
    job = train(source=source)
    os.utime(files[0], (0, 0))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        job.rerun()
        job.rerun(inputs={"X": write("other.csv", "7\n")})
    write(files[0], "2\n")
    write("parts/b.csv", "2\n")
    with pytest.warns(MlsubmitWarning, match=rf"input X \(.*\) has changed since job {job.id}"):
        job.rerun()


def test_a_change_between_the_samples_of_a_large_file_is_not_passed_over(workdir):
    path = write(workdir / "x.csv", "1\n" * 2_000_000)
    before = provenance.describe(str(path), str(path))
    with path.open("r+b") as file:
        file.seek(30_000)
        file.write(b"2")
    os.utime(path, (0, 0))
    now = provenance.describe(str(path), str(path))
    assert now.fingerprint == before.fingerprint
    assert "was written to since job j" in provenance.change(before, now, "j")


def test_the_last_line_of_a_name_counts_and_only_a_finite_number():
    printed = (
        "loss=3\n \x1b[1mloss\x1b[0m = 2.5\r\nFinal r2: 1e-1\nk,4\nbad=1\nbad=NaN\n1,2\nat 3:x\n"
    )
    assert printed_metrics(printed) == {"loss": 2.5, "Final r2": 0.1, "k": 4}


@given(st.lists(st.text("ab =:,1.e-\t", max_size=8), max_size=5))
def test_a_study_reads_each_metric_as_the_record_does(lines):
    for name, value in printed_metrics("\n".join(lines)).items():
        assert Target(name).read(lines) == value
