"""What the last warm check of a script learnt about its tables, so that the next opens none."""

import contextlib
import json
from pathlib import Path

from mlsubmit.host import folders
from mlsubmit.host.files import cache_key, files_of, fingerprint, make_private, write_atomically
from mlsubmit.planning.facts import InputInfo
from mlsubmit.planning.plan import INPUTS, LaunchPlan
from mlsubmit.run.recorder import Recorder
from mlsubmit.run.staging import Staging, is_plain_file
from mlsubmit.tables.options import Choices


def stage_shapes(plan: LaunchPlan, staging: Staging, recorder: Recorder) -> None:
    """`Staging.local_inputs` for a check, whose time is mostly the loading of the readers."""
    state = _state(plan)
    store = folders.cache_folder() / "shapes" / cache_key(plan.location)
    if state and _restore(store, state, plan, recorder):
        return
    earlier = len(recorder.record.warnings)
    staging.local_inputs()
    infos, warnings = recorder.record.inputs, recorder.record.warnings[earlier:]
    staged = {name: plan.work / INPUTS / name / "data" for name in infos}
    # A scalar, and data that the runtime reads as it is, are more than a shape.
    if state and not any(path.is_symlink() or path.stat().st_size for path in staged.values()):
        inputs = {n: (infos[n], Path(f"{path}.mtd").read_text()) for n, path in staged.items()}
        with contextlib.suppress(OSError):
            make_private(store.parent)
            write_atomically(store, json.dumps([state, inputs, warnings]).encode(), durable=False)


def _state(plan: LaunchPlan) -> str | None:
    """All that the shapes depend on. None if they are not to be kept."""
    local = plan.staged_inputs
    paths = [Path(each.source) for each in local if isinstance(each.source, str)]
    is_plain = (path.is_dir() or is_plain_file(path) for path in paths)
    if not (plan.spec.warm and paths and len(paths) == len(local) and all(is_plain)):
        return None
    # The readers' own code counts too, which an upgrade changes.
    readers = sorted((folders.PACKAGE / "tables").rglob("*.py"))
    tops = [*paths, *(Path(f"{path}.mtd") for path in paths)]
    files = [*readers, *(file for top in tops for file in files_of(top))]
    versions = [(str(file), fingerprint(file)) for file in files]
    runtime = plan.installation.runtime.jar
    return cache_key(versions, plan.inputs, Choices.of(plan.spec), runtime)


def _restore(store: Path, state: str, plan: LaunchPlan, recorder: Recorder) -> bool:
    try:
        stored, inputs, warnings = json.loads(store.read_bytes())
    except (OSError, ValueError):
        return False
    if stored != state:
        return False
    for name, (info, sidecar) in inputs.items():
        folder = make_private(plan.work / INPUTS / name)
        (folder / "data").touch()
        (folder / "data.mtd").write_text(sidecar)
        recorder.note_input(name, InputInfo(*info))
    for warning in warnings:
        recorder.warn(warning)
    return True
