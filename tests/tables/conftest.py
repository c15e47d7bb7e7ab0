import pytest

from mlsubmit import Session


@pytest.fixture(scope="session")
def jvm():
    with Session(driver_memory="1g") as session:
        yield session


@pytest.fixture
def run(jvm, tmp_path):
    """Runs DML text in the shared JVM."""

    def run(text, **options):
        (tmp_path / "script.dml").write_text(text, encoding="utf-8")
        return jvm.submit(tmp_path / "script.dml", **options)

    return run
