"""What users' programs rest on. Names may be added here; none may go or change."""

import inspect
import json
from pathlib import Path

import mlsubmit
from mlsubmit import get_job, home, plan
from mlsubmit.cli.flags import CONTROLS, spellings
from mlsubmit.cli.group import VERBS, group
from mlsubmit.spec import OPTIONS
from tests.support import write

FORMATS = Path(__file__).parents[1] / "formats"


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


def test_a_record_of_format_1_opens_whole():
    text = (FORMATS / "record-1.json").read_text()
    record = json.loads(text)
    write(home.jobs_folder() / record["id"] / "record.json", text)
    job = get_job("train")
    assert (job.state, job.returncode, job.options["nvargs"]) == (
        "SUCCEEDED",
        0,
        {"k": 3, "label": "007"},
    )
    status = job.status()
    assert set(record) - set(status) == {"work", "cluster", "secret_sources"}
    assert all(status[key] == record[key] for key in record.keys() & status.keys())


def test_job_and_profile_files_of_version_1_open(workdir):
    write(home.config_file(), (FORMATS / "config-1.yaml").read_text())
    planned = plan(job=FORMATS / "job-1.yaml")
    assert planned.runtime_args[2:] == [
        "-exec",
        "singlenode",
        "-stats",
        "10",
        "-nvargs",
        "seed=3",
        "rows=50",
    ]
    assert {"-Xmx1536m", "-Dspark.locality.wait=0"} <= set(planned.argv)
