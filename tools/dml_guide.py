"""Fills the parts of docs/dml.md that are proven elsewhere: the example, and the equivalents."""

import re
from pathlib import Path

from tests.conformance.equivalents import EQUIVALENTS

_ROOT = Path(__file__).parents[1]
_HEAD = "| | DML | numpy | R |\n|---|---|---|---|\n"


def dml_guide() -> str:
    def example(found: re.Match[str]) -> str:
        return f"{found[1]}{(_ROOT / 'examples' / found[2]).read_text()}```"

    text = (_ROOT / "docs/dml.md").read_text()
    text = re.sub(r"(?s)(```\w+\n)# (\w*whiten\.\w+)\n.*?```", example, text)
    rows = (f"| {row.what} | `{row.dml}` | `{row.numpy}` | `{row.r}` |\n" for row in EQUIVALENTS)
    return text.partition(_HEAD)[0] + _HEAD + "".join(rows)
