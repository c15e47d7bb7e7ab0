"""Random programs agree with numpy, and one that does not is cut down to its cause."""

import pytest

from mlsubmit import Session
from tests.conformance import search
from tests.conformance.blame import switchable
from tests.conformance.generator import generate
from tests.conformance.oracle import Oracle
from tests.conformance.runner import Program, fault
from tests.conformance.shrinking import shrink
from tests.conformance.syntax import parse

WRONG_ON_THE_STOCK_RUNTIME = """
M1 = seq(1, 3)
M2 = t(M1) %*% M1
if (sum(M2) > 1) { M1 = M1 + 1 }
k1 = max(M1) + sum(0 < matrix(1, rows=2, cols=2))
print("= " + k1)
"""


def test_a_seed_gives_one_program_and_programs_use_the_whole_language():
    texts = [str(generate(seed).tree) for seed in range(40)]
    assert str(generate(7).tree) == texts[7] != texts[8]
    for word in ("read(", "write(", "if (", "while (", "for (", "parfor (", "function(", "%*%"):
        assert any(word in text for text in texts), word


def test_shrinking_keeps_only_what_a_fault_needs():
    program = Program(parse(WRONG_ON_THE_STOCK_RUNTIME), {})
    small = shrink(program, lambda each: "0 < matrix" in str(each.tree))
    assert str(small.tree) == 'k1 = 0 < matrix(1, rows=2, cols=2);\nprint("= " + k1)'
    assert Oracle({}).run(small.tree).results


@pytest.mark.jvm
@pytest.mark.parametrize(("place", "count"), [("driver", 100), ("spark", 6)])
def test_a_slice_of_the_programs(session, place, count):
    found = search.wrong_programs(session, range(count), place)
    assert [f"{title}\n{program.tree}" for title, program in found] == []


@pytest.mark.jvm
@pytest.mark.extended
@pytest.mark.needs("javap")
def test_without_the_corrections_the_fault_is_found_and_its_rewrite_named(workdir):
    program = Program(parse(WRONG_ON_THE_STOCK_RUNTIME), {})
    with switchable(is_corrected=False), Session() as session:
        assert fault(session, program, "driver") == "has 0.0 at [1, 1], not 8.0"
    report = search.explained("example", program, "driver", is_corrected=False)
    assert "to blame: fuseDatagenAndMinusOperation\n" in report
