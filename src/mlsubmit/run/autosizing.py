"""Gathers what `--driver-memory auto` goes by: the compiler's word, the room, earlier peaks."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from hashlib import sha256
from itertools import islice

from mlsubmit.backends.base import Backend, RunContext
from mlsubmit.backends.choose import backend_for
from mlsubmit.errors import MlsubmitError
from mlsubmit.host import folders
from mlsubmit.host.machine import default_driver_memory, largest_heap
from mlsubmit.host.streams import Streams
from mlsubmit.options.values import format_size, shown_bytes, size_bytes
from mlsubmit.planning import sizing
from mlsubmit.planning.check_plan import as_check
from mlsubmit.planning.facts import InputInfo, Sizing
from mlsubmit.planning.launch import Bindings
from mlsubmit.planning.operations import Operation, operations_of
from mlsubmit.planning.plan import LaunchPlan
from mlsubmit.planning.sizing import Peak, Room
from mlsubmit.run import store
from mlsubmit.run.classify import ending_for
from mlsubmit.run.folder import DamagedRecord, JobFolder
from mlsubmit.run.record import ExitStatus, Record, State
from mlsubmit.run.recorder import Recorder
from mlsubmit.run.supervisor import Supervisor

_NEWEST_JOBS = 300
_LOG_BYTES = 65536
# The peak of a run on far smaller inputs is mostly the JVM's own, and tells nothing.
_MOST_GROWTH = 10


def room_here(plan: LaunchPlan) -> Room:
    """The room for heaps, on the guess that a cluster's nodes are like this machine."""
    is_local, heap = plan.is_local, largest_heap()
    cores = plan.spec.driver_cores or 1 if plan.spec.deploy_mode == "cluster" else os.cpu_count()
    return Room(heap, None if is_local else heap, size_bytes(default_driver_memory()), cores or 1)


def size(
    plan: LaunchPlan, backend: Backend, recorder: Recorder, context: RunContext, may_be_warm: bool
) -> ExitStatus | None:
    """Puts the sizes in the record, or returns how the job ends if its script does not compile."""
    room = room_here(plan)._replace(**backend.largest_heaps(plan, context))
    check = as_check(plan, room.driver, may_be_warm=may_be_warm)
    ending, operations, inputs = _compile(check, recorder, context)
    if ending.returncode and plan.spec.deploy_mode != "cluster":
        return ending
    if ending.returncode:
        # A remote driver may reach files that this machine does not.
        reason = f"the script does not compile on this machine ({ending.cause})"
        recorder.warn(f"--driver-memory auto takes the default, since {reason}")
        chosen = Sizing(format_size(min(room.default, room.driver)), recorder.scrubber.text(reason))
    else:
        chosen = choose(operations, plan, room, {**recorder.record.inputs, **inputs})
    recorder.update(sizing=chosen)
    recorder.streams.note(f"--driver-memory auto is {chosen.driver_memory}: {chosen.reason}")
    return None


def _compile(
    check: LaunchPlan, job: Recorder, context: RunContext
) -> tuple[ExitStatus, list[Operation], Mapping[str, InputInfo]]:
    """Runs a job's check on its staged inputs, in silence, since the job itself will warn."""
    backend = backend_for(check.spec)
    launch = backend.launch(check, Bindings(check.tag(1)))
    with contextlib.closing(Recorder.open(launch, Streams())) as recorder:
        supervisor = Supervisor(recorder, context.workspace, context.cancel, None)
        try:
            ending = supervisor.run(check, backend, {})
        except MlsubmitError as error:
            ending = ending_for(error)
        if ending.returncode:
            job.log.write(recorder.log.tail(_LOG_BYTES).encode())
    told = supervisor.outcome.operations if supervisor.outcome else ()
    return ending, operations_of(told, check), recorder.record.inputs


def choose(
    operations: Sequence[Operation], plan: LaunchPlan, room: Room, inputs: Mapping[str, InputInfo]
) -> Sizing:
    is_unknown = any(each.memory_bytes is None for each in operations)
    return sizing.choose(
        operations, plan, room, _earlier_peak(plan, inputs) if is_unknown else None
    )


def _earlier_peak(plan: LaunchPlan, inputs: Mapping[str, InputInfo]) -> Peak | None:
    """Of runs of the same text, scaled up for larger inputs.

    A peak includes garbage, so of runs with the same values the lowest is nearest to the need.
    """
    given, runs = plan.secrets.options(plan.spec), _runs_of(plan)
    alike = [r for r in runs if all(r.options.get(n) == given.get(n) for n in ("nvargs", "args"))]
    peaks, shortfalls, with_spark = [], [], 0.0
    for run in alike or runs:
        growth = max(1, _cells(inputs) / max(1, _cells(run.inputs)))
        if growth > _MOST_GROWTH:
            continue
        peak, heap = (run.stats.get(f"{name}_heap_bytes", 0) * growth for name in ("peak", "max"))
        if run.cause == "the driver ran out of memory" and heap:
            shortfalls.append(Peak(round(2 * heap), f"job {run.id} ran out of {shown_bytes(heap)}"))
        elif run.stats.get("spark_instructions") and run.options.get("exec") != "spark":
            # It does not tell what the driver would have needed, only that it was more.
            with_spark = max(with_spark, heap)
        elif run.state == State.SUCCEEDED and peak and not run.stats.get("spark_instructions"):
            reason = f"job {run.id} suggests a peak of {shown_bytes(peak)}"
            percent = (run.sizing and run.sizing.buffer_pool_percent) or sizing.DEFAULT_POOL_PERCENT
            peaks.append(Peak(round(peak), reason, bool(alike), round(heap * percent / 100)))
    peaks = [peak for peak in peaks if peak.bytes * sizing.PEAK_MARGIN > with_spark]
    enough = (min if alike else max)(peaks, default=None)
    too_little = max(shortfalls, default=None)
    if enough and not (too_little and too_little.bytes / 2 > enough.bytes):
        return enough
    return too_little


def _runs_of(plan: LaunchPlan) -> list[Record]:
    digest, runs = plan.script and sha256(plan.script).hexdigest(), []
    for job in islice(store.finished(), _NEWEST_JOBS) if digest else ():
        with contextlib.suppress(DamagedRecord):
            folder = JobFolder(folders.jobs_folder() / job["id"])
            if str(digest) in str(folder.read_json().get("script")):
                runs.append(folder.read())
    return runs


def _cells(inputs: Mapping[str, InputInfo]) -> int:
    return sum((each.rows or 0) * (each.columns or 0) for each in inputs.values())
