"""At a URI, nothing is lost to a failed or a killed job, and no dead row is read."""

import json
import os
import signal
from pathlib import Path

import pytest

from mlsubmit import (
    JobFailed,
    MlsubmitError,
    MlsubmitWarning,
    Session,
    UsageError,
    clean_jobs,
    fit,
    submit,
)
from mlsubmit.host import folders
from tests.backends.clusters.site import Gate
from tests.support import eventually, jvms_under, write
from tests.tables.logged import FOLDERS, PLAIN, ROWS

pytestmark = [pytest.mark.systemds, pytest.mark.integration]
SEVEN = 'X = matrix(7, 1, 1)\nwrite(X, $Y, format="csv")\nwhile (FALSE) {}\n'


def contents(store):
    return {name: store.get(name) for name in store.names()}


def test_files_that_are_not_the_table_are_refused(store, run):
    for names, source, message in FOLDERS.values():
        store.renew()
        for name in names:
            store.put(name, ROWS)
        with pytest.raises(UsageError, match=message):
            run("print(sum(read($X)))", inputs={"X": f"{store.uri}/{source}"})
    store.renew()
    for name in PLAIN:
        store.put(name, ROWS)
    script = "X = read($X)\nprint(sum(X))"
    assert run(script, inputs={"X": f"{store.uri}/t/data"}).stdout == "1.0\n"


def test_a_table_with_a_log_is_not_replaced(store, run):
    for name in ("t/_delta_log/0.json", "t/part-00000", "t/k=1/part-00000"):
        store.put(name, ROWS)
    before = contents(store)
    for target in (f"{store.uri}/{name}" for name in ("t", "t/k=1", "t/part-00000")):
        with pytest.raises(JobFailed, match="files of the Delta Lake table"):
            run(SEVEN, nvargs={"Y": target})
        with pytest.raises(MlsubmitError, match=r"(files of the|no library for) Delta Lake"):
            run(SEVEN, outputs={"Y": target}, overwrite=target.endswith("/t"))
    assert contents(store) == before


def test_a_target_without_a_suffix_is_replaced_only_after_success(store, run):
    old = {"y": b"1.0\n", "y.mtd": b"{}", "y_log": b"old"}
    for name, content in old.items():
        store.put(name, content)
    outputs = {"Y": f"{store.uri}/y"}
    script = SEVEN + 'write(X, $Y + "_log", format="csv")\nwhile (FALSE) {}\n'
    with pytest.raises(JobFailed, match="late"):
        run(f'{script}stop("late")', outputs=outputs)
    assert contents(store) == old
    run(script, outputs=outputs)
    assert store.names() == {"y", "y.mtd", "y_log", "y_log.mtd"}
    assert (store.get("y"), store.get("y_log")) == (b"7.0\n", b"7.0\n")
    assert json.loads(store.get("y.mtd"))["format"] == "csv"


def test_a_failed_fit_leaves_the_model(store, workdir):
    store.put("m.json", b"the old model")
    table = write("t.csv", "x,y\n1,1\n2,2\n3,3\n1e200,4\n")
    with pytest.raises(JobFailed, match=r"column x holds 1\.0E200"):
        fit("linreg", table, target="y", model=f"{store.uri}/m.json", **store.options)
    assert contents(store) == {"m.json": b"the old model"}


def killed_driver(store, tempdir):
    """Its draft of y.csv is whole. Returns the job."""
    gate = Gate(Path(f"gate-{os.urandom(4).hex()}").absolute())
    outputs = {"Y": f"{store.uri}/y.csv"}
    job = submit(dml=SEVEN + gate.dml, outputs=outputs, wait=False, **store.options)
    eventually(lambda: any(name.endswith("/written.mtd") for name in store.names()))
    eventually(lambda: any(name.endswith("/written") for name in store.names()))
    [driver] = jvms_under(tempdir)
    os.kill(driver, signal.SIGKILL)
    assert job.wait(check=False).state == "FAILED"
    return job


def test_the_draft_of_a_killed_driver_goes_with_the_next_job_or_with_clean(
    store, run, workdir, tempdir, monkeypatch
):
    # `clean` finds the store's keys where the job did not record them.
    profile = {"profiles": {"default": {"conf": store.options.get("conf", {})}}}
    write(folders.config_file(), json.dumps(profile))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    store.put("y.csv", b"old\n")
    store.put(".mlsubmit-a00000000000-1-Y/written", b"of a job that may be running elsewhere")
    before = contents(store)
    job = killed_driver(store, tempdir)
    eventually(lambda: job.id in clean_jobs(0))  # once its supervisor has let go of it
    assert contents(store) == before

    killed_driver(store, tempdir)
    run(SEVEN, outputs={"Y": f"{store.uri}/y.csv"})
    assert store.names() == {*before, "y.csv.mtd"}


def test_a_replacement_that_was_cut_short_is_undone(store, workdir):
    """As after a kill between the renames: the old pieces are in the draft, one new one is out."""
    with Session(**store.options) as session:
        job = session.submit(dml="stop('killed')", check=False)
        write(folders.jobs_folder() / job.id / "drafts.json", json.dumps([f"{store.uri}/"]))
        for target, state in {"y": "cut", "z": "ambiguous"}.items():
            draft = f".mlsubmit-{job.id}-1-{target}"
            journal = f"{store.uri}/{target}\n{store.uri}/{draft}/written\n\n.mtd\n."
            pieces = {"journal": journal, "old": "old", "old.mtd": "old sidecar", "written": "new"}
            for name, text in pieces.items():
                store.put(f"{draft}/{name}", text.encode())
            store.put(f"{target}.mtd" if state == "cut" else target, b"new")
        with pytest.warns(MlsubmitWarning, match=r"what was there before is in .*-1-z"):
            session.submit(dml=SEVEN, outputs={"Y": f"{store.uri}/other"})
    found = contents(store)
    assert (found["y"], found["y.mtd"], found["z"]) == (b"old", b"old sidecar", b"new")
    drafts = {name.partition("/")[0] for name in found if name.startswith(".mlsubmit")}
    assert drafts == {f".mlsubmit-{job.id}-1-z"}


def test_keys_are_refused_for_files_that_the_runtime_writes(store, run):
    store.put("x.csv", b"id,x\na,1\n")
    job = {"inputs": {"X": f"{store.uri}/x.csv"}, "columns": {"X": "x"}, "keep": {"Y": "X.id"}}
    with pytest.raises(UsageError, match="the runtime itself writes"):
        run("X = read($X)\nwrite(X, $Y)", outputs={"Y": f"{store.uri}/y"}, **job)
    assert store.names() == {"x.csv"}
