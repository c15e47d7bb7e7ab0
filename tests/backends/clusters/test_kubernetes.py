"""What only Kubernetes has, on a real API server whose pods are processes or containers."""

import json
import signal
from pathlib import Path

import pytest

from tests.backends.clusters.site import DRIVER, EXECUTOR, on_clusters
from tests.cluster.kubelet import NODE
from tests.support import eventually

pytestmark = pytest.mark.cluster
in_ci, on_files = on_clusters("kubernetes", in_ci="kubernetes"), on_clusters("kubernetes")
UNSCHEDULED = ["--conf", "spark.kubernetes.node.selector.disk=none"]


def start(site, script: str, *more: str, mode: str = "cluster"):
    return site.start("--dml", script, *site.on(mode), *more)


def pods_of_last_job(site) -> list[dict]:
    listed = json.loads(site.run("list", "--json").stdout)
    return site.pods(f"mlsubmit-tag=mlsubmit-{listed[0]['id']}-1") if listed else []


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        ("kubernetes", "cluster"),
        pytest.param("kubernetes", "client", marks=pytest.mark.extended),
        pytest.param("kubernetes --s3", "cluster", marks=pytest.mark.extended),
        pytest.param("kubernetes --s3", "client", marks=pytest.mark.extended),
    ],
    indirect=["kind"],
)
def test_executors_read_and_write_and_no_pod_is_left(site, mode):
    gate = site.gate()
    site.write("x.csv", "1,2\n3,4\n")
    site.write(
        "lib.dml", "twice = function(Matrix[Double] X) return (Matrix[Double] Y) { Y = 2 * X }"
    )
    script = 'source("lib.dml") as lib\nX = read($X)\nprint(sum(X))\n'
    script += f"{gate.dml}Y = lib::twice(X)\nwrite(Y, $Y)"
    job = start(site, script, "-exec", "spark", "--in", "X=x.csv", "--out", "Y=y.csv", mode=mode)
    assert job.stdout.readline() == "10.0\n", job.communicate()
    [executor] = site.jvms(EXECUTOR)
    assert Path(f"/proc/{executor}").stat().st_uid != 0
    assert pods_of_last_job(site)
    gate.open()
    assert (*job.communicate(), job.returncode) == ("", "", 0)
    assert (site.folder / "y.csv").read_text() == "2,4\n6,8\n"
    eventually(lambda: not pods_of_last_job(site), 20)
    assert not list(site.daemons.folder.glob("uploads/*/.mlsubmit/runs/*"))


@on_files
def test_the_demo_needs_no_other_flag(site):
    done = site.run("-f", "demo", "-exec", "spark", *site.on("cluster"))
    assert (done.returncode, done.stderr, "test_r2=0.99" in done.stdout) == (0, "", True)


@on_files
def test_an_evicted_pod_is_retried_and_a_long_log_comes_back(site):
    gate = site.gate()
    script = f'print($text)\n{gate.dml}for (i in 1:200000) print("line " + i)'
    more = ["-nvargs", "text=`é` $(HOME)", "--env", "A=$(HOME)", "--driver-cores", "2"]
    job = start(site, script, *more, "--retries", "1", "--retry-delay", "0.1")
    assert job.stdout.readline() == "`é` $(HOME)\n"
    [pod] = pods_of_last_job(site)
    [container], name = pod["spec"]["containers"], pod["metadata"]["name"]
    assert container["resources"]["requests"]["cpu"] == "2"
    assert {"name": "A", "value": "$$(HOME)"} in container["env"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    site.kubectl(
        "POST", f"pods/{name}/eviction", eviction | {"deleteOptions": {"gracePeriodSeconds": 3}}
    )
    assert job.stdout.readline() == "`é` $(HOME)\n"
    gate.open()
    assert job.stdout.read().splitlines() == [f"line {i}" for i in range(1, 200001)]
    assert (job.wait(), [each["state"] for each in site.status()["attempts"]]) == (
        0,
        ["FAILED", "SUCCEEDED"],
    )


@on_files
def test_stop_fails_with_its_message_and_its_pod_stays(site):
    job = start(site, 'stop("no more data")')
    out, err = job.communicate()
    assert (job.returncode, out) == (1, "") and "no more data" in err
    assert [pod["status"]["phase"] for pod in pods_of_last_job(site)] == ["Failed"]


@on_files
def test_ctrl_c_deletes_a_pod_that_waits(site):
    job = start(site, "print(1)", *UNSCHEDULED)
    eventually(lambda: pods_of_last_job(site))
    job.send_signal(signal.SIGINT)
    assert (job.wait(), pods_of_last_job(site)) == (130, [])
    assert "may still" not in job.stderr.read()


@on_files
def test_a_kill_that_is_never_confirmed_ends_with_a_warning(site):
    job = start(site, "print(1)", *UNSCHEDULED)
    name = eventually(lambda: pods_of_last_job(site))[0]["metadata"]["name"]
    # Once it is on a node, a pod goes only when its kubelet says so, and this one has none.
    binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": f"not-{NODE}"}}
    site.kubectl("POST", f"pods/{name}/binding", binding)
    job.terminate()
    assert job.wait() == 143
    assert "may still be running" in job.stderr.read()
    assert site.kubectl("DELETE", f"pods/{name}?gracePeriodSeconds=0")


@on_files
def test_a_pod_that_can_never_start_is_deleted(site):
    job = start(site, "print(1)", "--image", "Not_An_Image")
    assert "InvalidImageName" in job.communicate()[1] and job.returncode == 3
    eventually(lambda: not pods_of_last_job(site), 20)


@on_files
def test_a_success_whose_log_is_gone_still_delivers_its_outputs(site):
    gate = site.gate()
    job = start(site, f'print("a")\n{gate.dml}Y = seq(1, 3)\nwrite(Y, $Y)', "--out", "Y=y.csv")
    assert job.stdout.readline() == "a\n"
    [pod] = pods_of_last_job(site)
    (site.daemons.folder / "pods" / pod["metadata"]["name"] / "log").unlink()
    gate.open()
    err = job.communicate()[1]
    assert (job.returncode, "could not be read in full" in err) == (0, True), err
    assert (site.folder / "y.csv").read_text() == "1\n2\n3\n"


@in_ci
def test_missing_rights_are_found_before_launch(site):
    job = start(site, "print(1)", "--service-account", "default")
    assert "account default may not create pods" in job.communicate()[1] and job.returncode == 3
    assert pods_of_last_job(site) == site.jvms(DRIVER) == []


@on_files
@pytest.mark.parametrize(
    ("user", "namespace", "said"),
    [("admin", "nowhere", "no namespace nowhere"), ("stranger", "research", "conf/rbac.yaml")],
)
def test_a_namespace_that_cannot_be_used_is_refused(site, user, namespace, said):
    site.env["KUBECONFIG"] = str(site.daemons.folder / user)
    job = start(site, "print(1)", "--namespace", namespace)
    assert said in job.communicate()[1] and job.returncode == 3


@on_clusters("kubernetes --runc")
@pytest.mark.parametrize("mode", ["cluster", "client"])
def test_pods_run_from_our_image(site, mode):
    site.write("x.csv", "1,2\n3,4\n")
    script = "X = read($X)\nprint(sum(X))\nwhile (FALSE) {}\nY = t(X) %*% X\nwrite(Y, $Y)"
    job = start(site, script, "-exec", "spark", "--in", "X=x.csv", "--out", "Y=y.csv", mode=mode)
    [executor] = eventually(lambda: site.jvms(EXECUTOR), 200)
    process = Path(f"/proc/{executor}")
    assert process.stat().st_uid == 185 and (process / "root/opt/entrypoint.sh").exists()
    out, err = job.communicate()
    assert (job.returncode, out) == (0, "10.0\n"), err
    assert (site.folder / "y.csv").read_text().split() == ["10,14", "14,20"]
    eventually(lambda: not site.jvms(EXECUTOR) + site.jvms(DRIVER))
