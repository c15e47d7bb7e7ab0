"""Rewrites the files that follow from the source: python -m tools.generate"""

import json
import sys
from pathlib import Path

import click

from mlsubmit.advice import rulebook
from mlsubmit.cli.flags import CONTROLS, spellings
from mlsubmit.cli.group import VERBS, group
from mlsubmit.options import limits
from mlsubmit.options.jobfile import job_schema
from mlsubmit.options.spec import OPTIONS
from tools.dml_guide import dml_guide
from tools.python_reference import python_reference
from tools.runtime_reference import runtime_reference

ROOT = Path(__file__).parents[1]
_KEYWORDS_HEAD = '''"""The keywords of `submit`. Written by tools/generate.py."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

StrPath = str | os.PathLike[str]
Scalar = str | int | float | bool | os.PathLike[str]


# fmt: off
class Options(TypedDict, total=False):
'''
_REFERENCE_HEAD = """# Command reference

Written by `python -m tools.generate`. [Another page](configuration.md) says how options combine.

## Job options

`run`, `rerun` and `config` take these. The second column is the Python keyword and the YAML key.

| Flag | Key and type | Meaning |
|---|---|---|
"""
_LIMITS_HEAD = """# Limits

Written by `python -m tools.generate`. An input past its limit is refused with exit code 2, before
it is read to its end and before the script starts. A script on HDFS is measured by the driver, and
a site's own `spark-defaults.conf` gives exit code 3.

Data files and pipes are streamed, so their limit is the free space in `TMPDIR`. An event log may
have any size, and each line of it is read up to 4 MiB.
[A job's stored logs](records.md#the-record) have caps of their own.

| Input | Limit |
|---|---|
"""
_RULES_HEAD = """# The rules of `advise`

Written by `python -m tools.generate`. A file can
[change them](../advice.md#change-thresholds-or-wording).
"""


def keywords() -> str:
    lines = [
        f"    {name}: {option.kind.python_type} | None\n".replace("'", '"')
        for name, option in OPTIONS.items()
        if name != "script"
    ]
    return _KEYWORDS_HEAD + "".join(lines)


def reference() -> str:
    rows = []
    for option in (*OPTIONS.values(), *CONTROLS.values()):
        flag = f"{', '.join(spellings(option))} {option.metavar}".strip()
        typed = f"{option.name}: {option.kind.python_type}".replace("|", "\\|")
        key = f"`{typed}`" if option.name in OPTIONS else ""
        rows.append(f"| `{flag}` | {key} | {option.help.replace('$', '&#36;')} |\n")
    root = click.Context(group, info_name="mlsubmit", terminal_width=96, **group.context_settings)
    sections = []
    for verb in VERBS:
        command = group.get_command(root, verb)
        assert command
        context = click.Context(command, root, info_name=verb)
        text = command.get_help(context)
        if verb in ("run", "rerun", "config"):
            text = text.partition("\nOptions:")[0]
        sections.append(f"\n## {verb}\n\n```text\n{text.strip()}\n```\n")
    return _REFERENCE_HEAD + "".join(rows + sections)


def limits_page() -> str:
    declared = (each for each in vars(limits).values() if isinstance(each, limits.Limit))
    return _LIMITS_HEAD + "".join(f"| {each.of} | {each.amount} |\n" for each in declared)


def rules_page() -> str:
    sections = []
    for name, rule in rulebook.load().rules.items():
        shown = ", ".join(f"`{key}: {value:g}`" for key, value in rule.thresholds.items())
        remedies = "".join(f"- {text}\n" for text in rule.solutions.values())
        sections.append(f"\n## {name}\n\n{rule.problem}. {rule.description}\n\n")
        sections.append(f"Thresholds: {shown}\n\n{remedies}")
    return _RULES_HEAD + "".join(sections)


def generated() -> dict[Path, str]:
    return {
        ROOT / "src/mlsubmit/options/keywords.py": keywords(),
        ROOT / "conf/job.schema.json": json.dumps(job_schema(), indent=2) + "\n",
        ROOT / "docs/reference/cli.md": reference(),
        ROOT / "docs/reference/api.md": python_reference(),
        ROOT / "docs/dml.md": dml_guide(),
        ROOT / "docs/reference/limits.md": limits_page(),
        ROOT / "docs/reference/rules.md": rules_page(),
        ROOT / "docs/runtime.md": runtime_reference(),
    }


if __name__ == "__main__":
    stale = {path: text for path, text in generated().items() if path.read_text() != text}
    if "--check" in sys.argv and stale:
        sys.exit(f"run python -m tools.generate for {', '.join(path.name for path in stale)}")
    for path, text in stale.items():
        path.write_text(text)
