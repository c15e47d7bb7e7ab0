"""Compiles our Java sources with the compiler inside Spark, so that users need no JDK."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host import artifacts, folders, javaopts
from mlsubmit.host.files import (
    cache_key,
    identity,
)
from mlsubmit.host.installation import Installation
from mlsubmit.host.machine import utf8_locale

_COMPILER = "org.codehaus.commons.compiler.samples.CompilerDemo"


class CompiledJar(NamedTuple):
    """`path` is known without compiling anything; `ensure` makes the file exist."""

    path: Path
    sources: Sequence[Path]
    installation: Installation

    def ensure(self) -> None:
        if artifacts.is_sound(self.path):
            return
        try:
            artifacts.build_once(self.path, self._compile)
        except OSError as error:
            raise SetupError(
                f"cannot build {self.path}: {error.strerror}",
                "free some space there, or set MLSUBMIT_HOME to another folder",
            ) from None

    def _compile(self, folder: Path) -> Path:
        import zipfile

        spark, java = self.installation.spark, self.installation.java
        class_path = os.pathsep.join([*spark.jars(), *_hadoop_jars()])
        # Spark 2's compiler does not find Java 8's own classes by itself.
        core = [*java.home.glob("lib/rt.jar"), *java.home.glob("jre/lib/rt.jar")]
        boot = ["-bootclasspath", str(core[0])] if core else []
        compiled = subprocess.run(
            [
                *(str(java.executable), *javaopts.SHORT_LIVED),
                *("-cp", f"{spark.jars_folder}/*", _COMPILER, "-classpath", class_path),
                *(*boot, "-d", ".", *map(str, self.sources)),
            ],
            cwd=folder,
            env={**os.environ, "LC_ALL": utf8_locale()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if compiled.returncode != 0:
            said = os.fsdecode(compiled.stdout + compiled.stderr).strip()[:500]
            raise SetupError(
                f"our driver does not compile with Spark {spark.version}: {said}",
                "check that this Spark is complete and includes Hadoop, and that the disk has room",
            )
        with zipfile.ZipFile(folder / "out.jar", "w") as jar:
            # Fixed dates: equal sources give equal bytes, which clusters cache by content.
            for path in sorted(folder.rglob("*.class")):
                jar.writestr(zipfile.ZipInfo(str(path.relative_to(folder))), path.read_bytes())
        return folder / "out.jar"


def compiled_jar(name: str, sources: Sequence[Path], installation: Installation) -> CompiledJar:
    spark = installation.spark
    key = cache_key([*map(identity, sources)], str(spark.home), spark.version)
    return CompiledJar(folders.cache_folder() / f"{name}-{key}.jar", sources, installation)


def _hadoop_jars() -> list[str]:
    """A Spark built without Hadoop is told where it is by this variable."""
    jars: list[str] = []
    for entry in filter(None, os.environ.get("SPARK_DIST_CLASSPATH", "").split(os.pathsep)):
        jars += map(str, Path(entry).parent.glob("*.jar")) if entry.endswith("*") else [entry]
    return jars
