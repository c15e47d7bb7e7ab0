"""The verbs about recorded jobs: list, status, diff, logs, wait, kill and clean."""

import json
import re
from collections.abc import Mapping
from typing import Any

import click

import mlsubmit
from mlsubmit.api.job import Job, clean_jobs, get_job, log_chunks, summaries
from mlsubmit.cli.output import print_json, print_lines, print_table
from mlsubmit.cli.usage import json_option
from mlsubmit.errors import UsageError, failure_text, trace_lines
from mlsubmit.host import streams
from mlsubmit.host.cancel import EXIT_TIMEOUT
from mlsubmit.host.folders import working_folder
from mlsubmit.options.values import seconds, shown_bytes

_job_id = click.argument("reference", metavar="ID")
_LONGEST_CELL = 100
_ID_HELP = "ID is an id, a unique prefix of one, a job's name, or `last`."


@click.command("list")
@click.option("--name", help="Only jobs of this name.")
@click.option("--state", help="Only jobs in this state, such as RUNNING or FAILED.")
@click.option("-n", "--limit", type=click.IntRange(1), metavar="N", help="Only the first N.")
@click.option("--metric", "shown", multiple=True, metavar="NAME", help="Show this metric too.")
@click.option("--sort", metavar="NAME", help="Order by this metric, lowest first, and show it.")
@click.option("--reverse", is_flag=True, help="Oldest first, or with --sort highest first.")
@json_option
def list_command(
    name: str | None,
    state: str | None,
    limit: int | None,
    shown: tuple[str, ...],
    sort: str | None,
    reverse: bool,
    as_json: bool,
) -> None:
    """List jobs, newest first.

    \b
    mlsubmit list --name train --state failed
    mlsubmit list --name train --sort rmse -n 3
    """
    metrics = list(dict.fromkeys((*([sort] if sort else ()), *shown)))
    jobs = summaries(name, state, metrics, sort, reverse)[:limit]
    if as_json:
        # No indent: that would take Python's slow encoder over 10,000 jobs.
        streams.write(1, f"{json.dumps(jobs, check_circular=False)}\n".encode())
        return
    rows = [
        (
            job["id"],
            job["name"],
            job["state"],
            job["returncode"],
            _clock(job["created"]),
            job["app_id"],
            *map(job["metrics"].get, metrics),
        )
        for job in jobs
    ]
    print_table([("ID", "NAME", "STATE", "EXIT", "CREATED (UTC)", "APPLICATION", *metrics), *rows])


@click.command("status", epilog=_ID_HELP)
@_job_id
@json_option
def status_command(reference: str, as_json: bool) -> None:
    """Show what became of a job. The exit code is this command's, not the job's.

    \b
    mlsubmit status last
    """
    _show(get_job(reference), as_json)


@click.command("diff", epilog=_ID_HELP)
@click.argument("first", metavar="ID")
@click.argument("second", metavar="ID")
@json_option
def diff_command(first: str, second: str, as_json: bool) -> None:
    """Show what differs between two jobs: script, values, options, inputs, versions and results.

    \b
    mlsubmit diff a3f1 last
    """
    found = mlsubmit.diff(first, second)
    if as_json:
        print_json(found)
        return
    rows = [
        (section, name, *("-" if value is None else _as_typed(value) for value in pair))
        for section, differences in found.items()
        if isinstance(differences, dict)
        for name, pair in differences.items()
    ]
    times = ("time", "", *(f"{each:.1f} s" for each in found["seconds"]))
    print_table([("", "", *found["jobs"]), *rows, times])
    print_lines(f"input {name} was not checked, so it may differ" for name in found["unchecked"])
    print_lines(line.expandtabs() for line in found["script"])


@click.command("logs", epilog=_ID_HELP)
@_job_id
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the job ends.")
@json_option
def logs_command(reference: str, follow: bool, as_json: bool) -> None:
    """Print what a job's script printed on stdout, and its JVM's log on stderr.

    \b
    mlsubmit logs -f last 2>/dev/null
    """
    job = get_job(reference)
    if as_json:
        print_json({"stdout": "".join(job.logs(follow=follow)), "jvm": "".join(job.logs(jvm=True))})
        return
    for name, data in log_chunks(job, follow):
        streams.write(1 if name == "stdout" else 2, data)


@click.command("wait", epilog=_ID_HELP)
@_job_id
@click.option(
    "--timeout", metavar="TIME", help="Give up after this long with 124; the job runs on."
)
@json_option
def wait_command(reference: str, timeout: str | None, as_json: bool) -> int:
    """Wait for a job to end, and exit with its code.

    \b
    mlsubmit wait "$(mlsubmit -f train.dml --detach)"
    """
    job = get_job(reference)
    try:
        job.wait(seconds(timeout) if timeout else None, check=False)
    except TimeoutError as error:
        streams.say(str(error))
        return EXIT_TIMEOUT
    if as_json:
        print_json(job.status())
    if job.returncode:
        streams.say(f"error: {failure_text(job.status())}")
    return job.returncode or 0


@click.command("kill", epilog=_ID_HELP)
@_job_id
@json_option
def kill_command(reference: str, as_json: bool) -> None:
    """End a job and its application. A job that has ended stays as it is.

    \b
    mlsubmit kill train
    """
    job = get_job(reference)
    known = len(job.status()["warnings"])
    status = job.kill().status()
    for warning in status["warnings"][known:]:
        streams.say(f"warning: {warning}")
    if as_json:
        print_json(status)
    else:
        click.echo(f"{job.id} {job.state}")


@click.command("clean", context_settings={"ignore_unknown_options": True})
@click.option(
    "--older-than", metavar="TIME", default="30d", show_default=True, help="Since its end."
)
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option(
    "--cache",
    is_flag=True,
    help="List and prune a cluster's JAR cache instead. Give --master and the like, or --profile.",
)
@json_option
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="")
def clean_command(
    older_than: str, dry_run: bool, cache: bool, as_json: bool, words: tuple[str, ...]
) -> None:
    """Remove finished jobs: records, logs, kept outputs and ${job.dir}.

    \b
    mlsubmit clean --older-than 7d
    mlsubmit clean --cache --master yarn --dry-run
    """
    if cache:
        _clean_cache(words, older_than, dry_run, as_json)
        return
    if words:
        raise UsageError(f"clean takes {words[0]} only with --cache", "see `mlsubmit clean --help`")
    removed = clean_jobs(older_than, dry_run=dry_run)
    if as_json:
        print_json({"removed": removed})
    else:
        click.echo(f"{'would remove' if dry_run else 'removed'} {len(removed)} job(s)")


def _clean_cache(words: tuple[str, ...], older_than: str, dry_run: bool, as_json: bool) -> None:
    from mlsubmit.api.cache import clean_cache_of
    from mlsubmit.cli.flags import CONTROLS, parse_flags

    flags = parse_flags(words, {"profile": CONTROLS["profile"]})
    top = flags.layer(working_folder())
    entries = clean_cache_of(top, flags.controls.get("profile"), older_than, dry_run)
    if as_json:
        print_json({"entries": entries})
        return
    gone = "would be removed" if dry_run else "removed"
    rows = [
        (
            ", ".join(each["files"]),
            shown_bytes(each["bytes"]),
            _clock(each["last_used"]),
            f"in use by {', '.join(each['used_by'])}"
            if each["used_by"]
            else gone
            if each["removed"]
            else "kept",
        )
        for each in entries
    ]
    print_table([("FILE", "SIZE", "LAST USED (UTC)", "STATE"), *rows])


def _show(job: Job, as_json: bool) -> None:
    status = job.status()
    if as_json:
        print_json(status)
        return
    attempts = [
        (f"attempt {each['number']}", ": ".join(filter(None, (each["state"], each["reason"]))))
        for each in status["attempts"]
    ]
    rows = [
        *((key, status[key]) for key in ("id", "name", "state")),
        ("last contact", status["last_contact"] and f"{_clock(status['last_contact'])} UTC"),
        ("exit code", status["returncode"]),
        ("cause", status["cause"]),
        ("at", status["location"]),
        *(("", line) for line in trace_lines(status)),
        ("hint", status["hint"]),
        ("script", status["script"]["location"]),
        ("master", status["options"].get("master")),
        ("seed", status["seed"]),
        ("application", status["app_id"]),
        ("tracking", status["tracking_url"]),
        ("created", f"{_clock(status['created'])} UTC"),
        ("elapsed", f"{job.elapsed:.1f} s"),
        *([("memory", _sizing(status["sizing"]))] if status["sizing"] else ()),
        *((f"input {name}", _input(each)) for name, each in status["inputs"].items()),
        *((f"metric {name}", value) for name, value in status["metrics"].items()),
        *(attempts if len(attempts) > 1 else ()),
        *(("warning", warning) for warning in status["warnings"]),
        *status["links"].items(),
        ("dir", status["dir"]),
        ("log", status["log"]),
    ]
    print_table([row for row in rows if row[1] is not None])


def _sizing(sizing: Mapping[str, Any]) -> str:
    parts = {
        "{} for the driver": sizing["driver_memory"],
        "{} for each executor": sizing["executor_memory"],
        "{} executors": sizing["num_executors"],
        "a buffer pool of {}%": sizing["buffer_pool_percent"],
    }
    chosen = ", ".join(words.format(value) for words, value in parts.items() if value)
    return f"{chosen}: {sizing['reason']}"


def _input(info: Mapping[str, Any]) -> str:
    parts = (
        info["place"],
        info["columns"] and f"{info['rows'] or '?'} x {info['columns']}",
        info["bytes"] and shown_bytes(info["bytes"]),
        info["modified"] and f"modified {_clock(info['modified'])}",
        info["fingerprint"][:20],
    )
    return ", ".join(filter(None, parts))


def _as_typed(value: object) -> str:
    """A value as it would be typed: text that looks like a number or a boolean is quoted."""
    is_plain = isinstance(value, str) and not re.fullmatch(r"(?i)[-+.\de]*|true|false", value)
    text = str(value) if is_plain else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_CELL else f"...{text[-_LONGEST_CELL:]}"


def _clock(moment: str) -> str:
    return moment[:19].replace("T", " ")
