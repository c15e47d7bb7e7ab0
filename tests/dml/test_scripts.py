"""Finding scripts and their parameters, with no JVM."""

import codecs
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlsubmit import MlsubmitWarning, UsageError, plan
from mlsubmit.cli.main import run_command
from mlsubmit.dml.parameters import parameters
from mlsubmit.dml.scan import Scan
from mlsubmit.dml.script import File, Script
from mlsubmit.host.runtime import find_runtime
from tests.support import write

pytestmark = pytest.mark.usefixtures("workdir")
SCRIPT = """# $comment
/* $block
   comment */
source("lib.dml") as lib
X = read($X)
reg = ifdef($reg, max(1e-3, 0))
print("$text \\" $still" + '$more' + $1)
"""


def test_params_lists_each_with_its_default(capfd):
    write("s.dml", SCRIPT)
    write("lib.dml", 'f = function() { mode = ifdef($mode, "a,b") }')
    assert run_command(["params", "s.dml", "--json"]) == 0
    listed = json.loads(capfd.readouterr().out)
    assert [(each["name"], each["required"], each["default"]) for each in listed] == [
        ("X", True, None),
        ("reg", False, "max(1e-3, 0)"),
        ("1", True, None),
        ("mode", False, '"a,b"'),
    ]


def test_missing_and_unused_parameters():
    write("s.dml", "X = read($X)\nrate = ifdef($rate, 1)")
    with pytest.raises(UsageError, match=r"needs \$X \(.*s.dml:1\)\n  hint: add --in X=PATH"):
        plan("s.dml")
    with pytest.warns(MlsubmitWarning, match=r"does not use \$ratio; did you mean rate\?"):
        plan("s.dml", nvargs={"X": "x", "ratio": 2})


@pytest.mark.parametrize("name", ["regg", "rg", "rge", "reb", "REG", "r_eg"])
def test_a_typing_slip_in_a_name_is_refused_unless_a_file_holds_it(name):
    write("s.dml", "print(ifdef($reg, 1))")
    with pytest.raises(UsageError, match=rf"(?s)does not use \${name}, .*did you mean reg\?"):
        plan("s.dml", nvargs={name: 5})
    with pytest.warns(MlsubmitWarning, match="does not use"):
        plan("s.dml", nvargs={name: 5, "reg": 2})
    with pytest.warns(MlsubmitWarning, match="does not use"):
        plan("s.dml", job=write("job.yaml", f"nvargs: {{{name}: 5}}"))


@pytest.mark.parametrize("name", ["reg2", "X2", "X", "ger", "rggg", "tol"])
def test_other_unused_names_are_only_a_warning(name):
    write("s.dml", "print(ifdef($reg, 1) + ifdef($X1, 1))")
    with pytest.warns(MlsubmitWarning, match="does not use"):
        plan("s.dml", nvargs={name: 5})


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + b"print($k)\r\n",
        "print($k)\r\n".encode("utf-16"),
        "# caf\xe9\nprint($k)".encode("latin-1"),
    ],
)
def test_scripts_load_as_editors_save_them(content):
    Path("s.dml").write_bytes(content)
    with pytest.raises(UsageError, match=r"needs \$k "):
        plan("s.dml")


def test_text_that_is_not_utf8_is_refused_with_its_line():
    Path("s.dml").write_bytes('x = 1\nprint("caf\xe9")'.encode("latin-1"))
    with pytest.raises(UsageError, match=r"s.dml:2: not UTF-8"):
        plan("s.dml")


def test_a_name_is_looked_up_in_the_home_the_jar_and_ours(workdir):
    runtime = workdir / "runtime"
    runtime.mkdir()
    (runtime / "SystemDS.jar").symlink_to(find_runtime(None).jar)
    own = write(runtime / "scripts/a/mine.dml", "print(1)")
    rival = write(runtime / "scripts/b/demo.dml", "print(2)")
    write(runtime / "scripts/builtin/mine.dml", "m_mine = function() {}")
    assert plan("mine", runtime_home=runtime).runtime_args[1] == str(own)
    assert plan("b/demo.dml", runtime_home=runtime).runtime_args[1] == str(rival)
    with pytest.raises(UsageError, match=r"needs \$X.*scripts/algorithms/Univar-Stats.dml"):
        plan("Univar-Stats")
    with pytest.raises(UsageError, match=f"(?s)ambiguous.*scripts/demo.dml .mlsubmit.*{rival}"):
        plan("demo", runtime_home=runtime)


def test_a_remote_script_is_left_to_the_driver():
    assert plan("hdfs:///jobs/s.dml", nvargs={"k": 1}).runtime_args[1] == "hdfs:///jobs/s.dml"


@given(st.lists(st.sampled_from([*"\"'()[],#\\\n=", "/*", "*/", "$a", "$1", "ifdef", "source"])))
def test_the_scanner_takes_anything(pieces):
    text = "".join(pieces)
    found = parameters(Script("s.dml", b"", [File("s.dml", "s.dml", Scan(text), text)]))
    assert all(f"${parameter.name}" in text for parameter in found)
