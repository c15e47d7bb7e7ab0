"""The verbs of models: fit, predict, evaluate, inspect and export."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from mlsubmit.api.job import Job
from mlsubmit.api.submission import Submission
from mlsubmit.cli import run
from mlsubmit.cli.connection_options import connection_options, given
from mlsubmit.cli.flags import CONTROLS, Flags, control, parse_flags
from mlsubmit.cli.output import print_json
from mlsubmit.cli.usage import JobCommand
from mlsubmit.errors import UsageError
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.folders import working_folder
from mlsubmit.host.streams import Terminal
from mlsubmit.models import commands, fitting, jobs, summary, terms
from mlsubmit.models.evaluation import Evaluation, evaluation_of
from mlsubmit.models.model import load_model
from mlsubmit.models.stored import Stored
from mlsubmit.options import kinds
from mlsubmit.options.spec import Option
from mlsubmit.report import page


class _Lists(kinds.Many):
    """Several lists of columns add up."""

    def parse(self, value: object, base: Path) -> Any:
        return ",".join(super().parse(value, base))


class _Quiet(Terminal):
    """Hides the script's prints, since the command reports the metrics in its own way."""

    def out(self, data: bytes, cancel: Cancel) -> None:
        pass


def _own(*options: Option) -> dict[str, Option]:
    shared = (
        control("columns", _LIST, "LIST", "Only these columns."),
        control("drop", _LIST, "LIST", "Not these columns."),
        control("sheet", _TEXT, "SHEET", "The sheet of an .xlsx file."),
        control("positive", _TEXT, "LABEL", "The class of interest. Default: the last of two."),
        control("threshold", _TEXT, "P", "Predict the positive label from this probability on."),
        control("json", kinds.Switch(), "", "Print JSON."),
    )
    return {option.name: option for option in (*options, *shared)}


_TEXT = kinds.Kind()
_LIST = _Lists(_TEXT, "one")
_WEIGHT = control("weight", _TEXT, "COLUMN", "The column of row weights.")
_OF_FIT = _own(
    control("target", _TEXT, "COLUMN", "The column to predict."),
    control("model", _TEXT, "FILE", "Save the model in this .json file."),
    control("categorical", _LIST, "LIST", "Take these columns as categories, whatever they hold."),
    _WEIGHT,
    control("class_weight", _TEXT, "balanced", "Give each class the same weight in training."),
    control("exposure", _TEXT, "COLUMN", "For glm: the time or size that a row's target is of."),
    control("cv", _TEXT, "K", "Also cross-validate, with K folds."),
    control("cv_group", _TEXT, "COLUMN", "Keep rows with the same value here in one fold."),
    control(
        "cv_time", _TEXT, "COLUMN", "Test each fold only on rows that are later in this column."
    ),
)
_OF_PREDICT = _own(
    control("to", _TEXT, "PATH", "A file, URI or table:NAME. Default: - for stdout."),
    control("keep", _LIST, "LIST", "Put these columns in front of the predictions."),
)
_HTML = control("html", _TEXT, "FILE", "Also write a report as one web page.")
_OF_EVALUATE = _own(_WEIGHT, _HTML)
_OF_INSPECT = _own(
    _WEIGHT,
    _HTML,
    control("metric", _TEXT, "NAME", "For the importance: accuracy or log_loss; r2, or glm's d2."),
)


def _parse(
    context: click.Context, own: Mapping[str, Option], first: str, needs_table: bool = True
) -> tuple[list[str], Flags]:
    operands: list[str] = []
    flags = parse_flags(context.meta["words"], CONTROLS | dict(own), operands)
    if flags.controls.get("help"):
        click.echo(context.get_help())
        context.exit()
    if len(operands) != 2 and (needs_table or len(operands) != 1):
        got, table = " ".join(operands) or "neither", "a table" if needs_table else "maybe a table"
        message = f"{context.info_name} takes {first} and {table}, but got {got}"
        raise UsageError(message, f"see `mlsubmit {context.info_name} --help`")
    return operands, flags


def _options(flags: Flags) -> jobs.Options:
    job, profile = flags.controls.get("job"), flags.controls.get("profile")
    return jobs.Options(flags.layer(working_folder()), job, profile)


def _finished(submission: Submission, flags: Flags) -> Job | None:
    """Runs the job and returns it, or None after a dry run and for a detached job."""
    if flags.controls.get("dry_run"):
        run.carry_out(submission, flags)
        return None
    job = jobs.run(submission, Terminal() if "-" in submission.spec.outputs.values() else _Quiet())
    if not submission.is_handed_over(job):
        return job
    if flags.controls.get("json"):
        print_json({**job.status(), "job_id": job.id})
    else:
        click.echo(job.id)
    return None


@click.command("fit", cls=JobCommand, own=_OF_FIT, options_metavar="ALGORITHM TABLE [OPTIONS]")
@click.pass_context
def fit_command(context: click.Context) -> None:
    """Train linreg, logreg, glm, forest, kmeans or pca on a table as it is.

    Text is encoded, missing values are filled, and the report says how. -nvargs takes
    the settings that `mlsubmit params fit:ALGORITHM` lists.

    \b
    mlsubmit fit logreg birds.csv --target species --drop id --cv 5 --model birds.json
    """
    (algorithm, data), flags = _parse(context, _OF_FIT, "an algorithm")
    told, options = flags.controls, _options(flags)
    request = fitting.Request(algorithm, *map(told.get, fitting.Request._fields[1:]))
    commands.refuse_replacing(request.model, data, options)
    with commands.fit(request, data, told.get("sheet"), options, Terminal()) as submission:
        job = _finished(submission, flags)
    if job is None:
        return
    model = commands.model_of(job, options)
    if told.get("json"):
        metrics, columns = model.metrics, summary.treatments(model)
        print_json(
            {"job_id": job.id, "metrics": metrics, "rows": model.fields["rows"], "columns": columns}
        )
    else:
        click.echo(summary.of_model(model))


@click.command("predict", cls=JobCommand, own=_OF_PREDICT, options_metavar="MODEL TABLE [OPTIONS]")
@click.pass_context
def predict_command(context: click.Context) -> None:
    """Apply a model to a table. Columns are matched by name, and others are ignored.

    \b
    mlsubmit predict birds.json new.parquet --keep id --to labels.csv
    """
    (path, data), flags = _parse(context, _OF_PREDICT, "a model")
    told, options = {"to": "-", **flags.controls}, _options(flags)
    if told.get("json") and told["to"] == "-" and not told.get("dry_run"):
        raise UsageError("--json and the predictions cannot share stdout", "add --to FILE")
    for other in (path, data):
        commands.refuse_replacing(told["to"], other, options)
    model = _model(path, flags, options)
    with commands.apply(model, data, options, Terminal(), **_for_apply(told)) as submission:
        job = _finished(submission, flags)
    if job and told.get("json"):
        print_json({"job_id": job.id, "warnings": job.status()["warnings"]})


@click.command(
    "evaluate", cls=JobCommand, own=_OF_EVALUATE, options_metavar="MODEL TABLE [OPTIONS]"
)
@click.pass_context
def evaluate_command(context: click.Context) -> None:
    """Measure a model on a table that has its target.

    \b
    mlsubmit evaluate birds.json test.csv --html report.html
    """
    (path, data), flags = _parse(context, _OF_EVALUATE, "a model")
    options = _options(flags)
    _check_html(flags, options, path, data)
    model = _model(path, flags, options)
    if (ended := _evaluated(model, data, flags, options)) is None:
        return
    job, found = ended
    _draw(model, found, flags)
    if flags.controls.get("json"):
        unseen = found.report["unseen_labels"]
        print_json({"job_id": job.id, "metrics": found.metrics, "unseen_labels": unseen})
    else:
        click.echo(summary.of_metrics(model, found.columns()))


@click.command(
    "inspect", cls=JobCommand, own=_OF_INSPECT, options_metavar="MODEL [TABLE] [OPTIONS]"
)
@click.pass_context
def inspect_command(context: click.Context) -> None:
    """Show what matters in a model: its coefficients, cluster centres or loadings.

    With a table that has the target, a job also finds each column's permutation importance.

    \b
    mlsubmit inspect birds.json test.csv --html report.html
    """
    (path, *tables), flags = _parse(context, _OF_INSPECT, "a model", needs_table=False)
    options = _options(flags)
    _check_html(flags, options, path, *tables)
    model, found, of_job = _model(path, flags, options), None, {}
    if tables:
        if options.spec.detach:
            raise UsageError("a detached job shows no importance", "leave out --detach")
        if (ended := _evaluated(model, tables[0], flags, options, metric=None)) is None:
            return
        job, found = ended
        of_job = {
            "job_id": job.id,
            "metric": found.report["metric"],
            "importance": [each._asdict() for each in found.importance],
            "metrics": found.metrics,
        }
    elif needless := {"metric", "weight", "threshold", "sheet"} & flags.controls.keys():
        raise UsageError(f"--{min(needless)} is for the importance", "add a table, or leave it out")
    _draw(model, found, flags)
    if flags.controls.get("json"):
        rows = [term._asdict() for term in terms.terms(model)]
        print_json({"algorithm": model.algorithm, "terms": rows, **terms.facts(model), **of_job})
    else:
        click.echo(summary.of_inspection(model, found))


def _model(path: str, flags: Flags, options: jobs.Options) -> Stored:
    model = commands.read_model(path, options)
    return model.deciding(flags.controls.get("positive"), flags.controls.get("threshold"))


def _evaluated(
    model: Stored, data: str, flags: Flags, options: jobs.Options, **defaults: object
) -> tuple[Job, Evaluation] | None:
    told = defaults | _for_apply(flags.controls)
    with commands.apply(model, data, options, Terminal(), **told) as submission:
        job = _finished(submission, flags)
    return None if job is None else (job, evaluation_of(job, model))


def _check_html(flags: Flags, options: jobs.Options, *inputs: str) -> None:
    """Refuses, before the job, a page that could not be written after it."""
    if html := flags.controls.get("html"):
        if options.spec.detach:
            raise UsageError("a detached job draws no page", "leave out --detach or --html")
        if not os.access(Path(html).absolute().parent, os.W_OK):
            raise UsageError(f"cannot write {html}", "check that its folder exists")
        for other in inputs:
            commands.refuse_replacing(html, other, options)


def _draw(model: Stored, found: Evaluation | None, flags: Flags) -> None:
    if html := flags.controls.get("html"):
        from mlsubmit.models.model_page import render

        page.save(Path(html), render(model, found))


def _for_apply(told: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in told.items() if name not in CONTROLS}


@click.command("export")
@click.argument("model")
@click.argument("target", metavar="FILE")
@click.option("--positive", metavar="LABEL", help=_OF_PREDICT["positive"].help)
@click.option("--threshold", metavar="P", type=float, help=_OF_PREDICT["threshold"].help)
@connection_options
def export_command(
    model: str, target: str, positive: str | None, threshold: float | None, **connection: Any
) -> None:
    """Write a model as ONNX, with its encoding inside, to serve it without Java.

    \b
    mlsubmit export birds.json birds.onnx
    """
    if not target.lower().endswith(".onnx"):
        raise UsageError(f"{target}: a model is exported as ONNX", "end the name with .onnx")
    load_model(model, **given(connection)).export(target, positive=positive, threshold=threshold)
