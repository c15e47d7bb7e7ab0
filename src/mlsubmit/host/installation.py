"""A Spark, a runtime and a Java that fit each other."""

from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import SetupError
from mlsubmit.host.java import Java, find_java, inspect_java
from mlsubmit.host.runtime import Runtime, find_runtime
from mlsubmit.host.spark import Spark, find_spark

# From this Spark release on: the oldest and the newest Java that it runs on.
_JAVA_BY_SPARK = {
    (4, 2): (17, 25),
    (4, 0): (17, 21),
    (3, 5): (8, 21),
    (3, 3): (8, 17),
    (3, 0): (8, 11),
    (0, 0): (8, 8),
}


class Installation(NamedTuple):
    spark: Spark
    runtime: Runtime
    java: Java

    def versions(self) -> dict[str, str]:
        return {
            "spark": self.spark.version,
            "runtime": f"{self.runtime.product} {self.runtime.version}",
            "java": self.java.version,
        }


def find_installation(
    spark_home: str | None, runtime_home: str | None, master: str | None = None
) -> Installation:
    spark, runtime = find_spark(spark_home, master), find_runtime(runtime_home)
    return Installation(spark, runtime, find_fitting_java(spark, runtime))


def find_fitting_java(spark: Spark, runtime: Runtime) -> Java:
    """A Java for this Spark and runtime. Raises `SetupError` if none fits both."""
    pair = f"{runtime.product} {runtime.version} on Spark {spark.version}"
    for_spark = _java_versions(spark)
    suitable = range(max(for_spark.start, runtime.least_java), for_spark.stop)
    if not suitable or runtime.is_systemml != (spark.release < (3, 0)):
        wanted = "2.4" if runtime.is_systemml else "3.5"
        raise SetupError(
            f"{pair} cannot run (the runtime is from {runtime.found_by}, "
            f"Spark from {spark.found_by})",
            f"set SPARK_HOME or --spark-home to a Spark {wanted}",
        )
    return find_java(suitable, pair)


def find_java_for(spark: Spark, home: str | None) -> Java:
    """For a helper that needs no runtime: the Java at `home`, or if that is gone any that fits."""
    known = inspect_java(Path(home), "the job's record") if home else None
    return known or find_java(_java_versions(spark), f"Spark {spark.version}")


def _java_versions(spark: Spark) -> range:
    oldest, newest = next(java for since, java in _JAVA_BY_SPARK.items() if spark.release >= since)
    return range(oldest, newest + 1)
