"""Finds Spark without importing pyspark, which takes 0.4 s."""

import contextlib
import os
import re
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import SetupError

EMBEDDED = "the pyspark package"
# Streaming state, the shell and the other cluster managers; and Hive, but for what ORC needs.
_UNUSED = "rocksdbjni-|kubernetes-|mesos-|scala-compiler-|spark-(kubernetes|mesos|repl|graphx)"
_HIVE = "hive-(?!storage-api)|derby-|datanucleus-|spark-hive"
_YARN = "hadoop-yarn-server-|spark-yarn"


class Spark(NamedTuple):
    home: Path
    version: str
    found_by: str
    jars_folder: Path

    @property
    def release(self) -> tuple[int, int]:
        major, minor = self.version.split(".")[:2]
        return int(major), int(minor)

    @property
    def submit(self) -> Path:
        return self.home / "bin" / "spark-submit"

    @property
    def conf_folder(self) -> Path:
        return Path(os.environ.get("SPARK_CONF_DIR") or self.home / "conf").absolute()

    def jars(self) -> list[str]:
        names = sorted(os.listdir(self.jars_folder))  # noqa: PTH208 (far quicker than Path objects)
        return [f"{self.jars_folder}/{name}" for name in names if name.endswith(".jar")]

    def used_jars(self, *, on_yarn: bool = False, with_hive: bool = False) -> list[str]:
        """Spark's JARs that the runtime can need. A user's own JARs may need any."""
        unused = [_UNUSED, *([] if with_hive else [_HIVE]), *([] if on_yarn else [_YARN])]
        pattern = re.compile(f"/({'|'.join(unused)})[^/]*$")
        return [jar for jar in self.jars() if not pattern.search(jar)]


def find_spark(chosen: str | None, master: str | None = None) -> Spark:
    """Looks in --spark-home, SPARK_HOME, PATH (for a cluster), pyspark, then findspark."""
    for variable in ("SPARK_CONF_DIR", "HADOOP_CONF_DIR", "YARN_CONF_DIR"):
        folders = os.environ.get(variable, "")
        if folders and not any(map(os.path.isdir, folders.split(os.pathsep))):
            raise SetupError(
                f"{variable} is {folders}, which is not a folder", "correct or unset it"
            )
    if chosen:
        return _inspect(Path(chosen), "--spark-home")
    if variable := os.environ.get("SPARK_HOME", ""):
        return _inspect(Path(variable).absolute(), "SPARK_HOME")
    if master and not master.startswith("local") and (site := find_site_spark()):
        return site
    if package := package_folder("pyspark"):
        return _inspect(package, EMBEDDED)
    try:
        import findspark

        return _inspect(Path(findspark.find()), "findspark")
    except (ImportError, ValueError):
        raise SetupError(
            "Spark was not found", "run `pip install 'pyspark==3.5.*'`, or set SPARK_HOME"
        ) from None


def find_site_spark() -> Spark | None:
    """The Spark 3 or 4 of the spark-submit on PATH, unless SPARK_HOME is set or it is pip's."""
    for folder in () if os.environ.get("SPARK_HOME") else os.get_exec_path():
        if os.access(submit := os.path.join(folder, "spark-submit"), os.X_OK):  # noqa: PTH118
            top = Path(submit).resolve().parent.parent
            # Distributions put a wrapper in bin/, beside the real installation.
            for home in (top, top / "lib/spark", top / "lib/spark3", top / "libexec"):
                with contextlib.suppress(SetupError):
                    found = _inspect(home, "the spark-submit on PATH")
                    if found.release[0] >= 3:
                        return found
    return None


def package_folder(name: str) -> Path | None:
    found = PathFinder.find_spec(name)
    return Path(found.origin).parent if found and found.origin else None


def _inspect(home: Path, found_by: str) -> Spark:
    for folder in (home / "jars", *home.glob("assembly/target/scala-*/jars")):
        names = "\n".join(os.listdir(folder)) if os.path.isdir(folder) else ""  # noqa: PTH112, PTH208
        core = re.search(r"^spark-core_[\d.]+-(\d+\.\d+.*)\.jar$", names, re.MULTILINE)
        if core and (home / "bin" / "spark-submit").is_file():
            return Spark(home, core[1], found_by, folder)
    raise SetupError(
        f"{found_by} is {home}, which has no bin/spark-submit with jars/spark-core_*.jar",
        "point it at the top folder of a Spark installation, or unset it to use the embedded Spark",
    )
