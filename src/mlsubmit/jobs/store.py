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
from mlsubmit.host import folders
from mlsubmit.host.files import (
    write_atomically,
)
from mlsubmit.jobs.folder import DamagedRecord, JobFolder
from mlsubmit.jobs.record import FIELDS, State
from mlsubmit.jobs.recover import current_record
from mlsubmit.options.values import timestamp

Summary = dict[str, Any]
_SUMMARY_FIELDS = ("id", "name", "state", "returncode", "app_id", "created", "ended", "attempts")
# Checking whole records would double the time of the first listing.
_LISTED = {**{name: FIELDS[name] for name in _SUMMARY_FIELDS}, "ended": object, "attempts": list}
_FINAL = {state.value for state in State if state.is_final}
_INDEX = ".index-1.json"


def summaries(warn: Callable[[str], None] = lambda message: None) -> list[Summary]:
    """Newest first. Finished jobs come from an index that any change to a record outdates."""
    root = folders.jobs_folder()
    known = _read_index(root)
    index: dict[str, list[Any]] = {}
    listed = []
    for job_id in _ids(root):
        try:
            status = os.stat(f"{root}/{job_id}/record.json")  # noqa: PTH116 (10,000 times)
            stamp = status.st_mtime_ns + status.st_size
            entry = known.get(job_id)
            if not entry or entry[0] != stamp:
                entry = [stamp, _summary(JobFolder(root / job_id))]
        except DamagedRecord as error:
            warn(error.message)
            continue
        except OSError:
            continue
        listed.append(entry[1])
        if entry[1]["state"] in _FINAL:
            index[job_id] = entry
    if index != known:
        with contextlib.suppress(OSError):
            write_atomically(root / _INDEX, json.dumps(index).encode())
    return sorted(listed, key=lambda summary: summary["created"], reverse=True)


def select(jobs: list[Summary], name: str | None, state: str | None) -> list[Summary]:
    wanted = state and state.upper().replace("-", "_")
    if wanted and wanted not in State.__members__:
        raise UsageError(f"no state {state}", f"use one of {', '.join(State.__members__)}")
    return [job for job in jobs if name in (None, job["name"]) and wanted in (None, job["state"])]


def find(reference: str) -> JobFolder:
    """By id, `last`, name (its newest job), or a prefix that only one id has."""
    root = folders.jobs_folder()
    if reference.isalnum() and os.access(root / reference / "record.json", os.F_OK):
        return JobFolder(root / reference)
    jobs = summaries()
    matches = [job["id"] for job in jobs if reference in ("last", job["name"])][:1]
    matches = matches or [
        job["id"] for job in jobs if reference and job["id"].startswith(reference)
    ]
    if len(matches) > 1:
        raise UsageError(
            f"{reference} begins several ids: {', '.join(matches[:5])}", "type more of it"
        )
    if not matches:
        hint = did_you_mean(reference, {job["name"] for job in jobs}) or "see `mlsubmit list`"
        raise UsageError(f"no job {reference} in {root}", hint)
    return JobFolder(root / matches[0])


def remove_older_than(seconds: float, *, dry_run: bool = False) -> list[str]:
    """Removes jobs that ended that long ago, and returns their ids. Running jobs stay."""
    root, limit = folders.jobs_folder(), time.time() - seconds
    removed = []
    for folder in (JobFolder(root / job_id) for job_id in _ids(root)):
        try:
            ended = current_record(folder).get("ended")
            is_old = bool(ended) and timestamp(str(ended)) <= limit
        except (DamagedRecord, ValueError):
            # Without a record it may be a job in its first instant, so give it a minute.
            newest = limit if folder.record.exists() else min(limit, time.time() - 60)
            is_old = not folder.is_supervised() and _changed(folder.path) <= newest
        if is_old:
            removed.append(folder.id)
            if not dry_run:
                remove(folder)
    return removed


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
    """Only what has the form of an id, so that `clean` leaves a user's own folders alone."""
    try:
        names = os.listdir(root)  # noqa: PTH208
    except OSError:
        return []
    return [name for name in names if len(name) == 12 and not name.strip("0123456789abcdef")]


def _summary(folder: JobFolder) -> Summary:
    record = folder.read(_LISTED)
    if record["state"] not in _FINAL:
        record = current_record(folder)
    return {field: record.get(field) for field in _SUMMARY_FIELDS}


def _read_index(root: Path) -> dict[str, list[Any]]:
    with contextlib.suppress(OSError, ValueError, TypeError, AttributeError, LookupError):
        index = json.loads((root / _INDEX).read_bytes())
        if all(tuple(summary) == _SUMMARY_FIELDS for _, summary in index.values()):
            return dict(index)
    return {}
