"""`mlsubmit tune`."""

import itertools
import sys
import warnings
from typing import TYPE_CHECKING

import click

from mlsubmit.cli import terminal
from mlsubmit.cli.output import json_option, print_json

if TYPE_CHECKING:
    from mlsubmit.tuning.result import StudyResult
    from mlsubmit.tuning.trials import Trial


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
def command(
    study: str, count: int, parallel: int, seed: int | None, max_failures: int, as_json: bool
) -> None:
    """Find good hyper-parameters in few runs.

    STUDY is a YAML file that names a script, a target and the parameters to search. Running it
    again adds trials and learns from the old ones.

    \b
    Example:
      mlsubmit tune study.yaml --iter 30 --parallel 2
    """
    from mlsubmit.tuning.result import StudyFailed, progress_line
    from mlsubmit.tuning.run import tune

    done = itertools.count(1)

    def show(trial: "Trial", best: "Trial | None") -> None:
        if sys.stderr.isatty():
            click.echo(progress_line(next(done), count, trial, best), err=True)

    said: set[str] = set()

    def warn_once(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            terminal.warn(str(message))

    warnings.showwarning = warn_once
    if count and sys.stderr.isatty():
        terminal.say(f"running up to {count} trials; Ctrl-C keeps those that have finished")
    try:
        result = tune(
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


def _print(result: "StudyResult", as_json: bool) -> None:
    from mlsubmit.tuning.result import summary

    if as_json:
        print_json(result.to_json())
    else:
        click.echo(summary(result))
