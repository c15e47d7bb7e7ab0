"""`mlsubmit gpus`."""

import os

import click

from mlsubmit.cli.output import json_option, print_json, print_table
from mlsubmit.host.gpu.leases import Entry, survey
from mlsubmit.host.gpu.selection import gibibytes


@click.command("gpus")
@json_option
def command(as_json: bool) -> None:
    """List this machine's GPUs and who holds them.

    \b
    mlsubmit gpus --json
    """
    inventory = survey(os.environ)
    if as_json:
        print_json(inventory.as_json())
    elif inventory.entries:
        heading = ("ID", "NAME", "FREE", "TOTAL", "LOAD", "HEALTH", "STATE")
        print_table([heading, *map(_row, inventory.entries)])
    else:
        click.echo(inventory.problem or f"NVIDIA driver {inventory.driver} finds no GPU")


def _row(entry: Entry) -> tuple[object, ...]:
    device = entry.device
    state = entry.busy or ("unusable" if device.problem else "idle")
    return (
        device.number,
        device.name or "-",
        "-" if device.free_bytes is None else gibibytes(device.free_bytes),
        "-" if device.total_bytes is None else gibibytes(device.total_bytes),
        "-" if device.load_percent is None else f"{device.load_percent}%",
        device.problem or "ok",
        state if entry.visible else f"{state}, outside CUDA_VISIBLE_DEVICES",
    )
