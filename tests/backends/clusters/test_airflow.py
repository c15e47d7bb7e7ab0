"""The operator under a real scheduler, on YARN. The docs' DAG runs with the other examples."""

import os
import signal

import pytest

from tests.backends.clusters.site import on_clusters, words_of
from tests.cluster.daemons import descendants
from tests.integrations.airflow_site import Airflow
from tests.support import eventually

pytestmark = [pytest.mark.cluster, on_clusters("yarn"), pytest.mark.timeout(900)]

DAGS = """
from datetime import timedelta
from airflow.sdk import DAG
from mlsubmit.airflow import MlsubmitOperator

with DAG("train", schedule=None, default_args={{"master": "yarn", "deploy_mode": "cluster"}}):
    MlsubmitOperator(task_id="t", dml={script!r}, nvargs={{"n": "{{{{ 1 + 1 }}}}"}}, {more})
"""
TASK = "dags/train/dagRuns/run/taskInstances/t"


@pytest.fixture
def launch(site):
    """Gives Airflow, the gate at which its task waits, and that task's application."""
    gate, started = site.gate(), []

    def launch(more=""):
        dags = DAGS.format(script=f'print("n=" + ($n * 2))\n{gate.dml}', more=more)
        airflow = Airflow(site.folder / "airflow", dags, site.env)
        started.append(airflow)
        airflow.serve()
        airflow.api("POST", "dags/train/dagRuns", {"dag_run_id": "run", "logical_date": None})
        eventually(lambda: "n=4" in airflow.log_of("train"), 180)
        [app_id] = site.active()
        assert app_id in airflow.log_of("train") and "/proxy/" in airflow.log_of("train")
        return airflow, gate, app_id

    yield launch
    for airflow in started:
        airflow.stop()


def ended(site, app_id):
    eventually(lambda: app_id not in site.active(), 120)
    return site.applications()[app_id]["state"]


def test_marking_a_task_failed_ends_its_application(site, launch):
    airflow, _, app_id = launch()
    airflow.api("PATCH", TASK, {"new_state": "failed"})
    assert ended(site, app_id) == "KILLED"
    eventually(lambda: site.status()["state"] == "KILLED")


def test_the_execution_timeout_ends_the_application(site, launch):
    airflow, _, app_id = launch("execution_timeout=timedelta(seconds=60)")
    assert ended(site, app_id) == "KILLED"
    eventually(lambda: airflow.api("GET", TASK)["state"] == "failed")
    assert site.status()["state"] == "KILLED"


def test_a_try_ends_what_a_dead_worker_left_before_it_submits(site, launch):
    """With orphan="keep" nothing else ends the first, as when the worker's machine is lost."""
    airflow, gate, first = launch('orphan="keep", retries=1, retry_delay=timedelta(seconds=1)')
    scheduler = airflow.daemons.pid("scheduler")
    # The task's process is the one that has a reaper as its child.
    [reaper] = [p for p in descendants(scheduler) if "reaper" in " ".join(words_of(p, "cmdline"))]
    os.kill(int(words_of(reaper, "stat")[0].rpartition(")")[2].split()[1]), signal.SIGKILL)
    [second] = eventually(lambda: set(site.active()) - {first}, 180)
    apps = site.applications()
    assert apps[first]["state"] == "KILLED"
    assert 0 < int(apps[first]["finished"]) <= int(apps[second]["started"])

    gate.open()
    eventually(lambda: airflow.api("GET", TASK)["state"] == "success")
    xcom = {
        key: airflow.api("GET", f"{TASK}/xcomEntries/{key}")["value"]
        for key in ("job_id", "metrics")
    }
    assert xcom == {"job_id": site.status()["id"], "metrics": {"n": 4}}
    assert airflow.api("GET", "variables")["total_entries"] == 0
