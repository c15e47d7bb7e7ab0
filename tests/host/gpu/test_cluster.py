"""In cluster mode the manager hands out the devices; this machine's own play no part."""

import pytest

import mlsubmit
from mlsubmit.host.gpu.resources import DISCOVERY_SCRIPT
from tests.cluster import control
from tests.support import cli, write

GPU = "spark.driver.resource.gpu"
KUBERNETES = {
    "master": "k8s://https://127.0.0.1:1",
    "image": "spark",
    "conf": {"spark.kubernetes.file.upload.path": "file:/shared"},
}


@pytest.fixture
def script(workdir, monkeypatch):
    monkeypatch.setenv(
        "HADOOP_CONF_DIR", str(write("hadoop/yarn-site.xml", "<configuration/>").parent)
    )
    return write("job.dml", 'print("done")')


def planned(script, **options):
    return " ".join(mlsubmit.plan(script, deploy_mode="cluster", gpus=2, **options).argv)


@pytest.mark.parametrize("cluster", [{"master": "yarn"}, KUBERNETES], ids=["yarn", "kubernetes"])
def test_the_plan_requests_devices_and_ships_the_script_that_it_names(script, cluster):
    command = planned(script, **cluster)
    assert f"{GPU}.amount=2" in command
    assert f"{GPU}.discoveryScript=./{DISCOVERY_SCRIPT.name}" in command
    assert str(DISCOVERY_SCRIPT) in command
    assert (f"{GPU}.vendor=nvidia.com" in command) == (cluster is KUBERNETES)


def test_a_sites_own_discovery_script_is_kept(script):
    command = planned(script, master="yarn", conf={f"{GPU}.discoveryScript": "/opt/find"})
    assert f"{GPU}.discoveryScript=/opt/find" in command
    assert DISCOVERY_SCRIPT.name not in command


def test_local_choices_are_refused_in_cluster_mode(script):
    with pytest.raises(mlsubmit.UsageError, match="cluster manager chooses"):
        planned(script, master="yarn", gpu_memory="10g")


@pytest.fixture
def standalone(tmp_path, monkeypatch):
    monkeypatch.setenv("MLSUBMIT_TEST_STATE", str(tmp_path / "cluster"))
    yield control.start(["standalone", "--resource", "gpu=2,3"])
    control.stop("standalone")


@pytest.mark.cluster
@pytest.mark.extended
def test_a_standalone_driver_opens_only_its_own_device(standalone, fake_runtime, opened, workdir):
    """The fake JCuda shows four devices, of which the worker declares two."""
    parfor = 'parfor (i in 1:8, opt=NONE, par=4) { x = i }\nprint("done")'
    job = ["-f", write("job.dml", parfor), "--runtime-home", fake_runtime]
    job += ["--master", standalone["MLSUBMIT_TEST_MASTER"], "--deploy-mode", "cluster"]
    job += ["--driver-memory", "600m", "--timeout", "3m"]

    done = cli(*job, "-gpu", env=standalone)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr
    assert opened() in (["2"], ["3"])  # which the fake can note only if variables reach the driver

    # The driver inherits this variable, which hides the device that it is given.
    hidden = cli(*job, "-gpu", env={**standalone, "CUDA_VISIBLE_DEVICES": "0"})
    assert (hidden.returncode, hidden.stdout) == (3, ""), hidden.stderr
    assert "but CUDA offers it [0]" in hidden.stderr

    greedy = cli(*job, "--gpus", "3", env=standalone)
    assert greedy.returncode == 3
    assert "3 GPUs, but no worker declares more than 2" in greedy.stderr
