"""A light scan of DML text for $parameters, source(), read() and stop(). It never rejects."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*|/\*.*?(?:\*/|\Z))
      |(?P<string>"[^"\\]*(?:\\.[^"\\]*)*"?|'[^'\\]*(?:\\.[^'\\]*)*'?)
      |(?P<parameter>\$(?:[a-zA-Z][a-zA-Z0-9_]*|[0-9]+))
      |(?P<word>[\w.]+)
      |(?P<mark>==|<-|\S)""",
    re.DOTALL | re.VERBOSE,
)
_LONGEST_CALL = 2000
# A script with more is no DML, and looking for the end of each would take minutes.
_MOST_OPEN_CALLS = 100


class Token(NamedTuple):
    kind: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def value(self) -> str:
        return self.text[1:-1] if self.kind == "string" else self.text


class Call(NamedTuple):
    start: int
    end: int
    arguments: list[list[Token]]
    # The variable in `variable = call(...)`.
    assigned_to: str | None

    def literal(self) -> Token | None:
        """The first argument, if it is just a string."""
        first = self.arguments[0]
        return first[0] if len(first) == 1 and first[0].kind == "string" else None


class Definition(NamedTuple):
    """A function: `name = function(arguments) return (results) { ... }`."""

    name: str
    start: int
    end: int
    arguments: list[list[Token]]
    results: list[list[Token]]


class Scan:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [
            Token(str(match.lastgroup), match[0], match.start())
            for match in _TOKEN.finditer(text)
            if match.lastgroup != "comment"
        ]

    def line(self, offset: int) -> int:
        return bisect_left(self._line_ends, offset) + 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self.text)]

    def span(self, tokens: list[Token]) -> str:
        return self.text[tokens[0].start : tokens[-1].end] if tokens else ""

    def calls(self, *functions: str) -> Iterator[Call]:
        tokens, left_open = self.tokens, 0
        for index, token in enumerate(tokens[:-1]):
            if token.text in functions and tokens[index + 1].text == "(":
                assigned = index > 1 and tokens[index - 1].text in ("=", "<-")
                arguments, end = self._arguments(index + 2)
                left_open += end == tokens[index + 1].end
                if left_open > _MOST_OPEN_CALLS:
                    return
                yield Call(
                    token.start, end, arguments, tokens[index - 2].text if assigned else None
                )

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        found, starts = {}, [token.start for token in self.tokens]
        for call in self.calls("function"):
            first, at = bisect_left(starts, call.start), bisect_left(starts, call.end)
            has_results = [token.text for token in self.tokens[at : at + 2]] == ["return", "("]
            results = self._arguments(at + 2)[0] if has_results else []
            if name := call.assigned_to:
                end = self._end_of_body(at)
                found[name] = Definition(name, starts[first - 2], end, call.arguments, results)
        return found

    def _end_of_body(self, first: int) -> int:
        depth = 0
        for index in range(first, len(self.tokens)):
            token = self.tokens[index]
            depth += (token.text == "{") - (token.text == "}")
            if (token.text == "}" and depth <= 0) or token.text == "function":
                return token.end
        return len(self.text)

    def _arguments(self, first: int) -> tuple[list[list[Token]], int]:
        arguments: list[list[Token]] = [[]]
        depth = 0
        for index in range(first, min(first + _LONGEST_CALL, len(self.tokens))):
            token = self.tokens[index]
            if depth == 0 and token.text == ")":
                return arguments, token.end
            depth += (token.text in ("(", "[")) - (token.text in (")", "]"))
            if depth == 0 and token.text == ",":
                arguments.append([])
            else:
                arguments[-1].append(token)
        return arguments, self.tokens[first - 1].end


@lru_cache(8)
def scanned(text: str) -> Scan:
    """A `Scan`, which the next calls of a function or the next trials of a study need again."""
    return Scan(text)
