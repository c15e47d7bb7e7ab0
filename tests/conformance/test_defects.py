"""Each known defect is corrected, wherever and however a job runs."""

import re
import shutil

import numpy as np
import pytest

from mlsubmit import JobFailed, SetupError, submit
from mlsubmit.host.installation import find_installation
from mlsubmit.jvm import defects, probe
from tests.conformance.oracle import Oracle
from tests.conformance.syntax import block, parse
from tests.support import cli, cli_json, write

pytestmark = pytest.mark.usefixtures("workdir")
jvm = pytest.mark.jvm

# Their scripts use what the oracle does not know. Their right values can be seen by eye, but for
# that of the sample, which is the driver's.
BEYOND_THE_ORACLE = {
    *("shifted-rand", "seeded-sample", "stale-table", "einsum", "variance-of-one-row"),
    *("inlined-accumulator", "later-argument", "size-after-call", "evaluated-call"),
    *("printed-values", "text-as-zero", "unconverted-argument", "schema-on-spark"),
    "constant-among-results",
}
# One defect each of the parser, the optimiser, an instruction in the driver and one on executors.
SAMPLE = """
X = read($train); m = mean(X); X = read($test); print(m + " " + mean(X))
print(sum(0 < matrix(1, 2, 2)))
print(median(matrix("1 5 7 10", 4, 1)))
v = seq(1, 2200) %% 7
w = v * (seq(1, 2200) <= 1000)
print(cov(w, w + (w > 3)) + " " + cov(v, v %% 2, v + 1))
"""


def shown_parts(node):
    """The values that a print joins."""
    if node.kind == "operator" and re.search(r'" "|toString', str(node)):
        return [part for child in node.children for part in shown_parts(child)]
    return [] if node.text == '" "' else [node]


class Printer(Oracle):
    def _run(self, node):
        if (node.kind, node.text) == ("call", "print"):
            self.results += [np.ravel(self.value(part)) for part in shown_parts(node.children[0])]
        else:
            super()._run(node)


@pytest.mark.parametrize(
    "defect",
    [each for each in defects.load() if each.right and each.name not in BEYOND_THE_ORACLE],
    ids=lambda defect: defect.name,
)
def test_the_right_value_is_numpys(defect):
    numbers = np.concatenate(Printer({}).run(block([parse(defect.script)])).results)
    assert defect.is_right(" ".join(map(str, numbers.astype(float))), None), numbers
    assert not defect.is_right(" ".join(map(str, np.nan_to_num(numbers / 2.0) + 0.1)), None)


@jvm
@pytest.mark.systemds
def test_a_product_that_begins_with_scalars_has_blocks():
    script = """
    v = seq(1, 2)
    M = rowIndexMin(v %*% ((t(v) %*% v) * (t(v) %*% (v + 1))))
    T = matrix(0, rows=2, cols=1)
    parfor (i in 1:3) T += M
    print(sum(T))
    """
    assert submit(dml=script, exec="spark").stdout == "6.0\n"


@jvm
@pytest.mark.systemds
def test_a_small_function_with_a_loop_stays_in_the_driver():
    script = """
    f = function(Matrix[Double] X) return (Double s) {
      for (i in 1:3) X = X %*% t(X) / sum(X)
      s = sum(X)
    }
    print(f(matrix(1, 2, 2)) + f(matrix(1, 3, 3)))
    """
    job = submit(dml=script)
    assert float(job.stdout) == pytest.approx(1 / 2 + 1 / 3)
    assert job.status()["stats"]["spark_instructions"] == 0


# Each may find that it has nothing to change in V. Z is all zeros, and z is 0.
UNCHANGED = (
    *("t(V)", "matrix(V, rows=1, cols=length(V))", 'removeEmpty(target=V, margin="rows")'),
    *("replace(target=V, pattern=77, replacement=1)", "ifelse(i > 0, V, Z)", "V + Z", "Z + V"),
    *("V[, ]", "V[1:nrow(V), 1:(ncol(V) + z)]", "V[4, ]", "t(V[, 1])", "colSums(t(V))"),
    *("V * (z + 1)", "V %*% diag(matrix(1, rows=ncol(V), cols=1))", 'eval("same", V)'),
    *("T; T[, ] = V", "V * 1; V[, ] = T", "V + 1; V[1:(4 + z), ] = T", "V[4, ] + 0; V[4, ] = T"),
)


@jvm
@pytest.mark.systemds
@pytest.mark.parametrize("start", ["seq(1, 4)", "table(seq(1, 4), seq(1, 4), 4, 90 + z)"])
def test_a_change_in_place_reaches_no_other_variable(session, start):
    loop = """V = {}; Z = V * z; T = Z
    for (i in 1:2) {{
      T = {}
      if (z > 0) print(z)
      before = sum(T)
      if (z > 0) print(z)
      V[4, 1] = 100 * i
      if (z > 0) print(z)
      print(sum(T) - before)
    }}
    print(as.scalar(V[4, 1]) - 200)
    """
    head = """same = function(Matrix[Double] X) return (Matrix[Double] Y) { Y = X }
    z = as.integer(sum(rand(rows=1, cols=1, max=0.1)))
    """
    jobs = {form: session.submit(dml=head + loop.format(start, form)) for form in UNCHANGED}
    assert [form for form, job in jobs.items() if job.stdout.split() != ["0.0"] * 3] == []


@jvm
def test_a_parfor_may_change_a_copy_of_what_its_result_began_as():
    script = """M = seq(1, 8); R = M
    parfor (i in 1:8) {
      T = M
      for (j in 1:2) T[j, 1] = 0
      R[i, 1] = sum(M) - max(T)
    }
    print(sum(R))"""
    assert float(submit(dml=script).stdout) == 8 * (36 - 8)


@jvm
def test_the_median_of_an_input_of_zeros_on_spark():
    script = "X = read($X)\nprint(median(X) + interQuartileMean(X))"
    assert submit(dml=script, inputs={"X": np.zeros(5)}, exec="spark").stdout == "0.0\n"


@jvm
def test_each_defect_is_gone_and_doctor_lists_it():
    runtime = find_installation(None, None).runtime
    listed = cli_json("doctor")["corrections"]
    others = {each["defect"]: each["state"] for each in listed if each["state"] != "corrected"}
    assert {*others.values()} == {"not needed"}
    # A script that has stopped showing its defect would leave it uncorrected.
    only_older = {
        each.name for each in defects.load() if re.match("(In|Before) (3|SystemML)", each.problem)
    }
    assert runtime.release != (3, 4) or {*others} == only_older
    assert len(listed) > 70 and all(each["script"] and each["remedy"] for each in listed)
    assert re.search(r"(?m)^corrected +two-reads +Two files", cli("doctor").stdout)


@jvm
@pytest.mark.parametrize(
    "how", [{}, {"warm": True}, {"launcher": "spark-submit"}], ids=["cold", "warm", "spark-submit"]
)
def test_corrections_hold_however_a_job_is_started(how):
    train, v = np.arange(1.0, 6), np.arange(1, 2201) % 7
    w = v * (np.arange(1, 2201) <= 1000)
    job = submit(dml=SAMPLE, inputs={"train": train, "test": train * 10}, exec="spark", **how)
    right = [3, 30, 4, 6, np.cov(w, w + (w > 3))[0, 1], np.cov(v, v % 2, fweights=v + 1)[0, 1]]
    assert [*map(float, job.stdout.split())] == pytest.approx(right)


@jvm
@pytest.mark.systemds
def test_a_runtime_ahead_of_the_corrected_copy_is_refused(tmp_path):
    jar = shutil.copy(find_installation(None, None).runtime.jar, tmp_path)
    done = cli(
        "--dml",
        "print(1)",
        "--launcher",
        "spark-submit",
        "--conf",
        f"spark.driver.extraClassPath={jar}",
    )
    assert (done.returncode, done.stdout) == (3, "")
    assert "is loaded in place of mlsubmit's corrected copy" in done.stderr


def test_a_correction_that_does_not_take_stops_every_job(standin, monkeypatch):
    wrong = probe.Correction("two-reads", "wrong", "It is wrong.", "", "")
    monkeypatch.setattr(probe, "findings", lambda *_: probe.Findings([], [wrong]))
    with pytest.raises(SetupError, match=r"has the defect two-reads, .* It is wrong"):
        submit(dml="print(1)")


@jvm
def test_a_character_that_is_not_dml_is_an_error_at_its_place(session):
    write("lib.dml", "f = function() return (Double x) {\n  x = 1 ? 2\n}")
    for script, place, cause, hint in [
        ("y = 5\nprint(10 % -y)", "s.dml:2", "% in column 10 is not DML", "the remainder is %%"),
        ("X = seq(1, 2)\n\nprint(sum(t(X) @ X))", "s.dml:3", "@ in column 16", "%*%"),
        ("print(3 \N{MINUS SIGN}1)", "s.dml:1", "U+2212 (minus sign) in column 9", "type it again"),
        ('print(1)\nprint("open)', "s.dml:2", "the quote in column 7 is left open", "close it"),
        ('source("lib.dml") as lib\nx = lib::f()', "lib.dml:2", "? in column 9", "delete it"),
    ]:
        job = session.submit(write("s.dml", script), check=False)
        assert (job.returncode, job.stdout) == (1, ""), script
        status = job.status()
        assert status["location"].endswith(place), script
        assert cause in job.cause and hint in status["hint"], script
    assert session.submit(dml='print("10 % ?") # \N{MINUS SIGN} @').stdout == "10 % ?\n"


@jvm
def test_solve_refuses_a_singular_system_but_not_a_badly_scaled_one(session):
    script = "x = solve(read($A), read($b))\nwrite(x, $x)"
    a, b = np.random.default_rng(0).normal(size=(5, 5)), np.arange(5.0)
    scales = 10.0 ** np.arange(-8, 12, 4)
    for regular in (a * scales, a * 1e-20, 1 / (np.add.outer(b, b) + 1)):
        job = session.submit(dml=script, inputs={"A": regular, "b": b}, outputs=["x"])
        np.testing.assert_allclose(job.outputs["x"].ravel(), np.linalg.solve(regular, b), 1e-6)
    a[:, 4] = a[:, 0] / 3 + a[:, 1]
    for singular in (a, a * scales, a * 0):
        with pytest.raises(JobFailed, match=r"(?s)singular matrix.*drop the repeated"):
            session.submit(dml=script, inputs={"A": singular, "b": b}, outputs=["x"])
    loop = "A = read($A)\nX = A\nparfor (i in 1:5) X[, i] = solve(A, A[, i])\nprint(sum(X))"
    assert "singular matrix" in session.submit(dml=loop, inputs={"A": a}, check=False).cause


@jvm
@pytest.mark.systemds
def test_a_builtin_still_fits_collinear_columns(session):
    x = np.random.default_rng(0).normal(size=(50, 2)) @ [[1, 0, 1 / 3], [0, 1, 1]]
    for call in ("lm(X=X, y=y, verbose=FALSE)", "lmDS(X=X, y=y, reg=0, verbose=FALSE)"):
        script = f"X = read($X)\ny = read($y)\nB = {call}\nP = X %*% B\nwrite(P, $P)"
        job = session.submit(dml=script, inputs={"X": x, "y": x[:, 0] * 2}, outputs=["P"])
        np.testing.assert_allclose(job.outputs["P"].ravel(), x[:, 0] * 2, atol=1e-5)
