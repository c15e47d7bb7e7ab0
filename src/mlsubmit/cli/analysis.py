"""The verbs of the core's clients: tune and advise."""

import itertools
import sys
from pathlib import Path
from typing import Any

import click

import mlsubmit
from mlsubmit.cli.connection_options import connection_options, given
from mlsubmit.cli.output import print_json
from mlsubmit.cli.usage import json_option
from mlsubmit.host.streams import say
from mlsubmit.report.page import save
from mlsubmit.tuning.result import StudyFailed, StudyResult, progress_line, summary
from mlsubmit.tuning.trials import Trial

_FILE = click.Path(path_type=Path, readable=False)


@click.command("tune", context_settings={"show_default": True})
@click.argument("study", type=click.Path(readable=False))
@click.option(
    "--iter", "count", type=click.IntRange(0), default=30, metavar="N", help="Trials to add."
)
@click.option(
    "--parallel", type=click.IntRange(1), default=1, metavar="N", help="Trials to run at once."
)
@click.option(
    "--seed", type=click.IntRange(0), metavar="N", help="Makes the suggestions repeatable."
)
@click.option(
    "--max-failures",
    type=click.IntRange(1),
    default=3,
    metavar="N",
    help="Stop after N failures in a row.",
)
@json_option
def tune_command(
    study: str, count: int, parallel: int, seed: int | None, max_failures: int, as_json: bool
) -> None:
    """Find good hyper-parameters in few runs.

    STUDY is a YAML file that names a script, a target and the parameters to search. Running it
    again adds trials and learns from the old ones.

    \b
    Example:
      mlsubmit tune study.yaml --iter 30 --parallel 2
    """
    done = itertools.count(1)

    def show(trial: Trial, best: Trial | None) -> None:
        if sys.stderr.isatty():
            click.echo(progress_line(next(done), count, trial, best), err=True)

    if count and sys.stderr.isatty():
        say(f"running up to {count} trials; Ctrl-C keeps those that have finished")
    try:
        result = mlsubmit.tune(
            study,
            iter=count,
            parallel=parallel,
            seed=seed,
            max_failures=max_failures,
            on_trial=show,
        )
    except StudyFailed as failure:
        _print(failure.result, as_json)
        raise
    _print(result, as_json)


def _print(result: StudyResult, as_json: bool) -> None:
    if as_json:
        print_json(result.to_json())
    else:
        click.echo(summary(result))


@click.command("advise")
@click.argument("target", metavar="ID|EVENT_LOG")
@click.option("--stage", type=click.IntRange(0), metavar="N", help="Judge only this Spark stage.")
@click.option("--rules", type=_FILE, metavar="FILE", help="YAML with other thresholds or wording.")
@click.option("--html", type=_FILE, metavar="FILE", help="Also write the report as one web page.")
@connection_options
@json_option
def advise_command(
    target: str,
    stage: int | None,
    rules: Path | None,
    html: Path | None,
    as_json: bool,
    **connection: Any,
) -> None:
    """Say why a job was slow and which flag to change.

    ID is a job's id, a unique prefix, its name or `last`; run the job with --advise or -stats for
    the full evidence. EVENT_LOG is any Spark application's, here or at a Hadoop URI.

    \b
    Examples:
      mlsubmit advise last --html report.html
      mlsubmit advise hdfs:///spark-logs/application_1700000000000_0007 --stage 12
    """
    advice = mlsubmit.advise(target, rules=rules, stage=stage, **given(connection))
    if html:
        save(html, advice.to_html())
    if as_json:
        print_json(advice.to_json())
    else:
        click.echo(advice.to_text())
