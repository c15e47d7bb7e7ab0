"""What a job would find on this machine, each part on its own so that one fault hides no other."""

import os
import shutil
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from mlsubmit.errors import MlsubmitError, SetupError
from mlsubmit.host import folders
from mlsubmit.host import java as javas
from mlsubmit.host.blas import automatic_blas
from mlsubmit.host.installation import find_fitting_java
from mlsubmit.host.machine import default_driver_memory, memory_bytes
from mlsubmit.host.runtime import find_runtime
from mlsubmit.host.site import site_properties
from mlsubmit.host.spark import find_spark
from mlsubmit.options.values import format_size

_Found = TypeVar("_Found")
_JAVA_FOR_THE_DEFAULTS = range(17, 22)


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str
    fix: str | None = None


def diagnose(spark_home: str | None, runtime_home: str | None) -> list[Check]:
    checks: list[Check] = []

    def look(
        name: str, find: Callable[[], _Found], describe: Callable[[_Found], str]
    ) -> _Found | None:
        try:
            found = find()
            checks.append(Check(name, True, describe(found)))
        except MlsubmitError as error:
            checks.append(Check(name, False, error.message, error.hint))
            return None
        return found

    spark = look(
        "spark",
        lambda: find_spark(spark_home),
        lambda s: f"{s.version} at {s.home}, from {s.found_by}",
    )
    runtime = look(
        "runtime",
        lambda: find_runtime(runtime_home),
        lambda r: f"{r.product} {r.version} at {r.jar}, from {r.found_by}",
    )
    look(
        "java",
        lambda: _working(
            find_fitting_java(spark, runtime)
            if spark and runtime
            else javas.find_java(_JAVA_FOR_THE_DEFAULTS, "the embedded SystemDS")
        ),
        lambda java: f"{java.version} at {java.home}, from {java.found_by}",
    )
    if spark:
        look(
            "site",
            lambda: site_properties(spark, None),
            lambda site: f"{len(site)} properties in {spark.conf_folder / 'spark-defaults.conf'}",
        )
    look("bash", _bash, lambda path: f"{path}, which spark-submit needs")
    hadoop = os.environ.get("HADOOP_CONF_DIR") or os.environ.get("YARN_CONF_DIR")
    checks.append(
        Check("hadoop", True, hadoop or "not configured; --master yarn needs HADOOP_CONF_DIR")
    )
    memory = f"{format_size(memory_bytes())}; the driver's default is {default_driver_memory()}"
    checks.append(Check("memory", True, memory))
    look(
        "blas", automatic_blas, lambda found: f"{found[0].name if found[0] else 'java'}: {found[1]}"
    )
    look(
        "home",
        folders.cache_folder,
        lambda cache: f"jobs in {folders.jobs_folder()}, caches in {cache}",
    )
    return checks


def _working(java: javas.Java) -> javas.Java:
    """A release file is enough for a plan; a doctor has to see it start."""
    if javas.ask_version(java.executable, java.found_by) is None:
        raise SetupError(f"{java.executable} does not start", "reinstall it, or set JAVA_HOME")
    return java


def _bash() -> str:
    if path := shutil.which("bash"):
        return path
    raise SetupError("bash is not on PATH, and spark-submit needs it", "install bash")
