"""Makes a job's folder and its first record."""

import contextlib
import os

from mlsubmit import __version__
from mlsubmit.host.files import (
    make_private,
)
from mlsubmit.jobs.folder import JobFolder
from mlsubmit.jobs.record import FORMAT_VERSION, Record, State, now
from mlsubmit.jobs.recorder import Recorder
from mlsubmit.jobs.streams import Streams
from mlsubmit.launch import evidence
from mlsubmit.launch.prepared import Prepared
from mlsubmit.options.plain import to_json
from mlsubmit.options.redaction import entries_to_guard


def open_record(job: Prepared, streams: Streams) -> Recorder:
    """The job becomes visible, as QUEUED, only after its supervisor's lock is taken."""
    folder, lock = JobFolder(job.folder), None
    with contextlib.suppress(OSError):
        make_private(folder.path)
        lock = folder.supervise()
        make_private(folder.data)
        if (events := evidence.event_log_dir(job)) and events == folder.events.as_uri():
            make_private(folder.events)
    recorder = Recorder(folder, _first_record(job), lock, job.secrets.of(job.spec), streams)
    if job.script.content is not None:
        recorder.keep_script(job.script.content)
    for warning in job.warnings:
        recorder.warn(warning)
    recorder.update()
    return recorder


def _first_record(job: Prepared) -> Record:
    spec, moment = job.spec, now()
    return {
        "format": FORMAT_VERSION,
        "id": job.id,
        "name": spec.name,
        "state": State.QUEUED.value,
        **dict.fromkeys(("returncode", "cause", "hint", "location", "app_id", "tracking_url")),
        "created": moment,
        "started": moment,
        "ended": None,
        "attempts": [],
        "script": {"location": job.script.location, "sha256": None},
        "options": to_json(spec, job.secrets),
        # Lets `rerun` read a secret from the environment again.
        "secret_sources": {
            key: job.secrets.templates[text]
            for _, key, text in entries_to_guard(spec)
            if job.secrets.hides(key, text)
            and _is_one_variable(job.secrets.templates.get(text, ""))
        },
        "links": dict(spec.links),
        "versions": {"mlsubmit": __version__, **job.installation.versions()},
        "host": os.uname().nodename,
        "cwd": str(job.cwd),
        "work": str(job.work.path),
        "cluster": None,
        "event_log_dir": evidence.event_log_dir(job),
        "stats": {},
        "outputs": {},
        "warnings": [],
    }


def _is_one_variable(template: str) -> bool:
    """Any other text in a template could itself be part of the secret."""
    return template.startswith("${env:") and template.index("}") == len(template) - 1
