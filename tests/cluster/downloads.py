"""Files that the test clusters need, fetched once into the user's cache folder."""

import hashlib
import os
import sys
import urllib.request
from pathlib import Path

from tests.cluster.daemons import ClusterError

MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(base, "mlsubmit-test-clusters")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def maven_jar(coordinates: str, sha256: str) -> Path:
    group, artifact, version = coordinates.split(":")
    jar = cache_folder() / f"{artifact}-{version}.jar"
    if jar.exists():
        return jar
    repository = os.environ.get("MLSUBMIT_TEST_MAVEN") or MAVEN_CENTRAL
    url = f"{repository}/{group.replace('.', '/')}/{artifact}/{version}/{jar.name}"
    print(f"fetching {url}", file=sys.stderr)
    try:
        with urllib.request.urlopen(url, timeout=120) as reply:
            content = reply.read()
    except OSError as error:
        raise ClusterError(f"{url}: {error} (MLSUBMIT_TEST_MAVEN names a mirror)") from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ClusterError(f"{url} does not have the expected SHA-256")
    partial = jar.with_suffix(f".{os.getpid()}")
    partial.write_bytes(content)
    return partial.replace(jar)
