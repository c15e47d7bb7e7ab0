"""A job's seed, and its time by line."""

from pathlib import Path

import pytest

from mlsubmit import submit
from tests.support import cli, write

pytestmark = [pytest.mark.jvm, pytest.mark.systemds, pytest.mark.usefixtures("here")]

DRAWS = """print(sum(rand(rows=2, cols=2)))
print(sum(rand(rows=2, cols=2, pdf="normal")))
for (i in 1:2) print(sum(sample(1000000, 3)))
for (i in 1:2) print(sum(rand(rows=1500, cols=1, sparsity=0.5)))
R = matrix(0, rows=6, cols=2)
parfor (i in 1:6%s) {
  S = matrix(0, rows=1, cols=2)
  %s (j in 1:2) S[1, j] = sum(rand(rows=1, cols=1))
  R[i, ] = S
}
print(toString(R, decimal=15))
print(sum(rand(rows=2, cols=2)))
"""


def numbers(job):
    found = [float(word) for word in job.stdout.split()]
    assert len(set(found)) == len(found) == 19
    return pytest.approx(found, rel=1e-12)


def test_a_seed_repeats_a_job_cold_or_warm_on_any_number_of_threads(session):
    first = numbers(submit(dml=DRAWS % ("", "parfor"), seed=7))
    for loop in ("", ", par=1, opt=NONE", ", par=5, opt=NONE"):
        assert numbers(session.submit(dml=DRAWS % (loop, "parfor"), seed=7)).expected == first
    other = numbers(session.submit(dml=DRAWS % ("", "parfor"), seed=8))
    assert not set(other.expected) & set(first.expected)


@pytest.mark.parametrize("count", [0, 1])
def test_a_parfor_may_be_short(session, count):
    script = """R = matrix(0, rows=2, cols=1)
    parfor (i in seq(1, $count, 1)) R[i, 1] = sum(rand(rows=1, cols=1))
    print(sum(R > 0))"""
    assert float(session.submit(dml=script, nvargs={"count": count}).stdout) == count


def test_executors_draw_what_the_driver_would(session):
    first = numbers(session.submit(dml=DRAWS % ("", "for"), seed=0))
    remote = DRAWS % (", mode=REMOTE_SPARK, opt=CONSTRAINED", "for")
    assert numbers(session.submit(dml=remote, seed=0)).expected == first
    assert numbers(session.submit(dml=DRAWS % ("", "for"), seed=0, exec="spark")).expected == first


def test_a_drawn_seed_is_recorded_and_fills_no_parameter(session):
    text = "print(ifdef_seed)\nprint(sum(rand(rows=2, cols=2)))"
    script = write("s.dml", f"ifdef_seed = ifdef($seed, -5)\n{text}")
    first, second = session.submit(script), session.submit(script)
    assert first.stdout != second.stdout
    assert first.stdout.startswith("-5\n")
    assert first.rerun(warm=False).stdout == first.stdout
    seed = first.status()["seed"]
    assert session.submit(script, seed=seed).stdout == first.stdout.replace("-5\n", f"{seed}\n")
    assert session.submit(script, seed=3, nvargs={"seed": 4}).stdout.startswith("4\n")


def test_a_generated_matrix_keeps_its_values_when_memory_is_short():
    text = """X = rand(rows=1000, cols=1000)
    v = sample(1000000, 50000)
    w = seq(0.5, 90000 + sum(X > 1), 1.5)
    while (FALSE) {}
    print(max(X %*% X[, 1]) + max(v) + median(w))
    for (i in 1:8) s = sum(cumsum(rand(rows=3000, cols=3000)))
    if (s > 0) print(max(X %*% X[, 1]) + max(v) + median(w))"""
    env = {"JAVA_TOOL_OPTIONS": "-XX:SoftRefLRUPolicyMSPerMB=0"}
    before, after = submit(dml=text, driver_memory="600m", env=env).stdout.split()
    assert before == after


SLOW = """source("lib.dml") as lib
X = rand(rows=900, cols=900)
s = 0
for (i in 1:3)
  s = s + lib::slow(X + i)
B = lmDS(X=X, y=X[, 1], verbose=FALSE)
R = matrix(0, rows=4, cols=1)
parfor (i in 1:4)
  R[i, 1] = sum(X[i, ])
print(s + sum(B) + sum(R))
"""


@pytest.mark.parametrize("pause", ["", "while (FALSE) {}"])
def test_time_goes_to_the_users_own_lines(session, pause):
    head = "slow = function(Matrix[Double] A) return (Double y) {"
    write("lib.dml", f"{head}\n  {pause}\n  y = max(inv(A[1:500, 1:500]))\n}}")
    stats = session.submit(write("s.dml", SLOW), stats=True).stats
    lines = {(Path(each["file"]).name, each["line"]): each for each in stats["lines"]}
    assert {file for file, _ in lines} == {"s.dml", "lib.dml"}
    assert ("lib.dml", 3) in list(lines)[:3]
    assert ("s.dml", 6) in list(lines)[:3]
    counts = [lines[place]["count"] for place in (("lib.dml", 3), ("s.dml", 6), ("s.dml", 9))]
    assert counts == [3, 1, 4]
    assert 0.7 < sum(each["seconds"] for each in lines.values()) / stats["execution_seconds"] < 1.2
    assert "lines" not in session.submit(dml="print(1)").stats


@pytest.mark.parametrize(("head", "line"), [("", 1), ("# a sum\n", 2), ("/* a\nsum */ ", 2)])
def test_binding_a_variable_times_no_line_without_code(session, head, line):
    job = session.submit(dml=f"{head}print(sum(X))", inputs={"X": [[1, 2]]}, stats=True)
    assert [each["line"] for each in job.stats["lines"]] == [line]


def test_the_report_and_the_advice_show_the_slowest_lines():
    text = "X = rand(rows=600, cols=600)\nprint(max(inv(X)) < 1e99)  # <b>\nprint(2)"
    done = cli("-f", write("s.dml", text), "-stats", "1")
    assert done.stderr.splitlines()[-1].split()[1:4] == ["1", "s.dml:2", "print(max(inv(X))"]
    assert "s.dml:2  print(max(inv(X))" in cli("advise", "last", "--html", "page.html").stdout
    assert "&lt; 1e99)  # &lt;b&gt;</code>" in Path("page.html").read_text()
