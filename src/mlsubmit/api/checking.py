"""`check`: what the compiler says about a job, which is not run."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlsubmit.api.submission import JobFiles, keywords
from mlsubmit.backends.choose import backend_for
from mlsubmit.errors import MlsubmitError, SetupError, UsageError, failure_text
from mlsubmit.host.cancel import EXIT_TIMEOUT, Cancel, Cancelled, signals_set
from mlsubmit.host.streams import Capture, Streams
from mlsubmit.host.workspace import Workspace
from mlsubmit.options.keywords import Options, StrPath
from mlsubmit.options.layers import Layer
from mlsubmit.options.values import AUTO
from mlsubmit.planning.check_plan import as_check
from mlsubmit.planning.facts import ESTIMATED, InputInfo
from mlsubmit.planning.launch import Bindings
from mlsubmit.planning.operations import operations_of
from mlsubmit.planning.plan import LaunchPlan
from mlsubmit.planning.planner import build_plan, new_id
from mlsubmit.planning.profiles import gather
from mlsubmit.run import autosizing
from mlsubmit.run.classify import ending_for
from mlsubmit.run.record import ExitStatus, Record
from mlsubmit.run.recorder import Recorder
from mlsubmit.run.supervisor import Supervisor

if TYPE_CHECKING:
    from typing_extensions import Unpack

_TRACE_BYTES = 65536


class ScriptError(MlsubmitError):
    """A mistake in a script.

    `details` has the `cause`, `file`, `line`, `source` and `hint`, or None for each.
    """

    def __init__(self, ending: ExitStatus, plan: LaunchPlan) -> None:
        file, _, lines = (ending.location or "").rpartition(":")
        line = int(lines) if lines.isdigit() else None
        source = source_line(plan, file, line)
        place = f"{ending.location}\n    {source}" if source else ending.location
        status: dict[str, Any] = {"cause": ending.cause, "location": place, "hint": None}
        status |= {
            "stack": [each._asdict() for each in ending.stack],
            "variables": ending.variables,
        }
        super().__init__(failure_text(status), ending.hint)
        self.exit_code = ending.returncode
        self.details = {"cause": ending.cause, "file": file or None, "line": line}
        self.details |= {"source": source, "hint": ending.hint}


def check(
    script: StrPath | None = None,
    *,
    job: JobFiles = None,
    profile: str | None = None,
    **options: "Unpack[Options]",
) -> dict[str, Any]:
    """Compiles what `submit` would run, on this machine, and runs and writes nothing.

    Returns the `operations`, costliest first, the `inputs`' shapes, and the `driver_memory` that
    `auto` would choose, with its `reason`. Raises `MlsubmitError` for a mistake in the script.
    """
    return check_job(keywords({"script": script, **options}), job, profile, Capture())


def check_job(top: Layer, job: JobFiles, profile: str | None, streams: Streams) -> dict[str, Any]:
    plan = build_plan(gather(top, job, profile), top.base, new_id())
    for warning in _warnings_of_a_run(plan):
        streams.warn(warning)
    room = autosizing.room_here(plan)
    heap = room.driver if plan.spec.driver_memory == AUTO else None
    told, record = _compile(as_check(plan, heap), streams)
    operations, inputs = operations_of(told, plan), record.inputs
    chosen = autosizing.choose(operations, plan, room, inputs)
    computed = dict.fromkeys(each for each in operations if not each.is_transfer)
    return {
        "operations": [
            each.public() | {"source": source_line(plan, each.file, each.line)}
            for each in sorted(computed, key=lambda each: -(each.memory_bytes or 0))
        ],
        "inputs": {name: _shape(inputs.get(name)) for name in plan.spec.inputs},
        "driver_memory": chosen.driver_memory,
        "reason": chosen.reason,
    }


def _compile(plan: LaunchPlan, streams: Streams) -> tuple[Sequence[Mapping[str, Any]], Record]:
    """What the driver tells of each operation, and the check's record. Raises if it fails."""
    backend, cancel = backend_for(plan.spec), Cancel()
    launch = backend.launch(plan, Bindings(plan.tag(1)))
    with (
        signals_set(cancel),
        contextlib.closing(Workspace(plan.work)) as workspace,
        contextlib.closing(Recorder.open(launch, streams)) as recorder,
    ):
        supervisor = Supervisor(recorder, workspace, cancel, plan.policy.timeout)
        try:
            ending = supervisor.run(plan, backend, supervisor.stage(plan, backend))
        except Cancelled as stop:
            if stop.returncode != EXIT_TIMEOUT:
                raise
            ending = ending_for(stop)
        if ending.returncode == 0 and supervisor.outcome:
            return supervisor.outcome.operations, recorder.record
        if plan.spec.debug and not plan.spec.verbose:
            streams.err(recorder.log.tail(_TRACE_BYTES).encode(), Cancel())
    cause, hint = (text and recorder.scrubber.text(text) for text in (ending.cause, ending.hint))
    for refusal in (UsageError, SetupError):
        if refusal.exit_code == ending.returncode:
            raise refusal(str(cause), hint)
    variables = recorder.scrubbed(ending.variables)
    raise ScriptError(ending._replace(cause=cause, hint=hint, variables=variables), plan)


def source_line(plan: LaunchPlan, file: str, line: int | None) -> str | None:
    texts = (each.text for each in plan.files if each.shown == file)
    lines = _lines(next(texts, ""))
    return lines[line - 1].strip()[:200] or None if line and line <= len(lines) else None


@functools.lru_cache(maxsize=16)
def _lines(text: str) -> list[str]:
    return text.split("\n")


def _warnings_of_a_run(plan: LaunchPlan) -> tuple[str, ...]:
    """The warnings that a run would give, with one more if it would be refused here."""
    try:
        return tuple(backend_for(plan.spec).launch(plan, Bindings(plan.tag(1))).warnings)
    except SetupError as error:
        return (*plan.warnings, f"a run would be refused here: {error.message}")


def _shape(info: InputInfo | None) -> Mapping[str, Any]:
    info = info or InputInfo("")
    return {"rows": info.rows, "columns": info.columns, "estimated": info.fingerprint == ESTIMATED}
