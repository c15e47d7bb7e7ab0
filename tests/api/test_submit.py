"""The Python interface."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mlsubmit import JobFailed, MlsubmitWarning, Session, State, UsageError, get_job, submit
from tests.support import FOREVER, eventually, jvms_under, write

pytestmark = [pytest.mark.jvm, pytest.mark.usefixtures("workdir")]


def test_threads_get_their_own_output_and_the_process_is_untouched(route, capfd):
    script = write("s.dml", "for (i in 1:500) print($who)")
    before = dict(os.environ), Path.cwd()
    with ThreadPoolExecutor(3) as pool:
        jobs = list(pool.map(lambda who: submit(script, nvargs={"who": who}, **route), "abc"))
    assert [job.stdout for job in jobs] == [f"{who}\n" * 500 for who in "abc"]
    assert (dict(os.environ), Path.cwd()) == before
    assert capfd.readouterr() == ("", "")


def test_a_failure_raises_with_the_job_and_the_cause():
    script = write("s.dml", 'print("so far")\nif ($k > 0) stop("no good")')
    with (
        pytest.warns(MlsubmitWarning, match=r"\$extra") as caught,
        pytest.raises(JobFailed) as failed,
    ):
        submit(script, nvargs={"k": 1, "extra": 2})
    assert caught[0].filename == __file__
    job = failed.value.job
    assert (failed.value.cause, job.state, job.returncode) == ("no good", State.FAILED, 1)
    assert job.stdout == get_job(job.id).stdout == "so far\n"
    assert pickle.loads(pickle.dumps(failed.value)).job.id == job.id
    with pytest.warns(MlsubmitWarning):
        assert job.rerun(nvargs={"k": 0}).state == "SUCCEEDED"


def test_a_session_keeps_one_jvm_and_leaks_nothing_between_jobs(tempdir, runtime, capfd):
    script = write(
        "s.dml", 'source("f.dml") as f\nX = read("x.csv", format="csv")\nr = f::f(X)\nprint(r)'
    )
    body = "f = function(matrix[double] X) return (double r) {{ r = sum(t(X) %*% X) + {} }}"
    reuse = {} if runtime.is_systemml else {"lineage": "reuse_full"}
    with Session(**reuse) as session:
        results, jvms = [], set()
        for value, offset in ((1, 0), (2, 0), (2, 5)):
            write("x.csv", f"{value},0\n0,0\n")
            write("f.dml", body.format(offset))
            results.append(session.submit(script, explain=value == 1).stdout)
            assert session.submit(write("bad.dml", 'stop("x")'), check=False).returncode == 1
            jvms.update(jvms_under(tempdir))
        assert results == ["1.0\n", "4.0\n", "9.0\n"]
        assert len(jvms) == 1
    assert capfd.readouterr().err.count("EXPLAIN") == 1
    assert (jvms_under(tempdir), list(tempdir.iterdir())) == ([], [])
    with pytest.raises(UsageError, match="closed"):
        session.submit(script)


def test_a_session_keeps_its_spark_context_and_follows_the_working_directory(workdir, monkeypatch):
    script = write(workdir / "s.dml", 'X = read("x.csv", format="csv")\nprint(sum(X))')
    write("x.csv", "1,2\n")
    write("other/x.csv", "10,20\n")
    with Session(exec="spark") as session:
        first, second = session.submit(script), session.submit(script)
        monkeypatch.chdir("other")
        third = session.submit(script)
    assert [job.stdout for job in (first, second, third)] == ["3.0\n", "3.0\n", "30.0\n"]
    assert first.app_id == second.app_id != third.app_id


def test_closing_a_session_from_another_thread_kills_its_job(tempdir):
    session = Session()
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(session.submit, write("s.dml", FOREVER), check=False)
        eventually(lambda: jvms_under(tempdir))
        session.close()
        assert job.result().state == State.KILLED
    assert jvms_under(tempdir) == []


def test_a_session_does_not_outlive_a_killed_interpreter(tempdir):
    write("s.dml", "print(1)")
    code = "import mlsubmit; s = mlsubmit.Session(); s.submit('s.dml'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=-1, stdout=-1) as python:
        python.stdout.readline()
        assert len(jvms_under(tempdir)) == 1
        python.kill()
        eventually(lambda: not jvms_under(tempdir) and not list(tempdir.iterdir()))


def test_what_the_runtime_only_logs_is_reported():
    loop = "R = matrix(0, 4, 1)\nparfor (i in 1:4, par=2, opt=NONE) R[i, 1] = R[i, 1] + X[i, 1]"
    with Session() as session:
        script = write("s.dml", f"X = seq(1, 3)\n{loop}\nprint(sum(R))")
        assert "Invalid values for matrix indexing" in session.submit(script, check=False).cause
        script = 'setwd("scripts/nn")\nsource("layers/relu.dml") as r\nY = r::forward(seq(-1, 2))'
        assert session.submit(write("s.dml", f"{script}\nprint(sum(Y))")).stdout == "3.0\n"
