"""Boils a chain of Java exceptions down to the cause, the script's line and a hint."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mlsubmit.dml.scan import Scan
from mlsubmit.jvm.protocol import DriverRequest, SourceFile

_LONGEST_CAUSE = 600
_PARSE_ISSUE = (
    r"(?m)^(?:#\d+ )?(?P<file>.*?) ?\[line (?P<line>\d+):\d+\] "
    r"\[(?P<kind>\w+ error)\].*\n\s*(?P<text>.*)"
)
# The parser logs these even where it then trips over them, or drops the text and carries on.
_LOGGED_SYNTAX_ERROR = (
    r"(?m)(?:DMLScript: (?P<file>.*?), |^(?=.*token recognition))"
    r"line (?P<line>\d+):\d+ (?P<text>.*)"
)
_EXACT_PLACES = (
    r"ERROR: (?P<file>[^\n\[]*?) ?\[line (?P<line>\d+):\d+\]",
    r"ERROR: (?P<file>[^\n]*?) -- line (?P<line>\d+), column \d+ --",
    r"assertion failed at (?P<file>[^\n]*?) ?(?P<line>\d+):\d+",
)
_BLOCK = r"block generated from [^\n]*?lines (?P<first>\d+) and (?P<last>\d+)"
_PREFIX = r"^(?:Invalid Parameters : )?ERROR: (?s:.*?) -- (?:line \d+, column \d+ -- )?"
_HINTS = {
    r"does not exist|FileNotFound|No such file": "check the path; a relative one starts at the "
    "working directory, or at your HDFS home where HDFS is the default",
    r"NumberFormatException|For input string|[Mm]etadata|incomplete dimension": "pass it with "
    "--in NAME=PATH, which understands headers, delimiters and missing values",
    r"ChecksumException": "the file was edited after Hadoop wrote it; delete its hidden .crc file",
    r"Undefined Variable \(null\)": "write() takes a variable, not an expression",
    r"Undefined Variable|UNDEFINED_VAR": "check its spelling, and that every branch assigns it",
    r"function .* (is undefined|not defined)|undefined in namespace": "check its spelling, and "
    "that its file is source()d",
    r"Cannot find file/resource": "source() looks beside the script, then in the working directory",
    r"[Ii]ncompatible dimensions|[Mm]ismatch in .*dimensions"
    r"|Dimensions do not|invalid dimensions": "print nrow() and ncol() of both operands",
    r"either needs to be passed": "add it with -nvargs NAME=VALUE",
    r"Unrecognized option|Invalid argument specified": "check --runtime-arg",
    r"could not load": "run `mlsubmit doctor`, or use --blas java",
    r"No space left on device": "free some space, or set TMPDIR to a larger disk",
    r"Permission denied|AccessControlException": "check who owns that path",
}


class Failure(NamedTuple):
    cause: str
    hint: str | None
    location: str | None
    # stop(), assert() or a mistake in the text: no retry and no more memory will help.
    is_scripts_own: bool


def explain(chain: Sequence[tuple[str, str]], request: DriverRequest | None, log: str) -> Failure:
    """`chain` holds each exception's class and message, outermost first."""
    everything = "\n".join(f"{kind}: {message}" for kind, message in chain)
    for kind, message in reversed(chain):
        if kind.endswith("DMLScriptException"):
            place = _exact_place(message, request) or _stop_place(message, request)
            return Failure(shorten(message, lines=10), None, place, True)
    if mistake := _parse_failure(everything, request, log):
        return mistake
    kind, message = next((link for link in reversed(chain) if link[1].strip()), chain[-1])
    cause = re.sub(_PREFIX, "", message.strip())
    if not re.search(r"^org\.apache\.sys|\.(IO|Runtime|)Exception$", kind):
        cause = f"{kind.rpartition('.')[2]}: {cause}".rstrip(": ")
    place = _exact_place(everything, request) or _block_place(everything, request)
    return Failure(shorten(cause), _hint(f"{kind} {message}"), place, False)


def with_parfor_cause(chain: list[tuple[str, str]], log: str) -> list[tuple[str, str]]:
    """A parfor's worker only logs its exception; the runtime then misses the worker's tasks."""
    if not any("Number of executed tasks does not match" in message for _, message in chain):
        return chain
    trace = log.rpartition("Error executing task")[2].partition("Stopping LocalParWorker")[0]
    return chain + re.findall(r"(?m)^(?:Caused by: )?([\w.$]+(?:Exception|Error)): (.*)", trace)


def dropped_text(log: str, request: DriverRequest | None) -> str | None:
    """A warning for characters that the lexer could not read, and left out of the script."""
    files = request.files if request else []
    dropped = r"(?m)^line (\d{1,9}):\d+ token recognition error at: ('(.).{0,80})"
    for line, text, first in re.findall(dropped, log):
        # The lexer names no file, and one of the runtime's own builtins has such a slip.
        lines = ["".join(file.text.split("\n")[int(line) - 1 : int(line)]) for file in files]
        if not files or any(first in each for each in lines):
            return f"the runtime left out {text} in line {line}, which is not DML"
    return None


def _parse_failure(messages: str, request: DriverRequest | None, log: str) -> Failure | None:
    # An issue inside a source()d file is wrapped in one that has no text of its own.
    issues = (issue for issue in re.finditer(_PARSE_ISSUE, messages) if issue["text"].strip("- "))
    issue = next(issues, None)
    if issue is None and "Runtime error" not in messages:
        issue = re.search(_LOGGED_SYNTAX_ERROR, log)
    if issue is None:
        return None
    text = re.sub(r" \(\[@.*| expecting \{.{40,}", "", issue["text"])
    cause = f"{issue.groupdict().get('kind', 'syntax error').lower()}: {shorten(text)}"
    hint = "a bracket or a quote is left open" if "<EOF>" in text else _hint(cause)
    return Failure(cause, hint, _place((issue["file"] or "").strip(), issue["line"], request), True)


def shorten(text: str, lines: int = 2) -> str:
    kept = [line for line in text.strip().split("\n") if not line.startswith("\tat ")][:lines]
    joined = "\n".join(kept)
    return joined if len(joined) <= _LONGEST_CAUSE else f"{joined[:_LONGEST_CAUSE]}..."


def _hint(text: str) -> str | None:
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, text)), None)


def _exact_place(text: str, request: DriverRequest | None) -> str | None:
    for pattern in _EXACT_PLACES:
        if found := [match for match in re.finditer(pattern, text) if int(match["line"])]:
            return _place(found[-1]["file"], found[-1]["line"], request)
    return None


def _block_place(text: str, request: DriverRequest | None) -> str | None:
    """The runtime names blocks of lines but not their files. The outermost is in the script."""
    block = re.search(_BLOCK, text)
    if block is None or block["first"] == "0":
        return None
    first, last = block["first"], block["last"]
    key = "" if request is None else request.files[0].key if request.files else request.location
    return _place(key, first if first == last else f"{first}-{last}", request)


def _stop_place(message: str, request: DriverRequest | None) -> str | None:
    """stop() carries no line, but usually only one call can have given this message."""
    places = [
        f"{file.shown}:{scan.line(call.start)}"
        for file in (request.files if request else [])
        for scan in [Scan(file.text)]
        for call in scan.calls("stop")
        if (texts := [token.value for token in call.arguments[0] if token.kind == "string"])
        and all(text in message for text in texts)
    ]
    return places[0] if len(places) == 1 else None


def _file(key: str, request: DriverRequest | None) -> SourceFile | None:
    key = key.replace("././", "./")
    return next((file for file in (request.files if request else []) if file.key == key), None)


def _place(key: str, line: str, request: DriverRequest | None) -> str:
    file = _file(key, request)
    if file and line.isdigit():
        # The end of the file is reported as a line past it.
        line = str(min(int(line), file.text.rstrip().count("\n") + 1))
    if file or key not in ("", "null"):
        return f"{file.shown if file else key}:{line}"
    return f"{request.location}:{line}" if request and len(request.files) <= 1 else f"line {line}"
