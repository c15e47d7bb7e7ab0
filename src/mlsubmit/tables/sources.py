"""Finding out what a source is, and opening it as a table."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlsubmit.host.files import is_glob
from mlsubmit.tables import sidecar, sidecar_input
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.formats import registry
from mlsubmit.tables.input_file import File
from mlsubmit.tables.options import SETTINGS, Choices, Selection, items

if TYPE_CHECKING:
    from mlsubmit.tables.table import Table


def open_table(source: Any, context: ReadContext) -> "Table":
    if not isinstance(source, str):
        from mlsubmit.tables.formats import objects

        return objects.read(source, context)
    path = Path(source)
    if sidecar.path_of(path).exists():
        return sidecar_input.read(path, context)
    if path.is_dir() or is_glob(source):
        from mlsubmit.tables import parts

        if context.format and "header" not in context.read:  # as the runtime would read it
            context = replace(context, read={**context.read, "header": "FALSE"})
        return parts.read(source, context)
    return registry.read(open_file(path, context))


def open_file(path: Path, context: ReadContext) -> File:
    file = File(path, context)
    # A workbook or a .npz is a zip archive itself.
    return (
        File(file.plain(), context) if file.is_packed and file.head[:4] == b"PK\x03\x04" else file
    )


def is_for_runtime(source: Any, context: ReadContext) -> bool:
    """Whether this is data in a form of the runtime's own, which needs only a link."""
    if not isinstance(source, str) or not os.path.lexists(source):
        return False
    path = Path(source)
    if sidecar.path_of(path).exists():
        return not sidecar_input.is_users_text(path, context)
    if context.format in (None, "csv"):
        return False
    is_known = path.is_file() and registry.recognise(File(path, context)).name
    return is_known in (False, "csv", "libsvm", context.format.replace("json", "jsonl"))


def settings_for(table: "Table") -> set[str]:
    """The keys of `--csv` that this format takes."""
    if table.is_text:
        return set(SETTINGS) - ({"delimiter", "encoding"} if table.format == "xlsx" else set())
    return {"columns", "encoding"} if table.format in ("jsonl", "mtx", "libsvm") else {"columns"}


def check_settings(table: "Table", choices: Choices, context: ReadContext) -> ReadContext:
    """Refuses an option that this format cannot honour, and adds `--csv columns=` for all."""
    if context.sheet and table.format != "xlsx":
        message = f"{context.flag('sheet', context.sheet)} does not apply: this is no workbook"
        raise context.error(message, "remove the option")
    for key, value in choices.own_csv(context.name).items():
        if key not in settings_for(table):
            message = (
                f"{context.option(f'{key}={value}')} does not apply to the format {table.format}"
            )
            raise context.error(message, "remove the setting")
    shared = choices.shared_csv().get("columns")
    if shared and not context.selection.columns:
        if table.is_text or table.names:
            chosen = Selection(items(shared, "--csv columns"), context.selection.drop)
            return replace(context, selection=chosen)
        option = context.flag("columns", "LIST")
        context.warn(f"--csv columns={shared} is not applied to an array; {option} would be")
    return context
