import pytest

from mlsubmit import Session


@pytest.fixture(scope="package")
def session():
    with Session(driver_memory="1g", env={"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}) as one:
        yield one


@pytest.fixture(scope="package")
def one_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scripts")


@pytest.fixture
def here(one_folder, monkeypatch):
    """A working directory that stays, so that the session keeps its JVM."""
    monkeypatch.chdir(one_folder)
    return one_folder
