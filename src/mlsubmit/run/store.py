"""All of a user's jobs: listing, finding and removing them."""

import contextlib
import json
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.host import folders, schema
from mlsubmit.host.files import write_atomically
from mlsubmit.options.values import moment, timestamp
from mlsubmit.run.folder import DamagedRecord, JobFolder
from mlsubmit.run.record import METRICS, State
from mlsubmit.run.recovery import recover

Summary = dict[str, Any]
# Checking whole records would double the time of the first listing.
_LISTED = {
    **dict.fromkeys(("id", "name", "state"), str),
    **{"returncode": (int, None), "app_id": (str, None), "created": str, "ended": (str, None)},
    "attempts": list,
    "metrics": METRICS,
}
_FINAL = {state.value for state in State if state.is_final}
_INDEX = ".index-1.json"


def summaries(warn: Callable[[str], None]) -> list[Summary]:
    """A few fields of each job, newest first, after recovery."""
    jobs, damaged = _scan()
    for error in damaged.values():
        warn(error.message)
    for place, job in enumerate(jobs):
        if job["state"] not in _FINAL:
            with contextlib.suppress(DamagedRecord):
                record, fault = recover(JobFolder(folders.jobs_folder() / job["id"]))
                jobs[place] = _summary(record.public())
                if fault:
                    warn(fault.message)
    return jobs


def finished() -> list[Summary]:
    """A few fields of each job that has ended, newest first. It starts no recovery."""
    return [job for job in _scan()[0] if job["state"] in _FINAL]


def _scan() -> tuple[list[Summary], dict[str, DamagedRecord]]:
    """Lists the jobs. Finished ones come from an index that any change to a record outdates."""
    root = folders.jobs_folder()
    known = _read_index(root)
    index: dict[str, list[Any]] = {}
    listed, damaged = [], {}
    for job_id in _ids(root):
        try:
            status = os.stat(f"{root}/{job_id}/record.json")  # noqa: PTH116 (10,000 times)
            stamp = status.st_mtime_ns + status.st_size
            entry = known.get(job_id)
            if not entry or entry[0] != stamp:
                entry = [stamp, _read_summary(JobFolder(root / job_id))]
        except DamagedRecord as error:
            damaged[job_id] = error
            continue
        except OSError:
            continue
        listed.append(entry[1])
        if entry[1]["state"] in _FINAL:
            index[job_id] = entry
    if index != known:
        with contextlib.suppress(OSError):
            write_atomically(root / _INDEX, json.dumps(index).encode())
    return sorted(listed, key=lambda summary: summary["created"], reverse=True), damaged


def select(jobs: list[Summary], name: str | None, state: str | None) -> list[Summary]:
    wanted = state and state.upper().replace("-", "_")
    if wanted and wanted not in State.__members__:
        raise UsageError(f"no state {state}", f"use one of {', '.join(State.__members__)}")
    return [job for job in jobs if name in (None, job["name"]) and wanted in (None, job["state"])]


def find(reference: str) -> JobFolder:
    """Finds a job's folder by id, `last`, name (its newest job), or a unique prefix."""
    root = folders.jobs_folder()
    if reference.isalnum() and os.access(root / reference / "record.json", os.F_OK):
        return JobFolder(root / reference)
    jobs, damaged = _scan()
    named = [(job["created"], job["id"]) for job in jobs if reference in ("last", job["name"])][:1]
    # An older job must not answer for a newer one whose record is damaged.
    for job_id in damaged:
        name, created = _name_and_time(JobFolder(root / job_id))
        if reference in ("last", name) or (named and name is None):
            named.append((created, job_id))
    ids = (*(job["id"] for job in jobs), *damaged)
    prefixed = [job_id for job_id in ids if reference and job_id.startswith(reference)]
    matches = [max(named)[1]] if named else prefixed
    if len(matches) > 1:
        raise UsageError(
            f"{reference} begins several ids: {', '.join(matches[:5])}", "type more of it"
        )
    if not matches:
        hint = did_you_mean(reference, {job["name"] for job in jobs}) or "see `mlsubmit list`"
        raise UsageError(f"no job {reference} in {root}", hint)
    return JobFolder(root / matches[0])


def older_than(seconds: float) -> list[JobFolder]:
    """The jobs that ended that long ago, and whose launchers have let go of them."""
    root, limit = folders.jobs_folder(), time.time() - seconds
    found = []
    for folder in (JobFolder(root / job_id) for job_id in _ids(root)):
        try:
            ended = recover(folder).record.ended
            is_old = ended is not None and timestamp(ended) <= limit
        except DamagedRecord:
            # Without a record it may be a job in its first instant, so give it a minute.
            newest = limit if folder.record.exists() else min(limit, time.time() - 60)
            is_old = _changed(folder.path) <= newest
        if is_old and not folder.is_supervised():
            found.append(folder)
    return found


def remove(folder: JobFolder) -> None:
    # The record goes first: a folder without one is not a job, however much of it is left.
    folder.record.unlink(missing_ok=True)
    shutil.rmtree(folder.path, ignore_errors=True)


def _changed(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return float("inf")


def _ids(root: Path) -> list[str]:
    """The folders with the form of an id, so that `clean` leaves a user's own alone."""
    try:
        names = os.listdir(root)  # noqa: PTH208
    except OSError:
        return []
    return [name for name in names if len(name) == 12 and not name.strip("0123456789abcdef")]


def _name_and_time(folder: JobFolder) -> tuple[str | None, str]:
    """A job's name and time without reading its record. The first release left no name."""
    try:
        return folder.name.read_bytes().decode(errors="replace"), moment(_changed(folder.name))
    except OSError:
        return None, moment(min(_changed(folder.script), _changed(folder.record), time.time()))


def _read_summary(folder: JobFolder) -> Summary:
    stored: Summary = {"metrics": {}} | folder.read_json()
    is_sound = schema.fits(stored, _LISTED) and stored["state"] in _FINAL
    return _summary(stored if is_sound else folder.read().public())


def _summary(stored: dict[str, Any]) -> Summary:
    return {field: stored[field] for field in _LISTED}


def _read_index(root: Path) -> dict[str, list[Any]]:
    with contextlib.suppress(OSError, ValueError, TypeError, AttributeError, LookupError):
        index = json.loads((root / _INDEX).read_bytes())
        if all(tuple(summary) == tuple(_LISTED) for _, summary in index.values()):
            return dict(index)
    return {}
