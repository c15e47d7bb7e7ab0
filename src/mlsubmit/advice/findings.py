"""Applies every rule, and words and ranks what passes its thresholds."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mlsubmit.advice import driver_rules, spark_rules
from mlsubmit.advice.evidence import Evidence, Flags, Hit, duration, rate, size
from mlsubmit.advice.rulebook import Rulebook, fill
from mlsubmit.advice.tally import Task

_RULES = (*driver_rules.RULES, *spark_rules.RULES)
# A script that stopped early says nothing of what it would have gone on to use.
_OF_WHOLE_RUNS = ("startup", "unused-executors", "unused-gpu")


class Solution(NamedTuple):
    text: str
    flags: Flags

    def __str__(self) -> str:
        return f"{shlex.join(self.flags)}: {self.text}" if self.flags else self.text


class Detail(NamedTuple):
    """A task behind a finding. `bandwidth` is in bytes a second."""

    stage: int
    task: int
    host: str
    bytes: int
    seconds: float
    shuffle_wait_seconds: float
    bandwidth: float

    def cells(self) -> list[str]:
        times = duration(self.seconds), duration(self.shuffle_wait_seconds)
        names = str(self.stage), str(self.task), self.host
        return [*names, size(self.bytes), *times, rate(self.bandwidth) if self.bytes else "-"]


@dataclass(frozen=True)
class Finding:
    """`seconds` is the time at stake or, if `unused`, for how long a resource was not used."""

    rule: str
    problem: str
    description: str
    evidence: str
    seconds: float
    unused: bool
    solutions: tuple[Solution, ...]
    details: tuple[Detail, ...]

    def stake(self, book: Rulebook) -> str:
        return book.say("unused" if self.unused else "at_stake", time=duration(self.seconds))

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "solutions": [str(solution) for solution in self.solutions],
            "details": [detail._asdict() for detail in self.details],
        }


def find(job: Evidence, book: Rulebook) -> list[Finding]:
    """The most time to be saved first, then unused resources."""
    findings = []
    for hit in (hit for rule in _RULES for hit in rule(job, book)):
        if not job.succeeded and hit.rule in _OF_WHOLE_RUNS:
            continue
        thresholds, seconds = book.thresholds(hit.rule), min(hit.seconds, job.seconds)
        if seconds > 0 and seconds >= max(
            thresholds["min_seconds"], thresholds["min_share"] * job.seconds
        ):
            findings.append(_word(hit._replace(seconds=seconds), job, book))
    return sorted(findings, key=lambda finding: (finding.unused, -finding.seconds))


def flags(findings: Sequence[Finding]) -> list[str]:
    """Every solution's flags. Where two set the same option, the higher finding wins."""
    chosen: dict[str, Flags] = {}
    for solution in (one for finding in findings for one in finding.solutions if one.flags):
        flag, value = solution.flags[0], solution.flags[-1]
        chosen.setdefault(value.partition("=")[0] if flag == "--conf" else flag, solution.flags)
    return [word for words in chosen.values() for word in words]


def columns(book: Rulebook) -> list[str]:
    """The headings of `Detail.cells`."""
    names = ("stage", "task", "host", "size", "time", "wait", "bandwidth")
    return [book.say(f"column_{name}") for name in names]


def _word(hit: Hit, job: Evidence, book: Rulebook) -> Finding:
    rule = book.rules[hit.rule]
    common = {
        "time": duration(hit.seconds),
        "total": duration(job.seconds),
        "script": duration(job.script_seconds),
        "heap": size(job.driver_heap),
    }
    return Finding(
        rule=hit.rule,
        problem=rule.problem,
        description=rule.description,
        evidence=fill(rule.evidence, common | hit.values),
        seconds=round(hit.seconds, 3),
        unused=hit.unused,
        solutions=tuple(Solution(rule.solutions[key], new) for key, new in hit.solutions.items()),
        details=tuple(_detail(task, hit.rule == "slow-shuffle") for task in hit.tasks),
    )


def _detail(task: Task, of_transfer: bool) -> Detail:
    count, seconds = (task.remote, task.wait) if of_transfer else (task.size, task.seconds)
    bandwidth = round(count / seconds) if seconds else 0
    times = round(task.seconds, 3), round(task.wait, 3)
    return Detail(task.stage, task.id, task.host, count, *times, bandwidth)
