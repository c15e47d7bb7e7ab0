"""Blanks the dead code of our own scripts, since a cold JVM would take 0.8 s to compile it.

That is the branches in braces that the arguments rule out, and the functions that are never called
then. Lines keep their numbers, and a script means the same with or without this, however it is laid
out. A user's script is never pruned.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from mlsubmit.dml import catalog
from mlsubmit.dml.scan import Scan
from mlsubmit.dml.script import File, Script

_COMPARISON = re.compile(r'(\$?\w+) (==|!=) (?:"(\w*)"|(\d+))')


def pruned(script: Script, arguments: Mapping[str, str]) -> list[File]:
    if not all(catalog.is_own(file.shown) for file in script.files):
        return script.files
    texts = pruned_texts({file.key: file.text for file in script.files}, script.key, arguments)
    return [file._replace(text=texts[file.key]) for file in script.files]


def pruned_texts(
    texts: Mapping[str, str], main: str, arguments: Mapping[str, str]
) -> dict[str, str]:
    """Prunes the script `main` and its sources, which go by the paths that source() gives."""
    files, used = {main: _Code(texts[main], arguments)}, set[tuple[str, str]]()
    pending = [(main, files[main].top_level())]
    while pending:
        key, places = pending.pop()
        for namespace, name in files[key].calls(places):
            home = files[key].namespaces.get(namespace, key)
            if home not in files:
                files[home] = _Code(texts[home], arguments)
            if name in files[home].functions and (home, name) not in used:
                used.add((home, name))
                pending.append((home, [*files[home].functions[name]]))
    return dict.fromkeys(texts, "# unused\n") | {
        key: code.without([at for name, at in code.functions.items() if (key, name) not in used])
        for key, code in files.items()
    }


class _Code:
    """One file. A place is the index of a token."""

    def __init__(self, text: str, arguments: Mapping[str, str]) -> None:
        self._scan = Scan(text)
        # With some room at the end, for looking ahead.
        self._words = words = [token.text for token in self._scan.tokens] + [""] * 3
        self._closing = _closing_brackets(words)
        self._known = self._constants(arguments)
        self._dead = [*self._dead_branches()]
        self._is_dead = {at for branch in self._dead for at in branch}
        self.functions: dict[str, range] = {}
        self.namespaces: dict[str, str] = {}
        for at, word in enumerate(words):
            if word == "function":
                self.functions[words[at - 2]] = range(
                    at - 2, self._closing[words.index("{", at)] + 1
                )
            elif word == "source":  # source ( "PATH" ) as NAME
                self.namespaces[words[at + 5]] = words[at + 2][1:-1]

    def top_level(self) -> list[int]:
        inside = {at for function in self.functions.values() for at in function}
        return [at for at in range(len(self._scan.tokens)) if at not in inside]

    def calls(self, places: list[int]) -> Iterator[tuple[str, str]]:
        """The namespace, or "", and the name of each function that live code there calls."""
        words = self._words
        for at in places:
            if words[at + 1] == "(" and at not in self._is_dead:
                yield words[at - 3] if words[at - 2 : at] == [":", ":"] else "", words[at]

    def without(self, functions: list[range]) -> str:
        """The text, with line breaks alone in place of these and of the dead branches."""
        text, tokens, pieces, done = self._scan.text, self._scan.tokens, [], 0
        for places in sorted(filter(None, [*functions, *self._dead]), key=lambda each: each.start):
            start, end = tokens[places[0]].start, tokens[places[-1]].end
            if start >= done:
                pieces += [text[done:start], "\n" * text.count("\n", start, end)]
                done = end
        return "".join([*pieces, text[done:]])

    def _constants(self, arguments: Mapping[str, str]) -> dict[str, str]:
        """The parameters, and each variable that is only set by `name = ifdef($x, literal)`."""
        words, assigned = self._words, Counter[str]()
        for at, word in enumerate(words[:-1]):
            if words[at + 1] in ("=", "<-", "in") or words[at + 1 : at + 3] == ["+", "="]:
                assigned[word] += 1
            elif word == "[" and words[self._closing[at] + 1] in ("=", "<-"):
                assigned.update(words[at : self._closing[at]])
        known = {f"${name}": value for name, value in arguments.items()}
        values: dict[str, list[str]] = {}
        for call in self._scan.calls("ifdef"):
            (parameter,), default = call.arguments
            if call.assigned_to and len(default) == 1:
                value = arguments.get(parameter.text[1:], default[0].value)
                values.setdefault(call.assigned_to, []).append(value)
        for name, found in values.items():
            if len(found) == assigned[name] and len(set(found)) == 1:
                known[name] = found[0]
        return known

    def _dead_branches(self) -> Iterator[range]:
        for at in (at for at, word in enumerate(self._words) if word == "if"):
            condition = self._scan.span(self._scan.tokens[at + 2 : self._closing[at + 1]])
            truth = _truth(condition, self._known)
            if truth is not None:
                bodies = [*self._bodies(at)]
                yield from bodies[1:] if truth else bodies[:1]

    def _bodies(self, at: int) -> Iterator[range]:
        """The bodies of an `if` and its `else` branches, up to the first that has no braces."""
        words, closing = self._words, self._closing
        while True:
            opening = closing[at + 1] + 1 if words[at] == "if" else at
            if words[opening] != "{":
                return
            yield range(opening + 1, closing[opening])
            if words[at] != "if" or words[closing[opening] + 1] != "else":
                return
            at = closing[opening] + 2


def _closing_brackets(words: list[str]) -> dict[int, int]:
    """The place of each closing bracket, by that of its opening one."""
    closing, opened = {}, []
    for at, word in enumerate(words):
        if word in ("(", "[", "{"):
            opened.append(at)
        elif word in (")", "]", "}"):
            closing[opened.pop()] = at
    return closing


def _truth(condition: str, known: Mapping[str, str]) -> bool | None:
    """The value of a condition, or None if not certain. `&` binds more tightly than `|`."""

    def of_comparison(text: str) -> bool | None:
        match = _COMPARISON.fullmatch(text)
        if not match or match[1] not in known:
            return None
        if match[4] is None:
            return (known[match[1]] == match[3]) == (match[2] == "==")
        try:
            return (float(known[match[1]]) == int(match[4])) == (match[2] == "==")
        except ValueError:
            return None

    if re.search(r"(?<!\w)\(|\([^)]*[|&]", condition):
        return None
    terms = [{*map(of_comparison, term.split(" & "))} for term in condition.split(" | ")]
    if {True} in terms:
        return True
    return False if all(False in term for term in terms) else None
