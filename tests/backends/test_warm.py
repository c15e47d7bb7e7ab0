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
