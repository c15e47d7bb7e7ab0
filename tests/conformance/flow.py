"""Random programs with much control flow and little arithmetic.

They try what the compiler concludes about constants, sizes and zeros across branches, loops and
calls, including those that never run.
"""

import contextlib

import numpy as np

from tests.conformance.meanings import Invalid, is_matrix, require
from tests.conformance.oracle import Oracle
from tests.conformance.runner import Program, shown
from tests.conformance.syntax import block, parse

# {M}, {N} and {O} are matrices, {k} and {j} whole numbers from 1, and {n} is a literal.
_STATEMENTS = (
    *("{k} = {n}", "{k} = {n}", "{k} = {j}", "{k} = {j} + 1", "{k} = nrow({M})", "{k} = ncol({M})"),
    *("{k} = length({M})", "{k} = max({j}, {n})", "{k} = as.integer(sum({M} != 0)) + 1"),
    *("{M} = {N}", "{M} = {N}", "{M} = t({N})", "{M} = {N} + {k}", "{M} = {N} * 0"),
    *("{M} = cbind({N}, {N})", "{M} = rbind({N}, {N} + 1)", "{M} = {N} %*% t({N})"),
    *("{M} = matrix(0, rows={k}, cols={n})", "{M} = matrix({j}, rows={n}, cols={k})"),
    *("{M} = seq(1, {k})", "{M} = colSums({N})", "{M} = {N}[1, ]", "{M}[1, 1] = {k}"),
    *("{M} = {N}[1:min({k}, nrow({N})), ]", "{M} = {N} * sum({O})", "{M} = {N} - rowMaxs({N})"),
    *("{M} = table(seq(1, {k}), seq(1, {k}))", "{M} = diag(rowSums({N}))"),
    *(
        "total = total + sum({M}) + {k}",
        "total = total + ncol({M}) * nrow({N}) + mean({O} * 0 + 1)",
    ),
    *("T = {M}; {M} = {N}; {N} = T", "t = {k}; {k} = {j}; {j} = t", "{N} = {M}; {M} = {M} + 1"),
    *("t = {k}; {k} = {n}; total = total + t", "T = {M}; {M} = {M} * 2; {N} = T", "total += {k}"),
    *("{M} = ifelse({N}, {k}, 2)", "{M} = {N} + {N} * 0", "{M} = {N}[1:nrow({N}), 1:ncol({N})]"),
    *("{M} = matrix({N}, rows=1, cols=length({N}))", "{M}[nrow({M}), 1] = total"),
    *("{M} = replace(target={N}, pattern=77, replacement=1)", "{M}[1, ] = {M}[nrow({M}), ] + 1"),
)
_CALLS = (
    "{M} = f1({N}, {O}, {k})",
    "{M} = f1({M}, {M}, {n})",
    "{M} = f2({N}, {M}, {n})",
    "T = {M}; {M} = {N}; {O} = f1(T, {M}, 1)",
    '{M} = eval("f2", {N}, {O}, {k})',
    *("[{M}, {N}] = g1({O}, {M}, {k})", "[{M}, {N}] = g2({N}, {O}, {n})"),
    *("[{M}, {N}] = g1({N}, {M}, {n})", "[{M}, {N}] = g2({M} + 1, {N}, {k})"),
)
# For a function whose two results are its parameters, which it may leave as they are.
_OF_A_PAIR = (
    *("X = X * 2", "Y = X", "X = Y + x", "T = X; X = Y; Y = T", "Y[1, 1] = x", "x = x + 1"),
    *("X = cbind(X, X)", "T = Y * 3; X = X + sum(T)", "Y = t(Y)"),
)
_TESTS = ("{k} > {n}", "{k} == {j}", "ncol({M}) > {n}", "sum({M}) > 0", "sum({M}) == 0", "2 > {n}")
_START = "A = {}; B = A * 2; C = matrix(0, rows=2, cols=2); p = {}; q = 2; total = 0.5"
_LARGEST_VALUE, _MOST_CELLS = 1e6, 400


def generate(seed):
    random = np.random.default_rng(seed)
    while True:
        with contextlib.suppress(Invalid):
            return _Flow(random).program()


class _Flow:
    def __init__(self, random):
        self.random, self.loops = random, 0

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def program(self):
        start = self.pick(("matrix(1, rows=1, cols=1)", "seq(1, 2)", "read($in)"))
        main = f"{_START.format(start, 1)}; {self.body(0, _CALLS)}"
        functions = (f"f{n} = {self.function()}\ng{n} = {self.pair()}\n" for n in (1, 2))
        tree = parse("".join(functions) + main)
        inputs = {"in": np.array([[1.0, 0, 2]])} if "$in" in start else {}
        oracle = Oracle({})
        oracle.files |= {f"${name}": value for name, value in inputs.items()}
        oracle.largest = _LARGEST_VALUE
        oracle.run(tree)
        found = {name: oracle.variables[name] for name in ("A", "B", "C", "p", "q", "total")}
        require(all(x.size <= _MOST_CELLS for x in found.values() if is_matrix(x)))
        reports = [shown(name, value, f"out{name}") for name, value in found.items()]
        return Program(block([*tree.children, *reports]), inputs)

    def function(self):
        start = _START.format(self.pick("XY"), "as.integer(x)")
        return f"function {{ {start}; {self.body(1, ())}; F = {self.pick('ABC')} }}"

    def pair(self):
        forms = ("{}", "{}", "if (x > 1) {{ {} }}", "if (2 > 3) {{ {} }}", "if (3 > 2) {{ {} }}")
        count = self.random.integers(1, 4)
        body = "; ".join(self.pick(forms).format(self.pick(_OF_A_PAIR)) for _ in range(count))
        return f"function {{ {body} }}"

    def filled(self, text):
        matrices = {slot: self.pick("ABC") for slot in "MNO"}
        return text.format(**matrices, k=self.pick("pq"), j=self.pick("pq"), n=self.pick("123"))

    def body(self, depth, calls):
        count = self.random.integers(1, 4) + 2 * (depth == 0)
        return ";\n".join(self.statement(depth, calls) for _ in range(count))

    def statement(self, depth, calls):
        if depth == 3 or self.random.random() < 0.4 + 0.15 * depth:
            return self.filled(self.pick(_STATEMENTS + calls * 2))
        self.loops += 1
        turn, test = f"i{self.loops}", self.filled(self.pick(_TESTS))
        body, last = (
            self.body(depth + 1, calls),
            self.filled(self.pick(("{n}", "4", "min({k}, 3)"))),
        )
        return self.pick(
            (
                f"if ({test}) {{ {body} }}",
                f"if ({test}) {{ {body} }} else {{ {self.body(depth + 1, calls)} }}",
                f"for ({turn} in 1:{last}) {{ {body} }}",
                f"{turn} = 0; while ({turn} < 3 & {test}) {{ {body}; {turn} = {turn} + 1 }}",
            )
        )
