"""The verbs about scripts: params and scripts."""

import click

from mlsubmit.cli.output import json_option, print_json, print_table
from mlsubmit.dml import catalog
from mlsubmit.dml.parameters import parameters
from mlsubmit.dml.script import load_script
from mlsubmit.errors import UsageError
from mlsubmit.host.runtime import find_runtime
from mlsubmit.options.sources import working_folder
from mlsubmit.options.spec import OPTIONS

_runtime_home = click.option("--runtime-home", metavar="DIR", help=OPTIONS["runtime_home"].help)


@click.command("params")
@click.argument("script")
@_runtime_home
@json_option
def params_command(script: str, runtime_home: str | None, as_json: bool) -> None:
    """List a script's $parameters, with the default of each optional one.

    \b
    mlsubmit params linreg
    """
    cwd = working_folder()
    loaded = load_script(OPTIONS["script"].kind.parse(script, cwd), find_runtime(runtime_home), cwd)
    if not loaded.files:
        raise UsageError(f"{script} is not on this machine", "copy it here first")
    found = parameters(loaded)
    if as_json:
        print_json(
            [{"name": p.name, "required": p.default is None, "default": p.default} for p in found]
        )
    else:
        print_table(
            [(p.name, "required" if p.default is None else f"default {p.default}") for p in found]
        )


@click.command("scripts")
@_runtime_home
@json_option
def scripts_command(runtime_home: str | None, as_json: bool) -> None:
    """List the scripts that -f takes by name.

    \b
    mlsubmit scripts
    """
    listed = [
        {
            "name": entry.name,
            "origin": entry.origin,
            "path": entry.address,
            "summary": entry.summary(),
        }
        for entry in catalog.entries(find_runtime(runtime_home))
    ]
    if as_json:
        print_json(listed)
    else:
        print_table(
            [(each["name"], each["origin"], each["summary"] or each["path"]) for each in listed]
        )
