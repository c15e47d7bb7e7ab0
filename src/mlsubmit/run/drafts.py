"""Remembers where a job's driver drafts remote outputs, since a killed one leaves them behind."""

import contextlib
import json

from mlsubmit.errors import MlsubmitError
from mlsubmit.host import folders
from mlsubmit.host.files import write_atomically
from mlsubmit.planning.plan import LaunchPlan
from mlsubmit.run.folder import JobFolder
from mlsubmit.run.recovery import recover


def begin(plan: LaunchPlan) -> LaunchPlan:
    """Notes this job's places, and has its driver clear them of what ended attempts have left."""
    at_uris = (each for each in plan.request.exports if not each.table)
    places = {each.draft.rpartition("/")[0] + "/" for each in at_uris}
    if not places or plan.request.check_heap is not None:
        return plan
    own = JobFolder(plan.folder)
    with contextlib.suppress(OSError):
        write_atomically(own.drafts, json.dumps(sorted(places)).encode())
    others = (JobFolder(file.parent) for file in folders.jobs_folder().glob(f"*/{own.drafts.name}"))
    stale = [f"{prefix(own)}{attempt}-" for attempt in range(1, plan.attempt)]
    for other in others:
        if other.id != own.id and places & {*places_of(other)} and has_ended(other):
            stale.append(prefix(other))
    return plan.with_request(stale_drafts=tuple(stale))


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
    """Of the names of all its drafts, which go on with the number of the attempt."""
    return f".mlsubmit-{folder.id}-"


def has_ended(folder: JobFolder) -> bool:
    """For certain, so that no driver of it can still be writing."""
    try:
        record = recover(folder).record
    except MlsubmitError:
        return False
    return record.state.is_final and not record.may_be_running
