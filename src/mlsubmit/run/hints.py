"""The remedy for a failed script, from the kind of error and from what the user gave.

Each pattern is the start of one of the runtime's own messages, so that a word in a path or in the
user's text never brings a hint.
"""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from mlsubmit.dml import builtins, natives
from mlsubmit.dml.functions import Function, signature
from mlsubmit.dml.places import ADDED, Place
from mlsubmit.dml.scan import Call
from mlsubmit.errors import did_you_mean
from mlsubmit.options.values import PLAIN_NUMBER
from mlsubmit.planning.plan import LaunchPlan
from mlsubmit.run import habits
from mlsubmit.run.stack import Sources

_CHECK_THE_PATH = (
    "check the path; a relative one starts at the working directory, or at your HDFS home where "
    "HDFS is the default"
)
_USE_IN = "pass it with --in NAME=PATH, which understands headers, delimiters and missing values"
_WRITE_A_VARIABLE = "write() takes a variable, not an expression: assign the value first"
# What other libraries call the arguments of the runtime's builtins.
_SYNONYMS = {"lambda": "reg", "alpha": "reg", "intercept": "icpt", "max_iter": "maxi"}
_INSTEAD = {
    "%": "the remainder is %%, whole division is %/%, and the matrix product is %*%",
    "@": "the matrix product is %*%",
    "~": "`not` is written !",
    "\\": "a statement goes on in the next line without it",
    "$": "a parameter's name follows the $ at once",
}
_BROADCASTS = (
    "the shapes must be equal, or the right one a column as tall or a row as wide as the left; "
    "t() turns a column into a row"
)
# The parser's messages that say more than a habit of the line could.
_NO_HABIT = (
    r"token recognition error at: '[^.]|Cannot find file|The parameter"
    r'|unexpected parameter "(?!n(row|col))'
)
_BY_CLASS = {
    "ChecksumException": "the file was edited after Hadoop wrote it; delete its hidden .crc file",
    "AccessControlException": "check who owns that path",
}
_BY_MESSAGE = {
    r"Undefined Variable \(null\)|incorrect usage of write function": _WRITE_A_VARIABLE,
    r"Cannot find file/resource": "source() looks beside the script, then in the working directory",
    r"(\w+ input|missing .*? at) '<EOF>'": "a bracket or a quote is left open",
    r"The parameter \S+ either needs to be passed": "add it with -nvargs NAME=VALUE",
    r"\w+\(\) was given a singular matrix": "drop the repeated or constant columns, or add a small "
    "number to the diagonal",
    r"Unrecognized option|Invalid argument specified": "check --runtime-arg",
    r"write\(\) would leave .* in the driver's folder|an executor would write .* on its own disk": (
        "bind it with --out NAME=PATH, or write to a Hadoop URI such as hdfs:///"
    ),
    r"the runtime could not load": "run `mlsubmit doctor`, or use --blas java",
    r"(\S+ \()?No space left on device": "free some space, or set TMPDIR to a larger disk",
    r".* \(Permission denied\)$": "check who owns that path",
    r"(invalid dimensions|Dimensions do not match) for matrix multiplication": "%*% needs as "
    "many columns on its left as rows on its right",
    r"\S+-bound \w+ index (0|-\d+) ": "indices count from 1, and the last row is X[nrow(X), ]",
    r"\S+-bound \w+ index \d+ |Invalid values for matrix indexing": "indices go from 1 to nrow(X) "
    "and ncol(X); rbind() and cbind() make a matrix grow",
    r"dimension mismatch while casting matrix to scalar": "as.scalar() takes one cell: X[i, j]",
    r"Dimension mismatch\. Indexed expression": "the shapes must be equal; see t()",
    r"Conditional (AND|OR) ": "write & and |, which evaluate both sides",
    r"PARFOR loop dependency analysis": "let each iteration write its own row, R[i, ] = ..., and "
    "total them afterwards; or use a for loop",
    r"for function \S+, return variable": "assign each result that the signature names",
    r"(?s)the text .* stands where a number": "correct the value; to join text with a matrix, "
    "write toString(X), or as.scalar(x[i, j]) for one cell",
    r"First parameter needs to be a string": 'join values with +, as in print(a + " " + b)',
}


class Mistake(NamedTuple):
    # The deepest exception's class, without its package, and its message without the place.
    kind: str
    message: str
    # The messages of the whole chain.
    everything: str
    plan: LaunchPlan | None
    sources: Sources
    place: Place | None
    # What the paths of --in end with, and the names of the runtime's functions.
    inputs: Collection[str] = ()
    functions: Collection[str] = ()

    @property
    def code(self) -> str:
        return self.sources.code(self.place)

    def calls(self, function: str) -> list[tuple[Place, Call]]:
        return [
            ((key, scan.line(call.start)), call)
            for key, scan in self.sources.scans.items()
            for call in scan.calls(function)
        ]

    def own_functions(self) -> dict[str, Function]:
        scans = self.sources.scans.values()
        return {n: signature(scan, each) for scan in scans for n, each in scan.definitions.items()}

    def function(self, name: str) -> Function | None:
        """One of the user's, a native one or a builtin."""
        found = self.own_functions().get(name) or natives.load().get(name)
        runtime = self.plan.installation.runtime if self.plan else None
        if not found and runtime and name in builtins.names(runtime):
            return next(iter(builtins.load(runtime, name)), None)
        return found

    def function_in_question(self) -> Function | None:
        """The one that the message quotes or names, or else the line's only one of the user's."""
        called = re.findall(r"([\w.]+) ?\(", self.code)
        quoted = re.findall(r"\] -> (?:\w+::)?([\w.]+) ?\(.* -- ", self.everything)
        words = re.findall(r"[a-z.]+\b", self.message.lower())
        named = [name for name in called if name.lower() in words]
        defined = self.own_functions()
        own = [name for name in called if name in defined]
        return next(filter(None, map(self.function, [*quoted[-1:], *named, *own])), None)


class Remedy(NamedTuple):
    hint: str | None = None
    # Where the runtime's own are missing or misleading.
    place: Place | None = None
    cause: str | None = None


def remedy(mistake: Mistake) -> Remedy:
    is_parsing = mistake.kind == "ParseException" and not re.match(_NO_HABIT, mistake.message)
    if is_parsing and (habit := habits.for_syntax(mistake.code)):
        return Remedy(habit, cause=None if "recognition" not in mistake.message else "syntax error")
    for pattern, rule in _RULES.items():
        if found := re.match(pattern, mistake.message):
            return rule(mistake, *found.groups())
    text = re.fullmatch(r'For input string: (".*")', mistake.message)
    if text and any(text[1] in scan.text for scan in mistake.sources.scans.values()):
        cause = f"the text {text[1]} stands where a number is needed"
        return Remedy("a matrix holds only numbers; text goes into a frame", cause=cause)
    fixed = (hint for pattern, hint in _BY_MESSAGE.items() if re.match(pattern, mistake.message))
    hint = _BY_CLASS.get(mistake.kind) or next(fixed, None)
    return Remedy(hint or _for_a_file(mistake) or _for_a_value(mistake))


def _unknown_variable(mistake: Mistake, name: str) -> Remedy:
    name = re.sub(r"^(\d+_)+", "", name)
    for place, call in mistake.calls("write"):
        if [token.text for token in call.arguments[0][:2]] == [name, "("]:
            return Remedy(_WRITE_A_VARIABLE, place, f"write() was given a call of {name}()")
    assigned = {
        token.text
        for scan in mistake.sources.scans.values()
        for token, following in pairwise(scan.tokens)
        if token.kind == "word" and following.text in ("=", "<-", ",", "]", "in")
    }
    is_in_function = mistake.place and mistake.sources.stack([mistake.place])[0].function
    if name in assigned and is_in_function:
        hint = "a function sees only its arguments and what it has assigned itself"
    elif name in assigned:
        hint = "assign it before this line, in every branch"
    else:
        hint = habits.WORDS.get(name) or did_you_mean(name, assigned) or ""
        hint = hint or f"assign it first, or bind it with --in {name}=PATH or -nvargs {name}=VALUE"
    return Remedy(hint, cause=f"there is no variable {name}")


def _unknown_function(mistake: Mistake, name: str) -> Remedy:
    known = {*mistake.functions, *mistake.own_functions()} - {name}
    # A short name is near to many that have nothing to do with it.
    near = [each for each in known if each[:2].lower() == name[:2].lower() and len(name) > 3]
    hint = habits.FUNCTIONS.get(name) or did_you_mean(name, near, least=0.8)
    return Remedy(
        hint or "check its spelling, and that its file is source()d",
        _only([place for place, _ in mistake.calls(name)][:1]),
        f"there is no function {name}()",
    )


def _unknown_argument(mistake: Mistake, name: str, function: str, listed: str = "") -> Remedy:
    function = _plain(function)
    found = mistake.function(function)
    known = listed.replace(",", " ").split() or [
        v.own_name for v in (found.inputs if found else ())
    ]
    nearest = did_you_mean(name, known) or did_you_mean(_SYNONYMS.get(name, ""), known)
    hints = nearest, known and f"{function}() takes {', '.join(known)}"
    return Remedy(
        " ".join(str(hint) for hint in hints if hint) or None,
        _only([place for place, call in mistake.calls(function) if name in _named(call)][:1]),
        f"{function}() has no argument {name}",
    )


def _missing_argument(mistake: Mistake, name: str, function: str) -> Remedy:
    function = _plain(function)
    places = [place for place, call in mistake.calls(function) if name not in _named(call)]
    return Remedy(f"add {name}=VALUE", _only(places), f"{function}() needs the argument {name}")


def _misfit(problem: str) -> Callable[[Mistake], Remedy]:
    """A rule for a call that does not fit its function, which shows the signature."""

    def rule(mistake: Mistake) -> Remedy:
        function = mistake.function_in_question()
        if function is None:
            return Remedy(cause=f"a function was given {problem}")
        arguments = ", ".join(f"{each.type} {each}" for each in function.inputs)
        hint = f"it is {function.name}({arguments}). {function.summary}".removesuffix(". ")
        return Remedy(hint, cause=f"{function.name}() was given {problem}")

    return rule


def _matrix_for_scalar(mistake: Mistake) -> Remedy:
    code = mistake.code
    if re.search(r'"" ?\+|\+ ?""', code):
        hint = "write toString(X) for a matrix, and as.scalar(x[i, j]) for one cell"
        return Remedy(hint, cause="text cannot be joined with a matrix")
    if re.search(r"\w\[[^\]]*([<>]|[!=]=)", code):
        return _bad_index(mistake)
    hint = f"{habits.TO_SCALAR}; sum(X > 0) counts cells"
    return Remedy(hint, cause="a matrix stands where a scalar is needed")


def _bad_index(mistake: Mistake) -> Remedy:
    return Remedy(habits.for_index(mistake.code), cause="an index is not a number")


def _changed_type(mistake: Mistake, name: str) -> Remedy:
    """The runtime names the loop or the branch, and the assignment is somewhere below."""
    name, place = re.sub(r"^(\d+_)+", "", name), mistake.place
    if place and (scan := mistake.sources.scans.get(place[0])):
        lines = [
            scan.line(token.start)
            for token, following in pairwise(scan.tokens)
            if token.text == name and following.text in ("=", "<-", "+")
        ]
        place = place[0], next((line for line in lines if line >= place[1]), place[1])
    cause = f"{name} changes between scalar and matrix inside a loop or a branch"
    return Remedy(habits.TO_SCALAR, place, cause)


def _unlike_shapes(mistake: Mistake, *sizes: str) -> Remedy:
    cause = "a cell-wise operation got {} x {} and {} x {}".format(*sizes)
    return Remedy(_BROADCASTS, cause=cause)


def _stray_character(mistake: Mistake, character: str, counted: str) -> Remedy:
    files = mistake.plan.files[:1] if mistake.plan else ()
    added = [
        f.text.partition("\n")[0].rpartition(ADDED) for f in files if mistake.place == (f.key, 1)
    ]
    column = int(counted) - sum(len(before + mark) for before, mark, _ in added)
    if character in "\"'":
        return Remedy("close it", cause=f"syntax error: the quote in column {column} is left open")
    shown = character if character.isascii() and character.isprintable() else _described(character)
    return Remedy(
        _INSTEAD.get(character, "delete it, or type it again on a plain keyboard"),
        cause=f"syntax error: {shown} in column {column} is not DML",
    )


def _described(character: str) -> str:
    import unicodedata

    return f"U+{ord(character):04X} ({unicodedata.name(character, 'a control character').lower()})"


_RULES: dict[str, Callable[..., Remedy]] = {
    r"(?s)token recognition error at: '(.).* \(column (\d+)\)": _stray_character,
    r'(?:Invalid format: |Cannot parse )"(.*?)\??"': lambda mistake, text: Remedy(
        "write dates like 2025-01-31, or leave the cell empty", cause=f"{text!r} is not a date"
    ),
    r"Element-wise matrix operations between|Non-scalar data types are not supported"
    r"|expression in iterable predicate|(?:class )?\S+MatrixObject cannot be cast to .*ScalarObject"
    r"|Invalid scalar variable|Variable '\S+' is of type MATRIX": _matrix_for_scalar,
    r"(?:class )?\S+ListObject cannot be cast|Invalid Datatypes for operation .*LIST": (
        lambda mistake: Remedy(
            "L[1] is a list too: take its entry with as.scalar(L[1]) or as.matrix(L[1])",
            cause="a list stands where a value is needed",
        )
    ),
    r"Matrix values for \w+ \w+ index|assign \S+ \w+ index for .* non-numeric": _bad_index,
    r"\w+ has unsupported conditional data type change of variable '(\S+)'": _changed_type,
    r"Mismatch in dimensions for operation (?s:.*) is (\d+)x(\d+) and .* is (\d+)x(\d+)": (
        _unlike_shapes
    ),
    r"(?:Block sizes are not matched|Dimensions? mismatch).*? (\d+)x(\d+) vs (\d+)x(\d+)": (
        _unlike_shapes
    ),
    r"invalid dimensions for matrix multiplication \(.*k\d=0\b": lambda mistake: Remedy(
        "multiply by a scalar with *", cause="%*% needs two matrices"
    ),
    r'Cannot invoke "\S+ValueFunction.execute|.*Unsupported unary .*colnames': lambda mistake: (
        Remedy(
            habits.FUNCTIONS["names"] if "colnames" in mistake.code else None,
            cause="this function is not for a matrix",
        )
    ),
    r"Wrong number of function input|Invalid number of arguments|Missing argument for function"
    r"|[Ff]unction \S+ has incorrect number of parameters"
    r"|for matrix statement, must specify": _misfit("too many or too few arguments"),
    r"Non-matching expected data type|Expect(?:ed|ing) .*(?:parameter|argument) for function"
    r"|Expecting \w+ or \w+ parameter": _misfit("an argument of the wrong type"),
    r"Named parameter '\w+' missing|for rand statement, all arguments must be named": _misfit(
        "arguments without their names"
    ),
    r"Function \w+ needs to be called with multi-return": _misfit("one name for several results"),
    r"the argument (\S+)= does not exist": lambda mistake, name: Remedy(
        "seq(from, to, by) takes a step, and other functions take no options"
    ),
    r"Undefined Variable \((?!null)([\w.]+)\)": _unknown_variable,
    r"[Ff]unction (?:\S*::)?([\w.]+)(?:\(\))? is (?:undefined|not defined)": _unknown_function,
    r"Named function call parameter '(\S+)' does not exist in signature of function '(\S+)'\. "
    r"Function signature: \[(.*)\]": _unknown_argument,
    r"Non-existing named function argument '(\S+)' in call to (\S+)\.": _unknown_argument,
    r'unexpected parameter "(\S+)"\. Legal parameters for (\w+) statement .*?\): (.*)': (
        lambda mistake, name, function, listed: _unknown_argument(
            mistake, name, function.lower(), listed
        )
    ),
    r"Missing default expression for unspecified function argument '(\S+)' in call to "
    r"function '(\S+)'": _missing_argument,
}


def _for_a_file(mistake: Mistake) -> str | None:
    """The hint for a file that is missing or unreadable, unless --in has staged it."""
    if any(path in mistake.everything for path in mistake.inputs):
        return None
    is_missing = r"Read input file does not exist|(File|Input path) \S* ?does not exist"
    if mistake.kind == "FileNotFoundException" or re.match(is_missing, mistake.message):
        return _CHECK_THE_PATH
    is_unreadable = mistake.kind == "NumberFormatException" and re.search(
        r"(?m)Reading of \S+.* failed", mistake.everything
    )
    lacks_sidecar = re.match(r"Missing or incomplete dimension information", mistake.message)
    return _USE_IN if is_unreadable or lacks_sidecar else None


def _for_a_value(mistake: Mistake) -> str | None:
    """The hint for a parameter that is text where the script wants something else."""
    defaults = {
        call.arguments[0][0].text[1:]: scan.span(call.arguments[1])
        for scan in mistake.sources.scans.values()
        for call in scan.calls("ifdef")
        if len(call.arguments) > 1 and call.arguments[0]
    }
    for name, (kind, text) in (mistake.plan.arguments if mistake.plan else {}).items():
        if kind != "string" or not re.search(
            rf"['\"°]{re.escape(text)}['\"°·]", mistake.everything
        ):
            continue
        default = defaults.get(name, "")
        if text.upper() in ("TRUE", "FALSE"):
            return f"write {text.upper()}: {name}={text} is text, and not a boolean"
        if default in ("TRUE", "FALSE"):
            return f"{name} must be TRUE or FALSE, and {text!r} is text"
        if re.fullmatch(PLAIN_NUMBER, default):
            return f"{name} must be a number, and {text!r} is text"
    return None


def _plain(function: str) -> str:
    """A builtin's name without the m_, s_ or f_ that the runtime puts before it."""
    return re.sub(r"^(\S*::)?([msf]_)?", "", function)


def _named(call: Call) -> list[str]:
    return [each[0].text for each in call.arguments if len(each) > 1 and each[1].text == "="]


def _only(places: Sequence[Place]) -> Place | None:
    return places[0] if len(places) == 1 else None
