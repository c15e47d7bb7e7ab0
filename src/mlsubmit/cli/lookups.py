"""The verbs that only ask: doctor, gpus, params, peek, scripts and warm."""

from typing import Any

import click

from mlsubmit.api import diagnostics
from mlsubmit.cli.connection_options import connection_options, given
from mlsubmit.cli.output import print_json, print_table
from mlsubmit.cli.usage import json_option
from mlsubmit.errors import SetupError
from mlsubmit.host.gpu.leases import Entry
from mlsubmit.host.gpu.nvml import Device
from mlsubmit.host.gpu.selection import gibibytes
from mlsubmit.options.spec import OPTIONS

_runtime_home = click.option("--runtime-home", metavar="DIR", help=OPTIONS["runtime_home"].help)


@click.command("doctor")
@_runtime_home
@click.option("--master", metavar="URL", help="Also start one executor on this cluster.")
@connection_options
@json_option
def doctor_command(as_json: bool, **options: Any) -> int:
    """Show which Java, Spark, runtime and BLAS a job would get, and why. Exit 3 if none could run.

    \b
    mlsubmit doctor
    mlsubmit doctor --master spark://master:7077
    """
    report = diagnostics.doctor(**given(options))
    if as_json:
        print_json(report)
    else:
        rows = []
        for check in report["checks"]:
            rows.append(("ok" if check["ok"] else "FAIL", check["name"], check["detail"]))
            rows += [("", "", f"fix: {check['fix']}")] if check["fix"] else []
        print_table(rows)
        needed = [each for each in report["corrections"] if each["state"] != "not needed"]
        if needed:
            print("\nDefects of this runtime; --json gives a script that shows each:")
            print_table([(each["state"], each["defect"], each["problem"]) for each in needed])
    return 0 if report["ok"] else SetupError.exit_code


@click.command("gpus")
@json_option
def gpus_command(as_json: bool) -> None:
    """List this machine's GPUs and who holds them.

    \b
    mlsubmit gpus --json
    """
    found = diagnostics.list_gpus()
    if as_json:
        print_json(found)
    elif found["devices"]:
        heading = ("ID", "NAME", "FREE", "TOTAL", "LOAD", "HEALTH", "STATE")
        print_table([heading, *map(_gpu_row, found["devices"])])
    else:
        click.echo(found["problem"] or f"NVIDIA driver {found['driver']} finds no GPU")


def _gpu_row(gpu: dict[str, Any]) -> tuple[object, ...]:
    device = Device(gpu["id"], *(gpu[field] for field in Device._fields[1:]))
    state = Entry(device, gpu["holder"], gpu["visible"]).busy
    state = state or ("unusable" if gpu["problem"] else "idle")
    return (
        gpu["id"],
        gpu["name"] or "-",
        *(
            "-" if gpu[key] is None else gibibytes(gpu[key])
            for key in ("free_bytes", "total_bytes")
        ),
        "-" if gpu["load_percent"] is None else f"{gpu['load_percent']}%",
        gpu["problem"] or "ok",
        state if gpu["visible"] else f"{state}, outside CUDA_VISIBLE_DEVICES",
    )


@click.command("peek")
@click.argument("source")
@click.option("--columns", metavar="LIST", multiple=True, help="Only these columns.")
@click.option("--drop", metavar="LIST", multiple=True, help="Not these columns.")
@click.option("--sheet", metavar="SHEET", help="The sheet of an .xlsx file.")
@click.option("--csv", metavar="KEY=V", multiple=True, help="A setting, as in header=yes.")
@click.option("--stats", is_flag=True, help="Read all rows, for nulls, distinct values and range.")
@connection_options
@json_option
def peek_command(
    source: str,
    columns: tuple[str, ...],
    drop: tuple[str, ...],
    sheet: str | None,
    csv: tuple[str, ...],
    stats: bool,
    as_json: bool,
    **connection: Any,
) -> None:
    """Show a table's format, columns and types, and what was guessed to find them.

    \b
    mlsubmit peek sales.csv --csv decimal=comma
    mlsubmit peek table:shop.visits
    """
    from mlsubmit.api.tables import peek

    lists = {"columns": ",".join(columns) or None, "drop": ",".join(drop) or None}
    found = peek(source, csv=list(csv), sheet=sheet, stats=stats, **lists, **given(connection))
    if as_json:
        print_json(found)
        return
    rows = "rows not counted" if found["rows"] is None else _counted(found["rows"], "row")
    click.echo(f"{found['format']}, {rows}, {_counted(len(found['columns']), 'column')}")
    keys = ("nulls", "distinct", "min", "max") if stats else ()
    lines = [
        ("", column["name"], _type_of(column), *(_cell(column, key) for key in keys))
        for column in found["columns"]
    ]
    print_table([("", "", "", *keys), *lines] if stats else lines)
    print_table([(guess,) for guess in found["guesses"]])


def _cell(column: dict[str, Any], key: str) -> str:
    value = column[key]
    if value is None:
        return "too many to count" if key == "distinct" else ""
    return value[:32] if isinstance(value, str) else f"{value:.15g}"


def _type_of(column: dict[str, str]) -> str:
    """A column's type, with its unit and the settings that say how it is written."""
    settings = (f"({key}={column[key]})" for key in ("decimal", "dates") if key in column)
    return " ".join(filter(None, (column["type"], column.get("unit"), *settings)))


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' if count != 1 else ''}"


@click.command("params")
@click.argument("script")
@click.option("--function", metavar="NAME", help="Those of this function of the script.")
@_runtime_home
@json_option
def params_command(
    script: str, function: str | None, runtime_home: str | None, as_json: bool
) -> None:
    """List the parameters of a script, a function or an algorithm of fit, with their defaults.

    \b
    mlsubmit params linreg
    mlsubmit params builtin:kmeans
    mlsubmit params fit:logreg
    mlsubmit params solve
    mlsubmit params nn/layers/affine.dml --function forward
    """
    found = diagnostics.list_params(script, function=function, runtime_home=runtime_home)
    if as_json:
        print_json(found)
    else:
        print_table([(_name(p), _need(p), p["type"], p["description"]) for p in found])


def _name(parameter: dict[str, Any]) -> str:
    return ": ".join(filter(None, (parameter.get("function"), parameter["name"])))


def _need(parameter: dict[str, Any]) -> str:
    if parameter["default"] is not None:
        return f"default {parameter['default']}"
    return "required" if parameter["required"] else "optional"


@click.command("scripts")
@click.option("--all", "with_builtins", is_flag=True, help="Also the runtime's builtins.")
@_runtime_home
@json_option
def scripts_command(with_builtins: bool, runtime_home: str | None, as_json: bool) -> None:
    """List the scripts that -f takes by name.

    \b
    mlsubmit scripts --all
    """
    listed = diagnostics.list_scripts(runtime_home=runtime_home, all=with_builtins)
    if as_json:
        print_json(listed)
    else:
        print_table(
            [(each["name"], each["origin"], each["summary"] or each["path"]) for each in listed]
        )


@click.group("warm")
def warm_command() -> None:
    """List or stop the JVMs that --warm has left running.

    \b
    mlsubmit warm status
    """


@warm_command.command("status")
@json_option
def status(as_json: bool) -> None:
    """List your warm JVMs on this machine.

    \b
    mlsubmit warm status --json
    """
    jvms = diagnostics.list_warm_jvms()
    if as_json:
        print_json(jvms)
    elif jvms:
        print_table([[key.upper() for key in jvms[0]], *([*jvm.values()] for jvm in jvms)])
    else:
        click.echo("no warm JVM is running")


@warm_command.command("stop")
@json_option
def stop(as_json: bool) -> None:
    """Stop your warm JVMs on this machine. A job that is running in one fails.

    \b
    mlsubmit warm stop
    """
    stopped = diagnostics.stop_warm_jvms()
    if as_json:
        print_json({"stopped": stopped})
    else:
        click.echo(f"stopped {len(stopped)} warm JVM(s)")
