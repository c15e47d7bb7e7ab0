"""Staging a single value."""

import re
from pathlib import Path
from typing import Any

from mlsubmit.options import limits
from mlsubmit.options.values import java_spelling
from mlsubmit.tables import sidecar, spelling
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.input_file import File


def stage(source: Any, context: ReadContext, path: Path) -> sidecar.Sidecar:
    if isinstance(source, str):
        source = _value_in(File(Path(source), context))
    value = source.item() if getattr(source, "size", None) == 1 else source
    names = {bool: "boolean", int: "int", float: "double", str: "string"}
    if type(value) not in names:
        raise context.error("the script reads a scalar", "give one number, or a file with one")
    text = java_spelling(repr(value)) if isinstance(value, float) else str(value)
    path.write_text(text + "\n", encoding="utf-8")
    return {"data_type": "scalar", "value_type": names[type(value)], "format": "text"}


def _value_in(file: File) -> object:
    with file.text() as stream:
        text = stream.read(limits.SCALAR.most + 1).removesuffix("\n").removesuffix("\r")
    limits.SCALAR.check(len(text), file.context.subject)
    if file.context.read.get("value_type") == "string":
        return text
    word = text.strip()
    if re.fullmatch("[+-]?[0-9]{1,18}", word):
        return int(word)
    return (
        float(word)
        if re.match(spelling.PLAIN_NUMBER, word)
        else {"TRUE": True, "FALSE": False}.get(word, text)
    )
