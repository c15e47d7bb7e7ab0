"""From the runtime's places, each a file's key and a line, to a line of the user's own."""

import re
from collections.abc import Iterable, Mapping, Sequence

from mlsubmit.dml.scan import Scan

Place = tuple[str, int]
_WRITTEN_AS = {"ba+*": "%*%", "append": "bind", "rightIndex": "[", "leftIndex": "["}


def known(places: Iterable[Sequence[object]]) -> list[Place]:
    return [(str(key).replace("././", "./"), int(str(line))) for key, line in places if key]


class OwnFiles:
    def __init__(self, texts: Mapping[str, str]) -> None:
        """`texts` has the script and its sources by key."""
        self._texts = texts
        self._callers: dict[str, Place | None] = {}

    def innermost(self, places: Sequence[Place]) -> Place | None:
        """The last of `places`, the calls that led to an operation, in a file of the user's."""
        own = [place for place in places if place[0] in self._texts]
        if own or not places:
            return own[-1] if own else None
        if (builtin := builtin_name(places[0][0])) not in self._callers:
            self._callers[builtin] = self._only_call(builtin)
        return self._callers[builtin]

    def lines_of(self, opcode: str, key: str, first: int, last: int) -> str | None:
        """The one line of a block that has this operation, or else the block's range."""
        if key not in self._texts or first < 1:
            return None
        word, lines = (
            _WRITTEN_AS.get(opcode, opcode),
            self._texts[key].split("\n")[first - 1 : last],
        )
        found = [number for number, line in enumerate(lines, first) if word in line]
        return (
            str(found[0]) if len(found) == 1 else f"{first}-{last}" if last > first else str(first)
        )

    def _only_call(self, builtin: str) -> Place | None:
        """The place of a builtin's only call, for one that the compiler has inlined."""
        names = {builtin, re.sub(r"[A-Z]+$", "", builtin)}
        scans = {key: Scan(text) for key, text in self._texts.items()}
        calls = {(key, s.line(call.start)) for key, s in scans.items() for call in s.calls(*names)}
        return calls.pop() if len(calls) == 1 else None


def builtin_name(key: str) -> str:
    return key.rpartition("/")[2].removesuffix(".dml")
