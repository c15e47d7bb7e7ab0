"""Starts the driver with plain java, where spark-submit would only cost time."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from mlsubmit.clusters.base import Submission
from mlsubmit.host import artifacts, folders, javaopts
from mlsubmit.host.files import (
    cache_key,
    identity,
)
from mlsubmit.host.installation import Installation
from mlsubmit.host.javaopts import DRIVER_OPTIONS, SITE_DRIVER_OPTIONS
from mlsubmit.host.spark import EMBEDDED
from mlsubmit.launch.prepared import Prepared

# Properties, variables and files that only spark-submit acts on.
_SUBMIT_PROPERTIES = (
    *("spark.jars", "spark.files", "spark.archives", "spark.kerberos.", "spark.submit.pyFiles"),
    *("spark.driver.extraClassPath", "spark.driver.extraLibraryPath"),
    "spark.driver.userClassPathFirst",
)
_SUBMIT_VARIABLES = ("SPARK_SUBMIT_OPTS", "SPARK_DIST_CLASSPATH", "SPARK_PREPEND_CLASSES")
# Hive, the shell and other cluster managers. Looking for any resource opens every JAR.
_UNUSED = re.compile(
    r"/(hive-|derby-|datanucleus-|kubernetes-|mesos-|scala-compiler-|hadoop-yarn-server-"
    r"|spark-(hive|kubernetes|mesos|yarn|repl|graphx))[^/]*$"
)
_RELOAD4J = ("reload4j-", "slf4j-reload4j-2.")
_LOG4J2 = ("/log4j-slf4j2-impl-", "/log4j-1.2-api-")


def applies(job: Prepared, submission: Submission) -> bool:
    spec, spark = job.spec, job.installation.spark
    if spec.launcher != "auto" or not job.is_local or spark.found_by != EMBEDDED:
        return False
    conf = {**job.site, **submission.conf}
    # Anything in Spark's conf folder but its defaults is for spark-submit or log4j to read.
    site_files = [path.name for path in spark.conf_folder.glob("*") if path.suffix != ".template"]
    return not (
        spark.release != (3, 5)
        or any((spec.jars, spec.files, spec.archives, submission.args))
        or any(key.startswith(_SUBMIT_PROPERTIES) for key in conf)
        or any(name in os.environ or name in spec.env for name in _SUBMIT_VARIABLES)
        or any(name != "spark-defaults.conf" for name in site_files)
        or "log4j" in conf[DRIVER_OPTIONS] + conf.get(SITE_DRIVER_OPTIONS, "")
    )


def java_command(job: Prepared, submission: Submission, driver: Path) -> list[str]:
    conf = dict(submission.conf)
    options = f"{conf.pop(SITE_DRIVER_OPTIONS, '')} {conf.pop(DRIVER_OPTIONS)}"
    archive = class_archive(job.installation, driver)
    hadoop = [os.environ.get(name) for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR")]
    return [
        str(job.installation.java.executable),
        f"-Xmx{job.spec.driver_memory}",
        *([f"-XX:SharedArchiveFile={archive}"] if artifacts.is_sound(archive) else []),
        *own_options("INFO" if job.spec.verbose and not job.spec.warm else "WARN"),
        *javaopts.split(options),
        *(f"-D{key}={value}" for key, value in conf.items()),
        "-cp",
        os.pathsep.join([*class_path(job.installation, driver), *filter(None, hadoop)]),
        submission.main_class,
        *submission.app_args,
    ]


def own_options(log_level: str) -> list[str]:
    # Not as_uri(), which since Python 3.14 imports all of urllib.request.
    settings = "file://" + quote(bytes(folders.PACKAGE / "driver" / "log4j.properties"))
    return [
        # The first two are what spark-submit would add.
        "-XX:+IgnoreUnrecognizedVMOptions",
        "-Djdk.reflect.useDirectMethodHandle=false",
        f"-Dlog4j.configuration={settings}",
        f"-Dmlsubmit.log.level={log_level}",
    ]


def class_path(installation: Installation, driver: Path) -> list[str]:
    """In spark-submit's order: Spark, then the runtime.

    Log4j 2 takes longer to start than a short script to run, so the runtime's own reload4j
    stands in for it where there is one.
    """
    runtime = installation.runtime
    spark = [jar for jar in installation.spark.jars() if not _UNUSED.search(jar)]
    logging = [str(jar) for jar in runtime.libraries() if jar.name.startswith(_RELOAD4J)]
    if len(logging) == len(_RELOAD4J):
        spark = [*logging, *(jar for jar in spark if not any(part in jar for part in _LOG4J2))]
    # What else these releases need from their lib/ folder is known; of a later one it is not.
    is_known = (3, 2) <= runtime.release <= (3, 4)
    own = [runtime.bare_jar(), *runtime.executor_jars()] if is_known else [runtime.jar]
    return [str(driver), *spark, *map(str, (*own, *runtime.gpu_jars()))]


def class_archive(installation: Installation, driver: Path) -> Path:
    """The JVM checks the JARs again by itself, and ignores an archive that they have outgrown."""
    spark, runtime, java = installation
    inputs = (
        driver,
        folders.PACKAGE / "driver" / "training.dml",
        runtime.bare_jar(),
        spark.jars_folder,
        java.executable,
    )
    key = cache_key(java.version, [identity(p) for p in inputs if p.exists()])
    return folders.cache_folder() / f"classes-{key}.jsa"
