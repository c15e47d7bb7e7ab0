import csv
import json
import shlex
import subprocess
import sys

import pytest

from mlsubmit import tune
from mlsubmit.errors import MlsubmitWarning, SetupError, UsageError
from mlsubmit.tuning.result import StudyFailed

ECHO = "print('loss=%r' % p['x'])"
DIGITS = "{x: {bounds: [0, 6], type: int}}"
GRID = "{name: grid}"


def points(result):
    return [trial.params["x"] for trial in result.trials]


@pytest.mark.slow
@pytest.mark.parametrize(("goal", "sign"), [("minimize", 1), ("maximize", -1)])
def test_both_goals(write_study, goal, sign):
    body = f"print('loss:', {sign} * (1 + (p['x'] - 0.3) ** 2))"
    study = write_study(body, tuner=None, target=f"{{name: loss, goal: {goal}}}")
    best = tune(study, iter=12, seed=1).best
    assert best.params["x"] == pytest.approx(0.3, abs=0.005)
    assert best.value == pytest.approx(sign, abs=1e-4)


@pytest.mark.slow
def test_a_resumed_study_goes_on_as_an_unbroken_one(write_study):
    body = "print('loss:', (p['x'] - 0.3) ** 2)"
    whole = tune(write_study(body, tuner=None, summary_base_dir="whole"), iter=8, seed=4)
    study = write_study(body, tuner=None)
    tune(study, iter=5, seed=4)
    assert points(tune(study, iter=3, seed=4)) == points(whole)


def test_values_arrive_as_they_are_and_the_rerun_line_repeats_them(write_study, tmp_path):
    awkward = "=a b'\"$(touch x)`é\\\n"
    body = "open(config['summary_dir'] + '/seen', 'w').write(json.dumps([p, sys.argv[1:], "
    body += "os.environ['MODE']])); print('loss=1')"
    study = write_study(
        body,
        json.dumps({"value": {"choice": [awkward]}}),
        command=json.dumps(f"{shlex.quote(sys.executable)} train.py $HOME '*' 'a | b'"),
        env="{MODE: x y}",
    )
    result = tune(study)
    subprocess.run(["sh", "-c", result.rerun], check=True, capture_output=True)
    for folder in ("trials/0001", "rerun"):
        seen = json.loads((tmp_path / "out" / folder / "seen").read_text())
        assert seen == [{"value": awkward}, ["$HOME", "*", "a | b"], "x y"]
    with result.csv.open(newline="", encoding="utf-8") as file:
        (row,) = csv.DictReader(file)
    assert (row["value"], row["params.value"]) == ("1.0", f"'{awkward}")


def test_secrets_stay_out_of_what_the_study_writes(write_study, tmp_path):
    body = "print('loss=1'); p['x'] and sys.exit('bad ' + os.environ['API_TOKEN'])"
    result = tune(write_study(body, DIGITS, tuner=GRID, env="{API_TOKEN: hunter22}"), iter=2)
    assert "redacted" in result.trials[1].cause
    assert "API_TOKEN" in result.rerun
    for path in (result.csv, result.report, tmp_path / "out/trials/0002.json"):
        assert "hunter22" not in path.read_text()


def test_a_finite_space_ends_early_and_no_point_runs_twice(write_study):
    study = write_study(ECHO, DIGITS)
    assert not tune(study, iter=2).exhausted
    result = tune(study, iter=50, parallel=3)
    assert result.exhausted
    assert sorted(points(result)) == list(range(6))
    assert tune(study).trials == result.trials


def test_parallel_trials_overlap(write_study):
    body = "open('here%d' % p['x'], 'w')\n"
    body += f"while not os.path.exists('here%d' % (1 - p['x'])): time.sleep(0.01)\n{ECHO}"
    result = tune(write_study(body, DIGITS, tuner=GRID, timeout="60"), iter=2, parallel=2)
    assert [trial.value for trial in result.trials] == [0, 1]


def test_a_changed_space_keeps_the_trials_that_fit(write_study):
    tune(write_study(ECHO, DIGITS, tuner=GRID), iter=3)
    with pytest.warns(MlsubmitWarning, match="set aside 1 of 3"):
        result = tune(write_study(ECHO, "{x: {choice: [1, 2, 9]}}"))
    assert (points(result), result.best.value) == ([1, 2, 9], 1)
    with pytest.warns(MlsubmitWarning, match="set aside 1 of 4"):
        assert points(tune(write_study(ECHO, DIGITS), iter=0)) == [0, 1, 2]


def test_a_changed_goal_keeps_trials_and_a_changed_metric_does_not(write_study):
    tune(write_study(ECHO, DIGITS, tuner=GRID), iter=2)
    assert tune(write_study(ECHO, DIGITS, target="{name: loss, goal: maximize}"), iter=0).best.value
    with pytest.warns(MlsubmitWarning, match="set aside 2 of 2"):
        assert not tune(write_study(ECHO, DIGITS, target="{name: other}"), iter=0).trials


def test_trials_of_another_program_are_set_aside_until_it_is_back(write_study):
    tune(write_study(ECHO, DIGITS, tuner=GRID), iter=2)
    for changed in ({"body": f"{ECHO}\n# changed"}, {"body": ECHO, "env": "{DATA: new}"}):
        with pytest.warns(MlsubmitWarning, match="set aside 2 of 2"):
            assert not tune(write_study(parameters=DIGITS, **changed), iter=0).trials
    assert len(tune(write_study(ECHO, DIGITS, timeout="1h"), iter=0).trials) == 2


def test_failures_are_recorded_and_only_a_run_of_them_stops_the_study(write_study):
    body = """
if p['x'] == 0: print('loss=0'); sys.exit('no data')
if p['x'] == 1: print('loss=nan')
if p['x'] in (2, 6): print('loss=2')
if p['x'] == 3: os.kill(os.getpid(), 9)
if p['x'] == 4: sys.stdout.buffer.write(b'\\xff' * 200000)
if p['x'] == 5: print('loss=inf')
"""
    study = write_study(body, "{x: {bounds: [0, 9], type: int}}", tuner=GRID)
    with pytest.raises(StudyFailed, match="stopped after 3") as failure:
        tune(study)
    assert [trial.cause for trial in failure.value.result.trials] == [
        "exit code 1: no data",
        "loss is nan",
        None,
        "killed by signal 9",
        "no line of stdout reads loss=VALUE",
        "loss is inf",
    ]
    assert points(tune(study, iter=1)) == list(range(7))


@pytest.mark.slow
def test_a_region_that_mostly_fails_does_not_stop_a_gp_study(write_study):
    body = f"assert p['x'] < 0.1\n{ECHO}"
    tune(write_study(body, tuner=GRID), iter=1)  # x=0 succeeds
    result = tune(write_study(body, tuner=None), iter=8, seed=0, max_failures=2)
    states = [trial.state for trial in result.trials]
    assert states.count("FAILED") >= 2
    assert len(states) == 9


def test_a_study_without_a_success_fails(write_study):
    with pytest.raises(StudyFailed, match="no trial has succeeded") as failure:
        tune(write_study(""), iter=1)
    assert failure.value.result.report.exists()


@pytest.mark.slow
def test_elapsed_time_as_the_target_and_a_timeout(write_study):
    parameters = "{x: {choice: [0, 1.5, 600]}}"
    keys = {"target": "{group: system_defined, name: elapsed}", "timeout": "4s", "tuner": GRID}
    quick, slow, stuck = tune(write_study("time.sleep(p['x'])", parameters, **keys)).trials
    assert quick.value < slow.value >= 1.5
    assert stuck.cause == "timed out after 4 s"


@pytest.mark.parametrize("damage", ["", "[]", '{"format": 1}', "\0\0\0"])
def test_a_damaged_trial_does_not_hide_the_others(write_study, tmp_path, damage):
    study = write_study(ECHO, DIGITS, tuner=GRID)
    tune(study, iter=2)
    (tmp_path / "out/trials/0001.json").write_text(damage)
    with pytest.warns(MlsubmitWarning, match="damaged"):
        assert points(tune(study, iter=0)) == [1]


def test_a_newer_format_is_refused(write_study, tmp_path):
    study = write_study(ECHO)
    tune(study, iter=0)
    (tmp_path / "out/trials/0001.json").write_text('{"format": 2}')
    with pytest.raises(SetupError, match="newer mlsubmit"):
        tune(study)


def test_a_second_tuner_is_kept_out(write_study):
    study = write_study(ECHO)
    with pytest.raises(UsageError, match="another process"):
        tune(study, iter=1, on_trial=lambda trial, best: tune(study))


def test_a_folder_that_cannot_be_made(write_study):
    with pytest.raises(SetupError, match="summary_base_dir"):
        tune(write_study(ECHO, summary_base_dir="train.py/out"))
