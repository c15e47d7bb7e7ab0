"""The page and its blocks. Text stays text: `element` escapes all that it did not build."""

import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Literal, TypeAlias

from mlsubmit.errors import UsageError
from mlsubmit.host.files import SHARED, write_atomically


@dataclass(frozen=True)
class Markup:
    """Finished markup. Not a `str`, so that it cannot be mixed with text by accident."""

    source: str


Content: TypeAlias = Markup | str | float | None


Tone = Literal["plain", "good", "warn", "bad"]

_HEAD = Markup(
    '<meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy"'
    " content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)


def element(name: str, /, *children: Content, **attributes: str | float | None) -> Markup:
    """One element. `class_` gives `class`, `text_anchor` gives `text-anchor`; None is left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{written}>{join(*children).source}</{name}>")


def join(*children: Content) -> Markup:
    return Markup("".join(_source(child) for child in children))


def number(value: float) -> str:
    """A number as people read it: whole ones in full, others to four significant digits."""
    if isinstance(value, int) or 1000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def page(title: str, *blocks: Content, subtitle: str | None = None) -> str:
    """A whole document."""
    style = Markup(files("mlsubmit.report").joinpath("style.css").read_text(encoding="utf-8"))
    head = element("head", _HEAD, element("title", title), element("style", style))
    header = element("header", element("h1", title), note(subtitle) if subtitle else None)
    body = element("body", element("main", header, *blocks))
    return f"<!DOCTYPE html>\n{element('html', head, body, lang='en').source}\n"


def save(path: Path, document: str | bytes) -> None:
    """Writes a page or a model. Raises `UsageError` where it cannot."""
    content = document.encode(errors="replace") if isinstance(document, str) else document
    try:
        mode = path.lstat().st_mode if os.path.lexists(path) else stat.S_IFREG | SHARED
        if stat.S_ISREG(mode):
            write_atomically(path, content, stat.S_IMODE(mode))
        else:  # a link, a pipe or a device, such as /dev/stdout, must not be replaced
            path.write_bytes(content)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}", "choose another path") from None


def section(heading: str, *blocks: Content) -> Markup:
    return element("section", element("h2", heading), *blocks)


def paragraph(*content: Content) -> Markup:
    return element("p", *content)


def note(*content: Content) -> Markup:
    """A paragraph in a quieter colour."""
    return element("p", *content, class_="note")


def code(text: str) -> Markup:
    """A command or a log's tail, set apart."""
    return element("pre", element("code", text))


def bullets(items: Iterable[Content]) -> Markup:
    return element("ul", *(element("li", item) for item in items))


def figures(pairs: Iterable[tuple[str, Content]]) -> Markup:
    """A row of headline figures, each a (label, value)."""
    tiles = (element("div", element("dt", label), element("dd", value)) for label, value in pairs)
    return element("dl", *tiles, class_="figures")


def card(title: str, *blocks: Content, badge: str | None = None, tone: Tone = "plain") -> Markup:
    """A titled box; `badge` stands at the right of the title."""
    top = element("header", element("h3", title), element("span", badge) if badge else None)
    return element("article", top, *blocks, class_=f"card {tone}")


def grid(*blocks: Content) -> Markup:
    """Blocks side by side, as many to a row as fit."""
    return element("div", *blocks, class_="grid")


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[Content]],
    *,
    right: Iterable[int] = (),
    highlight: int | None = None,
) -> Markup:
    """Columns that hold numbers, and those whose index is in `right`, are aligned right."""
    rows = list(rows)
    numeric = set(right) | {
        column for row in rows for column, cell in enumerate(row) if isinstance(cell, int | float)
    }

    def cells(name: str, row: Sequence[Content]) -> Markup:
        return join(
            *(
                element(name, cell, class_="right" if column in numeric else None)
                for column, cell in enumerate(row)
            )
        )

    lines = (
        element("tr", cells("td", row), class_="highlight" if index == highlight else None)
        for index, row in enumerate(rows)
    )
    head = element("thead", element("tr", cells("th", header)))
    return element("div", element("table", head, element("tbody", *lines)), class_="scroll")


def listing(header: Sequence[str], rows: Iterable[tuple[Sequence[str], str, float]]) -> Markup:
    """Source code. Each row has its margin's cells, its text, and a share that shades it."""
    lines = (
        element(
            "tr",
            *(element("td", cell, class_="right note") for cell in margin),
            element("td", element("code", text)),
            style=f"--share: {share:.0%}",
        )
        for margin, text, share in rows
    )
    head = element("thead", element("tr", *(element("th", name) for name in header)))
    return element("div", element("table", head, element("tbody", *lines)), class_="scroll listing")


def _source(child: Content) -> str:
    if isinstance(child, Markup):
        return child.source
    if child is None:
        return ""
    return escape(child) if isinstance(child, str) else number(child)


def _attribute(value: str | float) -> str:
    return escape(value) if isinstance(value, str) else f"{round(value, 1):g}"
