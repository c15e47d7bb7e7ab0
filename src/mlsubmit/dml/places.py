"""From the runtime's places, each a file's key and a line, to a line of the user's own."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mlsubmit.dml.scan import Scan

Place = tuple[str, int]
# Stands between a script and the statements that binding.py puts before or after it.
ADDED = "/* mlsubmit */"


def known(places: Iterable[Sequence[object]]) -> list[Place]:
    """From lists that begin with a file's key and a line."""
    return [
        (str(key).replace("././", "./"), int(str(line)))
        for key, line, *_ in places
        if key is not None
    ]


def as_written(text: str) -> str:
    """A file's text without what we have added to it."""
    first, line_end, rest = text.partition(f"\n{ADDED}\n")[0].partition("\n")
    return first.rpartition(ADDED)[2] + line_end + rest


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

    def is_added(self, place: Place) -> bool:
        """Whether that line has no statement but ours."""
        written, mark, _ = self._texts.get(place[0], "").partition(f"\n{ADDED}\n")
        if place[1] == 1:
            first = written.partition("\n")[0]
            return ADDED in first and not Scan(as_written(first)).tokens
        return bool(mark) and place[1] > written.count("\n") + 1

    def _only_call(self, builtin: str) -> Place | None:
        """The place of a builtin's only call, since the compiler checks it apart from its calls."""
        names = {builtin, re.sub(r"[A-Z]+$", "", builtin)}
        scans = {key: Scan(text) for key, text in self._texts.items()}
        calls = {(key, s.line(call.start)) for key, s in scans.items() for call in s.calls(*names)}
        return calls.pop() if len(calls) == 1 else None


def builtin_name(key: str) -> str:
    return key.rpartition("/")[2].removesuffix(".dml")


def short_place(line: Mapping[str, Any]) -> str:
    """Of a timed line, without the file's folder."""
    return f"{line['file'].rpartition('/')[2]}:{line['line']}"


def source_of(line: Mapping[str, Any], texts: Mapping[str, str]) -> str:
    """The text of a timed line. `texts` has the files by the names that the user knows."""
    found = texts.get(line["file"], "").split("\n")[line["line"] - 1 : line["line"]]
    return " ".join("".join(found).split())
