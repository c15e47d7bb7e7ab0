"""`Plan`: the public view of a `Launch`, without its secrets."""

import json
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from mlsubmit.backends import command
from mlsubmit.errors import without_passwords
from mlsubmit.jvm.protocol import Export
from mlsubmit.options.redaction import IN_MEMORY
from mlsubmit.planning.launch import Launch


class _Command(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    runtime_args: list[str]


class Plan(_Command):
    """The command, the variables laid over the environment, and the runtime's arguments.

    The arguments reach the driver in a file. `details` has the rest of what would run.
    """

    details: Mapping[str, Any] = {}

    def __str__(self) -> str:
        assignments = [f"{name}={shlex.quote(value)}" for name, value in self.env.items()]
        lines = [" ".join([*assignments, shlex.join(self.argv)])]
        lines.append(f"# runtime arguments: {shlex.join(self.runtime_args)}")
        for title, detail in self.details.items():
            if detail:
                lines.append(
                    f"# {title.replace('_', ' ')}: {json.dumps(detail, ensure_ascii=False)}"
                )
        return "\n".join(lines)


def plan_of(launch: Launch, backend: str) -> Plan:
    """Shows a launch. A value known only at the start is <its name>, and nothing is uploaded."""
    from mlsubmit.tables.options import Choices

    plan, request, (argv, private, _) = launch.plan, launch.request, command.render(launch)
    secrets, policy = plan.secrets, plan.policy
    env = {name: secrets.shown(name, value) for name, value in launch.env.items()}
    view = Plan(argv, env, [*map(without_passwords, _runtime_arguments(launch))])
    # The script's text and the user's values are left out here, and the secret properties too.
    told = request._replace(
        files=(), flags=(), arguments={}, settings={}, properties={}, shipped=(), exports=()
    )
    told = told._replace(secrets=(), secret_pattern=None, is_own_script=False)
    # The job itself would draw another seed.
    told = told._replace(seed=plan.spec.seed or 0, staged_in=None, likely_blocks=())
    bound = [*plan.spec.inputs, *(each.parameter for each in plan.outputs)]
    choices = {name: given for name, given in Choices.of(plan.spec)._asdict().items() if given}
    view.details = {
        "backend": backend,
        "runtime_settings": {k: secrets.shown(k, v) for k, v in request.settings.items()},
        "private_properties": sorted({*private, *request.properties}),
        "paths": {name: without_passwords(request.arguments[name].text) for name in bound},
        **({"tables": choices} if choices else {}),
        "sources": [file.shown for file in request.files[1:]],
        "request": {
            **{
                name: value
                for name, value in told._asdict().items()
                if name not in ("location", "config") and value != told._field_defaults[name]
            },
            **(
                {"shipped": [each._asdict() for each in request.shipped]} if request.shipped else {}
            ),
            **({"exports": [*map(_export, request.exports)]} if request.exports else {}),
        },
        "policy": {**policy._asdict(), "devices": policy.devices and policy.devices._asdict()},
    }
    return view


def _export(export: Export) -> dict[str, Any]:
    fields = export._asdict().items()
    return {k: without_passwords(v) if isinstance(v, str) else v for k, v in fields if v}


def _runtime_arguments(launch: Launch) -> list[str]:
    """The request as the runtime's own command line would put it."""
    plan, spec = launch.plan, launch.plan.spec
    words = ["-f", plan.location, *launch.request.flags]
    if plan.config_file:
        words += ["-config", plan.config_file]
    if spec.args:
        words += ["-args", *(argument.text for argument in spec.args)]
    named = [f"{key}={plan.secrets.shown(key, value.text)}" for key, value in spec.nvargs.items()]
    for key, place in (*spec.inputs.items(), *spec.outputs.items()):
        named.append(f"{key}={place if isinstance(place, str) else IN_MEMORY}")
    return [*words, "-nvargs", *named] if named else words
