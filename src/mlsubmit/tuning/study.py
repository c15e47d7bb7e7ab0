"""A study file, read and checked: its tuner, its target and its parameters."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mlsubmit.dml.metrics import line_pattern, without_colours
from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options import limits, yamlfile
from mlsubmit.options.jobfile import STUDY_KEYS
from mlsubmit.options.values import PLAIN_NUMBER
from mlsubmit.options.yamlfile import Table, Text
from mlsubmit.tuning.samplers import METHODS, TUNERS, Tuner
from mlsubmit.tuning.space import Choice, Parameter, Range, Space, Value

_RANGE_EXAMPLE = "{bounds: [1e-6, 10], type: float, scale: log}"
_FIT_EXAMPLE = "{algorithm: logreg, data: train.csv, target: label, cv: 5}"
_LARGEST_INTEGER = 2**53
_LARGEST_FLOAT = 1e150


class NoValue(Exception):
    """The output holds no usable value; the message says why."""


@dataclass(frozen=True)
class Target:
    """With `timed`, the value is the trial's wall time and the output is not read."""

    name: str
    maximize: bool = False
    timed: bool = False
    pattern: str | None = None

    @property
    def identity(self) -> str:
        """Equal for targets whose values can be compared, whatever the goal."""
        if self.timed:
            return "time"
        return f"pattern:{self.pattern}" if self.pattern else f"metric:{self.name}"

    def loss(self, value: float) -> float:
        return -value if self.maximize else value

    def read(self, lines: Iterable[str]) -> float:
        """The value on the last line that gives one. Raises `NoValue`."""
        pattern = re.compile(self.pattern) if self.pattern else line_pattern(re.escape(self.name))
        found = None
        for line in lines:
            for match in pattern.finditer(without_colours(line).rstrip("\r\n")):
                groups = match.groups() if self.pattern else match.groups()[1:]
                found = next((part for part in groups if part is not None), match[0])
        if found is None:
            wanted = f"matches {self.pattern}" if self.pattern else f"reads {self.name}=VALUE"
            raise NoValue(f"no line of stdout {wanted}")
        try:
            value = float(found)
        except ValueError:
            raise NoValue(
                f"{self.name} is {found.strip()[:80]!r}, not a number; print the number alone, "
                "or pick it out with target.pattern"
            ) from None
        if not math.isfinite(value):
            raise NoValue(f"{self.name} is {found.strip()[:80]}")
        return value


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
    fit: Table | None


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
        target=_target(table.mapping("target", "{name: rmse, goal: minimize}")),
        space=_space(parameters),
        work=work,
        parameters=parameters,
        fit=table.mapping("fit", _FIT_EXAMPLE) if "fit" in table else None,
    )


def _folder(table: Table, path: Path) -> Path:
    if "summary_base_dir" not in table:
        return path.absolute().parent / "studies" / path.stem
    given = table.text("summary_base_dir", "studies/ridge")
    table.check_locale("summary_base_dir", given)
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


def _target(table: Table) -> Target:
    table.check_keys(("name", "goal", "group", "pattern"))
    pattern = _pattern(table) if "pattern" in table else None
    name = "value" if pattern and "name" not in table else str(table.text("name", "rmse"))
    maximize = table.word("goal", ("minimize", "maximize"), "minimize") == "maximize"
    usual = "system_defined" if name == "elapsed" and not pattern else "metric"
    system = table.word("group", ("metric", "system_defined"), usual) == "system_defined"
    # MindInsight's files put `loss` under system_defined; here it is read like any metric.
    if system and name not in ("elapsed", "loss"):
        raise table.error(
            "group",
            f"{name} is not a system_defined target",
            "use `group: metric` for a value that the job prints, or `name: elapsed` for its time",
        )
    timed = system and name == "elapsed"
    if timed and pattern:
        raise table.error(
            "pattern",
            "the elapsed time is measured, not read from the output",
            "remove the pattern, or use `group: metric`",
        )
    return Target(name, maximize, timed, pattern)


def _pattern(table: Table) -> str:
    example = r"'accuracy is (\S+)'"
    given = table.text("pattern", example)
    hint = f"write a regular expression with one group around the number, such as {example}"
    try:
        groups = re.compile(given).groups
    except re.error as error:
        raise UsageError(f"{given.where}: bad pattern: {error}", hint) from None
    if not groups:
        raise UsageError(f"{given.where}: the pattern has no group", hint)
    return str(given)


def _space(parameters: Table) -> Space:
    limits.STUDY_PARAMETERS.check(len(parameters), f"{parameters.where}: the study")
    return Space(
        tuple(
            _parameter(str(name), parameters.mapping(name, _RANGE_EXAMPLE)) for name in parameters
        )
    )


def _parameter(name: str, table: Table) -> Parameter:
    table.check_keys(("bounds", "choice", "type", "scale", "source"))
    table.word("source", ("user_defined", "system_defined"), "user_defined")
    whole = table.word("type", ("int", "float"), "float") == "int"
    log = table.word("scale", ("linear", "log"), "linear") == "log"
    if ("bounds" in table) == ("choice" in table):
        raise UsageError(
            f"{table.where}: {name} needs either bounds or choice",
            f"for example {_RANGE_EXAMPLE} or {{choice: [cg, ds]}}",
        )
    if "choice" in table:
        return _choice(name, table)
    if "type" not in table:
        raise UsageError(f"{table.where}: {name} has no type", "add `type: int` or `type: float`")
    return _range(name, table, whole, log)


def _range(name: str, table: Table, whole: bool, log: bool) -> Range:
    where = table.place("bounds")
    bounds = table.scalars("bounds", "[0, 1]")
    if len(bounds) != 2:
        raise UsageError(
            f"{where}: {name} has {len(bounds)} bounds, not 2",
            "write [lowest, limit], with no comma inside a number",
        )
    low, high = (bound.number() for bound in bounds)
    low, high = (math.ceil(low), math.ceil(high)) if whole else (float(low), float(high))
    if low >= high:
        raise UsageError(
            f"{where}: no {'integer' if whole else 'number'} lies within the bounds of {name}",
            "the lower bound comes first and the upper one is exclusive; "
            "for a single value use `choice: [VALUE]`",
        )
    if log and low <= 0:
        raise UsageError(
            f"{where}: the log scale of {name} needs a lower bound above 0",
            f"start at {1 if whole else 1e-6}, or remove `scale: log`",
        )
    too_wide = max(-low, high) > (_LARGEST_INTEGER if whole else _LARGEST_FLOAT)
    if too_wide or (log and low < 1 / _LARGEST_FLOAT):
        raise UsageError(f"{where}: the bounds of {name} are too wide to search", "narrow them")
    return Range(name, low, high, whole, log)


def _choice(name: str, table: Table) -> Choice:
    values: dict[Value, None] = {}
    for given in table.scalars("choice", "[cg, ds]"):
        value = _typed(given)
        if value in values:
            raise UsageError(f"{given.where}: {name} has the choice {given} twice", "remove one")
        values[value] = None
    has_text = any(isinstance(value, str) for value in values)
    return Choice(name, tuple(values if has_text else sorted(values)))


def _typed(given: Text) -> Value:
    if not given.quoted and re.fullmatch(PLAIN_NUMBER, given):
        return given.number()
    if not given.quoted and given.lower() in ("true", "false"):
        return given.lower() == "true"
    return str(given)
