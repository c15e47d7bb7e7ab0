"""Values as people type them: script arguments, memory sizes, durations and times."""

import math
import numbers
import os
import re
import time
from pathlib import Path
from typing import Literal, NamedTuple

from mlsubmit.errors import UsageError

MIB = 1024**2
_SIZE_UNITS = {"k": 1024, "m": MIB, "": MIB, "g": 1024**3, "t": 1024**4}
_TIME_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DECIMAL = r"(?:[0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)"
# No leading zeros: 007 is a label, not a number.
AUTO = "auto"
PLAIN_NUMBER = r"[+-]?(?:(?:0|[1-9][0-9]*)(\.[0-9]*)?|(\.[0-9]+))([eE][+-]?[0-9]+)?"


class Bare(str):
    """Text from a command line or an unquoted YAML scalar, which may stand for a number."""


class Argument(NamedTuple):
    """The value of a script's $parameter, with the type that DML will see."""

    type: Literal["string", "int", "double", "boolean"]
    text: str

    def to_json(self) -> str | int | float | bool:
        if self.type == "boolean":
            return self.text == "TRUE"
        if self.type == "int":
            return int(self.text)
        is_finite_double = self.type == "double" and math.isfinite(float(self.text))
        return float(self.text) if is_finite_double else self.text


def parse_argument(value: object) -> Argument:
    """Types a value: in `Bare` text numbers and TRUE/FALSE count; any other str is text."""
    if isinstance(value, Bare):
        return _typed(str(value))
    if isinstance(value, str | os.PathLike):
        return Argument("string", str(os.fspath(value)))
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, bool):
        return Argument("boolean", "TRUE" if value else "FALSE")
    if isinstance(value, numbers.Integral):
        if not _fits_long(int(value)):
            raise UsageError(f"{value} does not fit DML's 64-bit integer", "pass a float or a str")
        return Argument("int", str(int(value)))
    if isinstance(value, numbers.Real):
        return Argument("double", java_spelling(repr(float(value))))
    raise UsageError(
        f"expected text, a number or a bool, not {type(value).__name__}",
        "pass arrays and frames as inputs",
    )


def java_spelling(doubles: str) -> str:
    """Python's text for one double or many, as Java reads it."""
    return doubles.replace("nan", "NaN").replace("inf", "Infinity")


def _typed(text: str) -> Argument:
    if text in ("TRUE", "FALSE"):
        return Argument("boolean", text)
    number = re.fullmatch(PLAIN_NUMBER, text)
    if number and any(number.groups()) and math.isfinite(float(text)):
        return Argument("double", text)
    # A longer run of digits is an identifier, which a double would round.
    if number and not any(number.groups()) and len(text) < 21 and _fits_long(int(text)):
        return Argument("int", text)
    return Argument("string", text)


def _fits_long(number: int) -> bool:
    return -(2**63) <= number < 2**63


def size_bytes(text: str) -> int:
    """Reads 4096 (MiB, as in Spark), 512mb, 1.5g or 2 GiB."""
    match = re.fullmatch(rf"({_DECIMAL}) ?(?:([kmgt])(?:i?b)?)?", text.strip().lower())
    size = math.ceil(float(match[1]) * _SIZE_UNITS[match[2] or ""]) if match else 0
    if size <= 0:
        raise UsageError(f"{text!r} is not a memory size", "write it like 512m, 1.5g or 4096 (MiB)")
    return size


def format_size(size: int) -> str:
    """The form that both Spark and -Xmx accept, rounded up to whole MiB."""
    mebibytes = -(-size // MIB)
    return f"{mebibytes // 1024}g" if mebibytes % 1024 == 0 else f"{mebibytes}m"


def shown_bytes(size: float) -> str:
    """A size for people, in the binary units in which a heap is given."""
    power = min(max(0, (int(size).bit_length() - 1) // 10), 5)
    amount, unit = size / 1024**power, ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB")[power]
    return f"{amount:.{int(power > 0 and amount < 10)}f} {unit}"


def seconds(text: str) -> float:
    """Reads 90 (seconds), 90s, 10m, 2h, 7d or 1h30m."""
    plain = text.strip().lower()
    if re.fullmatch(_DECIMAL, plain):
        return float(plain)
    part = rf"({_DECIMAL}) ?(ms|[smhd]) ?"
    if not re.fullmatch(f"(?:{part})+", plain):
        raise UsageError(f"{text!r} is not a duration", "write it like 90s, 10m, 2h or 1h30m")
    return sum(float(amount) * _TIME_UNITS[unit] for amount, unit in re.findall(part, plain))


def moment(at: float | None = None) -> str:
    """That time, or now, as UTC in ISO 8601, which also sorts as text."""
    seconds, micros = divmod(int((time.time() if at is None else at) * 1e6), 1_000_000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{micros:06d}Z"


def timestamp(moment: str) -> float:
    from datetime import datetime

    return datetime.fromisoformat(moment.replace("Z", "+00:00")).timestamp()


def column_word(name: str) -> str:
    """A column's name as an entry of a list of columns, where a number would be a position."""
    is_plain = re.fullmatch(r'[^\s",]([^",]*[^\s",])?', name) and not name.isdigit()
    return name if is_plain else '"' + name.replace('"', '""') + '"'


def is_local_master(master: object) -> bool:
    return str(master).startswith("local")


def is_uri(text: str) -> bool:
    """True for hdfs:///x, s3a://bucket/x and the like; a local name may still hold a colon."""
    return re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+:/", text) is not None


def in_catalog(text: str) -> bool:
    return text.startswith(("table:", "sql:"))


def delta_table(uri: str) -> str:
    """The Delta table in a folder, as Spark SQL names it."""
    return "table:delta.`" + uri.replace("`", "``") + "`"


def needs_metastore(place: object) -> bool:
    """Whether it is a table or a query, but for a Delta table in a folder."""
    is_named = isinstance(place, str) and in_catalog(place)
    return is_named and not re.fullmatch(r"table:delta\.`.*/.*`", str(place))


def is_remote(place: object) -> bool:
    """Whether an input or an output is one that only a JVM can reach."""
    return isinstance(place, str) and (is_uri(place) or in_catalog(place))


def table_name(place: str) -> list[str]:
    """The catalog and the database, if they are given, and the table of table:NAME."""
    part = r"(?:\w+|`(?:[^`]|``)+`)"
    if not re.fullmatch(rf"table:{part}(?:\.{part}){{0,5}}", place):
        hint = "write table:NAME or table:DATABASE.NAME; for a file of that name, put ./ before it"
        raise UsageError(f"{place} names no table", hint)
    found = re.findall(part, place.removeprefix("table:"))
    return [name[1:-1].replace("``", "`") if name[0] == "`" else name for name in found]


def local_path(location: str) -> Path | None:
    """What a path or a file: URI names on this machine; None for any other URI."""
    if location.startswith("file:/"):
        from urllib.parse import unquote

        return Path(unquote(re.sub(r"^file:(//[^/]*)?|[?#].*", "", location, flags=re.DOTALL)))
    return None if is_uri(location) else Path(location)
