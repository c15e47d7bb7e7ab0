"""Compiles our Java sources with the compiler inside Spark, so that users need no JDK."""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host import artifacts, folders, javaopts, processes
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.files import cache_key, identity, write_atomically
from mlsubmit.host.installation import Installation
from mlsubmit.host.java import Java
from mlsubmit.host.machine import utf8_locale
from mlsubmit.host.runtime import Runtime
from mlsubmit.host.spark import Spark

DRIVER = "mlsubmit.driver.Driver"
WARM_DRIVER = "mlsubmit.driver.WarmDriver"
CLUSTER_DRIVER = "mlsubmit.driver.ClusterDriver"
PROBE = "mlsubmit.driver.Probe"
PATCHER = "mlsubmit.driver.Patcher"
# Its argument is Agent, YarnAgent, StandaloneAgent or KubernetesAgent.
AGENT = "mlsubmit.agent.Agent"
EXECUTOR_PLUGIN = "mlsubmit.executors.Plugin"
# The scheme under which executors reach the job's folder on its driver's disk.
DRIVER_DISK, DRIVER_DISK_CLASS = "driver", "mlsubmit.executors.DriverDisk"

SOURCES = Path(__file__).with_name("java") / "mlsubmit"
_COMPILER = "org.codehaus.commons.compiler.samples.CompilerDemo"
_FAMILY_IMPORT = r"(?m)^(import (?:org\.apache|mlsubmit))\.sysds\."
_SECONDS_TO_COMPILE = 600
_WITH_TABLES = 3, 1


class CompiledJar(NamedTuple):
    """A JAR of our Java. `path` is known without compiling; `ensure` makes the file."""

    path: Path
    sources: Sequence[Path]
    spark: Spark
    java: Java
    runtime: Runtime | None

    def ensure(self, cancel: Cancel | None = None) -> None:
        try:
            artifacts.build_once(self.path, lambda to: self._compile(to, cancel), cancel=cancel)
        except OSError as error:
            raise SetupError(
                f"cannot build {self.path}: {error.strerror}",
                "free some space there, or set MLSUBMIT_HOME to another folder",
            ) from None

    def class_path(self) -> list[str]:
        runtime = [self.runtime.jar, *self.runtime.executor_jars()] if self.runtime else []
        return [*self.spark.jars(), *hadoop_jars(), *map(str, runtime)]

    def copy_sources(self, folder: Path) -> list[Path]:
        """Copies the sources, with SystemML's package in place of SystemDS's if need be."""
        family = self.runtime.prefix if self.runtime else "sysds"
        for source in self.sources:
            text = re.sub(_FAMILY_IMPORT, rf"\1.{family}.", source.read_text(encoding="utf-8"))
            write_atomically(folder / source.name, text.encode())
        return [folder / source.name for source in self.sources]

    def _compile(self, folder: Path, cancel: Cancel | None) -> Path:
        import zipfile  # only a first run pays for it

        spark, java = self.spark, self.java
        # Spark 2's compiler does not find Java 8's own classes by itself.
        core = [*java.home.glob("lib/rt.jar"), *java.home.glob("jre/lib/rt.jar")]
        argv = [
            *(str(java.executable), *javaopts.SHORT_LIVED, "-cp", f"{spark.jars_folder}/*"),
            *(_COMPILER, "-classpath", os.pathsep.join(self.class_path()), "-d", "."),
            *(["-bootclasspath", str(core[0])] if core else []),
            *map(str, self.copy_sources(folder)),
        ]
        env = {"LC_ALL": utf8_locale()}
        done = processes.run(argv, timeout=_SECONDS_TO_COMPILE, env=env, cwd=folder, cancel=cancel)
        if done.returncode != 0:
            raise self._failure(os.fsdecode(done.stdout + done.stderr).replace(f"{folder}/", ""))
        with zipfile.ZipFile(folder / "out.jar", "w") as jar:
            # Fixed dates: equal sources give equal bytes, which clusters cache by content.
            for path in sorted(folder.rglob("*.class")):
                jar.writestr(zipfile.ZipInfo(str(path.relative_to(folder))), path.read_bytes())
        return folder / "out.jar"

    def _failure(self, output: str) -> SetupError:
        said = javaopts.first_complaint(output)
        if self.runtime and ".java" in said and "hadoop" not in said:
            return SetupError(
                f"our driver does not fit the API of {self.runtime.product} {self.runtime.version} "
                f"on Spark {self.spark.version}: {said}",
                "use SystemDS 3.2 to 3.4 or SystemML 1.2, or upgrade mlsubmit",
            )
        return SetupError(
            f"our driver does not compile with Spark {self.spark.version}: {said}",
            "check that this Spark is complete and includes Hadoop, and that the disk has room",
        )


def has_tables(installation: Installation) -> bool:
    """Whether our code for the executors fits: it needs the plugins and the SQL of Spark 3.1."""
    return not installation.runtime.is_systemml and installation.spark.release >= _WITH_TABLES


def driver_jar(installation: Installation) -> CompiledJar:
    spark, runtime, java = installation
    for_executors = ("tables", "executors") if has_tables(installation) else ()
    sources = _sources("driver", "storage", "corrections", runtime.prefix, *for_executors)
    return compiled_jar("driver", sources, spark, java, runtime)


def agent_jar(manager: str, spark: Spark, java: Java) -> CompiledJar:
    """The agent for one manager, or for "". A Spark may lack the others' libraries."""
    own = dict.fromkeys(("EventLogs", "Agent", f"{manager.capitalize()}Agent"))
    sources = [*(SOURCES / "agent" / f"{name}.java" for name in own), *_sources("storage")]
    if spark.release >= _WITH_TABLES:
        sources += [SOURCES / "tables" / name for name in ("Catalog.java", "Snapshots.java")]
    return compiled_jar(f"{manager}agent", sources, spark, java)


@cache
def _sources(*packages: str) -> tuple[Path, ...]:
    parts = [SOURCES / package for package in packages]
    return (*(p / n for p in parts for n in sorted(os.listdir(p)) if n.endswith(".java")),)  # noqa: PTH208


@cache
def _version_of(sources: tuple[Path, ...]) -> str:
    """They are part of the package, so they do not change while it is loaded."""
    return cache_key(*map(identity, sources))


def compiled_jar(
    name: str, sources: Sequence[Path], spark: Spark, java: Java, runtime: Runtime | None = None
) -> CompiledJar:
    inputs = _version_of(tuple(sources)), runtime and identity(runtime.jar)
    # Code that was compiled against one Java's library may not link with an older one's.
    key = cache_key(inputs, str(spark.home), spark.version, java.major)
    return CompiledJar(folders.cache_folder() / f"{name}-{key}.jar", sources, spark, java, runtime)


def hadoop_jars() -> list[str]:
    """The JARs of a Spark built without Hadoop, from SPARK_DIST_CLASSPATH."""
    jars: list[str] = []
    for entry in filter(None, os.environ.get("SPARK_DIST_CLASSPATH", "").split(os.pathsep)):
        jars += map(str, Path(entry).parent.glob("*.jar")) if entry.endswith("*") else [entry]
    return jars
