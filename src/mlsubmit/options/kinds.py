"""The kinds of value that an option can hold: how each is parsed, merged and described."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options import limits, values

Schema = dict[str, Any]
_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
PARAMETER_NAME = r"[a-zA-Z][a-zA-Z0-9_]*"
# table:sales.csv is a file.
_FILE_SUFFIX = r"(?i)\.(csv|tsv|txt|parquet|orc|arrow|feather|jsonl|xlsx|np[yz]|mtx|gz|zst|bz2|xz)$"


class Kind:
    """Plain text. `parse` takes a flag's text, a YAML node or a Python value alike."""

    words: Literal["none", "one", "optional", "many"] = "one"
    repeats = False
    schema: Schema = _SCALAR
    python_type = "str"

    def parse(self, value: object, base: Path) -> Any:
        text = _option_text(value)
        if not text:
            raise UsageError("the value is empty", "give a value, or leave the option out")
        return text

    def merge(self, lower: Any, upper: Any) -> Any:
        return upper


class AnyText(Kind):
    python_type = "Scalar"

    def parse(self, value: object, base: Path) -> str:
        return str(value).lower() if isinstance(value, bool) else _option_text(value)


class Switch(Kind):
    words = "none"
    schema: Schema = {"type": "boolean"}  # noqa: RUF012
    python_type = "bool"

    def parse(self, value: object, base: Path) -> bool:
        answer = _yes_or_no(value)
        if answer is None:
            raise UsageError(f"expected true or false, not {value!r}", "write true or false")
        return answer


class Count(Kind):
    python_type = "int"

    def __init__(self, least: int = 1, most: int = 999_999_999) -> None:
        self.least, self.most = least, most
        self.schema = {"type": ["integer", "string"], "minimum": least}

    def parse(self, value: object, base: Path) -> int:
        text = _text(value)
        if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) < self.least:
            raise UsageError(
                f"{text!r} is not allowed", f"give a whole number of at least {self.least}"
            )
        if int(text) > self.most:
            raise UsageError(f"{text!r} is not allowed", f"give at most {self.most:,}")
        return int(text)


class Memory(Kind):
    python_type = "str | int"

    def parse(self, value: object, base: Path) -> str:
        return values.format_size(values.size_bytes(_text(value)))


class DriverMemory(Memory):
    def parse(self, value: object, base: Path) -> str:
        is_auto = _text(value).strip().lower() == values.AUTO
        return values.AUTO if is_auto else super().parse(value, base)


class Duration(Kind):
    python_type = "str | float"

    def parse(self, value: object, base: Path) -> float:
        return values.seconds(f"{value:f}" if isinstance(value, float) else _text(value))


class Choice(Kind):
    def __init__(self, *choices: str, synonyms: Mapping[str, str] | None = None) -> None:
        self.choices = choices
        self.synonyms = synonyms or {}
        self.schema = {"enum": [*choices, *self.synonyms]}
        self.python_type = f"Literal[{', '.join(map(repr, self.schema['enum']))}]"

    def parse(self, value: object, base: Path) -> str:
        text = _text(value).lower()
        if text not in self.schema["enum"]:
            raise UsageError(
                f"{text!r} is not one of {', '.join(self.choices)}",
                did_you_mean(text, self.choices) or "choose one of those",
            )
        return self.synonyms.get(text, text)


class Location(Kind):
    """A path, made absolute against `base`. URIs and "-" stay as they are."""

    python_type = "StrPath"

    def parse(self, value: object, base: Path) -> str:
        text: str = super().parse(value, base)
        if text.startswith("file:/"):
            return _text(values.local_path(text))
        if text == "-" or values.is_uri(text):
            return text
        return str(base / os.path.expanduser(text))  # noqa: PTH111 (Path's raises on ~nobody)


class Script(Location):
    """A location, unless nothing is there: then it may be the name of a ready script."""

    def parse(self, value: object, base: Path) -> str:
        location, text = super().parse(value, base), _text(value)
        is_name = not text.startswith(("/", ".", "~", "file:/"))
        if is_name and (not os.path.exists(location) or os.path.isdir(location)):  # noqa: PTH110, PTH112
            return text
        return location


class Parameter(Kind):
    python_type = "Scalar"

    def parse(self, value: object, base: Path) -> values.Argument:
        argument = values.parse_argument(value)
        _check_encodable(argument.text)
        limits.ARGUMENT.check(len(argument.text.encode()), "the value")
        return argument


class Source(Location):
    """An input: a location, a table or a query, or in Python the data itself."""

    python_type = "object"

    def parse(self, value: object, base: Path) -> Any:
        if isinstance(value, str) and _means_catalog(value, base):
            return _option_text(value)
        is_place = isinstance(value, str | os.PathLike)
        return _table_or_files(super().parse(value, base)) if is_place else value


def _table_or_files(location: str) -> str:
    """A local folder with a Delta log is a table, which only Spark reads and writes."""
    is_delta = location.startswith("/") and os.path.isdir(f"{location}/_delta_log")  # noqa: PTH112
    return values.delta_table(f"file:{location}") if is_delta else location


def _means_catalog(text: str, base: Path) -> bool:
    """A path that exists wins."""
    return values.in_catalog(text) and not os.path.lexists(base / _text(text))


class Implied(Kind):
    """An option whose value may be left out, as in `-stats` beside `-stats 20`."""

    words = "optional"

    def __init__(self, kind: Kind, implied: object) -> None:
        self.kind = kind
        self.implied = implied
        self.schema = {"anyOf": [{"type": "boolean"}, kind.schema]}
        self.python_type = f"bool | {kind.python_type}"

    def parse(self, value: object, base: Path) -> Any:
        answer = None if str(value).isdigit() else _yes_or_no(value)
        if answer is None:
            return self.kind.parse(value, base)
        return self.implied if answer else None


class Many(Kind):
    """A list. An upper layer replaces it whole."""

    repeats = True

    def __init__(self, item: Kind, words: Literal["one", "many"] = "many") -> None:
        self.item = item
        self.words = words
        self.schema = {"anyOf": [{"type": "array", "items": item.schema}, item.schema]}
        self.python_type = f"Sequence[{item.python_type}] | {item.python_type}"

    def parse(self, value: object, base: Path) -> tuple[Any, ...]:
        return tuple(self.item.parse(item, base) for item in _items(value))


class CommaSeparated(Many):
    def parse(self, value: object, base: Path) -> tuple[Any, ...]:
        parts = [part for item in _items(value) for part in _text(item).split(",") if part]
        return super().parse(parts, base)


class Files(Many):
    """spark-submit's `a,b#alias` lists. A file that exists is taken whole, commas and all."""

    def __init__(self) -> None:
        super().__init__(Location())

    def parse(self, value: object, base: Path) -> tuple[str, ...]:
        files: list[str] = []
        for text in map(_text, _items(value)):
            candidates = (text, text.rpartition("#")[0] or text)
            whole = any(os.path.exists(self.item.parse(name, base)) for name in candidates)  # noqa: PTH110
            files.extend([text] if whole else filter(None, text.split(",")))
        return super().parse(files, base)


class Pairs(Kind):
    """A map, written as KEY=VALUE words or as a mapping. Layers merge by key."""

    words = "many"
    repeats = True

    def __init__(
        self,
        item: Kind,
        # A colon after such a word is a mistyped =, and the secret follows it.
        key: str = r"(?!.*(?i:secret|password|token|key|pwd):)[^\s=]+",
        key_hint: str = "write KEY=VALUE, with no spaces in the key",
        join: Callable[[str], bool] = lambda key: False,
    ) -> None:
        self.item = item
        self.key = key
        self.key_hint = key_hint
        self.join = join
        self.schema = {
            "anyOf": [
                {"type": "object", "additionalProperties": item.schema},
                {"type": "array", "items": {"type": "string"}},
            ]
        }
        self.python_type = f"Mapping[str, {item.python_type}]"

    def parse(self, value: object, base: Path) -> dict[str, Any]:
        pairs = value.items() if isinstance(value, Mapping) else map(self.split, _items(value))
        parsed: dict[str, Any] = {}
        for key, item in pairs:
            if not isinstance(key, str) or not re.fullmatch(self.key, key):
                shown = re.sub(r"(?s)(?<=[:\s]).+", "...", key) if isinstance(key, str) else key
                raise UsageError(f"{shown!r} is not a valid key", self.key_hint)
            try:
                self._put(parsed, str(key), self.parse_item(item, base))
            except UsageError as error:
                raise UsageError(f"{key}: {error.message}", error.hint) from None
        return parsed

    def parse_item(self, item: object, base: Path) -> Any:
        if item is None:
            raise UsageError("the value is missing", 'write "" for the empty string')
        return self.item.parse(item, base)

    def split(self, word: object) -> tuple[str, object]:
        key, equals, text = _text(word).partition("=")
        if not equals:
            # It may be a secret, or the second half of one.
            name = re.match(r"[\w.-]+(?=[:\s])", key)
            word = f"the word that begins with {name[0]}" if name else "a word"
            raise UsageError(f"{word} is not KEY=VALUE", "quote a value that holds spaces")
        return key, values.Bare(text) if isinstance(word, values.Bare) else text

    def merge(self, lower: Any, upper: Any) -> dict[str, Any]:
        merged = dict(lower)
        for key, item in upper.items():
            self._put(merged, key, item)
        return merged

    def _put(self, pairs: dict[str, Any], key: str, item: Any) -> None:
        pairs[key] = f"{pairs[key]} {item}" if key in pairs and self.join(key) else item


class Outputs(Pairs):
    """NAME=PATH, or a bare NAME for an output that is kept with the job."""

    def __init__(self, key_hint: str) -> None:
        super().__init__(Location(), PARAMETER_NAME, key_hint)
        self.python_type = "Mapping[str, StrPath | None] | Sequence[str]"

    def parse_item(self, item: object, base: Path) -> str | None:
        if (
            isinstance(item, str)
            and _means_catalog(item, base)
            and not re.search(_FILE_SUFFIX, item)
        ):
            return _option_text(item)
        return None if item is None else _table_or_files(self.item.parse(item, base))

    def split(self, word: object) -> tuple[str, object]:
        return super().split(word) if "=" in _text(word) else (_text(word), None)


class Columns(Kind):
    """Text as on the command line, or a list, in which a number is a position and text a name."""

    schema: Schema = {"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]}  # noqa: RUF012
    python_type = "str | int | Sequence[str | int]"

    def parse(self, value: object, base: Path) -> Any:
        if hasattr(value, "tolist"):  # a DataFrame's columns
            value = value.tolist()
        if isinstance(value, list | tuple | range):
            value = ",".join(map(self._word, _items(value)))
        return super().parse(value, base)

    def _word(self, item: object) -> str:
        is_name = isinstance(item, str) and not isinstance(item, values.Bare)
        return values.column_word(_text(item)) if is_name else _text(item)


class ColumnsByName(Pairs):
    """Within one layer, lists for the same name add up."""

    def __init__(self, key_hint: str, example: str) -> None:
        super().__init__(Columns(), PARAMETER_NAME, key_hint)
        self.example = example

    def split(self, word: object) -> tuple[str, object]:
        if "=" not in _text(word):
            raise UsageError(f"{_text(word)!r} has no NAME= before it", f"write {self.example}")
        return super().split(word)

    def merge(self, lower: Any, upper: Any) -> dict[str, Any]:
        return {**lower, **upper}

    def _put(self, pairs: dict[str, Any], key: str, item: Any) -> None:
        pairs[key] = f"{pairs[key]},{item}" if key in pairs else item


def _text(value: object) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, bool) or not (isinstance(value, str) or hasattr(value, "real")):
        found = {"dict": "a mapping", "list": "a list", "NoneType": "nothing"}
        what = found.get(type(value).__name__, f"a {type(value).__name__}")
        raise UsageError(f"expected one value, not {what}", "give text or a number")
    _check_encodable(str(value))
    return str(value)


def _option_text(value: object) -> str:
    text = _text(value)
    limits.OPTION_TEXT.check(len(text.encode()), "the value")
    return text


def _check_encodable(text: str) -> None:
    if not text.isascii() and re.search("[\ud800-\udfff]", text) or "\0" in text:  # noqa: RUF021
        raise UsageError(
            "the value is not valid UTF-8 text, which the JVM cannot be given unchanged",
            "convert it to UTF-8 and remove NUL characters",
        )


def _items(value: object) -> list[object]:
    if isinstance(value, Mapping):
        raise UsageError("expected a list, not a mapping", "write it as [a, b]")
    items = value if isinstance(value, list | tuple | range) else [value]
    limits.OPTION_ENTRIES.check(len(items), "the list")
    return list(items)


def _yes_or_no(value: object) -> bool | None:
    text = str(value).lower()
    return True if text in _YES else False if text in _NO else None
