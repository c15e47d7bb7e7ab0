"""Writes docs/runtime.md from the table of defects and from the conformance suite."""

from itertools import groupby

from mlsubmit.jvm import defects
from tests.conformance.differences import DIFFERENCES
from tests.conformance.operations import OPERATIONS, UNPAIRED

_HEAD = """# Right answers

Written by `python -m tools.generate`.

SystemDS has defects that give a wrong answer without any error: `sum(0 < matrix(1, 2, 2))` is -4.
mlsubmit runs every job, in the driver and on executors, on a copy of your runtime in which the
known ones are corrected. Your own installation is not changed, and no option brings a defect back.

The first job on an installation runs each script below, corrects the defects that they show, and
runs them again. So a release that has mended one is left alone. If an answer is still wrong, every
job is exit 3. `mlsubmit doctor` lists what was corrected. A runtime that lies among Spark's own
JARs would be loaded in place of the copy, and is refused.

## What is checked

A [conformance suite](../CONTRIBUTING.md#the-conformance-suite) holds {count} native functions and
operators against numpy and scipy, alone and in random programs. It does not cover:

{unpaired}
Nor does it cover GPUs, compressed matrices, code generation or lineage reuse. The builtins that are
written in DML, such as `lm`, gain from the corrections, but their algorithms are not checked.

## Where DML differs from numpy

These are DML's own rules, and they stay. Also, only the right operand of `+` and its like is
repeated to fit the other, and `order` puts NaN last in both directions. In SystemML, `%%` and `%/%`
are numpy's.

| Rule | DML | Gives | numpy | Gives |
|---|---|---|---|---|
{differences}
## The corrections

Each script runs on the stock runtime, in an empty folder, so it can go into a bug report as it is.
"""


def runtime_reference() -> str:
    head = _HEAD.format(
        count=len(OPERATIONS),
        unpaired="".join(
            f"- {why}: {', '.join(f'`{name}`' for name in names)}.\n"
            for why, names in UNPAIRED.items()
        ),
        differences="".join(
            f"| {each.rule} | `{each.dml}` | {each.printed} | `{each.numpy}` | {each.in_numpy} |\n"
            for each in DIFFERENCES
        ),
    )
    groups = groupby(defects.load(), key=lambda defect: defect.group)
    return head + "".join(f"\n### {name}\n" + "".join(map(_entry, each)) for name, each in groups)


def _entry(defect: defects.Defect) -> str:
    settings = "".join(f" and {key}={value}" for key, value in defect.properties.items())
    place = f"with -exec spark{settings}, " if defect.on_spark else ""
    result = f"fails: {defect.error}" if defect.error else f"prints {defect.right}"
    return (
        f"\n**{defect.name}.** {defect.problem} {defect.remedy}\n\n"
        f"```r\n{defect.script}\n# {place}the right run {result}\n```\n"
    )
