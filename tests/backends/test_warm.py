"""The warm JVMs that launchers share."""

import os
import signal

import pytest

from tests.support import FOREVER, cli, cli_json, eventually, jvms_under, start, write

pytestmark = pytest.mark.usefixtures("workdir")


@pytest.mark.jvm
def test_a_warm_jvm_is_private_reused_replaced_when_dead_and_leaves_when_idle(tempdir):
    words = ("--warm", "--warm-idle", "4s", "-f", write("s.dml", "print(1)"))
    assert [cli(*words).stdout for _ in range(2)] == ["1\n", "1\n"]
    (status,) = cli_json("warm", "status")
    assert (status["jobs"], status["state"], [status["pid"]]) == (2, "idle", jvms_under(tempdir))
    assert [path.stat().st_mode & 0o077 for path in tempdir.iterdir()] == [0]
    assert listening_ports(status["pid"]) == []
    os.kill(status["pid"], signal.SIGKILL)
    assert cli(*words).stdout == "1\n"
    eventually(lambda: not jvms_under(tempdir))
    assert (cli_json("warm", "status"), list(tempdir.iterdir())) == ([], [])


@pytest.mark.jvm
def test_a_busy_warm_jvm_is_not_shared(tempdir):
    with start("--warm", "-f", write("forever.dml", FOREVER)) as first:
        assert first.stdout.readline() == "ready\n"
        assert cli("--warm", "-f", write("s.dml", "print(1)")).stdout == "1\n"
        assert sorted(each["state"] for each in cli_json("warm", "status")) == ["busy", "idle"]
        assert len(cli_json("warm", "stop")["stopped"]) == 2
        assert first.wait() != 0
    assert jvms_under(tempdir) == []


@pytest.mark.jvm
def test_a_warm_jvm_that_waited_for_a_refused_table_serves_the_next_job():
    script = write("s.dml", "print(sum(read($X)))")
    rows = "a,b\n" + "1,2\n" * 1_300_000  # enough for the JVM to be sent the job meanwhile
    good, bad = write("good.csv", rows), write("bad.csv", f"{rows}1,2,3\n")
    assert cli("--warm", "-f", script, "--in", f"X={good}").stdout == "3900000.0\n"
    [before] = cli_json("warm", "status")
    refused = cli("--warm", "-f", script, "--in", f"X={bad}")
    assert (refused.returncode, "1300002" in refused.stderr.replace(",", "")) == (2, True)
    assert cli("--warm", "-f", script, "--in", f"X={good}").stdout == "3900000.0\n"
    assert [each["pid"] for each in cli_json("warm", "status")] == [before["pid"]]
    cli("warm", "stop")


def listening_ports(pid):
    descriptors = f"/proc/{pid}/fd"
    held = {os.readlink(f"{descriptors}/{name}") for name in os.listdir(descriptors)}  # noqa: PTH115, PTH208
    ports = []
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as rows:  # noqa: PTH123
            ports += [
                r[1] for r in map(str.split, rows) if r[3] == "0A" and f"socket:[{r[9]}]" in held
            ]
    return ports
