"""A warm driver in client mode keeps its application and its executors."""

import pytest

from mlsubmit import Session
from tests.backends.clusters.site import EXECUTOR, Gate
from tests.support import eventually

pytestmark = pytest.mark.cluster
SCRIPT = "print(sum(seq(1, $n) * 2))"


@pytest.mark.extended
def test_a_session_keeps_its_executors(site, monkeypatch):
    for name, value in site.env.items():
        monkeypatch.setenv(name, value)
    script = site.folder / site.write("s.dml", SCRIPT)
    with Session(master=site.master, exec="spark") as session:
        first = session.submit(script, nvargs={"n": 4})
        executors = site.jvms(EXECUTOR)
        second = session.submit(script, nvargs={"n": 5})
        assert executors and site.jvms(EXECUTOR) == executors
        assert site.active() == [first.app_id] == [second.app_id]
    assert (first.stdout, second.stdout) == ("20.0\n", "30.0\n")
    eventually(lambda: not site.active(), 20)


@pytest.mark.extended
def test_warm_commands_share_an_application_until_it_is_stopped(site):
    words = ["-f", site.write("s.dml", SCRIPT), *site.on("client"), "-exec", "spark", "--warm"]
    assert site.run(*words, "-nvargs", "n=4").stdout == "20.0\n"
    first = site.status()
    assert site.run(*words, "-nvargs", "n=5").stdout == "30.0\n"
    second = site.status()
    assert site.active() == [first["app_id"]] == [second["app_id"]]
    assert second["tracking_url"] == first["tracking_url"] is not None
    assert site.run("warm", "stop").returncode == 0
    eventually(lambda: not site.active(), 20)


@pytest.mark.extended
@pytest.mark.parametrize("kind", ["standalone"], indirect=True)
def test_a_warm_job_that_is_refused_or_killed_leaves_nothing(site, tempdir):
    site.env["TMPDIR"] = str(tempdir)
    script = site.write("s.dml", f"{SCRIPT}\n{Gate(site.folder / 'gate').dml}")
    words = ["-f", script, *site.on("client"), "-exec", "spark", "--warm", "-nvargs", "n=4"]
    refused = site.run(*words, "--executor-memory", "900g")
    assert (refused.returncode, "may still" in refused.stderr) == (3, False)
    job = site.start(*words)
    assert job.stdout.readline() == "20.0\n"
    assert site.run("kill", "last").stdout.split()[1] == "KILLED"
    assert (job.wait(), site.active(), list(tempdir.iterdir())) == (143, [], [])
