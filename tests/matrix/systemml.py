"""What only SystemML has: PyDML, and a JAR full of other people's scripts."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from mlsubmit import Session, UsageError, plan, submit
from mlsubmit.cli.main import run_command
from mlsubmit.dml import catalog
from mlsubmit.host.installation import find_installation
from mlsubmit.planning import planner
from tests.support import write

pytestmark = [pytest.mark.jvm, pytest.mark.usefixtures("workdir")]


def algorithms():
    entries = catalog.entries(find_installation(None, None).runtime)
    return [entry for entry in entries if entry.relative.startswith("algorithms/")]


def numbers_in(result):
    """All that an algorithm wrote, whether as one file or as a folder of them."""
    files = sorted(result.glob("[a-z]*")) if result.is_dir() else [result]
    text = " ".join(file.read_text() for file in files if file.suffix != ".mtd")
    return [float(word) for word in text.replace(",", " ").split()]


def test_a_pydml_script_runs():
    script = write(
        "s.pydml", "X = full(2, rows=2, cols=2)\nif $loud:\n    print($text + sum(dot(X, X)))\n"
    )
    assert submit(script, nvargs={"loud": True, "text": "a\\t"}).stdout == "a\\t32.0\n"


def test_what_systemml_lacks_is_refused_by_name():
    script = write("s.dml", "print(1)")
    with pytest.raises(UsageError, match=r"SystemML 1\.2\.0 has no -lineage"):
        plan(script, lineage=True)
    with pytest.raises(UsageError, match="needs SystemDS"):
        plan("summary", inputs={"X": script})


def test_params_agrees_with_the_runtimes_parser_on_every_algorithm(capfd, monkeypatch):
    """Without values, the parser lists each parameter that it misses. We must name the same."""
    monkeypatch.setattr(planner, "check_parameters", lambda *_: [])
    assert len(algorithms()) == 34
    with Session() as session:
        for entry in algorithms():
            assert run_command(["params", entry.address, "--json"]) == 0
            listed = json.loads(capfd.readouterr().out)
            log = session.submit(entry.address, check=False).log_path.read_text()
            missed = set(re.findall(r"The parameter \$(\w+) either needs", log))
            assert {each["name"] for each in listed if each["required"]} == missed, entry.name


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("LinearRegDS", "X=x.csv Y=y.csv B={out} icpt=1 fmt=csv"),
        ("GLM", "X=x.csv Y=labels.csv B={out} dfam=1 vpow=1.0 link=1 lpow=0.0 fmt=csv"),
        ("MultiLogReg", "X=x.csv Y=labels.csv B={out} reg=0.1 fmt=csv"),
        ("l2-svm", "X=x.csv Y=labels.csv model={out} Log={out}.log fmt=csv"),
        ("naive-bayes", "X=x.csv Y=labels.csv conditionals={out} prior={out}.p accuracy={out}.a"),
        ("Univar-Stats", "X=x.csv TYPES=types.csv STATS={out}"),
        ("PCA", "INPUT=x.csv K=2 CENTER=1 PROJDATA=1 OUTPUT={out}"),
    ],
)
def test_an_algorithm_gives_the_same_result_as_through_plain_spark_submit(name, values):
    x = np.random.default_rng(1).random((200, 4))
    for file, matrix in {
        "x": x,
        "y": x @ [[1], [2], [3], [4]],
        "labels": (x[:, :1] > 0.5) + 1,
        "types": np.ones((1, 4)),
    }.items():
        np.savetxt(f"{file}.csv", matrix, delimiter=",")
        shape = dict(zip(("rows", "cols"), matrix.shape, strict=True))
        write(f"{file}.csv.mtd", json.dumps({"data_type": "matrix", "format": "csv", **shape}))
    spark, runtime, _ = find_installation(None, None)
    copy = write(
        "copy.dml", next(entry for entry in algorithms() if entry.name == name).read().decode()
    )
    plain = [spark.submit, "--class", "org.apache.sysml.api.DMLScript", runtime.jar, "-f", copy]
    subprocess.run(
        [*plain, "-nvargs", *values.format(out="plain").split()], check=True, capture_output=True
    )
    assert run_command(["-f", name, "-nvargs", *values.format(out="ours").split()]) == 0
    ours, theirs = numbers_in(Path("ours")), numbers_in(Path("plain"))
    assert len(ours) >= 4
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)
