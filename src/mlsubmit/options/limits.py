"""How large each input may be. All are far above real use. docs/reference/limits.md lists them."""

import os
from pathlib import Path
from typing import NamedTuple

from mlsubmit.errors import MlsubmitError, UsageError

_MB = 1_000_000


class Limit(NamedTuple):
    of: str
    most: int
    unit: str
    hint: str

    @property
    def amount(self) -> str:
        if self.unit == "bytes" and self.most % _MB == 0:
            return f"{self.most // _MB} MB"
        return f"{self.most:,} {self.unit}"

    def check(self, found: int, subject: object, error: type[MlsubmitError] = UsageError) -> None:
        if found > self.most:
            verb = "is larger than" if self.unit == "bytes" else "has more than"
            raise error(f"{subject} {verb} {self.amount}", self.hint)

    def read(self, path: Path, error: type[MlsubmitError] = UsageError) -> bytes:
        """A whole file, without ever reading far past the limit: it may be /dev/zero."""
        try:
            with path.open("rb") as file:
                self.check(os.fstat(file.fileno()).st_size, path, error)
                content = file.read(self.most + 1)
        except OSError as fault:
            raise error(f"cannot read {path}: {fault.strerror}", "check the path") from None
        self.check(len(content), path, error)
        return content


_USE_IN = "pass data with --in"
_NO_ALIASES = "remove aliases that repeat each other"

SCRIPT = Limit("A script or a sourced file", 16 * _MB, "bytes", f"{_USE_IN}, not in the script")
SOURCED_FILES = Limit("The files of one script", 1000, "files", "merge some of them")
SOURCED_BYTES = Limit("Those files together", 64 * _MB, "bytes", SCRIPT.hint)
ARGUMENT = Limit("A value of `-nvargs` or `-args`", 16 * _MB, "bytes", _USE_IN)
# Linux takes no longer word on a command line or in the environment.
OPTION_TEXT = Limit("A value of any other option", 131_000, "bytes", "ship it with --files")
OPTION_ENTRIES = Limit("An option that is a list or a map", 100_000, "entries", _USE_IN)
YAML = Limit("A job, profile, study or rules file", _MB, "bytes", "keep data out of it")
YAML_VALUES = Limit("The same, with its aliases expanded", 100_000, "values", _NO_ALIASES)
YAML_TEXT = Limit("Its keys and values, likewise expanded", 16 * _MB, "characters", _NO_ALIASES)
YAML_DEPTH = Limit("Its nesting", 30, "levels", _NO_ALIASES)
RUNTIME_XML = Limit("The runtime's XML", _MB, "bytes", "check that it is the runtime's XML")
PROPERTIES = Limit("A file of Spark properties", 16 * _MB, "bytes", "check that it is that file")
SIDECAR = Limit("An `.mtd` sidecar", 64 * _MB, "bytes", "check that it is the runtime's JSON")
DATA_LINE = Limit("A line of a data file", 1 << 26, "characters", "is it a CSV?")
# Python's csv module sets this one, for the whole process.
CELL = Limit("A cell of a CSV input", 131_072, "characters", "close its quote, or shorten it")
_UNPACK_IT = "if it is sound, unpack it yourself and give the result"
# A compressed input is refused only when it is past both.
UNPACKED = Limit("A compressed input, once unpacked", 1000 * _MB, "bytes", _UNPACK_IT)
PACKING = Limit("The same, if this is more", 500, "times its size", _UNPACK_IT)
REMOTE_FILES = Limit("An input at a URI", 100_000, "files", "give a glob of fewer, or a table")
REMOTE_COLUMNS = Limit("What is read of it, or of a table", 10_000, "columns", "read fewer")
FOOTER = Limit("Its Parquet or ORC footer, or its first lines", 64 * _MB, "bytes", "split it")
SAMPLE = Limit(
    "What is read to settle a decimal mark or a date", 64 * _MB, "bytes", "give a setting"
)
SHEET = Limit("A sheet, from A1 to its last cell", 200_000_000, "cells", "delete the stray cells")
SCALAR = Limit("A scalar input", 16 * _MB, "bytes", "give a file that holds one value")
MODEL = Limit("A model file", 1000 * _MB, "bytes", "fit fewer or shallower trees")
STUDY_PARAMETERS = Limit("A study", 1000, "parameters", "search fewer at a time")
PARALLEL_TRIALS = Limit("`tune --parallel`", 1000, "trials", "run fewer at once")
