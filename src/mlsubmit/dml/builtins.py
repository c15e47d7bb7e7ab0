"""The functions that the runtime's JAR holds as DML, and a script that calls one of them."""

import re
import zipfile
from collections.abc import Mapping
from typing import NamedTuple

from mlsubmit.dml import comments
from mlsubmit.dml.scan import Scan, Token
from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.host.runtime import Runtime
from mlsubmit.options.values import Argument

PREFIX = "builtin:"
_FILE = r"scripts/builtin/(\w+)\.dml"
_TYPES = {"int": "integer", "bool": "boolean"}
# For each type of scalar: the values that it takes, in words and as their types, and its cast.
_SCALARS = {
    "integer": ("a whole number", ("int",), "{}"),
    "double": ("a number", ("int", "double"), "as.double({})"),
    "boolean": ("TRUE or FALSE", ("boolean",), "{}"),
    "string": ("text", ("string", "int", "double", "boolean"), '"" + {}'),
}


class Variable(NamedTuple):
    # As a $parameter, and as the function calls it.
    name: str
    own_name: str
    # matrix, frame, list, integer, double, boolean or string.
    type: str
    default: str | None
    description: str


class Builtin(NamedTuple):
    name: str
    summary: str
    inputs: list[Variable]
    outputs: list[Variable]
    # Why it cannot be run by name.
    obstacle: str | None


def names(runtime: Runtime) -> list[str]:
    with zipfile.ZipFile(runtime.jar) as jar:
        found = (re.fullmatch(_FILE, entry) for entry in jar.namelist())
        return sorted((match[1] for match in found if match), key=str.lower)


def load(runtime: Runtime, *wanted: str) -> list[Builtin]:
    with zipfile.ZipFile(runtime.jar) as jar:
        texts = [
            jar.read(f"scripts/builtin/{name}.dml").decode(errors="replace") for name in wanted
        ]
    return [_parse(name, text) for name, text in zip(wanted, texts, strict=True)]


def find(location: str, runtime: Runtime) -> Builtin:
    name, known = location.removeprefix(PREFIX), names(runtime)
    if name not in known:
        hint = did_you_mean(name, known) or "see `mlsubmit scripts --all`"
        raise UsageError(f"{runtime.product} {runtime.version} has no builtin {name}", hint)
    return load(runtime, name)[0]


def wrapper(builtin: Builtin, bound: Mapping[str, Argument | None]) -> str:
    """The script that calls a builtin with what is `bound`; None there is --in or --out."""
    _check(builtin, bound)
    lines, passed = [], []
    for each in builtin.inputs:
        if each.name not in bound and each.default is not None:
            continue
        if each.type in _SCALARS:
            passed.append(f"{each.own_name}={_SCALARS[each.type][2].format(f'${each.name}')}")
        else:
            # Under its own name, since the default of another parameter may mention it.
            lines.append(f'{each.own_name} = read(${each.name}, data_type="{each.type}")')
            passed.append(f"{each.own_name}={each.own_name}")
    results = ", ".join(f"made_{each.name}" for each in builtin.outputs)
    lines.append((f"[{results}] = " if results else "") + f"{builtin.name}({', '.join(passed)})")
    for each in builtin.outputs:
        if each.name in bound:
            lines.append(f"write(made_{each.name}, ${each.name})")
        elif each.type in _SCALARS:
            lines.append(f'print("{each.name}=" + made_{each.name})')
    return "\n".join(lines) + "\n"


def _check(builtin: Builtin, bound: Mapping[str, Argument | None]) -> None:
    if builtin.obstacle:
        message = f"the builtin {builtin.name} cannot be run by name: {builtin.obstacle}"
        raise UsageError(message, "call it from a script of your own")
    known = {each.name: each for each in (*builtin.inputs, *builtin.outputs)}
    listing = f"`mlsubmit params {PREFIX}{builtin.name}` lists them"
    for name, value in bound.items():
        if name not in known:
            hint = did_you_mean(name, known) or listing
            raise UsageError(f"the builtin {builtin.name} has no parameter {name}", hint)
        each = known[name]
        if each.type == "list":
            raise UsageError(f"{name} is a list, which no file holds", "leave it out")
        if each in builtin.inputs and each.type in _SCALARS:
            words, types, _ = _SCALARS[each.type]
            if value is None or value.type not in types:
                raise UsageError(f"{name} must be {words}", f"give it as -nvargs {name}=VALUE")
        elif value and value.type != "string":
            flag = "--in" if each in builtin.inputs else "--out"
            raise UsageError(f"{name} is a {each.type}", f"give it as {flag} {name}=PATH")
    saved = [each.name for each in builtin.outputs if each.type != "list"]
    if saved and not any(name in bound or known[name].type in _SCALARS for name in saved):
        message = f"nothing would be saved: {builtin.name} gives {', '.join(saved)}"
        raise UsageError(message, f"add --out {saved[0]}=PATH, or --out {saved[0]}=- to print it")


def _parse(name: str, text: str) -> Builtin:
    scan, summary = Scan(text), comments.summary(text)
    functions = {call.assigned_to: call for call in scan.calls("function")}
    call = next(filter(None, (functions.get(f"{kind}_{name}") for kind in "mfs")), None)
    if call is None:
        return Builtin(name, summary, [], [], "its file defines no function of that name")
    following = next(token for token in scan.tokens if token.start >= call.end)
    returned = [each.arguments for each in scan.calls("return") if each.start == following.start]
    inputs = _variables(scan, call.arguments, "INPUTS?")
    taken = {each.name for each in inputs}
    outputs = [
        each._replace(name=each.name + ("_out" if each.name in taken else ""))
        for each in _variables(scan, returned[0] if returned else [], "OUTPUTS?")
    ]
    obstacle = None
    if any(each.type == "list" and each.default is None for each in inputs):
        obstacle = "it takes a list"
    elif outputs and all(each.type == "list" for each in outputs):
        obstacle = "it gives a list"
    return Builtin(name, summary, inputs, outputs, obstacle)


def _variables(scan: Scan, declarations: list[list[Token]], heading: str) -> list[Variable]:
    """Parses a signature's declarations: a type, a name, and perhaps a default."""
    found = []
    for tokens in filter(None, declarations):
        words = [token.text for token in tokens]
        end = words.index("=") if "=" in words else len(words)
        kind, own_name = words[2 if words[0].lower() == "scalar" else 0].lower(), words[end - 1]
        name = re.sub(r"^_+", "", own_name.replace(".", "_"))
        default = " ".join(scan.span(tokens[end + 1 :]).split()) or None
        found.append(Variable(name, own_name, _TYPES.get(kind, kind), default, ""))
    said = comments.descriptions(scan.text, [each.own_name for each in found], heading)
    return [each._replace(description=said.get(each.own_name, "")) for each in found]
