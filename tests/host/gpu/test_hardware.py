"""Run with `pytest -m hardware tests/host/gpu` on a machine whose first GPU is idle."""

import json
import os
import subprocess
from contextlib import ExitStack

import pytest

from mlsubmit.errors import SetupError
from mlsubmit.host.gpu import leases, resources
from tests.host.gpu.machine import GIB, acquire, chosen, python
from tests.support import cli, write

pytestmark = pytest.mark.hardware

USE_A_GIBIBYTE = """
import ctypes
cuda, context, memory = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
count = ctypes.c_int()
assert cuda.cuInit(0) == cuda.cuDeviceGetCount(ctypes.byref(count)) == 0
assert cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
assert cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(2**30)) == 0
print(count.value)
input()
"""


def first():
    return leases.survey({}).entries[0]


def test_inventory_agrees_with_nvidia_smi():
    query = ["--query-gpu=index,uuid,name,memory.total", "--format=csv,noheader,nounits"]
    expected = subprocess.check_output(["nvidia-smi", *query], text=True).splitlines()
    devices = [entry.device for entry in leases.survey({}).entries]
    assert [f"{d.number}, {d.uuid}, {d.name}, {d.total_bytes >> 20}" for d in devices] == expected
    assert first().as_json()["idle"]


def test_selection_by_number_uuid_and_memory():
    device = first().device
    assert chosen(ids=["0"], min_free_bytes=GIB) == chosen(ids=[device.uuid[:12]]) == [device.uuid]
    with pytest.raises(SetupError, match="that much memory"):
        chosen(ids=["0"], min_free_bytes=device.total_bytes + 1)
    with pytest.raises(SetupError, match="allows 0 of"):
        chosen(env={"CUDA_VISIBLE_DEVICES": ""})


def test_a_foreign_cuda_process_makes_the_device_busy_until_it_ends():
    lease = acquire(ids=["0"])
    lease.close()
    with python(USE_A_GIBIBYTE, env={**os.environ, **lease.env}) as user:
        assert user.stdout.readline() == "1\n"
        assert first().device.used_bytes > GIB
        with pytest.raises(SetupError, match="GPU 0: in use by pid"):
            chosen(ids=["0"])
    assert chosen(ids=["0"], wait_seconds=10) == list(lease.uuids)


def test_one_of_sixteen_gets_the_device_and_kill_9_frees_it():
    code = """
from mlsubmit.errors import SetupError
try:
    lease = acquire(ids=["0"], holder=f"job {os.getpid()}")
    print("won")
except SetupError:
    print("lost")
input()
"""
    with ExitStack() as stack:
        rivals = [stack.enter_context(python(code)) for _ in range(16)]
        (winner,) = [rival for rival in rivals if rival.stdout.readline() == "won\n"]
        assert first().holder.startswith(f"job {winner.pid} ")
        winner.kill()
        winner.wait()
        assert first().holder is None
        assert chosen(ids=["0"]) == [first().device.uuid]


def test_discovery_script_lists_every_device():
    found = json.loads(subprocess.check_output([resources.DISCOVERY_SCRIPT]))
    numbers = [str(entry.device.number) for entry in leases.survey({}).entries]
    assert found == {"name": "gpu", "addresses": numbers}


@pytest.mark.jvm
def test_a_product_on_the_gpu_agrees_with_the_cpu(workdir):
    """Unlike the tests above, this one needs the CUDA libraries."""
    script = "X = rand(rows=900, cols=900, seed=1)\nprint(max((X %*% (X + 1)) * X))"
    words = ["-f", write("product.dml", script), "-stats"]
    cpu, gpu = cli(*words), cli(*words, "-gpu", "force")
    assert (cpu.returncode, gpu.returncode) == (0, 0), cpu.stderr + gpu.stderr
    assert "gpu_ba+*" in gpu.stderr
    assert "no GPU instruction" not in gpu.stderr
    assert float(gpu.stdout) == pytest.approx(float(cpu.stdout), rel=1e-12)
