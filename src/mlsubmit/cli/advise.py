"""`mlsubmit advise`."""

from pathlib import Path

import click

from mlsubmit.cli.output import json_option, print_json

_FILE = click.Path(path_type=Path, readable=False)


@click.command("advise")
@click.argument("target", metavar="ID|EVENT_LOG")
@click.option("--stage", type=click.IntRange(0), metavar="N", help="Judge only this Spark stage.")
@click.option("--rules", type=_FILE, metavar="FILE", help="YAML with other thresholds or wording.")
@click.option("--html", type=_FILE, metavar="FILE", help="Also write the report as one web page.")
@json_option
def command(
    target: str, stage: int | None, rules: Path | None, html: Path | None, as_json: bool
) -> None:
    """Say why a job was slow and which flag to change.

    ID is a job's id, a unique prefix, its name or `last`; run the job with --advise or -stats for
    the full evidence. EVENT_LOG is any Spark application's, here or at a Hadoop URI.

    \b
    Examples:
      mlsubmit advise last --html report.html
      mlsubmit advise hdfs:///spark-logs/application_1700000000000_0007 --stage 12
    """
    from mlsubmit.advice.advise import advise
    from mlsubmit.report.page import save

    advice = advise(target, rules=rules, stage=stage)
    if html:
        save(html, advice.to_html())
    if as_json:
        print_json(advice.to_json())
    else:
        click.echo(advice.to_text())
