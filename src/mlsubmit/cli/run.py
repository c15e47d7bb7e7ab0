"""`mlsubmit [run]` and `mlsubmit rerun`: one job, from flags to an exit code."""

import json
from collections.abc import Sequence

from mlsubmit.api.submission import Submission
from mlsubmit.cli.flags import Flags, parse_flags
from mlsubmit.errors import failure_text
from mlsubmit.host import streams
from mlsubmit.host.cancel import EXIT_CLOSED_PIPE
from mlsubmit.host.folders import working_folder


def run(words: Sequence[str]) -> int:
    flags = parse_flags(words)
    if flags.controls.get("help"):
        from mlsubmit.cli.group import show_help

        return show_help("run")
    job, profile = flags.controls.get("job"), flags.controls.get("profile")
    return carry_out(Submission.of(flags.layer(working_folder()), job, profile), flags)


def carry_out(submission: Submission, flags: Flags) -> int:
    as_json = flags.controls.get("json")
    if flags.controls.get("dry_run"):
        plan = submission.dry_run(streams.Terminal())
        shown = {**plan._asdict(), "details": plan.details}
        _print(json.dumps(shown, indent=2) if as_json else str(plan))
        return 0
    job = submission.run(streams.Terminal())
    if submission.is_handed_over(job):
        _print(json.dumps(job.status(), indent=2) if as_json else job.id)
        return 0
    # A closed pipe needs no words.
    if job.returncode not in (0, EXIT_CLOSED_PIPE):
        log = str(job.log_path) if job.log_path.exists() else None
        streams.say(f"error: {failure_text({**job.status(), 'log': log})}")
    return job.returncode or 0


def _print(text: str) -> None:
    streams.write(1, f"{text}\n".encode(errors="surrogateescape"))
