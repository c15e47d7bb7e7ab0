"""A terminal, a folder, a disk or a cache fails under a job: a clear message, or no harm."""

import os
import pty
import re
import shutil
import signal
import subprocess
import time

import pytest

from mlsubmit import Session, submit
from mlsubmit.backends.pool import Pool
from mlsubmit.host import artifacts, folders
from tests.support import COMMAND, FOREVER, cli, cli_json, eventually, jvms_under, start, write

pytestmark = pytest.mark.usefixtures("workdir")
jvm = pytest.mark.jvm


@jvm
@pytest.mark.parametrize(("is_controlling", "code"), [(True, 129), (False, 141)])
def test_a_closed_terminal_ends_the_job(tempdir, is_controlling, code):
    """Only a session's controlling terminal sends SIGHUP; any other just stops working."""
    write("s.dml", FOREVER)
    window, terminal = pty.openpty()
    session = ["setsid", *["--ctty"] * is_controlling]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen([*session, *COMMAND, "-f", "s.dml"], **streams) as launcher:
        try:
            os.close(terminal)
            shown = b""
            while b"ready" not in shown:
                shown += os.read(window, 1000)
            os.close(window)
            assert launcher.wait(60) == code
        finally:
            launcher.kill()
    record = cli_json("status", "last")
    assert (record["state"], record["returncode"]) == ("KILLED", code)
    assert (jvms_under(tempdir), list(tempdir.iterdir())) == ([], [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["-f", "demo"], 3),
        (["params", "demo"], 3),
        (["tune", "study.yaml"], 3),
        (["list"], 0),
        (["doctor"], 3),
    ],
)
def test_a_working_directory_that_is_gone(workdir, words, code):
    workdir.rmdir()
    done = cli(*words)
    assert done.returncode == code, done.stderr
    assert ("the working directory no longer exists" in done.stderr) == bool(code)


@jvm
def test_a_working_directory_that_goes_during_the_job(workdir, tempdir, tmp_path):
    gate = write(tmp_path / "gate.csv", "0\n")
    loop = f'while (sum(read("{gate}", format="csv", rows=1, cols=1)) == 0) {{ M = M + 0 }}\n'
    script = write(tmp_path / "s.dml", f'M = matrix(1, 1, 1)\nprint("ready")\n{loop}write(M, $M)')
    with start("-f", script, "--out", "M=m.csv") as launcher:
        assert launcher.stdout.readline() == "ready\n"
        workdir.rmdir()
        write(tmp_path / "open.csv", "1\n").replace(gate)
        assert launcher.wait() == 1
        assert f"cannot write {workdir}/m.csv" in launcher.stderr.read()
    assert list(tempdir.iterdir()) == []


@jvm
@pytest.mark.needs("unshare")
@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["--in", "X=wide.csv", "--out", "Y=y.csv"], 3, "no space in (?s:.*)TMPDIR"),
        (["--in", "X=one.csv", "--out", "Y=y.csv"], 1, "No space left on device(?s:.*)TMPDIR"),
    ],
)
def test_a_full_temp_folder(workdir, words, code, said):
    write("s.dml", "X = read($X)\nY = rand(rows=900, cols=900) * sum(X)\nwrite(Y, $Y)")
    write("wide.csv", "1,5;2\n" * 200_000)
    write("one.csv", "1\n")
    old = write("y.csv", "old")
    (workdir / "small").mkdir()
    inside = 'mount -t tmpfs -o size=512k none small && exec "$@"'
    done = subprocess.run(
        [
            "unshare",
            "-rm",
            "sh",
            "-c",
            inside,
            "sh",
            *COMMAND,
            "-f",
            "s.dml",
            "--blas=java",
            *words,
        ],
        env={**os.environ, "TMPDIR": str(workdir / "small")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, old.read_text()) == (code, "old"), done.stderr
    assert re.search(said, done.stderr), done.stderr


@jvm
@pytest.mark.extended
def test_the_cache_may_be_deleted_under_a_warm_jvm(workdir, monkeypatch):
    monkeypatch.setenv("MLSUBMIT_CACHE", str(workdir / "cache"))
    script = write("s.dml", "print(sum(seq(1, 4) * 2))")
    with Session(launcher="spark-submit") as session:
        session.submit(script)
        shutil.rmtree(folders.cache_folder())
        assert session.submit(script, exec="spark").stdout == "20.0\n"


@jvm
def test_a_warm_jvm_whose_notes_are_lost_is_replaced(tempdir):
    script = write("s.dml", "print(1)")
    submit(script, warm=True)
    slots = Pool.shared().slots
    (first,) = jvms_under(tempdir)
    try:
        write(slots[0].folder / "info.json", "{")
        assert submit(script, warm=True).stdout == "1\n"
        assert slots[0].info().pid != first
    finally:
        os.kill(first, signal.SIGTERM)
        eventually(lambda: first not in jvms_under(tempdir))


def test_outdated_build_products_go_and_those_in_use_stay(workdir):
    def build(name, days_unused):
        artifacts.build_once(workdir / name, lambda folder: write(folder / "out", name))
        os.utime(f"{name}.ok", (time.time() - days_unused * 86400,) * 2)

    build("other-a.jar", 100)
    for name, days in (("a", 30), ("b", 20), ("c", 10)):
        build(f"driver-{name}.jar", days)
    assert artifacts.is_sound(workdir / "driver-a.jar")
    build("driver-d.jar", 2)
    for name in "efg":
        build(f"driver-{name}.jar", 0)
    kept = {path.name.partition(".")[0] for path in workdir.iterdir()}
    assert kept == {"other-a", *(f"driver-{name}" for name in "adefg")}
