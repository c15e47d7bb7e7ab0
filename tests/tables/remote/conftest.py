import warnings

import pytest

from mlsubmit import Session
from tests.tables.remote.stores import S3, Hdfs, Mounted

_READING = ("test_inputs", "test_contract")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Reading differs little between stores, so CI gives the real ones only the shared files."""
    for item in items:
        is_reading = item.path.parent.name == "remote" and item.path.stem in _READING
        if is_reading and item.get_closest_marker("cluster") and "shared_files" not in item.name:
            item.add_marker(pytest.mark.extended)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("viewfs", marks=pytest.mark.jvm),
        pytest.param("hdfs", marks=pytest.mark.cluster),
        pytest.param("s3", marks=pytest.mark.cluster),
    ],
)
def connected(request, clusters, tmp_path_factory):
    """A store, and a warm JVM with a local master that reaches it."""
    if request.param == "viewfs":
        store = Mounted(tmp_path_factory.mktemp("store"))
    elif request.param == "hdfs":
        store = Hdfs(clusters.use(["yarn"]))
    else:
        store = S3(clusters.use(["s3"]))
    light = {"spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"}
    options = store.options | {"conf": store.options.get("conf", {}) | light}
    with Session(driver_memory="1g", **options) as session:
        yield store, session


@pytest.fixture
def store(connected):
    return connected[0].renew()


@pytest.fixture
def run(connected, tmp_path):
    """Runs DML text. The job's warnings are in its status."""

    def run(text, **options):
        (tmp_path / "script.dml").write_text(text, encoding="utf-8")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return connected[1].submit(tmp_path / "script.dml", **options)

    return run
