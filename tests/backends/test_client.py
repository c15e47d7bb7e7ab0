"""Orders of events that the test clusters cannot stage, such as a manager that is away."""

import contextlib
import json
import time
from unittest.mock import Mock

import pytest

from mlsubmit.backends.base import Handle, RunContext
from mlsubmit.backends.client import ClusterClient
from mlsubmit.backends.events import AppState
from mlsubmit.backends.kubernetes import Kubernetes
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.workspace import Workspace
from mlsubmit.jvm.agent import AgentError
from tests.cluster.daemons import spark_home


class Scripted(ClusterClient):
    """Each question about its state gets the next of `answers`."""

    manager = title = unreachable_hint = "test"
    configure = _check = _upload = _nodes = is_running = None
    kills = 0

    def _status(self):
        if isinstance(answer := self.answers.pop(0), Exception):
            raise answer
        return AppState(answer)

    def _kill(self):
        self.kills += 1


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    handle = Handle("yarn", "cluster", "tag", str(spark_home()), None, {}, {}, None, None, None)
    with contextlib.closing(Workspace(tmp_path / "work")) as workspace:
        client = Scripted(handle, RunContext(workspace, Cancel(), pytest.fail))
        client.agent.ask, client.agent.close = Mock(), Mock()
        yield client


def test_a_kill_keeps_trying_through_a_failover(client):
    refused = AgentError("java.net.ConnectException: Connection refused")
    client.answers = [refused, refused, "RUNNING", "KILLED"]
    assert (client.kill(), client.kills) == (True, 1)


def test_a_kill_that_is_refused_for_good_is_not_confirmed(client):
    client.answers = [AgentError("AccessControlException")]
    assert (client.kill(), client.kills) == (False, 0)


def test_after_a_failed_login_a_new_agent_sees_the_new_ticket(client):
    client.answers = [AgentError("GSSException: No valid credentials"), "RUNNING"]
    assert (client.poll().state, client.agent.close.call_count) == ("UNKNOWN", 1)
    assert (client.poll().state, client.agent.close.call_count) == ("RUNNING", 1)


def test_a_pod_that_starts_and_fails_between_two_polls_keeps_its_output(tmp_path):
    pod = {
        "metadata": {"name": "driver", "labels": {}},
        "spec": {"containers": [{"name": "spark"}]},
        "status": {"phase": "Failed"},
    }
    log = "2027-01-01T12:00:00.5Z mlsubmit-stream 0 YWJj\n"
    handle = Handle("k8s://a", "cluster", "tag", str(spark_home()), None, {}, {}, None, None, None)
    with contextlib.closing(Workspace(tmp_path / "work")) as workspace:
        client = Kubernetes(handle, RunContext(workspace, Cancel(), pytest.fail))
        client.ask = lambda _, path, **__: log if "/log" in path else json.dumps({"items": [pod]})
        assert (client.poll().state, client.read(0), client.read(3)) == ("FAILED", b"abc", b"")
