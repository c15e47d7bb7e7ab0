"""The remedy for a failed script, from the kind of error and from what the user gave.

Each pattern is the start of one of the runtime's own messages, so that a word in a path or in the
user's text never brings a hint.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from mlsubmit.dml.scan import Call, Scan
from mlsubmit.errors import did_you_mean
from mlsubmit.jvm.protocol import SourceFile
from mlsubmit.options.values import PLAIN_NUMBER
from mlsubmit.planning.plan import LaunchPlan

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
}


class Mistake(NamedTuple):
    # The deepest exception's class, without its package, and its message without the place.
    kind: str
    message: str
    # The messages of the whole chain.
    everything: str
    plan: LaunchPlan | None
    # What the paths of --in end with, and the names of the runtime's functions.
    inputs: Collection[str] = ()
    functions: Collection[str] = ()

    def scans(self) -> Iterator[tuple[SourceFile, Scan]]:
        return ((file, Scan(file.text)) for file in (self.plan.files if self.plan else ()))

    def calls(self, function: str) -> list[tuple[str, Call]]:
        """The calls of that function, each with its place."""
        return [
            (f"{file.shown}:{scan.line(call.start)}", call)
            for file, scan in self.scans()
            for call in scan.calls(function)
        ]

    def definitions(self) -> dict[str, Call]:
        found = (call for _, call in self.calls("function"))
        return {call.assigned_to: call for call in found if call.assigned_to}


class Remedy(NamedTuple):
    hint: str | None = None
    # Where the runtime's own are missing or misleading.
    place: str | None = None
    cause: str | None = None


def remedy(mistake: Mistake) -> Remedy:
    for pattern, rule in _RULES.items():
        if found := re.match(pattern, mistake.message):
            return rule(mistake, *found.groups())
    fixed = (hint for pattern, hint in _BY_MESSAGE.items() if re.match(pattern, mistake.message))
    hint = _BY_CLASS.get(mistake.kind) or next(fixed, None)
    return Remedy(hint or _for_a_file(mistake) or _for_a_value(mistake))


def _unknown_variable(mistake: Mistake, name: str) -> Remedy:
    for place, call in mistake.calls("write"):
        if [token.text for token in call.arguments[0][:2]] == [name, "("]:
            return Remedy(_WRITE_A_VARIABLE, place, f"write() was given a call of {name}()")
    assigned = {
        token.text
        for _, scan in mistake.scans()
        for token, following in zip(scan.tokens, scan.tokens[1:], strict=False)
        if token.kind == "word" and following.text in ("=", "<-", ",", "]", "in")
    }
    if name.upper() in ("TRUE", "FALSE"):
        return Remedy(f"write {name.upper()}")
    hint = did_you_mean(name, assigned - {name})
    return Remedy(hint or "check its spelling, and that every branch assigns it")


def _unknown_function(mistake: Mistake, name: str) -> Remedy:
    hint = did_you_mean(name, {*mistake.functions, *mistake.definitions()} - {name})
    return Remedy(
        hint or "check its spelling, and that its file is source()d",
        _only([place for place, _ in mistake.calls(name)][:1]),
        f"there is no function {name}()",
    )


def _unknown_argument(mistake: Mistake, name: str, function: str, listed: str = "") -> Remedy:
    function = _plain(function)
    known = listed.replace(",", " ").split()
    if not known and (definition := mistake.definitions().get(function)):
        words = ([token.text for token in each] for each in definition.arguments if each)
        known = [each[each.index("=") - 1 if "=" in each else -1] for each in words]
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


def _stray_character(mistake: Mistake, character: str, column: str) -> Remedy:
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
        for _, scan in mistake.scans()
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


def _only(places: Sequence[str]) -> str | None:
    return places[0] if len(places) == 1 else None
