"""Finding out what a source is, and opening it as a table."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlsubmit.data import described, formats, settings, sidecar
from mlsubmit.data.choices import Choices, Selection, items
from mlsubmit.data.reading import Reading
from mlsubmit.data.unpacking import File
from mlsubmit.host.files import is_glob

if TYPE_CHECKING:
    from mlsubmit.data.table import Table


def open_table(source: Any, reading: Reading) -> "Table":
    if not isinstance(source, str):
        from mlsubmit.data import objects

        return objects.read(source, reading)
    path = Path(source)
    if sidecar.path_of(path).exists():
        return described.read(path, reading)
    if path.is_dir() or is_glob(source):
        from mlsubmit.data import parts

        if reading.format and "header" not in reading.read:  # as the runtime would read it
            reading = replace(reading, read={**reading.read, "header": "FALSE"})
        return parts.read(source, reading)
    return formats.read(open_file(path, reading))


def open_file(path: Path, reading: Reading) -> File:
    file = File(path, reading)
    # A workbook or a .npz is a zip archive itself.
    return (
        File(file.plain(), reading) if file.is_packed and file.head[:4] == b"PK\x03\x04" else file
    )


def is_for_runtime(source: Any, reading: Reading) -> bool:
    """Whether this is data in a form of the runtime's own, which needs only a link."""
    if not isinstance(source, str) or not os.path.lexists(source):
        return False
    path = Path(source)
    if sidecar.path_of(path).exists():
        return not described.is_users_text(path, reading)
    if reading.format in (None, "csv"):
        return False
    is_known = path.is_file() and formats.recognise(File(path, reading)).name
    return is_known in (False, "csv", "libsvm", reading.format.replace("json", "jsonl"))


def settings_for(table: "Table") -> set[str]:
    """The keys of `--csv` that this format takes."""
    if table.is_text:
        return set(settings.KEYS) - ({"delimiter", "encoding"} if table.format == "xlsx" else set())
    return {"columns", "encoding"} if table.format in ("jsonl", "mtx", "libsvm") else {"columns"}


def check_settings(table: "Table", choices: Choices, reading: Reading) -> Reading:
    """Refuses an option that this format cannot honour, and adds `--csv columns=` for all."""
    if reading.sheet and table.format != "xlsx":
        message = f"{reading.flag('sheet', reading.sheet)} does not apply: this is no workbook"
        raise reading.error(message, "remove the option")
    for key, value in choices.own_csv(reading.name).items():
        if key not in settings_for(table):
            message = (
                f"{reading.option(f'{key}={value}')} does not apply to the format {table.format}"
            )
            raise reading.error(message, "remove the setting")
    shared = choices.shared_csv().get("columns")
    if shared and not reading.selection.columns:
        if table.is_text or table.names:
            chosen = Selection(items(shared, "--csv columns"), reading.selection.drop)
            return replace(reading, selection=chosen)
        option = reading.flag("columns", "LIST")
        reading.warn(f"--csv columns={shared} is not applied to an array; {option} would be")
    return reading
