"""Reads YAML without guessing types: every scalar stays the text that was typed, with its line.

YAML 1.1 would turn `no` into False, `010` into 8 and `1:30` into 90. Here the reader of a key
decides what its text means, exactly as it would for a command-line flag.
"""

import re
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import yaml

from mlsubmit.errors import UsageError
from mlsubmit.options import limits

_MERGE_TAG = "tag:yaml.org,2002:merge"
_NULL_TAG = "tag:yaml.org,2002:null"
_STANDARD_TAGS = {
    f"tag:yaml.org,2002:{name}"
    for name in ("str", "int", "float", "bool", "null", "timestamp", "value", "merge", "seq", "map")
}


class Text(str):
    """A scalar. `where` is `file:line`; `quoted` tells `"3"` from `3`."""

    where: str
    quoted: bool


class Items(list["Node"]):
    where: str


class Table(dict[str, "Node"]):
    """A mapping. Its keys are `Text`, and `place` gives the line of one."""

    where: str

    def place(self, key: str) -> str:
        return self._places.get(key, self.where)

    @cached_property
    def _places(self) -> dict[str, str]:
        return {key: key.where for key in self if isinstance(key, Text)}


Node: TypeAlias = Text | Items | Table | None


def load(path: Path) -> Table:
    """The mapping that a file holds; an empty file is an empty mapping. Raises `UsageError`."""
    root = _Builder(path).build(_compose(path, limits.YAML.read(path)), depth=0)
    if root is None:
        root = Table()
        root.where = f"{path}:1"
    if not isinstance(root, Table):
        raise UsageError(f"{root.where}: expected a mapping", "write one `key: value` per line")
    return root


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
        hint = "check the indentation, and put values that hold : # { [ or \\ in single quotes"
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
        self.nodes = 0

    def build(self, node: yaml.Node | None, depth: int) -> Node:
        if node is None:
            return None
        where = f"{self.path}:{node.start_mark.line + 1}"
        self.nodes += 1
        subject = f"{where}: with its aliases expanded, the file"
        limits.YAML_VALUES.check(self.nodes, subject)
        limits.YAML_DEPTH.check(depth, subject)
        if node.tag not in _STANDARD_TAGS:
            raise UsageError(f"{where}: unknown tag {node.tag}", "quote a value that starts with !")
        built: Node
        if isinstance(node, yaml.MappingNode):
            built = self._table(node, depth)
        elif isinstance(node, yaml.SequenceNode):
            built = Items(self.build(item, depth + 1) for item in node.value)
        elif node.tag == _NULL_TAG:
            return None
        else:
            built = Text(node.value)
            built.quoted = bool(getattr(node, "style", None))
        built.where = where
        return built

    def _table(self, node: yaml.MappingNode, depth: int) -> Table:
        table = Table()
        table.where = f"{self.path}:{node.start_mark.line + 1}"
        inherited: dict[str, Node] = {}
        for key_node, value_node in node.value:
            where = f"{self.path}:{key_node.start_mark.line + 1}"
            value = self.build(value_node, depth + 1)
            if key_node.tag == _MERGE_TAG:
                for base in value if isinstance(value, Items) else [value]:
                    if not isinstance(base, Table):
                        raise UsageError(f"{where}: << takes a mapping", "write `<<: *anchor`")
                    inherited = {**base, **inherited}
                continue
            if not isinstance(key_node, yaml.ScalarNode):
                raise UsageError(f"{where}: a key must be plain text", "quote it")
            key = Text(key_node.value)
            key.where, key.quoted = where, bool(key_node.style)
            if key in table:
                raise UsageError(
                    f"{where}: duplicate key {key}, first at {table.place(key)}", "remove one"
                )
            table[key] = value
        for name, value in inherited.items():
            table.setdefault(name, value)
        return table
