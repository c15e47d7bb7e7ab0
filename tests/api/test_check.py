"""`check` and `--driver-memory auto`, with the real compiler."""

import json

import numpy as np
import pandas as pd
import pytest

import mlsubmit
from mlsubmit import MlsubmitError, UsageError, check, list_jobs, submit
from mlsubmit.options.values import size_bytes
from tests.support import cli, write

pytestmark = [pytest.mark.jvm, pytest.mark.usefixtures("workdir")]
MIB = 1 << 20
SQUARE = "X = rand(rows=$n, cols=100)\nprint(sum(X))\nK = X %*% t(X)\nprint(max(K))\n"


@pytest.fixture(autouse=True)
def quick_jvms(monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")


def test_a_mistake_gets_the_runs_code_and_cause_and_its_source_line(workdir):
    write("s.dml", "X = read($X)\nprint(sum(X %*% X))\n")
    words = ["-f", "s.dml", "--in", f"X={write('x.csv', '1,2,3' + chr(10))}", "--warm"]
    checked, ran = cli("check", *words, "--json"), cli(*words)
    assert (checked.returncode, ran.returncode) == (1, 1)
    assert checked.stderr.splitlines()[:2] == ran.stderr.splitlines()[:2]
    assert "\n  with X (1 x 3 matrix)\n" in checked.stderr
    error = json.loads(checked.stdout)["error"]
    assert (error["file"], error["line"]) == (f"{workdir}/s.dml", 2)
    assert error["source"] == "print(sum(X %*% X))" == checked.stderr.splitlines()[2].strip()
    assert len(mlsubmit.list_warm_jvms()) == len(list_jobs()) == 1

    with pytest.raises(MlsubmitError, match=r"syntax error.*\n  at .*s.dml:2\n    y = \* 2"):
        check(write("s.dml", "x = 1\ny = * 2\n"), warm=True)
    with pytest.raises(UsageError, match="did you mean price"):
        inputs = {"X": write("t.csv", "price,b\n1,2\n")}
        check(write("s.dml", "X = read($X)"), inputs=inputs, columns={"X": "prize"})


def test_operations_have_their_line_shape_memory_and_place_and_nothing_runs(workdir, tempdir):
    text = f'{SQUARE}Z = removeEmpty(target=X, margin="rows")\nW = Z %*% t(Z)\n'
    text += 'write(W, $W)\nwrite(X, "x")'
    given = {"nvargs": {"n": 20_000}, "outputs": {"W": "w.csv"}, "warm": True}
    # Nothing listens there.
    cluster = {"master": "spark://127.0.0.1:1", "deploy_mode": "cluster"}
    for memory, where in (("2g", "spark"), ("12g", "driver")):
        report = check(write("s.dml", text), driver_memory=memory, **given, **cluster)
        [product] = [e for e in report["operations"] if (e["line"], e["name"]) == (3, "%*%")]
        assert (product["rows"], product["columns"], product["where"]) == (20_000, 20_000, where)
        # The result, and the compiler's allowance for a sparse copy of it.
        assert 8 * 20_000**2 < product["memory_bytes"] < 2 * 8 * 20_000**2
    late = [each for each in report["operations"] if (each["line"], each["name"]) == (6, "%*%")]
    assert [(each["rows"], each["memory_bytes"], each["where"]) for each in late] == [(None,) * 3]
    mlsubmit.stop_warm_jvms()
    assert ([path.name for path in workdir.iterdir()], [*tempdir.iterdir()]) == (["s.dml"], [])
    assert list_jobs() == []


def test_a_bound_on_an_unknown_size_is_no_reason_for_spark():
    text = "X = rand(rows=600000, cols=100)\ny = (X[, 1] > 0.5) + 1\nB = multiLogReg(X=X, Y=y)"
    report = check(dml=f"{text}\nprint(sum(B))", driver_memory="4g", warm=True)
    assert {each["where"] for each in report["operations"]} == {"driver", None}
    assert "unknown until run time" in report["reason"] and "Spark" not in report["reason"]
    mlsubmit.stop_warm_jvms()


def test_shapes_come_from_metadata_or_are_marked_as_estimates():
    rows = 400_000
    frame = pd.DataFrame(np.random.default_rng(1).random((rows, 4)).round(6)).add_prefix("x")
    frame.to_parquet("t.parquet")
    frame.to_csv("t.csv", index=False)
    frame[:5].to_csv("small.csv", index=False)
    inputs = {"A": "t.parquet", "B": "t.csv", "C": "small.csv", "F": "t.csv"}
    text = "".join(f"{name} = read(${name})\nprint(sum({name} ^ 3))\n" for name in "ABC")
    text += 'F = read($F, data_type="frame")\nprint(toString(F))'
    report = check(write("s.dml", text), inputs=inputs, drop={"A": "x0"})
    found = report["inputs"]
    assert found["A"] == {"rows": rows, "columns": 3, "estimated": False}
    assert found["C"] == {"rows": 5, "columns": 4, "estimated": False}
    for name in "BF":
        assert found[name] == {
            "rows": pytest.approx(rows, rel=0.02),
            "columns": 4,
            "estimated": True,
        }
    reads = {each["line"]: each["rows"] for each in report["operations"] if each["name"] == "read"}
    assert reads == {1: rows, 3: found["B"]["rows"], 5: 5, 7: found["F"]["rows"]}


def test_a_warm_check_reads_a_table_again_only_if_it_or_an_option_has_changed(monkeypatch):
    from mlsubmit.tables import stage

    staged, real = [], stage.stage
    monkeypatch.setattr(stage, "stage", lambda *given: staged.append(real(*given)))

    def shape(**more):
        report = check("s.dml", inputs={"X": "t.csv"}, warm=True, **more)
        [read] = [each for each in report["operations"] if each["name"] == "read"]
        assert report["inputs"]["X"]["rows"] == read["rows"]
        return read["rows"], read["columns"], len(staged)

    write("s.dml", "X = read($X)\nprint(sum(X ^ 3))")
    write("t.csv", "a,b\n1,2\n33,44\n")
    assert shape() == shape() == (2, 2, 1)
    write("t.csv", "a\n1\n2\n3\n4\n555\n")
    assert shape() == (5, 1, 2)
    write("t.csv", "a,b\n1,2\n")
    assert [shape(), shape(drop={"X": "a"})] == [(1, 2, 3), (1, 1, 4)]


def test_auto_keeps_the_work_in_a_small_driver_and_says_why():
    script = write("s.dml", SQUARE)
    job = submit(script, nvargs={"n": 6000}, driver_memory="auto")
    sizing, needed = job.status()["sizing"], 8 * 6000**2
    assert (job.stats["spark_instructions"], job.options["driver_memory"]) == (0, "auto")
    assert (
        needed / 0.7
        < job.stats["max_heap_bytes"]
        <= size_bytes(sizing["driver_memory"])
        < 5 * needed
    )
    assert "%*% at s.dml:3 needs" in sizing["reason"]
    assert sizing["reason"] in cli("status", job.id).stdout
    assert "-Xmx<auto>" in mlsubmit.plan(script, nvargs={"n": 1}, driver_memory="auto").argv

    job = submit(write("s.dml", "print(sum(X))"), driver_memory="auto", check=False)
    assert (job.returncode, job.attempts, "variable X" in job.cause) == (1, [], True)


def test_where_sizes_are_unknown_auto_goes_by_an_earlier_run():
    text = "n = as.integer(sum(rand(rows=$n, cols=1) > 0))\nwhile (FALSE) {}\n"
    text += "print(sum(rand(rows=n, cols=n)))"
    given = {"nvargs": {"n": 100}, "driver_memory": "auto"}
    first = submit(write("s.dml", text), **given)
    assert "at least the default" in first.status()["sizing"]["reason"]
    report = check("s.dml", **given)
    assert (report["driver_memory"], f"job {first.id}" in report["reason"]) == ("512m", True)
