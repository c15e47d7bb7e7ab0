"""Turns YAML mappings into layers: a job file, or one profile of a configuration file."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from mlsubmit.errors import UsageError
from mlsubmit.options import yamlfile
from mlsubmit.options.layers import Layer
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.values import Bare

_FILE_KEYS = ("version", "profile")
STUDY_KEYS = ("summary_base_dir", "tuner", "target", "parameters", "fit")
SYNONYMS = {"in": "inputs", "out": "outputs"}


def read_job(path: Path, *, nested: bool = False) -> tuple[list[Layer], str | None]:
    """The file's options, lowest layer first, and the profile that it asks for."""
    table = yamlfile.load(path)
    table.check_version()
    profile = _name(table, "profile")
    if nested or "parameters" not in table:
        return [table_layer(table, path.parent, besides=_FILE_KEYS)], profile
    # A study file is a job file too, which is how its best trial is run again.
    below = _name(table, "job")
    table.check_locale("job", below or "")
    layers, inherited = read_job(path.parent / below, nested=True) if below else ([], None)
    own = table_layer(table, path.parent, besides=(*_FILE_KEYS, *STUDY_KEYS, "job"))
    return [*layers, own], profile or inherited


def read_profiles(path: Path) -> dict[str, Layer]:
    table = yamlfile.load(path)
    table.check_version()
    hint = "options go under `profiles:` and a name; `default` applies unless one is named"
    table.check_keys(("version", "profiles"), hint)
    profiles = table.mapping("profiles", "{default: {retries: 1}}", optional=True)
    tables = {str(name): profiles.mapping(name, "{retries: 1}", optional=True) for name in profiles}
    return {name: table_layer(options, path.parent) for name, options in tables.items()}


def table_layer(table: yamlfile.Table, base: Path, besides: Collection[str] = ()) -> Layer:
    """The options in `table`. Any key that is neither an option nor in `besides` is an error."""
    keys: dict[str, str] = {}
    for key in table:
        if key in besides:
            continue
        name = SYNONYMS.get(key, key.replace("-", "_"))
        if name not in OPTIONS:
            raise table.unknown(key, [*OPTIONS, *besides], "see docs/reference/cli.md")
        if name in keys:
            raise table.error(key, f"duplicate key {name}", "remove one")
        keys[name] = key

    def place(name: str, entry: str | None) -> str:
        value = table[keys[name]]
        if entry and isinstance(value, yamlfile.Table):
            return value.place(entry)
        return table.place(keys[name])

    given = {name: _plain(table[key]) for name, key in keys.items() if table[key] is not None}
    sources = given.get("inputs")
    # Python may pass the data itself; a file may not.
    for name, source in sources.items() if isinstance(sources, dict) else ():
        if not isinstance(source, str):
            raise UsageError(f"{place('inputs', name)}: input {name} takes a path", "name a file")
    return Layer(given, base, place, expands=True)


def job_schema() -> dict[str, Any]:
    """The JSON Schema of job files, for editors."""
    options = {name: {"description": o.help, **o.kind.schema} for name, o in OPTIONS.items()}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "mlsubmit job file",
        "type": "object",
        "additionalProperties": False,
        "properties": {
            "version": {"description": "The file's format.", "const": yamlfile.FORMAT_VERSION},
            "profile": {"description": "The profile to take defaults from.", "type": "string"},
            **options,
            **{synonym: {"$ref": f"#/properties/{name}"} for synonym, name in SYNONYMS.items()},
        },
    }


def _name(table: yamlfile.Table, key: str) -> str | None:
    return None if table.get(key) is None else str(table.scalar(key, "NAME"))


def _plain(node: yamlfile.Node) -> object:
    if isinstance(node, yamlfile.Table):
        return {str(key): _plain(item) for key, item in node.items()}
    if isinstance(node, yamlfile.Items):
        return [_plain(item) for item in node]
    if node is None:
        return None
    return str(node) if node.quoted else Bare(node)
