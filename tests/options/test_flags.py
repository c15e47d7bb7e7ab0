"""Command lines, through to the plan that they give."""

import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlsubmit import UsageError, plan
from mlsubmit.cli.flags import parse_flags
from mlsubmit.cli.main import run_command
from mlsubmit.options.layers import resolve
from tests.support import cli, write

SUBMIT = ("--launcher", "spark-submit")


@pytest.fixture(autouse=True)
def script(workdir):
    return write(workdir / "s.dml", "a = ifdef($a, 1)\nb = ifdef($b, 2)\nprint(a + b)")


@pytest.fixture
def dry_run(capfd):
    def planned(*words):
        code = run_command([*words, "--dry-run", "--json"])
        out, err = capfd.readouterr()
        assert code == 0, err
        return json.loads(out)

    return planned


def after(argv, flag):
    return [argv[index + 1] for index, word in enumerate(argv) if word == flag]


def test_a_systemml_command_line_works_unchanged(dry_run, script):
    write("c.xml", "<root/>")
    line = (
        "--master local[2] --deploy-mode client --driver-mem 2G --num-executors 3 "
        "--executor-memory 4096 --executor-cores 2 --conf spark.a=1 spark.b=x=y "
        "-nvargs a=1 b=-2 -config c.xml -explain -debug -stats -gpu force -f s.dml"
    )
    planned = dry_run(*line.split(), *SUBMIT)
    flags = (
        "--master",
        "--driver-memory",
        "--num-executors",
        "--executor-memory",
        "--executor-cores",
    )
    assert [after(planned["argv"], flag) for flag in flags] == [
        ["local[2]"],
        ["2g"],
        ["3"],
        ["4g"],
        ["2"],
    ]
    assert {"spark.a=1", "spark.b=x=y"} <= set(after(planned["argv"], "--conf"))
    assert "extra.jar" in after(planned["argv"], "--jars")[0]
    assert planned["runtime_args"] == [
        *("-f", str(script), "-exec", "hybrid", "-explain", "runtime", "-stats", "10"),
        *(
            "-gpu",
            "force",
            "-debug",
            "-config",
            str(script.with_name("c.xml")),
            "-nvargs",
            "a=1",
            "b=-2",
        ),
    ]


def test_double_dashes_repeats_and_pass_through(dry_run):
    planned = dry_run(
        *("run", "--script=s.dml", "--nvargs", "a=1", "-nvargs", "b=2", "--stats=5"),
        *("--exec", "hybrid_spark", "--spark-arg", "--verbose", "--runtime-arg", "-mem"),
        *("--packages", "g:a:1,g:b:2", "--env", "K=a b", "--name", "my job"),
    )
    assert planned["runtime_args"][2:] == [
        "-exec",
        "hybrid",
        "-stats",
        "5",
        "-mem",
        "-nvargs",
        "a=1",
        "b=2",
    ]
    assert "--verbose" in planned["argv"]
    assert after(planned["argv"], "--packages") == ["g:a:1,g:b:2"]
    assert after(planned["argv"], "--name") == ["my job"]
    assert planned["env"]["K"] == "a b"


def test_the_dry_run_is_quoted_for_a_shell():
    planned = plan("s.dml", conf={"spark.note": "it's $HOME `id`"}, env={"K": "a b"})
    words = shlex.split(str(planned).partition("\n#")[0])
    assert words == [*(f"{key}={value}" for key, value in planned.env.items()), *planned.argv]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "no script was given"),
        ("-f absent.dml", "no script absent.dml"),
        ("-f linrag", "did you mean linreg?"),
        ("-f s.dml --mastr x", "did you mean --master?"),
        ("-f s.dml --master nowhere", "not a master URL"),
        ("-f s.dml --deploy-mode cluster", "no cluster deploy mode"),
        ("-f s.dml --driver-memory lots", "--driver-memory: 'lots' is not a memory size"),
        ("-f s.dml --driver-memory 100m", "at least 512m"),
        ("-f s.dml --num-executors 0", "at least 1"),
        ("-f s.dml -nvargs a", "is not KEY=VALUE"),
        ("-f s.dml -nvargs 1a=2", "not a valid key"),
        ("-f s.dml -nvargs a=25°C", "$a holds U+00B0"),
        ("-f s.dml -nvargs a=\udcff", "not valid UTF-8"),
        ("-f s.dml -nvargs", "needs a value"),
        ("-f s.dml -explain hopps", "did you mean hops?"),
        ("-f s.dml --set sysds.optlevl=1", "did you mean sysds.optlevel?"),
        ("-f s.dml -config s.dml", "not well-formed XML"),
        ("-f s.dml --jars absent.jar", "cannot read"),
        ("-f s.dml --principal me", "go together"),
        ("-f s.dml --conf spark.driver.extraJavaOptions=-Xmx1g", "use --driver-memory"),
        ("-f s.dml -nvargs a=1 --out a=x.csv", "bound twice"),
        ("-f s.dml --timeout soon", "not a duration"),
        ("-f s.dml stray", "belongs to no option"),
    ],
)
def test_bad_usage_is_exit_2_with_cause_and_remedy(words, message, capfd):
    assert run_command(["--dry-run", *words.split()]) == 2
    out, err = capfd.readouterr()
    assert (out, message in err, "\n  hint: " in err) == ("", True, True), err


def test_a_wrong_keyword_names_the_nearest():
    with pytest.raises(UsageError, match="did you mean driver_memory"):
        plan("s.dml", drivermemory="1g")


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1))
def test_any_text_survives_the_command_line(values):
    named = [f"k{index}={value}" for index, value in enumerate(values)]
    flags = parse_flags(["-nvargs", *named, *(f"--args={value}" for value in values)])
    spec = resolve([flags.layer(Path())], {}).spec
    assert [argument.text for argument in spec.nvargs.values()] == values
    assert [argument.text for argument in spec.args] == values


@given(
    st.lists(st.sampled_from(["-f", "-stats", "--conf", "--no-warm", "-args", "--in"]) | st.text())
)
def test_no_command_line_gives_a_traceback(words):
    try:
        resolved = resolve([parse_flags(words).layer(Path())], {})
    except UsageError as error:
        assert error.hint
    else:
        assert all(place.startswith("-") for place in resolved.origins.values())


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("mlsubmit --driver-m", "--driver-memory"),
        ("mlsubmit -f x -exec s", "singlenode"),
        ("mlsubmit do", "doctor"),
    ],
)
def test_shell_completion(line, offered):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    done = cli(env={"_MLSUBMIT_COMPLETE": "bash_complete", **words})
    assert f"plain,{offered}" in done.stdout.split()
