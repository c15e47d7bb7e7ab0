"""A study file, read and checked."""

from dataclasses import dataclass
from pathlib import Path

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options import yamlfile
from mlsubmit.options.jobfile import STUDY_KEYS
from mlsubmit.options.yamlfile import Table
from mlsubmit.tuning.parameters import read_space
from mlsubmit.tuning.samplers import METHODS, TUNERS, Tuner
from mlsubmit.tuning.space import Space
from mlsubmit.tuning.target import Target, read_target


@dataclass(frozen=True)
class Study:
    """`work` holds the file's other keys, which say what a trial runs; a runner reads them."""

    path: Path
    folder: Path
    tuner: Tuner
    target: Target
    space: Space
    work: Table
    parameters: Table


def load_study(path: Path) -> Study:
    """Raises `UsageError` with the file and line of the first mistake."""
    table = yamlfile.load(path)
    table.check_version()
    work = table.without(STUDY_KEYS)
    absent = [key for key in (*STUDY_KEYS, "command") if key not in table]
    for key in work:
        if key != "command" and did_you_mean(key, absent):
            raise work.unknown(key, absent)
    parameters = table.mapping("parameters", "{k: {bounds: [2, 20], type: int}}")
    return Study(
        path=path.absolute(),
        folder=_folder(table, path),
        tuner=_tuner(table),
        target=read_target(table.mapping("target", "{name: rmse, goal: minimize}")),
        space=read_space(parameters),
        work=work,
        parameters=parameters,
    )


def _folder(table: Table, path: Path) -> Path:
    if "summary_base_dir" not in table:
        return path.absolute().parent / "studies" / path.stem
    given = table.text("summary_base_dir", "studies/ridge")
    if "://" in given or "${" in given:
        raise UsageError(
            f"{given.where}: summary_base_dir must be a plain path on this machine",
            "write it like studies/ridge; URIs and ${...} do not work here",
        )
    try:
        return path.absolute().parent / Path(given).expanduser()
    except RuntimeError:
        raise UsageError(f"{given.where}: no such user in {given}", "give the full path") from None


def _tuner(study: Table) -> Tuner:
    if "tuner" not in study:
        return Tuner()
    table = study.mapping("tuner", "{name: gp}")
    table.check_keys(("name", "args"))
    name = table.word("name", TUNERS, "gp")
    if not table.get("args"):
        return Tuner(name)
    args = table.mapping("args", "{method: ei}")
    # Both are accepted with any tuner, so that trying another one is a change of one word.
    args.check_keys(("method", "points"))
    points = args.text("points", "5").number() if "points" in args else None
    if points is not None and not (isinstance(points, int) and 1 <= points <= 10_000):
        raise args.wrong("points", "a whole number from 1 to 10000", "5")
    method = args.word("method", METHODS, "ei")
    return Tuner(name, method, points if name == "grid" else None)
