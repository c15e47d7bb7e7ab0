"""Boils a chain of Java exceptions down to the cause, the script's line and a hint."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mlsubmit.backends.events import Outcome, Site
from mlsubmit.dml.places import OwnFiles, known
from mlsubmit.dml.scan import Scan
from mlsubmit.jvm.protocol import SourceFile
from mlsubmit.planning.plan import INPUTS, LaunchPlan
from mlsubmit.run.hints import Mistake, remedy

_LONGEST_CAUSE = 600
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
_PREFIX = r"^(?:Invalid Parameters : )?ERROR: (?s:.*?) -- (?:line \d+, column \d+ -- )?"
_TEMPORARY = ("_", "parsertemp", "TMP")
_SHAPES = r"[Dd]imension|[Ss]izes are not matched|different number of|[Ii]ncompatible|[Mm]ismatch"


class Failure(NamedTuple):
    cause: str
    hint: str | None
    location: str | None
    # stop(), assert() or a mistake in the text: no retry and no more memory will help.
    is_scripts_own: bool


def explain(outcome: Outcome, plan: LaunchPlan | None, log: str) -> Failure:
    chain = outcome.causes
    everything = "\n".join(f"{kind}: {message}" for kind, message in chain)
    # Spark computes late, so its failure shows at some later instruction.
    site = None if "SparkException" in everything else outcome.site
    for kind, message in reversed(chain):
        if kind.endswith("DMLScriptException"):
            place = _exact_place(message, plan) or _stop_place(message, plan)
            return Failure(shorten(message, lines=10), None, place or _site_place(site, plan), True)
    kind, message = next((link for link in reversed(chain) if link[1].strip()), chain[-1])
    issue = _parse_issue(everything, plan, log)
    message = re.sub(_PREFIX, "", issue.text if issue else message.strip())
    inputs = [
        str(each.origin) if each.is_remote else f"/{INPUTS}/{each.name}/data"
        for each in (plan.inputs if plan else ())
    ]
    name = kind.rpartition(".")[2]
    found = remedy(Mistake(name, message, everything, plan, inputs, outcome.functions))
    if issue:
        cause = found.cause or f"{issue.kind}: {shorten(message)}"
        return Failure(cause, found.hint, issue.place, True)
    cause = found.cause or shorten(_with_shapes(message, site))
    if not re.search(r"^org\.apache\.sys|\.(IO|Runtime|)Exception$", kind):
        cause = f"{name}: {cause}".rstrip(": ")
    place = _site_place(site, plan) or _exact_place(everything, plan)
    # The runtime puts an undefined call in write() on the first line of its block.
    place = found.place if found.place and (not place or "write()" in cause) else place
    return Failure(cause, found.hint, place or _block_place(everything, plan), False)


def with_parfor_cause(chain: Sequence[tuple[str, str]], log: str) -> list[tuple[str, str]]:
    """Adds a parfor worker's exception from the log, if the driver has not caught it."""
    if not any("Number of executed tasks does not match" in message for _, message in chain):
        return list(chain)
    trace = log.rpartition("Error executing task")[2].partition("Stopping LocalParWorker")[0]
    return [*chain, *re.findall(r"(?m)^(?:Caused by: )?([\w.$]+(?:Exception|Error)): (.*)", trace)]


def _with_shapes(message: str, site: Site | None) -> str:
    message = re.sub(r" _mVar\d+ and \w+| \w+ and _mVar\d+", "", message)
    if not (site and len(site.operands) > 1 and re.search(_SHAPES, message)):
        return message
    shapes = [
        f"{rows} x {columns}" + ("" if name.startswith(_TEMPORARY) else f" ({name})")
        for name, rows, columns in site.operands
    ]
    return f"{message.rstrip('.')}; the operands are {' and '.join(shapes)}"


def _site_place(site: Site | None, plan: LaunchPlan | None) -> str | None:
    own = OwnFiles({file.key: file.text for file in plan.files} if plan else {})
    if site and site.block and not site.places[-1][0]:
        key, first, last = site.block
        if lines := own.lines_of(site.operator, str(key).replace("././", "./"), first, last):
            return _place(str(key), lines, plan)
    place = own.innermost(known(site.places)) if site else None
    return place and _place(place[0], str(place[1]), plan)


class _Issue(NamedTuple):
    kind: str
    text: str
    place: str


def _parse_issue(messages: str, plan: LaunchPlan | None, log: str) -> _Issue | None:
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
    place = _place(issue["file"].strip(), issue["line"], plan)
    return _Issue(issue.groupdict().get("kind", "syntax error").lower(), text, place)


def shorten(text: str, lines: int = 2) -> str:
    kept = [line for line in text.strip().split("\n") if not line.startswith("\tat ")][:lines]
    joined = "\n".join(kept)
    return joined if len(joined) <= _LONGEST_CAUSE else f"{joined[:_LONGEST_CAUSE]}..."


def _exact_place(text: str, plan: LaunchPlan | None) -> str | None:
    for pattern in _EXACT_PLACES:
        if found := [match for match in re.finditer(pattern, text) if int(match["line"])]:
            return _place(found[-1]["file"], found[-1]["line"], plan)
    return None


def _block_place(text: str, plan: LaunchPlan | None) -> str | None:
    """The script's lines, from the outermost block of lines that the runtime names."""
    block = re.search(_BLOCK, text)
    if block is None or block["first"] == "0":
        return None
    first, last = block["first"], block["last"]
    key = "" if plan is None else plan.files[0].key if plan.files else plan.location
    return _place(key, first if first == last else f"{first}-{last}", plan)


def _stop_place(message: str, plan: LaunchPlan | None) -> str | None:
    """The line of the one stop() that can have given this message."""
    places = [
        f"{file.shown}:{scan.line(call.start)}"
        for file in (plan.files if plan else [])
        for scan in [Scan(file.text)]
        for call in scan.calls("stop")
        if (texts := [token.value for token in call.arguments[0] if token.kind == "string"])
        and all(text in message for text in texts)
    ]
    return places[0] if len(places) == 1 else None


def _file(key: str, plan: LaunchPlan | None) -> SourceFile | None:
    key = key.replace("././", "./")
    return next((file for file in (plan.files if plan else []) if file.key == key), None)


def _place(key: str, line: str, plan: LaunchPlan | None) -> str:
    file = _file(key, plan)
    if file and line.isdigit():
        # The end of the file is reported as a line past it.
        line = str(min(int(line), file.text.rstrip().count("\n") + 1))
    if file or key not in ("", "null"):
        return f"{file.shown if file else key}:{line}"
    return f"{plan.location}:{line}" if plan and len(plan.files) <= 1 else f"line {line}"
