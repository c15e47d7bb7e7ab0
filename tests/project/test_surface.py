"""What users' programs rest on. Names may be added here; none may go or change."""

import inspect
import json
import shutil

import pytest

import mlsubmit
from mlsubmit.advice.advise import Advice
from mlsubmit.advice.findings import Finding
from mlsubmit.cli.flags import CONTROLS, spellings
from mlsubmit.cli.group import VERBS, group
from mlsubmit.cli.main import run_command
from mlsubmit.host import folders
from mlsubmit.options.spec import OPTIONS
from tests.support import FORMATS, write

JSON_KEYS = json.loads((FORMATS / "json-keys.json").read_text())


def members(thing):
    if inspect.isclass(thing):
        inherited = {*dir(tuple), *dir(Exception), *dir(str), "name", "value"}
        own = [name for name in dir(thing) if not name.startswith("_")]
        names = own if thing is mlsubmit.Job else [name for name in own if name not in inherited]
        return {name: members(getattr(thing, name)) for name in names}
    if inspect.isfunction(thing):
        return [
            f"{each.name}={each.default!r}" if each.default is not each.empty else each.name
            for each in inspect.signature(thing).parameters.values()
        ]
    return None


def surface():
    commands = {verb: group.get_command(None, verb) for verb in VERBS}
    return {
        "python": {name: members(getattr(mlsubmit, name)) for name in mlsubmit.__all__},
        "returned": {thing.__name__: members(thing) for thing in (Advice, Finding)},
        "fields": {
            thing.__name__: [name for name in inspect.get_annotations(thing) if name[0] != "_"]
            for thing in (Advice, Finding, mlsubmit.StudyResult, mlsubmit.Trial)
        },
        "options": {o.name: spellings(o) for o in (*OPTIONS.values(), *CONTROLS.values())},
        "commands": {
            verb: [
                *(opt for each in command.params for opt in each.opts),
                *getattr(command, "commands", ()),
            ]
            for verb, command in commands.items()
        },
    }


def test_the_public_surface_is_the_released_one():
    assert surface() == json.loads((FORMATS / "surface.json").read_text())


def keys_of(value):
    """The keys of a JSON value, and of the objects in its lists."""
    if isinstance(value, list):
        return [keys_of(value[0])] if value else []
    if not isinstance(value, dict):
        return None
    return {key: keys_of(item) if isinstance(item, list) else None for key, item in value.items()}


@pytest.mark.slow
@pytest.mark.parametrize("line", JSON_KEYS)
def test_the_json_of_each_command_is_the_released_one(line, workdir, capfd):
    record = (FORMATS / "record-1.json").read_text()
    write(folders.jobs_folder() / json.loads(record)["id"] / "record.json", record)
    shutil.copytree(FORMATS / "study-1", "study")
    shutil.copy(FORMATS.parent / "advice/samples/spark-4.3-skew.jsonl", "event-log")
    assert run_command([*line.split(), "--json"]) == 0
    assert keys_of(json.loads(capfd.readouterr().out)) == JSON_KEYS[line]


def test_exit_codes_and_states_are_the_released_ones():
    errors = (
        mlsubmit.MlsubmitError,
        mlsubmit.UsageError,
        mlsubmit.SetupError,
        mlsubmit.StudyFailed,
    )
    assert [error.exit_code for error in errors] == [1, 2, 3, 1]
    assert " ".join(mlsubmit.State) == "QUEUED RUNNING SUCCEEDED FAILED KILLED TIMED_OUT LOST"
