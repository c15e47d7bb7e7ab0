"""From what an attempt left behind to its exit code, its cause and whether to try again."""

import re
import signal
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from mlsubmit.backends.events import AppState, Outcome
from mlsubmit.errors import MlsubmitError, SetupError, shorten
from mlsubmit.host import connectors
from mlsubmit.host.cancel import (
    EXIT_CLOSED_PIPE,
    EXIT_INTERRUPTED,
    EXIT_KILLED,
    EXIT_TIMEOUT,
    Cancelled,
)
from mlsubmit.options.values import is_local_master
from mlsubmit.planning.checks import forced_heap
from mlsubmit.planning.plan import LaunchPlan
from mlsubmit.run.record import LOST, SUCCESS, ExitStatus, State

if TYPE_CHECKING:
    from mlsubmit.run.causes import Failure

_SPARK_OUT_OF_MEMORY = 52
_STAGE_CODES = {"setup": 3, "options": 2}
_OUT_OF_MEMORY = r"\bOutOfMemoryError|Java heap space|GC overhead limit|memory limits|OOMKilled"
_TRANSIENT_FAULT = (
    r"ExecutorLostFailure|FetchFailedException|[Pp]reempted|lost\*? node"
    r"|Master removed our application|Checkpoint block \S+ not found"
    r"|All masters are unresponsive|SparkContext (was|has been) shut ?down|stopped SparkContext"
)
_OF_AN_EXECUTOR = rf"(?:Lost task|[Ll]ost executor|remove executor|Container).*({_OUT_OF_MEMORY})"
_OF_ANOTHER_SPARK = "InvalidClassException: org.apache.spark.rpc."
_KILLED_ON_THE_MASTER = "Master removed our application: KILLED"
# "Picked up" is how a JVM acknowledges JAVA_TOOL_OPTIONS and its like.
_NOISE = ("\t", "WARN", "Picked up ", "NOTE: Picked up ")
_LOGGED_ERROR = r"^(?:Caused by: |Exception in thread \S+ |Error:? |\S+ \S+ ERROR )(.+)"


class Evidence(NamedTuple):
    outcome: Outcome | None
    # None where nobody here has seen the driver exit.
    returncode: int | None
    # The end of the attempt's log.
    log: str
    app: AppState


def classify(evidence: Evidence, plan: LaunchPlan | None, options: Mapping[str, Any]) -> ExitStatus:
    """The driver's own word counts first, then the cluster manager's, then the exit code.

    Success needs the driver's word: no exit code is taken for it.
    """
    outcome, returncode, log, status = evidence
    if outcome and outcome.ok:
        return SUCCESS
    if outcome and outcome.refusal:
        return ExitStatus(State.FAILED, *outcome.refusal)
    # YARN interrupts the script when it gives up on the application, and only it knows why.
    is_interrupted = outcome and any("Interrupted" in kind for kind, _ in outcome.causes)
    if outcome and returncode is None and not is_interrupted:
        # A driver that lived to tell was not killed, whatever the manager makes of its exit.
        status = status._replace(transient=False)
    if outcome and not (is_interrupted and status.state == "FAILED" and status.reason):
        from mlsubmit.run import causes  # a job that succeeds has no need of it

        outcome = outcome._replace(causes=causes.with_parfor_cause(outcome.causes, log))
        failure = causes.explain(outcome, plan, log)
        ending = _reported_failure(outcome, failure, log, status, plan, options)
        return ending._replace(
            location=failure.location, stack=failure.stack, variables=failure.variables
        )
    if returncode is None and status.state == "UNKNOWN":
        return LOST._replace(cause=status.reason or LOST.cause)
    ending = _silent_failure(returncode, log, status, plan, options)
    if returncode is None and status.url and not (ending.hint or outcome):
        return ending._replace(hint=f"the driver's log is at {status.url}")
    return ending


def _silent_failure(
    returncode: int | None,
    log: str,
    status: AppState,
    plan: LaunchPlan | None,
    options: Mapping[str, Any],
) -> ExitStatus:
    if returncode != _SPARK_OUT_OF_MEMORY:
        # The driver may have outlived an executor that ran out of memory long ago.
        log = "\n".join(line for line in log.split("\n") if not re.search(_OF_AN_EXECUTOR, line))
    if returncode == _SPARK_OUT_OF_MEMORY or re.search(_OUT_OF_MEMORY, f"{status.reason} {log}"):
        code = 1 if returncode is None else _exit_code(returncode)
        return _out_of_memory(code, f"{status.reason} {log}", plan, options)
    if status.is_final and status.reason and not (returncode and returncode < 0):
        state = State.KILLED if status.state == "KILLED" and not status.transient else State.FAILED
        code = SetupError.exit_code if status.is_setup_fault else 1
        return ExitStatus(state, code, status.reason, transient=status.transient)
    return _unreported_failure(returncode or 0, log)


def ending_for(error: BaseException) -> ExitStatus:
    if isinstance(error, Cancelled):
        state = State.TIMED_OUT if error.returncode == EXIT_TIMEOUT else State.KILLED
        return ExitStatus(state, error.returncode, error.cause, error.hint)
    if isinstance(error, KeyboardInterrupt):
        return ExitStatus(State.KILLED, EXIT_INTERRUPTED, "interrupted")
    if isinstance(error, BrokenPipeError):
        return ExitStatus(State.KILLED, EXIT_CLOSED_PIPE, "stdout was closed")
    if isinstance(error, MlsubmitError):
        is_transient = isinstance(error, SetupError) and error.transient
        return ExitStatus(
            State.FAILED, error.exit_code, error.message, error.hint, transient=is_transient
        )
    if isinstance(error, OSError):
        cause = ": ".join(str(part) for part in (error.filename, error.strerror) if part)
        return ExitStatus(
            State.FAILED, 1, cause or str(error), "check free space and permissions there"
        )
    if not isinstance(error, Exception):
        # Such as a scheduler's timeout, or sys.exit in a signal handler.
        return ExitStatus(State.KILLED, EXIT_KILLED, f"interrupted by {type(error).__name__}")
    return ExitStatus(State.FAILED, 1, f"the launcher failed: {error!r}")


def _reported_failure(
    outcome: Outcome,
    failure: "Failure",
    log: str,
    status: AppState,
    plan: LaunchPlan | None,
    options: Mapping[str, Any],
) -> ExitStatus:
    text = "\n".join(f"{kind}: {message}" for kind, message in outcome.causes)
    if failure.is_scripts_own:
        return ExitStatus(State.FAILED, 1, failure.cause, failure.hint)
    if re.search(_OUT_OF_MEMORY, text):
        return _out_of_memory(1, text, plan, options)
    fault = connectors.access_fault(text.split("\n"))
    if not (fault or status.transient or re.search(f"Lost task|{_TRANSIENT_FAULT}", text)):
        fault = connectors.unreachable(text.split("\n"))
    if fault and outcome.stage in ("script", "outputs"):
        return ExitStatus(State.FAILED, 1, fault.message, fault.hint)
    if fault:
        return ending_for(fault)
    if re.search(_TRANSIENT_FAULT, text) and _OF_ANOTHER_SPARK in log:
        fix = "run `pip install pyspark==VERSION` with the version of the nodes or the image"
        return ExitStatus(State.FAILED, 3, "the executors have another Spark than the driver", fix)
    code = 3 if "could not load" in failure.cause else _STAGE_CODES.get(outcome.stage, 1)
    # Someone who killed the application on the cluster does not want it back.
    cancelled = status.state == "KILLED" and not status.transient
    cancelled |= _KILLED_ON_THE_MASTER in text + log
    transient = status.transient or (not cancelled and bool(re.search(_TRANSIENT_FAULT, text)))
    hint = failure.hint
    if "Master removed our application: FAILED" in text + log:
        hint = "executors may not reach the driver: see spark.driver.host, and `doctor --master`"
    elif re.search(r"Lost task.*FileNotFoundException: File file:", text):
        hint = "an executor lacks this local path; pass a file with --in, or use a shared folder"
    return ExitStatus(State.FAILED, code, failure.cause, hint, transient=transient)


def _unreported_failure(returncode: int, log: str) -> ExitStatus:
    code = _exit_code(returncode)
    if code - 128 in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        name = signal.Signals(code - 128).name
        hint = "the kernel does that when memory runs short; try a lower --driver-memory"
        cause = f"the JVM was killed by {name}"
        return ExitStatus(
            State.FAILED, code, cause, hint if name == "SIGKILL" else None, transient=True
        )
    if "A fatal error has been detected by the Java Runtime" in log:
        frame = re.search(r"Problematic frame:\n# *(.*)", log)
        cause = f"the JVM crashed in {frame[1] if frame else 'native code'}"
        return ExitStatus(
            State.FAILED, code, cause, "if that names a BLAS library, use --blas java"
        )
    errors = re.findall(_LOGGED_ERROR, log, re.MULTILINE)
    lines = [line for line in log.splitlines() if line.strip() and not line.startswith(_NOISE)]
    cannot_start = re.search(r"Could not create the Java Virtual|during initialization of VM", log)
    said = " ".join(lines[:2]) if cannot_start else (errors or lines or ["it left no message"])[-1]
    return ExitStatus(
        State.FAILED,
        3 if cannot_start else code,
        f"the driver ended without a result: {shorten(said)}",
        "check the Java options and --driver-memory" if cannot_start else None,
        transient=bool(re.search(_TRANSIENT_FAULT, log)) and _KILLED_ON_THE_MASTER not in log,
    )


def _exit_code(returncode: int) -> int:
    return 128 - returncode if returncode < 0 else returncode or 1


def _out_of_memory(
    code: int, text: str, plan: LaunchPlan | None, options: Mapping[str, Any]
) -> ExitStatus:
    on_cluster = not is_local_master(options.get("master"))
    side = "executor" if on_cluster and re.search(r"Lost task|ExecutorLost", text) else "driver"
    now = options.get(f"{side}_memory")
    remedy = f"raise --{side}-memory" + (f" above {now}" if now else "")
    if side == "driver" and plan and (forced := forced_heap(plan.spec)):
        remedy = (
            f"its heap was {forced}, which _JAVA_OPTIONS sets over --driver-memory; change that"
        )
    if re.search(r"memory limits|OOMKilled", text):
        remedy = f"raise --conf spark.{side}.memoryOverhead"
    return ExitStatus(State.FAILED, code, f"the {side} ran out of memory", remedy)
