"""Tries forms on each kind of operand, many in one script."""

from typing import NamedTuple

from tests.conformance.idioms import IDIOMS
from tests.conformance.meanings import Invalid, is_matrix
from tests.conformance.operands import KINDS, operands
from tests.conformance.operations import OPERATIONS
from tests.conformance.oracle import Oracle
from tests.conformance.runner import Program, faults, shown
from tests.conformance.syntax import Node, block, parse, word

FORMS = (*(form for operation in OPERATIONS.values() for form in operation.forms), *IDIOMS)
SIZES = ("known", "unknown", "inlined")
LOCALS = "RPQLMN"
_KINDS_FOR_SHARING = ("dense", "square", "column")
_IN_ONE_SCRIPT = 25
# A function has the arguments X, Y and x.
_IN_A_FUNCTION = {
    **{"A": "X", "B": "Y", "s": "x", "D": "abs(Y) + 1", "S": "Y", "Z": "X * 0", "o": "X[1, 1]"},
    **{"r": "Y[1, ]", "c": "Y[, 1]", "w": "seq(1, nrow(X)) %% 3 + 1"},
    **{"U": "cbind(X[, 1], Y[, 1])", "V": "t(rbind(X[1, ], Y[1, ]))"},
}


class Case(NamedTuple):
    form: str
    kind: str
    sizes: str


def all_cases():
    """Those that are not valid DML, such as the median of a row, are passed over when run."""
    for kind in KINDS:
        for sizes in SIZES if kind in _KINDS_FOR_SHARING else SIZES[:2]:
            for form in FORMS:
                # The optimiser's algebra is that of real numbers, in which x - x is 0.
                if "infinite" in kind and form in IDIOMS:
                    continue
                if kind == "dense" or not parse(form).words().isdisjoint("ABcrwUV"):
                    yield Case(form, kind, sizes)
            if kind in _KINDS_FOR_SHARING and sizes != "inlined":
                yield from (Case(each, kind, sizes) for form in FORMS for each in _shared(form))


def _shared(form):
    """A rewrite that changes an operator in place must mind the others that use its result."""
    *before, last = parse(form).children
    if before or last.kind != "assign" or not (parts := _operators(last.children[1])):
        return
    whole, *inner = parts
    if inner:
        yield f"P = {whole}; Q = sum(abs(P)); P * 2 + Q"
    for part in inner[:4]:
        yield f"P = {whole}; Q = sum(abs({part})); P + Q"


def _operators(tree):
    return [
        node
        for node in tree.walk()
        if node.kind in ("operator", "call") and node.words() & {*"ABcr"}
    ]


def check(session, cases, place):
    """Yields each valid case with its fault, or None."""
    groups = {}
    for case in cases:
        groups.setdefault((case.kind, case.sizes), []).append(case)
    for (kind, _), group in groups.items():
        inputs = operands(kind)
        for start in range(0, len(group), _IN_ONE_SCRIPT):
            chunk = enumerate(group[start : start + _IN_ONE_SCRIPT])
            trees = {case: _statements(case, number, inputs) for number, case in chunk}
            valid = [(case, tree) for case, tree in trees.items() if tree]
            yield from _check_together(session, valid, inputs, place)


def _check_together(session, pairs, inputs, place):
    if not pairs:
        return
    body = block(tree for _, tree in pairs)
    reads = _reads(body.words(), inputs, pairs[0][0].sizes)
    found = faults(session, Program(block([reads, body]), inputs), place)
    if len(pairs) == 1:
        yield pairs[0][0], found if isinstance(found, str) else found[0]
    elif isinstance(found, str):
        yield from _check_together(session, pairs[: len(pairs) // 2], inputs, place)
        yield from _check_together(session, pairs[len(pairs) // 2 :], inputs, place)
    else:
        yield from zip((case for case, _ in pairs), found, strict=True)


def _reads(names, inputs, sizes):
    lines = [f"{name} = read(${name})" for name in inputs if name in names or name == "o"]
    if sizes == "unknown":
        others = [f"{name} = matrix(7, rows=13, cols=11)" for name in inputs if name in names]
        lines.append(f"if (as.scalar(o) > 99) {{ {'; '.join(others)} }}")
    return parse("; ".join([*lines, "s = abs(sum(o)) + 0.25"]))


def _statements(case, number, inputs):
    """In a block of its own, so that the optimiser sees it as written. None if it is invalid."""
    form = parse(case.form).substituted({name: word(f"{name}{number}") for name in LOCALS})
    result, cut = f"R{number}", parse("while (FALSE) {}")
    try:
        oracle = Oracle(inputs).run(_reads(form.words(), inputs, "known")).run(form)
        if case.sizes == "inlined":
            form = _called(form, result, is_matrix(oracle.variables[result]))
            oracle = Oracle(inputs).run(_reads(form.words(), inputs, "known")).run(form)
    except Invalid:
        return None
    return block([cut, form, cut, shown(result, oracle.variables[result], result)])


def _called(form, result, gives_matrix):
    """The parser copies each statement of a function that it inlines, and may lose a part."""
    own = (f"{name} = {value}" for name, value in _IN_A_FUNCTION.items() if name in form.words())
    last = f"F = {result}" if gives_matrix else f"F = as.matrix(as.double({result}))"
    function = Node("function", f"f{result}", (block([*map(parse, own), form, parse(last)]),))
    return block([function, parse(f"{result} = f{result}(A, B, s)")])
