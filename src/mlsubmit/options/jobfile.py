"""Turns YAML mappings into layers: a job file, or one profile of a configuration file."""

from collections.abc import Collection
from pathlib import Path

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options import yamlfile
from mlsubmit.options.layers import Layer
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.values import Bare

FORMAT_VERSION = 1
_FILE_KEYS = ("version", "profile")
STUDY_KEYS = ("summary_base_dir", "tuner", "target", "parameters")
SYNONYMS = {"in": "inputs", "out": "outputs"}


def read_job(path: Path, *, nested: bool = False) -> tuple[list[Layer], str | None]:
    """The file's options, lowest layer first, and the profile that it asks for."""
    table = yamlfile.load(path)
    check_version(table)
    profile = _name(table, "profile")
    if nested or "parameters" not in table:
        return [table_layer(table, path.parent, besides=_FILE_KEYS)], profile
    # A study file is a job file too, which is how its best trial is run again.
    below = _name(table, "job")
    layers, inherited = read_job(path.parent / below, nested=True) if below else ([], None)
    own = table_layer(table, path.parent, besides=(*_FILE_KEYS, *STUDY_KEYS, "job"))
    return [*layers, own], profile or inherited


def read_profiles(path: Path) -> dict[str, Layer]:
    table = yamlfile.load(path)
    check_version(table)
    for key in table.keys() - {"version", "profiles"}:
        hint = did_you_mean(key, ("version", "profiles"))
        raise UsageError(
            f"{table.place(key)}: unknown key {key}",
            hint
            or "options go under `profiles:` and a name; `default` applies unless one is named",
        )
    profiles = _mapping(table, "profiles")
    return {str(name): table_layer(_mapping(profiles, name), path.parent) for name in profiles}


def table_layer(table: yamlfile.Table, base: Path, besides: Collection[str] = ()) -> Layer:
    """The options in `table`. Any key that is neither an option nor in `besides` is an error."""
    keys: dict[str, str] = {}
    for key in table:
        if key in besides:
            continue
        name = SYNONYMS.get(key, key.replace("-", "_"))
        if name not in OPTIONS:
            hint = did_you_mean(name, [*OPTIONS, *besides]) or "see docs/options.md"
            raise UsageError(f"{table.place(key)}: unknown key {key}", hint)
        if name in keys:
            raise UsageError(f"{table.place(key)}: duplicate key {name}", "remove one")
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


def check_version(table: yamlfile.Table) -> None:
    if table.get("version") not in (None, str(FORMAT_VERSION)):
        raise UsageError(
            f"{table.place('version')}: this mlsubmit reads version {FORMAT_VERSION} files only",
            "upgrade mlsubmit",
        )


def _name(table: yamlfile.Table, key: str) -> str | None:
    value = table.get(key)
    if not isinstance(value, str | None):
        raise UsageError(f"{table.place(key)}: {key} takes one name", f"write {key}: NAME")
    return value and str(value)


def _mapping(parent: yamlfile.Table, key: str) -> yamlfile.Table:
    value = parent.get(key)
    if value is None:
        return yamlfile.Table()
    if not isinstance(value, yamlfile.Table):
        raise UsageError(f"{parent.place(key)}: {key} takes a mapping", "indent its keys below it")
    return value


def _plain(node: yamlfile.Node) -> object:
    if isinstance(node, yamlfile.Table):
        return {str(key): _plain(item) for key, item in node.items()}
    if isinstance(node, yamlfile.Items):
        return [_plain(item) for item in node]
    if node is None:
        return None
    return str(node) if node.quoted else Bare(node)
