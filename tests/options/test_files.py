"""Job files, profiles and the order in which layers win."""

import codecs
import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from mlsubmit import UsageError, plan
from mlsubmit.cli.main import run_command
from mlsubmit.host import folders
from mlsubmit.options.jobfile import job_schema
from mlsubmit.options.layers import keyword_layer, resolve
from mlsubmit.planning.profiles import gather
from tests.support import ROOT, write

pytestmark = pytest.mark.usefixtures("workdir")


def spec_of(text, path="job.yaml"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())
    layers = gather(keyword_layer({}, Path.cwd()), path, None)
    return resolve(layers, {"job.id": "ID", "job.dir": "/DIR"}).spec


def test_each_layer_wins_over_those_below_and_config_says_which(workdir, monkeypatch, capfd):
    options = "spark.driver.extraJavaOptions"
    site = write(
        workdir / "site/spark-defaults.conf",
        f"spark.master local[1]\nspark.driver.memory 1g\n"
        f"spark.a=site\nspark.z site\n{options} -Dsite\n",
    )
    monkeypatch.setenv("SPARK_CONF_DIR", str(site.parent))
    monkeypatch.setenv("MLSUBMIT_PROFILE", "big")
    write(
        folders.config_file(),
        f"profiles:\n  big:\n    driver_memory: 2g\n    retries: 1\n"
        f"    conf:\n      {options}: -Duser\n",
    )
    write("mlsubmit.yaml", "profiles:\n  big: {retries: 2, warm: true, conf: {spark.a: project}}\n")
    write("job.yaml", f"script: demo\nconf:\n  spark.driver.memory: 3g\n  {options}: -Dfile\n")
    words = ["--job", "job.yaml", "--no-warm", "--conf", f"{options}=-Dflag", "--json"]

    assert run_command(["config", *words]) == 0
    shown = {
        name: tuple(each.values()) for name, each in json.loads(capfd.readouterr().out).items()
    }
    assert shown["master"] == ("local[1]", str(site))
    assert shown["driver_memory"] == ("3g", f"{workdir}/job.yaml:2")
    assert shown["retries"] == (2, f"{workdir}/mlsubmit.yaml:2")
    assert shown["conf.spark.a"][0] == "project"
    assert shown["conf.spark.z"] == ("site", str(site))
    assert shown["warm"] == (False, "--warm")
    assert shown["exec"] == ("hybrid", "default")

    assert run_command(["--dry-run", *words]) == 0
    argv = json.loads(capfd.readouterr().out)["argv"]
    joined = ["-Dsite", "-Duser", "-Dfile", "-Dflag"]
    assert [word for word in argv if word in joined] == joined
    assert {"-Xmx3g", "-Dspark.master=local[1]", "-Dspark.z=site"} <= set(argv)
    with pytest.raises(UsageError, match="did you mean big"):
        plan("demo", profile="bigg")


def test_yamls_traps_change_nothing():
    traps = {
        "a": "1e-5",
        "b": "no",
        "c": "010",
        "d": "1:30",
        "e": "2024-01-02",
        "f": "1.10",
        "g": "0o7",
    }
    pairs = "".join(f"  {key}: {value}\n" for key, value in traps.items())
    spec = spec_of(f'name: 2024-01-02\nconf:\n{pairs}nvargs:\n{pairs}  h: "3"\n  i: 3\n')
    assert (spec.name, spec.conf) == ("2024-01-02", traps)
    assert {key: value.to_json() for key, value in spec.nvargs.items()} == {
        **traps,
        **{"a": 1e-5, "f": 1.1, "h": "3", "i": 3},
    }


def test_paths_start_at_the_file_and_variables_are_filled_in(workdir, monkeypatch):
    monkeypatch.setenv("K", "7")
    script = write(workdir / "jobs/s.dml", "")
    spec = spec_of(
        "script: s.dml\nin: {X: data/x.csv}\nout:\n  B: ${job.dir}/b.csv\n"
        "nvargs:\n  k: ${env:K}\n  text: $${env:K} ${job.id}\n",
        "jobs/job.yaml",
    )
    assert (spec.script, spec.inputs) == (str(script), {"X": f"{workdir}/jobs/data/x.csv"})
    assert spec.outputs == {"B": "/DIR/b.csv"}
    assert spec.nvargs == {"k": ("int", "7"), "text": ("string", "${env:K} ID")}


@pytest.mark.parametrize(
    "encode", [lambda t: codecs.BOM_UTF8 + t.encode(), lambda t: t.encode("utf-16")]
)
def test_files_load_as_editors_save_them(encode):
    assert (
        spec_of(encode("name: café\r\nretries: 2\r\n"))[:] == spec_of("name: café\nretries: 2")[:]
    )


_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}, *a{i - 1}]\n" for i in range(1, 25)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\nretrys: 2", r"job.yaml:2: unknown key retrys\n.*did you mean retries"),
        ("name: a\nname: b", "job.yaml:2: duplicate key name"),
        ("driver-memory: 1g\ndriver_memory: 2g", "job.yaml:2: duplicate key driver_memory"),
        ("name: a\nretries: [1]", "job.yaml:2: retries: expected one value, not a list"),
        ("warm: maybe", "job.yaml:1: warm: expected true or false"),
        ("nvargs:\n  a: 1\n  b:\n", "job.yaml:3: nvargs: b: the value is missing"),
        ("conf:\n\tspark.a: 1", "job.yaml:2: YAML does not allow a tab"),
        ("name: ${env:NOT_SET_ANYWHERE}", "job.yaml:1: name: .*NOT_SET_ANYWHERE is not set"),
        ("name: ${job.idd}", "unknown variable"),
        ("name: !!python/object/apply:os.getpid []", "unknown tag"),
        ("name: a\nretries:\u00a02\nwarm: true", "job.yaml:2: a no-break space"),
        ("```yaml\nname: a\n```", "job.yaml:1: .*Markdown fence"),
        ("- a", "expected a mapping"),
        ("version: 2", "upgrade"),
        ("a: &a [*a]", "more than 30 levels"),
        pytest.param(_BOMB, "more than 100,000 values", id="bomb"),
        pytest.param("#" * 1_000_001, "larger than 1 MB", id="huge"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(text, message):
    with pytest.raises(UsageError, match=message):
        spec_of(text)


_KEYS = st.sampled_from(
    ["nvargs", "args", "conf", "files", "out", "in", "stats", "timeout", "profile", "k"]
)
_NODES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda nodes: st.lists(nodes, max_size=3) | st.dictionaries(_KEYS, nodes, max_size=3),
    max_leaves=6,
)


@given(
    st.dictionaries(_KEYS, _NODES, max_size=3).map(yaml.safe_dump)
    | st.text(":-[]{}&*!|>'\"a\n \t#?,%")
)
def test_no_job_file_gives_a_traceback(text):
    try:
        spec = spec_of(text)
    except UsageError as error:
        assert error.hint
    else:
        assert all(isinstance(value, str) for value in (*spec.conf.values(), *spec.inputs.values()))


def test_the_schema_takes_the_sample_and_refuses_mistakes():
    validator = jsonschema.Draft7Validator(job_schema())
    validator.validate(yaml.safe_load((ROOT / "conf/job.yaml").read_text()))
    for wrong in ({"retrys": 1}, {"retries": -1}, {"exec": "hadoop"}, {"warm": "perhaps"}):
        assert not validator.is_valid(wrong)


def test_no_gpu_switches_off_all_that_implies_one_below_it():
    write("job.yaml", "script: demo\ngpus: 2\ngpu_memory: 1g\n")
    assert "-gpu" in plan(job="job.yaml").runtime_args
    assert "-gpu" not in plan(job="job.yaml", gpu=False).runtime_args
