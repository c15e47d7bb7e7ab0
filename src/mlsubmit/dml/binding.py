"""Adds to a script what --in, --out and --function need of it. No line moves."""

import contextlib
from collections.abc import Collection, Iterator, Mapping

from mlsubmit.dml import functions
from mlsubmit.dml.functions import Bound
from mlsubmit.dml.places import ADDED
from mlsubmit.dml.scan import Scan, Token, scanned
from mlsubmit.dml.script import File, Script
from mlsubmit.errors import UsageError

# The words before a variable that only a frame can follow.
_BEFORE_A_FRAME = (
    *(f"{name} ( target =" for name in ("transformencode", "transformapply", "tokenize")),
    *(f"{name} (" for name in ("as.matrix", "colnames", "detectSchema", "map")),
    "meta =",
)


def output_parameter(name: str, given: Collection[str]) -> str:
    """The $parameter of an output. A variable that is also `given` needs a second one."""
    return f"{name}__out" if name in given else name


def with_function_call(script: Script, name: str, bound: Bound, outputs: Collection[str]) -> Script:
    """The script's functions and sources, and in place of its other statements a call of one."""
    function = functions.find(main_file(script).scan, name, script.location)
    bare = _with_main(script, [_without_statements(text) for text in _texts(script.files[0])])
    functions.check_call(function, bound, outputs, _parameters(bare))
    return _extended(bare, "", functions.caller(function, bound))


def main_file(script: Script) -> File:
    if not script.files:
        raise UsageError(f"{script.location} is not on this machine", "copy it here first")
    return script.files[0]


def with_variables(
    script: Script, values: Collection[str], inputs: Mapping[str, object], outputs: Collection[str]
) -> Script:
    """Binds each name that is no $parameter to the top-level variable of that name, if any."""
    given = {*values, *inputs}
    parameters = _parameters(script) if given or outputs else set()
    if twice := parameters & given & {*outputs}:
        raise UsageError(f"${min(twice)} is bound twice", "use one of -nvargs, --in and --out")
    if not script.files or parameters >= {*given, *outputs}:
        return script
    main = script.files[0]
    uses: dict[str, tuple[Token, bool]] = {}
    for token, is_assigned in _variable_uses(main.scan):
        if token.text not in parameters:
            uses.setdefault(token.text, (token, is_assigned))
    first = [f"{name} = ${name}; " for name in values if name in uses and not uses[name][1]]
    for name in (name for name in inputs if name in uses):
        token, is_assigned = uses[name]
        if is_assigned:
            raise UsageError(
                f"{main.shown}:{main.scan.line(token.start)}: the script assigns {name} before it "
                "reads it, so the input would have no effect",
                f"remove that assignment, or leave out --in {name}",
            )
        is_frame = _has_text(inputs[name]) or _is_used_as_frame(name, main.scan)
        first.append(f'{name} = read(${name}, data_type="{"frame" if is_frame else "matrix"}"); ')
    last = [f"write({n}, ${output_parameter(n, given)})\n" for n in outputs if n in uses]
    return _extended(script, "".join(first), "".join(last))


def _parameters(script: Script) -> set[str]:
    tokens = (token for file in script.files for token in file.scan.tokens)
    return {token.text[1:] for token in tokens if token.kind == "parameter"}


def _texts(file: File) -> tuple[str, str]:
    return file.scan.text, file.text


def _with_main(script: Script, texts: list[str]) -> Script:
    main, *others = script.files
    return script._replace(files=[main._replace(scan=scanned(texts[0]), text=texts[1]), *others])


def _extended(script: Script, first: str, last: str) -> Script:
    first, last = first and f"{first}{ADDED}", last and f"\n{ADDED}\n{last}"
    return _with_main(script, [f"{first}{text}{last}" for text in _texts(script.files[0])])


def _without_statements(text: str) -> str:
    """Only definitions, source() and setwd() stay."""
    scan = scanned(text)
    kept = [(each.start, each.end) for each in scan.definitions.values()]
    kept += ((call.start, call.end) for call in scan.calls("setwd"))
    for call in scan.calls("source"):
        namespace = [token for token in scan.tokens if token.start >= call.end][:2]
        kept.append((call.start, namespace[-1].end if namespace else call.end))
    pieces, done = [], 0
    for start, end in sorted(kept):
        line_ends = "\n" * text.count("\n", done, start)
        pieces += [line_ends or " "[:done], text[start:end]]
        done = end
    return "".join([*pieces, "\n" * text.count("\n", done)])


def _variable_uses(scan: Scan) -> Iterator[tuple[Token, bool]]:
    """Each variable outside functions, in the order of evaluation, and whether it is assigned."""
    spans = [(each.start, each.end) for each in scan.definitions.values()]
    tokens = [each for each in scan.tokens if not any(a <= each.start < b for a, b in spans)]
    words = [*(token.text for token in tokens), "", ""]
    targets: list[Token] = []
    depth, listed_until = 0, -1
    for at, token in enumerate(tokens):
        word, before, after = words[at], tokens[at - 1] if at else None, words[at + 1]
        follows_value = before is not None and (before.kind != "mark" or before.text in ")]")
        on_new_line = before is not None and "\n" in scan.text[before.end : token.start]
        starts_list = depth == 0 and word == "[" and (on_new_line or not follows_value)
        starts_statement = word in ";{}" or starts_list or (follows_value and token.kind == "word")
        if depth == 0 and starts_statement:
            yield from ((target, True) for target in targets)
            targets = []
        if starts_list and "]" in words[at:]:
            end = words.index("]", at)
            listed_until = end if words[end + 1] in ("=", "<-") else -1
        depth += (word in ("(", "[")) - (word in (")", "]"))
        is_name = after in ("(", "=") or "::" in (
            after + words[at + 2],
            "".join(words[at - 2 : at]),
        )
        if token.kind != "word":
            continue
        if at < listed_until or (depth == 0 and after in ("=", "<-")):
            targets.append(token)
        elif after == "in" or not is_name:
            yield token, after == "in"
    yield from ((target, True) for target in targets)


def _is_used_as_frame(name: str, scan: Scan) -> bool:
    text = " ".join(token.text for token in scan.tokens)
    return any(f"{words} {name} {end}" in text for words in _BEFORE_A_FRAME for end in ",)")


def _has_text(source: object) -> bool:
    """Whether it is a DataFrame, of pandas or polars, with a column that holds no numbers."""
    with contextlib.suppress(AttributeError):
        kinds = (getattr(each, "kind", None) or "Of"[each.is_numeric()] for each in source.dtypes)  # type: ignore[attr-defined]
        return not all(kind in "biuf" for kind in kinds)
    return False
