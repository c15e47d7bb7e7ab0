"""GPU jobs through the command line: real JVM and SystemDS, fake NVML and JCuda."""

import os
import re
import signal
from pathlib import Path

import pytest

from mlsubmit.host.gpu import leases
from tests.host.gpu import stubs
from tests.support import FOREVER, cli, cli_json, eventually, jvms_under, start, write

pytestmark = [
    pytest.mark.jvm,
    pytest.mark.integration,
    pytest.mark.needs("gcc"),
    stubs.without_real_cuda,
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    stubs.install_wheels(folder)
    stubs.library(folder / "driver" / "libcuda.so.1")
    return folder


@pytest.fixture
def job(machine, fake_runtime, site, opened, workdir, monkeypatch):
    """The words that run job.dml on a machine with a driver and NVIDIA's wheels."""
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(site / "driver"))
    monkeypatch.setenv("SYSTEMDS_ROOT", str(fake_runtime))
    write("job.dml", 'print("done")')
    # The direct launcher would build a class archive for this one-off runtime.
    return ["-f", "job.dml", "--launcher", "spark-submit", "--retry-delay", "0.01"]


def attempts():
    return cli_json("status", "last")["attempts"]


def test_refusals_come_before_any_jvm(job, machine):
    machine.add(2, pids=[77])
    for words, code, message in [
        (["--gpus", "0"], 2, "--gpus"),
        (["--gpus", "3"], 3, "asks for 3 GPUs, but this machine has 2"),
        (["--gpu-memory", "41g"], 3, "41.0 GiB free"),
        (["--gpu-ids", "1"], 3, "GPU 1: in use by pid 77"),
        (["-gpu", "--gpu-wait", "10m", "--timeout", "1s"], 124, "waiting up to 600 s"),
    ]:
        done = cli(*job, *words)
        assert (done.returncode, done.stdout) == (code, ""), done.stderr
        assert message in done.stderr
    done = cli(*job, "-gpu", env={"LD_LIBRARY_PATH": ""})
    assert (done.returncode, "libcuda.so.1 is missing" in done.stderr) == (3, True)


@pytest.mark.extended
def test_a_device_fault_is_retried_on_another_device(job, machine, opened):
    cards = machine.add(3)
    errors = f"{cards[0]}=CUDA_ERROR_ECC_UNCORRECTABLE,{cards[1]}=cudaErrorNoDevice"
    done = cli(*job, "-gpu", "--retries", "2", env={"FAKE_CUDA_ERRORS": errors})
    assert (done.returncode, done.stdout, opened()) == (0, "done\n", cards[2:]), done.stderr
    assert "ran no GPU instruction" in done.stderr
    first, second, third = attempts()
    assert [first["gpus"], second["gpus"], third["gpus"]] == [[card] for card in cards]
    assert f"device fault on {cards[0]}" in first["reason"]
    assert "ECC_UNCORRECTABLE" in first["reason"]
    assert "cudaErrorNoDevice" in second["reason"]


def test_running_out_of_gpu_memory_is_not_retried(job, machine):
    cards = machine.add(2)
    errors = {"FAKE_CUDA_ERRORS": f"{cards[0]}=CUDA_ERROR_OUT_OF_MEMORY"}
    done = cli(*job, "-gpu", "force", "--retries", "2", env=errors)
    assert (done.returncode, len(attempts())) == (1, 1)
    assert "the GPU ran out of memory" in done.stderr
    assert "--gpu-memory" in done.stderr


def test_a_warm_jvm_keeps_its_lease_until_it_is_killed(job, machine, site, opened):
    cards = machine.add(2)
    warm = [*job, "--gpus", "2", "--warm"]
    assert (cli(*warm).stdout, opened()) == ("done\n", cards)
    holder = cli_json("gpus")["devices"][1]["holder"]
    assert holder.startswith(f"the warm JVM of job {cli_json('status', 'last')['id']}")
    refused = cli(*job, "-gpu")
    assert (refused.returncode, "mlsubmit warm stop" in refused.stderr) == (3, True)

    # A script's own error is no fault, whatever it says, and the JVM serves on.
    write("job.dml", 'stop("CUDA_ERROR_ECC_UNCORRECTABLE")')
    assert cli(*warm, "--retries", "1").returncode == 1
    assert [attempt["gpus"] for attempt in attempts()] == [cards]

    (jvm,) = cli_json("warm", "status")
    environment = Path(f"/proc/{jvm['pid']}/environ").read_text()
    assert f"\0LD_LIBRARY_PATH={site}/nvidia/cublas/lib:" in f"\0{environment}"
    os.kill(jvm["pid"], signal.SIGKILL)
    eventually(lambda: all(device["idle"] for device in cli_json("gpus")["devices"]))


@pytest.mark.extended
def test_kill_9_of_the_launcher_passes_the_device_down_the_queue(job, machine, opened, tempdir):
    (card,) = machine.add()
    write("forever.dml", FOREVER)
    with start(*job, "-gpu", "-f", "forever.dml") as first:
        try:
            assert first.stdout.readline() == "ready\n"
            (jvm,) = jvms_under(tempdir)
            second = start(*job, "--gpu-wait", "2m", "-gpu")
            assert "waiting up to" in second.stderr.readline()
            assert leases.holders()[card] in second.stderr.readline()
        finally:
            first.kill()
    assert (second.communicate()[0], opened()) == ("done\n", [card, card])
    assert jvm not in jvms_under(tempdir)
    assert card not in leases.holders()


def test_operations_whose_kernels_give_other_answers_stay_on_the_cpu(job, machine):
    """The fake runs no kernel, so only the plan is looked at."""
    machine.add(1)
    calls = ["round(X)", "sign(X)", "cummin(X)", "cummax(X)", "min(X, 2)", "max(X, 2)", "X %% 3"]
    calls += ["rowMins(X)", "colMaxs(X)", "1 ^ X", "X <= t(X)"]
    calls += ["exp(X)", "X > 0.5"]
    shown = " + ".join(f"toString({call})" for call in calls)
    write("job.dml", f"X = rand(rows=3, cols=3)\nif (as.scalar(X[1, 1]) > 2) print({shown})")
    done = cli(*job, "-gpu", "force", "-explain", "runtime")
    assert set(re.findall(r"-GPU (\S+) \S", done.stderr)) == {"exp", ">", "r'"}, done.stderr
