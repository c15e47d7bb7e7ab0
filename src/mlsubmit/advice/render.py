"""The advice as text for a terminal, and as one HTML page."""

import math
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from unicodedata import category

from mlsubmit.advice.driver_rules import buffer_pool_seconds, recompile_seconds, transfer_seconds
from mlsubmit.advice.evidence import Evidence, duration, size
from mlsubmit.advice.findings import Finding, Solution, columns
from mlsubmit.advice.rulebook import Rulebook
from mlsubmit.advice.tally import Application, Task
from mlsubmit.dml.places import short_place, source_of
from mlsubmit.report import charts, page
from mlsubmit.report.charts import AMBER, BLUE, GREY, RED, Bar, Span
from mlsubmit.report.page import Content, Markup, element, join

_WIDTH = 100
_INDENT = "   "
_HOST_COLUMN = 2
_LANES = 40
_SERIOUS = 0.3  # of the job's time
_NOTABLE = 0.02  # of the script's
_LINES_NAMED = 5


def render_text(
    job: Evidence, findings: Sequence[Finding], book: Rulebook, closing: tuple[str, str] | None
) -> str:
    lines = [book.say("title", job=job.title), ""]
    for rank, finding in enumerate(findings, 1):
        lines += [*_finding(rank, finding, book), ""]
    if not findings:
        lines += [book.say("healthy"), ""]
    if slowest := _slowest_lines(job, book):
        lines += [f"{book.say('slowest_lines')}:", *slowest, ""]
    if job.missing:
        lines.append(f"{book.say('not_checked')}:")
        lines += [*(line for gap in job.missing for line in _wrap(gap, "- ")), ""]
    if closing:
        lines += [closing[0], f"{_INDENT}{closing[1]}"]
    return "\n".join(map(_printable, lines)).rstrip()


def _slowest_lines(job: Evidence, book: Rulebook) -> list[str]:
    lines = [
        f"{_INDENT}{duration(each['seconds']):>8}  {short_place(each)}  "
        f"{source_of(each, job.sources):.60}".rstrip()
        for each in job.stats.get("lines", ())[:_LINES_NAMED]
        if each["seconds"] >= _NOTABLE * job.script_seconds
    ]
    return lines + (
        _wrap(book.say("lazy_spark")) if lines and job.stat("spark_instructions") else []
    )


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


def render_page(
    job: Evidence, findings: Sequence[Finding], book: Rulebook, closing: tuple[str, str] | None
) -> str:
    cards = [_card(finding, job, book) for finding in findings]
    return page.page(
        book.say("title", job=job.title),
        page.figures(_figures(job, book)),
        page.section(
            book.say("findings"),
            *(cards or [page.card(book.say("healthy"), tone="good")]),
            page.card(book.say("not_checked"), page.bullets(job.missing)) if job.missing else None,
            join(page.paragraph(closing[0]), page.code(closing[1])) if closing else None,
        ),
        _where(job, book),
        _time_by_line(job, book),
        _heavy_hitters(job, book),
        _timeline(job.app, findings, book) if job.app and job.app.timeline else None,
    )


def _figures(job: Evidence, book: Rulebook) -> Iterator[tuple[str, Content]]:
    yield book.say("elapsed"), duration(job.seconds)
    if "spark_instructions" in job.stats:
        yield book.say("spark_instructions"), job.stats["spark_instructions"]
    if peak := job.stat("peak_heap_bytes"):
        yield book.say("peak_heap"), size(peak)
    if job.app:
        yield book.say("tasks"), job.app.totals.tasks
        yield book.say("cores"), job.app.cores


def _card(finding: Finding, job: Evidence, book: Rulebook) -> Markup:
    rows = [detail.cells() for detail in finding.details]
    serious = not finding.unused and finding.seconds >= _SERIOUS * job.seconds
    return page.card(
        finding.problem,
        page.paragraph(finding.evidence),
        page.note(finding.description, " (", element("code", finding.rule), ")"),
        page.table(columns(book), rows, right=(0, 1, 3, 4, 5, 6)) if rows else None,
        page.bullets(map(_solution, finding.solutions)),
        badge=finding.stake(book),
        tone="bad" if serious else "warn",
    )


def _solution(solution: Solution) -> Markup:
    flags = element("b", element("code", shlex.join(solution.flags)), ": ")
    # Backticks in the wording mark code.
    pieces = enumerate(solution.text.split("`"))
    text = (element("code", piece) if index % 2 else piece for index, piece in pieces)
    return join(flags if solution.flags else None, *text)


def _where(job: Evidence, book: Rulebook) -> Markup | None:
    def bars(seconds: dict[str, float], whole: float, part: bool = False) -> list[Bar]:
        return [
            Bar(
                book.say("part", part=book.say(key)) if part else book.say(key),
                value,
                f"{duration(value)} ({value / whole:.0%})",
                GREY if part else BLUE,
            )
            for key, value in seconds.items()
            if whole > 0 and value >= whole / 200
        ]

    rows = bars(_phases(job), job.seconds) + bars(_parts(job), job.seconds, part=True)
    figures = [charts.bars(book.say("whole_job"), rows)] if rows else []
    if job.app and job.app.totals.seconds:
        tasks = _task_time(job.app)
        figures.append(charts.bars(book.say("task_time"), bars(tasks, sum(tasks.values()))))
    return page.section(book.say("where"), *figures) if figures else None


def _phases(job: Evidence) -> dict[str, float]:
    if job.script_seconds:
        execution = job.stat("execution_seconds")
        launch = {"launch": job.seconds - job.script_seconds}
        if not execution:
            return launch | {"script": job.script_seconds}
        return launch | {"compilation": job.script_seconds - execution, "execution": execution}
    if job.app:
        stages = job.app.stage_seconds
        return {"in_stages": stages, "between_stages": job.seconds - stages}
    return {}


def _parts(job: Evidence) -> dict[str, float]:
    return {
        "context": job.stat("spark_context_seconds"),
        "transfers": transfer_seconds(job),
        "buffer_pool": buffer_pool_seconds(job),
        "recompilation": recompile_seconds(job),
        "gc": job.stat("gc_seconds"),
    }


def _task_time(app: Application) -> dict[str, float]:
    totals = app.totals
    return {
        "computing": max(totals.run - totals.gc - totals.wait - totals.write, 0),
        "shuffle_wait": totals.wait,
        "shuffle_write": totals.write,
        "task_gc": totals.gc,
        "overhead": max(totals.seconds - totals.run, 0),
        "failed": app.failures.seconds,
    }


def _time_by_line(job: Evidence, book: Rulebook) -> Markup | None:
    """Each file that has taken time, the slowest first, with the times in its margin."""
    timed = {(each["file"], each["line"]): each for each in job.stats.get("lines", ())}
    if not timed:
        return None
    whole = sum(each["seconds"] for each in timed.values()) or 1
    header = [book.say(f"column_{name}") for name in ("time", "count", "line")]
    listings = []
    for file in dict.fromkeys(file for file, _ in timed):
        numbered = dict.fromkeys(sorted(line for at, line in timed if at == file), "")
        if file in job.sources:
            numbered = dict(enumerate(job.sources[file].rstrip().split("\n"), 1))
        rows = []
        for number, text in numbered.items():
            each = timed.get((file, number))
            margin = [duration(each["seconds"]), f"{each['count']:,}"] if each else ["", ""]
            rows.append(([*margin, str(number)], text, each["seconds"] / whole if each else 0))
        listings.append(page.listing([*header, file], rows))
    lazy = book.say("lazy_spark") if job.stat("spark_instructions") else None
    note = page.note(book.say("time_by_line_note"), " ", lazy)
    return page.section(book.say("time_by_line"), *listings, note)


def _heavy_hitters(job: Evidence, book: Rulebook) -> Markup | None:
    rows = [
        Bar(
            row["instruction"],
            row["seconds"],
            book.say("calls", time=duration(row["seconds"]), count=f"{row['count']:,}"),
        )
        for row in job.stats.get("heavy_hitters", ())
    ]
    if not rows:
        return None
    chart = charts.bars(book.say("instructions"), rows)
    return page.section(book.say("heavy_hitters"), chart, page.note(book.say("heavy_hitters_note")))


def _timeline(app: Application, findings: Sequence[Finding], book: Rulebook) -> Markup:
    named = {detail.task for finding in findings for detail in finding.details}
    lanes = _lanes(app)
    longest = sorted(lanes, key=lambda lane: -max(task.seconds for task in lanes[lane]))
    spans = [
        Span(
            f"{host} #{executor}.{core}",
            task.start - app.start,
            task.end - app.start,
            f"{book.say('column_stage')} {task.stage}, {book.say('column_task')} {task.id}: "
            f"{duration(task.seconds)}, {size(task.size)}, {task.outcome}",
            RED if task.outcome != "Success" else AMBER if task.id in named else BLUE,
        )
        for host, executor, core in sorted(longest[:_LANES])
        for task in lanes[host, executor, core]
    ]
    meanings = (("succeeded", BLUE), ("named", AMBER), ("failed", RED))
    used = {span.colour for span in spans}
    legend = [(book.say(key), colour) for key, colour in meanings if colour in used]
    title, unit = book.say("timeline_chart"), book.say("seconds")
    count = app.totals.tasks + app.failures.count
    note = book.say("timeline_note", shown=f"{len(spans):,}", count=f"{count:,}")
    return page.section(
        book.say("timeline"),
        charts.timeline(title, spans, unit=unit, legend=legend),
        page.note(note) if len(spans) < count else None,
    )


def _lanes(app: Application) -> dict[tuple[str, str, int], list[Task]]:
    """Spark does not say which core ran a task, so each takes its executor's first free lane."""
    cores = range(1, min(max(math.ceil(app.cores / max(app.executors, 1)), 1), _LANES) + 1)
    lanes: dict[tuple[str, str, int], list[Task]] = {}
    for task in app.timeline:
        keys = [(task.host, task.executor, core) for core in cores]
        free = {key: max(lanes[key][-1].end if key in lanes else 0, task.start) for key in keys}
        lanes.setdefault(min(keys, key=free.__getitem__), []).append(task)
    return lanes
