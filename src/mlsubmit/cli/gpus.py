"""mlsubmit gpus"""

import json
import os

import click


@click.command("gpus")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(as_json: bool) -> None:
    """List this machine's GPUs and who holds them.

    \b
    Example:
      mlsubmit gpus --json
    """
    from mlsubmit.gpu.inventory import survey

    inventory = survey(os.environ)
    click.echo(json.dumps(inventory.as_json(), indent=2) if as_json else inventory.as_text())
