"""Runs DML with numpy and scipy, by the table in operations.py."""

import re
import warnings

import numpy as np

from tests.conformance import meanings
from tests.conformance.meanings import Frame, Invalid, is_boolean, is_matrix, require
from tests.conformance.operations import OPERATIONS

_CONSTANTS = {"TRUE": np.True_, "FALSE": np.False_, "NaN": np.nan, "Inf": np.inf}
_TAKE_BOOLEANS = ("&", "|", "!", "xor", "ifelse", "as.double", "lstm")
_MOST_CELLS = 1_300_000
_MOST_TURNS = 20
_SKIPPING_ZEROS = {
    "*": meanings.times_skipping_zeros,
    "%*%": meanings.product_skipping_zeros,
    "prod": meanings.prod_skipping_zeros,
    "rowProds": meanings.along(meanings.prod_skipping_zeros, 1),
    "colProds": meanings.along(meanings.prod_skipping_zeros, 0),
}


class Oracle:
    """`results` gets each value that is printed or written to a $parameter, with that name.

    `noise` is a random generator with which to imitate other rounding errors. With
    `skips_zeros`, zero times anything is zero.
    """

    def __init__(self, inputs, *, noise=None, skips_zeros=False):
        self.files = {f"${name}": value for name, value in inputs.items()}
        self.variables, self.functions, self.results = {}, {}, []
        self.noise = noise
        # If set, a value that is larger, or not finite, makes the program invalid.
        self.largest = None
        self.overrides = _SKIPPING_ZEROS if skips_zeros else {}

    def copy(self):
        twin = Oracle({}, noise=self.noise)
        twin.files, twin.variables = dict(self.files), dict(self.variables)
        twin.functions, twin.results = dict(self.functions), list(self.results)
        twin.largest, twin.overrides = self.largest, self.overrides
        return twin

    def run(self, statement):
        """Raises `Invalid` for a program that DML does not allow, or that has no one result."""
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            self._run(statement)
        return self

    def _run(self, node):
        match node.kind, node.text, node.children:
            case "block", _, statements:
                for statement in statements:
                    self._run(statement)
            case "assign", sign, (target, source):
                value = self.value(source)
                require(sign == "=" or np.shape(value) == np.shape(self.value(target)))
                self._assign(target, self.value(target) + value if sign == "+=" else value)
            case "if", _, (condition, then, otherwise):
                self._run(then if self._scalar(condition) else otherwise)
            case "loop", _, (*head, body):
                for _ in self._turns(*head):
                    self._run(body)
            case "function", name, (body,):
                self.functions[name] = body
            case "call", "print", (shown,):
                self.results.append((None, self.value(shown.children[1])))
            case "call", "write", (value, path, *_):
                self.files[path.text] = self.value(value)
                require(is_matrix(self.files[path.text]))
                if path.text.startswith("$"):
                    self.results.append((path.text[1:], self.files[path.text]))

    def _turns(self, first, bounds=None):
        if bounds:
            for turn in meanings.seq(*map(self._scalar, bounds.children)).ravel():
                self.variables[first.text] = turn
                yield
            return
        for _ in range(_MOST_TURNS):
            if not self._scalar(first):
                return
            yield
        raise Invalid

    def _assign(self, target, value):
        if target.kind == "list":
            require(len(target.words()) == len(target.children))
            for each, part in zip(target.children, value, strict=True):
                self._assign(each, part)
        elif target.kind == "index":
            name, *indices = target.children
            cells = self._cells(self.value(name), indices)
            changed = self.value(name).copy()
            require(not is_matrix(value) or value.shape == changed[cells].shape)
            changed[cells] = value
            self.variables[name.text] = changed
        else:
            before = self.variables.get(target.text, value)
            require(target.kind == "word" and is_matrix(before) == is_matrix(value))
            # A shrunk program must still print a matrix as one.
            require(is_matrix(value) or not re.fullmatch(r"M\d", target.text))
            self.variables[target.text] = value

    def value(self, node):
        match node.kind, node.text, node.children:
            case "word", text, _:
                return self._word(text)
            case "list", _, items:
                return [int(self.value(item)) for item in items]
            case "index", _, (name, *indices):
                whole = self.value(name)
                if isinstance(whole, list):
                    return [whole[int(self._scalar(indices[0])) - 1]]
                if isinstance(whole, Frame):
                    return Frame(whole.cells[self._cells(whole.cells, indices)])
                return whole[self._cells(whole, indices)]
            case "call", "read", (path, *_):
                require(path.text in self.files)
                return self.files[path.text]
            case "call", "eval", (name, *arguments):
                return self._call(name.text.strip('"'), arguments)
            case "call", "exists", (name,):
                return name.text in self.variables
        return self._call(node.text, node.children)

    def _word(self, text):
        if text[0] == '"':
            return text[1:-1]
        if text[0].isdigit():
            return np.float64(text)
        require(text in self.variables or text in _CONSTANTS)
        require(self.largest is None or text not in ("NaN", "Inf"))
        return self.variables.get(text, _CONSTANTS.get(text))

    def _call(self, name, arguments):
        given = [self.value(each) for each in arguments if each.kind != "named"]
        named = {
            each.text.replace(".", "_"): self.value(each.children[0])
            for each in arguments
            if each.kind == "named"
        }
        if name in self.functions:
            require([*map(is_matrix, given)] == [True, True, False])
            inner = self.copy()
            inner.variables = dict(zip("XYx", given, strict=True))
            inner._run(self.functions[name])
            if name.startswith("g"):
                return inner.variables["X"], inner.variables["Y"]
            require(is_matrix(inner.variables.get("F")))
            return inner.variables["F"]
        require(name in OPERATIONS)
        operation = OPERATIONS[name]
        require(name in _TAKE_BOOLEANS or not any(map(is_boolean, given)))
        takes_others = name in ("as.matrix", "as.scalar", "append", "remove", "cbind", "rbind")
        require(takes_others or not any(isinstance(each, list | tuple) for each in given))
        result = self.overrides.get(name, operation.meaning)(*given, **named)
        if isinstance(result, tuple | list | str | np.bool_ | bool):
            return result
        result = np.asarray(result, dtype=float) + 0.0  # DML has no negative zero
        require(0 < result.size <= _MOST_CELLS)
        require(self.largest is None or np.abs(result).max() <= self.largest)
        return self._disturbed(result, operation.is_exact, given)[()]

    def _disturbed(self, result, is_exact, operands):
        """Sums and products of short binary fractions are exact in any order."""
        if self.noise is None:
            return result
        numbers = [each for each in (result, *operands) if isinstance(each, float | np.ndarray)]
        if is_exact and not any(np.any(each * 2**20 % 1) for each in numbers):
            return result
        size = np.abs(result) + (0 if is_exact == "copies" else np.abs(result).max() + 1)
        disturbed = result + size * self.noise.choice([-1e-13, 1e-13], result.shape)
        # What is left of a difference here may be exactly zero in the runtime.
        return np.where((result != 0) & (np.abs(result) < 1e-13 * size), 0.0, disturbed)

    def _scalar(self, node):
        value = self.value(node)
        require(not is_matrix(value))
        return value

    def _cells(self, matrix, indices):
        require(is_matrix(matrix))
        cells = []
        for index, size in zip(indices, matrix.shape, strict=True):
            ends = index.children if index.kind == "range" else (index, index)
            low, high = (1, size) if index.kind == "all" else map(self._scalar, ends)
            require(1 <= low <= high <= size and low % 1 == high % 1 == 0)
            cells.append(slice(int(low) - 1, int(high)))
        return tuple(cells)


def agrees(got, *acceptable):
    """Whether each cell is that of one of the acceptable values."""
    if any(np.shape(got) != np.shape(each) for each in acceptable):
        return False
    sizes = np.abs(np.where(np.isfinite(acceptable[0]), acceptable[0], 0))
    margin = 1e-9 + 1e-12 * min(sizes.max(), 1e6)
    close = [np.isclose(got, each, 1e-8, margin, equal_nan=True) for each in acceptable]
    return bool(np.any(close, axis=0).all())
