"""Blanks the dead code of our own scripts, which the runtime would take seconds to compile.

Lines keep their numbers, and a script means the same with or without this. It relies on our layout:
a body is indented, and a function's first and last lines are not. A user's script is never pruned.
"""

import re
from collections.abc import Mapping
from itertools import takewhile

from mlsubmit.dml import catalog
from mlsubmit.dml.script import File, Script

_BRANCH = re.compile(r"( *)(?:(?:else )?if \((.*)\)|else)( \{)?")
_COMPARISON = re.compile(r'(\$?\w+) (==|!=) (?:"(\w*)"|(\d+))')
_DEFAULT = re.compile(r'^(\w+) = ifdef\(\$(\w+), (?:"(\w*)"|(\d+))\)$', re.MULTILINE)
_FUNCTION = re.compile(r"^(\w+) = function\(.*?^\}$", re.MULTILINE | re.DOTALL)
_SOURCE = re.compile(r'^source\("(.*)"\) as (\w+)$', re.MULTILINE)
_CALL = re.compile(r"\b(?:(\w+)::)?(\w+)\(")


def pruned(script: Script, arguments: Mapping[str, str]) -> list[File]:
    if not all(catalog.is_own(file.shown) for file in script.files):
        return script.files
    texts = {file.key: without_dead_branches(file.text, arguments) for file in script.files}
    texts = without_unused_functions(texts, script.key)
    return [file._replace(text=texts[file.key]) for file in script.files]


def without_dead_branches(text: str, arguments: Mapping[str, str]) -> str:
    """It decides `==` and `!=` between a literal and a parameter, or a name that stands for one."""
    known = {f"${name}": value for name, value in arguments.items()}
    for variable, name, word, number in _DEFAULT.findall(text):
        if len(re.findall(rf"\b{variable} = |\[[^]]*\b{variable}\b[^]]*\] = ", text)) == 1:
            known[variable] = arguments.get(name, word or number)
    lines, is_settled = text.split("\n"), dict[str, bool]()
    for number in range(len(lines)):
        if not (branch := _BRANCH.fullmatch(lines[number])):
            continue
        indent, condition, brace = branch.groups()
        follows_truth = lines[number].lstrip().startswith("else") and is_settled[indent]
        truth = _truth(condition, known) if condition else None
        is_settled[indent] = follows_truth or truth is True
        if follows_truth or truth is False:
            inner = f"{indent} "
            body = takewhile(lambda line: not line or line.startswith(inner), lines[number + 1 :])  # noqa: B023
            size = len([*body])
            lines[number + 1 : number + 1 + size] = [""] * size
            lines[number] += "" if brace else " {}"
    return "\n".join(lines)


def _truth(condition: str, known: Mapping[str, str]) -> bool | None:
    """None unless it is certain. In DML, `&` binds more tightly than `|`."""

    def of_comparison(text: str) -> bool | None:
        match = _COMPARISON.fullmatch(text)
        if not match or match[1] not in known:
            return None
        return (known[match[1]] == (match[3] or match[4] or "")) == (match[2] == "==")

    if re.search(r"(?<!\w)\(|\([^)]*[|&]", condition):
        return None
    terms = [{*map(of_comparison, term.split(" & "))} for term in condition.split(" | ")]
    if {True} in terms:
        return True
    return False if all(False in term for term in terms) else None


def without_unused_functions(texts: Mapping[str, str], main: str) -> dict[str, str]:
    bodies = {
        (key, match[1]): match[0] for key in texts for match in _FUNCTION.finditer(texts[key])
    }
    namespaces = {
        key: {"": key} | {name: source for source, name in _SOURCE.findall(texts[key])}
        for key in texts
    }
    used, pending = set(), [(main, _FUNCTION.sub("", texts[main]))]
    while pending:
        key, text = pending.pop()
        for namespace, name in _CALL.findall(text):
            called = namespaces[key].get(namespace, ""), name
            if called in bodies and called not in used:
                used.add(called)
                pending.append((called[0], bodies[called]))

    def kept(key: str) -> str:
        return _FUNCTION.sub(
            lambda match: match[0] if (key, match[1]) in used else "\n" * match[0].count("\n"),
            texts[key],
        )

    return {key: kept(key) for key in texts}
