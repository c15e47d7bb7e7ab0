"""Starts the driver with plain java, where spark-submit would only cost time."""

import os

from mlsubmit.clusters.base import Submission
from mlsubmit.host import artifacts, javaopts
from mlsubmit.host.javaopts import DRIVER_OPTIONS, SITE_DRIVER_OPTIONS
from mlsubmit.host.spark import EMBEDDED
from mlsubmit.jvm.archive import class_archive
from mlsubmit.jvm.classpath import class_path, own_options
from mlsubmit.launch.prepared import Prepared

# Properties, variables and files that only spark-submit acts on.
_SUBMIT_PROPERTIES = (
    *("spark.jars", "spark.files", "spark.archives", "spark.kerberos.", "spark.submit.pyFiles"),
    *("spark.driver.extraClassPath", "spark.driver.extraLibraryPath"),
    "spark.driver.userClassPathFirst",
)
_SUBMIT_VARIABLES = ("SPARK_SUBMIT_OPTS", "SPARK_DIST_CLASSPATH", "SPARK_PREPEND_CLASSES")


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


def java_command(job: Prepared, submission: Submission) -> list[str]:
    conf = dict(submission.conf)
    options = f"{conf.pop(SITE_DRIVER_OPTIONS, '')} {conf.pop(DRIVER_OPTIONS)}"
    archive = class_archive(job.installation)
    hadoop = [os.environ.get(name) for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR")]
    return [
        str(job.installation.java.executable),
        f"-Xmx{job.spec.driver_memory}",
        *([f"-XX:SharedArchiveFile={archive}"] if artifacts.is_sound(archive) else []),
        *own_options("INFO" if job.spec.verbose and not job.spec.warm else "WARN"),
        *javaopts.split(options),
        *(f"-D{key}={value}" for key, value in conf.items()),
        "-cp",
        os.pathsep.join([*class_path(job.installation), *filter(None, hadoop)]),
        submission.main_class,
        *submission.app_args,
    ]
