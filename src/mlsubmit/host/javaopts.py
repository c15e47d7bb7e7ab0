"""Java options, and the one string in which Spark carries a list of them."""

import re
import shlex
from collections.abc import Iterable

from mlsubmit.errors import UsageError
from mlsubmit.host.installation import Installation

DRIVER_OPTIONS = "spark.driver.extraJavaOptions"
EXECUTOR_OPTIONS = "spark.executor.extraJavaOptions"
SITE_DRIVER_OPTIONS = "spark.driver.defaultJavaOptions"
# For a helper JVM, which is over before an optimising compiler would pay.
SHORT_LIVED = ("-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
# A driver spends its first seconds in code that runs once, where the optimising compiler would
# take a core and gain nothing. So it waits 30 times as long, except for the numeric kernels.
_KERNELS = ("matrix.data.Lib*::*", "util.UtilFunctions::computeNnz")
_LATE_OPTIMISER = (
    *("-XX:Tier3InvocationThreshold=1000", "-XX:Tier3MinInvocationThreshold=500"),
    *("-XX:Tier3CompileThreshold=5000", "-XX:Tier4InvocationThreshold=150000"),
    *("-XX:Tier4MinInvocationThreshold=20000", "-XX:Tier4CompileThreshold=400000"),
    *("-XX:Tier4BackEdgeThreshold=400000", "-XX:CompileCommand=quiet"),
)
_NOTES = r"(NOTE: )?Picked up |WARNING: |\s|$"
# What Spark 3.5's launcher opens, and java.lang.ref, which SystemDS adds.
_OPENED = (
    *("java.lang", "java.lang.invoke", "java.lang.ref", "java.lang.reflect", "java.io"),
    *("java.net", "java.nio", "java.util", "java.util.concurrent", "java.util.concurrent.atomic"),
    *("jdk.internal.ref", "sun.nio.ch", "sun.nio.cs", "sun.security.action", "sun.util.calendar"),
)


def runtime_options(installation: Installation) -> list[str]:
    """What the runtime needs in every JVM that it runs in, driver or executor."""
    options = ["-Dfile.encoding=UTF-8"]
    if installation.java.major > 8:
        options += [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in _OPENED]
    if installation.runtime.least_java >= 17:
        options.append("--add-modules=jdk.incubator.vector")
    return options


def for_one_job(installation: Installation) -> list[str]:
    """The options for a driver that will not be kept warm."""
    if installation.java.major < 17:
        return []
    scaled = f"-XX:CompileCommand=CompileThresholdScaling,{installation.runtime.package}.runtime"
    return [*_LATE_OPTIMISER, *(f"{scaled}.{methods},0.03" for methods in _KERNELS)]


def first_complaint(output: str) -> str:
    """The first line of a failed helper JVM that is not one of its usual notes."""
    lines = [line for line in output.splitlines() if not re.match(_NOTES, line)]
    return re.sub(r"org\.codehaus\S+ ", "", " ".join(lines[:2]))[:500] or "it left no message"


def join(options: Iterable[str]) -> str:
    return " ".join(map(_quoted, options))


def split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(
            f"the Java options cannot be read: {error}", "balance the quotes"
        ) from None


def _quoted(option: str) -> str:
    if re.fullmatch(r"[^\s\"'\\]+", option):
        return option
    return '"' + option.replace("\\", "\\\\").replace('"', '\\"') + '"'
