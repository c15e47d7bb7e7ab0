"""`mlsubmit warm status|stop`."""

import time
from typing import Any

import click

from mlsubmit.cli.output import json_option, print_json, print_table
from mlsubmit.launch.pool import Pool, Slot


@click.group("warm")
def command() -> None:
    """List or stop the JVMs that --warm has left running.

    \b
    mlsubmit warm status
    """


@command.command("status")
@json_option
def status(as_json: bool) -> None:
    """List your warm JVMs on this machine.

    \b
    mlsubmit warm status --json
    """
    jvms = [_describe(slot) for slot in Pool.shared().running()]
    if as_json:
        print_json(jvms)
    elif jvms:
        print_table([[key.upper() for key in jvms[0]], *([*jvm.values()] for jvm in jvms)])
    else:
        click.echo("no warm JVM is running")


@command.command("stop")
@json_option
def stop(as_json: bool) -> None:
    """Stop your warm JVMs on this machine. A job that is running in one fails.

    \b
    mlsubmit warm stop
    """
    stopped = []
    for slot in Pool.shared().running():
        stopped.append(slot.info().get("pid"))
        slot.stop()
    if as_json:
        print_json({"stopped": stopped})
    else:
        click.echo(f"stopped {len(stopped)} warm JVM(s)")


def _describe(slot: Slot) -> dict[str, Any]:
    info, is_busy = slot.info(), slot.is_busy()
    return {
        "pid": info.get("pid"),
        "state": "busy" if is_busy else "idle",
        "jobs": info.get("jobs", 0),
        "idle_seconds": 0 if is_busy else round(time.time() - info.get("last_used", time.time())),
        **{key: info.get(key) for key in ("master", "driver_memory", "gpus", "cwd")},
    }
