"""The report for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from unicodedata import category

from mlsubmit.advice.evidence import Evidence
from mlsubmit.advice.findings import Finding, columns
from mlsubmit.advice.rulebook import Rulebook

_WIDTH = 100
_INDENT = "   "
_HOST_COLUMN = 2


def render_text(
    job: Evidence, findings: Sequence[Finding], book: Rulebook, closing: tuple[str, str] | None
) -> str:
    lines = [book.say("title", job=job.title), ""]
    for rank, finding in enumerate(findings, 1):
        lines += [*_finding(rank, finding, book), ""]
    if not findings:
        lines += [book.say("healthy"), ""]
    if job.missing:
        lines.append(f"{book.say('not_checked')}:")
        lines += [*(line for gap in job.missing for line in _wrap(gap, "- ")), ""]
    if closing:
        lines += [closing[0], f"{_INDENT}{closing[1]}"]
    return "\n".join(map(_printable, lines)).rstrip()


def _finding(rank: int, finding: Finding, book: Rulebook) -> Iterator[str]:
    yield f"{rank}. {finding.problem} [{finding.rule}, {finding.stake(book)}]"
    yield from _wrap(finding.evidence)
    yield from _wrap(finding.description)
    if finding.details:
        yield from _table([columns(book), *(detail.cells() for detail in finding.details)])
    for solution in finding.solutions:
        yield from _wrap(str(solution), "> ")


def _wrap(text: str, bullet: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=_INDENT + bullet,
        subsequent_indent=_INDENT + " " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.ljust(width) if index == _HOST_COLUMN else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield f"{_INDENT}  {'  '.join(cells)}"


def _printable(line: str) -> str:
    """A name in a log must not be able to steer the terminal, or to forge a line."""
    return "".join(ascii(c)[1:-1] if category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in line)
