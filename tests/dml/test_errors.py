"""Every error has a line, the calls that led there, and the line's variables."""

import re
from pathlib import Path

import pytest

from mlsubmit import UsageError, submit
from tests.support import cli, write

pytestmark = [pytest.mark.jvm, pytest.mark.systemds, pytest.mark.usefixtures("here")]

# The compiler knows neither s nor the shape of what late() returns.
HEAD = """X = matrix(seq(1, 6), 3, 2); x = seq(1, 3); v = seq(1, 2)
s = sum(rand(rows=1, cols=1) > -1)
f = function(Matrix[Double] A, Double k) return (Double r) { r = sum(A) * k }
late = function(Matrix[Double] A) return (Matrix[Double] B) {
  while (FALSE) {}
  B = removeEmpty(target=A, margin="rows")
}
"""
MISTAKES = Path(__file__).with_name("mistakes.txt").read_text().splitlines()[1:]
LIBRARY = """inner = function(Matrix[Double] A, Matrix[Double] B, Integer k) return (Double y) {
  %s
  C = A + k
  y = max(C %%*%% B) * k
}
outer_one = function(Matrix[Double] P) return (Double z) {
  %s
  z = inner(P, P, 7)
}
"""
UNKNOWN = 'X = removeEmpty(target=rand(rows=3, cols=2), margin="rows")\nwhile (FALSE) {}\n'


def failed(session, text, **options):
    job = session.submit(write("s.dml", text), check=False, **options)
    assert job.returncode == 1
    return job.status()


def stack(status):
    return [(Path(each["file"]).name, each["line"], each["function"]) for each in status["stack"]]


def matrix(rows, columns):
    return {"type": "matrix", "rows": rows, "columns": columns}


@pytest.mark.parametrize("entry", MISTAKES)
def test_a_habit_gets_its_line_and_the_dml_way(session, entry):
    mistake, *words = entry.split("  =>  ")
    status = failed(session, HEAD + mistake)
    said = f"{status['cause']} {status['hint']}"
    assert [word for word in words if word not in said] == [], said
    assert status["location"].endswith("s.dml:8")
    assert not re.search(r"Exception|org\.apache|_m?Var\d|parsertemp|\b\d+_[A-Za-z]", said)


def test_a_lists_entry_is_not_taken_for_a_parameter(session):
    with pytest.raises(UsageError, match=r'as\.scalar\(L\["a"\]\)'):
        session.submit(dml="L = list(a=1); print(L$a)")


@pytest.mark.parametrize("in_inner", ["", "while (FALSE) {}", "if (FALSE) print(1)"])
@pytest.mark.parametrize("in_outer", ["", "while (FALSE) {}"])
def test_the_stack_is_the_same_whatever_the_compiler_inlines(session, in_inner, in_outer):
    write("lib.dml", LIBRARY % (in_inner, in_outer))
    status = failed(session, f'source("lib.dml") as lib\n{UNKNOWN}print(1 + lib::outer_one(X))')
    assert stack(status) == [
        ("lib.dml", 4, "inner"),
        ("lib.dml", 8, "outer_one"),
        ("s.dml", 4, None),
    ]
    assert status["variables"]["C"] == matrix(3, 2)
    assert list(status["variables"]) == ["C", "B", "k"]
    # Where the optimiser has inlined both functions, only their kinds are known.
    if in_outer or "if" not in in_inner:
        assert status["variables"]["B"] == matrix(3, 2)
        assert status["variables"]["k"] == {"type": "integer", "value": 7}


def test_a_mistake_that_the_compiler_finds_names_the_call(session):
    write("lib.dml", LIBRARY % ("", ""))
    status = failed(session, 'source("lib.dml") as lib\nprint(lib::outer_one(matrix(1, 3, 2)))')
    assert stack(status) == [
        ("lib.dml", 4, "inner"),
        ("lib.dml", 8, "outer_one"),
        ("s.dml", 2, None),
    ]
    assert status["variables"]["C"] == matrix(3, 2)


def test_a_variable_has_the_value_that_the_line_sees(session):
    text = f"""{UNKNOWN}name = "wide"
    for (i in 1:3) {{
      X = cbind(X, X)
      scale = sum(X > 0) / 4
      if (i > 5) print(i)
      X = rbind(X, X[1, ])
      print(name + max(X[i ^ 3, ]) * scale + sum(X))
      X = X[, 1:2]
    }}"""
    assert failed(session, text)["variables"] == {
        "name": {"type": "string", "value": "wide"},
        "X": matrix(5, 4),
        "i": {"type": "integer", "value": 2},
        "scale": {"type": "double", "value": 4.0},
    }


def test_a_failure_in_a_builtin_stands_at_its_call(session):
    status = failed(
        session, f"{UNKNOWN}y = seq(1, 4)\nB = lm(X=X, y=y, verbose=FALSE)\nprint(sum(B))"
    )
    assert stack(status)[0][::2] == ("builtin:lmDS", "lmDS")
    assert (stack(status)[-1], status["location"][-7:]) == (("s.dml", 4, None), "s.dml:4")
    assert status["variables"] == {"X": matrix(3, 2), "y": matrix(4, 1)}


@pytest.mark.parametrize("mode", ["", ", mode=REMOTE_SPARK, opt=CONSTRAINED"])
@pytest.mark.parametrize("fault", ['if (k == 3) stop("three")', "y = sum(A[k + 1, ])"])
def test_a_parfor_worker_has_a_stack(session, mode, fault):
    text = f"""work = function(Matrix[Double] A, Integer k) return (Double y) {{
      y = 0
      while (FALSE) {{}}
      {fault}
    }}
    each = function(Matrix[Double] A) return (Matrix[Double] R) {{
      R = matrix(0, rows=3, cols=1)
      parfor (i in 1:3{mode}) {{
        R[i, 1] = work(A, i)
      }}
    }}
    print(sum(each(rand(rows=3, cols=2))))"""
    status = failed(session, text)
    assert stack(status) == [("s.dml", 4, "work"), ("s.dml", 9, "each"), ("s.dml", 12, None)]
    assert status["variables"]["k"] == {"type": "integer", "value": 3}
    assert re.match("three$|Invalid values for matrix indexing", status["cause"])


def test_secrets_stay_hidden(session):
    text = f"""{UNKNOWN}url = "https://host/?key=" + $api_token
    password = "of the script"
    print(url + password + sum(X[nrow(X) + 1, ]))"""
    job = session.submit(dml=text, nvargs={"api_token": "hunter2-hunter2"}, check=False)
    assert list(job.status()["variables"]) == ["url", "password", "X"]
    assert not re.search("hunter2|of the script", str(job.status()["variables"]))
    assert "hunter2" not in job.log_path.read_text()


def test_the_command_line_shows_it_all(here):
    write("lib.dml", LIBRARY % ("", ""))
    done = cli("-f", write("s.dml", f'source("lib.dml") as lib\n{UNKNOWN}print(lib::outer_one(X))'))
    assert done.stderr.replace(f"{here}/", "").splitlines()[1:5] == [
        "  at lib.dml:4",
        "  with C (3 x 2 matrix), B (3 x 2 matrix), k = 7",
        "  in inner(), called from lib.dml:8",
        "  in outer_one(), called from s.dml:4",
    ]


def test_print_keeps_small_numbers_and_says_what_it_leaves_out():
    script = 'X = matrix("1.23456e-9 0.05 -0.012345 2 0", rows=1, cols=5)\nprint(toString(X))'
    with pytest.warns(match="only 100 x 1 of 150 x 1 cells are shown"):
        job = submit(dml=f"{script}\nprint(toString(seq(1, 150)))")
    assert job.stdout.splitlines()[0] == "1.235E-9 0.050 -0.01235 2.000 0.000"
