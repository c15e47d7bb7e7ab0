"""What the user typed is what the script gets, and a secret goes nowhere else."""

import json
import os

import pytest

from mlsubmit import submit
from mlsubmit.host import folders
from tests.support import FOREVER, cli, processes_naming, start, write

pytestmark = pytest.mark.jvm

AWKWARD = [
    *("two words", " padded ", "", "a=b", "abc=", "dt=2024/x.csv", "a,b", "#hash", "-stats"),
    *("it's", '"quoted"', "'007'", "$HOME", "`id`", "$(id)", "{{x}}", "}}", "${job.id}", "100%"),
    *("C:\\new\\table", "\\\\", "\\", 'a\\"b', "line\nbreak", "cr\rlf", "tab\there"),
    *("naïve 日本語 😀", "007", "1d", "0x10", "true", "NaN", "Infinity", "12345678901234567890"),
]


def test_text_arrives_intact_even_in_the_c_locale(run):
    names = [f"v{index}" for index in range(len(AWKWARD))]
    # Through a sourced function, which the runtime compiles apart from the script.
    prints = "\n".join(f'  print("<" + ${name} + ">")' for name in names)
    write("show.dml", f"show = function() {{\n{prints}\n}}")
    write("s.dml", 'source("show.dml") as lib\nlib::show()')
    pairs = [f"{name}={value}" for name, value in zip(names, AWKWARD, strict=True)]
    done = run("-f", "s.dml", "-nvargs", *pairs, env={"LANG": "C", "LC_ALL": "C"}, text=False)
    assert done.stderr == b""
    assert done.stdout.decode() == "".join(f"<{value}>\n" for value in AWKWARD)


def test_plain_numbers_and_booleans_are_typed_on_the_command_line(run):
    write(
        "s.dml",
        "print($1 + 1)\nprint($2 * 2)\nprint($3 * 1000)\nprint(as.integer($4))\nprint($5 + 1)",
    )
    done = run("-args", "-3", "-1.25", "1e-3", "TRUE", "-f", "s.dml", "-args", "x")
    assert done.stdout.split() == ["-2", "-2.5", "1.0", "1", "x1"]


def test_a_python_string_stays_a_string(route):
    script = write(
        "s.dml", "print($a + 1)\nprint($b + 1)\nprint($c + 1)\nprint($d)\nprint(as.integer($e))"
    )
    job = submit(script, nvargs={"a": "3", "b": 3, "c": "TRUE", "d": 0.1 + 0.2, "e": True}, **route)
    assert job.stdout.split() == ["31", "4", "TRUE1", "0.30000000000000004", "1"]


def test_awkward_paths_and_neighbours_work_from_another_folder(run, workdir):
    project = workdir / "my project, #1 é"
    for side in "ab":
        write(
            project / side / "name.dml", f'name = function() return (string s) {{ s = "{side}" }}'
        )
        write(
            project / side / "util.dml",
            f'source("name.dml") as n{side}\n'
            f"get = function() return (string s) {{ s = n{side}::name() }}",
        )
    write("a/util.dml", 'get = function() return (string s) { s = "the working directory" }')
    script = write(
        project / "main, #2.dml",
        'source("a/util.dml") as a\nsource("b/util.dml") as b\n'
        "x = a::get()\ny = b::get()\nprint(x + y)\n"
        'M = matrix(7, 1, 1)\nwrite(M, $out, format="csv")',
    )
    extra = write(project / "extra, #3.txt", "x")
    target = project / "out, #4 é.csv"
    done = run("-f", script, "--files", extra, "-nvargs", f"out={target}", env={"LC_ALL": "C"})
    assert (done.stdout, done.stderr) == ("ab\n", "")
    assert float(target.read_text()) == 7


def test_a_script_on_stdin_can_source_from_the_runtimes_jar(run):
    script = 'source("nn/layers/relu.dml") as relu\nY = relu::forward(seq(-2, 3))\nprint(sum(Y))'
    assert run("-f", "-", input=script).stdout == "6.0\n"


def test_settings_are_laid_over_the_xml(run, runtime):
    key, other = f"{runtime.prefix}.defaultblocksize", f"{runtime.prefix}.optlevel"
    write("my config.xml", f"<root><{key}>500</{key}><{other}>2</{other}></root>")
    write("s.dml", "X = rand(rows=10, cols=10)\nprint(sum(X %*% X) > 0)")
    words = ("-f", "s.dml", "-explain", "hops", "-config", "my config.xml")
    assert "[10,10,500," in run(*words).stderr
    assert "[10,10,250," in run(*words, "--set", f"{key}=250").stderr


def test_secrets_reach_the_script_and_nothing_else(flags, tempdir):
    secrets = ["hunter2-arg", "hunter2-conf", "hunter2-env", "hunter2-opt"]
    write("s.dml", f"print($password)\n{FOREVER}")
    words = [
        *(*flags, "-f", "s.dml", "-explain", "-nvargs", f"password={secrets[0]}"),
        *("--conf", f"spark.hadoop.fs.s3a.secret.key={secrets[1]}"),
        *(f"spark.driver.extraJavaOptions=-Da=b -Ddb.password={secrets[3]}",),
        *("--env", f"API_TOKEN={secrets[2]}"),
    ]
    dry_run = cli(*words, "--dry-run").stdout + cli(*words, "--dry-run", "--json").stdout
    with start(*words) as launcher:
        try:
            assert launcher.stdout.readline() == f"{secrets[0]}\n"
            children = processes_naming(tempdir)
            assert set(processes_naming("hunter2")) & set(children) == set()
            assert any("-Da=b" in argv for argv in children.values())
        finally:
            launcher.terminate()
        stderr = launcher.stderr.read()
    stored = [path for path in folders.jobs_folder().rglob("*") if path.is_file()]
    everything = [dry_run, stderr, *(os.fsdecode(path.read_bytes()) for path in stored)]
    assert "redacted" in stderr
    assert [text for text in everything if "hunter2" in text] == []
    assert "password" in json.dumps(everything)
