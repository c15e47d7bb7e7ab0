"""Columns in Spark SQL's words: their types, and the expressions that the executors read."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

_WHOLE = ("tinyint", "smallint", "int", "bigint")
_FRACTIONAL = ("float", "double", "void")
_OF_ARROW = {
    **dict(zip(("int8", "int16", "int32", "int64"), _WHOLE, strict=True)),
    **dict(zip(("uint8", "uint16", "uint32"), _WHOLE[1:], strict=True)),
    **dict.fromkeys(("string", "large_string", "string_view"), "string"),
    **dict.fromkeys(("binary", "large_binary", "binary_view"), "binary"),
    **dict.fromkeys(("date32[day]", "date64[ms]"), "date"),
    **{"uint64": "decimal(20,0)", "float": "float", "double": "double"},
    **{"bool": "boolean", "null": "void"},
}
_MOST_DECIMAL_DIGITS = 38
_TEXT_OR_COMMENT = r"""(?s)'(\\.|[^'\\])*'|"(\\.|[^"\\])*"|`[^`]*`|--[^\n]*|/\*.*?\*/"""
_NANOSECONDS = (
    "timestamp_micros(if({0} % 1000 = 0 OR {0} IS NULL, {0} div 1000, "
    "raise_error('a timestamp has nanoseconds, which Spark cannot hold')))"
)


class Column(NamedTuple):
    type: str
    # How a file holds it, where that is not as its type, and what turns {0} into that type.
    stored: str | None = None
    conversion: str = "{0}"
    # Of a timestamp: the zone in which its text gives the time, as that of a local file would.
    zone: str | None = None

    @property
    def word(self) -> str:
        """The column's type, as `peek` and messages call it."""
        if self.type in (*_WHOLE, "decimal(20,0)"):
            return "integer"
        if self.type in _FRACTIONAL:
            return "double"
        if re.match("string|char|varchar", self.type):
            return "text"
        return re.sub(r"^(decimal|timestamp).*", r"\1", self.type)

    def fits(self, role: str) -> bool:
        """Whether the column can be read for a `role`: matrix, frame or key."""
        numbers = ("integer", "double", "decimal", "boolean")
        texts = ("text", "date", "timestamp", "binary")
        return role == "key" or self.word in numbers or (role == "frame" and self.word in texts)

    def expression(self, place: int, role: str) -> str:
        """The Spark SQL that converts the column which Scan.java calls c`place`."""
        value = "NULL" if self.type == "void" else self.conversion.format(f"c{place}")
        if role == "key":
            return "CAST(NULL AS string)" if self.type == "void" else value
        if self.type.startswith(("decimal", "boolean")):
            return value
        if self.zone:
            return _in_zone(value, self.zone)
        wanted = {"integer": "bigint", "double": "double"}.get(self.word, "string")
        return f"CAST({value} AS {wanted})"


def _in_zone(value: str, zone: str) -> str:
    """A timestamp as text with its offset. A plain cast would use the session's zone."""
    local = f"unix_micros(from_utc_timestamp({value}, CAST(X'{zone.encode().hex()}' AS string)))"
    clock = f"TIMESTAMP_NTZ '1970-01-01 00:00:00' + INTERVAL '0.000001' SECOND * {local}"
    minutes = f"(({local} - unix_micros({value})) div 60000000)"
    offset = f"format_string('%+05d', {minutes} div 60 * 100 + {minutes} % 60)"
    return f"concat(CAST({clock} AS string), {repr('Z') if zone == 'UTC' else offset})"


def of_arrow(kind: Any, is_instant: bool = False) -> Column | None:
    """None for a type that Spark cannot read.

    With `is_instant`, Spark takes a timestamp for one though it has no zone.
    """
    from pyarrow import types

    if types.is_dictionary(kind):
        return of_arrow(kind.value_type, is_instant)
    if types.is_timestamp(kind):
        column = Column("timestamp" if kind.tz or is_instant else "timestamp_ntz", zone=kind.tz)
        if kind.unit == "ns" and not is_instant:  # Spark reads nanoseconds only as a long
            return column._replace(
                stored="bigint", conversion=f"CAST({_NANOSECONDS} AS {column.type})"
            )
        return column
    if types.is_decimal(kind) and kind.precision <= _MOST_DECIMAL_DIGITS:
        return Column(f"decimal({kind.precision},{kind.scale})")
    if types.is_nested(kind):
        return _nested(kind)
    name = "binary" if types.is_fixed_size_binary(kind) else _OF_ARROW.get(str(kind))
    return Column(name) if name else None


def _nested(kind: Any) -> Column | None:
    from pyarrow import types

    is_map = types.is_map(kind)
    inner = (
        [kind.key_field, kind.item_field] if is_map else [*map(kind.field, range(kind.num_fields))]
    )
    found = [of_arrow(f.type, getattr(f.type, "unit", "") == "ns") for f in inner]
    names = [each.type for each in found if each and each.type != "void"]
    if len(names) < len(inner):
        return None
    if types.is_struct(kind):
        names = [f"{quoted(field.name)}:{name}" for field, name in zip(inner, names, strict=True)]
    outer = "map" if is_map else "struct" if types.is_struct(kind) else "array"
    return Column(f"{outer}<{','.join(names)}>")


def common_type(columns: Collection[Column]) -> str | None:
    """The type for a key whose type differs between a table's parts, or None."""
    found = {column.type for column in columns}
    if len(found) == 1:
        return None
    if len(known := found - {"void"}) == 1:
        return known.pop()
    if known <= set(_WHOLE):
        return "bigint"
    return "double" if known <= {*_WHOLE[:-1], *_FRACTIONAL} else "string"


def is_ordered(query: str) -> bool:
    """Whether the query itself has an ORDER BY, and not only a window or a subquery."""
    bare = re.sub(_TEXT_OR_COMMENT, " ", query)
    while re.search(r"\([^()]*\)", bare):
        bare = re.sub(r"\([^()]*\)", " ", bare)
    return bool(re.search(r"(?i)\border\s+by\b", bare))


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
