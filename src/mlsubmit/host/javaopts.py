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


def first_complaint(output: str) -> str:
    """Of a helper JVM that failed, without its notes on JAVA_TOOL_OPTIONS and on modules."""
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
