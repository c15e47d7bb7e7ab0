"""`mlsubmit doctor`."""

import os

import click

from mlsubmit.cli.output import json_option, print_json, print_table
from mlsubmit.host.diagnosis import Check, diagnose
from mlsubmit.host.gpu.leases import survey
from mlsubmit.options.sources import working_folder
from mlsubmit.options.spec import OPTIONS


@click.command("doctor")
@click.option("--spark-home", metavar="DIR", help=OPTIONS["spark_home"].help)
@click.option("--runtime-home", metavar="DIR", help=OPTIONS["runtime_home"].help)
@json_option
def command(spark_home: str | None, runtime_home: str | None, as_json: bool) -> int:
    """Show which Java, Spark, runtime and BLAS a job would get, and why. Exit 3 if none could run.

    \b
    mlsubmit doctor
    """
    working_folder()  # without one, a sound Java would seem not to start
    gpus = survey(os.environ)
    found = gpus.problem or f"driver {gpus.driver}, {len(gpus.entries)} device(s)"
    checks = [*diagnose(spark_home, runtime_home), Check("gpu", True, found)]
    is_healthy = all(check.ok for check in checks)
    if as_json:
        print_json({"ok": is_healthy, "checks": [check._asdict() for check in checks]})
    else:
        rows = []
        for check in checks:
            rows.append(("ok" if check.ok else "FAIL", check.name, check.detail))
            rows += [("", "", f"fix: {check.fix}")] if check.fix else []
        print_table(rows)
    return 0 if is_healthy else 3
