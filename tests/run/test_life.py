"""A job's whole life with the stand-in driver: what can go wrong around a script that works."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import mlsubmit
from mlsubmit import JobFailed, MlsubmitWarning, Session, UsageError, get_job, list_jobs, submit
from mlsubmit.api.submission import Submission, keywords
from mlsubmit.backends.choose import backend_for
from mlsubmit.host import streams
from mlsubmit.host.files import Draft
from mlsubmit.planning.launch import Bindings
from mlsubmit.planning.planner import build_plan, new_id
from mlsubmit.tables import export
from tests.backends.clusters.site import Gate
from tests.support import COMMAND, cli, cli_json, eventually, processes_naming, start, write

pytestmark = pytest.mark.usefixtures("workdir", "tempdir", "standin")

TWO = "Y = as.matrix(7)\nwrite(Y, $A)\nwrite(Y, $B)\n"
COPY = "X = read($X)\nwrite(X, $Y)\n"


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


def running_job():
    return eventually(lambda: next(iter(list_jobs(state="running")), None))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_result_that_cannot_be_delivered_is_kept(workdir, gate):
    (workdir / "out").mkdir()
    script = write("s.dml", gate.dml + TWO)
    with start("-f", script, "--out", "A=a.csv", "B=out/b.csv") as launcher:
        job = running_job()
        (workdir / "out").rmdir()
        gate.open()
        assert launcher.wait() == 1
        assert (
            f"the result is kept in {job.log_path.parent}/outputs/A.npy" in launcher.stderr.read()
        )
    assert {name: kept.tolist() for name, kept in job.outputs.items()} == {"A": [[7]], "B": [[7]]}
    assert names(workdir) == ["s.dml"]


def test_a_result_that_cannot_be_converted_is_kept_as_it_was_written(workdir, monkeypatch):
    def refuse(*_):
        raise ValueError("an unknown encoding")

    monkeypatch.setattr(export, "convert", refuse)
    monkeypatch.setattr("mlsubmit.tables.kept.Result", refuse)
    job = submit(write("s.dml", TWO), outputs={"A": "a.csv", "B": "b.csv"}, check=False)
    assert (job.returncode, (job.log_path.parent / "outputs/B").read_text()) == (1, "7\n")
    assert "outputs/B" in job.status()["hint"]


def test_a_failed_stream_replaces_no_file(workdir):
    old = write("a.csv", "old")
    done = cli("-f", write("s.dml", TWO), "--out", "A=a.csv", "B=/dev/full")
    assert (done.returncode, old.read_text()) == (1, "old")
    assert "cannot write /dev/full: No space left" in done.stderr
    assert names(workdir) == ["a.csv", "s.dml"]


@pytest.mark.slow
def test_a_reader_that_leaves_during_delivery_replaces_no_file(workdir):
    old, _ = write("a.csv", "old"), write("x.csv", "1,2\n" * 300_000)
    script = write("s.dml", COPY + "write(X, $A)")
    with start("-f", script, "--in", "X=x.csv", "--out", "A=a.csv", "Y=-") as launcher:
        assert launcher.stdout.readline() == "1,2\n"
        launcher.stdout.close()
        assert (launcher.wait(), old.read_text()) == (141, "old")


def test_a_file_that_cannot_be_replaced_puts_the_others_back(workdir, monkeypatch):
    old, commit = write("a.csv", "old"), Draft.commit

    def refuse_the_last(draft):
        if draft.target.name == "c.csv":
            raise PermissionError(1, "Operation not permitted")
        commit(draft)

    monkeypatch.setattr(Draft, "commit", refuse_the_last)
    wanted = {"A": "a.csv", "B": "b.csv", "C": "c.csv"}
    with pytest.raises(JobFailed, match=r"c\.csv: Operation not permitted"):
        submit(write("s.dml", TWO + "write(Y, $C)"), outputs=wanted)
    assert (old.read_text(), names(workdir)) == ("old", ["a.csv", "s.dml"])


def test_links_modes_and_pipes_stay_and_stale_companions_go(workdir):
    real, link, pipe = workdir / "real.csv", workdir / "link.csv", workdir / "pipe"
    for name in ("real.csv", "real.csv.mtd", ".real.csv.crc"):
        write(name, "old")
    real.chmod(0o640)
    link.symlink_to(real)
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(pipe.read_text)
        submit(write("s.dml", TWO), outputs={"A": link, "B": pipe})
    assert (link.is_symlink(), pipe.is_fifo(), heard.result()) == (True, True, "7\n")
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("7\n", 0o640)
    assert names(workdir) == ["link.csv", "pipe", "real.csv", "s.dml"]


def test_kill_9_during_delivery_leaves_nothing(workdir, tempdir):
    os.mkfifo("pipe")
    with start("-f", write("s.dml", TWO), "--out", "A=a.csv", "B=pipe") as launcher:
        eventually(lambda: list(workdir.glob(".mlsubmit-*")))
        launcher.kill()
    eventually(lambda: (names(workdir), names(tempdir)) == (["pipe", "s.dml"], []))
    assert get_job("last").state == "LOST"


@pytest.mark.parametrize("has_sidecar", [False, True])
def test_a_detached_job_reads_its_input_as_it_was_submitted(workdir, gate, has_sidecar):
    write("x.csv", "1 1 5\n" if has_sidecar else "5\n")
    if has_sidecar:
        write("x.csv.mtd", '{"data_type": "matrix", "format": "text", "rows": 1, "cols": 1}')
    script = write("s.dml", gate.dml + COPY)
    job = submit(script, inputs={"X": "x.csv"}, outputs=["Y"], wait=False)
    write("x.csv", "1 1 6\n" if has_sidecar else "6\n")
    gate.open()
    assert job.wait().outputs["Y"].tolist() == [[5]]


def test_without_room_for_a_copy_a_changed_input_fails_the_job(gate, monkeypatch):
    write("x", "1 1 5\n")
    write("x.mtd", '{"data_type": "matrix", "format": "text", "rows": 1, "cols": 1}')
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10))
    with pytest.warns(MlsubmitWarning, match="no room for a copy of input X"):
        job = submit(write("s.dml", gate.dml + COPY), inputs={"X": "x"}, outputs=["Y"], wait=False)
    write("x", "1 1 66\n")
    gate.open()
    assert (job.wait(check=False).returncode, job.outputs) == (1, {})
    assert job.cause.endswith("x changed while the job was reading it")


def test_an_input_that_changes_while_it_is_staged_is_refused():
    write("x.csv", "1,\n2,3\n")
    with pytest.warns(MlsubmitWarning), pytest.MonkeyPatch.context() as patch:
        warn = streams.warn_caller
        patch.setattr(
            "mlsubmit.host.streams.warn_caller", lambda text: (write("x.csv", "1\n"), warn(text))
        )
        with pytest.raises(UsageError, match="changed while it was being read"):
            submit(write("s.dml", COPY), inputs={"X": "x.csv"}, outputs=["Y"])


def test_stdin_and_named_pipes_are_inputs(workdir):
    script = write("s.dml", COPY)
    assert (
        cli("-f", script, "--in", "X=-", "--out", "Y=-", input="a;b\n1,5;2\n").stdout == "1.5,2\n"
    )
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(Path("pipe").write_text, "3,4\n")
        assert submit(script, inputs={"X": "pipe"}, outputs={"Y": "-"}).stdout == "3,4\n"


@pytest.mark.parametrize("ends", [("X=pipe", "Y=y.csv"), ("X=-", "Y=y.csv"), ("X=x.csv", "Y=pipe")])
@pytest.mark.slow
def test_the_timeout_ends_a_wait_for_a_pipe(ends):
    os.mkfifo("pipe")
    write("x.csv", "1\n")
    words = ["-f", write("s.dml", COPY), "--in", ends[0], "--out", ends[1], "--timeout", "1"]
    with start(*words, stdin=subprocess.PIPE) as launcher:
        assert launcher.wait() == 124
    assert get_job("last").state == "TIMED_OUT"


@pytest.mark.parametrize("more", [[], ["--detach"]])
def test_a_job_can_be_listed_and_killed_while_it_is_staged(tempdir, more):
    os.mkfifo("pipe")
    with start("-f", write("s.dml", COPY), "--in", "X=pipe", "--out", "Y=y.csv", *more) as launcher:
        [job] = eventually(list_jobs)
        assert (job.state, job.kill().state, launcher.wait()) == ("QUEUED", "KILLED", 143)
    assert names(tempdir) == []


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("warm", [False, True])
def test_a_forked_child_does_not_hold_up_a_job(gate, warm):
    with ThreadPoolExecutor() as threads:
        job = threads.submit(submit, write("s.dml", gate.dml + 'print("a")'), warm=warm, timeout=60)
        running_job()
        with multiprocessing.get_context("fork").Pool(1):
            gate.open()
            assert job.result().stdout == "a\n"
            assert not [jvm for jvm in mlsubmit.list_warm_jvms() if jvm["state"] == "busy"]


@pytest.mark.slow
def test_no_driver_outlives_its_owner_through_a_forked_child(gate, tempdir):
    code = (
        "import os, sys, threading, mlsubmit\n"
        "threading.Thread(target=mlsubmit.submit, args=['s.dml']).start()\n"
        "input()\n"
        "if os.fork() == 0: os.read(0, 1); os._exit(0)\n"
        "os.kill(os.getpid(), 9)"
    )
    write("s.dml", 'print("a")\n' + gate.dml)
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as owner:
        job = running_job()
        eventually(lambda: job.stdout)
        os.write(owner.stdin.fileno(), b"\n")
        eventually(lambda: not processes_naming(tempdir))
        assert job.wait(check=False).state == "LOST"


@pytest.mark.slow
def test_a_name_means_the_newest_job_whatever_became_of_it():
    script = write("s.dml", COPY)
    write("x.csv", "1\n")
    job = {"name": "train", "inputs": {"X": "x.csv"}, "outputs": ["Y"]}
    submit(script, **job)
    with pytest.raises(UsageError):
        submit(script, **{**job, "inputs": {"X": write("bad.csv", "1,2\n3\n4,5\n")}})
    assert cli("wait", "train").returncode == 2

    other = submit(script, **{**job, "name": "score"})
    submit(script, **job).log_path.with_name("record.json").write_text("{")
    for reference in ("train", "last"):
        waited = cli("wait", reference)
        assert (waited.returncode, "cannot be read" in waited.stderr) == (1, True)
    assert get_job("score").id == other.id


def test_a_rebuilt_file_gets_a_new_warm_jvm(workdir):
    """The stand-in has no spark-submit, so the key is asked for."""

    def key(**more):
        plan = build_plan([keywords({"script": "demo", "warm": True, **more})], workdir, new_id())
        return backend_for(plan.spec).key(plan, Bindings(plan.tag(1)))

    for option in ("jars", "files", "archives"):
        file = write(f"a b/{option}.jar", "one")
        first, before = key(**{option: [file]}), file.stat()
        assert first == key(**{option: [file]}, name="other", nvargs={"rows": 9}, timeout=5)
        write(file, "two")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert first != key(**{option: [file]})


def test_a_warm_job_runs_at_once_while_every_jvm_is_busy(tmp_path, tempdir, monkeypatch, gate):
    monkeypatch.setattr("mlsubmit.backends.pool.SHARED_SLOTS", 1)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(submit, write("slow.dml", 'print("a")\n' + gate.dml), warm=True)
        eventually(lambda: running_job().stdout)
        assert submit(write("s.dml", 'print("b")'), warm=True).stdout == "b\n"
        assert len(processes_naming(f"-Djava.io.tmpdir={tempdir}")) == 1
        gate.open()
        assert first.result().state == "SUCCEEDED"
    assert [jvm["jobs"] for jvm in mlsubmit.list_warm_jvms()] == [1]
    assert len(mlsubmit.stop_warm_jvms()) == 1
    assert names(tempdir) == []


def test_a_driver_that_is_killed_is_retried_in_a_session_too():
    with Session() as session, pytest.warns(MlsubmitWarning, match="killed by SIGKILL"):
        job = session.submit(write("s.dml", "halt(9)"), retries=1, retry_delay=0, check=False)
        assert session.submit(write("s.dml", 'print("a")')).stdout == "a\n"
    assert [each["returncode"] for each in job.attempts] == [137, 137]


def test_rerun_keeps_each_value_and_type():
    values = {"a": float("inf"), "b": float("nan"), "c": "Infinity", "max_tokens": 1000}
    script = write("s.dml", "\n".join(f"print(${name})" for name in (*values, 1)))
    job = submit(script, nvargs=values, args=[float("-inf")])
    typed = [Submission.again(each, keywords({})) for each in (job, job.rerun())]
    for arguments in (each._plan.arguments for each in typed):
        assert {name: tuple(value) for name, value in arguments.items()} == {
            "1": ("double", "-Infinity"),
            "a": ("double", "Infinity"),
            "b": ("double", "NaN"),
            "c": ("string", "Infinity"),
            "max_tokens": ("int", "1000"),
        }


def test_debug_and_advise_say_the_same_in_python_as_on_the_command_line(capfd):
    script = write("s.dml", 'stop("no good")')
    submit(script, debug=True, advise=True, check=False)
    for said in (capfd.readouterr().err, cli("-f", script, "-debug", "--advise").stderr):
        assert "\tat Program.execute" in said
        assert "FAILED" in said


@pytest.mark.parametrize(
    ("script", "words", "said"),
    [
        ("X = read($X)\nwrite(X, $X)", ["--in", "X=io.csv"], "which --in binds to an input"),
        (COPY, ["--in", "X=io.csv", "-nvargs", "Y=io.csv", "-exec", "spark"], "delete the input"),
        (COPY, ["--in", "X=io.csv", "--out", "Y=./s.dml"], "which the job needs"),
        (f'source("f.dml") as f\n{COPY}', ["--in", "X=io.csv", "--out", "Y=f.dml"], "job needs"),
    ],
)
def test_a_job_may_not_write_over_what_it_is_made_of(script, words, said):
    files = {
        write(name, text): text
        for name, text in (("s.dml", script), ("io.csv", "1\n"), ("f.dml", ""))
    }
    done = cli("-f", "s.dml", *words)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr
    assert {path: path.read_text() for path in files} == files


def test_an_output_to_a_closed_stdout_is_refused():
    words = [*COMMAND, "-f", write("s.dml", TWO), "--out", "A=a.csv", "B=-"]
    done = subprocess.run(words, preexec_fn=lambda: os.close(1), stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.splitlines()[0]) == (
        2,
        "mlsubmit: error: output B cannot go to stdout: it is closed",
    )


def test_a_detached_supervisors_traceback_lands_in_the_jobs_folder(workdir, monkeypatch):
    write("site/sitecustomize.py", "import mlsubmit.run.classify as c\nc.classify = None")
    monkeypatch.syspath_prepend(workdir / "site")
    job = submit(write("s.dml", 'print("a")'), wait=False).wait(check=False)
    trace = job.log_path.with_name("supervisor.log")
    assert (job.state, job.status()["hint"]) == ("FAILED", f"its traceback is in {trace}")
    eventually(lambda: "TypeError: 'NoneType' object is not callable" in trace.read_text())


def test_text_that_is_not_ascii_needs_no_utf8_locale():
    write("job.yaml", "script: s.dml\nenv: {A: é}\nnvargs: {a: é}\n")
    write("s.dml", "print($a)")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert cli("--job", "job.yaml", env=ascii_only, encoding="utf-8").stdout == "é\n"


@pytest.mark.slow
def test_python_can_do_what_each_command_does():
    submit(write("s.dml", "print($k)"), nvargs={"k": 1}, warm=True)
    assert mlsubmit.list_params("s.dml") == cli_json("params", "s.dml")
    assert mlsubmit.list_scripts() == cli_json("scripts")
    assert mlsubmit.list_gpus() == cli_json("gpus")
    assert mlsubmit.job_schema() == json.loads(cli("config", "--schema").stdout)
    assert mlsubmit.effective_options(retries=2)["retries"] == {"value": 2, "origin": "retries"}
    assert mlsubmit.advise("last").to_json() == cli_json("advise", "last")
    assert [jvm["pid"] for jvm in cli_json("warm", "status")] == mlsubmit.stop_warm_jvms()
    assert (mlsubmit.clean_jobs(), len(mlsubmit.clean_jobs(0)), list_jobs()) == ([], 1, [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_delivery_replaces_nothing(workdir, number):
    os.mkfifo("pipe")
    with start("-f", write("s.dml", TWO), "--out", "A=a.csv", "B=pipe") as launcher:
        eventually(lambda: list(workdir.glob(".mlsubmit-*")))
        launcher.send_signal(number)
        assert launcher.wait() == 128 + number
    assert (names(workdir), get_job("last").state) == (["pipe", "s.dml"], "KILLED")
