"""Reads and validates every YAML file. Each error names the file, the line and a remedy.

YAML 1.1 would turn `no` into False, `010` into 8 and `1:30` into 90. Here a scalar stays the text
that was typed, and the reader of a key decides what it means, as it would for a command-line flag.
"""

import math
import os
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import yaml

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options import limits

FORMAT_VERSION = 1

_MERGE_TAG = "tag:yaml.org,2002:merge"
_NULL_TAG = "tag:yaml.org,2002:null"
_EXPANDED = "with its aliases expanded, the file"
_STANDARD_TAGS = {
    f"tag:yaml.org,2002:{name}"
    for name in ("str", "int", "float", "bool", "null", "timestamp", "value", "merge", "seq", "map")
}


class Text(str):
    """A scalar. `where` is `file:line`; `quoted` tells `"3"` from `3`."""

    where: str
    quoted: bool

    def number(self, example: str = "20, 0.5 or 1e-6") -> int | float:
        with suppress(ValueError):
            if math.isfinite(float(self)):
                return int(self) if self.lstrip("+-").isdigit() else float(self)
        raise UsageError(f"{self.where}: {self} is not a number", f"write it like {example}")


class Items(list["Node"]):
    where: str


class Table(dict[str, "Node"]):
    """A mapping whose keys are `Text`. Its readers raise `UsageError`, and show `example`."""

    where: str

    def place(self, key: str) -> str:
        return self._places.get(key, self.where)

    def error(self, key: str, problem: str, hint: str) -> UsageError:
        return UsageError(f"{self.place(key)}: {problem}", hint)

    def unknown(self, key: str, known: Collection[str], hint: str | None = None) -> UsageError:
        """`hint` is for a key that resembles none of the known ones."""
        hint = did_you_mean(key, known) or hint or f"the keys here are: {', '.join(known)}"
        return self.error(key, f"unknown key {key}", hint)

    def wrong(self, key: str, kind: str, example: str) -> UsageError:
        problem = (
            f"must be {kind}" if self.get(key) else "is empty" if key in self else "is missing"
        )
        return self.error(key, f"{key} {problem}", f"for example `{key}: {example}`")

    def check_keys(self, known: Collection[str], hint: str | None = None) -> None:
        for key in self:
            if key not in known:
                raise self.unknown(key, known, hint)

    def check_version(self) -> None:
        if self.get("version") is not None:
            given = self.scalar("version", str(FORMAT_VERSION))
            if given != str(FORMAT_VERSION):
                hint = f"write `version: {FORMAT_VERSION}`, or upgrade mlsubmit for a newer file"
                raise self.error("version", f"unknown version {given}", hint)

    def mapping(self, key: str, example: str, *, optional: bool = False) -> "Table":
        node = self.get(key)
        if node is None and optional:
            return _table_at(self.place(key))
        if not isinstance(node, Table) or not (node or optional):
            raise self.wrong(key, "a mapping", example)
        return node

    def scalars(self, key: str, example: str) -> list[Text]:
        node = self.get(key)
        if not isinstance(node, Items) or not node:
            raise self.wrong(key, "a list", example)
        texts = [item for item in node if isinstance(item, Text)]
        if len(texts) < len(node):
            hint = "list single values, and put text such as 'null' or '[1, 2]' in quotes"
            raise self.error(key, f"{key} holds a null, a list or a mapping", hint)
        return texts

    def scalar(self, key: str, example: str) -> Text:
        node = self.get(key)
        if isinstance(node, Table | Items):
            hint = "give one value, and put text that starts with { or [ in quotes"
            raise self.error(key, f"{key} must be text or a number", hint)
        if node is None:
            raise self.wrong(key, "text or a number", example)
        if "\0" in node:
            raise self.error(key, f"{key} holds a NUL character", "remove it")
        return node

    def text(self, key: str, example: str) -> Text:
        """A scalar that is not blank."""
        given = self.scalar(key, example)
        if not given.strip():
            raise self.wrong(key, "text", example)
        return given

    def word(self, key: str, allowed: Collection[str], default: str) -> str:
        given = self.text(key, default) if key in self else default
        if given.lower() not in allowed:
            hint = did_you_mean(given, allowed) or f"use one of: {', '.join(allowed)}"
            raise self.error(key, f"{key} cannot be {given}", hint)
        return given.lower()

    def check_locale(self, key: str, *texts: str) -> None:
        """For text that becomes a path, an argument or an environment variable."""
        try:
            os.fsencode("".join(texts))
        except UnicodeEncodeError as error:
            problem = f"{key} holds a character that the {error.encoding} encoding lacks"
            raise self.error(key, problem, "remove it, or set LC_ALL=C.UTF-8") from None

    def without(self, keys: Collection[str]) -> "Table":
        rest = _table_at(self.where)
        rest.update((key, node) for key, node in self.items() if key not in keys)
        return rest

    @cached_property
    def _places(self) -> dict[str, str]:
        return {key: key.where for key in self if isinstance(key, Text)}


Node: TypeAlias = Text | Items | Table | None


def load(path: Path) -> Table:
    """The mapping that a file holds; an empty file is an empty mapping. Raises `UsageError`."""
    root = _Builder(path).build(_compose(path, limits.YAML.read(path)), depth=0)
    if root is None:
        return _table_at(f"{path}:1")
    if not isinstance(root, Table):
        raise UsageError(f"{root.where}: expected a mapping", "write one `key: value` per line")
    return root


def _table_at(where: str) -> Table:
    table = Table()
    table.where = where
    return table


def _compose(path: Path, content: bytes) -> yaml.Node | None:
    try:
        root: yaml.Node | None = yaml.compose(content, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f"{path}:{mark.line + 1}" if mark else str(path)
        if "'\\t'" in (error.problem or ""):
            raise UsageError(f"{where}: YAML does not allow a tab here", "use spaces") from None
        if pasted := re.search(rb"(?m)^```|^ *\xc2\xa0|^[ \w.-]*:\xc2\xa0", content):
            line = content.count(b"\n", 0, pasted.start()) + 1
            raise UsageError(
                f"{path}:{line}: a no-break space or a Markdown fence, as pasted text often has",
                "remove the fence, and use plain spaces",
            ) from None
        problem = ", ".join(filter(None, (error.context, error.problem)))
        # What the parser quotes may be a secret, unless it is one character or a kind of token.
        problem = re.sub(r""" (['"])(?!<[a-z ]+>\1|\\?.\1).*\1""", "", problem)
        hint = "check the indentation, and put values that hold : # * ! { [ or \\ in single quotes"
        raise UsageError(f"{where}: {problem}", hint) from None
    except yaml.YAMLError:
        raise UsageError(f"{path} is not UTF-8 or UTF-16 text", "save it as UTF-8") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply", "flatten it") from None
    return root


class _Builder:
    """Expands aliases under a budget, so that a small file cannot grow without bound."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.nodes = self.characters = 0

    def build(self, node: yaml.Node | None, depth: int) -> Node:
        if node is None:
            return None
        where = self._where(node)
        self.nodes += 1
        subject = f"{where}: {_EXPANDED}"
        limits.YAML_VALUES.check(self.nodes, subject)
        limits.YAML_DEPTH.check(depth, subject)
        if node.tag not in _STANDARD_TAGS:
            raise UsageError(f"{where}: unknown tag", "quote a value that starts with !")
        if isinstance(node, yaml.MappingNode):
            return self._table(node, depth)
        if isinstance(node, yaml.SequenceNode):
            items = Items(self.build(item, depth + 1) for item in node.value)
            items.where = where
            return items
        return None if node.tag == _NULL_TAG else self._text(node)

    def _where(self, node: yaml.Node) -> str:
        return f"{self.path}:{node.start_mark.line + 1}"

    def _text(self, node: yaml.Node) -> Text:
        where = self._where(node)
        self.characters += len(node.value)
        limits.YAML_TEXT.check(self.characters, f"{where}: {_EXPANDED}")
        text = Text(node.value)
        text.where, text.quoted = where, bool(getattr(node, "style", None))
        return text

    def _table(self, node: yaml.MappingNode, depth: int) -> Table:
        table = _table_at(self._where(node))
        merged: list[Table] = []
        for key_node, value_node in node.value:
            where = self._where(key_node)
            value = self.build(value_node, depth + 1)
            if key_node.tag == _MERGE_TAG:
                for base in value if isinstance(value, Items) else [value]:
                    if not isinstance(base, Table):
                        raise UsageError(f"{where}: << takes a mapping", "write `<<: *anchor`")
                    merged.append(base)
                continue
            if not isinstance(key_node, yaml.ScalarNode):
                raise UsageError(f"{where}: a key must be plain text", "quote it")
            key = self._text(key_node)
            if key in table:
                raise UsageError(
                    f"{where}: duplicate key {key}, first at {table.place(key)}", "remove one"
                )
            table[key] = value
        # The first mapping of a merge wins, but the keys of the last come first.
        inherited = {name: value for base in reversed(merged) for name, value in base.items()}
        for name, value in inherited.items():
            table.setdefault(name, value)
        return table
