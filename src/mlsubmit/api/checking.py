"""`check`: what the compiler says about a job, which is not run."""

import contextlib
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mlsubmit.api.submission import JobFiles, keywords
from mlsubmit.backends.base import Owner
from mlsubmit.backends.choose import backend_for
from mlsubmit.errors import MlsubmitError, SetupError, UsageError, failure_text
from mlsubmit.host.cancel import EXIT_TIMEOUT, Cancel, Cancelled, signals_set
from mlsubmit.host.streams import Capture, Streams
from mlsubmit.host.workspace import Workspace
from mlsubmit.options.keywords import Options, StrPath
from mlsubmit.options.layers import Layer
from mlsubmit.options.values import AUTO
from mlsubmit.planning.facts import ESTIMATED, InputInfo
from mlsubmit.planning.plan import LaunchPlan
from mlsubmit.planning.planner import build_plan, new_id
from mlsubmit.planning.profiles import gather
from mlsubmit.run import autosizing, delivery
from mlsubmit.run.classify import ending_for
from mlsubmit.run.compiling import as_check, compile_script
from mlsubmit.run.known_shapes import stage_shapes
from mlsubmit.run.record import Ending

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ScriptError(MlsubmitError):
    """`details` has the `cause`, `file`, `line`, `source` and `hint`, or None for each."""

    def __init__(self, ending: Ending, plan: LaunchPlan) -> None:
        file, _, lines = (ending.location or "").rpartition(":")
        line = int(lines) if lines.isdigit() else None
        source = source_line(plan, file, line)
        place = f"{ending.location}\n    {source}" if source else ending.location
        status = {"cause": ending.cause, "location": place, "hint": None}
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
    room, cancel, inputs = autosizing.room_here(plan), Cancel(), dict[str, InputInfo]()
    cancel.time_out(plan.policy.timeout)
    compiling = as_check(plan, room.driver if plan.spec.driver_memory == AUTO else None)
    with signals_set(cancel), contextlib.closing(Workspace(plan.work)) as workspace:
        owner = Owner(workspace, cancel, streams.warn, inputs.__setitem__)
        delivery.check_targets(plan.outputs, streams)
        try:
            stage_shapes(compiling, owner, streams)
            ending, operations = compile_script(compiling, owner, streams)
        except Cancelled as stop:
            if stop.returncode != EXIT_TIMEOUT:
                raise
            raise ScriptError(ending_for(stop), plan) from None
    for refusal in (
        each for each in (UsageError, SetupError) if each.exit_code == ending.returncode
    ):
        raise refusal(str(ending.cause), ending.hint)
    if ending.returncode:
        raise ScriptError(ending, plan)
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


def source_line(plan: LaunchPlan, file: str, line: int | None) -> str | None:
    texts = (each.text for each in plan.request.files if each.shown == file)
    lines = _lines(next(texts, ""))
    return lines[line - 1].strip()[:200] or None if line and line <= len(lines) else None


@functools.lru_cache(maxsize=16)
def _lines(text: str) -> list[str]:
    return text.split("\n")


def _warnings_of_a_run(plan: LaunchPlan) -> tuple[str, ...]:
    """A script can be checked where its cluster cannot be reached from."""
    try:
        return backend_for(plan.spec).adapt(plan).warnings
    except SetupError as error:
        return (*plan.warnings, f"a run would be refused here: {error.message}")


def _shape(info: InputInfo | None) -> Mapping[str, Any]:
    info = info or InputInfo("")
    return {"rows": info.rows, "columns": info.columns, "estimated": info.fingerprint == ESTIMATED}
