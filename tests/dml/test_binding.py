"""A script's variables as inputs and outputs, and its functions run by name."""

import numpy as np
import pandas as pd
import pytest

import mlsubmit
from mlsubmit import JobFailed, UsageError, list_params, plan
from mlsubmit.dml import natives
from tests.conformance.operations import OPERATIONS
from tests.support import cli, write

pytestmark = pytest.mark.usefixtures("here")
jvm = pytest.mark.jvm
X = np.array([[1.0, 2], [3, 5], [8, 13]])
LIBRARY = """source("helper.dml") as helper
print("a statement, with " + $missing)
centre = function(Matrix[Double] X, Double by = 1) return (Matrix[Double] X, Integer n) {
  X = helper::scaled(X - colMeans(X), by)
  n = nrow(X)
}
greet = function(String name, Boolean loud) return (String text) {
  text = name + "!"
  if (loud) print("said")
}
bad = function(Matrix[Double] A) return (Double y) {
  y = max(A %*% A)
}
"""


@pytest.fixture
def library():
    body = "(Matrix[Double] A, Double k) return (Matrix[Double] B) { B = A * k }"
    write("helper.dml", f"scaled = function{body}")
    return write("lib.dml", LIBRARY)


@pytest.mark.parametrize(
    "text",
    [
        "X = rand(rows=2, cols=2); print(sum(X))",
        "print(1)\n[X, y] = f(1)",
        "for (X in 1:3) print(X)",
        "B = lm(X=A, y=A)\nX <- B",
        "f = function(Double X) return (Double y) { y = X }\nX = f(1)",
    ],
)
def test_an_input_that_would_be_overwritten_is_refused(text):
    with pytest.raises(UsageError, match="assigns X before it reads it"):
        plan(dml=text, inputs={"X": X})


@pytest.mark.parametrize(
    "text",
    ["X = X + 1", "X = 2 *\n  X", "[X, y] = f(X)", "X[1, 1] = 5", "X += 1", "y = f(X=X)\nX = y"],
)
def test_an_input_that_is_read_first_is_taken(text, recwarn):
    assert plan(dml=text, inputs={"X": X}).argv
    assert not recwarn


@jvm
def test_variables_go_in_and_out(session):
    text = "# a comment\nX = X * k\nloss = sum(X)\nX = t(X)"
    job = session.submit(dml=text, inputs={"X": X}, nvargs={"k": 2}, outputs=["X", "loss"])
    np.testing.assert_array_equal(job.outputs["X"], 2 * X.T)
    assert job.outputs["loss"] == 2 * X.sum()


@jvm
def test_a_parameter_wins_over_a_variable(session):
    text = "X = matrix(0, 1, 1)\nY = read($X)\nwrite(Y, $Z)\nZ = X"
    np.testing.assert_array_equal(
        session.submit(dml=text, inputs={"X": X}, outputs=["Z"]).outputs["Z"], X
    )
    with pytest.raises(UsageError, match=r"\$X is bound twice"):
        session.submit(dml=text, inputs={"X": X}, outputs=["X", "Z"])


@jvm
@pytest.mark.systemds
def test_a_table_is_a_frame_where_it_must_be(session):
    write("t.csv", "city,n\nOslo,1\nRome,2\n")
    text = '[E, M] = transformencode(target=F, spec="{dummycode: [city]}")'
    job = session.submit(dml=text, inputs={"F": "t.csv"}, outputs=["E"])
    np.testing.assert_array_equal(job.outputs["E"], [[1, 0, 1], [0, 1, 2]])
    job = session.submit(dml="G = F[2, ]", inputs={"F": pd.read_csv("t.csv")}, outputs=["G"])
    assert job.outputs["G"].to_numpy().tolist() == [["Rome", 2]]


@jvm
def test_what_we_add_moves_no_line_and_no_column(session):
    job = session.submit(dml="y = X @ X", inputs={"X": X}, outputs=["y"], check=False)
    assert "@ in column 7" in job.cause
    assert job.status()["location"] == "inline.dml:1"


@jvm
def test_a_function_runs_from_the_command_line(library):
    write("x.csv", "1,2\n3,6\n")
    done = cli("-f", library, "--function", "centre", "--in", "X=x.csv", "--out", "X_out=-")
    assert (done.stdout, done.stderr) == ("-1,-2\n1,2\n", "n=2\n")


@jvm
@pytest.mark.systemds
def test_call_returns_what_the_function_does(session, library, capsys):
    centred, rows = session.call(library, "centre", X=X, by=np.float32(2))
    np.testing.assert_allclose(centred, 2 * (X - X.mean(0)))
    assert rows == 3
    assert mlsubmit.call(library, "greet", name="007", loud=True) == "007!"
    assert capsys.readouterr().out == "said\n"
    ones = np.ones((1, 3))
    layer = session.call("nn/layers/affine.dml", "forward", X=X, W=X.T, b=ones)
    np.testing.assert_allclose(layer, X @ X.T + 1)
    with pytest.raises(JobFailed) as failure:
        session.call(library, "bad", A=X)
    assert [(each["line"], each["function"]) for each in failure.value.job.status()["stack"]] == [
        (12, "bad")
    ]


@pytest.mark.parametrize(
    ("function", "arguments", "said"),
    [
        ("center", {}, "did you mean centre"),
        ("centre", {}, r"centre\(X, by=1\) needs X"),
        ("centre", {"X": X, "bye": 2}, "did you mean by"),
        ("centre", {"X": X, "by": "two"}, "by must be a number"),
        ("centre", {"X": X, "by": X}, "by must be a number"),
        ("centre", {"X": 3}, "X is a matrix"),
        ("centre", {"X": X, "master": "yarn"}, "write options="),
        ("centre", {"X": X, "options": {"wait": False}}, "call sets the option wait"),
        ("greet", {"name": "a", "loud": 1}, "loud must be TRUE or FALSE"),
    ],
)
def test_arguments_are_checked_against_the_signature(library, function, arguments, said):
    with pytest.raises(UsageError, match=said):
        mlsubmit.call(library, function, **arguments)


def test_params_answers_for_functions_of_every_kind(library):
    assert [each["name"] for each in list_params("solve")] == ["A", "b", "x"]
    layer = list_params("nn/layers/affine", function="forward")
    assert (layer[1]["name"], layer[1]["description"]) == ("W", "Weights, of shape (D, M).")
    assert {each["function"] for each in list_params("nn/layers/relu.dml")} == {
        "forward",
        "backward",
    }
    found = list_params(library, function="centre")
    assert [(each["name"], each["default"]) for each in found][:2] == [("X", None), ("by", "1")]
    assert {name for name in OPERATIONS if name[0].isalpha()} <= natives.load().keys()
