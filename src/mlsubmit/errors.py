"""The one exception tree. Each class knows the exit code that the command line gives it."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

REDACTED = "*********(redacted)"
_LONGEST_CAUSE = 600
# What comes before a password inside a URL, and the password. It may hold a slash, unless it then
# looks like a port and a path.
URL_PASSWORD = (
    r"(://[^\s/:@\[]{0,500}:|jdbc:oracle:\w+:[^\s/:@]{1,500}/)"
    r"([^\s/]{1,500}|(?!\d{0,5}[/,])[^\s@]{1,500})(?=@)"
)


def without_passwords(text: str) -> str:
    """Any URL in it keeps all but its password."""
    return re.sub(URL_PASSWORD, lambda url: url[1] + REDACTED, text) if "@" in text else text


def url_passwords(text: str) -> list[str]:
    return [password for _, password in re.findall(URL_PASSWORD, text)] if "@" in text else []


class MlsubmitError(Exception):
    """A problem that is reported as a cause and a remedy, without a traceback."""

    exit_code = 1

    def __init__(self, message: str, hint: str | None = None) -> None:
        self.message = without_passwords(message)
        self.hint = hint and without_passwords(hint)
        super().__init__(self.message, self.hint)

    def __str__(self) -> str:
        return f"{self.message}\n  hint: {self.hint}" if self.hint else self.message

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        return f"{type(self).__name__}: {self}".split("\n")


class UsageError(MlsubmitError, ValueError):
    """Bad usage or input, found before launch."""

    exit_code = 2


class SetupError(MlsubmitError):
    """The environment cannot run the job: Java, Spark, runtime, cluster configuration or GPU."""

    exit_code = 3
    # Set where waiting may help, as with a master that does not answer.
    transient = False


class JobFailed(MlsubmitError):
    """The job ran and did not succeed. `job` is its `Job`, and `cause` says why."""

    def __init__(self, job: Any) -> None:
        super().__init__(f"job {job.id} {job.state}: {failure_text(job.status())}")
        self.args = (job,)
        self.job = job
        self.cause: str | None = job.cause
        self.exit_code: int = job.returncode


class MlsubmitWarning(UserWarning):
    """Something that the user should know, but that does not stop the job."""


def log(message: str, *values: object) -> None:
    """To the logger "mlsubmit". Unless `logging` is loaded nobody listens, and loading is slow."""
    if logging := sys.modules.get("logging"):
        logging.getLogger("mlsubmit").debug(message, *values, stacklevel=2)


def log_to_stderr() -> None:
    """For a process of ours, if MLSUBMIT_DEBUG is set."""
    if os.environ.get("MLSUBMIT_DEBUG"):
        import logging

        logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
        logging.getLogger("mlsubmit").setLevel(logging.DEBUG)


def failure_text(status: Mapping[str, Any]) -> str:
    """A few lines on a job that did not succeed: the cause, the line, a hint and the log."""
    details = {"hint:": status["hint"], "log:": status.get("log")}
    lines = [f"at {status['location']}"] if status["location"] else []
    lines += trace_lines(status)
    lines += (f"{label} {text}" for label, text in details.items() if text)
    return "\n  ".join([str(status["cause"]), *lines])


def trace_lines(status: Mapping[str, Any]) -> list[str]:
    """The variables of a failed line, and the calls that led there. Repeated calls stand once."""
    values = (_variable(name, each) for name, each in status["variables"].items())
    lines = [f"with {', '.join(values)}"] if status["variables"] else []
    for inner, outer in pairwise(status["stack"]):
        name = f"{inner['function']}()" if inner["function"] else inner["file"]
        line = f"in {name}, called from {outer['file']}:{outer['line']}"
        if line not in lines and not outer["file"].startswith("builtin:"):
            lines.append(line)
    return lines


def _variable(name: str, variable: Mapping[str, Any]) -> str:
    if "value" in variable:
        value = variable["value"]
        if isinstance(value, bool):
            return f"{name} = {str(value).upper()}"
        return f"{name} = {value!r}" if variable["type"] == "string" else f"{name} = {value}"
    sizes = (variable.get(key) for key in ("rows", "columns"))
    shape = " x ".join("?" if size is None else str(size) for size in sizes)
    return (
        f"{name} ({variable['type']})"
        if shape == "? x ?"
        else f"{name} ({shape} {variable['type']})"
    )


def did_you_mean(wrong: str, known: Iterable[str], least: float = 0.6) -> str | None:
    """A hint that names the known word nearest to `wrong`, if their likeness is at `least`."""
    from difflib import get_close_matches

    by_folded = {word.lower(): word for word in known}
    nearest = get_close_matches(wrong.lower(), by_folded, n=1, cutoff=least)
    return f"did you mean {by_folded[nearest[0]]}?" if nearest else None


def shorten(text: str, lines: int = 2) -> str:
    """The start of a message of Java's, without its stack."""
    kept = [line for line in text.strip().split("\n") if not line.startswith("\tat ")][:lines]
    joined = "\n".join(kept)
    return joined if len(joined) <= _LONGEST_CAUSE else f"{joined[:_LONGEST_CAUSE]}..."
