"""A DML function's signature, and the statements that call it with a job's inputs and outputs."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from mlsubmit.dml.scan import Definition, Scan, Token
from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options.values import Argument

_TYPES = {"int": "integer", "bool": "boolean"}
# For each type of scalar: the values that it takes, in words and as their types, and its cast.
SCALARS = {
    "integer": ("a whole number", ("int",), "{}"),
    "double": ("a number", ("int", "double"), "as.double({})"),
    "boolean": ("TRUE or FALSE", ("boolean",), "{}"),
    "string": ("text", ("string", "int", "double", "boolean"), '"" + {}'),
}

# The value of each -nvargs name, and None for each of --in and --out.
Bound = Mapping[str, Argument | None]


class Variable(NamedTuple):
    # As a $parameter, and as the function calls it.
    name: str
    own_name: str
    # matrix, frame, list, integer, double, boolean or string.
    type: str
    default: str | None
    description: str = ""

    def __str__(self) -> str:
        return self.own_name if self.default is None else f"{self.own_name}={self.default}"


class Function(NamedTuple):
    name: str
    inputs: list[Variable]
    outputs: list[Variable]
    summary: str = ""

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.inputs))})"

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be run by name."""
        if any(each.type == "list" and each.default is None for each in self.inputs):
            return "it takes a list"
        if self.outputs and all(each.type == "list" for each in self.outputs):
            return "it gives a list"
        return None

    def described(self, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> "Function":
        return self._replace(
            inputs=[v._replace(description=inputs.get(v.own_name, "")) for v in self.inputs],
            outputs=[v._replace(description=outputs.get(v.own_name, "")) for v in self.outputs],
        )


def signature(scan: Scan, definition: Definition) -> Function:
    """A result that has an argument's name gets the ending _out."""
    inputs = _variables(scan, definition.arguments)
    taken = {each.name for each in inputs}
    outputs = [
        each._replace(name=f"{each.name}_out") if each.name in taken else each
        for each in _variables(scan, definition.results)
    ]
    return Function(definition.name, inputs, outputs)


def find(scan: Scan, name: str, shown: str) -> Function:
    """The function of that name in a file, which messages call `shown`."""
    known = scan.definitions
    if name not in known:
        listed = f"it has {', '.join(known)}" if known else "define it there"
        raise UsageError(f"{shown} has no function {name}", did_you_mean(name, known) or listed)
    return signature(scan, known[name])


def caller(function: Function, bound: Bound) -> str:
    """Statements that call the function. They print each scalar result that is not bound."""
    lines, passed = [], []
    for each in function.inputs:
        if each.name not in bound and each.default is not None:
            continue
        if each.type in SCALARS:
            passed.append(f"{each.own_name}={SCALARS[each.type][2].format(f'${each.name}')}")
        else:
            # Under its own name, since the default of another parameter may mention it.
            lines.append(f'{each.own_name} = read(${each.name}, data_type="{each.type}")')
            passed.append(f"{each.own_name}={each.own_name}")
    results = ", ".join(f"made_{each.name}" for each in function.outputs)
    lines.append((f"[{results}] = " if results else "") + f"{function.name}({', '.join(passed)})")
    for each in function.outputs:
        if each.name in bound:
            lines.append(f"write(made_{each.name}, ${each.name})")
        elif each.type in SCALARS:
            lines.append(f'print("{each.name}=" + made_{each.name})')
    return "\n".join(lines) + "\n"


def check_call(
    function: Function, bound: Bound, outputs: Collection[str], others: Collection[str] = ()
) -> None:
    """Refuses what does not fit the signature. `others` are $parameters that its file uses."""
    if function.obstacle:
        message = f"{function.name}() cannot be run by name: {function.obstacle}"
        raise UsageError(message, "call it from a script of your own")
    known = {each.name: each for each in (*function.inputs, *function.outputs)}
    for name, value in bound.items():
        if name in known:
            _check_value(known[name], value, known[name] in function.outputs, name in outputs)
        elif name not in others:
            hint = did_you_mean(name, known) or f"its signature is {function}"
            raise UsageError(f"{function.name}() has no parameter {name}", hint)
    for each in function.inputs:
        if each.default is None and each.name not in bound:
            flag = "-nvargs {}=VALUE" if each.type in SCALARS else "--in {}=PATH"
            raise UsageError(f"{function} needs ${each.name}", f"add {flag.format(each.name)}")
    saved = [each.name for each in function.outputs if each.type != "list"]
    if saved and not any(name in bound or known[name].type in SCALARS for name in saved):
        message = f"nothing would be saved: {function.name} gives {', '.join(saved)}"
        raise UsageError(message, f"add --out {saved[0]}=PATH, or --out {saved[0]}=- to print it")


def _check_value(variable: Variable, value: Argument | None, is_result: bool, is_out: bool) -> None:
    name = variable.name
    if variable.type == "list":
        raise UsageError(f"{name} is a list, which no file holds", "leave it out")
    if is_out and not is_result:
        hint = f"if the function also returns it, that result is {name}_out"
        raise UsageError(f"{name} is an argument, and no result", hint)
    if variable.type in SCALARS and not is_result:
        words, types, _ = SCALARS[variable.type]
        if value is None or value.type not in types:
            raise UsageError(f"{name} must be {words}", f"give it as -nvargs {name}=VALUE")
    elif value.type != "string" if value else is_result and not is_out:
        flag = "--out" if is_result else "--in"
        raise UsageError(f"{name} is a {variable.type}", f"give it as {flag} {name}=PATH")


def _variables(scan: Scan, declarations: list[list[Token]]) -> list[Variable]:
    """Parses a signature's declarations: a type, a name, and perhaps a default."""
    found = []
    for tokens in filter(None, declarations):
        words = [token.text for token in tokens]
        end = words.index("=") if "=" in words else len(words)
        is_wrapped = words[0].lower() == "scalar" and len(words) > 2
        kind, own_name = words[2 if is_wrapped else 0].lower(), words[end - 1]
        name = re.sub(r"^_+", "", own_name.replace(".", "_"))
        default = " ".join(scan.span(tokens[end + 1 :]).split()) or None
        found.append(Variable(name, own_name, _TYPES.get(kind, kind), default))
    return found
