"""Boils a chain of Java exceptions down to the cause, the script's line and a hint."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mlsubmit.backends.events import Outcome, Site
from mlsubmit.dml.places import Place, known
from mlsubmit.errors import shorten
from mlsubmit.planning.plan import INPUTS, LaunchPlan
from mlsubmit.run.hints import Mistake, remedy
from mlsubmit.run.record import Frame
from mlsubmit.run.stack import Sources

_PARSE_ISSUE = (
    r"(?m)^(?:#\d+ )?(?P<file>.*?) ?\[line (?P<line>\d+):\d+\] "
    r"\[(?P<kind>\w+ error)\].*\n\s*(?P<text>.*)"
)
# The parser logs these even where it then trips over them.
_LOGGED_SYNTAX_ERROR = r"DMLScript: (?P<file>.*?), line (?P<line>\d+):\d+ (?P<text>.*)"
_EXACT_PLACES = (
    r"ERROR: (?P<file>[^\n\[]*?) ?\[line (?P<line>\d+):\d+\]",
    r"ERROR: (?P<file>[^\n]*?) -- line (?P<line>\d+), column \d+ --",
    r"assertion failed at (?P<file>[^\n]*?) ?(?P<line>\d+):\d+",
)
_BLOCK = r"block generated from [^\n]*?lines (?P<first>\d+) and (?P<last>\d+)"
_PREFIX = r"^(?:\w+ Parameters : )?ERROR: (?s:.*?) -- (?:line \d+, column \d+ -- )?"
# Places.java puts each inlined call before a file's name.
_INLINED_CALL = "([^\u00bb]*):(\\d+):-?\\d+\u00bb"
_TEMPORARY = r"\b(?:_m?Var|_fVar|_sb[cf]var|parsertemp|TMP)\d+\b"
_SHAPES = r"[Dd]imension|[Ss]izes are not matched|different number of|[Ii]ncompatible|[Mm]ismatch"


class Failure(NamedTuple):
    cause: str
    hint: str | None
    location: str | None
    stack: tuple[Frame, ...]
    variables: Mapping[str, Any]
    # stop(), assert() or a mistake in the text: no retry and no more memory will help.
    is_scripts_own: bool


class _Issue(NamedTuple):
    kind: str
    text: str
    steps: list[Place]


def explain(outcome: Outcome, plan: LaunchPlan | None, log: str) -> Failure:
    chain, site, sources = outcome.causes, outcome.site, Sources(plan)
    everything = "\n".join(f"{kind}: {message}" for kind, message in chain)
    stop = next((text for kind, text in chain[::-1] if kind.endswith("DMLScriptException")), None)
    issue = None if stop else _parse_issue(everything, sources, log)
    steps = issue.steps if issue else known(site.places) if site else []
    steps = steps or _steps_in(stop or everything, sources) or _steps_of_stop(stop, sources)
    place = sources.innermost(steps)
    if stop:
        cause, hint = shorten(re.sub(r"^(assertion failed) at .*", r"\1", stop), lines=10), None
    else:
        kind, message = next((link for link in reversed(chain) if link[1].strip()), chain[-1])
        message = re.sub(_PREFIX, "", issue.text if issue else message.strip())
        inputs = [
            str(each.origin) if each.is_remote else f"/{INPUTS}/{each.name}/data"
            for each in (plan.inputs if plan else ())
        ]
        name = "ParseException" if issue else kind.rpartition(".")[2]
        found = remedy(
            Mistake(name, message, everything, plan, sources, place, inputs, outcome.functions)
        )
        # Spark computes late, so its failure shows at an operation that has no part in it.
        told = _with_shapes(message, None if "SparkException" in everything else site)
        is_runtimes = re.search(r"^org\.apache\.sys|\.(IO|Runtime|)Exception$", kind)
        label = issue.kind if issue else None if is_runtimes else name
        cause = found.cause or ": ".join(filter(None, (label, shorten(told))))
        hint = found.hint
        if found.place and found.place != place:
            steps, place = [found.place], found.place
    variables = sources.variables(site.variables if site else {}, place)
    location = sources.location(place) if place else _block(everything, sources, plan)
    stack = sources.stack(steps if place is None or place in steps else [place, *steps])
    return Failure(cause, hint, location, stack, variables, bool(stop or issue))


def with_parfor_cause(chain: Sequence[tuple[str, str]], log: str) -> list[tuple[str, str]]:
    """Adds a parfor worker's exception from the log, if the driver has not caught it."""
    if not any("Number of executed tasks does not match" in message for _, message in chain):
        return list(chain)
    trace = log.rpartition("Error executing task")[2].partition("Stopping LocalParWorker")[0]
    return [*chain, *re.findall(r"(?m)^(?:Caused by: )?([\w.$]+(?:Exception|Error)): (.*)", trace)]


def _with_shapes(message: str, site: Site | None) -> str:
    """The message with its operands' shapes, and without the compiler's names for them."""
    message = re.sub(r" _mVar\d+ and \w+| \w+ and _mVar\d+", "", message)
    message = re.sub(_TEMPORARY, "an operand", message)
    if not (site and len(site.operands) > 1 and re.search(_SHAPES, message)):
        return message
    shapes = [
        f"{rows} x {columns}" + ("" if re.match(rf"\d|{_TEMPORARY}", name) else f" ({name})")
        for name, rows, columns in site.operands
    ]
    return f"{message.rstrip('.')}; the operands are {' and '.join(shapes)}"


def _parse_issue(messages: str, sources: Sources, log: str) -> _Issue | None:
    # An issue inside a source()d file is wrapped in one that has no text of its own.
    issues = (issue for issue in re.finditer(_PARSE_ISSUE, messages) if issue["text"].strip("- "))
    # What follows from a character that is not DML may be listed before it.
    issue = min(issues, key=lambda each: "token recognition" not in each["text"], default=None)
    if issue is None and "Runtime error" not in messages:
        issue = re.search(_LOGGED_SYNTAX_ERROR, log)
    if issue is None:
        return None
    text = re.sub(r" \(\[@.*| expecting \{.{40,}", "", issue["text"])
    text = re.sub(r"^unable to process builtin function expression \w+:", "", text)
    kind = issue.groupdict().get("kind", "syntax error").lower()
    return _Issue(kind, text, _steps(issue["file"].strip(), issue["line"], sources))


def _steps(trail: str, line: str, sources: Sources) -> list[Place]:
    file = re.sub(_INLINED_CALL, "", trail)
    if file in ("", "null"):
        file = sources.main if len(sources.scans) <= 1 else ""
    return known([*re.findall(_INLINED_CALL, trail), (file, line)])


def _steps_in(text: str, sources: Sources) -> list[Place]:
    """From the runtime's messages, where the driver knows no place."""
    for pattern in _EXACT_PLACES:
        if found := [match for match in re.finditer(pattern, text) if int(match["line"])]:
            return _steps(found[-1]["file"], found[-1]["line"], sources)
    return []


def _steps_of_stop(message: str | None, sources: Sources) -> list[Place]:
    """The line of the one stop() that can have given this message."""
    places = [
        (key, scan.line(call.start))
        for key, scan in sources.scans.items()
        for call in scan.calls("stop")
        if (texts := [token.value for token in call.arguments[0] if token.kind == "string"])
        and all(message and text in message for text in texts)
    ]
    return places if len(places) == 1 else []


def _block(text: str, sources: Sources, plan: LaunchPlan | None) -> str | None:
    """The script's lines, from the outermost block of lines that the runtime names."""
    block = re.search(_BLOCK, text)
    if block is None or block["first"] == "0":
        return None
    first, last = int(block["first"]), int(block["last"])
    if plan and plan.files and sources.innermost([(sources.main, first)]) is None:
        return None
    return sources.location((sources.main, first)) + (f"-{last}" if last > first else "")
