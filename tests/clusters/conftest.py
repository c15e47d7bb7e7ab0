import subprocess
from collections.abc import Iterator

import pytest

from tests.cluster import control
from tests.cluster.daemons import state_root
from tests.clusters.site import Site


class Clusters:
    """Keeps one cluster up at a time, since idle ones would slow the rest on a small machine."""

    def __init__(self) -> None:
        self._kind: str | None = None

    def use(self, words: list[str]) -> dict[str, str]:
        if self._kind != words[0]:
            self.stop()
            # One that was started by hand stays up, which makes reruns quick.
            self._kind = None if (state_root() / words[0] / "ready.json").exists() else words[0]
        return control.start(words)

    def stop(self) -> None:
        if self._kind:
            control.stop(self._kind)


@pytest.fixture(scope="session")
def clusters() -> Iterator[Clusters]:
    running = Clusters()
    yield running
    running.stop()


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
