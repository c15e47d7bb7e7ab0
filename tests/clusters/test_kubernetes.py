"""The real spark-submit against a real API server. No pod runs: the test is the kubelet."""

import signal

import pytest

from tests.clusters.kubelet import Kubelet

pytestmark = [pytest.mark.cluster, pytest.mark.parametrize("kind", ["kubernetes"], indirect=True)]


@pytest.fixture
def kubelet(site):
    with Kubelet(site, "research") as playing:
        yield playing
        playing.shutdown()


def start(site, script: str, *more: str):
    where = [*site.on("cluster"), "--image", "example.invalid/spark:3.5", "--namespace", "research"]
    return site.start("-f", site.write("s.dml", script), *where, *more)


@pytest.mark.extended
def test_an_evicted_pod_is_retried_and_its_output_comes_back(site, kubelet):
    site.write("x.csv", "1,2\n")
    script = 'print($text)\nprint(sum(read("table.csv", format="csv")))\n'
    script += "print(sum(seq(1, 4) * 2))\n"
    script += "Y = seq(1, 3)\nwrite(Y, $Y)\n"
    script += 'for (i in 1:200000) print("line " + i)'
    more = [
        "-nvargs",
        "text=`é` $(HOME)",
        "--env",
        "A=$(HOME)",
        "--files",
        "x.csv#table.csv",
        "--out",
        "Y=y.csv",
        "-exec",
        "spark",
    ]
    job = start(
        site, script, *more, "--retries", "1", "--retry-delay", "0.1", "--driver-cores", "2"
    )
    evicted = kubelet.next_pod()
    kubelet.admit(evicted)
    kubelet.report(evicted, "Failed", {"terminated": {"exitCode": 137}}, reason="Evicted")

    pod = kubelet.next_pod()
    [container] = pod["spec"]["containers"]
    assert container["image"] == "example.invalid/spark:3.5"
    assert container["resources"]["requests"]["cpu"] == "2"
    assert {"name": "A", "value": "$$(HOME)"} in container["env"]
    kubelet.run(pod)
    out, err = job.communicate()
    assert job.returncode == 0, err
    assert out.splitlines() == [
        "`é` $(HOME)",
        "3.0",
        "20.0",
        *(f"line {i}" for i in range(1, 200001)),
    ]
    assert (site.folder / "y.csv").read_text() == "1\n2\n3\n"
    status = site.status()
    assert status["app_id"] == pod["metadata"]["labels"]["spark-app-selector"]
    assert "evicted" in status["attempts"][0]["reason"]


@pytest.mark.extended
def test_stop_fails_with_its_message(site, kubelet):
    job = start(site, 'stop("no more data")')
    kubelet.run(kubelet.next_pod())
    out, err = job.communicate()
    assert (job.returncode, out) == (1, "") and "no more data" in err


@pytest.mark.extended
def test_ctrl_c_deletes_the_pod(site, kubelet):
    job = start(site, "print(1)")
    name = kubelet.next_pod()["metadata"]["name"]
    job.send_signal(signal.SIGINT)
    assert job.wait() == 130
    assert name not in [pod["metadata"]["name"] for pod in kubelet.pods()]
    assert "may still" not in job.stderr.read()


@pytest.mark.extended
def test_a_kill_that_is_never_confirmed_ends_with_a_warning(site, kubelet):
    job = start(site, "print(1)")
    # Once it is on a node, a pod goes only when its kubelet says so, and this one never does.
    kubelet.admit(kubelet.next_pod())
    job.terminate()
    assert job.wait() == 143
    assert "may still be running" in job.stderr.read()
    assert [pod for pod in kubelet.pods() if pod["metadata"].get("deletionTimestamp")]


def test_a_pod_that_can_never_start_is_deleted(site, kubelet):
    job = start(site, "print(1)")
    pod = kubelet.next_pod()
    kubelet.report(pod, "Pending", {"waiting": {"reason": "InvalidImageName"}})
    assert "InvalidImageName" in job.communicate()[1] and job.returncode == 3
    assert pod["metadata"]["name"] not in [each["metadata"]["name"] for each in kubelet.pods()]


@pytest.mark.extended
def test_a_success_whose_log_is_gone_still_delivers_its_outputs(site, kubelet):
    job = start(site, 'print("lost")\nY = seq(1, 3)\nwrite(Y, $Y)', "--out", "Y=y.csv")
    kubelet.keeps_logs = False
    kubelet.run(kubelet.next_pod())
    out, err = job.communicate()
    assert (job.returncode, out, "could not be read in full" in err) == (0, "", True), err
    assert (site.folder / "y.csv").read_text() == "1\n2\n3\n"


def test_an_unknown_namespace_is_refused(site):
    job = start(site, "print(1)", "--namespace", "nowhere")
    assert "no namespace nowhere" in job.communicate()[1] and job.returncode == 3
