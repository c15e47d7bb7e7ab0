"""Hadoop's default settings without their prose, since a start parses those files five times."""

import re
from pathlib import Path

from mlsubmit.host import artifacts, folders
from mlsubmit.host.files import cache_key, identity
from mlsubmit.host.spark import Spark

_PROSE = rb"(?s)\s*(?:<!--.*?-->|<description>.*?</description>)"


def jar(spark: Spark) -> Path:
    return folders.cache_folder() / f"defaults-{cache_key(identity(spark.jars_folder))}.jar"


def ensure(spark: Spark) -> None:
    artifacts.build_once(jar(spark), lambda folder: _build(spark, folder / "defaults.jar"))


def _build(spark: Spark, target: Path) -> Path:
    """Writes the JAR of Hadoop's defaults, which is empty for a Spark without Hadoop."""
    from zipfile import ZipFile

    with ZipFile(target, "w") as short:
        short.writestr("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\n")
        for path in sorted(spark.jars_folder.glob("hadoop-client-api-*.jar"))[:1]:
            with ZipFile(path) as hadoop:
                for name in hadoop.namelist():
                    if re.fullmatch(r"\w+-default\.xml", name):
                        short.writestr(name, re.sub(_PROSE, b"", hadoop.read(name)))
    return target
