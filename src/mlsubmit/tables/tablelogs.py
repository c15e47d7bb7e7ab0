"""Folders whose files are not the table's rows. TableLogs.java finds the same at a URI."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

DELTA = "Delta Lake"
_LOGS = {"_delta_log": DELTA, ".hoodie": "Hudi", "_spark_metadata": "Spark streaming"}
_ACID_PART = r"((delete_)?delta_\d{7}|base)_\d{7}(_v?\d+)?"
_ICEBERG_LOG = r".*\.metadata\.json(\.gz)?|version-hint\.text"


class LoggedTable(NamedTuple):
    """A Delta, Iceberg or like table, whose log alone says which files are live."""

    format: str
    root: str

    @property
    def how_to_read(self) -> str:
        if self.format == DELTA:
            return f"give {self.root} itself, or a query: 'sql:SELECT * FROM delta.`{self.root}`'"
        if self.format == "Spark streaming":
            return f"query it with 'sql:SELECT * FROM parquet.`{self.root}`'"
        return "give it as table:NAME, or export its current rows as Parquet"


def around(folders: Iterable[Path]) -> LoggedTable | None:
    """The table that one of the folders is, or lies in."""
    real = [folder.resolve() for folder in folders]
    for folder in dict.fromkeys(each for inner in real for each in (inner, *inner.parents)):
        if re.fullmatch(_ACID_PART, folder.name):
            return LoggedTable("Hive ACID", str(folder.parent))
        if folder.name == "data" and _has_iceberg_log(folder.parent):
            return LoggedTable("Iceberg", str(folder.parent))
        for log, name in _LOGS.items():
            if os.path.lexists(folder / log):
                return LoggedTable(name, str(folder))
    return None


def is_unfinished(folder: Path) -> bool:
    """Whether a job is writing into the table that it is or is a partition of, or died doing so."""
    while "=" in folder.name:
        folder = folder.parent
    if not os.path.lexists(folder / "_temporary"):
        return False
    has_files = any(path.is_file() for path in (folder / "_temporary").rglob("*"))
    return has_files or not (folder / "_SUCCESS").exists()


def _has_iceberg_log(root: Path) -> bool:
    try:
        return any(re.fullmatch(_ICEBERG_LOG, each.name) for each in (root / "metadata").iterdir())
    except OSError:
        return False
