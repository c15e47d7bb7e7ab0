"""The job options that `peek` and `advise` take too, to reach a URI or a catalog."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from mlsubmit.cli.flags import CONTROLS
from mlsubmit.options.spec import OPTIONS

_Command = TypeVar("_Command", bound=Callable[..., Any])


def connection_options(command: _Command) -> _Command:
    options = [CONTROLS["profile"], *(option for option in OPTIONS.values() if option.connects)]
    for option in reversed(options):
        metavar, repeats = option.metavar.rstrip("."), option.kind.repeats
        command = click.option(option.long, metavar=metavar, multiple=repeats, help=option.help)(
            command
        )
    return command


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
