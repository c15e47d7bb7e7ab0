"""What plain java needs to start the driver, where spark-submit would only cost time."""

import os
from pathlib import Path
from urllib.parse import quote

from mlsubmit.host import folders, javaopts
from mlsubmit.host.files import cache_key, identity
from mlsubmit.host.installation import Installation
from mlsubmit.jvm import hadoop_defaults
from mlsubmit.jvm.build import driver_jar, hadoop_jars

# What a helper needs to start Spark: options of its JVM, and variables.
LOCAL_SPARK = tuple(
    f"-Dspark.{each}"
    for each in (
        "master=local[2]",
        "app.name=mlsubmit",
        "ui.enabled=false",
        "driver.host=localhost",
    )
)
LOCAL_SPARK_ENV = {"SPARK_LOCAL_DIRS": ".", "SPARK_LOCAL_IP": "127.0.0.1"}

_CORRECTIONS = [
    Path(__file__).with_name(name) for name in ("defects.yaml", "hooks.yaml", "corrections.py")
]
_RELOAD4J = ("reload4j-", "slf4j-reload4j-2.")
_LOG4J2 = ("/log4j-slf4j2-impl-", "/log4j-1.2-api-")


def own_options(level: str) -> list[str]:
    # Not as_uri(), which since Python 3.14 imports all of urllib.request.
    settings = "file://" + quote(bytes(Path(__file__).with_name("log4j.properties")))
    return [
        # The first two are what spark-submit would add.
        "-XX:+IgnoreUnrecognizedVMOptions",
        "-Djdk.reflect.useDirectMethodHandle=false",
        f"-Dlog4j.configuration={settings}",
        f"-Dmlsubmit.log.level={level}",
    ]


def runtime_jar(installation: Installation) -> Path:
    """The corrected copy that jobs run on. `probe.prepare` makes it."""
    key = cache_key(driver_jar(installation).path.name, [*map(identity, _CORRECTIONS)])
    return folders.cache_folder() / f"runtime-{key}.jar"


def class_path(installation: Installation, jar: Path | None = None) -> list[str]:
    """The driver's JAR, Spark, and the corrected runtime or `jar`.

    Log4j 2 takes longer to start than a short script to run, so the runtime's own reload4j
    stands in for it where there is one.
    """
    runtime = installation.runtime
    spark = installation.spark.used_jars()  # looking for any resource opens every JAR
    spark.sort(key=lambda jar: "/hadoop-client-" not in jar)  # the first to be searched
    logging = [*map(str, runtime.libraries(_RELOAD4J))]
    if len(logging) == len(_RELOAD4J):
        spark = [*logging, *(jar for jar in spark if not any(part in jar for part in _LOG4J2))]
    jars = jar or runtime_jar(installation), *runtime.executor_jars(), *runtime.gpu_jars()
    first = driver_jar(installation).path, hadoop_defaults.jar(installation.spark)
    return [*map(str, first), *spark, *map(str, jars)]


def helper_command(installation: Installation, jar: Path | None = None) -> list[str]:
    """A driver for our own scripts, up to its main class. It writes in its working directory."""
    return [
        str(installation.java.executable),
        *("-Xmx1g", "-XX:-UsePerfData", "-Djava.io.tmpdir=."),
        *own_options("WARN"),
        *javaopts.runtime_options(installation),
        *("-cp", os.pathsep.join([*class_path(installation, jar), *hadoop_jars()])),
    ]
