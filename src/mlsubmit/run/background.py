"""Supervisors in a process and a session of their own: a detached job's, and a successor.

The child inherits the job's lock, so the job is never without a supervisor.
"""

import contextlib
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

from mlsubmit.backends.choose import backend_at, backend_for
from mlsubmit.errors import MlsubmitError, SetupError, log_to_stderr
from mlsubmit.host import descriptors, folders, schema
from mlsubmit.host.cancel import Cancel, Cancelled, handle_signals, signals_set
from mlsubmit.host.streams import Streams
from mlsubmit.host.workspace import Workspace
from mlsubmit.options.redaction import IN_MEMORY
from mlsubmit.planning.plan import LaunchPlan, work_folder
from mlsubmit.run.folder import JobFolder
from mlsubmit.run.record import ORPHANED, ExitStatus
from mlsubmit.run.recorder import Recorder
from mlsubmit.run.recovery import spawn_supervisor
from mlsubmit.run.staging import Linked
from mlsubmit.run.supervisor import Supervisor


class Handover(NamedTuple):
    """What a detached supervisor needs. It goes through a pipe, since it may hold secrets."""

    plan: LaunchPlan
    linked: Linked
    # A descriptor that ends with the process to which the job still belongs.
    lifeline: int | None


def detach(plan: LaunchPlan, linked: Linked, recorder: Recorder, lifeline: int | None) -> None:
    """Hands a staged job, with its temporary folder, to a supervisor process of its own."""
    recorder.update()
    if not recorder.is_lasting or recorder.lock is None or not recorder.folder.record.exists():
        raise SetupError(
            f"a detached job needs a record, and {folders.jobs_folder()} cannot be written",
            "free some space, or set MLSUBMIT_HOME to a writable folder",
        )
    spec = plan.spec
    inputs = {
        name: each if isinstance(each, str) else IN_MEMORY for name, each in spec.inputs.items()
    }
    staged = tuple(each._replace(source=inputs[each.name]) for each in plan.inputs)
    plan = plan._replace(spec=spec._replace(inputs=inputs), inputs=staged, script=None)
    message = json.dumps(schema.to_json(Handover(plan, linked, lifeline))).encode()
    reader, writer = descriptors.pipe()
    try:
        spawn_supervisor(
            "detach", recorder.folder, recorder.lock, reader, *filter(None, [lifeline])
        )
        descriptors.write_all(writer, message, Cancel())
    except BrokenPipeError:
        hint = f"see {recorder.folder.supervisor_log}"
        raise SetupError("the job's supervisor could not start", hint) from None
    finally:
        descriptors.close(writer)


def _supervise_detached(folder: JobFolder, lock: int, pipe: int, cancel: Cancel) -> None:
    with open(pipe, "rb") as message:
        plan, linked, lifeline = schema.from_json(Handover, json.load(message))
    recorder = Recorder(folder, folder.read(), lock, plan.secrets.of(plan.spec), Streams())
    workspace = Workspace(plan.work, adopt=True)
    supervisor = Supervisor(recorder, workspace, cancel, plan.policy.timeout)
    if lifeline and (plan.spec.deploy_mode != "cluster" or plan.spec.orphan != "keep"):
        orphaned = Cancelled(ORPHANED.returncode, "the process that awaited it has ended")
        cancel.watch(lambda: orphaned if descriptors.readable([lifeline], 0) else None)

    def run() -> ExitStatus:
        # The temporary folder is gone before the record says that the job has ended.
        with contextlib.closing(workspace):
            return supervisor.run(plan, backend_for(plan.spec), linked)

    supervisor.conclude(run)


def _succeed(folder: JobFolder, lock: int, pipe: int, cancel: Cancel) -> None:
    """Takes over a job whose supervisor has died.

    Whoever started us reads `pipe` to its end: the job is running or over, or we say why not.
    """
    recorder = Recorder(folder, folder.read(), lock, [], Streams())
    handle = recorder.record.cluster
    assert handle
    if recorder.record.options.get("orphan") == "kill":
        cancel.set(Cancelled(ORPHANED.returncode, str(ORPHANED.cause)))

    def take_over() -> ExitStatus | None:
        with contextlib.closing(work), contextlib.suppress(SetupError):
            return supervisor.take_over(run, on_running=answer.close)
        return None

    with open(pipe, "w") as answer:
        try:
            with contextlib.closing(Workspace(work_folder(f"{folder.id}-{os.getpid()}"))) as work:
                supervisor = Supervisor(
                    recorder, work, cancel, recorder.record.options.get("timeout")
                )
                run = backend_at(handle.master).attach(handle, supervisor.context)
                supervisor.conclude(take_over)
        except MlsubmitError as error:
            # The lock goes first, so that the reader may try again at once.
            recorder.close()
            if not answer.closed:
                json.dump([error.message, error.hint, getattr(error, "transient", False)], answer)


def _main(role: str, folder: str, lock: str, pipe: str) -> None:
    log_to_stderr()
    handle_signals()
    supervise, cancel = _supervise_detached if role == "detach" else _succeed, Cancel()
    # The record has what there is to say about such an error.
    with signals_set(cancel), contextlib.suppress(MlsubmitError):
        supervise(JobFolder(Path(folder)), int(lock), int(pipe), cancel)


if __name__ == "__main__":
    _main(*sys.argv[1:])
