"""A script's $parameters, checked against what the user gave before a JVM is started."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from mlsubmit.dml.scan import Scan, Token
from mlsubmit.dml.script import Script
from mlsubmit.errors import UsageError, did_you_mean

_MOST_NAMED = 30


class Parameter(NamedTuple):
    name: str
    # The DML text of its ifdef() default; None if the parameter is required.
    default: str | None
    place: str


def parameters(script: Script) -> list[Parameter]:
    """The script's $parameters in order of first use. A use outside ifdef() requires one."""
    found: dict[str, Parameter] = {}
    for file in script.files:
        defaults = {
            call.arguments[0][0].start: file.scan.span(call.arguments[1])
            for call in file.scan.calls("ifdef")
            if len(call.arguments) > 1 and call.arguments[0]
        }
        for token in file.scan.tokens:
            if token.kind != "parameter":
                continue
            name, default = token.text[1:], defaults.get(token.start)
            if name not in found or (default is None and found[name].default is not None):
                found[name] = Parameter(
                    name, default, f"{file.shown}:{file.scan.line(token.start)}"
                )
    return list(found.values())


def check_parameters(script: Script, given: Collection[str], typed: Mapping[str, str]) -> list[str]:
    """Raises `UsageError` for missing and mistyped names, and returns a warning for unused ones.

    `typed` has the place of each name given for this job alone. Scripts may share the others.
    """
    if not script.files:
        return []
    known = {parameter.name: parameter for parameter in parameters(script)}
    bound = set(given)
    unused = [name for name in given if name not in known]
    missing = [each for each in known.values() if each.default is None and each.name not in bound]
    if missing:
        names = ", ".join(f"${each.name}" for each in missing[:_MOST_NAMED])
        more = " and more" if len(missing) > _MOST_NAMED else ""
        raise UsageError(
            f"the script needs {names}{more} ({missing[0].place})",
            _remedy(script, missing[0].name, unused),
        )
    open_names = [name for name in known if name not in bound]
    for name in unused:
        meant = [other for other in open_names if name in typed and _is_typing_slip(name, other)]
        if meant:
            raise UsageError(
                f"{typed[name]}: the script does not use ${name}, and ${meant[0]} is left unset",
                f"did you mean {meant[0]}? Otherwise leave {name} out",
            )
    warnings = [f"the script does not use ${name}" for name in unused]
    for index, name in enumerate(unused[:_MOST_NAMED]):
        if hint := did_you_mean(name, open_names):
            warnings[index] += f"; {hint}"
    return warnings


def _is_typing_slip(typed: str, name: str) -> bool:
    """Whether they differ by case, or a letter (not a digit) swapped, added, lost or changed."""
    typed, name = typed.lower(), name.lower()
    while typed[:1] == name[:1] != "":
        typed, name = typed[1:], name[1:]
    while typed[-1:] == name[-1:] != "":
        typed, name = typed[:-1], name[:-1]
    if any(character.isdigit() for character in typed + name):
        return False
    return max(len(typed), len(name)) <= 1 or (len(typed) == 2 and typed == name[::-1])


def _remedy(script: Script, name: str, unused: list[str]) -> str:
    if name.isdigit():
        return f"give at least {name} values to -args"
    if any(re.search(rf"\w\${name}\b", file.scan.text) for file in script.files):
        return (
            f'$ marks a parameter; an entry of a list is as.scalar(L["{name}"]) or as.matrix(...)'
        )
    for other in unused:
        if did_you_mean(other, [name]):
            return f"{other} was given and is not used; did you mean {name}?"
    for function, position, flag in (("read", 0, "--in"), ("write", 1, "--out")):
        for file in script.files:
            for call in file.scan.calls(function):
                if [file.scan.span(given) for given in call.arguments[position:][:1]] == [
                    f"${name}"
                ]:
                    return f"add {flag} {name}=PATH"
    return f"add -nvargs {name}=VALUE; `mlsubmit params` lists them all"


def written_parameters(script: Script) -> dict[str, str]:
    """Each $parameter that is the whole path of a write(), with the place of that call."""
    return {
        path[0].text[1:]: f"{file.shown}:{file.scan.line(call.start)}"
        for file in script.files
        for call in file.scan.calls("write", "save")
        for path in call.arguments[1:2]
        if len(path) == 1 and path[0].kind == "parameter"
    }


def read_arguments(script: Script, name: str, given: Mapping[str, str]) -> dict[str, str] | None:
    """The named arguments of each read() of `$name`, if one is found. A computed one is ""."""
    found = None
    for file in script.files:
        # What each variable holds: `X = $X` and `X = ifdef($X, default)` are the common forms.
        stands_for: dict[str, list[Token]] = {}
        for variable, values in _assignments(file.scan).items():
            passed_in = [value for value in values if value and value[0].kind == "parameter"]
            if passed_in or len(values) == 1:
                stands_for[variable] = (passed_in or values)[0]
        for call in file.scan.calls("ifdef"):
            if call.assigned_to and len(call.arguments) > 1 and call.arguments[0]:
                is_given = call.arguments[0][0].text[1:] in given
                stands_for[call.assigned_to] = call.arguments[0 if is_given else 1]

        for call in file.scan.calls("read", "load"):
            if [token.text for token in _through(call.arguments[0], stands_for)] == [f"${name}"]:
                named = {
                    argument[0].text: _constant(_through(argument[2:], stands_for), given)
                    for argument in call.arguments[1:]
                    if len(argument) > 2 and argument[1].text == "="
                }
                found = named | (found or {})
    return found


def _assignments(scan: Scan) -> dict[str, list[list[Token]]]:
    """For each variable, the one token that each assignment gives it; [] for an expression."""
    found: dict[str, list[list[Token]]] = {}
    tokens, depth = scan.tokens, 0
    for index, token in enumerate(tokens[:-2]):
        depth += (token.text == "(") - (token.text == ")")
        if depth == 0 and token.kind == "word" and tokens[index + 1].text in ("=", "<-"):
            value, *after = tokens[index + 2 : index + 4]
            ends = not after or after[0].kind != "mark" or after[0].text in ";}"
            is_alone = value.kind == "parameter" or (ends and value.kind != "mark")
            found.setdefault(token.text, []).append([value] if is_alone else [])
    return found


def _through(expression: list[Token], stands_for: Mapping[str, list[Token]]) -> list[Token]:
    return stands_for.get(expression[0].text, expression) if len(expression) == 1 else expression


def _constant(expression: list[Token], given: Mapping[str, str]) -> str:
    if expression and expression[0].text == "[":  # naStrings, joined as the runtime joins them
        return "\N{MIDDLE DOT}".join(each.value for each in expression if each.kind == "string")
    if len(expression) == 2 and expression[0].text == "-":
        number = _constant(expression[1:], given)
        return f"-{number}" if number[:1].isdigit() else ""
    if len(expression) != 1:
        return ""
    token = expression[0]
    if token.kind == "parameter":
        return given.get(token.text[1:], "")
    if token.kind == "string":
        return token.value.replace("\\t", "\t")
    return (
        token.text
        if token.text.lstrip(".")[:1].isdigit() or token.text in ("TRUE", "FALSE")
        else ""
    )
