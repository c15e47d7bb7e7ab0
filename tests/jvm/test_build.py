"""Our Java is clean for javac too, and what is compiled and cached can be trusted."""

import os
import subprocess
import time
import zipfile

import pytest

from mlsubmit import SetupError
from mlsubmit.api.connection import connect
from mlsubmit.host import artifacts
from mlsubmit.host.installation import find_installation
from mlsubmit.jvm import build
from tests.support import cli, write

pytestmark = pytest.mark.usefixtures("workdir")


def damage_unseen(path):
    """Keeps the size and the time."""
    before, content = path.stat(), path.read_bytes()
    path.write_bytes(content[:50] + bytes(byte ^ 1 for byte in content[50:90]) + content[90:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.jvm
@pytest.mark.needs("javac")
def test_javac_has_no_warning(workdir):
    """The other runtime's adapter has its turn in that runtime's row of the matrix."""
    _, runtime, _ = installation = find_installation(None, None)
    driver = build.driver_jar(installation)
    sources = driver.copy_sources(workdir)
    if not runtime.is_systemml:
        sources += build.SOURCES.glob("agent/*.java")
    class_path = os.pathsep.join(driver.class_path())
    # The manifests in Spark's and the runtime's JARs name files that are not there.
    lint = ["-Xlint:all,-path", "-Werror", "-proc:none"]
    argv = ["javac", *lint, "-cp", class_path, "-d", "classes", *sources]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.jvm
def test_a_runtime_with_another_api_is_refused_by_name(workdir, monkeypatch):
    monkeypatch.setenv("MLSUBMIT_CACHE", str(workdir / "cache"))
    installation = find_installation(None, None)
    changed = workdir / "changed.jar"
    with zipfile.ZipFile(installation.runtime.jar) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith("/DMLTranslator.class"):
                content = content.replace(b"constructHops", b"constructHips")
            new.writestr(name, content)
    jar = build.driver_jar(
        installation._replace(runtime=installation.runtime._replace(jar=changed))
    )
    with pytest.raises(SetupError, match=r"does not fit the API of System.*constructHops"):
        jar.ensure()


@pytest.mark.parametrize("size", [100, 3 << 20])
def test_damage_that_keeps_size_and_time_is_seen(workdir, size):
    artifact = workdir / "thing"
    artifacts.build_once(artifact, lambda folder: write(folder / "out", "x" * size))
    time.sleep(0.2)  # after which a large file is trusted until it is touched
    assert artifacts.is_sound(artifact)
    damage_unseen(artifact)
    assert not artifacts.is_sound(artifact)


@pytest.mark.jvm
@pytest.mark.extended
def test_a_damaged_driver_is_rebuilt_and_the_sites_collector_is_kept(workdir, monkeypatch):
    monkeypatch.setenv("MLSUBMIT_CACHE", str(workdir / "cache"))
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:+UseG1GC")
    installation = find_installation(None, None)
    jar = build.driver_jar(installation)
    jar.ensure()
    whole = jar.path.read_bytes()
    damage_unseen(jar.path)
    done = cli("-f", write("s.dml", "print(1)"), "--launcher", "spark-submit")
    assert (done.returncode, done.stdout) == (0, "1\n"), done.stderr
    assert jar.path.read_bytes() == whole
    with connect([]) as ask:  # an agent's JVM starts with that collector too
        assert ask({"ask": "ready"})
