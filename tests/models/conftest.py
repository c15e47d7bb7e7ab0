import pytest

import mlsubmit
from tests.conftest import isolate


@pytest.fixture(scope="module")
def module_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    yield folder
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, folder)
        mlsubmit.stop_warm_jvms()


@pytest.fixture
def warm(module_home, own_home, monkeypatch):
    """The tests of a module share their records, their folder, and so one warm JVM."""
    isolate(monkeypatch, module_home)
    monkeypatch.chdir(module_home)
    config = module_home / "config/mlsubmit/config.yaml"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text("profiles: {default: {warm: true, driver_memory: 2g}}\n")
