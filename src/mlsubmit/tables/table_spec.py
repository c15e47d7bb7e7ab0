"""`TableSpec`: all that has been decided about how a table is read.

It is inferred from a sample, in one way for a local and a remote table. `peek` prints it, and Arrow
and the executors only carry it out.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlsubmit.tables.spelling import Rule


class Spare(NamedTuple):
    """A column that is left out unless it is asked for."""

    reason: str | None  # None if that is not worth a warning
    in_frames: bool = False  # whether a frame has it all the same
    is_certain: bool = True


class Dialect(NamedTuple):
    """Where the table is in a delimited file."""

    delimiter: str
    above: int  # lines before the first row of data
    width: int  # cells in a row
    names: list[str] | None
    header_line: int = 0
    unused: tuple[int, ...] = ()  # nameless columns at the edges, which are empty so far
    labels: Spare | None = None  # the first column, if it may only label the rows
    encoding: list[tuple[str | None, int]] | None = None  # as `Table.encoding`
    # Whether some null has no quotes. Then "NA" in quotes is text.
    has_bare_nulls: bool = False
    empty_rows: str | None = None  # keep or skip, where that is known
    totals_line: int = 0  # on which a last row begins that is no data

    @property
    def first(self) -> str:
        """The row that sets the width."""
        return "header" if self.names else "first row"

    @property
    def needed(self) -> int:
        """The fewest cells in a row, which may lack the empty ones at its end."""
        return next(n for n in range(self.width, -1, -1) if n - 1 not in self.unused)


class Rules(NamedTuple):
    """The rule of each column. A table may have very many columns, but it has few rules."""

    distinct: Sequence[Rule]
    numbers: NDArray[np.intp]  # for each column, the place of its rule among those

    @classmethod
    def of(cls, rules: Sequence[Rule]) -> "Rules":
        places: dict[Rule, int] = {}
        numbers = np.array([places.setdefault(rule, len(places)) for rule in rules], np.intp)
        return cls([*places], numbers)

    def of_column(self, column: int) -> Rule:
        return self.distinct[int(self.numbers[column])]

    def select(self, columns: Any) -> "Rules":
        return Rules(self.distinct, self.numbers[columns])

    def groups(self) -> list[tuple[Rule, NDArray[np.intp]]]:
        """Each rule that is in use, with its columns."""
        found = ((rule, np.flatnonzero(self.numbers == n)) for n, rule in enumerate(self.distinct))
        return [(rule, columns) for rule, columns in found if len(columns)]


class TableSpec(NamedTuple):
    format: str
    # The rest is for text, and in a folder is that of the first part. Other formats have types.
    text_encoding: str | None = None
    dialect: Dialect | None = None
    rules: Rules | None = None

    def settled(self) -> "TableSpec":
        """The spec with every ambiguity decided somehow, to show types but not values."""
        if self.rules is None:
            return self
        distinct = [rule.settled() for rule in self.rules.distinct]
        return self._replace(rules=self.rules._replace(distinct=distinct))

    def describe_dialect(self) -> dict[str, Any] | None:
        """The dialect as JSON. Lines count from 1."""
        if self.dialect is None or self.format == "xlsx":
            return None
        return {
            "encoding": self.text_encoding,
            "delimiter": self.dialect.delimiter,
            "header_line": self.dialect.header_line or None,
            "first_data_line": self.dialect.above + 1,
            "totals_line": self.dialect.totals_line or None,
        }

    def describe_column(self, column: int, type_name: str) -> dict[str, str]:
        """As JSON, what is not plain about how a column of that type is written."""
        rule = self.rules.of_column(column) if self.rules else Rule()
        found = {}
        if type_name in ("double", "integer"):
            found["unit"] = rule.unit.upper() if rule.unit.isalpha() else rule.unit
            found["decimal"] = "comma" if rule.decimal == "," and type_name == "double" else ""
        if rule.type == "date":
            found["dates"] = rule.order.removesuffix("yy")
        return {key: value for key, value in found.items() if value}
