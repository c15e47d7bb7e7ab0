import getpass
import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from mlsubmit.cli.lookups import gpus_command
from tests.host.gpu.machine import GIB, acquire
from tests.support import cli, write


def gpus(*args):
    result = CliRunner().invoke(gpus_command, args, catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_every_device_is_listed_whatever_its_state(machine, monkeypatch):
    machine.add(errors={"nvmlDeviceGetHandleByIndex": "GPU_IS_LOST"})
    machine.add(mig=1)
    machine.add(used=10 * GIB, load=97, pids=[4242])
    held, _ = machine.add(2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
    with closing(acquire(holder="job 1f3a")):
        table, report = gpus(), json.loads(gpus("--json"))
    holder = f"job 1f3a ({getpass.getuser()})"
    assert [" ".join(line.split()) for line in table.splitlines()] == [
        "ID NAME FREE TOTAL LOAD HEALTH STATE",
        "0 - - - - cannot be read: GPU is lost unusable",
        "1 Fake A100 - - - split into MIG instances unusable",
        "2 Fake A100 30.0 GiB 40.0 GiB 97% ok in use by pid 4242",
        f"3 Fake A100 40.0 GiB 40.0 GiB 0% ok held by {holder}",
        "4 Fake A100 40.0 GiB 40.0 GiB 0% ok idle, outside CUDA_VISIBLE_DEVICES",
    ]
    assert [device["idle"] for device in report["devices"]] == [False] * 4 + [True]
    assert report["devices"][3] == {
        "id": 3,
        "uuid": held,
        "name": "Fake A100",
        "total_bytes": 40 * GIB,
        "used_bytes": 0,
        "free_bytes": 40 * GIB,
        "load_percent": 0,
        "pids": [],
        "problem": None,
        "healthy": True,
        "idle": False,
        "holder": holder,
        "visible": True,
    }


@pytest.mark.parametrize(
    ("error", "message"),
    [
        ("LIBRARY_NOT_FOUND", "no NVIDIA driver is installed"),
        ("DRIVER_NOT_LOADED", "does not answer: Driver Not Loaded"),
    ],
)
def test_no_driver_is_an_answer(machine, error, message):
    machine.configure(errors={"nvmlInit": error})
    assert message in gpus()
    assert json.loads(gpus("--json")) == {"driver": None, "problem": gpus().strip(), "devices": []}


def test_a_driver_without_devices(machine):
    assert gpus() == "NVIDIA driver 560.35.03 finds no GPU\n"


@pytest.mark.slow
@pytest.mark.parametrize("words", [["gpus"], ["gpus", "--json"], ["doctor"]])
def test_without_pynvml_the_remedy_is_shown(words, tmp_path):
    write(tmp_path / "pynvml.py", "raise ModuleNotFoundError(name='pynvml')")
    done = cli(*words, env={"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, done.stderr) == (0, "")
    assert "without pynvml; run `pip install nvidia-ml-py`" in done.stdout
