"""What the two kinds of remote table have in common, and the one that is a query."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mlsubmit.data.reading import Reading
from mlsubmit.data.remote import sparksql
from mlsubmit.data.remote.shadows import Ask
from mlsubmit.data.remote.sparksql import Column
from mlsubmit.data.table import Batch, Pick, Table
from mlsubmit.options.values import table_name


class Field(NamedTuple):
    """A column as it is read for one use."""

    column: int
    role: str  # matrix, frame or key


class RemoteTable(Table):
    @abstractmethod
    def check(self, pick: Pick) -> None:
        """Refuses what the head or the schema shows to be wrong, and notes what else it shows."""

    @abstractmethod
    def scan(self, fields: Sequence[Field]) -> dict[str, Any]:
        """How Scan.java reads these fields, which are sorted."""


def check_types(pick: Pick, types: Mapping[int, Column]) -> None:
    """`types` has the picked columns, by their place among those."""
    wrong = [index for index, column in types.items() if not column.fits(pick.reading.kind)]
    if wrong:
        raise pick.no_numbers(wrong[0], types[wrong[0]].word, wrong[1:])


class Query(RemoteTable):
    """table:NAME or sql:QUERY."""

    def __init__(self, source: str, reading: Reading, ask: Ask) -> None:
        super().__init__(reading)
        self.format, _, self._query = source.partition(":")
        if self.format == "table":
            self._query = "SELECT * FROM " + ".".join(map(sparksql.quoted, table_name(source)))
        described = ask({"ask": "describe", "query": self._query})
        self.names, self.width = [name for name, _ in described], len(described)
        self._columns = [Column(kind, is_utc=kind == "timestamp") for _, kind in described]

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        raise NotImplementedError("only the executors read a query's rows")

    def stated_types(self) -> list[str]:
        return [column.word for column in self._columns]

    def check(self, pick: Pick) -> None:
        check_types(pick, {index: self._columns[c] for index, c in enumerate(pick.columns)})

    def scan(self, fields: Sequence[Field]) -> dict[str, Any]:
        expressions = [self._columns[column].expression(column, role) for column, role in fields]
        layouts = [{"expressions": expressions}]
        source = {"format": self.format, "query": self._query, "parts": [], "layouts": layouts}
        return source | {"is_unordered": not sparksql.is_ordered(self._query)}
