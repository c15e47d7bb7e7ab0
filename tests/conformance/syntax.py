"""The part of DML that the suite writes, as a tree that can be evaluated, changed and printed."""

import re
from functools import cache
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*"|\$\w+|\d+\.?\d*(?:e[-+]?\d+)?|[A-Za-z][\w.]*|%\*%|%/%|%%|[<>=!+]=|\S')
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
# How tightly each operator binds, as in the runtime's grammar.
_BINARY = {
    **{"|": 1, "&": 2, **dict.fromkeys(_COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6},
    **{"%%": 7, "%/%": 7, "%*%": 8, "^": 10},
}
_UNARY = {"!": 3, "-": 9}


class Node(NamedTuple):
    """Expressions: word (a name or a literal), operator, call, named (an argument), list, index,
    range and all (an index that is left out). Statements: assign, if, loop, function, and a
    block of them. A call may be a statement too."""

    kind: str
    text: str = ""
    children: tuple = ()

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    def words(self):
        return {node.text for node in self.walk() if node.kind == "word"}

    def substituted(self, nodes):
        """With each name in `nodes` replaced by its tree."""
        if self.kind == "word":
            return nodes.get(self.text, self)
        return self._replace(children=tuple(child.substituted(nodes) for child in self.children))

    def __str__(self):
        parts = [str(child) for child in self.children]
        match self.kind:
            case "operator":
                pairs = zip(self.children, parts, strict=True)
                parts = [f"({text})" if node.kind == "operator" else text for node, text in pairs]
                return f" {self.text} ".join(parts) if len(parts) == 2 else self.text + parts[0]
            case "call" | "index" | "list":
                opening, closing = "()" if self.kind == "call" else "[]"
                head = parts.pop(0) if self.kind == "index" else self.text
                return f"{head}{opening}{', '.join(parts)}{closing}"
            case "named":
                return f"{self.text}={parts[0]}"
            case "range":
                return ":".join(part if part.isalnum() else f"({part})" for part in parts)
            case "assign":
                return f"{parts[0]} {self.text} {parts[1]};"
            case "block":
                return "\n".join(parts)
        return self._compound(parts) if parts else self.text

    def _compound(self, parts):
        bodies = [("{\n" + part).replace("\n", "\n  ") + "\n}" for part in parts]
        if self.kind == "if":
            otherwise = f" else {bodies[2]}" if parts[2] else ""
            return f"if ({parts[0]}) {bodies[1]}{otherwise}"
        if self.kind == "function":
            return f"{self.text} = function{PARAMETERS} {RESULTS[self.text[0]]} {bodies[0]}"
        return f"{self.text} ({' in '.join(parts[:-1])}) {bodies[-1]}"


# Of every function that the suite defines. The results go by the first letter of its name.
PARAMETERS = "(Matrix[Double] X, Matrix[Double] Y, Double x)"
RESULTS = {"f": "return (Matrix[Double] F)", "g": "return (Matrix[Double] X, Matrix[Double] Y)"}


def word(text):
    return Node("word", str(text))


def block(statements):
    return Node("block", "", tuple(statements))


@cache
def parse(text):
    """A block. An expression by itself stands for `R = expression`."""
    return _Parser(text).block(None)


def expression(text):
    return _Parser(text).expression()


class _Parser:
    def __init__(self, text):
        for results in RESULTS.values():
            text = text.replace(f"{PARAMETERS} {results}", "")
        self.tokens = [None, *reversed(_TOKEN.findall(text))]

    def accept(self, *wanted):
        return self.tokens.pop() if self.tokens[-1] in wanted else None

    def expect(self, token):
        if not self.accept(token):
            raise SyntaxError(f"expected {token}, found {self.tokens[-1]}")

    def block(self, end):
        statements = []
        while self.tokens[-1] != end:
            statements.append(self.statement())
            self.accept(";")
        return block(statements)

    def body(self):
        self.expect("{")
        body = self.block("}")
        self.expect("}")
        return body

    def statement(self):
        if keyword := self.accept("if", "while", "for", "parfor"):
            self.expect("(")
            head = [self.expression()]
            if self.accept("in"):
                head.append(self.range())
            self.expect(")")
            if keyword != "if":
                return Node("loop", keyword, (*head, self.body()))
            body = self.body()
            return Node("if", "", (*head, body, self.body() if self.accept("else") else block(())))
        first = self.expression()
        if sign := self.accept("=", "+="):
            if self.accept("function"):
                return Node("function", first.text, (self.body(),))
            return Node("assign", sign, (first, self.expression()))
        if first.kind == "call" and first.text in ("print", "write"):
            return first
        return Node("assign", "=", (word("R"), first))

    def expression(self, least=0):
        if sign := self.accept(*_UNARY):
            left = Node("operator", sign, (self.expression(_UNARY[sign]),))
        else:
            left = self.atom()
        while _BINARY.get(self.tokens[-1], 0) > least:
            sign = self.tokens.pop()
            right = self.expression(_BINARY[sign] - (sign == "^"))
            left = Node("operator", sign, (left, right))
        return left

    def atom(self):
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if self.accept("["):
            return Node("list", "", self.several(self.expression, "]"))
        name = self.tokens.pop()
        if self.accept("("):
            return Node("call", name, self.several(self.argument, ")"))
        if self.accept("["):
            return Node("index", "", (word(name), *self.several(self.range, "]")))
        return word(name)

    def several(self, item, end):
        if self.accept(end):
            return ()
        items = [item()]
        while self.accept(","):
            items.append(item())
        self.expect(end)
        return tuple(items)

    def argument(self):
        value = self.expression()
        return Node("named", value.text, (self.expression(),)) if self.accept("=") else value

    def range(self):
        if self.tokens[-1] in (",", "]"):
            return Node("all")
        first = self.expression()
        return Node("range", "", (first, self.expression())) if self.accept(":") else first
