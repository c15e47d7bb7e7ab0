"""The `--csv KEY=VALUE` settings, which settle what a file leaves open."""

import codecs
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from mlsubmit.data.choices import items
from mlsubmit.errors import UsageError, did_you_mean

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


class Settings(NamedTuple):
    """None stands for "find out from the file"."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: int | None = None
    footer: int | None = None
    na: tuple[str, ...] = ()
    empty_rows: str | None = None
    dates: str | None = None
    trim: bool = False


def _one_of(choices: Mapping[str, object]) -> Callable[[str], object]:
    return lambda value: choices[value.lower()]


def _delimiter(value: str) -> str:
    value = _DELIMITER_NAMES.get(value.lower(), value)
    if len(value) != 1 or value in '"\r\n.+-' or value.isalnum():
        raise ValueError(value)
    return value


def _encoding(value: str) -> str:
    "".encode(value)  # refuses codecs, such as hex, that are not text encodings
    name = codecs.lookup(value).name
    return "utf-8-sig" if name == "utf-8" else name


def _count(value: str) -> int:
    if not 0 <= int(value) < 2**31:
        raise ValueError(value)
    return int(value)


def _words(value: str) -> tuple[str, ...]:
    words = tuple(word.strip() for word in value.split(","))
    if not all(words):
        raise ValueError(value)
    return words


def _columns(value: str) -> object:
    return items(value, "columns")


_YES_NO = {"yes": True, "true": True, "no": False, "false": False}
_MARKS = {".": ".", "point": ".", ",": ",", "comma": ","}
_PARSERS: dict[str, tuple[Callable[[str], object], str]] = {
    "header": (_one_of(_YES_NO), "yes or no"),
    "delimiter": (_delimiter, "comma, semicolon, tab, space or one punctuation character"),
    "decimal": (_one_of(_MARKS), "point or comma"),
    "encoding": (_encoding, "an encoding such as utf-8, utf-16 or cp1252"),
    "skip": (_count, "the number of lines above the table"),
    "footer": (_count, "the number of rows below the table"),
    "columns": (_columns, "names, numbers or ranges, such as age,income or 2-5,8 or 2-"),
    "na": (_words, "the words that mean a missing value, such as -999,unknown"),
    "empty_rows": (_one_of({"keep": "keep", "skip": "skip"}), "keep or skip"),
    "dates": (_one_of({each: each for each in ("dmy", "mdy", "text")}), "dmy, mdy or text"),
    "trim": (_one_of(_YES_NO), "yes or no"),
}
KEYS = tuple(_PARSERS)


def check(key: str, value: str) -> Any:
    """The parsed value of one setting. Raises UsageError for an unknown key or a bad value."""
    if key not in _PARSERS:
        hint = did_you_mean(key, KEYS) or f"the settings are {', '.join(KEYS)}"
        raise UsageError(f"--csv has no setting {key!r}", hint)
    parser, expected = _PARSERS[key]
    try:
        return parser(value)
    except (ValueError, LookupError):
        raise UsageError(f"--csv {key}={value!r} is not valid", f"give {expected}") from None


def parse(given: Mapping[str, str]) -> Settings:
    """Without `columns`, which is another spelling of `--columns`."""
    return Settings(**{key: check(key, value) for key, value in given.items() if key != "columns"})
