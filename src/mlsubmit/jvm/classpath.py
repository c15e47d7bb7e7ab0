"""What plain java needs to start the driver, where spark-submit would only cost time."""

import os
from pathlib import Path
from urllib.parse import quote

from mlsubmit.host import javaopts
from mlsubmit.host.installation import Installation
from mlsubmit.jvm import hadoop_defaults
from mlsubmit.jvm.build import driver_jar, hadoop_jars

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


def class_path(installation: Installation) -> list[str]:
    """The driver's JAR, Spark and the runtime. It needs `ensure_copies`.

    Log4j 2 takes longer to start than a short script to run, so the runtime's own reload4j
    stands in for it where there is one.
    """
    runtime = installation.runtime
    spark = installation.spark.used_jars()  # looking for any resource opens every JAR
    spark.sort(key=lambda jar: "/hadoop-client-" not in jar)  # the first to be searched
    logging = [*map(str, runtime.libraries(_RELOAD4J))]
    if len(logging) == len(_RELOAD4J):
        spark = [*logging, *(jar for jar in spark if not any(part in jar for part in _LOG4J2))]
    # Spark 4's ANTLR cannot read the runtime's grammar, so there the runtime's own copy must win.
    comes_first = installation.spark.release >= (4, 0)
    # What else these releases need from their lib/ folder is known; of a later one it is not.
    is_bare = comes_first or (3, 2) <= runtime.release <= (3, 4)
    jars = [runtime.bare_jar(), *runtime.executor_jars()] if is_bare else [runtime.jar]
    own = [*map(str, (*jars, *runtime.gpu_jars()))]
    first = driver_jar(installation).path, hadoop_defaults.jar(installation.spark)
    return [*map(str, first), *(own + spark if comes_first else spark + own)]


def ensure_copies(installation: Installation) -> None:
    installation.runtime.ensure_bare_jar()
    hadoop_defaults.ensure(installation.spark)


def helper_command(installation: Installation) -> list[str]:
    """A driver for our own scripts, up to its main class. It writes in its working directory."""
    return [
        str(installation.java.executable),
        *("-Xmx1g", "-XX:-UsePerfData", "-Djava.io.tmpdir=."),
        *own_options("WARN"),
        *javaopts.runtime_options(installation),
        *("-cp", os.pathsep.join([*class_path(installation), *hadoop_jars()])),
    ]
