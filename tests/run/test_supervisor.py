"""The order of the supervisor's steps, on a cluster in memory."""

import json
import logging
import os
import signal

import pytest

from mlsubmit import MlsubmitWarning, SetupError, get_job
from mlsubmit.api.submission import Submission, keywords
from mlsubmit.backends.agent_link import Unreachable
from mlsubmit.backends.events import AppState
from mlsubmit.host import cancel
from mlsubmit.host.streams import Capture
from tests.backends.clusters.site import Gate
from tests.backends.fake import FakeBackend, FakeRun
from tests.support import write

WRITES = "Y = as.matrix(7)\nwrite(Y, $Y)"
PREEMPTED = AppState("FAILED", "app-1", reason="the driver was preempted", transient=True)


@pytest.fixture
def fake(workdir):
    return FakeBackend(workdir / "cluster")


@pytest.fixture
def run(fake, workdir, tempdir, monkeypatch):
    monkeypatch.setattr("mlsubmit.api.submission.backend_for", lambda spec, pool: fake)

    def submit(script, **options):
        layer = keywords({"script": write("s.dml", script), "retry_delay": 0, **options})
        return Submission.of(layer).run(Capture())

    return submit


@pytest.fixture
def forever(workdir):
    return Gate(workdir / "gate").dml


def test_the_handle_is_stored_before_the_submission(run, monkeypatch):
    stored, events = [], FakeRun.events

    def look_first(self):
        stored.append(json.loads(get_job("last").log_path.with_name("record.json").read_text()))
        return events(self)

    monkeypatch.setattr(FakeRun, "events", look_first)
    job = run('print("a")')
    assert stored[0]["cluster"]["tag"] == f"mlsubmit-{job.id}-1"


def test_the_cluster_keeps_its_files_until_the_outputs_are_delivered(
    run, fake, monkeypatch, workdir
):
    seen = []

    def release(self):
        seen.append(((workdir / "y.csv").read_text(), get_job("last").attempts[0]["state"]))

    monkeypatch.setattr(FakeRun, "release", release)
    assert run(WRITES, outputs={"Y": "y.csv"}).state == "SUCCEEDED"
    assert (seen, fake.calls) == ([("7\n", "SUCCEEDED")], ["submit", "collect"])


def test_transient_faults_are_retried_under_new_tags(run, fake):
    fake.faults = [Unreachable("no master", "wait"), PREEMPTED]
    with pytest.warns(MlsubmitWarning, match="trying again"):
        job = run('print("a")', retries=2)
    assert [each["reason"] for each in job.attempts] == ["no master", PREEMPTED.reason, None]
    assert (job.stdout, job.app_id) == ("a\n", f"mlsubmit-{job.id}-3")


def test_a_lasting_setup_fault_is_recorded_and_raised(run, fake):
    fake.faults = [SetupError("no such queue", "choose another")]
    with pytest.raises(SetupError, match="no such queue"):
        run('print("a")', retries=2)
    assert (get_job("last").returncode, len(get_job("last").attempts)) == (3, 1)


def test_no_second_copy_starts_beside_one_that_may_still_run(run, fake):
    fake.faults, fake.confirms_kills = [PREEMPTED], False
    with pytest.warns(MlsubmitWarning, match="app-1 may still be running"):
        job = run('print("a")', retries=2)
    assert (job.state, fake.calls) == ("FAILED", ["submit", "kill"])


def test_a_signal_does_not_cut_short_the_kill_after_a_timeout(run, fake, forever):
    handlers = {number: signal.getsignal(number) for number in cancel._stopping_signals()}
    fake.on_kill = lambda: os.kill(os.getpid(), signal.SIGTERM)
    cancel.handle_signals()
    try:
        job = run(forever, timeout=0.3)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert (job.returncode, fake.active(), fake.calls[-2:]) == (124, [], ["kill", "release"])


def test_a_callers_ctrl_c_waits_for_the_kill(run, fake, forever):
    def interrupt_once():
        fake.on_kill = lambda: None
        raise KeyboardInterrupt

    fake.on_kill = interrupt_once
    with pytest.raises(KeyboardInterrupt):
        run(forever, timeout=0.3)
    assert (fake.active(), get_job("last").state) == ([], "KILLED")


def test_steps_go_to_the_standard_logger(run, caplog):
    with caplog.at_level(logging.DEBUG, "mlsubmit"):
        job = run('print("a")')
    assert caplog.messages == [
        f"job {job.id}: attempt 1 on fake",
        f"job {job.id} ends as SUCCEEDED",
    ]
