"""Files that the test clusters need, fetched once into the user's cache folder."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.cluster.daemons import ClusterError


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(base, "mlsubmit-test-clusters")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def maven_jar(coordinates: str, sha256: str) -> Path:
    _, artifact, version = coordinates.split(":")
    jar = cache_folder() / f"{artifact}-{version}.jar"
    if jar.exists():
        return jar
    maven = shutil.which("mvn")
    if maven is None:
        raise ClusterError(f"install Maven, so that {coordinates} can be fetched")
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        copy = [maven, "-B", "-q", "dependency:copy", f"-Dartifact={coordinates}"]
        if subprocess.run([*copy, f"-DoutputDirectory={folder}"], cwd=folder, stdout=2).returncode:
            raise ClusterError(f"Maven could not fetch {coordinates}")
        fetched = Path(folder, jar.name)
        if hashlib.sha256(fetched.read_bytes()).hexdigest() != sha256:
            raise ClusterError(f"{coordinates} does not have the expected SHA-256")
        return fetched.replace(jar)
