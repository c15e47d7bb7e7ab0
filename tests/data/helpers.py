"""Staging and reading back without a JVM. test_runtime.py checks the same against the real one."""

import json
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from mlsubmit.data import inputs, outputs


class Staged(NamedTuple):
    path: Path
    fields: dict
    warnings: list[str]

    @property
    def lines(self):
        return self.path.read_text(encoding="utf-8").splitlines()

    @property
    def matrix(self):
        """As strict as the runtime: no quotes, no blank lines, and the sidecar must fit."""
        lines = self.lines[self.fields["header"] :]
        rows = [[float(cell) for cell in line.split(self.fields["sep"])] for line in lines]
        assert {len(row) for row in rows} == {self.fields["cols"]}
        assert len(rows) == self.fields["rows"]
        return rows


def stage(folder, source, kind="matrix", read=None, **csv):
    """`source` as bytes or str is the content of a file; anything else is passed on."""
    private = Path(tempfile.mkdtemp(dir=folder))
    if isinstance(source, str | bytes):
        file = private.with_suffix(".csv")
        file.write_bytes(source.encode() if isinstance(source, str) else source)
        source = file
    warnings = []
    path = inputs.stage(
        "X", source, private, kind=kind, csv=csv, warn=warnings.append, progress=None, read=read
    )
    return Staged(Path(path), json.loads(Path(path + ".mtd").read_text()), warnings)


def deliver(targets):
    for written, target in targets.items():
        named = target if isinstance(target, Path) else Path("out.csv")
        with outputs.explained(written, named), ExitStack() as files:
            out = files.enter_context(target.open("wb")) if target is named else target
            outputs.convert(written, out, named)
