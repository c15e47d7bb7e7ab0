"""From what an attempt left behind to its exit code, its cause and whether to try again."""

import re
import signal
from collections.abc import Mapping
from typing import Any

from mlsubmit.clusters.base import Status
from mlsubmit.dml.script import Script
from mlsubmit.errors import MlsubmitError, SetupError
from mlsubmit.jobs import causes
from mlsubmit.jobs.record import SUCCESS, Ending, State, Stopped

_SPARK_OUT_OF_MEMORY = 52
_STAGE_CODES = {"setup": 3, "options": 2}
_OUT_OF_MEMORY = r"\bOutOfMemoryError|Java heap space|GC overhead limit|memory limits|OOMKilled"
_PASSING_FAULT = (
    r"ExecutorLostFailure|FetchFailedException|[Pp]reempted|lost\*? node"
    r"|Master removed our application"
    r"|All masters are unresponsive|SparkContext (was|has been) shut ?down|stopped SparkContext"
)
_OF_AN_EXECUTOR = rf"(?:Lost task|[Ll]ost executor|remove executor|Container).*({_OUT_OF_MEMORY})"
_KILLED_ON_THE_MASTER = "Master removed our application: KILLED"
# "Picked up" is how a JVM acknowledges JAVA_TOOL_OPTIONS and its like.
_NOISE = ("\t", "WARN", "Picked up ", "NOTE: Picked up ")
_LOGGED_ERROR = r"^(?:Caused by: |Exception in thread \S+ |Error:? |\S+ \S+ ERROR )(.+)"


def classify(
    outcome: Mapping[str, Any] | None,
    returncode: int | None,
    log: str,
    status: Status,
    script: Script | None,
    options: Mapping[str, Any],
) -> Ending:
    """The driver's own word counts first, then the cluster manager's, then the exit code.

    Success needs the driver's word: no exit code is taken for it.
    """
    if outcome and outcome["ok"]:
        return SUCCESS
    if outcome and not (was_interrupted(outcome) and status.state == "FAILED" and status.reason):
        return _reported_failure(outcome, log, status, script, options)
    if returncode != _SPARK_OUT_OF_MEMORY:
        # The driver may have outlived an executor that ran out of memory long ago.
        log = "\n".join(line for line in log.split("\n") if not re.search(_OF_AN_EXECUTOR, line))
    if returncode == _SPARK_OUT_OF_MEMORY or re.search(_OUT_OF_MEMORY, f"{status.reason} {log}"):
        code = 1 if returncode is None else _exit_code(returncode)
        return _out_of_memory(code, f"{status.reason} {log}", options)
    if status.is_final and status.reason and not (returncode and returncode < 0):
        state = State.KILLED if status.state == "KILLED" and not status.transient else State.FAILED
        code = SetupError.exit_code if status.is_setup_fault else 1
        return Ending(state, code, status.reason, transient=status.transient)
    return _unreported_failure(returncode or 0, log)


def was_interrupted(outcome: Mapping[str, Any]) -> bool:
    """YARN interrupts the script when it gives up on the application, and only it knows why."""
    return any("Interrupted" in kind for kind, _ in outcome["causes"])


def ending_for(error: BaseException) -> Ending:
    if isinstance(error, Stopped):
        return error.ending
    if isinstance(error, KeyboardInterrupt):
        return Ending(State.KILLED, 128 + signal.SIGINT, "interrupted")
    if isinstance(error, BrokenPipeError):
        return Ending(State.KILLED, 128 + signal.SIGPIPE, "stdout was closed")
    if isinstance(error, MlsubmitError):
        return Ending(State.FAILED, error.exit_code, error.message, error.hint)
    if isinstance(error, OSError):
        cause = ": ".join(str(part) for part in (error.filename, error.strerror) if part)
        return Ending(
            State.FAILED, 1, cause or str(error), "check free space and permissions there"
        )
    return Ending(State.FAILED, 1, f"the launcher failed: {error!r}")


def _reported_failure(
    outcome: Mapping[str, Any],
    log: str,
    status: Status,
    script: Script | None,
    options: Mapping[str, Any],
) -> Ending:
    chain = causes.with_parfor_cause([(kind, text) for kind, text in outcome["causes"]], log)
    failure = causes.explain(chain, script, log)
    text = "\n".join(f"{kind}: {message}" for kind, message in chain)
    if failure.is_scripts_own:
        return Ending(State.FAILED, 1, failure.cause, failure.hint, failure.location)
    if re.search(_OUT_OF_MEMORY, text):
        return _out_of_memory(1, text, options)._replace(location=failure.location)
    code = 3 if "could not load" in failure.cause else _STAGE_CODES.get(outcome["stage"], 1)
    # Someone who killed the application on the cluster does not want it back.
    cancelled = status.state == "KILLED" and not status.transient
    cancelled |= _KILLED_ON_THE_MASTER in text + log
    transient = status.transient or (not cancelled and bool(re.search(_PASSING_FAULT, text)))
    return Ending(State.FAILED, code, failure.cause, failure.hint, failure.location, transient)


def _unreported_failure(returncode: int, log: str) -> Ending:
    code = _exit_code(returncode)
    if code - 128 in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        name = signal.Signals(code - 128).name
        hint = "the kernel does that when memory runs short; try a lower --driver-memory"
        cause = f"the JVM was killed by {name}"
        return Ending(
            State.FAILED, code, cause, hint if name == "SIGKILL" else None, transient=True
        )
    if "A fatal error has been detected by the Java Runtime" in log:
        frame = re.search(r"Problematic frame:\n# *(.*)", log)
        cause = f"the JVM crashed in {frame[1] if frame else 'native code'}"
        return Ending(State.FAILED, code, cause, "if that names a BLAS library, use --blas java")
    errors = re.findall(_LOGGED_ERROR, log, re.MULTILINE)
    lines = [line for line in log.splitlines() if line.strip() and not line.startswith(_NOISE)]
    cannot_start = re.search(r"Could not create the Java Virtual|during initialization of VM", log)
    said = " ".join(lines[:2]) if cannot_start else (errors or lines or ["it left no message"])[-1]
    return Ending(
        State.FAILED,
        3 if cannot_start else code,
        f"the driver ended without a result: {causes.shorten(said)}",
        "check the Java options and --driver-memory" if cannot_start else None,
        transient=bool(re.search(_PASSING_FAULT, log)) and _KILLED_ON_THE_MASTER not in log,
    )


def _exit_code(returncode: int) -> int:
    return 128 - returncode if returncode < 0 else returncode or 1


def _out_of_memory(code: int, text: str, options: Mapping[str, Any]) -> Ending:
    on_cluster = not str(options.get("master")).startswith("local")
    side = "executor" if on_cluster and re.search(r"Lost task|ExecutorLost", text) else "driver"
    now = options.get(f"{side}_memory")
    remedy = f"raise --{side}-memory" + (f" above {now}" if now else "")
    if re.search(r"memory limits|OOMKilled", text):
        remedy = f"raise --conf spark.{side}.memoryOverhead"
    return Ending(State.FAILED, code, f"the {side} ran out of memory", remedy)
