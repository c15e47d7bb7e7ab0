import json
import re
import shlex
import shutil
import signal

import pytest

import mlsubmit
from mlsubmit.tuning.scripts import ScriptRunner
from mlsubmit.tuning.study import load_study
from mlsubmit.tuning.trials import Trial
from tests.support import ROOT, cli, cli_json, eventually, jvms_under, start, write

GRID = {"command": None, "script": "train.dml", "tuner": "{name: grid}"}


@pytest.mark.jvm
def test_the_sample_study_and_its_rerun_line(tmp_path, workdir, tempdir):
    for name in ("study.yaml", "study.dml"):
        shutil.copy(ROOT / "conf" / name, tmp_path)
    jvms = set()
    result = mlsubmit.tune(
        tmp_path / "study.yaml",
        iter=15,
        seed=1,
        on_trial=lambda *_: jvms.update(jvms_under(tempdir)),
    )
    assert len(jvms) == 1
    assert not jvms_under(tempdir)
    assert 0.19 < result.best.value < 0.24  # the curve's noise is 0.2
    job = mlsubmit.get_job(result.best.job_id)
    assert (job.state, job.name) == ("SUCCEEDED", f"study-{result.best.number}")
    assert job.options["nvargs"] == {"rows": 60, **result.best.params}
    assert cli(*shlex.split(result.rerun)[1:]).stdout == f"rmse={result.best.value}\n"


@pytest.mark.jvm
def test_a_job_file_in_parallel_with_a_failure(write_study, tmp_path, workdir):
    script = 'if ($k == 2) stop("two is odd")\nif ($on) print("loss," + ($k + $base) + $text)\n'
    write(tmp_path / "jobs/train.dml", script)
    write(tmp_path / "jobs/train.yaml", "script: train.dml\nname: own\nnvargs: {k: 9, base: 10}\n")
    parameters = "{k: {bounds: [0, 4], type: int}, on: {choice: [true]}, text: {choice: ['5']}}"
    study = write_study("", parameters, command=None, job="jobs/train.yaml")
    result = cli_json("tune", study, "--parallel", "2")
    trials = sorted(result["trials"], key=lambda trial: trial["params"]["k"])
    assert [trial["value"] for trial in trials] == [105, 115, None, 135]
    assert "two is odd" in trials[2]["cause"]
    assert len(mlsubmit.list_jobs(name="own")) == 4
    assert cli(*shlex.split(result["rerun"])[1:]).stdout == "loss,105\n"


@pytest.mark.jvm
def test_a_script_inside_the_study(workdir):
    study = """
        dml: print("loss=" + ($k - 2) ^ 2)
        target: {name: loss}
        tuner: {name: grid}
        parameters: {k: {choice: [1, 2]}}
    """
    assert mlsubmit.tune(write("study.yaml", study), iter=2).best.params == {"k": 2}


@pytest.mark.jvm
def test_settings_against_elapsed_time(write_study, tmp_path, workdir):
    write(tmp_path / "train.dml", "print(1)\n")
    parameters = {
        "spark.driver.memory": {"choice": ["512m", "1g"]},
        "sysds.cp.parallel.ops": {"choice": [False]},
    }
    study = write_study("", json.dumps(parameters), target="{name: elapsed}", **GRID)
    result = mlsubmit.tune(study)
    small, large = jobs = [mlsubmit.get_job(trial.job_id) for trial in result.trials]
    assert small.stats["max_heap_bytes"] <= 2**29 < large.stats["max_heap_bytes"]
    assert large.options["set"] == {"sysds.cp.parallel.ops": "false"}
    assert [t.value for t in result.trials] == pytest.approx([j.elapsed for j in jobs], abs=1e-3)


@pytest.mark.jvm
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_signal_ends_the_jvm_and_keeps_finished_trials(
    write_study, tmp_path, tempdir, number, code
):
    write(tmp_path / "train.dml", 'i = $k\nwhile (i > 0) { i = i + 1 }\nprint("loss=" + i)\n')
    study = write_study("", "{k: {choice: [0, 1]}}", **GRID)
    with start("tune", study) as process:
        try:
            eventually(lambda: mlsubmit.list_jobs(name="study-2", state="RUNNING"))
        finally:
            process.send_signal(number)
        assert process.wait() == code
    eventually(lambda: not jvms_under(tempdir))
    assert [trial.value for trial in mlsubmit.tune(study, iter=0).trials] == [0]


@pytest.mark.parametrize(
    ("parameters", "keys", "expected"),
    [
        ("{k: {choice: [1]}, rge: {choice: [1]}}", {}, r"yaml:4: .*\$rge.*did you mean reg"),
        ("{reg: {choice: [1]}}", {}, r"needs \$k"),
        ("{k: {choice: [1]}, a-b: {choice: [1]}}", {}, "yaml:4: 'a-b'"),
        ("{k: {choice: [1]}, sysds.optlevl: {choice: [1]}}", {}, "did you mean sysds.optlevel"),
        ("{k: {choice: [1]}, spark.driver.memory: {choice: [1g, big]}}", {}, "yaml:4: 'big'"),
        ("{k: {choice: [1]}}", {"mastr": "yarn"}, "yaml:6: .*did you mean master"),
        ("{k: {choice: [1]}}", {"script": None}, "does not say what to run"),
        ("{k: {choice: [1]}}", {"script": "'-'"}, "stdin"),
    ],
)
def test_mistakes_are_found_before_any_job(write_study, tmp_path, parameters, keys, expected):
    write(tmp_path / "train.dml", "reg = ifdef($reg, 0)\nprint($k + reg)\n")
    with pytest.raises(mlsubmit.UsageError, match=re.compile(expected, re.DOTALL)):
        mlsubmit.tune(write_study("", parameters, **GRID | keys))
    assert not mlsubmit.list_jobs()
    assert not (tmp_path / "out").exists()


def test_the_rerun_line_sorts_settings_from_parameters(write_study, tmp_path):
    write(tmp_path / "train.dml", "print($k)\n")
    study = write_study("", "{k: {choice: [1]}}", **GRID)
    trial = Trial(1, {"k": "a b", "spark.x": True, "on": True, "sysds.optlevel": 2}, 0, 0)
    assert ScriptRunner(load_study(study), 1).rerun_command(trial) == (
        f"mlsubmit --job {study} -nvargs 'k=a b' on=TRUE --conf spark.x=true --set sysds.optlevel=2"
    )


def test_an_output_that_trials_would_share_and_an_edited_script_are_pointed_out(
    write_study, tmp_path
):
    write(tmp_path / "train.dml", "B = matrix($k, 1, 1)\nwrite(B, $B)\n")
    with pytest.warns(mlsubmit.MlsubmitWarning, match="overwrites the output B"):
        mlsubmit.tune(write_study("", "{k: {choice: [1]}}", out="{B: b.csv}", **GRID), iter=0)
    study = load_study(write_study("", "{k: {choice: [1]}}", out="{B: '${job.id}.csv'}", **GRID))
    before = ScriptRunner(study, 1).setup
    assert ScriptRunner(study, 1).setup == before
    write(tmp_path / "train.dml", "B = matrix($k, 2, 2)\nwrite(B, $B)\n")
    assert ScriptRunner(study, 1).setup != before


@pytest.mark.jvm
def test_the_best_trial_is_never_one_of_an_earlier_script(write_study, tmp_path, workdir):
    script = 'source("lib.dml") as lib\nb = lib::base()\nprint("loss=" + (b + $k + {}))'
    library = "base = function() return (Double b) {{ b = {} }}"

    def best(own, base, **keys):
        write(tmp_path / "train.dml", script.format(own))
        write(tmp_path / "lib.dml", library.format(base))
        return mlsubmit.tune(write_study("", "{k: {choice: [1]}}", **GRID, **keys), iter=1).best

    assert best(0, 0.0).value == 1
    for own, base in ((10, 0.0), (0, 20.0)):
        with pytest.warns(mlsubmit.MlsubmitWarning, match="set aside"):
            assert best(own, base).value == own + base + 1
    with pytest.warns(mlsubmit.MlsubmitWarning, match="set aside 2 of 3"):
        assert best(0, 0.0, driver_memory="1g").number == 1
