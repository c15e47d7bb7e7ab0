"""A hint follows from the kind of error and from what was given. These are real jobs."""

import pytest

from mlsubmit import Session, submit
from tests.support import write

pytestmark = [pytest.mark.jvm, pytest.mark.usefixtures("workdir")]
KNOWN = "X = rand(rows=3, cols=2)\ny = rand(rows=3, cols=1)\n"
# Z has 4 rows, which the compiler cannot know.
LATE = f"{KNOWN}n = as.integer(sum(y > 9) + 4)\nwhile (FALSE) {{}}\n"
LATE += "Z = rand(rows=n, cols=2)\nA = X + 1\n"
PARFOR = "R = matrix(0, 2, 1)\nparfor (i in 1:2) {{\n  A = rand(rows=3, cols=3)\n"
PARFOR += "  R[i, 1] = sum({})\n}}\nprint(sum(R))"


@pytest.fixture(scope="module")
def session():
    with Session(driver_memory="600m", env={"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}) as one:
        yield one


def failure(job):
    status = job.status()
    assert job.returncode == 1
    return status["cause"], (status["location"] or "").rpartition("/")[2], status["hint"]


@pytest.mark.parametrize(
    ("text", "cause", "line", "hint"),
    [
        (
            KNOWN + "B = lm(X=X, y=y, lambda=1)\nprint(sum(B))",
            "lm() has no argument lambda",
            3,
            "did you mean reg?",
        ),
        (KNOWN + "B = lm(X=X)\nprint(sum(B))", "lm() needs the argument y", 3, "add y="),
        (KNOWN + "print(sum(colMean(X)))", "no function colMean()", 3, "did you mean colMeans?"),
        (
            KNOWN + "[C, Y] = kmeanz(X=X)\nprint(sum(C))",
            "no function kmeanz()",
            3,
            "did you mean kmeans?",
        ),
        (KNOWN + 'write(lm(X=X, y=y), "b")', "a call of lm()", 3, "write() takes a variable"),
        (KNOWN + 'write(X + 1, "b")', "write", 3, "write() takes a variable"),
        ("total = 1\nprint(totl)", "totl", 2, "did you mean total?"),
        ("print(sum(rand(rows=2, cols=2, mni=1)))", "no argument mni", 1, "did you mean min?"),
        (
            "f = function(Double alpha) return (Double b) { b = alpha }\nprint(f(alhpa=1))",
            "no argument alhpa",
            2,
            "did you mean alpha?",
        ),
        (LATE + "print(sum(A))\nprint(sum(Z + A))", "got 4 x 2 and 3 x 2", 8, "must be equal"),
        (LATE + "print(sum(A))\nprint(sum(cbind(Z, X)))", "are 4 x 2 and 3 x 2 (X)", 8, None),
        (LATE + "print(sum(A))\nprint(sum(X %*% Z))", "3 x 2 (X) and 4 x 2", 8, "%*% needs"),
        (LATE + "print(sum(A))\nprint(sum(X %*% Z[1, ]))", "(k1=2, k2=1)", 8, "%*% needs"),
        (LATE + "B = lm(X=Z, y=y, verbose=FALSE)\nprint(sum(B) + sum(A))", "4 x 2", 7, "%*% needs"),
        (PARFOR.format("cholesky(A)"), "non symmetric matrix", 4, None),
        (
            KNOWN + 'print(as.double("metadata does not exist " + sum(X)))',
            "For input string",
            3,
            None,
        ),
    ],
)
def test_the_cause_the_line_and_the_remedy(session, text, cause, line, hint):
    found = failure(session.submit(write("s.dml", text), check=False))
    assert (cause in found[0], found[1]) == (True, f"s.dml:{line}"), found
    assert found[2] is None if hint is None else hint in found[2]


def test_an_error_in_a_sourced_function_names_its_file(session):
    write(
        "lib.dml",
        "f = function(Matrix[Double] A) return (Double s) {\n"
        "  while (FALSE) {}\n  s = max(A %*% A)\n}",
    )
    text = 'source("lib.dml") as lib\nX = removeEmpty(target=rand(rows=3, cols=2), margin="cols")\n'
    text += "s = lib::f(X)\nprint(s)"
    cause, place, _ = failure(session.submit(write("s.dml", text), check=False))
    assert ("3 x 2 (A) and 3 x 2 (A)" in cause, place) == (True, "lib.dml:3")


@pytest.mark.parametrize(
    ("nvargs", "hint"),
    [
        ({"reg": "abc"}, "reg must be a number, and 'abc' is text"),
        ({"intercept": "false"}, "write FALSE: intercept=false is text, and not a boolean"),
    ],
)
def test_text_in_place_of_another_value(session, nvargs, hint):
    inputs = {"X": write("x.csv", "1\n2\n4\n"), "y": write("y.csv", "1\n2\n3\n")}
    job = session.submit("linreg", inputs=inputs, outputs=["B"], nvargs=nvargs, check=False)
    assert failure(job)[2] == hint


def test_in_is_advised_only_for_a_file_that_did_not_come_through_it(session):
    script = write("s.dml", 'X = read($X, format="csv")\nprint(sum(X))')
    write("x.csv", "a,b\n1,2\n")
    assert "--in" in failure(session.submit(script, nvargs={"X": "x.csv"}, check=False))[2]
    write("s.dml", 'F = read($X, data_type="frame")\nprint(sum(as.matrix(F)))')
    job = session.submit(script, inputs={"X": write("t.csv", "a,b\nx,2\n")}, check=False)
    assert failure(job)[2] is None


def test_out_of_memory_names_the_heap_in_force_and_who_set_it(monkeypatch):
    monkeypatch.setenv("_JAVA_OPTIONS", "-Xmx256m")
    script = write("s.dml", "X = rand(rows=9000, cols=9000)\nprint(sum(X %*% X))")
    with pytest.warns(match="--driver-memory has no effect, since _JAVA_OPTIONS sets it to 256m"):
        job = submit(script, exec="singlenode", driver_memory="2g", check=False)
    assert failure(job)[2].startswith("its heap was 256m, which _JAVA_OPTIONS sets")
