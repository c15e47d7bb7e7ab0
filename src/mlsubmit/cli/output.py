"""How commands print: aligned tables for people, JSON for programs."""

import json
import sys
from collections.abc import Iterable, Sequence


def print_json(value: object) -> None:
    _print(json.dumps(value, indent=2))


def print_lines(lines: Iterable[str]) -> None:
    """Prints lines, in which control characters are shown and not obeyed."""
    if shown := [*map(_printable, lines)]:
        _print("\n".join(shown))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [["" if cell is None else _printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print_lines("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _print(text: str) -> None:
    if sys.stdout:
        sys.stdout.flush()
        sys.stdout.buffer.write(f"{text}\n".encode(errors="replace"))
        sys.stdout.flush()


def _printable(text: str) -> str:
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )
