"""Stages a job's inputs before launch, and delivers its outputs after success."""

import os
from pathlib import Path
from typing import BinaryIO, Literal

from mlsubmit.dml.parameters import read_arguments
from mlsubmit.errors import MlsubmitError
from mlsubmit.host.files import (
    make_private,
)
from mlsubmit.jobs.folder import JobFolder
from mlsubmit.jobs.record import Record
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.jobs.streams import Streams
from mlsubmit.launch.prepared import Prepared, arguments
from mlsubmit.options.values import is_uri

_KINDS: dict[str, Literal["frame", "scalar"]] = {"frame": "frame", "scalar": "scalar"}


def check_targets(job: Prepared) -> None:
    for name, target in job.spec.outputs.items():
        from mlsubmit.data.outputs import check_target

        if target and not is_uri(target):
            check_target(name, target)


def stage_inputs(job: Prepared, streams: Streams) -> dict[str, str]:
    """Returns the path for each input, and adds what the user should know to `job.warnings`."""
    given = {name: value.text for name, value in arguments(job.spec).items()}
    given.update(dict.fromkeys(job.spec.inputs, ""))
    if not job.spec.inputs:
        return {}
    from mlsubmit.data import inputs
    from mlsubmit.data.choices import Choices
    from mlsubmit.data.reading import Watcher
    from mlsubmit.host.cancel import Cancel

    sources = {
        name: inputs.Input(source, read_arguments(job.script, name, given))
        for name, source in job.spec.inputs.items()
    }
    runtime = job.installation.runtime
    encodes = any(any(f.scan.calls("transformencode", "transformapply")) for f in job.script.files)
    return inputs.stage(
        sources,
        make_private(job.work.inputs),
        job.work.inputs,
        Choices(job.spec.csv),
        inputs.Reader(runtime.package, runtime.version, encodes),
        Watcher(Cancel(), job.warnings.append),
    )


def local_outputs(record: Record) -> dict[str, str | None]:
    """Those that end on this machine: at a path, on stdout, or with None in the job's folder."""
    wanted = record["options"].get("outputs", {})
    return {name: target for name, target in wanted.items() if not (target and is_uri(target))}


def deliver_outputs(recorder: Recorder, written: Path) -> None:
    """`written` holds what the script wrote, by name. Needs only the record."""
    local = local_outputs(recorder.record)
    if not local:
        return
    from mlsubmit.data import kept, outputs

    for name in local:
        if not os.path.lexists(written / name):
            raise MlsubmitError(
                f"the script ended without writing ${name}", f"it needs a write(..., ${name})"
            )
    for name in (name for name, target in local.items() if target is None):
        stem = make_private(recorder.folder.outputs) / name
        saved = kept.keep(written / name, stem, keys=None, warn=print)
        recorder.record["outputs"][name] = saved.name
    targets: dict[Path, Path | BinaryIO] = {
        written / name: recorder.streams.data_stream() if target == "-" else Path(target)
        for name, target in local.items()
        if target
    }
    outputs.deliver(targets)


def load_outputs(folder: JobFolder, record: Record) -> dict[str, object]:
    if not record["outputs"]:
        return {}
    from mlsubmit.data.kept import load

    return {name: load(folder.outputs / file) for name, file in record["outputs"].items()}
