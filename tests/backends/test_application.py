"""A manager that is away for a while, which the test clusters cannot stage."""

import contextlib
import time

import pytest

from mlsubmit.backends.application import Application
from mlsubmit.backends.base import Handle, Owner
from mlsubmit.backends.events import AppState
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.workspace import Workspace
from mlsubmit.jvm.agent import AgentError
from tests.cluster.daemons import spark_home


class Scripted(Application):
    """Each question about its state gets the next of `answers`."""

    manager = server = unreachable_hint = "test"
    _check = _nodes = is_running = None
    kills = agents_closed = 0

    def _status(self):
        if isinstance(answer := self.answers.pop(0), Exception):
            raise answer
        return AppState(answer)

    def _kill(self):
        self.kills += 1

    def ask(self, *question):
        pass

    def close_agent(self):
        self.agents_closed += 1


@pytest.fixture
def application(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    handle = Handle("yarn", "cluster", "tag", str(spark_home()), None, {}, {}, None, None, None)
    with contextlib.closing(Workspace(tmp_path / "work")) as workspace:
        yield Scripted(handle, Owner(workspace, Cancel(), pytest.fail))


def test_a_kill_keeps_trying_through_a_failover(application):
    refused = AgentError("java.net.ConnectException: Connection refused")
    application.answers = [refused, refused, "RUNNING", "KILLED"]
    assert (application.kill(), application.kills) == (True, 1)


def test_a_kill_that_is_refused_for_good_is_not_confirmed(application):
    application.answers = [AgentError("AccessControlException")]
    assert (application.kill(), application.kills) == (False, 0)


def test_after_a_failed_login_a_new_agent_sees_the_new_ticket(application):
    application.answers = [AgentError("GSSException: No valid credentials"), "RUNNING"]
    assert (application.poll().state, application.agents_closed) == ("UNKNOWN", 1)
    assert (application.poll().state, application.agents_closed) == ("RUNNING", 1)
