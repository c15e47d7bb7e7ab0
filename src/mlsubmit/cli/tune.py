"""`mlsubmit tune`."""

import itertools
import sys
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from mlsubmit.tuning.result import StudyResult
    from mlsubmit.tuning.store import Trial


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
@click.option("--json", "as_json", is_flag=True, help="Print the whole study as JSON.")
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
    from mlsubmit.tuning.result import StudyFailed
    from mlsubmit.tuning.run import tune
    from mlsubmit.tuning.summary import progress_line

    done = itertools.count(1)

    def show(trial: "Trial", best: "Trial | None") -> None:
        if sys.stderr.isatty():
            click.echo(progress_line(next(done), count, trial, best), err=True)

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
    import json

    from mlsubmit.tuning.summary import summary

    click.echo(json.dumps(result.to_json(), indent=2) if as_json else summary(result))
