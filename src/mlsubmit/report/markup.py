"""Builds HTML and SVG so that text stays text: `element` escapes all that it did not build."""

from dataclasses import dataclass
from html import escape
from typing import TypeAlias


@dataclass(frozen=True)
class Markup:
    """Finished markup. Not a `str`, so that it cannot be mixed with text by accident."""

    source: str


Content: TypeAlias = Markup | str | float | None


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


def _source(child: Content) -> str:
    if isinstance(child, Markup):
        return child.source
    if child is None:
        return ""
    return escape(child) if isinstance(child, str) else number(child)


def _attribute(value: str | float) -> str:
    return escape(value) if isinstance(value, str) else f"{round(value, 1):g}"
