import subprocess
from collections.abc import Iterator

import pytest

from tests.backends.clusters.site import Site


@pytest.fixture(scope="session", params=["standalone", "yarn"])
def kind(request) -> str:
    """The words for tests/cluster/start. Its scope makes pytest group the tests by cluster."""
    return request.param


@pytest.fixture
def site(kind, clusters, tmp_path, own_home) -> Iterator[Site]:
    words = kind.split()
    site = Site(words[0], clusters.use(words), tmp_path)
    yield site
    for process in site.started:
        process.terminate()
        try:
            process.communicate(timeout=60)
        except (subprocess.TimeoutExpired, ValueError):
            process.kill()
