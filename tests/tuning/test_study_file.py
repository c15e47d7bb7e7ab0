import re

import pytest

from mlsubmit import tune
from mlsubmit.errors import UsageError
from mlsubmit.tuning.samplers import Tuner
from mlsubmit.tuning.space import Choice, Range
from mlsubmit.tuning.study import NoValue, Target, load_study
from tests.support import cli

MINDINSIGHT = """\
command: sh run.sh
summary_base_dir: /data/summaries
tuner:
    name: gp
    args:
        method: ucb
target:
    group: system_defined
    name: loss
parameters:
    learning_rate:
        source: system_defined
        bounds: [0.00001, 1e-3]
        type: float
    epoch:
        bounds: [0.5, 4.5]
        type: int
    batch_size:
        source: user_defined
        choice: [128, 32]
        type: int
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_for_mindinsight_loads(tmp_path, encoding):
    (tmp_path / "s.yaml").write_text(MINDINSIGHT, encoding, newline="\r\n")
    study = load_study(tmp_path / "s.yaml")
    assert (study.tuner, study.target) == (Tuner("gp", "ucb"), Target("loss"))
    assert str(study.folder) == "/data/summaries"
    assert study.space.parameters == (
        Range("learning_rate", 1e-5, 1e-3),
        Range("epoch", 1, 5, whole=True),
        Choice("batch_size", (32, 128)),
    )


def test_choices_keep_what_was_typed(write_study):
    study = load_study(write_study("", "{c: {choice: [no, 010, '3', 4, 1e-5, TRUE, 1:30, 2g]}}"))
    values = study.space.parameters[0].values
    assert repr(values) == "('no', '010', '3', 4, 1e-05, True, '1:30', '2g')"


def test_defaults(write_study, tmp_path):
    study = load_study(write_study("", tuner=None, summary_base_dir=None, target="{name: elapsed}"))
    assert study.tuner == Tuner("gp", "ei")
    assert study.folder == tmp_path / "studies" / "study"
    assert study.target == Target("elapsed", maximize=False, timed=True)


@pytest.mark.parametrize(
    ("keys", "line", "expected"),
    [
        ({"parameters": None}, 1, "parameters is missing"),
        ({"parameters": None, "paramters": "{}"}, 5, "did you mean parameters?"),
        ({"parameters": "[x]"}, 5, "must be a mapping"),
        ({"parameters": "{x: {bound: [0, 1]}}"}, 5, "did you mean bounds?"),
        ({"parameters": "{x: {bounds: [0, 1]}}"}, 5, "has no type"),
        ({"parameters": "{x: {bounds: [0, 1], choice: [1]}}"}, 5, "either bounds or choice"),
        ({"parameters": "{x: {bounds: [1, 1], type: float}}"}, 5, "no number lies"),
        ({"parameters": "{x: {bounds: [0.2, 0.9], type: int}}"}, 5, "no integer lies"),
        ({"parameters": "{x: {bounds: [0,1, 0,5], type: float}}"}, 5, "has 4 bounds"),
        ({"parameters": "{x: {bounds: [0, .inf], type: float}}"}, 5, "not a number"),
        ({"parameters": "{x: {bounds: [0, 1e30], type: int}}"}, 5, "too wide"),
        ({"parameters": "{x: {bounds: [0, 1], type: float, scale: log}}"}, 5, "above 0"),
        ({"parameters": "{x: {choice: [a, a]}}"}, 5, "twice"),
        ({"parameters": "{x: {choice: [a, null]}}"}, 5, "holds a null"),
        ({"parameters": "{x: {choice: []}}"}, 5, "is empty"),
        ({"target": "{name: a, goal: maximise}"}, 4, "did you mean maximize?"),
        ({"target": "{name: a, group: system_defined}"}, 4, "not a system_defined"),
        ({"target": "{pattern: '('}"}, 4, "bad pattern"),
        ({"target": "{pattern: 'a'}"}, 4, "no group"),
        ({"tuner": "{name: tpe}"}, 3, "gp, random, grid"),
        ({"tuner": "{name: grid, args: {points: 0}}"}, 3, "whole number"),
        ({"summary_base_dir": "hdfs:///x"}, 2, "plain path"),
        ({"command": "python a.py > log"}, 1, "> needs a shell"),
        ({"command": "A=1 python a.py"}, 1, "A needs a shell"),
        ({"command": "python 'a.py"}, 1, "quotation"),
        ({"command": "./absent"}, 1, "cannot run ./absent"),
        ({"script": "a.dml"}, 6, "a study runs a script, a job or a command"),
        ({"timeout": "soon"}, 6, "not a duration"),
    ],
)
def test_a_mistake_stops_at_once_and_names_its_line(write_study, tmp_path, keys, line, expected):
    with pytest.raises(UsageError, match=rf"(?s)study\.yaml:{line}: .*{re.escape(expected)}"):
        tune(write_study("", **keys))
    assert not list(tmp_path.glob("out/trials/*.json"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "line"),
    [
        ({"command": "[echo, é]"}, 1),
        ({"summary_base_dir": "é"}, 2),
        ({"env": "{A: é}"}, 6),
        ({"command": None, "job": "é.yaml"}, 5),
    ],
)
def test_text_that_the_locale_cannot_pass_on_is_refused(write_study, keys, line):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = cli("tune", write_study("", **keys), env=ascii_only)
    assert done.returncode == 2, done.stderr
    assert re.search(rf"study\.yaml:{line}: .* ascii .*\n.*LC_ALL=C\.UTF-8", done.stderr)


@pytest.mark.parametrize("bad", [{"iter": -1}, {"parallel": 0}, {"seed": -1}, {"iter": "3"}])
def test_bad_keywords(write_study, bad):
    with pytest.raises(UsageError, match=next(iter(bad))):
        tune(write_study(""), **bad)


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("R^2=1\nR^2: 2\nother=3", 2),
        ("  R^2 , -1.5E-3 \r\n", -0.0015),
        ("R^2=1\nval_R^2=2\nR^2_train=3", 1),
        ("R^2=nan\n\x1b[32mR^2 = 4\x1b[0m", 4),
    ],
)
def test_the_last_line_gives_the_metric(output, value):
    assert Target("R^2").read(output.splitlines(keepends=True)) == value


@pytest.mark.parametrize("last", ["NaN", "-Infinity", "0,5", "null", ""])
def test_a_bad_last_value_is_not_replaced_by_an_earlier_one(last):
    with pytest.raises(NoValue, match=f"loss is '?{last}"):
        Target("loss").read(["loss=1", f"loss={last}"])


def test_a_pattern_takes_its_last_match():
    assert Target("a", pattern=r"acc (\S+)%").read(["acc 1%", "acc 2% acc 3% done", "bye"]) == 3
