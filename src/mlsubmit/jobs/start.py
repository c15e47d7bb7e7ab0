"""From layers of options to a job that is planned, running or finished."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mlsubmit.host import folders
from mlsubmit.host.files import (
    could_write,
)
from mlsubmit.jobs import datafiles
from mlsubmit.jobs.folder import JobFolder
from mlsubmit.jobs.record import Record
from mlsubmit.jobs.streams import Streams
from mlsubmit.launch.prepared import Prepared, prepare
from mlsubmit.launch.workfolder import WorkFolder
from mlsubmit.options.layers import Layer, resolve

if TYPE_CHECKING:
    from mlsubmit.jobs.recorder import Recorder
    from mlsubmit.launch.pool import Pool


class Finished(NamedTuple):
    """A detached job counts once it is handed over."""

    folder: JobFolder
    record: Record
    # Loaded early where there is no lasting folder to load them from.
    outputs: dict[str, object] | None


def prepare_job(layers: Sequence[Layer], cwd: Path, job_id: str | None = None) -> Prepared:
    """Makes every check that needs no JVM, and leaves nothing behind but caches."""
    job_id = job_id or new_id()
    root, warnings = folders.jobs_folder(), []
    if not could_write(root):
        warnings.append(f"{root} cannot be written, so this job leaves no record")
        root = WorkFolder.of(job_id).path
    folder = JobFolder(root / job_id)
    resolved = resolve(layers, {"job.id": job_id, "job.dir": str(folder.data)})
    job = prepare(resolved, job_id, cwd, folder.path, folder.events)
    job.warnings.extend(warnings)
    return job


def prepare_rerun(folder: JobFolder, record: Record, overrides: Layer) -> Prepared:
    """No profile is read again: the record holds what the first run's profile gave."""
    from mlsubmit.jobs import rerun

    job_id, warnings, cwd = new_id(), list[str](), Path(record["cwd"])
    layers = [rerun.recorded_layer(folder, record, job_id, warnings), overrides]
    rerun.check_complete(resolve(layers, {}).spec)
    job = prepare_job(layers, cwd if cwd.is_dir() else overrides.base, job_id)
    job.warnings.extend(warnings)
    return job


def run_job(
    job: Prepared,
    streams: Streams,
    pool: "Pool | None" = None,
    on_recorded: "Callable[[Recorder], None] | None" = None,
) -> Finished:
    """Raises for what keeps the job from starting. What befalls it later is in its record."""
    from mlsubmit.host.workspace import Workspace
    from mlsubmit.jobs import supervisor
    from mlsubmit.jobs.opening import open_record

    workspace = Workspace(job.work.path)
    recorder, is_handed_over = None, False
    try:
        datafiles.check_targets(job)
        staged = datafiles.stage_inputs(job, streams)
        recorder = open_record(job, streams)
        is_lasting = not job.folder.is_relative_to(job.work.path)
        if on_recorded:
            on_recorded(recorder)
        if job.spec.detach:
            from mlsubmit.jobs.detached import hand_over

            hand_over(job, staged, recorder, is_lasting)
            is_handed_over = True
        else:
            supervisor.supervise(job, staged, recorder, workspace, pool)
        outputs = None if is_lasting else datafiles.load_outputs(recorder.folder, recorder.record)
        return Finished(recorder.folder, recorder.record, outputs)
    finally:
        if recorder:
            recorder.let_go()
        workspace.close(keep_folder=is_handed_over)


def new_id() -> str:
    # A letter first, so that no YAML reader or spreadsheet takes an id for a number.
    return "abcdf"[os.urandom(1)[0] % 5] + os.urandom(6).hex()[1:]
