"""Remembers where a job's driver drafts remote outputs, since a killed one leaves them behind."""

import contextlib
import json

from mlsubmit.errors import MlsubmitError
from mlsubmit.host import folders
from mlsubmit.host.files import write_atomically
from mlsubmit.options.values import in_catalog
from mlsubmit.planning.plan import LaunchPlan
from mlsubmit.run.folder import JobFolder
from mlsubmit.run.recovery import recover


def begin(plan: LaunchPlan, attempt: int) -> tuple[str, ...]:
    """Notes where this job drafts. Returns the prefixes of what ended attempts have left there."""
    targets = (str(each.target) for each in plan.outputs if not each.is_local)
    places = {uri.rstrip("/").rpartition("/")[0] + "/" for uri in targets if not in_catalog(uri)}
    if not places or plan.is_check:
        return ()
    own = JobFolder(plan.folder)
    with contextlib.suppress(OSError):
        write_atomically(own.drafts, json.dumps(sorted(places)).encode())
    others = (JobFolder(file.parent) for file in folders.jobs_folder().glob(f"*/{own.drafts.name}"))
    stale = [f"{prefix(own)}{earlier}-" for earlier in range(1, attempt)]
    for other in others:
        if other.id != own.id and places & {*places_of(other)} and has_ended(other):
            stale.append(prefix(other))
    return tuple(stale)


def forget(folder: JobFolder) -> None:
    with contextlib.suppress(OSError):
        folder.drafts.unlink()


def places_of(folder: JobFolder) -> list[str]:
    """The URIs of the folders in which this job may have left a draft."""
    try:
        return [*map(str, json.loads(folder.drafts.read_bytes()))]
    except (OSError, ValueError, TypeError):
        return []


def prefix(folder: JobFolder) -> str:
    """What the names of a job's drafts begin with, before the number of the attempt."""
    return f".mlsubmit-{folder.id}-"


def has_ended(folder: JobFolder) -> bool:
    """Whether a job has ended for certain, so that no driver of it can still be writing."""
    try:
        record = recover(folder).record
    except MlsubmitError:
        return False
    return record.state.is_final and not record.may_be_running
