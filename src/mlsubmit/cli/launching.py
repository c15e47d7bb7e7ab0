"""The verbs that take job options: run, check, rerun and config."""

import json

import click

import mlsubmit
from mlsubmit.api.diagnostics import effective_options_of
from mlsubmit.api.submission import Submission
from mlsubmit.cli import check, run
from mlsubmit.cli.flags import parse_flags
from mlsubmit.cli.output import print_json, print_table
from mlsubmit.cli.usage import JobCommand
from mlsubmit.errors import UsageError
from mlsubmit.host.folders import working_folder


@click.command("run", cls=JobCommand)
@click.pass_context
def run_command(context: click.Context) -> int:
    """Run a script. stdout carries what it prints, and the exit code tells how it ended.

    \b
    mlsubmit -f train.dml -nvargs k=3 reg=1e-3 -stats
    mlsubmit -f linreg --in X=features.csv y=target.csv --out B=model.csv
    mlsubmit --job train.yaml --profile cluster --detach
    """
    return run.run(context.meta["words"])


@click.command("check", cls=JobCommand)
@click.pass_context
def check_command(context: click.Context) -> int:
    """Compile a script on this machine, with its values and its inputs' shapes. Runs nothing.

    \b
    mlsubmit check -f train.dml --in X=big.parquet -nvargs k=3
    """
    return check.check(context.meta["words"])


@click.command("rerun", cls=JobCommand, options_metavar="ID [OPTIONS]")
@click.pass_context
def rerun_command(context: click.Context) -> int:
    """Run a recorded job again, in its working directory, under any options given here.

    \b
    mlsubmit rerun last --driver-memory 12g
    """
    reference, *words = context.meta["words"] or ["-"]
    if reference.startswith("-"):
        raise UsageError("rerun needs a job first", "write `mlsubmit rerun ID [options]`")
    flags = parse_flags(words)
    if flags.controls.get("help"):
        click.echo(context.get_help())
        return 0
    if {"job", "profile"} & flags.controls.keys():
        raise UsageError("rerun takes its options from the record", "drop --job and --profile")
    job = mlsubmit.get_job(reference)
    return run.carry_out(Submission.again(job, flags.layer(working_folder())), flags)


@click.command("config", cls=JobCommand)
@click.pass_context
def config_command(context: click.Context) -> None:
    """Show each option's effective value, and where it came from.

    \b
    mlsubmit config --job train.yaml --profile cluster
    mlsubmit config --schema > mlsubmit.schema.json
    """
    words = context.meta["words"]
    if words == ["--schema"]:
        print_json(mlsubmit.job_schema())
        return
    flags = parse_flags(words)
    if flags.controls.get("help"):
        click.echo(context.get_help())
        return
    top = flags.layer(working_folder())
    options = effective_options_of(top, flags.controls.get("job"), flags.controls.get("profile"))
    if flags.controls.get("json"):
        print_json(options)
        return
    rows = [
        (
            name,
            each["value"] if isinstance(each["value"], str) else json.dumps(each["value"]),
            each["origin"],
        )
        for name, each in options.items()
    ]
    print_table([("OPTION", "VALUE", "FROM"), *rows])
