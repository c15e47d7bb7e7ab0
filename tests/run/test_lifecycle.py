"""Records of real jobs: detaching, following, retrying and running again."""

import hashlib
import os
import signal
import stat
import zipfile
from pathlib import Path

import pytest

from mlsubmit import MlsubmitWarning, Session, State, UsageError, get_job, list_jobs, submit
from mlsubmit.host import folders
from tests.support import (
    FOREVER,
    cli,
    cli_json,
    eventually,
    jvms_under,
    processes_naming,
    start,
    write,
)

pytestmark = [pytest.mark.jvm, pytest.mark.usefixtures("workdir", "tempdir")]


def test_a_detached_job_is_followed_and_waited_for():
    script = write("s.dml", 'print("hello")\nif ($k > 0) stop("k is " + $k)')
    write(
        "job.yaml",
        "script: s.dml\nname: nightly\nnvargs: {k: 2}\nlinks:\n  board: http://x/${job.id}\n",
    )
    job_id = cli("--job", "job.yaml", "--detach").stdout.strip()
    followed = cli("logs", "-f", job_id[:6])
    assert (followed.stdout, "k is 2" in followed.stderr) == ("hello\n", True)
    waited = cli("wait", "nightly")
    assert (waited.returncode, waited.stderr.splitlines()[0]) == (1, "mlsubmit: error: k is 2")

    record = cli_json("status", "last")
    assert record["id"] == job_id
    assert record["links"] == {"board": f"http://x/{job_id}"}
    assert record["script"]["sha256"] == hashlib.sha256(script.read_bytes()).hexdigest()
    assert record["options"]["nvargs"] == {"k": 2}
    assert set(record["versions"]) == {"mlsubmit", "spark", "runtime", "java"}
    assert [(each["state"], each["reason"]) for each in record["attempts"]] == [
        ("FAILED", "k is 2")
    ]
    assert record["created"] <= record["attempts"][0]["started"] < record["ended"]
    assert f"http://x/{job_id}" in cli("status", job_id).stdout

    folder = folders.jobs_folder() / job_id
    assert (folder / "script.dml").read_bytes() == script.read_bytes()
    for path in (folder.parent, folder, *folder.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_detached_job_outlives_its_terminal_and_is_lost_with_its_supervisor(tempdir):
    write("s.dml", FOREVER)
    with start("-f", "s.dml", "--detach", start_new_session=True) as launcher:
        job = get_job(launcher.stdout.readline().strip())
        os.killpg(launcher.pid, signal.SIGHUP)
    assert next(job.logs(follow=True)) == "ready\n"
    assert job.state == State.RUNNING
    assert cli("wait", job.id, "--timeout", "0.1s").returncode == 124
    with pytest.raises(UsageError, match="is RUNNING"):
        job.clean()
    (jvm,) = jvms_under(tempdir)
    supervisor = int(Path(f"/proc/{jvm}/stat").read_text().rpartition(")")[2].split()[1])
    os.kill(supervisor, signal.SIGKILL)
    assert job.wait(check=False).state == State.LOST
    assert job.kill().state == State.LOST
    eventually(lambda: not processes_naming(tempdir))


def test_a_killed_jvm_is_retried_and_the_jobs_folder_lasts(tempdir):
    write(
        "s.dml",
        'print("ready")\nM = matrix(1, 1, 1)\nwrite(M, $dir + "/seen", format="csv")\n'
        'while (sum(read("go.csv", format="csv", rows=1, cols=1)) == 0) { M = M + 1 }\n'
        'print("done")',
    )
    write("go.csv", "0\n")
    write("job.yaml", "script: s.dml\nretries: 2\nretry_delay: 0.1s\nnvargs:\n  dir: ${job.dir}\n")
    job = submit(job="job.yaml", wait=False)
    eventually((job.dir / "seen.mtd").exists)
    (jvm,) = jvms_under(tempdir)
    os.kill(jvm, signal.SIGSTOP)
    marker = write(job.dir / "checkpoint", "kept")
    write("go.csv", "1\n")
    os.kill(jvm, signal.SIGKILL)
    assert job.wait().stdout == "ready\nready\ndone\n"
    assert [(each["returncode"], each["reason"]) for each in job.attempts] == [
        (137, "the JVM was killed by SIGKILL"),
        (0, None),
    ]
    assert (marker.read_text(), list(tempdir.iterdir())) == ("kept", [])


def test_a_scripts_own_error_is_never_retried():
    job = submit(
        write("s.dml", 'stop("ExecutorLostFailure OutOfMemoryError")'), retries=3, check=False
    )
    assert (job.cause, len(job.attempts)) == ("ExecutorLostFailure OutOfMemoryError", 1)


def test_rerun_takes_overrides_and_reads_secrets_again(workdir, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "first-value")
    write("s.dml", 'print($a + " " + $b + " " + $pw + " " + $id)')
    write(
        "job.yaml",
        'script: s.dml\nnvargs:\n  a: "1"\n  b: 2\n  pw: ${env:DB_PASSWORD}\n  id: ${job.id}\n',
    )
    first = submit(job="job.yaml", warm=True)
    assert first.stdout == f"1 2 first-value {first.id}\n"
    assert "first-value" not in str(first.status()) + get_job(first.id).stdout

    write("s.dml", 'print($a + 1 + " " + $b + " " + $pw + " " + $id)')
    again = cli("rerun", "last", "-nvargs", "b=3", cwd="/", env={"DB_PASSWORD": "second"})
    assert again.stdout == f"11 3 second {get_job('last').id}\n"
    assert f"{workdir}/s.dml has changed" in again.stderr
    monkeypatch.delenv("DB_PASSWORD")
    with pytest.raises(UsageError, match="pw is secret and was not recorded"):
        first.rerun()
    assert len(list_jobs(name="s", state="succeeded")) == 2


def test_an_unwritable_home_does_not_stop_a_job(workdir, monkeypatch, tempdir):
    monkeypatch.setenv("MLSUBMIT_HOME", str(write(workdir / "file", "") / "home"))
    with pytest.warns(MlsubmitWarning, match="leaves no record"):
        job = submit(write("s.dml", "print(1)\nM = seq(1, 2)\nwrite(M, $M)"), outputs=["M"])
    assert (job.stdout, job.outputs["M"].tolist()) == ("1\n", [[1], [2]])
    assert list(tempdir.iterdir()) == []
    assert cli("-f", "s.dml", "--out", "M", "--detach").returncode == 3


def test_a_rebuilt_jar_gets_a_new_warm_jvm_whatever_the_garbage_collector(tempdir, monkeypatch):
    """--jars goes through spark-submit, whose own JVM must not get a second collector from us."""
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:+UseG1GC -XX:TieredStopAtLevel=1")
    script, jvms = write("s.dml", "print(1)"), []
    for content in ("one", None, "two"):
        if content:
            with zipfile.ZipFile("udf.jar", "w") as jar:
                jar.writestr("version", content)
        assert submit(script, jars=["udf.jar"], warm=True).stdout == "1\n"
        jvms.append(set(jvms_under(tempdir)))
    assert jvms[0] == jvms[1] < jvms[2]


def test_a_write_to_a_path_that_is_worked_out_cannot_destroy_an_input():
    source = write("io.csv", "1,2\n")
    script = 'X = read($X)\nZ = X * 2\nwrite(Z, {} + ifelse(sum(X) > 0, "", "x"), format="csv")'
    with Session(inputs={"X": source}) as session:
        for path, mode in (("$X", "hybrid"), ('"io.csv"', "spark")):
            job = session.submit(write("s.dml", script.format(path)), exec=mode, check=False)
            assert (job.returncode, source.read_text()) == (1, "1,2\n")
            assert "write()" in job.cause
