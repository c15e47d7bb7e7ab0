"""Cuts a failing program down to what its failure needs."""

import contextlib
import re

from tests.conformance.meanings import Invalid
from tests.conformance.oracle import Oracle
from tests.conformance.syntax import block, parse


def shrink(program, fails):
    """Takes the first smaller valid program that `fails`, until there is none."""
    tree = parse(str(program.tree))
    while True:
        tries = (each for each in _smaller(tree) if _is_valid(each, program.inputs))
        smaller = next((each for each in tries if fails(program._replace(tree=each))), None)
        if smaller is None:
            return program._replace(tree=tree)
        tree = parse(str(smaller))


def _is_valid(tree, inputs):
    # A function or an operator may have lost an operand, or got one of the wrong type.
    with contextlib.suppress(
        Invalid, ValueError, TypeError, LookupError, AttributeError, ArithmeticError
    ):
        oracle = Oracle(inputs)
        oracle.largest = 1e9
        return bool(oracle.run(tree).results) and _defines_all(tree, oracle)
    return False


def _defines_all(tree, oracle):
    """The compiler also looks into a branch that the oracle has not taken."""
    targets = [node.children[0] for node in tree.walk() if node.kind in ("assign", "loop")]
    known = {*"XYx", *(name for target in targets for name in target.words())}
    used = {name for name in tree.words() if name[0].isalpha() and name[-1].isdigit()}
    calls = {node.text for node in tree.walk() if node.kind == "call" and node.text[1:].isdigit()}
    functions = [node for node in tree.walk() if node.kind == "function" and node.text[0] == "f"]
    if not all(re.search(r"(?m)^  F = ", str(function)) for function in functions):
        return False
    return used <= known and calls <= oracle.functions.keys()


def _smaller(node):
    """Each tree with one statement dropped, or one node replaced by a part of it."""
    children = node.children
    if node.kind == "block":
        for place in reversed(range(len(children))):
            yield block(children[:place] + children[place + 1 :])
    elif node.kind in ("if", "loop"):
        yield from (child for child in children if child.kind == "block")
    elif node.kind == "call" and node.text in ("print", "write", "read"):
        return
    elif node.kind in ("operator", "call"):
        parts = (child.children[0] if child.kind == "named" else child for child in children)
        yield from (part for part in parts if part.children or part.text[:1].isupper())
    for place, child in enumerate(children):
        for smaller in _smaller(child):
            yield node._replace(children=(*children[:place], smaller, *children[place + 1 :]))
