"""Reads typed values from a study file's nodes, with errors that name the line."""

import math
import re
from collections.abc import Collection

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options.values import PLAIN_NUMBER
from mlsubmit.options.yamlfile import Items, Table, Text

NUMBER = re.compile(PLAIN_NUMBER)


def check_keys(table: Table, known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            hint = did_you_mean(key, known) or f"the keys here are: {', '.join(known) or 'none'}"
            raise UsageError(f"{table.place(key)}: unknown key {key}", hint)


def mapping(table: Table, key: str, example: str) -> Table:
    node = table.get(key)
    if not isinstance(node, Table) or not node:
        raise wrong(table, key, "a mapping", example)
    return node


def scalars(table: Table, key: str, example: str) -> list[Text]:
    node = table.get(key)
    if not isinstance(node, Items) or not node:
        raise wrong(table, key, "a list", example)
    texts = [item for item in node if isinstance(item, Text)]
    if len(texts) < len(node):
        raise UsageError(
            f"{table.place(key)}: {key} holds a null, a list or a mapping",
            "list single values, and put text such as 'null' or '[1, 2]' in quotes",
        )
    return texts


def text(table: Table, key: str, example: str) -> Text:
    node = table.get(key)
    if not isinstance(node, Text) or not node.strip():
        raise wrong(table, key, "text", example)
    if "\0" in node:
        raise UsageError(f"{node.where}: {key} holds a NUL character", "remove it")
    return node


def word(table: Table, key: str, allowed: Collection[str], default: str) -> str:
    if key not in table:
        return default
    given = text(table, key, default)
    if given.lower() not in allowed:
        hint = did_you_mean(given, allowed) or f"use one of: {', '.join(allowed)}"
        raise UsageError(f"{given.where}: {key} cannot be {given}", hint)
    return given.lower()


def number(given: Text) -> int | float:
    if not NUMBER.fullmatch(given) or not math.isfinite(float(given)):
        raise UsageError(f"{given.where}: {given} is not a number", "write it like 20, 0.5 or 1e-6")
    return int(given) if given.lstrip("+-").isdigit() else float(given)


def wrong(table: Table, key: str, kind: str, example: str) -> UsageError:
    problem = f"must be {kind}" if table.get(key) else "is empty" if key in table else "is missing"
    return UsageError(f"{table.place(key)}: {key} {problem}", f"for example `{key}: {example}`")
