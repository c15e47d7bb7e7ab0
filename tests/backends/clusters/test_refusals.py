"""Requests that a cluster could never meet are refused before anything is submitted."""

import re

import pytest

from tests.cluster.daemons import free_ports

pytestmark = pytest.mark.cluster


def test_a_request_larger_than_any_node(site):
    before = site.applications().keys()
    script = site.write("s.dml", "print(1)")
    memory = site.run("-f", script, *site.on("client"), "--executor-memory", "100g")
    cores = site.run("-f", script, *site.on("cluster"), "--driver-cores", "64")
    assert (memory.returncode, cores.returncode) == (3, 3)
    assert "largest node" in memory.stderr and "--executor-memory" in memory.stderr
    assert "64 cores" in cores.stderr and "--driver-cores" in cores.stderr
    assert site.applications().keys() == before


def test_an_unreachable_master_is_named_and_retried(site):
    [port] = free_ports(1)
    address = f"127.0.0.1:{port}"
    where = ["--master", f"spark://{address}"]
    if site.kind == "yarn":
        where = [
            "--master",
            "yarn",
            "--conf",
            f"spark.hadoop.yarn.resourcemanager.address={address}",
        ]
    done = site.run(
        "-f", site.write("s.dml", "print(1)"), *where, "--retries", "1", "--retry-delay", "0.1"
    )
    assert (done.returncode, done.stdout) == (3, "")
    assert re.search(f"cannot reach .*{address}", done.stderr)
    assert len(site.status()["attempts"]) == 2


@pytest.mark.extended
def test_a_driver_that_cannot_start_says_why(site):
    option = "spark.driver.extraJavaOptions=--add-modules=no.such.module"
    done = site.run(
        "-f",
        site.write("s.dml", "print(1)"),
        *site.on("cluster"),
        "--conf",
        option,
        "--retries",
        "1",
    )
    assert done.returncode == 3 and "JVM could not start" in done.stderr, done.stderr
    assert len(site.status()["attempts"]) == 1


@pytest.mark.extended
@pytest.mark.parametrize("kind", ["standalone"], indirect=True)
def test_a_dead_master_among_several_is_left_out(site):
    masters = f"spark://127.0.0.1:{free_ports(1)[0]},{site.master.removeprefix('spark://')}"
    where = ["--master", masters, "--deploy-mode", "cluster", "--executor-cores", "4"]
    done = site.run("-f", site.write("s.dml", "print(1)"), *where)
    assert (done.returncode, done.stdout) == (0, "1\n"), done.stderr
    assert "leaves no worker room for an executor" in done.stderr
