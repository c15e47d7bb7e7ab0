"""Composes the forms into random programs. A seed always gives the same program.

It proposes a statement, and keeps it only if the oracle finds it valid, finite, and the same
under other rounding errors.
"""

import contextlib

import numpy as np

from tests.conformance import operands
from tests.conformance.cases import LOCALS
from tests.conformance.idioms import IDIOMS
from tests.conformance.meanings import Invalid, is_boolean, is_matrix, require
from tests.conformance.operations import OPERATIONS
from tests.conformance.oracle import Oracle, agrees
from tests.conformance.runner import Program, shown
from tests.conformance.syntax import Node, block, expression, parse, word

_COMMON = ("+", "-", "*", "%*%", "t", "[", "<", ">=", "min", "max", "sum", "rowSums", "colSums")
_FAMILIES = (
    [form for name in _COMMON for form in OPERATIONS[name].forms],
    [operation.forms for operation in OPERATIONS.values() if operation.forms],
    IDIOMS,
)
_NUMBERS = ("0", "1", "2", "-1", "0.5", "3", "-2.5")
_MATRICES, _SCALARS = ("M1", "M2", "M3", "M4", "M5"), ("k1", "k2")
_LARGEST_VALUE, _MOST_CELLS = 1e6, 15_000
_TRIES = 40


def generate(seed, *, has_blocks=False):
    """With `has_blocks`, matrices may have several blocks, of which one may be empty."""
    return _Generator(seed, has_blocks).program()


def _is_expression(form):
    return len(form.children) == 1 and form.children[0].children[0] == word("R")


class _Generator:
    def __init__(self, seed, has_blocks):
        self.random = np.random.default_rng(seed)
        self.sizes = [1, *self.random.integers(2, 6, 2)]
        if has_blocks or self.chance(0.2):
            self.sizes[1] = self.pick((1001, 2200)) if has_blocks else 40
        self.inputs, self.count = {}, 0
        self.definitions = []
        self.oracle = Oracle({})
        self.disturbed = [Oracle({}, noise=np.random.default_rng([seed, n])) for n in range(3)]

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def new_name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def program(self):
        statements = [self.kept(self.assignment) for _ in range(2)]
        statements += [self.kept(self.statement) for _ in range(self.random.integers(3, 7))]
        for name, value in self.oracle.variables.items():
            # A variable that is not reported leaves the optimiser more freedom.
            if name in (*_MATRICES, *_SCALARS) and (
                name in statements[-1].words() or self.chance(0.6)
            ):
                statements.append(shown(name, value, self.new_name("out")))
        tree = block([*self.definitions, *statements])
        words = tree.words()
        return Program(tree, {name: x for name, x in self.inputs.items() if f"${name}" in words})

    def kept(self, propose):
        while True:
            definitions = list(self.definitions)
            with contextlib.suppress(Invalid):
                statement = propose(self.oracle.copy())
                whole = block([*self.definitions, statement])
                exact, *others = [self.ran(each, whole) for each in (self.oracle, *self.disturbed)]
                for name, value in exact.variables.items():
                    if not isinstance(value, list | tuple):
                        require(all(name in each.variables for each in others))
                        require(all(agrees(each.variables[name], value) for each in others))
                self.oracle, self.disturbed = exact, others
                return statement
            self.definitions = definitions

    def ran(self, oracle, statement):
        oracle = oracle.copy()
        oracle.files |= {f"${name}": value for name, value in self.inputs.items()}
        oracle.largest = _LARGEST_VALUE
        oracle.run(statement)
        require(all(np.size(x) <= _MOST_CELLS for x in oracle.variables.values() if is_matrix(x)))
        return oracle

    def value(self, scope, tree):
        return self.ran(scope, Node("assign", "=", (word("value"), tree))).variables["value"]

    # Statements. `scope` is an oracle that has run all that comes before.

    def statement(self, scope, depth=0):
        simple = (self.assignment,) * 6 + (self.statement_form, self.call)
        compound = (self.branch, self.loop, self.loop, self.parfor)
        only_here = (self.read, self.read, self.write, self.write_and_read)
        return self.pick(simple + compound * (depth < 2) + only_here * (depth == 0))(scope, depth)

    def assignment(self, scope, depth=0):
        tree, value = self.expression(scope, self.random.integers(1, 4))
        return Node("assign", "=", (self.target(value), tree))

    def target(self, value):
        return word(self.pick(_MATRICES if is_matrix(value) else _SCALARS))

    def statement_form(self, scope, depth):
        while _is_expression(form := self.form()):
            pass
        local = {name: word(self.new_name(f"{name}_")) for name in LOCALS}
        local["i"] = word(self.new_name("i"))
        statements = self.filled(scope, form.substituted(local), 1)
        value = self.ran(scope, statements).variables[local["R"].text]
        return block([statements, Node("assign", "=", (self.target(value), local["R"]))])

    def body(self, scope, depth):
        statements = []
        while len(statements) < 1 + self.chance(0.5):
            statements.append(self.statement(scope, depth + 1))
            scope = self.ran(scope, block([*self.definitions, statements[-1]]))
        return block(statements)

    def confined(self, scope, statement):
        """After a branch or a loop, the compiler knows only the variables that it knew before."""
        assigned = {node.children[0].text for node in statement.walk() if node.kind == "assign"}
        new = assigned.intersection((*_MATRICES, *_SCALARS)).difference(scope.variables)
        return statement.substituted({name: word(self.new_name("T")) for name in sorted(new)})

    def branch(self, scope, depth):
        test = Node("operator", self.pick("<>"), (self.scalar(scope, 1), expression("0.125")))
        otherwise = self.body(scope, depth) if self.chance(0.5) else block(())
        return self.confined(scope, Node("if", "", (test, self.body(scope, depth), otherwise)))

    def loop(self, scope, depth):
        turn = self.new_name("i")
        body = self.body(self.ran(scope, parse(f"{turn} = 1")), depth)
        if self.chance(0.7):
            head = parse(f"for ({turn} in {self.pick(('1:2', '1:3', '2:1'))}) {{}}").children[0]
            return self.confined(scope, head._replace(children=(*head.children[:2], body)))
        body = block([body, parse(f"{turn} = {turn} + 1")])
        loop = Node("loop", "while", (expression(f"{turn} < 3"), body))
        return block([parse(f"{turn} = 1"), self.confined(scope, loop)])

    def parfor(self, scope, depth):
        turn, result = self.new_name("i"), self.new_name("T")
        tree, value = self.expression(self.ran(scope, parse(f"{turn} = 1")), 2)
        require(is_matrix(value))
        rows, columns = value.shape
        shape, step = self.pick(
            (
                (f"rows=3, cols={columns}", f"{result}[{turn}, ] = colSums(E)"),
                (f"rows={rows}, cols=4", f"{result}[, {turn}] = rowMaxs(E)"),
                (f"rows={rows}, cols={columns}", f"{result} += E"),
            )
        )
        text = f"{result} = matrix({self.pick('01')}, {shape}); parfor ({turn} in 1:3) {{ {step} }}"
        return parse(f"{text}; {self.target(value)} = {result}").substituted({"E": tree})

    def call(self, scope, depth):
        arguments = (self.matrix(scope, 1)[0], self.matrix(scope, 0)[0], self.scalar(scope, 0))
        if not self.definitions or self.chance(0.4):
            inner = scope.copy()
            inner.variables = {
                n: self.value(scope, a) for n, a in zip("XYx", arguments, strict=True)
            }
            body = self.body(inner, 1)
            result, _ = self.matrix(self.ran(inner, block([*self.definitions, body])), 1)
            body = block([body, Node("assign", "=", (word("F"), result))])
            self.definitions.append(Node("function", self.new_name("f"), (body,)))
        call = Node("call", self.pick(self.definitions[-2:]).text, arguments)
        if self.chance(0.2):
            call = Node("call", "eval", (word(f'"{call.text}"'), *arguments))
        return Node("assign", "=", (word(self.pick(_MATRICES)), call))

    def read(self, scope, depth):
        if not self.inputs or self.chance(0.7):
            shape = self.pick(self.sizes), self.pick(self.sizes)
            require(shape[0] * shape[1] <= _MOST_CELLS)
            self.inputs[self.new_name("in")] = operands.cells(self.random, shape, self.content())
        return parse(f"{self.pick(_MATRICES)} = read(${self.pick([*self.inputs][-2:])})")

    def write(self, scope, depth):
        return parse(f"write({self.pick(_MATRICES)}, ${self.new_name('out')})")

    def write_and_read(self, scope, depth):
        name, path = self.pick(_MATRICES), self.new_name("file")
        rows, columns = np.shape(self.value(scope, word(name)))
        place = f'"{path}", format="{self.pick(("binary", "csv", "text"))}"'
        cut = "while (FALSE) {}" if self.chance(0.5) else ""
        again = f"{self.pick(_MATRICES)} = read({place}, rows={rows}, cols={columns})"
        return parse(f"write({name}, {place}); {cut} {again}")

    # Expressions, each with its value

    def form(self):
        form = self.pick(self.pick(_FAMILIES))
        return parse(form if isinstance(form, str) else self.pick(form))

    def expression(self, scope, depth):
        for _ in range(_TRIES):
            form = self.form()
            if _is_expression(form):
                with contextlib.suppress(Invalid):
                    tree = self.filled(scope, form.children[0].children[1], depth - 1)
                    value = self.value(scope, tree)
                    if is_boolean(value):
                        return Node("call", "as.double", (tree,)), float(value)
                    return tree, value
        raise Invalid

    def filled(self, scope, form, depth):
        """A is any matrix, and gives each other operand its shape. Only a name can be indexed."""
        indexed = {node.children[0].text for node in form.walk() if node.kind == "index"}
        first, value = self.matrix(scope, 0 if "A" in indexed else depth)
        trees = {"A": first}
        for name, shape in operands.shapes(*value.shape).items():
            if name in form.words() and name != "A":
                trees[name] = self.operand(scope, name, shape, depth)
        require(all(trees[name].kind == "word" for name in indexed & {*trees}))
        return form.substituted({**trees, "s": self.scalar(scope, depth * ("s" in form.words()))})

    def matrix(self, scope, depth):
        if depth > 0 and self.chance(0.7):
            tree, value = self.expression(scope, depth)
            if is_matrix(value):
                return tree, value
        names = self.visible(scope, is_matrix)
        if names and self.chance(0.85):
            tree = word(self.pick(names))
        else:
            tree = self.constant((self.pick(self.sizes), self.pick(self.sizes)))
        return tree, self.value(scope, tree)

    def visible(self, scope, is_wanted):
        names = [name for name in (*_MATRICES, *_SCALARS, *"XYx") if name in scope.variables]
        turns = [name for name, value in scope.variables.items() if name[0] == "i" and value == 1]
        return [name for name in names + turns[-1:] if is_wanted(scope.variables[name])]

    def operand(self, scope, name, shape, depth):
        if name == "w":
            return expression(f"seq(1, {shape[0]}) %% 3 + 1")
        if name == "Z":
            return self.constant(shape, "zero")
        if depth > 0 and self.chance(0.4):
            tree, value = self.expression(scope, 1)
            if np.shape(value) == shape:
                return tree
        names = self.visible(scope, lambda value: np.shape(value) == shape)
        return word(self.pick(names)) if names and self.chance(0.75) else self.constant(shape)

    def scalar(self, scope, depth):
        if depth > 0 and self.chance(0.6):
            return Node("call", self.pick(("sum", "max", "nrow")), (self.matrix(scope, 0)[0],))
        names = self.visible(scope, lambda value: not is_matrix(value))
        return expression(self.pick(names if names and self.chance(0.6) else _NUMBERS))

    def content(self):
        return self.pick(("dense", "mixed", "mixed gap", "sparse", "sparse gap", "zero"))

    def constant(self, shape, content=None):
        rows, columns = shape
        require(rows * columns <= _MOST_CELLS)
        size = f"rows={rows}, cols={columns}"
        if self.chance(0.25):
            return expression(f"matrix({'0' if content else self.pick(_NUMBERS)}, {size})")
        if rows * columns <= 25:
            cells = operands.cells(self.random, shape, content or self.pick(("dense", "mixed")))
            return expression(f'matrix("{" ".join(f"{x + 0:g}" for x in cells.flat)}", {size})')
        cells = f"matrix(seq(1, {rows * columns}) %% {self.pick((5, 7, 11))} - 2, {size})"
        if content or self.chance(0.6):
            axis = f"seq(1, {rows})" if rows >= columns else f"t(seq(1, {columns}))"
            mask = "> 9999" if content else self.pick(("<= 1000", "> 2000", "%% 13 == 0"))
            return expression(f"{cells} * ({axis} {mask})")
        return expression(cells)
