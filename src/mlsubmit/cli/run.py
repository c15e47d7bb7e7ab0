"""`mlsubmit [run]` and `mlsubmit rerun`: one job, from flags to an exit code."""

import json
import signal
from collections.abc import Sequence

from mlsubmit.cli import terminal
from mlsubmit.cli.flags import Flags, parse_flags
from mlsubmit.errors import failure_text
from mlsubmit.jobs.folder import JobFolder, Recorded
from mlsubmit.jobs.record import Record
from mlsubmit.jobs.start import prepare_job, run_job
from mlsubmit.launch.prepared import Prepared
from mlsubmit.options.sources import gather, working_folder

_TRACE_BYTES = 200_000
_JUDGED = ("SUCCEEDED", "FAILED")


def run(words: Sequence[str]) -> int:
    flags = parse_flags(words)
    if flags.controls.get("help"):
        from mlsubmit.cli.group import show_help

        return show_help("run")
    top = flags.layer(working_folder())
    layers = gather(top, flags.controls.get("job"), flags.controls.get("profile"))
    return carry_out(prepare_job(layers, top.base), flags)


def carry_out(job: Prepared, flags: Flags) -> int:
    as_json = flags.controls.get("json")
    if flags.controls.get("dry_run"):
        from mlsubmit.plans import plan_of

        for warning in job.warnings:
            terminal.warn(warning)
        plan = plan_of(job)
        _print(json.dumps(plan._asdict(), indent=2) if as_json else str(plan))
        return 0
    folder, record, _ = run_job(job, terminal.Terminal())
    if job.spec.detach:
        from mlsubmit.job import Job

        _print(json.dumps(Job(folder, record).status(), indent=2) if as_json else job.id)
        return 0
    wants_log = job.spec.debug and not job.spec.verbose
    if wants_log and record["returncode"] != 0 and folder.log.exists():
        terminal.Terminal().err(folder.log.read_bytes()[-_TRACE_BYTES:])
    if job.spec.advise and any(each["state"] in _JUDGED for each in record["attempts"][-1:]):
        from mlsubmit.advice.advise import advise

        terminal.Terminal().err(f"{advise(Recorded(folder, record)).to_text()}\n".encode())
    return _report(folder, record)


def _report(folder: JobFolder, record: Record) -> int:
    """Says why a job did not succeed, and returns its exit code. A closed pipe needs no words."""
    if record["returncode"] not in (0, 128 + signal.SIGPIPE):
        log = str(folder.log) if folder.log.exists() else None
        terminal.say(f"error: {failure_text({**record, 'log': log})}")
    return int(record["returncode"])


def _print(text: str) -> None:
    terminal.write_all(1, f"{text}\n".encode(errors="surrogateescape"))
