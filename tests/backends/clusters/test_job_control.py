"""Signals, detaching, timeouts, reattaching and retries, with processes that really die."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mlsubmit.errors import REDACTED
from mlsubmit.host import folders
from tests.backends.clusters.site import DRIVER, EXECUTOR, Gate, Site, on_clusters, words_of
from tests.cluster.daemons import descendants
from tests.faults import secrets
from tests.support import eventually

pytestmark = pytest.mark.cluster


def gated_script(site: Site) -> tuple[Gate, list[str]]:
    gate = site.gate()
    script = f'print("first")\n{gate.dml}Y = as.matrix(7)\nwrite(Y, $Y)\nprint("second")\n'
    return gate, ["-f", site.write("gated.dml", script), "--out", "Y=y.csv"]


def assert_nothing_runs(site: Site) -> None:
    assert site.active() == []
    eventually(lambda: not site.jvms(DRIVER) + site.jvms(EXECUTOR), 30)


def supervisor_of(job_id: str) -> int:
    [pid] = [
        int(folder.name)
        for folder in Path("/proc").glob("[0-9]*")
        if any(word.startswith("mlsubmit.run.") for word in words_of(folder.name, "cmdline"))
        and any(job_id in os.path.realpath(link) for link in (folder / "fd").iterdir())
    ]
    return pid


@on_clusters()
def test_ctrl_c_ends_the_application_of_a_local_driver(site):
    gate = site.gate()
    script = site.write("s.dml", f"print(sum(seq(1, 4) * 2))\n{gate.dml}")
    job = site.start("-f", script, *site.on("client"), "-exec", "spark")
    assert job.stdout.readline() == "20.0\n"
    assert site.active()
    job.send_signal(signal.SIGINT)
    assert job.wait() == 130
    assert_nothing_runs(site)
    assert site.status()["state"] == "KILLED"


@on_clusters("standalone", "yarn", in_ci="yarn")
def test_sigterm_ends_an_application_whose_id_is_not_known_yet(site):
    job = site.start(*gated_script(site)[1], *site.on("cluster"))

    def is_submitting() -> bool:
        return any(DRIVER in words_of(pid, "cmdline") for pid in descendants(job.pid))

    # Frozen while spark-submit works, the launcher cannot have learnt the id.
    eventually(is_submitting)
    job.send_signal(signal.SIGSTOP)
    try:
        [app_id, *_] = eventually(site.active)
        assert site.status()["app_id"] is None
        job.send_signal(signal.SIGTERM)
    finally:
        job.send_signal(signal.SIGCONT)
    assert job.wait() == 143
    assert site.applications()[app_id]["state"] == "KILLED"
    assert_nothing_runs(site)


@on_clusters(in_ci="yarn")
def test_a_detached_job_outlives_its_supervisor(site):
    gate, words = gated_script(site)
    job = site.run(*words, *site.on("cluster"), "--detach").stdout.strip()
    eventually(lambda: site.run("logs", job).stdout.startswith("first"))
    os.kill(supervisor_of(job), signal.SIGKILL)

    # Following an application needs no runtime, so a reader's wrong setting does no harm.
    site.env["SYSTEMDS_ROOT"] = str(site.folder / "absent")
    status = site.status(job)
    assert status["state"] == "RUNNING" and status["app_id"] in site.active()
    gate.open()
    assert site.run("wait", job).returncode == 0
    assert site.run("logs", job).stdout == "first\nsecond\n"
    assert float((site.folder / "y.csv").read_text()) == 7
    assert len(site.status(job)["attempts"]) == 1


@on_clusters()
def test_kill_reaches_a_job_whose_launcher_died_and_is_idempotent(site):
    launcher = site.start(*gated_script(site)[1], *site.on("cluster"))
    assert launcher.stdout.readline() == "first\n"
    launcher.kill()
    launcher.wait()
    assert site.active()
    for _ in range(2):
        killed = site.run("kill", "last")
        assert killed.returncode == 0, killed.stderr
        assert_nothing_runs(site)
    assert site.status()["state"] == "KILLED"


@on_clusters()
def test_a_killed_driver_is_retried_and_the_timeout_spans_attempts(site):
    seconds = os.environ.get("MLSUBMIT_TEST_TIMEOUT", "45")
    limits = ["--retries", "3", "--retry-delay", "0.1", "--timeout", seconds]
    job = site.start(*gated_script(site)[1], *site.on("cluster"), *limits)
    assert job.stdout.readline() == "first\n"
    [driver] = site.jvms(DRIVER)
    os.kill(driver, signal.SIGKILL)
    assert job.wait() == 124
    assert_nothing_runs(site)
    status = site.status()
    killed, timed_out = status["attempts"]
    assert (killed["state"], timed_out["state"], status["state"]) == (
        "FAILED",
        "TIMED_OUT",
        "TIMED_OUT",
    )
    assert "killed" in killed["reason"] or "137" in killed["reason"], json.dumps(status)


@pytest.mark.extended
def test_a_lost_node_is_retried(site):
    gate, words = gated_script(site)
    if site.kind == "standalone":  # without a staging folder, nothing would stop the lost driver
        words += ["--conf", f"spark.mlsubmit.stagingDir={(site.folder / 'staging').as_uri()}"]
    job = site.start(*words, *site.on("cluster"), "--retries", "3", "--retry-delay", "3")
    assert job.stdout.readline() == "first\n"
    site.daemons.restart("node" if site.kind == "yarn" else "worker")
    assert job.stdout.readline() == "first\n"
    gate.open()
    assert (job.stdout.read(), job.wait()) == ("second\n", 0)
    lost, *_, last = site.status()["attempts"]
    assert "lost" in lost["reason"]
    assert last["state"] == "SUCCEEDED" and last["app_id"] != lost["app_id"]


@on_clusters()
def test_orphan_kill_ends_the_driver_of_a_launcher_that_was_killed(site):
    launcher = site.start(*gated_script(site)[1], *site.on("cluster"), "--orphan", "kill")
    assert launcher.stdout.readline() == "first\n"
    record = Path(site.status()["log"]).with_name("record.json")
    launcher.kill()
    # No command of ours runs from here on.
    eventually(lambda: json.loads(record.read_text())["state"] != "RUNNING")
    assert json.loads(record.read_text())["state"] == "KILLED"
    assert_nothing_runs(site)


@on_clusters("standalone", "yarn", in_ci="standalone")
def test_the_application_of_a_waiting_submit_ends_with_its_python(site):
    script = gated_script(site)[1][1]
    code = f"import mlsubmit; mlsubmit.submit({script!r}, master={site.master!r}, "
    code += "deploy_mode='cluster', outputs=['Y'], on_output=lambda t: print(t, flush=True))"
    argv = [sys.executable, "-c", code]
    with subprocess.Popen(argv, env=site.env, cwd=site.folder, stdout=subprocess.PIPE) as python:
        assert python.stdout.readline() == b"first\n"
        record = Path(site.status()["log"]).with_name("record.json")
        python.terminate()
    eventually(lambda: json.loads(record.read_text())["state"] != "RUNNING")
    assert json.loads(record.read_text())["state"] == "KILLED"
    assert_nothing_runs(site)


@on_clusters("yarn", "standalone", in_ci="yarn")
def test_a_secret_that_is_printed_after_a_reattach_is_stored_nowhere(site):
    gate, events = site.gate(), site.folder / "events"
    events.mkdir()
    script = f'print($password + sum(seq(1, 3)))\n{gate.dml}print($password)\nstop($password + "!")'
    launcher = site.start(
        *("-f", site.write("s.dml", script), *site.on("cluster"), "-exec", "spark", *secrets.WORDS),
        *("--conf", "spark.eventLog.enabled=true", f"spark.eventLog.dir={events.as_uri()}"),
        *("--conf", "spark.eventLog.compress=false", "spark.eventLog.rolling.enabled=false"),
    )
    assert launcher.stdout.readline() == f"{secrets.PASSWORD}6.0\n"
    launcher.kill()
    launcher.wait()
    gate.open()
    waited = site.run("wait", "last")
    assert waited.returncode == 1 and f"{REDACTED}!" in waited.stderr
    assert site.run("logs", "last").stdout.endswith(f"{REDACTED}6.0\n{REDACTED}\n")
    assert any(b"spark.x.oracle" in log.read_bytes() for log in events.iterdir())
    assert secrets.files_with_the_mark(folders.jobs_folder(), site.folder) == []


@on_clusters("yarn")
def test_a_kill_outlasts_a_manager_that_is_away_and_can_be_repeated(site):
    launcher = site.start(*gated_script(site)[1], *site.on("cluster"))
    assert launcher.stdout.readline() == "first\n"
    manager = site.daemons.pid("masters")
    os.kill(manager, signal.SIGSTOP)
    try:
        launcher.terminate()
        assert "tries again" in launcher.communicate()[1]
    finally:
        os.kill(manager, signal.SIGCONT)
    # The driver may have ended by now, since the request to revoke its lease was waiting.
    assert site.status()["state"] == "LOST"
    assert site.run("kill", "last").returncode == 0
    assert_nothing_runs(site)
