"""However a job is cut short, its JVM ends, its files go, and the exit code says what happened."""

import os
import signal

import pytest

from tests.support import FOREVER, cli, cli_json, eventually, jvms_under, start, write

pytestmark = pytest.mark.jvm


@pytest.fixture
def running(flags, tempdir):
    write("s.dml", FOREVER)
    with start(*flags, "-f", "s.dml") as launcher:
        try:
            # Read while the job runs, which also shows that output is streamed.
            assert launcher.stdout.readline() == "ready\n"
            assert len(jvms_under(tempdir)) == 1
            yield launcher
        finally:
            launcher.kill()


def assert_ended(tempdir, state, code):
    record = cli_json("status", "last")
    assert (record["state"], record["returncode"]) == (state, code)
    assert jvms_under(tempdir) == []
    assert list(tempdir.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_jvm(running, tempdir, number):
    running.send_signal(number)
    assert running.wait() == 128 + number
    assert running.stderr.readline() == f"mlsubmit: error: stopped by {number.name}\n"
    assert_ended(tempdir, "KILLED", 128 + number)


def test_the_launchers_own_death_ends_the_jvm(running, tempdir):
    running.kill()
    eventually(lambda: not jvms_under(tempdir) and not list(tempdir.iterdir()))
    assert_ended(tempdir, "LOST", 1)


def test_a_killed_jvm_is_a_failure_and_the_next_job_works(running, run, tempdir):
    os.kill(jvms_under(tempdir)[0], signal.SIGKILL)
    assert running.wait() == 137
    assert "killed by SIGKILL" in running.stderr.read()
    assert_ended(tempdir, "FAILED", 137)
    assert run("-f", "-", input="print(2)").stdout == "2\n"


def test_a_reader_that_leaves_ends_a_silent_job(running, tempdir):
    running.stdout.close()
    assert (running.wait(), running.stderr.read()) == (141, "")
    assert_ended(tempdir, "KILLED", 141)


def test_kill_ends_a_job_from_outside_and_is_idempotent(running, tempdir):
    assert [cli("kill", "last").stdout.split()[1] for _ in range(2)] == ["KILLED", "KILLED"]
    assert running.wait() == 143
    assert_ended(tempdir, "KILLED", 143)


def test_a_timeout_holds_even_while_nobody_reads_stdout(flags, tempdir):
    write("s.dml", f'while (TRUE) print("{"x" * 1000}")')
    with start(*flags, "-f", "s.dml", "--timeout", "6s") as launcher:
        assert launcher.wait() == 124
    assert_ended(tempdir, "TIMED_OUT", 124)


def test_large_output_passes_whole(run):
    write("s.dml", f'for (i in 1:20000) print(i + "{"é" * 200}")')
    done = run("-f", "s.dml")
    assert done.stdout == "".join(f"{i}{'é' * 200}\n" for i in range(1, 20001))
