"""Reads job options from a command line, with SystemML's single dashes and open-ended lists."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options import kinds
from mlsubmit.options.layers import Layer
from mlsubmit.options.spec import OPTIONS, Option
from mlsubmit.options.values import Bare


def control(
    name: str, kind: kinds.Kind, metavar: str, help: str, short: str | None = None
) -> Option:
    option = Option(kind, metavar, help, short=short)
    option.name = name
    return option


# Flags that steer the command and are no part of the job.
CONTROLS = {
    option.name: option
    for option in (
        control("job", kinds.Location(), "FILE", "A YAML job file; flags win over it."),
        control("profile", kinds.Kind(), "NAME", "Take defaults from this profile."),
        control("dry_run", kinds.Switch(), "", "Print the command and start nothing."),
        control(
            "json", kinds.Switch(), "", "Print the dry run, or a detached job's status, as JSON."
        ),
        control("help", kinds.Switch(), "", "Show this message and exit.", short="-h"),
    )
}
# SystemML's launcher took any unique prefix of these.
_ABBREVIATED = (
    *("--master", "--deploy-mode", "--driver-memory", "--num-executors", "--executor-memory"),
    *("--executor-cores", "-nvargs", "-args", "-config", "-explain", "-debug", "-stats", "-gpu"),
)


class Flags(NamedTuple):
    values: dict[str, Any]
    controls: dict[str, Any]

    def layer(self, base: Path) -> Layer:
        return Layer(self.values, base, lambda name, key: OPTIONS[name].flag)


def spellings(option: Option) -> list[str]:
    return [option.short, option.long] if option.short else [option.long]


def parse_flags(
    words: Sequence[str],
    controls: Mapping[str, Option] = CONTROLS,
    operands: list[str] | None = None,
) -> Flags:
    """Parses job options and a command's own `controls`. Other words go to `operands`."""
    known = {
        flag: option
        for option in (*OPTIONS.values(), *controls.values())
        for flag in spellings(option)
    }
    found: dict[str, Any] = {}
    pending = list(reversed(words))
    while pending:
        if operands is not None and not _is_flag(pending[-1], known):
            operands.append(pending.pop())
            continue
        flag, equals, attached = pending.pop().partition("=")
        negated = known.get(f"--{flag[5:]}") if flag.startswith("--no-") and not equals else None
        if negated and negated.kind.words in ("none", "optional"):
            found[negated.name] = False
            continue
        option = _look_up(flag, known)
        given = _take_values(option, flag, [attached] if equals else [], pending, known)
        if option.kind.repeats:
            found.setdefault(option.name, []).extend(given)
        else:
            found[option.name] = given[0] if given else True
    named = [name for name in controls if name in found]
    steering = {name: controls[name].kind.parse(found.pop(name), Path()) for name in named}
    return Flags(found, steering)


def _look_up(flag: str, known: Mapping[str, Option]) -> Option:
    if flag in known:
        return known[flag]
    if not flag.startswith("-"):
        raise UsageError(
            f"{flag} belongs to no option",
            "give the script with -f, and its values with -nvargs or -args",
        )
    longer = [full for full in _ABBREVIATED if len(flag) > 2 and full.startswith(flag)]
    if len(longer) == 1:
        return known[longer[0]]
    hint = did_you_mean(flag, known) or "see `mlsubmit run --help`; write a value as --args=-x"
    raise UsageError(f"unknown option {flag}", hint)


def _take_values(
    option: Option, flag: str, given: list[str], pending: list[str], known: Mapping[str, Option]
) -> list[Bare]:
    words = option.kind.words
    if option.metavar == "WORD" and not given and pending:
        # Passing flags through is the whole point of --spark-arg and --runtime-arg.
        given.append(pending.pop())
    while words != "none" and pending and (words == "many" or not given):
        if _is_flag(pending[-1], known):
            break
        given.append(pending.pop())
    if not given and words in ("one", "many"):
        raise UsageError(f"{flag} needs a value", f"write {flag} {option.metavar}")
    return [Bare(word) for word in given]


def _is_flag(word: str, known: Mapping[str, Option]) -> bool:
    """Whether a word is a flag. Negative numbers, a lone dash and text with spaces are not."""
    return word.partition("=")[0] in known or bool(
        re.fullmatch(r"--?[a-zA-Z][\w-]*(=.*)?", word, re.DOTALL)
    )
