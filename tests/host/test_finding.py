"""Finding Java, Spark and the runtime in each layout, and saying what is wrong."""

import json
import zipfile
from pathlib import Path

import pytest

from mlsubmit import SetupError, plan
from mlsubmit.cli.main import run_command
from mlsubmit.host import java, machine
from mlsubmit.host.installation import find_installation
from mlsubmit.host.runtime import find_runtime
from mlsubmit.host.spark import find_spark
from tests.support import write

pytestmark = pytest.mark.usefixtures("workdir")


def fake_java(folder, version):
    write(folder / "release", f'JAVA_VERSION="{version}"\n')
    write(folder / "bin/java", "#!/bin/sh\nexit 1\n").chmod(0o755)
    return folder


def fake_runtime(path, package="sysds", class_version=61):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Implementation-Version: 9.9\n")
        for name in ("api/DMLScript", "conf/DMLConfig"):
            jar.writestr(f"org/apache/{package}/{name}.class", bytes([0] * 7 + [class_version]))
    return path


@pytest.mark.parametrize(
    "variable", ["SPARK_HOME", "JAVA_HOME", "SYSTEMDS_ROOT", "SYSTEMML_HOME", "SPARK_CONF_DIR"]
)
def test_a_wrong_variable_is_named_and_never_passed_over(variable, monkeypatch, capfd):
    monkeypatch.setenv(variable, "/no/such/folder")
    for words in (["-f", "demo"], ["doctor"]):
        assert run_command(words) == 3
        assert f"{variable} is /no/such/folder" in "".join(capfd.readouterr())


@pytest.mark.parametrize(
    "jar", ["target/SystemDS.jar", "lib/systemds-9.9.jar", "SystemDS.jar", "systemds-9.9.jar"]
)
def test_each_layout_is_understood(jar, workdir):
    fake_runtime(workdir / jar)
    write(workdir / jar.replace(Path(jar).name, "systemds-9.9-sources.jar"), "")
    runtime = find_runtime(str(workdir))
    assert (runtime.jar, runtime.product, runtime.version) == (workdir / jar, "SystemDS", "9.9")


def test_a_source_builds_jcuda_jars_are_used(workdir):
    fake_runtime(workdir / "target/SystemDS.jar")
    jcuda = [write(workdir / f"target/lib/{name}.jar", "") for name in ("jcublas", "jcuda")]
    write(workdir / "target/lib/guava.jar", "")
    argv = plan("demo", runtime_home=workdir, gpu=True, launcher="spark-submit").argv
    assert argv[argv.index("--jars") + 1].split(",")[1:] == list(map(str, jcuda))


def test_the_jars_content_decides_and_must_fit_spark(workdir):
    fake_runtime(workdir / "SystemDS.jar", package="sysml", class_version=52)
    with pytest.raises(SetupError, match=r"(?s)SystemML 9.9 on Spark 3.5.* cannot run.*Spark 2.4"):
        find_installation(None, str(workdir))


def test_a_flag_beats_a_variable(workdir, monkeypatch):
    embedded = find_spark(None).home
    monkeypatch.setenv("SPARK_HOME", "/no/such/folder")
    assert plan("demo", spark_home=embedded).argv[0] == str(embedded / "bin/spark-submit")


def test_a_java_that_suits_is_taken_over_the_first_on_path(workdir, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(fake_java(workdir / "new", "25.0.1") / "bin"))
    monkeypatch.setattr(java, "USUAL_FOLDERS", [f"{workdir}/jvm/*"])
    fake_java(workdir / "jvm/old", "1.8.0_402")
    least = 17 if find_spark(None).version.startswith("4") else find_runtime(None).least_java
    with pytest.raises(
        SetupError, match=rf"(?s)only Java 1.8.0_402, 25.0.1 .*needs Java {least}.*install"
    ):
        plan("demo")
    fitting = fake_java(workdir / "jvm/right", "17.0.2")
    assert plan("demo").argv[0] == str(fitting / "bin/java")
    monkeypatch.setenv("JAVA_HOME", str(workdir / "new"))
    with pytest.raises(SetupError, match=f"(?s)JAVA_HOME .* is Java 25.0.1.*JAVA_HOME={fitting}"):
        plan("demo")


@pytest.mark.jvm
def test_doctor_shows_what_was_found_and_why(capfd):
    assert run_command(["doctor", "--json"]) == 0
    details = {
        check["name"]: check["detail"] for check in json.loads(capfd.readouterr().out)["checks"]
    }
    assert details["spark"].endswith("from the pyspark package")
    assert details["runtime"].startswith("SystemDS 3.")


@pytest.mark.parametrize(
    ("cgroup", "limit_file"),
    [("0::/a/b", "a/memory.max"), ("4:memory:/a", "memory/memory.limit_in_bytes")],
)
def test_a_containers_limit_counts(cgroup, limit_file, workdir):
    write("proc/self/cgroup", f"{cgroup}\n")
    write("sys/fs/cgroup/a/b/memory.max", "max\n")
    write(f"sys/fs/cgroup/{limit_file}", "1073741824\n")
    assert machine.memory_bytes(workdir) == 1024**3


@pytest.mark.parametrize(("gibibytes", "heap"), [(64, "8g"), (4, "3g"), (0.25, "512m")])
def test_the_default_heap_is_capped(gibibytes, heap, monkeypatch):
    monkeypatch.setattr(machine, "memory_bytes", lambda: int(gibibytes * 1024**3))
    assert f"-Xmx{heap}" in plan("demo").argv
