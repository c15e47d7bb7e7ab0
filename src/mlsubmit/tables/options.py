"""The options that say how a job's tables are read and written. A dry run checks them too."""

import codecs
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options.spec import JobSpec

_ITEM = re.compile(r'\s*(?:(\w+\.)?"((?:[^"]|"")*)"\s*|([^,]*))(?:,|\Z)')
_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


class Item(NamedTuple):
    """One entry of a list of columns. In double quotes it is a name, whatever it looks like."""

    text: str
    quoted: bool = False


class Selection(NamedTuple):
    columns: tuple[Item, ...] = ()
    drop: tuple[Item, ...] = ()


class Key(NamedTuple):
    input: str
    column: Item


def items(text: str, option: str) -> tuple[Item, ...]:
    found, at = [], 0
    while (match := _ITEM.match(text, at)) and (match[2] or (match[3] or "").strip()):
        name = match[2] and (match[1] or "") + match[2].replace('""', '"')
        found.append(Item(name, True) if name else Item(match[3].strip()))
        at = match.end()
        if at == len(text) and not match[0].endswith(","):
            return tuple(found)
    hint = "give names, numbers or ranges, such as age,income or 2-5,8 or 2-"
    raise UsageError(f"{option}={text!r} is not valid", hint)


class Choices(NamedTuple):
    """`--csv`, `--columns`, `--drop`, `--sheet` and `--keep`, as they were given."""

    csv: Mapping[str, str] = {}
    columns: Mapping[str, str] = {}
    drop: Mapping[str, str] = {}
    sheet: Mapping[str, str] = {}
    keep: Mapping[str, str] = {}

    @classmethod
    def of(cls, spec: JobSpec) -> "Choices":
        return cls(*(getattr(spec, name) for name in cls._fields))

    def shared_csv(self) -> dict[str, str]:
        return {key: value for key, value in self.csv.items() if "." not in key}

    def own_csv(self, name: str) -> dict[str, str]:
        prefix = f"{name}."
        return {k.removeprefix(prefix): v for k, v in self.csv.items() if k.startswith(prefix)}

    def selection(self, name: str) -> Selection:
        columns = self.columns.get(name, self.csv.get(f"{name}.columns"))
        if name in self.columns and f"{name}.columns" in self.csv:
            message = f"--columns {name} and --csv {name}.columns are the same setting"
            raise UsageError(message, "give one of them")
        return Selection(
            () if columns is None else items(columns, f"--columns {name}"),
            items(self.drop[name], f"--drop {name}") if name in self.drop else (),
        )

    def keys(self, output: str, inputs: Collection[str]) -> list[Key]:
        """Parses an output's `--keep`. In `X.id,day,y.label`, day is a column of X too."""
        found: list[Key] = []
        for item in items(self.keep[output], f"--keep {output}"):
            name, _, column = item.text.partition(".")
            if name in inputs and column:
                found.append(Key(name, item._replace(text=column)))
            elif found:
                found.append(Key(found[-1].input, item))
            else:
                example = f"give INPUT.COLUMN, such as {output}={next(iter(inputs), 'X')}.id"
                hint = (column and did_you_mean(name, inputs)) or example
                raise UsageError(f"--keep {output}: {item.text!r} names no input", hint)
        return found

    def naming(self, name: str, inputs: Collection[str]) -> list[str]:
        """The options that name this input."""
        own = {"columns": self.columns, "drop": self.drop, "sheet": self.sheet}
        found = [f"--{flag} {name}" for flag, given in own.items() if name in given]
        found += [f"--csv {name}.{key}" for key in self.own_csv(name)]
        carried = (out for out in self.keep if any(k.input == name for k in self.keys(out, inputs)))
        return found + [f"--keep {output}" for output in carried]

    def check(self, inputs: Mapping[str, object], outputs: Collection[str]) -> None:
        """Raises UsageError for a choice that is wrong whatever the files hold."""
        for key, value in self.csv.items():
            name, _, setting = key.rpartition(".")
            _require(f"--csv {key}", [name] if name else [], "input", inputs)
            check_setting(setting, value)
        for flag, given in (("columns", self.columns), ("drop", self.drop), ("sheet", self.sheet)):
            _require(f"--{flag}", given, "input", inputs)
        _require("--keep", self.keep, "output", outputs)
        for name in inputs:
            self.selection(name)
        for name in self.keep:
            self.keys(name, inputs)


def _require(option: str, names: Collection[str], role: str, known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            flag = "--in" if role == "input" else "--out"
            hint = did_you_mean(name, known) or f"bind it with {flag} {name}=PATH"
            raise UsageError(f"{option}: there is no {role} {name}", hint)


class Settings(NamedTuple):
    """The settings of `--csv`. None stands for "find out from the file"."""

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
    # For a column that the file itself does not settle.
    default_decimal: str | None = None
    default_dates: str | None = None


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
_PARSERS |= {f"default_{key}": _PARSERS[key] for key in ("decimal", "dates")}
SETTINGS = tuple(_PARSERS)


def check_setting(key: str, value: str) -> Any:
    """The parsed value of one setting. Raises UsageError for an unknown key or a bad value."""
    if key not in _PARSERS:
        hint = did_you_mean(key, SETTINGS) or f"the settings are {', '.join(SETTINGS)}"
        raise UsageError(f"--csv has no setting {key!r}", hint)
    parser, expected = _PARSERS[key]
    try:
        return parser(value)
    except (ValueError, LookupError):
        raise UsageError(f"--csv {key}={value!r} is not valid", f"give {expected}") from None


def parse_settings(given: Mapping[str, str]) -> Settings:
    """Parses those of `--csv`, but for `columns`, another spelling of `--columns`."""
    return Settings(
        **{key: check_setting(key, value) for key, value in given.items() if key != "columns"}
    )
