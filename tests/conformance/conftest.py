import pytest

from mlsubmit import Session


@pytest.fixture
def session(workdir):
    with Session() as session:
        yield session
