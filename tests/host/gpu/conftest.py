import os
from pathlib import Path

import pytest

from tests.host.gpu import stubs
from tests.host.gpu.fake import nvml_fake
from tests.host.gpu.machine import Machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A fake machine with a driver and no devices yet, for this process and its children."""
    fake = Machine(tmp_path / "machine.json")
    monkeypatch.setenv(nvml_fake.MACHINE_VARIABLE, str(fake.path))
    monkeypatch.setenv("PYTHONPATH", str(Path(nvml_fake.__file__).parent), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    nvml_fake.install(monkeypatch.setattr)
    return fake


@pytest.fixture(scope="session")
def fake_runtime(tmp_path_factory):
    return stubs.runtime_with_fake_jcuda(tmp_path_factory.mktemp("runtime"))


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Tells which devices the runtime has opened through the fake JCuda."""
    (notes := tmp_path / "opened").touch()
    monkeypatch.setenv("FAKE_CUDA_OPENED", str(notes))
    return lambda: notes.read_text().split()
