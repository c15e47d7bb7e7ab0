"""Staging and reading back without a JVM. test_runtime.py checks the same against the real one."""

import io
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsubmit.host.cancel import Cancel
from mlsubmit.tables import export, inputs
from mlsubmit.tables.context import Progress
from mlsubmit.tables.options import Choices
from mlsubmit.tables.output_reader import Saved
from mlsubmit.tables.stage import stage as stage_inputs

# A runtime that gets its frames as CSV, which can be read back here.
READER = inputs.Reader("org.apache.sysds", "2.2.0")


class Staged(NamedTuple):
    path: Path
    fields: dict
    warnings: list[str]

    @property
    def lines(self):
        return self.path.read_text(encoding="utf-8").splitlines()

    @property
    def array(self):
        return np.vstack(list(Saved(self.path).bands()))

    @property
    def matrix(self):
        """With None for NaN, so that == works."""
        return [[None if np.isnan(x) else x for x in row] for row in self.array.tolist()]

    @property
    def frame(self):
        text = Saved(self.path).text
        names = text.names or [f"C{n + 1}" for n in range(self.fields["cols"])]
        found = {name: [] for name in names}
        for columns in text.columns():
            for name, column in zip(names, columns, strict=True):
                # The runtime trims the space that stands for an empty line.
                found[name] += [None if x != x or x == " " else x for x in column.to_pylist()]
        return found


def stage_all(folder, sources, reads=None, reader=READER, watching=None, **choices):
    """Keys for `--keep` go to `keys` beside each input's folder."""
    private, warnings = Path(tempfile.mkdtemp(dir=folder)), []
    given = {
        name: inputs.Input(each, (reads or {}).get(name, {})) for name, each in sources.items()
    }
    watching = watching or progress(warnings.append)
    paths = stage_inputs(given, private, private / "keys", Choices(**choices), reader, watching)
    return {
        name: Staged(Path(path), json.loads(Path(path + ".mtd").read_text()), warnings)
        for name, path in paths.items()
    }


def stage(folder, source, kind="matrix", read=None, **options):
    """`source` as bytes or str is the content of a file; anything else is passed on."""
    if isinstance(source, str | bytes):
        file = Path(tempfile.mkdtemp(dir=folder), "x.csv")
        file.write_bytes(source.encode() if isinstance(source, str) else source)
        source = file
    own = {key: {"X": options.pop(key)} for key in ("columns", "drop", "sheet") if key in options}
    csv = {f"X.{key}": value for key, value in options.items()}
    reads = {"X": {"data_type": kind, **(read or {})}}
    return stage_all(folder, {"X": source}, reads, csv=csv, **own)["X"]


def progress(warn=print):
    return Progress(Cancel(), warn)


def converted(written, target="-", keys=None, warn=print):
    """The bytes that `--out` would give."""
    export.convert(written, out := io.BytesIO(), Path(target), keys, progress(warn))
    return out.getvalue()
