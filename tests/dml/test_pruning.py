"""Dead code is left out of our own scripts. tests/models runs what remains."""

import pytest

from mlsubmit.dml import catalog
from mlsubmit.dml.pruning import pruned, pruned_texts
from mlsubmit.dml.script import load_script
from mlsubmit.host.installation import find_installation
from tests.support import write

CHAIN = """file = ifdef($X, "")
if ($kind == "a") {
  print("A")
} else if ($kind == "b" & n > 0) {
  print("B")

  if (file != "") { print("X") }
}
else {
  print("C")
}
print("end")
"""


def without_dead_branches(text, arguments):
    return pruned_texts({"main": text}, "main", arguments)["main"]


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        ({"kind": "a"}, "A"),
        ({"kind": "b"}, "BC"),
        ({"kind": "b", "X": "/data"}, "BXC"),
        ({"kind": "c", "X": "/data"}, "C"),
        ({}, "ABC"),
    ],
)
@pytest.mark.parametrize("indent", ["", "  ", "\t"])
def test_a_branch_stays_unless_it_is_sure_not_to_run(arguments, printed, indent):
    text = without_dead_branches(CHAIN.replace("  ", indent), arguments)
    assert "".join(letter for letter in "ABXC" if f'print("{letter}")' in text) == printed
    assert text.splitlines()[11] == 'print("end")'


@pytest.mark.parametrize(
    "head",
    [
        'if (!($kind == "b"))',
        'if ($kind == "b" | n > 0)',
        'if (xor($kind == "b" & n > 0, TRUE))',
        'mode = ifdef($mode, "")\nmode<-"x"\nif (mode != "")',
        'mode = ifdef($mode, "")\n[n, mode] = f()\nif (mode != "")',
    ],
)
def test_a_condition_that_is_not_understood_is_left_alone(head):
    text = f'{head} {{\n  print("kept")\n}}\n'
    assert without_dead_branches(text, {"kind": "a"}) == text


@pytest.mark.parametrize(("given", "stays"), [("0", True), ("0.0", True), ("1e-9", False)])
def test_numbers_are_compared_as_numbers(given, stays):
    text = without_dead_branches("if ($reg == 0) { print(1) }", {"reg": given})
    assert ("print" in text) == stays


def test_functions_are_followed_through_namespaces():
    def function(name, body=""):
        return f"{name} = function() {{\n  {body}\n}}\n"

    library = function("used", "inner()") + function("unused", "other()")
    library += function("inner") + function("other")
    texts = {"main": 'source("./lib") as own\nown::used()\n' + function("other"), "./lib": library}
    kept = pruned_texts(texts, "main", {})
    assert kept["./lib"] == function("used", "inner()") + "\n" * 3 + function("inner") + "\n" * 3
    assert "other" not in kept["main"]


def test_a_fit_compiles_one_algorithm_and_a_users_script_stays_whole(workdir):
    runtime = find_installation(None, None).runtime
    fit = load_script(str(catalog.own_folder() / "mlsubmit/fit.dml"), runtime, workdir)
    assert len({file.shown for file in fit.files}) == len(fit.files)
    kept = "".join(
        file.text for file in pruned(fit, {"algorithm": "linreg", "numbers": "x", "target": "y"})
    )
    assert "least_squares = function" in kept
    assert not any(word in kept for word in ("logistic =", "transformencode", "stratified ="))

    own = write("own.dml", 'source("mlsubmit/linear.dml") as linear\n' + CHAIN).absolute()
    script = load_script(str(own), runtime, workdir)
    assert pruned(script, {"kind": "a"}) == script.files
