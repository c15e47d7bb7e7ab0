"""The one table of a model's command, whose columns become several inputs of its job."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from mlsubmit.api import tables
from mlsubmit.errors import UsageError
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.streams import Streams
from mlsubmit.models.jobs import Options
from mlsubmit.options import kinds
from mlsubmit.options.values import column_word
from mlsubmit.tables import projection, spelling
from mlsubmit.tables.context import Progress
from mlsubmit.tables.inputs import Input, context_of
from mlsubmit.tables.options import Choices, items
from mlsubmit.tables.table import Batch, Table

NUMBERS = ("integer", "double", "decimal", "boolean")
DATES = ("date", "timestamp")
_MOST_NAMED = 500


class Source(Table):
    """A table's names and types, as `peek` gives them. Only the job reads its rows."""

    names: list[str]

    def __init__(
        self, data: object, origin: str | None, sheet: object, options: Options, streams: Streams
    ) -> None:
        progress = Progress(Cancel(), streams.warn)
        super().__init__(context_of("", Input(data, {}, origin), Choices(), Path(), progress))
        self._data, self._sheet, self._options = data, sheet, options
        csv = {key: value for key, value in options.spec.csv.items() if key != "columns"}
        found = tables.peek_for_job(data, origin, sheet, csv, options.layers)
        self.format, self.is_text = found["format"], found["format"] in ("csv", "tsv", "xlsx")
        self.names = [column["name"] for column in found["columns"]]
        self.types = {place: column["type"] for place, column in enumerate(found["columns"])}
        self.ambiguities = [column.get("doubt") for column in found["columns"]]
        self.units = [column.get("unit") for column in found["columns"]]
        self._columns = found["columns"]
        self._delimiter = (found["dialect"] or {}).get("delimiter", "")
        self.width = len(self.names)
        for place, dtype in enumerate(getattr(data, "dtypes", ())):
            if str(dtype) == "category":
                self.types[place] = "text"

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        raise NotImplementedError("only the job reads the rows")

    def find(self, option: str, given: object) -> list[int]:
        """The places of the columns that an option lists."""
        if given is None:
            return []
        text = kinds.Columns().parse(given, self._options.base)
        return projection.find(self, items(text, option), self.context)

    def find_one(self, option: str, given: object) -> int | None:
        """The place of the one column that an option names. The name may hold a comma."""
        if hasattr(given, "shape") and given.shape:
            message = f"{option} takes the name of a column, not its values"
            raise UsageError(message, "add them to the table, and give that column's name")
        is_name = given in self.names and not str(given).isdigit()
        found = self.find(option, [str(given)] if is_name else given)
        if len(found) > 1:
            raise UsageError(f"{option} takes one column, not {len(found)}", "name one")
        return found[0] if found else None

    def row_labels(self) -> set[int]:
        """The columns without a name among named ones, as pandas and R save their row labels."""
        nameless = {place for place, name in enumerate(self.names) if name == f"C{place + 1}"}
        edges = nameless & {0, self.width - 1}
        indexes = {p for p, name in enumerate(self.names) if name.startswith("__index_level_")}
        is_odd = edges == nameless and len(edges) < self.width and self.is_text
        return indexes | (edges if is_odd else set())

    def reading(self, places: Collection[int]) -> dict[str, str]:
        """How these columns are written, as settings of `--csv` for a model to keep."""
        if not self.is_text:
            return {}
        columns = [self._columns[place] for place in places]
        choices = {key: {c[key] for c in columns if key in c} for key in ("decimal", "dates")}
        found = {key: values.pop() for key, values in choices.items() if len(values) == 1}
        told = {k: v for k, v in self._options.spec.csv.items() if k in ("na", "decimal", "dates")}
        return found | told | {"delimiter": self._delimiter}

    def bind(
        self,
        groups: Mapping[str, Sequence[int]],
        known: Collection[str] = (),
        reading: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """The options that make an input of each group. `reading` is that of the training table.

        Unless the job or the training had its own, the words for a null are the usual ones but
        `known`.
        """
        used, reading = {name: places for name, places in groups.items() if places}, reading or {}
        usual = ",".join(word for word in spelling.NA_WORDS if word not in known)
        settings = {"na": reading.get("na", usual), "trim": "yes"}
        # A file with another delimiter is from another program, which may write otherwise.
        if self.width == 1 or reading.get("delimiter") == self._delimiter:
            settings |= {f"default_{key}": reading.get(key, "") for key in ("decimal", "dates")}
        told = self._options.spec.csv
        settings = {key: v for key, v in settings.items() if self.is_text and key not in told}
        return {
            "inputs": dict.fromkeys(used, self._data),
            "columns": {name: self.listed(places) for name, places in used.items()},
            "sheet": {} if self._sheet is None else dict.fromkeys(used, self._sheet),
            "csv": {f"{name}.{key}": v for name in used for key, v in settings.items() if v},
        }

    def listed(self, places: Sequence[int]) -> str:
        """Columns for `--columns`: by name, so that `rerun` finds them; very many as ranges."""
        if len(places) <= _MOST_NAMED and len(set(self.names)) == self.width:
            return ",".join(column_word(self.names[place]) for place in places)
        runs = ([*run] for _, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0]))
        return ",".join(f"{run[0][1] + 1}-{run[-1][1] + 1}" for run in runs)


@contextlib.contextmanager
def opened(data: object, sheet: object, options: Options, streams: Streams) -> Iterator[Source]:
    """Opens a command's table. What a pipe delivers is kept until the block ends."""
    with tables.rereadable(data, options.base) as (readable, origin):
        yield Source(readable, origin, sheet, options, streams)
